"""A layout that a user's Python file reads and writes. Only `harness.toml` or the caller can name such a file."""

import json
import runpy
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path, PurePath
from tempfile import TemporaryDirectory
from typing import Any

from msgspec.structs import replace

from scorer.corpus import Document
from scorer.declaration import Declaration
from scorer.formats.options import Options
from scorer.formats.records.fields import Record
from scorer.formats.records.labels import given_entities
from scorer.formats.records.presets import known
from scorer.formats.records.record import RecordFile
from scorer.formats.sources import Source
from scorer.problem import Problem
from scorer.relation import relation_order

DOCUMENT = '{"id": ..., "text": ..., "entities": [(start, end, type)], "relations": [(head, tail, label)]}'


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


def read_with(hook: Path, source: Source, options: Options) -> list[Record] | None:
    """Return the documents of a file or folder, or None if the user's functions leave it to the harness."""
    if Path(source.name).is_dir() or (Path(source.name).is_file() and not source.name.endswith(".gz")):
        return _read(hook, Path(source.name), options)
    with TemporaryDirectory() as folder:
        path = Path(folder, PurePath(source.name).name.removesuffix(".gz"))
        path.write_bytes(b"".join(source.chunks()))
        return _read(hook, path, options)


def _read(hook: Path, path: Path, options: Options) -> list[Record] | None:
    """A file that has only answers is tried against each split that it may answer, until one fits."""
    if not _has(hook, "read_answers"):
        return _documents(hook, "read", path)
    if _has(hook, "read") and (documents := _documents(hook, "read", path)) is not None:
        return documents
    failures = []
    for split in (texts for texts in options.known_texts if texts.is_split):
        try:
            return _documents(hook, "read_answers", path, list(map(_as_asked, split.documents())))
        except Problem as problem:
            failures.append(problem)
    if failures:
        raise failures[0]
    return None


def _documents(hook: Path, name: str, path: Path, *asked: list[Record]) -> list[Record] | None:
    documents = _called(hook, name, path, path, *asked)
    if documents is None:
        return None
    if not isinstance(documents, list) or not all(isinstance(document, dict) for document in documents):
        raise Problem(hook, None, f"{name} must return None or a list of documents like {DOCUMENT}, for {path.name}.")
    return json.loads(json.dumps(documents, default=str))  # tuples become lists


def _as_asked(document: Document) -> Record:
    """Return a document with its entities and its pairs, in the order in which `write` gets them."""
    counted = document if document.text is not None else document.by_token()
    position = {span: at for at, span in enumerate(given_entities(counted))}
    pairs = dict.fromkeys(relation.pair for relation in sorted(counted.relations(), key=relation_order))
    return {
        "id": document.id,
        **({"tokens": list(document.tokens)} if document.text is None else {"text": document.text}),
        "entities": [[span.start, span.end, span.type] for span in position],
        "relations": [
            [position[head], position[tail], label] for label, head, tail, _ in pairs if {head, tail} <= position.keys()
        ],
    }


def written(records: Iterable[Record], declared: Declaration, hook: Path | None) -> Iterator[bytes]:
    if not hook:
        raise Problem(
            None, None, "this task's upload is written by a Python file. Name it as `layout` in harness.toml."
        )
    with TemporaryDirectory() as folder:
        path = Path(folder, f"upload{declared.suffix or ''}")
        _called(hook, "write", path, list(records), path)
        if not path.is_file():
            raise Problem(hook, None, "write(documents, path) wrote no file at that path. Write one file there.")
        yield path.read_bytes()


@lru_cache(maxsize=4)
def _functions(hook: Path, version: int) -> dict[str, Any]:
    return runpy.run_path(str(hook))


def _has(hook: Path, name: str) -> bool:
    with _shown_at_its_line(hook, "loading it", hook):
        return callable(_functions(hook, hook.stat().st_mtime_ns).get(name))


def _called(hook: Path, name: str, path: Path, *arguments: object) -> Any:
    """Call one of the user's functions on the file at `path`."""
    if not _has(hook, name):
        raise Problem(hook, None, f"has no function {name}. Define read(path) and write(documents, path).")
    with _shown_at_its_line(hook, name, path):
        function = _functions(hook, hook.stat().st_mtime_ns)[name]
        result = function(*arguments)
        return list(result) if isinstance(result, Iterator) else result


@contextmanager
def _shown_at_its_line(hook: Path, action: str, path: Path) -> Iterator[None]:
    if not hook.is_file():
        raise Problem(hook, None, "does not exist. Correct `layout` in harness.toml.")
    try:
        yield
    except Exception as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(hook)]
        message = f"{action} failed on {path.name} with {type(error).__name__}: {error}."
        raise Problem(hook, lines[-1] if lines else getattr(error, "lineno", None), f"{message} Correct it.") from None
