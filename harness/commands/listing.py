"""Commands that list what can be trained: systems and recipes."""

import click

from harness.tables.render import Table, render


@click.command()
def systems() -> None:
    """List the built-in and the installed systems."""
    from systems.registry import installed

    click.echo(render([Table("Systems", ["System", "Class"], list(installed().items()))], "table"))


@click.command()
@click.argument("name", required=False)
def recipes(name: str | None) -> None:
    """List the published recipes, or print one to copy and change."""
    from systems.settings import RECIPES, recipe_path

    if name:
        click.echo(recipe_path(name).read_text(encoding="utf-8"), nl=False)
    else:
        files = sorted(RECIPES.glob("*.toml"))
        rows = [[file.stem, file.read_text(encoding="utf-8").partition("\n")[0].lstrip("# ")] for file in files]
        click.echo(render([Table("Recipes", ["Recipe", "Source"], rows)], "table"))
