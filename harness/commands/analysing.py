"""Commands that judge predictions: score, compare, errors, report and agree."""

import logging
from typing import Any

import click

import scorer
from harness.commands import options
from harness.commands.options import Reading, show
from harness.tables import results
from harness.workspace import protect
from scorer.analysis import agreement
from scorer.analysis.errors import analyse_errors
from scorer.formats.atomic import whole_file

log = logging.getLogger(__name__)

gold_option = click.option("--gold", metavar="GOLD", help="The right answers. [`test` in harness.toml]")
resamples_option = click.option("--resamples", type=click.IntRange(100, 1_000_000), default=10_000, show_default=True)
seed_option = click.option("--seed", type=click.IntRange(0), default=1, show_default=True)


@click.command()
@click.argument("prediction", metavar="PRED")
@click.argument("gold", required=False)
@options.result_format
@options.nesting
@options.ignore_tokens
@options.reads
def score(reading: Reading, prediction: str, gold: str | None, form: str, **view: Any) -> None:
    """Official micro-F1, by type and by domain.

    GOLD defaults to the test set in harness.toml.
    """
    result = scorer.score(reading.prediction(prediction), reading.gold(gold), **view)
    show(form, result.as_dict(), results.score_tables(result))


@click.command()
@click.argument("predictions", metavar="A B ...", nargs=-1, required=True)
@gold_option
@resamples_option
@seed_option
@options.result_format
@options.nesting
@options.ignore_tokens
@options.reads
def compare(reading: Reading, predictions: tuple[str, ...], gold: str | None, form: str, **method: Any) -> None:
    """A leaderboard with intervals, and a paired test against the best."""
    from scorer.analysis import significance

    board = significance.compare(reading.predictions(predictions), reading.gold(gold, "--gold"), **method)
    show(form, board.as_dict(), results.leaderboard_tables(board))


@click.command()
@click.argument("prediction", metavar="PRED")
@click.argument("gold", required=False)
@click.option("--train", multiple=True, metavar="FILE", help="Training data, to tell seen mentions from unseen ones.")
@click.option("--top", type=click.IntRange(0), default=20, show_default=True, help="How many frequent errors to list.")
@options.result_format
@options.nesting
@options.ignore_tokens
@options.reads
def errors(
    reading: Reading, prediction: str, gold: str | None, train: tuple[str, ...], top: int, form: str, **view: Any
) -> None:
    """Where a prediction loses its points."""
    seen = [reading.read(path, gold=True).require_entities("training data") for path in train]
    analysis = analyse_errors(
        reading.prediction(prediction), reading.gold(gold), seen, task=reading.task, top=top, **view
    )
    show(form, analysis.as_dict(), results.error_tables(analysis))


@click.command()
@click.argument("predictions", metavar="A ...", nargs=-1, required=True)
@gold_option
@click.option("-o", "--output", default="report.html", show_default=True, metavar="FILE")
@resamples_option
@seed_option
@options.nesting
@options.ignore_tokens
@options.reads
def report(reading: Reading, predictions: tuple[str, ...], gold: str | None, output: str, **method: Any) -> None:
    """One offline HTML page: leaderboard, charts and a sentence browser."""
    from harness.report.page import report_page

    systems, truth = reading.predictions(predictions), reading.gold(gold, "--gold")
    protect(output, [corpus.path for corpus in (truth, *systems.values())])
    page = report_page(systems, truth, reading.task, **method)
    with whole_file(output) as stream:
        stream.write(page.encode(errors="replace"))
    log.info("Wrote %s. It holds the gold file's text: share it only as that licence allows.", output)


@click.command()
@click.argument("first", metavar="A")
@click.argument("second", metavar="B")
@options.result_format
@options.nesting
@options.ignore_tokens
@options.reads
def agree(reading: Reading, first: str, second: str, form: str, **view: Any) -> None:
    """Cohen's kappa and F1 per tag between two annotations, and span F1."""
    tags = reading.task.labels if reading.task_flag and reading.task else ()
    result = agreement.agree(reading.prediction(first), reading.prediction(second, gold=True), tags, **view)
    show(form, result.as_dict(), results.agreement_tables(result))
