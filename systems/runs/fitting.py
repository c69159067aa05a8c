"""Fitting any system into a run: starting, resuming or replacing it, so that no finished model is lost on the way."""

import logging
import shutil
import time
from collections.abc import Mapping, Sequence, Set
from contextlib import nullcontext, suppress
from dataclasses import replace
from typing import Any

import msgspec

from scorer import Problem
from systems.encoding import provenance
from systems.runs.checksums import checksums, checksums_of_all
from systems.runs.manifest import Epoch, Manifest, dev_figures
from systems.runs.progress import read_progress
from systems.runs.run import SPLITTING, Run
from systems.runs.step import Change, Step, changes
from systems.runs.training_step import ENCODER
from systems.runtime import processes
from systems.settings import Effect, deciding, effects
from systems.system import Data, System

log = logging.getLogger(__name__)


def changes_since(earlier: Manifest, fresh: Step, settings_class: type[Any]) -> list[Change]:
    """Return how a fresh record differs from a run's. A setting that is newer than the run had its default."""
    if earlier.system != fresh.settings["system"]:
        return [Change(f"the system was {earlier.system} and is now {fresh.settings['system']}")]
    settings = deciding(settings_class()) | earlier.step.settings
    return changes(msgspec.structs.replace(earlier.step, settings=settings), fresh)


def needs_training(found: Sequence[Change], settings_class: type[Any]) -> bool:
    """Return whether any of these changes goes beyond the settings that change only the prediction."""
    effect = effects(settings_class)
    return any(effect.get(change.setting or "") != Effect.PREDICTION for change in found)


def differences(earlier: Manifest, data: Data) -> list[Change]:
    return changes_since(earlier, data.manifest.step, type(data.settings))


def is_trained(run: Run, data: Data) -> bool:
    """Return whether `run` holds this very training, finished."""
    if not run.exists():
        return False
    manifest = run.manifest()
    return manifest.finished and not differences(manifest, data)


def reuse(run: Run, system: System, data: Data) -> bool:
    """Give a finished run the wanted settings if that needs no training, and return whether it is as wanted now."""
    if not run.exists():
        return False
    manifest = run.manifest()
    found = differences(manifest, data)
    if not manifest.finished or needs_training(found, type(data.settings)):
        return False
    run.require_intact(manifest, knn=False)
    wanted = data.manifest
    is_as_wanted = not found and all(
        manifest.settings.get(name, value) == value for name, value in wanted.settings.items()
    )
    lacks_score = data.dev is not None and manifest.dev_score is None  # an earlier scoring was interrupted
    processes.wait_for_all()
    if (lacks_score or not is_as_wanted) and processes.is_first():
        with run.locked():
            manifest.settings |= {name: value for name, value in wanted.settings.items() if name != ENCODER}
            manifest.step = msgspec.structs.replace(
                manifest.step, arguments=wanted.step.arguments, settings=wanted.step.settings
            )
            if found:
                log.info("%s keeps its weights: %s.", run.folder, "; ".join(change.why for change in found))
            if found or lacks_score:
                _score_again(run, system, data, manifest)
            run.save_manifest(manifest)
    processes.wait_for_all()
    return True


def _score_again(run: Run, system: System, data: Data, manifest: Manifest) -> None:
    """Score the kept epoch on dev. The system loads its settings from the run, so they are saved first, unscored."""
    at = (manifest.best_epoch or 1) - 1
    manifest.epochs[at] = msgspec.structs.replace(manifest.epochs[at], dev=None)
    run.save_manifest(manifest)
    dev = dev_figures(data.dev_score(system.load(run)))
    manifest.epochs[at] = msgspec.structs.replace(manifest.epochs[at], dev=dev)


def fit(
    run: Run, system: System, data: Data, *, force: bool = False, keys: Mapping[str, Set[str]] | None = None
) -> Manifest:
    """Train into `run`, or resume the training that it holds.

    Anything else in `run` is replaced only with `force`. The new model is then trained beside it, and takes its place
    once it is finished. `keys` are the hashes of the texts that were read, which the search for leaks needs.
    """
    resumes, is_first = system.resumes, processes.is_first()
    with run.locked() if is_first else nullcontext():
        processes.wait_for_all()
        in_place = _is_free(run, data, force) and resumes
        target = run if in_place else run.successor
        afresh = not in_place and not (resumes and holds_start_of(target, data))
        processes.wait_for_all()
        if is_first and afresh:
            shutil.rmtree(target.folder, ignore_errors=True)
        try:
            if is_first:
                target.folder.mkdir(parents=True, exist_ok=True)
            processes.wait_for_all()
            started = time.monotonic()
            if not in_place and not afresh and is_trained(target, data):  # it was stopped at the last moment
                data = replace(data, manifest=target.manifest())
            elif is_first or resumes:
                system.fit(data, target)
        except BaseException:
            with suppress(OSError):
                run.folder.rmdir()  # if nothing came of it
            raise
        if is_first:
            replaced = None if in_place else run
            _finish(target, system, data, keys or {}, time.monotonic() - started, replaced)
            if not in_place:
                run.hand_over()
                run.clear_predecessor()
            shutil.rmtree(run.successor.folder, ignore_errors=True)
        processes.wait_for_all()
    return run.manifest()


def _finish(
    run: Run, system: System, data: Data, keys: Mapping[str, Set[str]], seconds: float, replaced: Run | None
) -> None:
    """Complete a fitted run with its checksums, its dev score and its history, and mark it as finished."""
    from scorer.formats.splitting import Splitting

    manifest = data.manifest
    if not manifest.task.of_relations:
        run.save_splitting(Splitting.of(data.own))
    if system.model_files:
        manifest.files = checksums(run.folder, [*system.model_files, SPLITTING])
    else:
        manifest.files = checksums_of_all(run.folder)
    if not manifest.epochs:  # a system with no epochs of its own
        run.save_manifest(manifest)
        dev = dev_figures(data.dev_score(system.load(run)))
        manifest.epochs, manifest.best_epoch = [Epoch(1, 0.0, seconds, dev)], 1
    encoder = manifest.settings.get(ENCODER)
    if encoder and not manifest.encoder_sha256:
        manifest.record_encoder(provenance.weights_fingerprint(provenance.located(encoder, data.base)))
    with suppress(Problem):
        if replaced:
            earlier = replaced.manifest()
            manifest.replaces = [*earlier.replaces, earlier.model]
    manifest.finished = True
    run.save_text_keys(keys)
    run.save_manifest(manifest)
    run.checkpoint_path.unlink(missing_ok=True)


def _is_free(run: Run, data: Data, force: bool) -> bool:
    """Return whether `run` is empty or holds the start of this training. Anything else is refused without `force`."""
    try:
        found = begun(run)
        reasons = [change.why for change in differences(found, data)] if found else []
        if found and found.finished:
            message = "; ".join(["is a finished run", *reasons])
            raise Problem(run.folder, None, f"{message}. Choose another `name=...`, or replace it with `force=True`.")
        if reasons:
            message = (
                f"holds an interrupted training that differs: {'; '.join(reasons)}. "
                "Undo that to resume, choose another `name=...`, or start again with `force=True`."
            )
            raise Problem(run.folder, None, message)
    except Problem:
        if not force:
            raise
        return False
    return True


def holds_start_of(run: Run, data: Data) -> bool:
    """Return whether `run` holds this training, at any stage."""
    with suppress(Problem):
        found = begun(run)
        return found is not None and not differences(found, data)
    return False


def begun(run: Run) -> Manifest | None:
    """Return the manifest of the training in a folder, however far it has come."""
    if run.checkpoint_path.exists() and not (run.exists() and run.manifest().finished):
        return read_progress(run.checkpoint_path).manifest
    return run.manifest() if run.exists() else None
