"""Turning tokens into spans: what a system is, its families, training and saved runs."""

from pathlib import Path
from typing import Any


def load(run: str | Path, system: str | None = None) -> Any:
    """What predicts in a run's folder: for a head, its `Tagger`. A `module:Class` loads only if `system` names it."""
    from systems.loading import load_run
    from systems.run import Run

    return load_run(Run(Path(run)), system).predictor
