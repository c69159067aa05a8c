"""The table of the week: each run, prediction, merge and zip, current or stale and why."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from harness.project.files.uploads import RECORD, UploadRecord, fingerprint_of, packed_in
from harness.project.files.workspace import RUNS, SUBMISSIONS, Workspace, listed
from harness.project.lineage import leakage
from harness.project.lineage.command_lines import command_line, training_line
from harness.project.lineage.notes import Input, Origin, describe, noted_files
from harness.project.lineage.staleness import Stale, input_change, source_changes, staleness
from harness.project.training.members import request_of
from harness.project.training.run_changes import run_changes
from harness.project.training.run_settings import RunSettings, settings_of
from scorer import Problem
from scorer.formats.sources import CLUTTER
from systems import registry
from systems.runs import fitting
from systems.runs.manifest import Manifest
from systems.runs.run import Run
from systems.settings import RESOURCE_SETTINGS

CURRENT, STALE, UNFINISHED, DAMAGED, EDITED, NO_LINEAGE = (
    "current",
    "stale",
    "unfinished",
    "damaged",
    "edited",
    "no lineage",
)


@dataclass
class RunRow:
    """`settings` are those in which it differs from the other runs or the defaults. `seconds` is training time."""

    name: str
    state: str
    why: str = ""
    refresh: str = ""
    system: str = ""
    encoder: str = ""
    settings: dict[str, Any] = field(default_factory=dict)
    learning_rate: float | None = None
    dev_f1: float | None = None
    seconds: float | None = None


@dataclass
class FileRow:
    path: str
    state: str
    why: str = ""
    refresh: str = ""
    made_of: list[str] = field(default_factory=list)


@dataclass(repr=False)
class Status:
    runs: list[RunRow]
    predictions: list[FileRow]
    merges: list[FileRow]
    zips: list[FileRow]

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __repr__(self) -> str:
        return self._shown("table")

    def _repr_html_(self) -> str:
        return self._shown("html")

    def _shown(self, form: str) -> str:
        from harness.tables.render import render
        from harness.tables.results import status_tables

        return render(status_tables(self), form)


def status(space: Workspace, *names: str | Sequence[str]) -> Status | RunSettings:
    """Every run, and every prediction, merge and zip in submissions/ or at the top; or these runs' settings."""
    if chosen := listed(*names):
        return settings_of(space, chosen)
    _ = space.config  # a mistyped folder or file is an error, not an empty table
    kept = {path.name.removeprefix(".").removesuffix(".next") for path in space.path(RUNS).glob("*") if path.is_dir()}
    runs = [_run_row(space, name) for name in sorted(kept)]
    found = [(row, manifest) for row, manifest in runs if row]
    _keep_differences([row for row, manifest in found if manifest])
    zips = {path: _zip_row(space, path, record) for path, record in packed_in(space)}
    files = [path for path in _files(space) if path not in zips and path.parent not in zips]
    zips |= {path: FileRow(space.relative(path), NO_LINEAGE) for path in files if path.suffix == ".zip"}
    rows = {path: _file_row(space, path) for path in files if path.suffix != ".zip"}
    return Status(
        [row for row, _ in found],
        [row for path, row in rows.items() if path.suffix != ".toml"],
        [row for path, row in rows.items() if path.suffix == ".toml"],
        list(zips.values()),
    )


def _files(space: Workspace) -> list[Path]:
    """A folder that was written as one prediction counts as a file."""
    top, submissions = space.path("."), space.path(SUBMISSIONS)
    noted = {*noted_files(top), *noted_files(submissions)}
    others = [path for path in submissions.rglob("*") if path.is_file() and path.parent not in noted]
    shown = [path for path in others if not any(map(CLUTTER.fullmatch, path.relative_to(submissions).parts))]
    return sorted(path for path in {*noted, *shown, *top.glob("merge.toml")} if not path.name.endswith(RECORD))


def _run_row(space: Workspace, name: str) -> tuple[RunRow | None, Manifest | None]:
    run = Run(space.path(RUNS / name))
    try:
        manifest = fitting.begun(run)
    except Problem as problem:
        return RunRow(name, DAMAGED, str(problem)), None
    if not manifest:
        return None, None
    request = request_of(space, name, manifest)
    row = RunRow(name, CURRENT, system=manifest.system, encoder=manifest.settings.get("encoder", ""))
    row.settings = {
        key: value for key, value in manifest.settings.items() if key not in ("encoder", *RESOURCE_SETTINGS)
    }
    row.learning_rate = manifest.learning_rate or _rate_of_older(run, manifest)
    row.seconds, row.dev_f1 = sum(epoch.seconds for epoch in manifest.epochs), manifest.dev_f1
    notes = list(_caveats(space, run, manifest, row))
    if not manifest.finished:
        row.state, row.refresh = UNFINISHED, training_line(name, request)
    elif changes := run_changes(space, run, manifest, request):
        row.state, row.refresh, notes = STALE, training_line(name, request, force=True), changes + notes
    try:
        if manifest.finished:
            run.require_intact(manifest)
    except Problem as problem:
        row.state, row.refresh = DAMAGED, training_line(name, request, force=True)
        notes = [f"{problem.path} is missing or damaged"]
    row.why = "; ".join(notes)
    return row, manifest


def _caveats(space: Workspace, run: Run, manifest: Manifest, row: RunRow) -> Iterator[str]:
    """Dev F1 is shown only where it is one."""
    readings = manifest.readings + (manifest.knn.read if manifest.knn else [])
    reads = [read.against(space.test_text) for read in leakage.recalled(space, str(run.folder), readings)]
    if any(read.leaks for read in reads):
        yield "it has read the test set's labels"
    for dev in (read for read in reads if read.reading.role == "dev"):
        if dev.leaks or leakage.mostly_learnt(dev, reads):
            row.dev_f1 = None
            yield "its dev was the test set" if dev.leaks else "its dev was trained on"
    if run.successor.checkpoint_path.exists() or run.successor.manifest_path.exists():
        yield "its successor is unfinished"


def _rate_of_older(run: Run, manifest: Manifest) -> float | None:
    if manifest.settings.get("learning_rate") or manifest.request or not (run.folder / "config.json").is_file():
        return manifest.settings.get("learning_rate")
    from systems.encoding.pretrained import load_config
    from systems.training.optimiser import encoder_rate

    try:
        return encoder_rate(load_config(str(run.folder)), None)
    except Problem:
        return None


def _keep_differences(rows: list[RunRow]) -> None:
    """A setting is shown where it is not the default, unless several runs all share it."""
    counts = Counter((key, repr(value)) for row in rows for key, value in row.settings.items())
    having = Counter(key for row in rows for key in row.settings)
    for row in rows:
        defaults = msgspec.structs.asdict(registry.built_in_defaults(row.system))
        row.settings = {
            key: value
            for key, value in row.settings.items()
            if value != defaults.get(key, ...)
            and key != "learning_rate"
            and not 1 < having[key] == counts[key, repr(value)]
        }


def _file_row(space: Workspace, path: Path) -> FileRow:
    record = describe(path, space.relative(path))
    if not record.origin:
        return FileRow(record.path, EDITED if record.edited_from else NO_LINEAGE)
    return _row(record.path, staleness(space, record), _made_of(record.origin))


def _zip_row(space: Workspace, path: Path, record: UploadRecord) -> FileRow:
    name, source = space.relative(path), record.prediction
    if fingerprint_of(path) != record.zip.sha256:
        return FileRow(name, EDITED)
    stale = next(source_changes(space, source), None)
    if not stale and (test := input_change(space, msgspec.convert(record.test, Input))):
        stale = Stale(f"{test} has other text", [])
    again = (
        [command_line("run")]
        if "_run-" in path.name
        else [*(stale.commands if stale else []), command_line("submit", source.path, output=name, force=True)]
    )
    row = _row(name, stale and stale._replace(commands=again), [source.path])
    row.why = "; ".join(filter(None, [row.why, "made with the test set's labels" if record.used_test_labels else ""]))
    return row


def _row(path: str, stale: Stale | None, made_of: list[str]) -> FileRow:
    return (
        FileRow(path, STALE, stale.why, " && ".join(stale.commands), made_of)
        if stale
        else FileRow(path, CURRENT, made_of=made_of)
    )


def _made_of(origin: Origin) -> list[str]:
    files = [*origin.sources, origin.merge_file, origin.input, origin.tuned and origin.tuned.gold]
    return [*filter(None, [origin.run, origin.model]), *(file.path for file in files if file)]
