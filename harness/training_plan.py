"""What a training is to be, from the flags, a recipe and `harness.toml`."""

from dataclasses import dataclass
from typing import Any

from harness.workspace import CONFIG, Config
from scorer.problem import Problem, choices
from systems.settings import Recipe, Settings, load_recipe

SHARED_SETTINGS = ("encoder", "seed", "batch_size", "max_subwords", "normalise_arabic", "precision")
ADAPTATION_SETTINGS = (*SHARED_SETTINGS, "epochs", "learning_rate")


@dataclass(frozen=True)
class TrainingPlan:
    system: str | None
    task: str | None
    settings: Settings


def training_plan(config: Config, name: str | None, recipe_name: str | None, flags: dict[str, Any]) -> TrainingPlan:
    """Each layer overrides the one before: `[training]`, the recipe, the run's `[members.NAME]`, the flags."""
    member = dict(config.members.get(name or "", {}))
    system, member_recipe = member.pop("system", None), member.pop("recipe", None)
    recipe_name = recipe_name or member_recipe
    recipe = load_recipe(str(recipe_name)) if recipe_name else Recipe()
    settings = Settings()
    for origin, encoder, changes in (
        (CONFIG, config.encoder, config.training),
        (recipe_name, recipe.encoder, recipe.training),
        (CONFIG, None, member),
        (None, None, flags),
    ):
        settings = settings.updated(({"encoder": encoder} if encoder else {}) | changes, origin)
    return TrainingPlan(str(system) if system else recipe.system, recipe.task, settings)


def adaptation_settings(config: Config, flags: dict[str, Any]) -> Settings:
    """Of `[training]`, only what concerns the text and the machine carries over: the rest is chosen for entities."""
    for name in flags:
        if name not in ADAPTATION_SETTINGS:
            raise Problem(None, None, f"{name} is not a setting of `adapt`. {choices(name, ADAPTATION_SETTINGS)}")
    usual = training_plan(config, None, None, {}).settings
    return Settings(epochs=3).updated({name: getattr(usual, name) for name in SHARED_SETTINGS} | flags, None)
