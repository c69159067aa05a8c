"""What earlier releases did not record about a working folder's runs and its merge."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from harness.project.files.merge_file import load_merge
from harness.project.files.uploads import packed_in
from harness.project.files.workspace import ENSEMBLE, MERGE, RUNS, Workspace
from harness.project.lineage.inputs import MERGE_FILE, RUN, behind, manifest_of, sha256
from harness.project.lineage.notes import describe, may_have_note, write_note
from harness.project.training.plan import layers
from harness.project.training.request import Request
from scorer import Problem
from scorer.formats.toml import load_toml
from systems import registry
from systems.runs.manifest import Manifest
from systems.runs.step import Step
from systems.settings import as_stored

# The members that `run` had in release 0.2, where harness.toml named none.
FIRST_MEMBERS: dict[str, dict[str, Any]] = {
    "crf": {"system": "crf"},
    "globalpointer": {"system": "globalpointer"},
    "sigmoid": {"system": "sigmoid"},
    "crf-lowercase": {"system": "crf", "settings": {"lowercase": 0.3}},
    "sigmoid-lowercase": {"system": "sigmoid", "settings": {"lowercase": 0.3}},
}


def request_of(space: Workspace, name: str, manifest: Manifest) -> Request:
    """Return what a run was asked for. A run of release 0.2 did not record that.

    If `run` packed such a run, it followed harness.toml. Else all that differs from that file counts as asked for.
    """
    if manifest.step.arguments:
        return Request.of(manifest.step.arguments)
    if _was_packed_by_run(space, name, manifest):
        return Request(name=name, **({} if name in space.config.members else FIRST_MEMBERS.get(name, {})))
    settings, configured = manifest.settings, {}
    if manifest.system in registry.installed():
        system = registry.find(manifest.system)
        defaults = as_stored(system.Settings())
        settings = {key: settings.get(key, default) for key, default in defaults.items()}
        with suppress(Problem):
            configured = as_stored(layers(space, Request(name=name)).applied_to(system, manifest))
    return Request(
        name=name,
        system=manifest.system,
        train=[file.path for file in manifest.train],
        dev=manifest.dev.path if manifest.dev else None,
        no_dev=not manifest.dev,
        settings={key: value for key, value in settings.items() if key not in configured or configured[key] != value},
        reading={"task": manifest.task.name} if manifest.task.name in ("auto", "adaptner", "wojood-fine") else {},
    )


def _was_packed_by_run(space: Workspace, name: str, manifest: Manifest) -> bool:
    packed = [run for _, record in packed_in(space) if record.verb == "run" for run in behind(record.step, RUN)]
    return any(Path(run.path).name == name and manifest_of(run).model == manifest.model for run in packed)


def earlier_members(space: Workspace) -> set[str]:
    """Return the names of the members of a folder's last `run`, from its merge or else from its runs."""
    with suppress(Problem):
        return {member.name.removesuffix(".dev") for member in load_merge(space.path(MERGE)).members}
    if all(space.path(file).exists() for file in space.config.train_files):
        return set()
    return {folder.name for folder in space.path(RUNS).glob("*")}


def note_earlier_merge(space: Workspace, path: str) -> None:
    """Release 0.2 wrote no note for a merge. One that the ensemble's note holds a copy of may be replaced."""
    file = space.path(path)
    if not file.is_file() or may_have_note(file) or not space.path(ENSEMBLE).exists():
        return
    applied = describe(space.path(ENSEMBLE)).step
    merge = applied.input_as(MERGE_FILE) if applied else None
    with suppress(Problem):
        if merge and not merge.fingerprint and merge.content == load_toml(file, dict):
            write_note(file, sha256(file), Step("tune", {"output": path}))
