"""The models that find entities and relations: what a system is, the built-in ones, training, and saved runs."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from systems.runtime.threads import check_load_before_torch

if TYPE_CHECKING:
    from systems.runs.model import Model

check_load_before_torch()
os.environ.setdefault("PYTORCH_ENABLE_MPS_FALLBACK", "1")  # an operation that Apple's GPU lacks runs on the CPU


def load(run: str | Path, system: str | None = None, *, device: str | None = None) -> "Model":
    """Load the model in a run's or an export's folder. A `module:Class` system loads only if `system` names it."""
    from systems.runs.loading import load_run
    from systems.runs.model import Model
    from systems.runs.run import Run
    from systems.runtime.devices import using

    saved = Run(Path(run))
    with using(device):
        predictor, manifest = load_run(saved, system)
    return Model(predictor, manifest.stated_task, saved.splitting(), manifest.relations.candidates)
