"""Commands that combine predictions."""

from typing import Any

import click

from harness import Project
from harness.commands import options
from harness.commands.help import command
from harness.commands.printing import show


@command("harness ensemble crf globalpointer sigmoid --min-votes 2")
@click.argument("names", metavar="A B C ...", nargs=-1, required=True)
@click.option(
    "--min-votes", type=float, metavar="K", help="The number of votes that a span needs. The default is more than half."
)
@click.option(
    "--weights",
    metavar="W,W,W",
    callback=options.numbers(click.FLOAT),
    help="The number of votes that each prediction has. The default is 1 each.",
)
@click.option("--merge", metavar="FILE", help="Apply this file from `harness tune` in place of the vote.")
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    help="The default is submissions/ensemble.txt or, for a task of records or documents, ensemble.jsonl.",
)
@click.option("--to", type=options.FORMS, help="The form of the output. The default is that of the inputs.")
@options.ignore_tokens
@options.renaming
@options.reading
def ensemble(names: tuple[str, ...], **arguments: Any) -> None:
    """Merge predictions by a vote on exact spans, or by a tuned merge.

    Each argument is a file, or the name of a prediction in submissions/.
    """
    Project().ensemble(names, **arguments)


@command("harness tune crf.dev globalpointer.dev sigmoid.dev -o merge.toml")
@click.argument("names", metavar="A B C ...", nargs=-1, required=True)
@click.option(
    "--gold",
    metavar="DEV",
    help="The gold of those predictions. The default is `dev` in harness.toml, or the data that was held out.",
)
@click.option(
    "-o", "--output", metavar="FILE", default="merge.toml", show_default=True, help="The merge file to write."
)
@options.allow_test_labels
@options.ignore_tokens
@options.renaming
@options.reading
def tune(names: tuple[str, ...], **arguments: Any) -> None:
    """Fit a merge on the members' predictions of dev, for `ensemble --merge`."""
    show(Project().tune(names, **arguments), err=arguments["output"] == "-")
