"""Commands for the first day: init and inspect."""

from typing import Any

import click

from harness import Project
from harness.commands import options
from harness.commands.help import command
from harness.commands.printing import show


@command("harness init --train train.tsv --dev dev.tsv --test test.tsv --team MyTeam")
@click.option(
    "--train", multiple=True, required=True, metavar="FILE", help="The training data. Repeat this for several files."
)
@click.option(
    "--dev", metavar="FILE", help="The labelled data to choose on. By default, a tenth of train is set aside in split/."
)
@click.option("--test", metavar="FILE", help="The test set, with or without labels. It may be a folder of texts.")
@click.option(
    "--texts",
    multiple=True,
    metavar="FOLDER",
    help="The folder or file with the texts that a table of offsets refers to. Repeat this for several.",
)
@click.option(
    "--entities",
    multiple=True,
    metavar="FILE",
    help="The table of entities that a table of relations refers to. Repeat this for each split.",
)
@click.option("--example", metavar="FILE", help="Any upload in the right layout, such as the organisers' sample.")
@click.option("--scorer", metavar="COMMAND", help="The organisers' own scorer, with {prediction} and {gold} in it.")
@click.option("--team", default="MyTeam", show_default=True, metavar="NAME", help="Your team's name, in one word.")
@click.option(
    "--encoder", metavar="NAME", help="A Hugging Face name or folder. The default depends on the language of the text."
)
@click.option("--name", metavar="NAME", help="The task's name. The default is the name of this folder.")
@options.reading
def init(**arguments: Any) -> None:
    """Write harness.toml and a task file from the organisers' files, and rehearse an upload."""
    show(Project().init(**arguments))


@command("harness inspect --top 5")
@click.argument("files", metavar="[FILE ...]", nargs=-1)
@click.option(
    "--top", type=click.IntRange(0), default=10, show_default=True, help="The number of findings to list in each table."
)
@options.result_format
@options.reading
def inspect(files: tuple[str, ...], form: str, **arguments: Any) -> None:
    """Show the sizes of the data, the overlap between splits, and doubtful labels.

    The first FILE counts as the training set. With no FILE, the data of harness.toml is inspected.
    """
    show(Project().inspect(files, **arguments), form)
