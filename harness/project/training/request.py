"""The arguments of a training."""

from collections.abc import Mapping
from typing import Any

import msgspec

from harness.project.files.workspace import READING_OPTIONS, Workspace, run_name
from harness.project.lineage.command_lines import command_line
from scorer.corpus import KindName
from scorer.formats.toml import validated


class Request(msgspec.Struct, frozen=True, omit_defaults=True):
    """What was asked for besides harness.toml. `name` is the `[members.NAME]` table that the run follows."""

    name: str | None = None
    system: str | None = None
    recipe: str | None = None
    learn: KindName | None = None
    train: list[str] = []
    dev: str | None = None
    no_dev: bool = False
    folds: int | None = None
    self_train: list[str] = []
    settings: dict[str, Any] = {}
    allow_test_labels: bool = False
    reading: dict[str, Any] = {}

    @classmethod
    def of(cls, arguments: Mapping[str, Any]) -> "Request":
        reading = {name: value for name, value in arguments.items() if name in READING_OPTIONS}
        return validated({**arguments, "reading": reading}, cls, None)

    @property
    def arguments(self) -> dict[str, Any]:
        """The keywords of `Project.train`, for the step record."""
        given = msgspec.to_builtins(self)
        reading = given.pop("reading", {})
        return {"name": self.name} | given | reading

    @property
    def run_name(self) -> str:
        """With folds, the run that learns all the data is NAME-all."""
        name = run_name(str(self.name))
        return name if self.folds is None else f"{name}-all"

    def command(self, space: Workspace, run: str, **more: Any) -> str:
        """Return the command that trains this into runs/`run`."""
        arguments, settings = self.arguments, dict(self.settings)
        if run == f"{self.name}-seed{settings.get('seed')}":
            arguments |= {"seeds": [settings.pop("seed")], "settings": settings}
        elif self.folds is None and run != self.name:
            # A sweep's run, or one that was renamed, follows a table that its own name does not reach.
            table = dict(space.config.members.get(self.name or "", {}))
            system, recipe = table.pop("system", None), table.pop("recipe", None)
            learn = table.pop("learn", None)
            recipe, arguments["learn"] = self.recipe or recipe, self.learn or learn
            named_after_it = self.name if self.name in space.config.members and not recipe else None
            system = self.system or system or named_after_it
            arguments |= {"name": run, "system": system, "recipe": recipe, "settings": table | settings}
        return command_line("train", **arguments, **more)
