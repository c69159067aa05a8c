"""The demo command."""

import shlex
from contextlib import chdir
from pathlib import Path

import click

from harness.commands.pipeline import step
from harness.demo.folder import ENCODER, STEPS, lay_out


@click.command()
@click.argument("folder", metavar="[DIR]", type=click.Path(file_okay=False, path_type=Path), default="demo")
@click.option("--encoder", metavar="NAME", default=ENCODER, help="A Hugging Face name or folder. [multilingual MiniLM]")
@click.option("--epochs", type=click.IntRange(1), metavar="N", default=6, show_default=True)
def demo(folder: Path, encoder: str, epochs: int) -> None:
    """The whole job on a small model-labelled Arabic corpus, in minutes."""
    lay_out(folder, str(Path(encoder).resolve()) if Path(encoder).is_dir() else encoder, epochs)
    click.echo(f"{folder} holds a harness.toml and a small synthetic, model-labelled Arabic corpus.")
    click.secho(f"\n$ cd {shlex.quote(str(folder))}", bold=True)
    with chdir(folder):
        for line in STEPS:
            step(*line.split())
    click.echo("\nThese scores come from 320 model-labelled sentences. They say nothing about Wojood or Konooz.")
