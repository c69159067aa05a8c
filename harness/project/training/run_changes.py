"""How a run differs from what its request would give now: the rule of `lineage`, for runs."""

import msgspec

from harness.project.files import predictions
from harness.project.files.workspace import Workspace
from harness.project.lineage import leakage
from harness.project.training.plan import (
    Layers,
    confident,
    dev_path,
    layers,
    reading_for,
    training_data,
    training_files,
)
from scorer import Problem
from scorer.fingerprint import DataFile
from systems import registry
from systems.encoding import provenance
from systems.relations.entity_types import types_fingerprint
from systems.runs import fitting
from systems.runs.manifest import Manifest, Request
from systems.runs.run import Run


def run_changes(space: Workspace, run: Run, then: Manifest, request: Request) -> list[str]:
    """How the request, asked now, differs from the run. An input that is gone counts as it was."""
    now = msgspec.structs.replace(then)
    try:
        chosen = known_layers(space, request)
        space = reading_for(space, request, chosen) if chosen else space.reading_as(**request.reading)
        if chosen and chosen.system:
            settings = chosen.applied_to(registry.find(chosen.system, space.folder).Settings, then)
            now.system, now.settings = chosen.system, fitting.as_stored(settings)
        if chosen and (not space.task_file or space.task_file.exists()):
            now.task = space.rules if space.rules and space.rules.kind == then.task.kind else then.task
        encoder = now.settings.get("encoder")
        if encoder and not space.same(encoder, run.folder):
            encoder = provenance.located(encoder, space.path("."))
            now.encoder_sha256 = provenance.weights_fingerprint(encoder)
            now.adaptations = provenance.adaptations(encoder) if now.encoder_sha256 else then.adaptations
        if source := then.task.of_relations and now.settings.get("types_from"):
            found = types_fingerprint(space.path(source)) or then.relations.types_sha256
            now.relations = msgspec.structs.replace(then.relations, types_sha256=found)
        _data_now(space, run, now, request)
    except Problem as problem:
        return [str(problem).rstrip(".")]
    return now.changes_since(then)


def known_layers(space: Workspace, request: Request) -> Layers | None:
    """None where the recipe's file is gone, or the system is code that only the manifest names."""
    try:
        chosen = layers(space, request)
    except Problem:
        if request.recipe and not space.path(request.recipe).exists():
            return None
        raise
    named = [layers(space, Request(member=name)).system for name in space.config.members]
    return chosen if chosen.system in (None, *registry.installed(), *named) else None


def _data_now(space: Workspace, run: Run, now: Manifest, request: Request) -> None:
    recorded = [file.path for file in (*now.train, now.dev) if file]

    def gone(path: str) -> bool:
        return not space.path(space.data(path)).exists() and any(space.same(path, earlier) for earlier in recorded)

    learnt = leakage.recalled(space, str(run.folder), now.readings)
    earlier = {space.relative(file.path): file for file in now.train}
    if files := (request.train or space.config.train_files) and training_files(space, request):
        now.train = [
            earlier.get(space.relative(f)) or now.train[0] if gone(f) else DataFile.of(space.labelled(f)) for f in files
        ]
    path = dev_path(space, request)
    if not path:
        now.dev = None if request.no_dev or space.config.train else now.dev
    elif space.path(space.data(path)).exists() or (now.dev and not gone(path)):
        dev = space.labelled(path)
        now.dev = None if leakage.trained_on(learnt, dev) else DataFile.of(dev)
    if request.self_train and not any(map(gone, files)) and all(space.path(p).exists() for p in request.self_train):
        teachers = [predictions.Prediction(space, path) for path in request.self_train]
        now.self_training = DataFile.of(confident(space, teachers, training_data(space, request)))
