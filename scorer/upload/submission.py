"""The files that are uploaded, in the form that the task asks for."""

import io
from collections import Counter, defaultdict
from dataclasses import replace
from typing import Any

from scorer.alignment import align
from scorer.corpus import Corpus, Sentence
from scorer.formats import bio, levels
from scorer.formats.answers import Answers
from scorer.formats.like import Template
from scorer.formats.writer import Writer
from scorer.task import Task, auto_task
from scorer.upload.labels import labels_submission
from scorer.upload.naming import file_names
from scorer.upload.results import Submission
from scorer.upload.validation import check_content, require_form


def submission(prediction: Corpus, test: Corpus, task: Task | None, team: str, **reading: Any) -> Submission:
    """Check the rules, then write. With no task, the test set sets the layout; `reading` is how that was read."""
    if test.kind == "relations":
        return labels_submission(prediction, test, task, team)
    rules = task or auto_task(prediction.types)
    template = Template(test.path, task, is_upload=True, **reading)
    names = file_names(rules, team, test, template)
    warnings = check_content(prediction, task, test).warnings
    if rules.follows_test:
        files = {names[at]: b"".join(chunks) for at, (_, chunks) in enumerate(template.filled(prediction))}
        counts = template.relations, template.dropped_relations
        return Submission(files, template.entities, template.dropped, warnings, rules.name, *counts)
    if rules.form == "columns" and prediction.layout.form == "columns" and prediction.layout.columns != rules.labels:
        require_form(prediction, rules)  # any other form converts; a missing column is a lost type

    prediction, test = align(prediction, test)
    depth = Answers(prediction, rules, prediction.layout).levels if rules.form == "tags" else 0
    streams: dict[str | None, io.BytesIO] = defaultdict(io.BytesIO)
    writers: dict[str | None, Writer] = {}
    entities: Counter[str] = Counter()
    layout = replace(rules.layout(), newline=test.layout.newline)
    for ours, theirs in zip(prediction, test, strict=True):
        part = theirs.domain if rules.per_domain else None
        if rules.form == "tags":
            written = _add_tags(streams[part], rules.answer(ours), rules, depth, test.layout.newline)
        else:
            writers[part] = writers.get(part) or Writer(streams[part], layout, rules)
            written = writers[part].add(ours)
        entities[theirs.domain or "all"] += written
    files = {name: stream.getvalue() for name, stream in zip(names, streams.values(), strict=True)}
    dropped = sum(len(sentence.view("all")) for sentence in prediction) - entities.total()
    relations = sum(len(sentence.relations) for sentence in prediction)
    return Submission(files, dict(entities), dropped, warnings, rules.name, dropped_relations=relations)


def _add_tags(stream: io.BytesIO, sentence: Sentence, task: Task, depth: int, newline: str) -> int:
    """A line for each token, with a tag for each level. Returns how many spans were written."""
    placed = levels.placed(sentence, depth, task, task.inner_first)
    rows = levels.tag_rows(sentence, placed, depth, bio.Scheme(task.scheme, task.spelling))
    stream.write((newline * bool(stream.tell()) + "".join("\t".join(tags) + newline for tags in rows)).encode())
    return len(placed)
