"""Commands that get a file ready for others: validate, submit, convert and export."""

from typing import Any

import click

from harness import Project
from harness.commands import options
from harness.commands.printing import show

against_option = click.option("--against", metavar="TEST", help="The test set. [`test` in harness.toml]")


@click.command()
@click.argument("file")
@against_option
@options.reading
def validate(**arguments: Any) -> None:
    """Check a prediction or a zip against the submission rules."""
    show(Project().validate(**arguments))


@click.command()
@click.argument("file")
@against_option
@click.option("--team", metavar="NAME", help="One word. [`team` in harness.toml]")
@click.option("-o", "--output", metavar="ZIP", help="[submissions/TEAM_pred_FILE.zip]")
@click.option("--force", is_flag=True, help="Replace a zip that is packed already.")
@options.allow_test_labels
@options.renaming
@options.reading
def submit(**arguments: Any) -> None:
    """Pack a prediction for upload, if the rules would accept it."""
    show(Project().submit(**arguments))


@click.command()
@click.argument("file")
@click.option("--to", type=options.FORMS)
@click.option("--like", metavar="TEST", help="Write that file or folder, with these entities filled in.")
@click.option("-o", "--output", metavar="FILE", required=True, help="- prints.")
@options.ignore_tokens
@options.renaming
@options.reading
def convert(**arguments: Any) -> None:
    """Write a file in one of our forms, or in the organisers' own layout."""
    Project().convert(**arguments)


@click.command()
@click.argument("run")
@click.option("--gold", multiple=True, metavar="FILE", help="Data to score it on. [dev, and the test set if labelled]")
@click.option("-o", "--output", metavar="DIR", help="[exports/RUN]")
@click.option("--system", metavar="S", help="For a head of your own, its module:Class.")
@click.option("--no-knn", is_flag=True, help="Export a run that has nearest neighbours without them.")
@options.device
@options.reading
def export(**arguments: Any) -> None:
    """A folder for the Hugging Face hub, with a model card. Nothing is uploaded."""
    show(Project().export(**arguments))
