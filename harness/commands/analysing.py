"""Commands that judge predictions: score, compare, errors, report and agree."""

from typing import Any, get_args

import click

from harness import Project
from harness.commands import options
from harness.commands.help import command
from harness.commands.printing import show
from scorer.metric.definition import View

rank_by = click.option(
    "--rank-by",
    type=click.Choice(get_args(View)),
    help="The figure to rank by, where documents have relations. The default is the task's.",
)
leaderboard = options.several(
    click.option("--gold", metavar="GOLD", help="The gold file or folder. The default is `test` in harness.toml."),
    click.option(
        "--resamples",
        type=click.IntRange(100, 1_000_000),
        default=10_000,
        show_default=True,
        help="The number of resamples for the intervals and the paired test.",
    ),
    click.option(
        "--seed", type=click.IntRange(0), default=1, show_default=True, help="The random seed of the resampling."
    ),
)


@command("harness score ensemble data/test")
@click.argument("prediction", metavar="PRED")
@click.argument("gold", required=False)
@options.result_format
@options.metric
@rank_by
@options.view
@options.renaming
@options.reading
def score(form: str, **arguments: Any) -> None:
    """Score a prediction by the task's metric, also by type and by domain.

    PRED is a file, or the name of a prediction in submissions/. GOLD defaults to `test` in harness.toml.
    """
    show(Project().score(**arguments), form)


@command("harness compare crf sigmoid ensemble --gold data/test --format latex")
@click.argument("names", metavar="A B ...", nargs=-1, required=True)
@leaderboard
@click.option(
    "--by",
    type=click.Choice(["type", "domain", "seed"]),
    help="Print a paper's table by type, by domain or over seeds, in place of the leaderboard.",
)
@options.result_format
@options.metric
@rank_by
@options.view
@options.renaming
@options.reading
def compare(names: tuple[str, ...], form: str, **arguments: Any) -> None:
    """Rank predictions, with confidence intervals and a paired significance test."""
    show(Project().compare(names, **arguments), form)


@command("harness errors ensemble data/test --train data/train.txt")
@click.argument("prediction", metavar="PRED")
@click.argument("gold", required=False)
@click.option(
    "--train", multiple=True, metavar="FILE", help="The training data, to score seen and unseen mentions apart."
)
@click.option(
    "--top", type=click.IntRange(0), default=20, show_default=True, help="The number of most frequent errors to list."
)
@options.result_format
@options.view
@options.renaming
@options.reading
def errors(form: str, **arguments: Any) -> None:
    """Show which kinds of error a prediction makes.

    PRED is a file, or the name of a prediction in submissions/. GOLD defaults to `test` in harness.toml.
    """
    show(Project().errors(**arguments), form)


@command("harness report crf ensemble --gold data/test -o report.html")
@click.argument("names", metavar="A ...", nargs=-1, required=True)
@click.option("-o", "--output", default="report.html", show_default=True, metavar="FILE", help="The page to write.")
@leaderboard
@rank_by
@options.view
@options.renaming
@options.reading
def report(names: tuple[str, ...], **arguments: Any) -> None:
    """Write an HTML page with a leaderboard, charts and the predictions in their sentences."""
    Project().report(names, **arguments)


@command("harness agree crf sigmoid")
@click.argument("first", metavar="A")
@click.argument("second", metavar="B")
@options.result_format
@options.view
@options.reading
def agree(form: str, **arguments: Any) -> None:
    """Measure the agreement between two annotations, by Cohen's kappa and F1."""
    show(Project().agree(**arguments), form)
