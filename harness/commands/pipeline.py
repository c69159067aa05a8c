"""Commands that take several steps: run and demo."""

import shlex
from typing import Any

import click

from harness import Project
from harness.commands import options
from harness.commands.help import command
from harness.commands.printing import watch
from harness.demo.folder import ENCODER


@command("harness run --fast")
@click.option(
    "--vote", is_flag=True, help="Train the plain members and take their majority vote, as AdaptNER's winner did."
)
@click.option("--fast", is_flag=True, help="Train only the first member, in about a third of the time.")
@options.folds
@options.allow_test_labels
@options.device
@options.reading
def run(**arguments: Any) -> None:
    """Train the members, tune their merge on dev, and pack the upload.

    Only what is missing or stale is made again. The members are the [members.NAME] tables of harness.toml, or else
    three that suit the training data. If the task asks for relations too, further members find them between the merged
    entities.
    """
    Project().run(**arguments, watch=watch)


@command("harness demo demo")
@click.argument("folder", metavar="[DIR]", type=click.Path(file_okay=False), default="demo")
@click.option(
    "--encoder",
    metavar="NAME",
    default=ENCODER,
    help="A Hugging Face name or folder. The default is a multilingual MiniLM.",
)
@click.option(
    "--epochs",
    type=click.IntRange(1),
    metavar="N",
    default=6,
    show_default=True,
    help="The number of epochs for each system.",
)
@options.device
def demo(folder: str, **arguments: Any) -> None:
    """Do the whole job on a small made-up Arabic corpus, in a few minutes.

    DIR is the folder to fill, which is `demo` by default.
    """
    click.echo(f"{folder} gets a harness.toml and a small synthetic, model-labelled Arabic corpus.")
    watch(f"cd {shlex.quote(folder)}")
    Project(folder).demo(**arguments, watch=watch)
    click.echo("\nThese scores come from 320 model-labelled sentences. They say nothing about Wojood or Konooz.")
