"""A run's model as a folder to publish, with no training text and no path of this machine."""

from pathlib import Path, PureWindowsPath
from typing import Any

import msgspec

from scorer import Problem, Task
from scorer.formats.splitting import Splitting
from systems.runs.checksums import checksums_of_all
from systems.runs.loading import Named, system_of
from systems.runs.manifest import Manifest
from systems.runs.run import Run
from systems.runs.training_step import ENCODER
from systems.system import Export, System, Usage


def export_run(
    run: Run,
    folder: Path,
    system: Named = None,
    *,
    base: Path = Path(),
    task: Task | None = None,
    no_knn: bool = False,
) -> Usage:
    """Write a finished run's model into a new folder, which then loads like a run, and return what its card says.

    `system` and `base` are as for `load_run`. If a `task` is given, the export answers by its rules.
    """
    manifest = run.manifest()
    if not manifest.finished:
        raise Problem(run.folder, None, "is unfinished. Train it to the end first.")
    if manifest.knn and manifest.knn.model_weight < 1 and not no_knn:
        message = (
            "answers with nearest neighbours, which are its training data in another form and are never exported. "
            "Give `no_knn=True` to export the model alone, whose answers differ."
        )
        raise Problem(run.folder, None, message)
    exporter = system_of(run, manifest, system, base)
    require_exportable(run, manifest, exporter)
    run.require_intact(manifest, knn=False)
    folder.mkdir(parents=True)
    target = Run(folder)
    usage = exporter.export(Export(run, target, manifest, base, no_knn))
    for config in folder.rglob("*config.json"):
        _remove_paths_from_config(config, base)
    if not manifest.task.of_relations:
        target.save_splitting(Splitting(run.splitting().habits))  # without the words of the training data
    if task and manifest.relations.candidates:
        manifest.relations.candidates = msgspec.structs.replace(manifest.relations.candidates, task=task)
    elif task:
        manifest.task = msgspec.structs.replace(
            manifest.task, form=task.form, levels=task.levels, test_has_negatives=task.test_has_negatives
        )
    public = _public_manifest(manifest, base)
    public.files = checksums_of_all(folder)
    target.save_manifest(public)
    return usage


def require_exportable(run: Run, manifest: Manifest, system: System) -> None:
    """Refuse a run whose system has no `export` of its own."""
    if type(system).export is System.export:
        system.export(Export(run, run, manifest))  # which only says why


def _remove_paths_from_config(file: Path, base: Path) -> None:
    """Hugging Face's libraries record where a model and its tokenizer's files were loaded from."""
    config = msgspec.json.decode(file.read_bytes())
    kept = {key: value for key, value in config.items() if not key.endswith("_file")}
    file.write_bytes(msgspec.json.format(msgspec.json.encode(_without_paths(kept, base))))


def _public_manifest(manifest: Manifest, base: Path) -> Manifest:
    """Return the manifest without what concerns only the working folder."""
    paths = [given.path for given in manifest.step.inputs if given.role not in ("task", ENCODER)]

    def shortened(settings: dict[str, Any]) -> dict[str, Any]:
        return {name: _last_part(value) if value in paths else value for name, value in settings.items()}

    step = msgspec.structs.replace(manifest.step, arguments={}, settings=shortened(manifest.step.settings))
    public = msgspec.structs.replace(manifest, settings=shortened(manifest.settings), step=step, knn=None, replaces=[])
    return msgspec.convert(_without_paths(msgspec.to_builtins(public), base), Manifest)


def _without_paths(value: Any, base: Path, key: str = "", parent: str = "") -> Any:
    """Return decoded JSON with each path cut to its last part.

    A model's name on the hub stays, and so does a label such as `/person`.
    """
    if isinstance(value, dict):
        return {name: _without_paths(inner, base, name, key) for name, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_without_paths(inner, base, key, parent) for inner in value]
    if not isinstance(value, str):
        return value
    if key == "path":
        return file_names(value)
    is_absolute = bool(PureWindowsPath(value).root)
    if key == ENCODER or key.endswith("name_or_path"):
        is_local = is_absolute or value.count("/") != 1 or value.startswith(".") or (base / value).exists()
        return _last_part(value) if is_local else value
    return _last_part(value) if parent == "settings" and is_absolute else value


def file_names(paths: str) -> str:
    """Return a data file's path without its folders. Several files that were read as one are joined by " + "."""
    return " + ".join(map(_last_part, paths.split(" + ")))


def _last_part(path: str) -> str:
    return PureWindowsPath(path).name  # which splits at both kinds of slash
