"""The table of the week: each run, prediction, merge and zip, current or stale and why."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from harness.project.files.uploads import RECORD, UploadRecord, fingerprint_of, packed_in, upload_rules
from harness.project.files.workspace import RUNS, SUBMISSIONS, Workspace
from harness.project.lineage import leaks
from harness.project.lineage.command_lines import command_line
from harness.project.lineage.inputs import PREDICTION, RUN, behind, manifest_of
from harness.project.lineage.migration.runs import request_of
from harness.project.lineage.notes import describe, noted_files
from harness.project.lineage.staleness import refresh_command, staleness
from harness.project.training.run_changes import run_changes
from harness.tables.status import FileRow, RunRow, Status
from scorer import Problem
from scorer.formats.sources import CLUTTER
from systems import registry
from systems.heads.settings import HeadSettings
from systems.runs import fitting
from systems.runs.manifest import Manifest
from systems.runs.run import Run
from systems.runs.step import Input, changes
from systems.settings import as_stored

CURRENT, STALE, UNFINISHED, DAMAGED = "current", "stale", "unfinished", "damaged"
EDITED, NO_LINEAGE = "edited", "no lineage"
# These have a column of their own.
NOT_AMONG_THE_SETTINGS = ("encoder", "learning_rate")


def status(space: Workspace) -> Status:
    _ = space.config  # a mistyped folder or file is an error, not an empty table
    names = {path.name.removeprefix(".").removesuffix(".next") for path in space.path(RUNS).glob("*") if path.is_dir()}
    runs = [row for name in sorted(names) if (row := _run_row(space, name))]
    _keep_differences(runs)
    zips = {path: _zip_row(space, path, record) for path, record in packed_in(space)}
    files = [path for path in _files(space) if path not in zips and path.parent not in zips]
    zips |= {path: FileRow(space.relative(path), NO_LINEAGE) for path in files if path.suffix == ".zip"}
    rows = {path: _file_row(space, describe(path, space.relative(path))) for path in files if path.suffix != ".zip"}
    return Status(
        runs,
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


def _run_row(space: Workspace, name: str) -> RunRow | None:
    run = Run(space.path(RUNS / name))
    try:
        manifest = fitting.begun(run)
    except Problem as problem:
        return RunRow(name, DAMAGED, str(problem))
    if not manifest:
        return None
    request = request_of(space, name, manifest)
    row = RunRow(name, CURRENT, system=manifest.system, encoder=manifest.settings.get("encoder", ""))
    row.settings = {
        key: value for key, value in manifest.deciding_settings.items() if key not in NOT_AMONG_THE_SETTINGS
    }
    row.learning_rate = manifest.learning_rate or manifest.settings.get("learning_rate")
    row.seconds, row.dev_f1 = sum(epoch.seconds for epoch in manifest.epochs), manifest.dev_f1
    row.metric, row.dev_score = manifest.metric.name, manifest.dev_score
    notes = list(_caveats(space, run, manifest, row))
    if not manifest.finished:
        row.state, row.refresh = UNFINISHED, request.command(space, name)
    else:
        reasons, need_training = run_changes(space, run, manifest, request)
        if reasons:
            row.state, notes = STALE, reasons + notes
            row.refresh = request.command(space, name, force=need_training, reuse=not need_training)
        try:
            run.require_intact(manifest)
        except Problem as problem:
            row.state, row.refresh = DAMAGED, request.command(space, name, force=True)
            notes = [f"{problem.path} is missing or damaged"]
    row.why = "; ".join(notes)
    return row


def _caveats(space: Workspace, run: Run, manifest: Manifest, row: RunRow) -> Iterator[str]:
    """Yield what a user should know of a run. Its dev score is taken from the row where dev was not unseen."""
    exposures = [exposure.against(space.test_text) for exposure in leaks.of_run(space, str(run.folder), manifest)]
    if any(exposure.leaks for exposure in exposures):
        yield "it has read the test set's labels"
    for dev in (exposure for exposure in exposures if exposure.text.role == "dev"):
        if dev.leaks or leaks.mostly_learnt(dev, exposures):
            row.dev_f1 = row.dev_score = None
            yield "its dev was the test set" if dev.leaks else "its dev was trained on"
    if run.successor.checkpoint_path.exists() or run.successor.manifest_path.exists():
        yield "its successor is unfinished"


def _keep_differences(rows: list[RunRow]) -> None:
    """Keep each setting that is not its system's default, unless all the runs, being several, share it."""
    counts = Counter((key, repr(value)) for row in rows for key, value in row.settings.items())
    for row in rows:
        defaults = _defaults(row)
        row.settings = {
            key: value
            for key, value in row.settings.items()
            if key in defaults and value != defaults[key] and not 1 < len(rows) == counts[key, repr(value)]
        }


def _defaults(row: RunRow) -> dict[str, Any]:
    """A table imports no user's code, so such a system's defaults are known only where the heads have the setting."""
    if row.system in registry.BUILT_IN:
        return as_stored(registry.find(row.system).Settings())
    return dict.fromkeys(row.settings, ...) | as_stored(HeadSettings())


def _file_row(space: Workspace, file: Input) -> FileRow:
    if not file.step or file.edited:
        return FileRow(file.path, EDITED if file.edited else NO_LINEAGE)
    made_of = [given.path for given in file.step.inputs]
    if stale := staleness(space, file):
        return FileRow(file.path, STALE, stale.why, " && ".join(stale.commands), made_of)
    for run in behind(file.step, RUN):
        if not manifest_of(run).finished:
            return FileRow(file.path, UNFINISHED, f"the model in {run.path} is unfinished", made_of=made_of)
    return FileRow(file.path, CURRENT, made_of=made_of)


def _zip_row(space: Workspace, path: Path, record: UploadRecord) -> FileRow:
    name = space.relative(path)
    if fingerprint_of(path) != record.zip.sha256:
        return FileRow(name, EDITED)
    step = replace(record.step, arguments=record.arguments | {"output": name, "force": True})
    upload = Input(PREDICTION, name, step=step)
    row = _file_row(space, upload)
    if row.state != STALE and (why := _changed_rules(space, record)):
        row = FileRow(name, STALE, why, refresh_command(upload))
    row.made_of = [record.prediction.path]
    if row.state == STALE and record.verb == "run":
        row.refresh = command_line("run", **record.arguments)
    if record.used_test_labels:
        row.why = "; ".join(filter(None, [row.why, "made with the test set's labels"]))
    return row


def _changed_rules(space: Workspace, record: UploadRecord) -> str:
    """Return how the task's rules for an upload differ from those by which this one was packed."""
    with suppress(Problem):
        rules = upload_rules(Workspace(space.folder).reading_as(record.arguments).task)
        return "; ".join(change.why for change in changes(record.step, replace(record.step, settings=rules)))
    return ""
