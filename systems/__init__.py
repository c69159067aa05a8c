"""Turning tokens into spans: what a system is, its families, training and saved runs."""

import os
from pathlib import Path
from typing import Any

from systems.runtime.threads import suit_the_load

suit_the_load()
os.environ.setdefault("PYTORCH_ENABLE_MPS_FALLBACK", "1")  # an operation that Apple's GPU lacks runs on the CPU


def load(run: str | Path, system: str | None = None, *, device: str | None = None) -> Any:
    """What predicts in a run's folder: for a head, its `Tagger`. A `module:Class` loads only if `system` names it."""
    from systems.runs.loading import load_run
    from systems.runs.run import Run
    from systems.runtime.devices import using

    with using(device):
        return load_run(Run(Path(run)), system).predictor
