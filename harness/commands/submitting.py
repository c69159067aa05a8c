"""Commands that get a file ready for the leaderboard: validate, submit and convert."""

import logging
from collections.abc import Sequence
from pathlib import Path

import click

from harness.commands import options
from harness.commands.options import Reading, note_written
from harness.origin import describe, note_origin
from harness.outputs import layout_for
from harness.packing import pack, submission_name
from harness.workspace import SUBMISSIONS, prediction_path, protect, required
from scorer import Problem, validation, write
from scorer.corpus import Form
from scorer.task import task_for

log = logging.getLogger(__name__)
WARNINGS_SHOWN = 10

against_option = click.option("--against", metavar="TEST", help="The test set. [`test` in harness.toml]")


def _warn(warnings: Sequence[Problem]) -> None:
    for warning in warnings[:WARNINGS_SHOWN]:
        log.warning("%s", warning)
    if len(warnings) > WARNINGS_SHOWN:
        log.warning("and %d more.", len(warnings) - WARNINGS_SHOWN)


@click.command()
@click.argument("file")
@against_option
@options.reads
def validate(reading: Reading, file: str, against: str | None) -> None:
    """Check a prediction or a zip against the submission rules."""
    path, against = prediction_path(file), against or reading.config.test
    test = reading.read(against, gold=True) if against else None
    verdict = validation.validate(path, reading.task, test, encoding=reading.encoding, repair=reading.repair)
    _warn(verdict.warnings)
    entities = sum(len(sentence.spans) for sentence in verdict.corpus)
    tokens = f"the tokens of {against}" if against else "tokens not checked (give --against TEST)"
    click.echo(f"{path} is valid: {len(verdict.corpus):,} sentences, {entities:,} entities, {tokens}.")


@click.command()
@click.argument("file")
@against_option
@click.option("--team", metavar="NAME", help="One word. [`team` in harness.toml]")
@click.option("-o", "--output", metavar="ZIP", help="[submissions/TEAM_pred_FILE.zip]")
@click.option("--force", is_flag=True, help="Replace a zip that is packed already.")
@options.reads
def submit(reading: Reading, file: str, against: str | None, team: str | None, output: str | None, force: bool) -> None:
    """Pack a prediction for upload, if the rules would accept it."""
    against = required(against or reading.config.test, "--against", "test")
    team = required(team or reading.config.team, "--team", "team")
    path = prediction_path(file)
    target = Path(output or SUBMISSIONS / f"{submission_name(team, reading.task, Path(path).stem)}.zip")
    protect(target, [path, against])
    prediction = reading.read(path)
    packed = pack(prediction, reading.read(against, gold=True), reading.task, team, target, force=force)
    _warn([warning for warning in packed.warnings if warning.line is None])  # the reader has counted the repairs
    counts = ", ".join(f"{domain} {count:,}" for domain, count in packed.entities.items())
    log.info("Entities: %s. Spans that the form cannot hold: %d. Record: %s", counts, packed.dropped, packed.record)
    click.echo(target)


@click.command()
@click.argument("file")
@click.option("--to", type=options.FORMS, required=True)
@click.option("-o", "--output", metavar="FILE", required=True, help="- prints.")
@options.reads
def convert(reading: Reading, file: str, to: Form, output: str) -> None:
    """Write a file in another form, or its columns in the task's order."""
    path = prediction_path(file)
    protect(output, [path])
    corpus = reading.read(path, any_order=True)
    if (
        to == "columns"
        and reading.task
        and (reading.config.task or len(corpus.layout.columns) == len(reading.task.labels))
    ):
        reading.task.require_types(corpus)  # a mistyped tag must not turn the task's columns into others
    task = task_for(corpus.types, reading.task)
    layout = layout_for(output, to, corpus.layout, task)
    note_written(output, to, write(corpus, output, layout, task))
    if to == "columns" and task is not reading.task:
        log.info("The columns are: %s.", " ".join(task.labels))
    note_origin(output, {"converted_from": describe(path)})
