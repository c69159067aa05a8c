"""What can be trained."""

from harness.project.files.workspace import Workspace
from systems import registry
from systems.settings import RECIPES, recipe_path


def systems(space: Workspace) -> dict[str, str]:
    """Each built-in and installed system, with its class."""
    return registry.installed()


def recipes(space: Workspace, name: str | None = None) -> dict[str, str]:
    """The text of each published recipe, or of the one named."""
    files = [recipe_path(name, space.path("."))] if name else sorted(RECIPES.glob("*.toml"))
    return {file.stem: file.read_text(encoding="utf-8") for file in files}
