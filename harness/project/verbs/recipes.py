"""Listing the published recipes."""

from harness.project.files.workspace import Workspace
from systems.settings import RECIPES, recipe_path


def recipes(space: Workspace, name: str | None = None) -> dict[str, str]:
    files = [recipe_path(name, space.path("."))] if name else sorted(RECIPES.glob("*.toml"))
    return {file.stem: file.read_text(encoding="utf-8") for file in files}
