"""The note in an adapted encoder's folder of the text that it has read. Every run on that encoder records it."""

from pathlib import Path

import msgspec

from scorer.problem import Problem
from systems.manifest import Adaptation

NOTE = "adaptations.json"


def adaptations(encoder: str) -> list[Adaptation]:
    path = Path(encoder, NOTE)
    try:
        return msgspec.json.decode(path.read_bytes(), type=list[Adaptation]) if path.is_file() else []
    except (msgspec.MsgspecError, RecursionError, UnicodeError) as error:
        raise Problem(path, None, f"is damaged ({error}). Copy the whole folder again, or adapt again.") from None


def save_adaptations(folder: Path, history: list[Adaptation]) -> None:
    (folder / NOTE).write_bytes(msgspec.json.format(msgspec.json.encode(history)) + b"\n")
