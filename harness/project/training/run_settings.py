"""The settings of chosen runs, side by side, for a paper."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.project.files.predictions import short_names
from harness.project.files.workspace import Workspace
from systems.runs.run import Run


@dataclass(frozen=True)
class RunSettings:
    """By run, then by setting. The learning rate and the precision are those really used."""

    runs: dict[str, dict[str, Any]]

    def as_dict(self) -> dict[str, Any]:
        return self.runs


def settings_of(space: Workspace, names: Sequence[str]) -> RunSettings:
    runs = {}
    for name, short in zip(names, short_names(names), strict=True):
        manifest = Run(space.run_folder(name)).manifest()
        used = {"learning_rate": manifest.learning_rate, "precision": manifest.precision}
        settings = manifest.deciding_settings | {key: value for key, value in used.items() if value}
        runs[short] = {
            "system": manifest.system,
            **settings,
            "train": ", ".join(Path(file.path).name for file in manifest.train),
            "epoch kept": manifest.best_epoch,
        }
    return RunSettings(runs)
