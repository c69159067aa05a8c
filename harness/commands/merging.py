"""Commands that combine predictions."""

import logging
from concurrent.futures import ThreadPoolExecutor

import click
import msgspec

from harness.commands import options
from harness.commands.options import Reading, note_written
from harness.merge_file import in_merge_order, load_merge, save_merge
from harness.origin import describe, note_origin
from harness.outputs import layout_for
from harness.tables.render import Table, render
from harness.tables.results import COUNTS, count_cells
from harness.workspace import CONFIG, SUBMISSIONS, WITH_SCORES, prediction_path, protect, required, short_names
from scorer import write
from scorer.corpus import Form
from scorer.merge.vote import vote
from scorer.task import task_for

log = logging.getLogger(__name__)


def _numbers(context: click.Context, option: click.Parameter, text: str | None) -> list[float] | None:
    return None if text is None else [click.FLOAT(part, option, context) for part in text.split(",")]


@click.command()
@click.argument("names", metavar="A B C ...", nargs=-1, required=True)
@click.option("--min-votes", type=float, metavar="K", help="Votes that a span needs. [more than half]")
@click.option("--weights", metavar="W,W,W", callback=_numbers, help="Each input's number of votes. [1 each]")
@click.option("--merge", "merge_path", metavar="FILE", help="Apply a file from `harness tune`, in place of the vote.")
@click.option("-o", "--output", metavar="FILE", default=str(SUBMISSIONS / "ensemble.txt"), show_default=True)
@click.option("--to", type=options.FORMS, help="The output's form. [the inputs']")
@options.ignore_tokens
@options.reads
def ensemble(
    reading: Reading,
    names: tuple[str, ...],
    min_votes: float | None,
    weights: list[float] | None,
    merge_path: str | None,
    output: str,
    to: Form | None,
    ignore_tokens: bool,
) -> None:
    """Merge predictions by exact-span vote, or by a tuned merge."""
    if merge_path and (min_votes is not None or weights):
        raise click.UsageError("--merge replaces the vote, so it takes no --min-votes or --weights.")
    if len(names) < 2 and not merge_path:
        raise click.UsageError("A vote needs at least two predictions.")
    members = [
        reading.read(prediction_path(name, WITH_SCORES)) if merge_path else reading.prediction(name) for name in names
    ]
    protect(output, [merge_path, *(member.path for member in members)])
    described = ThreadPoolExecutor(1).map(describe, [member.path for member in members])  # hashed during the vote
    if merge_path:
        merge = load_merge(merge_path)
        merged = merge.apply(in_merge_order(merge, members), reading.task, ignore_tokens=ignore_tokens)
        method = {"merge": msgspec.to_builtins(merge)}
    else:
        merged = vote(members, min_votes, weights, task=reading.task, ignore_tokens=ignore_tokens)
        method = {"vote": {"min_votes": min_votes or "more than half", "weights": weights, "repair": reading.repair}}
    task = task_for(merged.types, reading.task)
    layout = layout_for(output, to, task.layout() if merge_path else merged.layout, task)
    note_written(output, layout.form, write(merged, output, layout, task))
    note_origin(output, method | {"members": list(described)})


@click.command()
@click.argument("names", metavar="A B C ...", nargs=-1, required=True)
@click.option("--gold", metavar="DEV", help="The right answers for these predictions. [`dev` in harness.toml]")
@click.option("-o", "--output", metavar="FILE", default="merge.toml", show_default=True)
@options.ignore_tokens
@options.reads
def tune(reading: Reading, names: tuple[str, ...], gold: str | None, output: str, ignore_tokens: bool) -> None:
    """Fit a merge on dev predictions, for `ensemble --merge`."""
    from scorer.merge import tuning

    gold = required(gold or reading.config.dev, "--gold", "dev")
    paths = [prediction_path(name, WITH_SCORES) for name in names]
    protect(output, [gold, CONFIG, *paths])
    members = dict(zip(short_names(paths), map(reading.read, paths), strict=True))
    result = tuning.tune(members, reading.read(gold, gold=True), ignore_tokens=ignore_tokens)
    save_merge(result.merge, output)
    rows = [
        ["majority vote", *count_cells(result.voted)],
        [f"tuned merge, cross-validated over {result.folds}", *count_cells(result.merged)],
    ]
    click.echo(render([Table("Merge", ["On dev", *COUNTS], rows)], "table"), err=output == "-")
    log.info("Wrote %s. Its estimated gain over the vote is %+.2f.", output, 100 * (result.merged.f1 - result.voted.f1))
