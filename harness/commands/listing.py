"""Commands that list: what the folder holds, and what can be trained."""

from typing import Any

import click

from harness import Project
from harness.commands import options
from harness.commands.printing import show
from harness.tables.render import Table, render


@click.command()
@click.argument("names", metavar="[RUN ...]", nargs=-1)
@options.result_format
@options.reading
def status(names: tuple[str, ...], form: str, **arguments: Any) -> None:
    """Each run, prediction, merge and zip: current, or stale and why.

    With RUNs, a table of their settings.
    """
    show(Project().status(names, **arguments), form)


@click.command()
def systems() -> None:
    """List the built-in and the installed systems."""
    click.echo(render([Table("Systems", ["System", "Class"], list(Project().systems().items()))], "table"))


@click.command()
@click.argument("name", required=False)
def recipes(name: str | None) -> None:
    """List the published recipes, or print one to copy and change."""
    texts = Project().recipes(name)
    rows = [[recipe, text.partition("\n")[0].lstrip("# ")] for recipe, text in texts.items()]
    click.echo(
        "".join(texts.values()) if name else render([Table("Recipes", ["Recipe", "Source"], rows)], "table"),
        nl=not name,
    )
