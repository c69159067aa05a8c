"""The one rule: a result is stale when something that it recorded has changed. What is gone, or was not recorded, is
unknown and accepted. A run's own inputs are compared in `run_changes`, by `Manifest.changes_since`."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import msgspec

from harness.project.files.workspace import SUBMISSIONS, Workspace
from harness.project.lineage.command_lines import remaking
from harness.project.lineage.notes import Input, Origin, Record, describe, sha256, text_fingerprint
from scorer import Problem, Sentence
from scorer.fingerprint import DataFile
from scorer.formats.toml import validated
from systems.encoding.provenance import located, weights_fingerprint
from systems.runs.manifest import Manifest
from systems.runs.run import Run


class Stale(NamedTuple):
    """A result is `unusable` when what made it has changed, and merely out of date when the data has."""

    why: str
    commands: list[str]
    unusable: bool = True

    def __str__(self) -> str:
        return f"{self.why}. Refresh it with: {' && '.join(self.commands)}"


class Model(NamedTuple):
    """The one model behind a prediction."""

    run: str
    fingerprint: str
    recipe: dict[str, str]


def staleness(space: Workspace, record: Record) -> Stale | None:
    if not record.origin:
        return None
    home = home_of(space, record.path, record.origin)
    changes = sorted(_changes(space, home, record.origin), key=lambda change: not change.unusable)
    if not changes:
        return None
    commands = [command for change in changes for command in change.commands] + [remaking(record.path, record.origin)]
    return Stale(changes[0].why, list(dict.fromkeys(commands)), changes[0].unusable)


def _changes(space: Workspace, home: Workspace | None, origin: Origin) -> Iterator[Stale]:
    for made in [origin, *origin.held_out, *filter(None, [origin.entities])]:
        if made.run and _run_changed(space, home, made):
            yield Stale(f"{made.run} has changed since it predicted this", [])
    weights = origin.weights and weights_fingerprint(located(str(origin.model), (home or space).folder))
    if weights and weights != origin.weights:
        yield Stale(f"{origin.model} has changed since it predicted this", [])
    for source in origin.sources:
        yield from source_changes(home or space, source, moved=not home)
    if not home:
        return
    if origin.merge_file and sha256(home.path(origin.merge_file.path)) not in (None, origin.merge_file.sha256):
        yield Stale(f"{origin.merge_file.path} has changed since", [])
    home = home.reading_as(**origin.options)
    for path in filter(None, (input_change(home, given) for given in origin.inputs)):
        yield Stale(f"{path} has other text", [], unusable=False)
    if origin.tuned and _gold_changed(home, origin, origin.tuned.gold):
        yield Stale(f"{origin.tuned.gold.path} has other content", [], unusable=False)


def source_changes(space: Workspace, source: Record, *, moved: bool = False) -> Iterator[Stale]:
    """Of a prediction that another result was made of."""
    if not moved and sha256(space.path(source.path)) not in (None, source.sha256):
        now = staleness(space, describe(space.path(source.path), source.path))
        yield Stale(f"{source.path} has changed since", now.commands if now else [])
    elif moved and source.origin:
        yield from _changes(space, None, source.origin)
    elif stale := staleness(space, source):
        yield stale._replace(why=stale.why.replace("predicted this", f"predicted {source.path}"))


def _run_changed(space: Workspace, home: Workspace | None, origin: Origin) -> bool:
    """Away from its project, a file may be a colleague's: then only a run that knows it replaced that model counts."""
    run = Run(home.path(str(origin.run))) if home else None
    with suppress(Problem):
        then = manifest_of(origin)
        if not run or not run.exists():
            ours = Run(space.path(str(origin.run))).manifest()
            return then.model != ours.model and then.model in ours.replaces
        now = run.manifest()
        uses_knn = origin.knn or not (then.knn or origin.options.get("no_knn"))
        return now.model != then.model or bool(now.changes_since(then)) or (uses_knn and now.knn != then.knn)
    return False


def input_of(space: Workspace, source: str, sentences: Iterable[Sentence] | None = None) -> Input:
    digest = sha256(space.path(source))
    role = next((key for key in ("test", "dev") if space.same(source, getattr(space.config, key))), None)
    return Input(
        space.relative(source), digest, text_fingerprint(space.reader(source) if sentences is None else sentences), role
    )


def input_change(space: Workspace, then: Input) -> str | None:
    """The path of the input, if it has other text now."""
    path = (then.role and getattr(space.config, then.role, None)) or then.path
    try:
        if sha256(space.path(path)) in (None, then.sha256):
            return None
        return None if then.text == text_fingerprint(space.reader(path)) else path
    except Problem:
        return path


def _gold_changed(space: Workspace, origin: Origin, then: DataFile) -> bool:
    files = [then.path] if origin.options.get("gold") else origin.held_out_files or [then.path]
    try:
        return all(space.path(f).exists() for f in files) and DataFile.of(space.joined(files)).sha256 != then.sha256
    except Problem:
        return True


def home_of(space: Workspace, path: str, origin: Origin) -> Workspace | None:
    """The project in which the file was made, known by the file's place in it. None if it has been moved."""
    folder = Path(os.path.normpath(space.folder / path)).parent
    if not origin.at and folder.name != SUBMISSIONS.name:
        return space
    within = Path(origin.at).parent if origin.at else SUBMISSIONS
    if Path(os.path.normpath(space.folder / within)) == folder:
        return space
    depth = len(folder.parts) - len(within.parts)
    return (
        replace(space, folder=Path(*folder.parts[:depth]))
        if depth > 0 and folder.parts[depth:] == within.parts
        else None
    )


def manifest_of(origin: Origin) -> Manifest:
    """As it was when the run predicted."""
    return validated(origin.manifest, Manifest, origin.run)


def model_of(record: Record) -> Model | None:
    """None for a vote, and for a file without lineage."""
    origin = record.ancestry
    if not origin or origin.members:
        return None
    if origin.converted_from:
        return model_of(origin.converted_from)
    if origin.model:
        return Model(
            Path(origin.model).name, origin.weights or origin.model, {"system": "released", "encoder": origin.model}
        )
    made = origin.held_out[0] if origin.held_out else origin
    run = Path(str(made.run)).parent.stem if origin.held_out else Path(str(made.run)).name
    manifest = manifest_of(made)
    return Model(run, manifest.model[:16] + "+knn" * made.knn, manifest.recipe | {"knn": str(made.knn)})


def run_origin(space: Workspace, run: Run, manifest: Manifest) -> Origin:
    return Origin(run=space.relative(run.folder), manifest=msgspec.to_builtins(manifest))
