"""Commands that combine predictions."""

from typing import Any

import click

from harness import Project
from harness.commands import options
from harness.commands.printing import show


@click.command()
@click.argument("names", metavar="A B C ...", nargs=-1, required=True)
@click.option("--min-votes", type=float, metavar="K", help="Votes that a span needs. [more than half]")
@click.option("--weights", metavar="W,W,W", callback=options.numbers(click.FLOAT), help="Each input's votes. [1 each]")
@click.option("--merge", metavar="FILE", help="Apply a file from `harness tune`, in place of the vote.")
@click.option("-o", "--output", metavar="FILE", default="submissions/ensemble.txt", show_default=True)
@click.option("--to", type=options.FORMS, help="The output's form. [the inputs']")
@options.ignore_tokens
@options.renaming
@options.reading
def ensemble(names: tuple[str, ...], **arguments: Any) -> None:
    """Merge predictions by exact-span vote, or by a tuned merge."""
    Project().ensemble(names, **arguments)


@click.command()
@click.argument("names", metavar="A B C ...", nargs=-1, required=True)
@click.option("--gold", metavar="DEV", help="The right answers. [`dev` in harness.toml, or what was held out]")
@click.option("-o", "--output", metavar="FILE", default="merge.toml", show_default=True)
@options.allow_test_labels
@options.ignore_tokens
@options.renaming
@options.reading
def tune(names: tuple[str, ...], **arguments: Any) -> None:
    """Fit a merge on dev predictions, for `ensemble --merge`."""
    show(Project().tune(names, **arguments), err=arguments["output"] == "-")
