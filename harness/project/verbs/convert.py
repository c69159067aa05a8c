"""Writing a file in another form, or into the organisers' own test file."""

import logging
from typing import Any

from harness.project.files import predictions
from harness.project.files.outputs import Output, Written, layout_for
from harness.project.files.workspace import Workspace, WrongCall
from harness.project.lineage.inputs import TEMPLATE, renamings, sha256
from scorer.corpus import Corpus, Form
from scorer.formats.like import Template
from scorer.formats.texts import NoTexts
from scorer.task_inference import answer_task
from systems.runs.step import Input, Step

log = logging.getLogger(__name__)


def convert(
    space: Workspace, file: str, *, output: str, to: Form | None, like: str | None, ignore_tokens: bool
) -> Written:
    if bool(to) == bool(like):
        raise WrongCall("Give either `to=...` or `like=...`.")
    source, like = predictions.find(space, file), like and space.data(like)

    def repeats(earlier: Step) -> bool:
        return earlier.verb == "convert" and space.same(earlier.inputs[0].path, source.path)

    target = Output(space, output, repeats, [source.path, like])
    corpus, stated = _read(space, source, like), space.task
    arguments: dict[str, Any] = {"file": source.record.path, "to": to, "like": like and space.relative(like)}
    arguments |= {"ignore_tokens": ignore_tokens, "output": space.relative(output)}
    inputs = [source.record]
    if like:
        inputs.append(Input(TEMPLATE, space.relative(like), sha256(space.path(like))))
    step = Step("convert", arguments | space.reading, renamings(space, [source.record]), inputs)
    if source.is_unusable:
        log.warning("%s is stale: %s", source.path, source.stale)
    if like:
        is_upload = bool(stated and stated.upload) and space.same(like, space.config.test)
        template = Template(
            space.path(like), space.answering(corpus.types), is_upload=is_upload, **space.reader_options
        )
        source.require_text(template.corpus)
        return target.fill(template, corpus, step, ignore_tokens=ignore_tokens)
    if to == "columns" and stated and (space.config.task or len(corpus.layout.columns) == len(stated.labels)):
        stated.require_types(corpus)  # a mistyped tag must not turn the task's columns into others
    task = answer_task([corpus], stated)
    written = target.write(corpus, layout_for(output, to, corpus.layout, task), task, step)
    if to == "columns" and task is not stated:
        log.info("The columns are: %s.", " ".join(task.labels))
    return written


def _read(space: Workspace, source: predictions.Prediction, like: str | None) -> Corpus:
    """A file without texts takes those of the file that it is written into."""
    try:
        return source.read(any_order=True)
    except NoTexts:
        if not like:
            raise
    return source.read(any_order=True, against=space.reader(like).corpus())
