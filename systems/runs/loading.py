"""Loading a run's model: whole, undamaged, and one model even while a training replaces it."""

import logging
import time
from pathlib import Path
from typing import Any, NamedTuple

from scorer import Problem
from systems import registry
from systems.runs.manifest import Manifest
from systems.runs.run import Run
from systems.system import Predictor, is_tagger

log = logging.getLogger(__name__)
ATTEMPTS = 20


class Loaded(NamedTuple):
    predictor: Predictor
    manifest: Manifest


def load_run(run: Run, system: str | None = None, *, knn: bool = True, base: Path = Path()) -> Loaded:
    """A manifest alone never causes an import of what is not installed as a system: `system` must name it again."""
    for attempt in range(ATTEMPTS):
        before = _state(run)
        try:
            loaded = _load(run, system, knn, base)
            if _state(run) == before:
                return loaded
        except (Problem, OSError):
            if _state(run) == before:
                raise
        time.sleep(attempt / 10)
    raise Problem(run.folder, None, "keeps changing while it is read. Wait until its training has finished.")


def _load(run: Run, system: str | None, knn: bool, base: Path) -> Loaded:
    manifest = run.manifest()
    if manifest.system not in (system, *registry.installed()):
        message = (
            f"was trained with the system {manifest.system}, which is not installed. Install its package or, "
            f"if you trust that code, name it: `system='{manifest.system}'`"
        )
        raise Problem(run.folder, None, message)
    run.require_intact(manifest, knn=knn)
    if not manifest.finished:
        log.warning("%s is unfinished: using its best epoch so far, %s.", run.folder, manifest.best_epoch)
    predictor: Any = registry.find(manifest.system, base).load(run)
    splitting = run.splitting()
    if is_tagger(predictor):
        predictor.splitting = splitting
    if knn and manifest.knn:
        from systems.knn.store import attach

        attach(predictor, run.store_path, manifest.knn)
    return Loaded(predictor, manifest)


def _state(run: Run) -> list[tuple[int, int] | None]:
    """Files are replaced and never rewritten, so each has a new identity after any save."""
    run.exists()
    states: list[tuple[int, int] | None] = []
    for path in (run.manifest_path, run.weights_path, run.store_path):
        try:
            states.append(((found := path.stat()).st_ino, found.st_mtime_ns))
        except OSError:
            states.append(None)
    return states
