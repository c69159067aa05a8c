"""A manifest of format version 1, read as today's. The file itself is left as it is."""

from typing import Any

import msgspec

from scorer import Task
from scorer.fingerprint import DataFile
from systems.runs.step import Input
from systems.runs.training_step import training_step

# Release 0.3 and those before it had no setting `decoding`, and their heads behaved as these values say.
FIRST_DEFAULTS = {"word_terms": False, "decoding": "argmax"}
LOOP_MACHINE_SETTINGS = ("gradient_accumulation", "gradient_checkpointing", "checkpoint_minutes", "track")
PROMPT_MACHINE_SETTINGS = ("timeout", "retries", "parallel")
MODEL_FILES = [
    *("model.safetensors", "config.json", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json"),
    *("added_tokens.json", "chat_template.jinja", "adapter_model.safetensors", "adapter_config.json"),
    *("head.safetensors", "types.json", "types"),
]


class Version1(msgspec.Struct):
    """The part of the old manifest that the step record replaces."""

    system: str
    task: Task
    settings: dict[str, Any]
    train: list[DataFile]
    dev: DataFile | None
    self_training: DataFile | None = None
    encoder_sha256: str | None = None
    relations: dict[str, Any] = {}
    request: dict[str, Any] | None = None


def migrated(manifest: dict[str, Any]) -> dict[str, Any]:
    """Return a decoded manifest in today's format. Raises `msgspec.ValidationError` if it is damaged."""
    # The releases that did not record this gave the tokenizer each word separately.
    manifest = {"subwords": "separate"} | manifest
    if "step" in manifest:
        return manifest
    old = msgspec.convert(manifest, Version1)
    is_first_head = "class_weighted_loss" in old.settings and "decoding" not in old.settings
    defaults = FIRST_DEFAULTS if is_first_head else {}
    settings = defaults | old.settings
    ignored: tuple[str, ...] = ()
    if old.system == "prompt":
        ignored = PROMPT_MACHINE_SETTINGS
    elif "head_learning_rate" in settings:
        ignored = LOOP_MACHINE_SETTINGS
    types_from = old.settings.get("types_from") if old.system == "marker" else None
    step = training_step(
        old.system,
        {name: value for name, value in settings.items() if name not in ignored},
        old.task,
        old.train,
        old.dev,
        old.self_training,
        weights=old.encoder_sha256,
        further_inputs=[Input("source of types", types_from, old.relations.get("types_sha256"))] if types_from else [],
    )
    step = msgspec.structs.replace(step, arguments=_arguments(old.request) if old.request is not None else {})
    return manifest | {
        "trained_in_format": 1,
        "settings": settings,
        "earlier_defaults": defaults,
        "file_names": MODEL_FILES,
        "step": msgspec.to_builtins(step),
    }


def _arguments(request: dict[str, Any]) -> dict[str, Any]:
    """Return an old `request` as the arguments of `train`. Only its `member` and `reading` had other keys."""
    others = {key: value for key, value in request.items() if key not in ("member", "reading")}
    return {"name": request.get("member")} | others | request.get("reading", {})
