"""Commands that take several steps: run and demo."""

import shlex
from typing import Any

import click

from harness import Project
from harness.commands import options
from harness.commands.printing import watch
from harness.demo.folder import ENCODER


@click.command()
@click.option("--vote", is_flag=True, help="The winner's recipe: plain members and their majority vote.")
@click.option("--fast", is_flag=True, help="The first member alone, in about a third of the time.")
@options.folds
@options.allow_test_labels
@options.device
@options.reading
def run(**arguments: Any) -> None:
    """Train the members, tune their merge on dev, and pack the zip. Only what is stale is made again.

    The members are harness.toml's [members.NAME] tables, or else three that suit the training data's script. Where
    the task asks for relations too, further members then find those between the merged entities.
    """
    Project().run(**arguments, watch=watch)


@click.command()
@click.argument("folder", metavar="[DIR]", type=click.Path(file_okay=False), default="demo")
@click.option("--encoder", metavar="NAME", default=ENCODER, help="A Hugging Face name or folder. [multilingual MiniLM]")
@click.option("--epochs", type=click.IntRange(1), metavar="N", default=6, show_default=True)
@options.device
def demo(folder: str, **arguments: Any) -> None:
    """The whole job on a small model-labelled Arabic corpus, in minutes."""
    click.echo(f"{folder} gets a harness.toml and a small synthetic, model-labelled Arabic corpus.")
    watch(f"cd {shlex.quote(folder)}")
    Project(folder).demo(**arguments, watch=watch)
    click.echo("\nThese scores come from 320 model-labelled sentences. They say nothing about Wojood or Konooz.")
