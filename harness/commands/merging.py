"""Commands that combine predictions."""

from concurrent.futures import ThreadPoolExecutor

import click

from harness.commands import options
from harness.commands.options import Reading, note_written
from harness.origin import describe, note_origin
from harness.outputs import layout_for
from harness.workspace import SUBMISSIONS, protect
from scorer import write
from scorer.corpus import Form
from scorer.merge.vote import vote
from scorer.task import task_for


def _numbers(context: click.Context, option: click.Parameter, text: str | None) -> list[float] | None:
    return None if text is None else [click.FLOAT(part, option, context) for part in text.split(",")]


@click.command()
@click.argument("names", metavar="A B C ...", nargs=-1, required=True)
@click.option("--min-votes", type=float, metavar="K", help="Votes that a span needs. [more than half]")
@click.option("--weights", metavar="W,W,W", callback=_numbers, help="Each input's number of votes. [1 each]")
@click.option("-o", "--output", metavar="FILE", default=str(SUBMISSIONS / "ensemble.txt"), show_default=True)
@click.option("--to", type=options.FORMS, help="The output's form. [the inputs']")
@options.ignore_tokens
@options.reads
def ensemble(
    reading: Reading,
    names: tuple[str, ...],
    min_votes: float | None,
    weights: list[float] | None,
    output: str,
    to: Form | None,
    ignore_tokens: bool,
) -> None:
    """Merge predictions by exact-span vote."""
    if len(names) < 2:
        raise click.UsageError("A vote needs at least two predictions.")
    members = [reading.prediction(name) for name in names]
    protect(output, [member.path for member in members])
    described = ThreadPoolExecutor(1).map(describe, [member.path for member in members])  # hashed during the vote
    merged = vote(members, min_votes, weights, task=reading.task, ignore_tokens=ignore_tokens)
    task = task_for(merged.types, reading.task)
    layout = layout_for(output, to, merged.layout, task)
    note_written(output, layout.form, write(merged, output, layout, task))
    method = {"min_votes": min_votes or "more than half", "weights": weights, "repair": reading.repair}
    note_origin(output, {"vote": method, "members": list(described)})
