"""How far an interrupted training has come. It is in the checkpoint's header, and is read without torch."""

from pathlib import Path

import msgspec

from scorer import Problem
from systems.runs.manifest import Manifest

START_OVER = "Start again with `force=True`."


class Progress(msgspec.Struct):
    """The manifest holds the finished epochs, and the other fields describe the epoch that is under way."""

    manifest: Manifest
    step: int = 0
    steps_done: int = 0
    loss: float = 0.0
    seconds: float = 0.0
    scaler: dict[str, int | float] = {}  # the state of fp16's loss scaling


def read_progress(path: Path) -> Progress:
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(path, framework="numpy") as file:
            table = msgspec.json.decode((file.metadata() or {}).get("progress", ""), type=dict)
        return msgspec.convert(table | {"manifest": Manifest.of(table.get("manifest"))}, Progress)
    except (SafetensorError, OSError, msgspec.MsgspecError) as error:
        raise Problem(path, None, f"is damaged ({error}). {START_OVER}") from None
