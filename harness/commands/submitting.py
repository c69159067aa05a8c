"""Commands that get a file ready for others: validate, submit, convert and export."""

from typing import Any

import click

from harness import Project
from harness.commands import options
from harness.commands.help import command
from harness.commands.printing import show

against_option = click.option("--against", metavar="TEST", help="The test set. The default is `test` in harness.toml.")


@command("harness validate submissions/MyTeam_pred_ensemble.zip")
@click.argument("file")
@against_option
@options.reading
def validate(**arguments: Any) -> None:
    """Check a prediction or a zip against the rules of the upload."""
    show(Project().validate(**arguments))


@command("harness submit ensemble")
@click.argument("file")
@against_option
@click.option("--team", metavar="NAME", help="Your team's name, in one word. The default is `team` in harness.toml.")
@click.option("-o", "--output", metavar="ZIP", help="The default is submissions/TEAM_pred_FILE.zip.")
@click.option("--force", is_flag=True, help="Replace a zip that exists already.")
@options.allow_test_labels
@options.renaming
@options.reading
def submit(**arguments: Any) -> None:
    """Pack a prediction for upload, if the rules would accept it.

    FILE is a file, or the name of a prediction in submissions/. Nothing is sent anywhere.
    """
    show(Project().submit(**arguments))


@command("harness convert crf --to stacked -o crf-stacked.txt")
@click.argument("file")
@click.option("--to", type=options.FORMS, help="The form to write.")
@click.option(
    "--like", metavar="TEST", help="Write a copy of this file or folder, with the entities of FILE filled in."
)
@click.option("-o", "--output", metavar="FILE", required=True, help="The file to write. Give - to print.")
@options.ignore_tokens
@options.renaming
@options.reading
def convert(**arguments: Any) -> None:
    """Write a file in another form, or in the organisers' own layout."""
    Project().convert(**arguments)


@command("harness export ensemble")
@click.argument("run", metavar="NAME")
@click.option(
    "--gold",
    multiple=True,
    metavar="FILE",
    help="The data to score it on. The default is dev, and the test set if that has labels.",
)
@click.option("-o", "--output", metavar="DIR", help="The default is exports/NAME.")
@click.option("--system", multiple=True, metavar="S", help="The module:Class of a system of your own, once for each.")
@click.option("--no-knn", is_flag=True, help="Export a run without its nearest neighbours.")
@options.device
@options.reading
def export(**arguments: Any) -> None:
    """Write a run or an ensemble as a folder for the Hugging Face hub, with a model card.

    NAME is a run, a merged prediction or an upload. For the last two, the folder has every member and the vote or
    merge, and is written only if it gives the same answers. Nothing is uploaded.
    """
    show(Project().export(**arguments))
