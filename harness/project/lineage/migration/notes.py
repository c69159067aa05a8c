"""The notes of files and the records of zips. In version 1, an `Origin` stood where a step now does."""

from pathlib import PurePosixPath
from typing import Any

import msgspec
from msgspec.structs import replace

from harness.project.files.workspace import READING_OPTIONS
from harness.project.lineage.inputs import (
    GOLD,
    MERGE_FILE,
    PREDICTION,
    RELEASED_MODEL,
    RUN,
    TEXT,
    behind,
    manifest_of,
    run_input,
)
from scorer.metric.rules import metric_of
from systems.runs.step import Input, Step
from systems.runs.training_step import METRIC


class Text(msgspec.Struct):
    path: str
    sha256: str | None
    text: str | None = None
    role: str | None = None

    def as_input(self) -> Input:
        return Input(TEXT, self.path, self.text, key=self.role, sha256=self.sha256)


class Record(msgspec.Struct):
    path: str
    sha256: str | None
    origin: "Origin | None"
    edited_from: "Origin | None" = None

    def as_input(self, role: str = PREDICTION) -> Input:
        origin = self.origin or self.edited_from
        return Input(role, self.path, self.sha256, _step(origin) if origin else None, bool(self.edited_from))


class Origin(msgspec.Struct):
    at: str | None = None
    options: dict[str, Any] = {}
    input: Text | None = None
    further_inputs: list[Text] = []
    form: str | None = None
    answer: str | None = None
    run: str | None = None
    manifest: dict[str, Any] | None = None
    knn: bool = False
    model: str | None = None
    weights: str | None = None
    precision: str | None = None
    held_out: "list[Origin]" = []
    entities: "Origin | None" = None
    members: list[Record] = []
    vote: dict[str, Any] | None = None
    merge: dict[str, Any] | None = None
    merge_file: Record | None = None
    tuned: dict[str, Any] | None = None
    converted_from: Record | None = None


def migrated_note(note: dict[str, Any]) -> dict[str, Any]:
    """Return a decoded note in today's format. Raises `msgspec.ValidationError` if it is damaged."""
    if "origin" not in note:
        return note
    before = msgspec.convert(note.get("before"), dict[str, Any] | None)
    step = _step(msgspec.convert(note["origin"], Origin))
    return note | {"step": msgspec.to_builtins(step), "before": migrated_note(before) if before else None}


def migrated_upload_record(record: dict[str, Any], upload: str) -> dict[str, Any]:
    """Return the decoded record of this upload in today's format. Only its name tells that `run` packed it."""
    if "verb" in record:
        return record
    prediction, test = msgspec.convert(record.get("prediction"), Record), msgspec.convert(record.get("test"), Text)
    by_run = "_run-" in PurePosixPath(upload).name
    return record | {
        "verb": "run" if by_run else "submit",
        "arguments": {} if by_run else {"file": prediction.path, "output": upload},
        "prediction": msgspec.to_builtins(prediction.as_input()),
        "test": msgspec.to_builtins(test.as_input()),
    }


def unrecorded_output(verb: str, path: str) -> str:
    """Return the output of the command that wrote this file, which release 0.2 did not record.

    Its `predict` wrote the probabilities beside a .txt file.
    """
    return str(PurePosixPath(path).with_suffix(".txt")) if verb == "predict" and path.endswith(".jsonl") else path


def _step(origin: Origin) -> Step:
    if origin.held_out:
        return _held_out(origin)
    if origin.entities:
        step = _graph(origin, origin.entities)
    elif origin.converted_from:
        arguments = {"file": origin.converted_from.path, "to": origin.form}
        step = Step("convert", arguments, inputs=[origin.converted_from.as_input()])
    elif origin.tuned:
        step = _tuning(origin, origin.tuned)
    elif origin.members:
        step = _ensemble(origin)
    else:
        step = _prediction(origin)
    arguments = step.arguments | origin.options | {"output": origin.answer or origin.at}
    return replace(step, arguments=arguments, settings=step.settings | ({"form": origin.form} if origin.form else {}))


def _run(origin: Origin) -> Input:
    from systems.runs.manifest import Manifest  # which would slow the scoring of a file without lineage

    return run_input(str(origin.run), Manifest.of(origin.manifest), knn=origin.knn)


def _texts(origin: Origin) -> list[Input]:
    return [text.as_input() for text in (origin.input, *origin.further_inputs) if text]


def _prediction(origin: Origin) -> Step:
    source = origin.input.path if origin.input and origin.input.role != "test" else None
    arguments: dict[str, Any] = {"source": source}
    if origin.model:
        maker = Input(RELEASED_MODEL, origin.model, origin.weights)
        arguments["model"] = origin.model
    else:
        maker = _run(origin)
        arguments["run"] = maker.path.removeprefix("runs/") if maker.path.count("/") == 1 else maker.path
        arguments["no_knn"] = bool((origin.manifest or {}).get("knn")) and not origin.knn
    return Step("predict", arguments, {"precision": origin.precision}, [maker, *_texts(origin)])


def _held_out(origin: Origin) -> Step:
    runs = [_run(fold) for fold in origin.held_out]
    trained = runs[0].step.arguments if runs[0].step else {}
    if trained.get("folds"):
        return Step("train", trained, inputs=[*runs, *_texts(origin)])
    arguments = {"settings" if name == "set" else name: value for name, value in origin.options.items()}
    return Step("holdout", arguments, inputs=[*runs, *_texts(origin)])


def _graph(origin: Origin, entities: Origin) -> Step:
    arguments = {"source": origin.input and origin.input.path, "entities": entities.run, "relations": origin.run}
    return Step("graph", arguments, inputs=[_run(entities), _run(origin), *_texts(origin)])


def _tuning(origin: Origin, tuned: dict[str, Any]) -> Step:
    members, gold = [member.as_input() for member in origin.members], tuned["gold"]
    outcome = {name: tuned[name] for name in ("voted", "merged", "folds")} | {"on_test": gold.get("is_test", False)}
    inputs = [*members, Input(GOLD, gold["path"], gold["sha256"])]
    # The metric was not recorded. It was F1, as the task of the members' runs counted it.
    tasks = (manifest_of(run).task for member in members for run in behind(member.step, RUN) if run.content)
    settings = {METRIC: metric_of(next(tasks, None)).description}
    return Step("tune", {"names": [member.path for member in members]}, settings, inputs, outcome)


def _ensemble(origin: Origin) -> Step:
    inputs, vote = [member.as_input() for member in origin.members], origin.vote or {}
    method = {
        "min_votes": None if isinstance(vote.get("min_votes"), str) else vote.get("min_votes"),
        "weights": vote.get("weights") or None,
    }
    arguments = {"names": [member.path for member in inputs], **method}
    if origin.merge:
        # Release 0.2 recorded what the merge file held, but not where it was.
        file = origin.merge_file or Record("submissions/merge.toml", None, None)
        inputs.append(replace(file.as_input(MERGE_FILE), content=origin.merge))
        arguments["merge"] = file.path
    settings = method | {
        "to": origin.options.get("to"),
        "ignore_tokens": origin.options.get("ignore_tokens", False),
        "reading": {name: value for name, value in origin.options.items() if name in READING_OPTIONS},
    }
    return Step("ensemble", arguments, settings, inputs)
