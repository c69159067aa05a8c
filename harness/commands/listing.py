"""Commands that list: what the folder holds, and what can be trained."""

from typing import Any

import click

from harness import Project
from harness.commands import options
from harness.commands.help import command
from harness.commands.printing import show
from harness.tables.render import Table, render


@command("harness status")
@click.argument("names", metavar="[RUN ...]", nargs=-1)
@options.result_format
@options.reading
def status(names: tuple[str, ...], form: str, **arguments: Any) -> None:
    """List each run, prediction, merge and zip as current, or as stale with the reason.

    If you name runs, their settings are shown side by side instead.
    """
    show(Project().status(names, **arguments), form)


@command("harness systems")
def systems() -> None:
    """List the systems that can be trained, both built in and installed."""
    click.echo(render([Table("Systems", ["System", "Class"], list(Project().systems().items()))], "table"))


@command("harness recipes namaa-sigmoid")
@click.argument("name", required=False)
def recipes(name: str | None) -> None:
    """List the recipes of published systems, or print one to copy and change."""
    texts = Project().recipes(name)
    rows = [[recipe, text.partition("\n")[0].lstrip("# ")] for recipe, text in texts.items()]
    click.echo(
        "".join(texts.values()) if name else render([Table("Recipes", ["Recipe", "Source"], rows)], "table"),
        nl=not name,
    )
