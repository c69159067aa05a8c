"""Writing a file in another form, or into the organisers' own test file."""

import logging

from harness.project.files import predictions
from harness.project.files.outputs import Output, Written, layout_for
from harness.project.files.workspace import Workspace, WrongCall
from harness.project.lineage.notes import Origin
from scorer.corpus import Form
from scorer.formats.like import Template
from scorer.kinds import kind_of

log = logging.getLogger(__name__)


def convert(
    space: Workspace,
    file: str,
    *,
    output: str,
    to: Form | None = None,
    like: str | None = None,
    ignore_tokens: bool = False,
) -> Written:
    """Write a file in the form `to`, or as the file `like` with these entities. A prediction keeps its lineage."""
    if bool(to) == bool(like):
        raise WrongCall("Give either `to=...` or `like=...`.")
    source, like = predictions.find(space, file), like and space.data(like)

    def repeats(earlier: Origin) -> bool:
        return bool(earlier.converted_from and space.same(earlier.converted_from.path, source.path))

    target = Output(space, output, repeats, [source.path, like])
    corpus, rules = source.read(any_order=True), space.rules
    options = {"like": space.relative(like), "to": None, "ignore_tokens": ignore_tokens} if like else {}
    origin = Origin(options=options | space.reading, converted_from=source.record)
    if source.is_unusable:
        log.warning("%s is stale: %s", source.path, source.stale)
    if like:
        template = Template(space.path(like), space.answering(corpus.types), **space.options)
        return target.fill(template, corpus, origin, ignore_tokens=ignore_tokens)
    if to == "columns" and rules and (space.config.task or len(corpus.layout.columns) == len(rules.labels)):
        rules.require_types(corpus)  # a mistyped tag must not turn the task's columns into others
    task = kind_of(corpus).answer_task([corpus], rules)
    written = target.write(corpus, layout_for(output, to, corpus.layout, task), task, origin)
    if to == "columns" and task is not rules:
        log.info("The columns are: %s.", " ".join(task.labels))
    return written
