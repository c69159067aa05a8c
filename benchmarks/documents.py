"""Do documents help? This tries neighbouring sentences as the encoder's context, and repeated names by document.

Every figure is on dev, by the task's own metric. Runs stay on disk, so a stopped call goes on where it was.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from benchmarks.shell import DATA, MINILM, ROOT, WORK, code_fingerprint, show
from harness import Project
from harness.project.files.workspace import Workspace
from scorer import Corpus, Sentence, Task, align
from scorer.analysis.significance import compare
from scorer.merge.repeats import Repeats
from scorer.merge.tuned import predicted_places
from scorer.merge.tuning import FOLDS, REPEATS, Candidates, Fit

SYSTEMS = {"alone": "globalpointer", "context": "benchmarks.context_system:WithContext"}
RUNNE_METRIC = """
[metric]
nesting = "all"
average = "macro"
types = "gold"
ignored_types = ["DISEASE", "PENALTY", "WORK_OF_ART"]
"""


class Trial(NamedTuple):
    """`metric` is the table that is added to the task file."""

    suffix: str
    encoder: str
    epochs: int
    metric: str = ""


TRIALS = {
    "scierc": Trial(".json", "sentence-transformers/all-MiniLM-L6-v2", 5),
    "runne": Trial(".jsonl", MINILM, 8, RUNNE_METRIC),
}


def started(name: str, work: Path) -> Project:
    trial, folder = TRIALS[name], work / name
    folder.mkdir(parents=True, exist_ok=True)
    project = Project(folder)
    if not (folder / "harness.toml").exists():
        train, dev, test, example = (
            DATA / "tasks" / name / f"{part}{trial.suffix}" for part in ("train", "dev", "test", "perfect")
        )
        project.init(train=train, dev=dev, test=test, example=example, encoder=trial.encoder)
        with (folder / "task.toml").open("a") as task_file:
            task_file.write(trial.metric)
    return project


def dev_prediction(project: Project, run: str, system: str, **settings: object) -> Corpus:
    space, path = Workspace(project.folder), f"submissions/{run}.dev.jsonl"
    project.train(system, name=run, settings=settings, reuse=True)
    if not space.path(path).exists():
        project.predict(run, space.config.dev, system=system, output=path)
    return space.read(path)


def merged(member: Corpus, gold: Corpus, task: Task, scope: str, *, outer_only: bool = False) -> Corpus:
    """Cross-validate the tuned merge of one member, with names that repeat in the "domain", "document" or "none".

    `tune` would leave repeated names out where they lose. Here they always count, so that a loss shows.
    With `outer_only`, no span may lie within another of its type.
    """
    candidates = Candidates({"member": member}, gold, task)
    if outer_only:
        candidates.nestings = ["outer"]
    if scope == "document":
        text = [replace(sentence, domain=sentence.document) for sentence in gold]
        listed = candidates.repeats.places[: len(candidates.spans)]
        candidates.repeats = Repeats(text, listed, predicted_places([member]))
        candidates.sentence_of_place = np.array([number for number, _ in candidates.repeats.places])
    documents, fold_of = gold.units(), np.zeros(len(gold), int)
    for at, document in enumerate(documents):
        fold_of[document] = at * FOLDS // len(documents)
    answers: dict[int, Sentence] = {}
    for fold in range(FOLDS):
        weights, merge = candidates.fit(fold_of != fold)
        merge = replace(merge, repeats=0.0 if scope == "none" else max(REPEATS))
        answers |= candidates.answers(fold_of == fold, Fit(weights, merge))
    return Corpus([answers[at] for at in range(len(gold))])


def row_of(before: list[Corpus], after: list[Corpus], gold: Corpus, task: Task) -> list[object]:
    """Return the two mean scores, and each seed's gain with the p-value of `compare`."""
    boards = [compare({"old": old, "new": new}, gold, task=task) for old, new in zip(before, after, strict=True)]
    old, new = ([100 * board.scores[side].value for board in boards] for side in ("old", "new"))
    gains = [f"{b - a:+.2f} ({board.systems[1].p_value:.2f})" for a, b, board in zip(old, new, boards, strict=True)]
    return [fmean(old), fmean(new), ", ".join(gains)]


def rows_of(name: str, work: Path, seeds: list[int], precision: str) -> Iterator[list[object]]:
    project = started(name, work)
    space = Workspace(project.folder)
    settings = {"epochs": TRIALS[name].epochs, "precision": precision}
    predictions = [
        dev_prediction(project, f"{run}-{seed}", system, seed=seed, **settings)
        for run, system in SYSTEMS.items()
        for seed in seeds
    ]
    *predictions, gold = align(*predictions, space.labelled(str(space.config.dev)))
    alone, context, task = predictions[: len(seeds)], predictions[len(seeds) :], space.task
    yield ["Each sentence alone", "With its neighbours", name, *row_of(alone, context, gold, task)]
    merges = {scope: [merged(one, gold, task, scope) for one in alone] for scope in ("none", "domain", "document")}
    for old, new in (("domain", "document"), ("none", "domain"), ("none", "document")):
        yield [f"Repeats: {old}", f"Repeats: {new}", name, *row_of(merges[old], merges[new], gold, task)]
    outer = [merged(one, gold, task, "none", outer_only=True) for one in alone]
    yield ["No type in itself", "A type in itself", name, *row_of(outer, merges["none"], gold, task)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--task", action="append", choices=list(TRIALS))
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--precision", default="float32")
    parser.add_argument("--work", type=Path, help="use the runs in this folder, whatever code made them")
    options = parser.parse_args()
    work = options.work or WORK / code_fingerprint(ROOT)
    rows = [row for name in options.task or TRIALS for row in rows_of(name, work, options.seeds, options.precision)]
    show(["From", "To", "Data", "Before", "After", "Gain (p) by seed"], rows)


if __name__ == "__main__":
    main()
