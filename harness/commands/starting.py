"""Commands for the first day: init and inspect."""

from typing import Any

import click

from harness import Project
from harness.commands import options
from harness.commands.printing import show


@click.command()
@click.option("--train", multiple=True, required=True, metavar="FILE", help="Repeat it for several.")
@click.option("--dev", metavar="FILE", help="[a tenth of train, set aside in split/]")
@click.option("--test", metavar="FILE", help="It may be blind, or a folder of texts.")
@click.option("--texts", multiple=True, metavar="FOLDER", help="The texts that a table of offsets refers to.")
@click.option("--entities", multiple=True, metavar="FILE", help="The entities that a table of relations refers to.")
@click.option("--example", metavar="FILE", help="Any upload in the right layout, such as the organisers' sample.")
@click.option("--scorer", metavar="COMMAND", help="The organisers' own scorer, with {prediction} and {gold} in it.")
@click.option("--team", default="MyTeam", show_default=True, metavar="NAME", help="One word.")
@click.option("--encoder", metavar="NAME", help="[one that suits the text]")
@click.option("--name", metavar="NAME", help="The task's. [the folder's]")
@options.reading
def init(**arguments: Any) -> None:
    """Write harness.toml and a task file from the organisers' files, and rehearse an upload."""
    show(Project().init(**arguments))


@click.command()
@click.argument("files", metavar="[FILE ...]", nargs=-1)
@click.option("--top", type=click.IntRange(0), default=10, show_default=True, help="How many findings to list.")
@options.result_format
@options.reading
def inspect(files: tuple[str, ...], form: str, **arguments: Any) -> None:
    """Sizes, overlap between splits, and doubtful labels.

    The first FILE is the training set. With none, the data of harness.toml.
    """
    show(Project().inspect(files, **arguments), form)
