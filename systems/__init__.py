"""The models that find entities and relations: what a system is, the built-in ones, training, and saved runs."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from systems.runtime.threads import check_load_before_torch

if TYPE_CHECKING:
    from systems.ensembles.ensemble import Ensemble
    from systems.runs.model import Model

check_load_before_torch()
os.environ.setdefault("PYTORCH_ENABLE_MPS_FALLBACK", "1")  # an operation that Apple's GPU lacks runs on the CPU


def load(
    run: str | Path, system: str | Sequence[str] | None = None, *, device: str | None = None
) -> "Model | Ensemble":
    """Load the model in a run's or an export's folder, or the ensemble in an export's.

    A `module:Class` system loads only if `system` names it. An ensemble may need a list of several.
    """
    from systems.ensembles.folder import EnsembleFolder
    from systems.runs.loading import load_run
    from systems.runs.model import Model
    from systems.runs.run import Run
    from systems.runtime.devices import using

    saved, ensemble = Run(Path(run)), EnsembleFolder(Path(run))
    with using(device):
        if ensemble.exists():
            return ensemble.load(system)
        predictor, manifest = load_run(saved, system)
    return Model(predictor, manifest.stated_task, saved.splitting(), manifest.relations.candidates)
