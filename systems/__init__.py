"""Turning tokens into spans: the encoder, the heads, training and saved runs."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from systems.tagger import Tagger


def load(run: str | Path, system: str | None = None) -> "Tagger":
    """The tagger in a run's folder. A run of a `module:Class` system loads only if `system` names it again."""
    from systems.run import Run  # torch takes seconds to import, and settings are checked without it

    return Run(Path(run)).load(system)
