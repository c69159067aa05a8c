"""Loading a run's model: whole, undamaged, and one model even while a training replaces it."""

import logging
import time
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from scorer import Problem
from systems import registry
from systems.predictor import Predictor
from systems.runs.checksums import is_inside
from systems.runs.manifest import Manifest
from systems.runs.run import COPY_AGAIN, Run
from systems.system import System

log = logging.getLogger(__name__)
ATTEMPTS = 20
# The `module:Class` systems that the user has named, and whose code may therefore be imported.
Named = str | Collection[str] | None


class Loaded(NamedTuple):
    predictor: Predictor
    manifest: Manifest


def load_run(run: Run, system: Named = None, *, knn: bool = True, base: Path = Path()) -> Loaded:
    """Load the run, and try again if its files were replaced meanwhile. `system` and `base` are as for `system_of`."""
    for attempt in range(ATTEMPTS):
        before = _file_stamps(run)
        try:
            loaded = _load_once(run, system, knn, base)
            if _file_stamps(run) == before:
                return loaded
        except (Problem, OSError):
            if _file_stamps(run) == before:
                raise
        time.sleep(attempt / 10)
    raise Problem(run.folder, None, "keeps changing while it is read. Wait until its training has finished.")


def system_of(run: Run, manifest: Manifest, named: Named, base: Path) -> System:
    """Return the system that a run was trained with.

    A manifest alone never causes an import of code that is not installed as a system. The user must have `named` such
    a `module:Class` again, and its module may then be in the folder `base`.
    """
    trusted = [named] if isinstance(named, str) else named or ()
    if manifest.system not in (*trusted, *registry.BUILT_IN) and manifest.system not in registry.installed():
        message = (
            f"was trained with the system {manifest.system}, which is not installed. Install its package or, "
            f"if you trust that code, name it: `system='{manifest.system}'`"
        )
        raise Problem(run.folder, None, message)
    return registry.find(manifest.system, base)


def _load_once(run: Run, named: Named, knn: bool, base: Path) -> Loaded:
    manifest = run.manifest()
    system = system_of(run, manifest, named, base)
    if not all(map(is_inside, manifest.files)):
        raise Problem(run.manifest_path, None, f"is damaged: it lists a file outside its folder. {COPY_AGAIN}")
    run.require_intact(manifest, knn=knn)
    if not manifest.finished:
        log.warning("%s is unfinished: using its best epoch so far, %s.", run.folder, manifest.best_epoch)
    predictor = system.load(run)
    if knn and manifest.knn:
        from systems.knn.store import attach

        attach(predictor, run.store_path, manifest.knn)
    return Loaded(predictor, manifest)


def _file_stamps(run: Run) -> list[tuple[int, int] | None]:
    """Return the inode and time of the run's main files. They are replaced and never rewritten, so any save shows."""
    run.exists()  # completes a replacement of the folder that is under way
    stamps: list[tuple[int, int] | None] = []
    for path in (run.manifest_path, run.weights_path, run.store_path):
        try:
            status = path.stat()
            stamps.append((status.st_ino, status.st_mtime_ns))
        except OSError:
            stamps.append(None)
    return stamps
