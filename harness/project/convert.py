"""Writing a file in another form."""

import logging

from harness.project import predictions
from harness.project.notes import Origin
from harness.project.outputs import Output, Written, layout_for
from harness.project.workspace import Workspace
from scorer.corpus import Form
from scorer.task import task_for

log = logging.getLogger(__name__)


def convert(space: Workspace, file: str, *, to: Form, output: str) -> Written:
    """Write a file in another form, or its columns in the task's order. A prediction keeps its lineage."""
    source = predictions.find(space, file)

    def repeats(earlier: Origin) -> bool:
        return bool(earlier.converted_from and space.same(earlier.converted_from.path, source.path))

    target = Output(space, output, repeats, [source.path])
    corpus, rules = source.read(any_order=True), space.rules
    if to == "columns" and rules and (space.config.task or len(corpus.layout.columns) == len(rules.labels)):
        rules.require_types(corpus)  # a mistyped tag must not turn the task's columns into others
    task = task_for(corpus.types, rules)
    origin = Origin(options=space.reading, converted_from=source.record)
    written = target.write(corpus, layout_for(output, to, corpus.layout, task), task, origin)
    if to == "columns" and task is not rules:
        log.info("The columns are: %s.", " ".join(task.labels))
    if source.stale and source.stale.unusable:
        log.warning("%s is stale: %s", source.path, source.stale)
    return written
