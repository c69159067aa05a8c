"""Commands that judge predictions: score, compare, errors, report and agree."""

from typing import Any, get_args

import click

from harness import Project
from harness.commands import options
from harness.commands.printing import show
from scorer.metric.definition import View

rank_by = click.option(
    "--rank-by", type=click.Choice(get_args(View)), help="Where documents have relations. [the task's; relations]"
)
leaderboard = options.several(
    click.option("--gold", metavar="GOLD", help="The right answers. [`test` in harness.toml]"),
    click.option("--resamples", type=click.IntRange(100, 1_000_000), default=10_000, show_default=True),
    click.option("--seed", type=click.IntRange(0), default=1, show_default=True),
)


@click.command()
@click.argument("prediction", metavar="PRED")
@click.argument("gold", required=False)
@options.result_format
@options.metric
@rank_by
@options.view
@options.renaming
@options.reading
def score(form: str, **arguments: Any) -> None:
    """The task's metric, and micro- and macro-F1, by type and by domain.

    GOLD defaults to the test set in harness.toml.
    """
    show(Project().score(**arguments), form)


@click.command()
@click.argument("names", metavar="A B ...", nargs=-1, required=True)
@leaderboard
@click.option(
    "--by", type=click.Choice(["type", "domain", "seed"]), help="A paper's table, in place of the leaderboard."
)
@options.result_format
@options.metric
@rank_by
@options.view
@options.renaming
@options.reading
def compare(names: tuple[str, ...], form: str, **arguments: Any) -> None:
    """A leaderboard with intervals and a paired test, or tables for a paper."""
    show(Project().compare(names, **arguments), form)


@click.command()
@click.argument("prediction", metavar="PRED")
@click.argument("gold", required=False)
@click.option("--train", multiple=True, metavar="FILE", help="Training data, to tell seen mentions from unseen ones.")
@click.option("--top", type=click.IntRange(0), default=20, show_default=True, help="How many frequent errors to list.")
@options.result_format
@options.view
@options.renaming
@options.reading
def errors(form: str, **arguments: Any) -> None:
    """Where a prediction loses its points."""
    show(Project().errors(**arguments), form)


@click.command()
@click.argument("names", metavar="A ...", nargs=-1, required=True)
@click.option("-o", "--output", default="report.html", show_default=True, metavar="FILE")
@leaderboard
@rank_by
@options.view
@options.renaming
@options.reading
def report(names: tuple[str, ...], **arguments: Any) -> None:
    """One offline HTML page: leaderboard, charts and a sentence browser."""
    Project().report(names, **arguments)


@click.command()
@click.argument("first", metavar="A")
@click.argument("second", metavar="B")
@options.result_format
@options.view
@options.reading
def agree(form: str, **arguments: Any) -> None:
    """Cohen's kappa and F1 per tag between two annotations, and span F1."""
    show(Project().agree(**arguments), form)
