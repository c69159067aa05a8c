"""A run's step, recorded afresh from its request and compared with the stored one. What is gone counts as it was."""

from typing import NamedTuple

import msgspec

from harness.project.files import predictions
from harness.project.files.workspace import Workspace
from harness.project.lineage import leaks
from harness.project.training import plan
from harness.project.training.request import Request
from scorer import Problem, Task
from scorer.fingerprint import DataFile
from systems import registry
from systems.encoding.provenance import located, weights_fingerprint
from systems.runs import fitting
from systems.runs.describing import step_of, what_it_learns
from systems.runs.manifest import Manifest
from systems.runs.run import Run
from systems.runs.step import Step, changes
from systems.runs.training_step import ENCODER, TREATMENT, training_step


class RunChanges(NamedTuple):
    """Why a run is stale, and whether it must be trained again."""

    reasons: list[str]
    need_training: bool


def run_changes(space: Workspace, run: Run, then: Manifest, request: Request) -> RunChanges:
    now = msgspec.structs.replace(then)
    try:
        chosen = known_layers(space, request)
        space = plan.reading_for(space, request, chosen) if chosen else space.reading_as(request.reading)
        has_task = chosen and (not space.task_file or space.task_file.exists())
        if has_task and space.task and space.task.kind == then.stated_task.kind:
            _take_task(now, space.task)
        _read_data_again(space, run, now, request)
        if not chosen or not chosen.system:
            found = changes(then.step, _with_stored_settings(space, now))
            return RunChanges([change.why for change in found], bool(found))
        now.system, system = chosen.system, registry.find(chosen.system, space.folder)
        learnt = what_it_learns(system, now.stated_task, chosen.learn)
        if not then.stated_task.of_relations and learnt != then.target:
            return RunChanges([f"it has learnt the {then.target} and is now to learn the {learnt}"], True)
        settings = chosen.applied_to(system, then)
        now.step = step_of(now, system, settings, space.path("."))
        if space.same(getattr(settings, ENCODER, None), run.folder):  # it went on from the model that it replaced
            now.record_encoder(None)
    except Problem as problem:
        return RunChanges([str(problem).rstrip(".")], True)
    found = fitting.changes_since(then, now.step, system.Settings)
    need_training = fitting.needs_training(found, system.Settings) if then.finished else bool(found)
    return RunChanges([change.why for change in found], need_training)


def _take_task(manifest: Manifest, task: Task) -> None:
    """Put the task into a shallow copy of a manifest, and leave the original as it is."""
    if candidates := manifest.relations.candidates:
        candidates = msgspec.structs.replace(candidates, task=task)
        manifest.relations = msgspec.structs.replace(manifest.relations, candidates=candidates)
    else:
        manifest.task = task


def known_layers(space: Workspace, request: Request) -> plan.Layers | None:
    """Return None where the recipe's file is gone, or the system is code that only the manifest names."""
    try:
        chosen = plan.layers(space, request)
    except Problem:
        if request.recipe and not space.path(request.recipe).exists():
            return None
        raise
    named = [plan.layers(space, Request(name=name)).system for name in space.config.members]
    is_known = chosen.system in (None, *registry.BUILT_IN, *named) or chosen.system in registry.installed()
    return chosen if is_known else None


def _with_stored_settings(space: Workspace, now: Manifest) -> Step:
    """Without the system's code, its settings and the files that they name are taken as they were."""
    encoder = now.settings.get(ENCODER)
    weights = weights_fingerprint(located(encoder, space.path("."))) if encoder else None
    step = training_step(
        now.system,
        now.deciding_settings,
        now.stated_task,
        now.train,
        now.dev,
        now.self_training,
        weights=weights,
        target=now.target,
        treatments=now.treatments,
    )
    roles = {given.role for given in step.inputs} | {"dev data", TREATMENT}
    return msgspec.structs.replace(
        step, inputs=step.inputs + [given for given in now.step.inputs if given.role not in roles]
    )


def _read_data_again(space: Workspace, run: Run, now: Manifest, request: Request) -> None:
    recorded = [file.path for file in (*now.train, now.dev) if file]

    def is_gone(path: str) -> bool:
        return not space.path(space.data(path)).exists() and any(space.same(path, earlier) for earlier in recorded)

    learnt = leaks.recalled(space, str(run.folder), now.seen_texts)
    earlier = {space.relative(file.path): file for file in now.train}
    files = plan.training_files(space, request) if request.train or space.config.train_files else []
    if files:
        now.train = [
            earlier.get(space.relative(file), now.train[0]) if is_gone(file) else now.data_file(space.labelled(file))
            for file in files
        ]
        if not any(map(is_gone, files)):
            now.treatments = plan.corpora_of(space, request).treatments_of(file.path for file in now.train)
    path = plan.dev_path(space, request)
    if not path:
        now.dev = None if request.no_dev or space.config.train else now.dev
    elif space.path(space.data(path)).exists() or (now.dev and not is_gone(path)):
        dev = space.labelled(path)
        now.dev = None if leaks.spoils_dev(learnt, dev) else now.data_file(dev)
    has_teachers = request.self_train and all(space.path(teacher).exists() for teacher in request.self_train)
    if has_teachers and not any(map(is_gone, files)):
        teachers = [predictions.Prediction(space, teacher) for teacher in request.self_train]
        now.self_training = DataFile.of(plan.confident(space, teachers, plan.training_data(space, request)))
