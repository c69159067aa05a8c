"""Fitting any system into a run: starting, resuming or replacing it, so that no finished model is lost on the way."""

import logging
import shutil
import time
from collections.abc import Mapping, Sequence, Set
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from scorer import Corpus, Problem, Task
from scorer.fingerprint import DataFile
from scorer.kinds import kind_of
from scorer.relations.mentions import has_subject_first
from scorer.relations.pair import pairs_of
from systems.encoding import provenance
from systems.relations import entity_types
from systems.runs.checksums import checksums
from systems.runs.manifest import Epoch, Manifest
from systems.runs.progress import read_progress
from systems.runs.run import MODEL_FILES, Run
from systems.runtime import processes
from systems.system import Data, System

log = logging.getLogger(__name__)


def describe(
    system: str,
    train: Sequence[Corpus],
    dev: Corpus | None,
    task: Task | None,
    settings: Any,
    base: Path = Path(),
) -> Data:
    """Check the inputs, and describe the training that they ask for. Without `task` the data gives the types."""
    labelled = [corpus.require_entities("training data") for corpus in train]
    labelled += [dev.require_entities("dev")] if dev else []
    task = kind_of(labelled[0]).training_task(labelled, task)
    for corpus in labelled:
        if not task.require_types(corpus).has_words and task.of_relations:
            raise Problem(corpus.path, None, "has labels without their sentences. Give the records.")
    sentences = [sentence for corpus in train for sentence in corpus if sentence.tokens]
    manifest = Manifest(
        system=system,
        task=task,
        settings=as_stored(settings),
        longest_entity=max((span.length for sentence in sentences for span in sentence.spans), default=0),
        train=[DataFile.of(corpus) for corpus in train],
        dev=DataFile.of(dev) if dev else None,
    )
    if encoder := manifest.settings.get("encoder"):
        encoder = provenance.located(encoder, base)
        manifest.adaptations, manifest.inherited = provenance.adaptations(encoder), provenance.inherited(encoder)
        manifest.encoder_sha256 = provenance.weights_fingerprint(encoder)
    if task.of_relations:
        seen = {pair.label for pair in pairs_of(sentences)}
        manifest.relations.labels = [label for label in task.labels if label in seen]
        manifest.relations.subject_first = has_subject_first(pairs_of(sentences))
    if source := task.of_relations and manifest.settings.get("types_from"):
        manifest.relations.types_sha256 = entity_types.types_fingerprint(base / source)
        manifest.inherited += entity_types.readings(source, base)
    return Data(sentences, dev, settings, manifest, base)


def as_stored(settings: Any) -> dict[str, Any]:
    return msgspec.json.decode(msgspec.json.encode(settings))


def is_trained(run: Run, wanted: Manifest) -> bool:
    """Whether `run` is this very training, finished."""
    return run.exists() and (found := run.manifest()).finished and not wanted.changes_since(found)


def fit(
    run: Run, system: System, data: Data, *, force: bool = False, keys: Mapping[str, Set[str]] | None = None
) -> Manifest:
    """Train into `run`, or resume it. What else it holds is replaced only by `force`, and only by a finished model."""
    resumes, first = getattr(system, "resumes", False), processes.is_first()
    with run.locked() if first else nullcontext():
        processes.wait_for_all()
        in_place = _is_free(run, data.manifest, force) and resumes
        place = run if in_place else run.successor
        afresh = not in_place and not (resumes and holds_start_of(place, data.manifest))
        processes.wait_for_all()
        if first and afresh:
            shutil.rmtree(place.folder, ignore_errors=True)
        try:
            if first:
                place.folder.mkdir(parents=True, exist_ok=True)
            processes.wait_for_all()
            started = time.monotonic()
            if not in_place and not afresh and is_trained(place, data.manifest):  # it was stopped at the last moment
                data = replace(data, manifest=place.manifest())
            elif first or resumes:
                system.fit(data, place)
        except BaseException:
            with suppress(OSError):
                run.folder.rmdir()  # if nothing came of it
            raise
        if first:
            _seal(place, system, data, keys or {}, time.monotonic() - started, run if not in_place else None)
            if not in_place:
                run.hand_over()
                run.clear_predecessor()
            shutil.rmtree(run.successor.folder, ignore_errors=True)
        processes.wait_for_all()
    return run.manifest()


def _seal(
    place: Run, system: System, data: Data, keys: Mapping[str, Set[str]], seconds: float, replaced: Run | None
) -> None:
    from scorer.formats.splitting import Splitting

    manifest = data.manifest
    if not manifest.task.of_relations:
        place.save_splitting(Splitting.of(data.train))
    own = [path.relative_to(place.folder).as_posix() for path in place.folder.rglob("*")]
    manifest.files = checksums(place.folder, MODEL_FILES if getattr(system, "resumes", False) else own)
    if not manifest.epochs:  # a system with no epochs of its own
        place.save_manifest(manifest)
        counts = data.dev_counts(system.load(place))
        manifest.epochs, manifest.best_epoch = [Epoch(1, 0.0, seconds, counts.as_dict() if counts else None)], 1
    if not manifest.encoder_sha256 and (encoder := manifest.settings.get("encoder")):  # it is downloaded by now
        manifest.encoder_sha256 = provenance.weights_fingerprint(provenance.located(encoder, data.base))
    with suppress(Problem):
        if replaced:
            earlier = replaced.manifest()
            manifest.replaces = [*earlier.replaces, earlier.model]
    manifest.finished = True
    place.save_sentence_keys(keys)
    place.save_manifest(manifest)
    place.checkpoint_path.unlink(missing_ok=True)


def _is_free(run: Run, wanted: Manifest, force: bool) -> bool:
    """Whether `run` holds nothing, or the start of this training. Anything else is refused without `force`."""
    try:
        found = begun(run)
        changes = wanted.changes_since(found) if found else []
        if found and found.finished:
            message = "; ".join(["is a finished run", *changes])
            raise Problem(run.folder, None, f"{message}. Choose another `name=...`, or replace it with `force=True`.")
        if changes:
            message = (
                f"holds an interrupted training that differs: {'; '.join(changes)}. "
                "Undo that to resume, choose another `name=...`, or start again with `force=True`."
            )
            raise Problem(run.folder, None, message)
    except Problem:
        if not force:
            raise
        return False
    return True


def holds_start_of(run: Run, wanted: Manifest) -> bool:
    with suppress(Problem):
        return bool((found := begun(run)) and not wanted.changes_since(found))
    return False


def begun(run: Run) -> Manifest | None:
    """The training in a folder, however far it has come."""
    if run.checkpoint_path.exists() and not (run.exists() and run.manifest().finished):
        return read_progress(run.checkpoint_path).manifest
    return run.manifest() if run.exists() else None
