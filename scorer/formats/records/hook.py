"""A layout that a user's Python file reads and writes. Only `harness.toml` or the caller can name such a file."""

import json
import runpy
import traceback
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path, PurePath
from tempfile import TemporaryDirectory
from typing import Any

from msgspec.structs import replace

from scorer.declaration import Declaration
from scorer.formats.options import Options
from scorer.formats.records.fields import Record
from scorer.formats.records.presets import known
from scorer.formats.records.record import RecordFile
from scorer.formats.sources import Source
from scorer.problem import Problem

DOCUMENT = '{"id": ..., "text": ..., "entities": [(start, end, type)]}'


class HookFile(RecordFile):
    """The documents that the user's `read` returned. A message's line is the document's number."""

    family = "table"

    def __init__(self, source: Source, options: Options, documents: list[Record]) -> None:
        super().__init__(source, options, Declaration(container="python"))
        self.hints = [python_layout(documents[0] if documents else {})]
        self._documents = documents

    def records(self) -> Iterator[tuple[int, Record]]:
        return enumerate(self._documents, 1)


def python_layout(like: Iterable[str]) -> Declaration:
    """Return the declaration of the user's documents, which have these keys."""
    declared = known().fixed["python"]
    return replace(declared, text=(), tokens="tokens") if "tokens" in like else declared


def read_with(hook: Path, source: Source) -> list[Record] | None:
    """Return the documents of a file or folder, or None if the user's function leaves it to the harness."""
    if Path(source.name).is_dir() or (Path(source.name).is_file() and not source.name.endswith(".gz")):
        return _read(hook, Path(source.name))
    with TemporaryDirectory() as folder:
        path = Path(folder, PurePath(source.name).name.removesuffix(".gz"))
        path.write_bytes(b"".join(source.chunks()))
        return _read(hook, path)


def _read(hook: Path, path: Path) -> list[Record] | None:
    documents = _called(hook, "read", path)
    if documents is None:
        return None
    if not isinstance(documents, list) or not all(isinstance(document, dict) for document in documents):
        raise Problem(hook, None, f"read({path.name!r}) must return None or a list of documents like {DOCUMENT}.")
    return json.loads(json.dumps(documents, default=str))  # tuples become lists


def written(records: Iterable[Record], declared: Declaration, hook: Path | None) -> Iterator[bytes]:
    if not hook:
        raise Problem(
            None, None, "this task's upload is written by a Python file. Name it as `layout` in harness.toml."
        )
    with TemporaryDirectory() as folder:
        path = Path(folder, f"upload{declared.suffix or ''}")
        _called(hook, "write", list(records), path)
        if not path.is_file():
            raise Problem(hook, None, "write(documents, path) wrote no file at that path. Write one file there.")
        yield path.read_bytes()


@lru_cache(maxsize=4)
def _functions(hook: Path, version: int) -> dict[str, Any]:
    return runpy.run_path(str(hook))


def _called(hook: Path, name: str, *arguments: object) -> Any:
    """Call one of the user's functions. Its error is shown at its line."""
    if not hook.is_file():
        raise Problem(hook, None, "does not exist. Correct `layout` in harness.toml.")
    try:
        function = _functions(hook, hook.stat().st_mtime_ns).get(name)
        if not callable(function):
            raise Problem(hook, None, f"has no function {name}. Define read(path) and write(documents, path).")
        result = function(*arguments)
        return list(result) if isinstance(result, Iterator) else result
    except Problem:
        raise
    except Exception as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(hook)]
        message = f"{name} failed on {Path(str(arguments[-1])).name} with {type(error).__name__}: {error}."
        raise Problem(hook, lines[-1] if lines else getattr(error, "lineno", None), f"{message} Correct it.") from None
