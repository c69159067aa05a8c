"""The upload of a task that gives its pairs: a line for each pair of the test set, in its order."""

from itertools import zip_longest
from pathlib import Path
from typing import Any

from scorer.alignment import align
from scorer.corpus import Corpus
from scorer.formats.reader import Reader
from scorer.formats.sources import is_zip, open_zip
from scorer.problem import Problem, quoted
from scorer.relations.alignment import answers_to
from scorer.relations.files import line_of, unknown_label
from scorer.relations.pair import pairs_of
from scorer.task import Task, pair_task_of, pair_tasks
from scorer.upload.naming import is_named, submission_name
from scorer.upload.results import Submission, Verdict


def labels_submission(prediction: Corpus, test: Corpus, task: Task | None, team: str) -> Submission:
    task = _task_meant(prediction, task)
    answers = Corpus([task.answer(pair) for pair in align(prediction, test)[0]], prediction.path)
    name = task.file_name.replace("{team}", team) if task.file_name else submission_name(team, task, "relations.txt")
    content = b"".join(line + b"\n" for line in _lines(answers))
    found = sum(len(pair.types) for pair in answers)
    return Submission({name: content}, {"all": found}, 0, _doubts(answers, task), task.name)


def validate_labels(path: str | Path, task: Task | None, test: Corpus | None = None, **reading: Any) -> Verdict:
    """A zip is uploaded as it is, so its bytes must be exact. In a plain file, what packing mends is only a warning."""
    reading["encoding"] = "utf-8" if is_zip(path) else reading.get("encoding", "utf-8")
    reader = Reader(path, task=task, kind="relations", **reading)
    given = reader.corpus()
    task = _task_meant(given, task)
    if is_zip(path):
        _require_name(Path(path), task)
    answers = align(given, test)[0] if test else answers_to(given, given)
    if given.layout.form != "labels":
        raise Problem(path, None, f"has JSON, but {task.name} takes lines of id and label. Pack it with submit.")
    written = b"".join(reader.sources[0].chunks()).removesuffix(b"\n").split(b"\n")
    loose = [
        Problem(given[0].path, number, f"must be {_shown(wanted)}, in the test set's order. Pack it with submit.")
        for number, (line, wanted) in enumerate(zip_longest(written, _lines(answers)), 1)
        if (line or b"").removesuffix(b"\r") != wanted
    ]
    if loose and is_zip(path):
        raise loose[0]
    return Verdict(answers, _doubts(answers, task) + loose[:1])


def _task_meant(answers: Corpus, stated: Task | None) -> Task:
    """A blind test set cannot show that a label is mistyped. But answers mostly in a built-in task's labels can."""
    labels = answers.types
    for task in pair_tasks() if not (stated and stated.of_relations) else ():
        if 2 * len(labels.intersection(task.labels)) >= len(labels) > 0:
            for pair in (pair for pair in pairs_of(answers) if pair.label and pair.label not in task.labels):
                raise unknown_label(pair, str(pair.label), task.labels, task.name)
    return pair_task_of([answers], stated)


def _lines(answers: Corpus) -> list[bytes]:
    return [line_of(pair, "labels") for pair in pairs_of(answers)]


def _shown(line: bytes | None) -> str:
    return "the file's end" if line is None else quoted(line.decode())


def _doubts(answers: Corpus, task: Task) -> list[Problem]:
    negatives = sum(pair.is_negative for pair in pairs_of(answers))
    if negatives == len(answers):
        raise Problem(answers.path, None, "has only the negative label, and would score 0. Its model learnt nothing.")
    message = f"has {negatives:,} negative answers, but the test set of {task.name} has no negative pairs."
    return [Problem(answers.path, None, message)] if negatives and not task.test_has_negatives else []


def _require_name(path: Path, task: Task) -> None:
    with open_zip(path) as archive:
        names = archive.namelist()
    if not task.zip:
        raise Problem(path, None, f"is a zip, but {task.name} takes the file itself. Pack it with submit.")
    if len(names) != 1 or "/" in names[0] or (task.file_name and not is_named(names[0], task.file_name)):
        held, wanted = ", ".join(map(quoted, names[:5])), quoted(task.file_name) if task.file_name else "one file"
        raise Problem(path, None, f"holds {held}, but must hold only {wanted}, in no folder. Pack it with submit.")
