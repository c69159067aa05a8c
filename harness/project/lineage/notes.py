"""What made a file, kept in a hidden note beside it. `lineage` draws the conclusions."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from scorer import Counts, Sentence
from scorer.fingerprint import DataFile
from scorer.formats.atomic import whole_file
from scorer.formats.sources import sources

SUFFIX = ".origin.json"


class Input(msgspec.Struct, frozen=True, omit_defaults=True):
    """`sha256` is of the bytes. `text` is of the tokens, and `role` the key that named it in harness.toml."""

    path: str
    sha256: str | None
    text: str | None = None
    role: str | None = None


class Tuned(msgspec.Struct, frozen=True):
    gold: DataFile
    voted: Counts
    merged: Counts
    folds: str


class Origin(msgspec.Struct, frozen=True, omit_defaults=True):
    """The making of one file. Paths start at its project, in which the file was written `at`."""

    at: str | None = None
    options: dict[str, Any] = {}  # to make it again
    input: Input | None = None
    form: str | None = None
    answer: str | None = None  # the file that was asked for, beside which the probabilities went
    # A run's prediction, or a released model's
    run: str | None = None
    manifest: dict[str, Any] | None = None
    knn: bool = False
    model: str | None = None
    weights: str | None = None
    normalise_arabic: bool = False
    precision: str | None = None
    held_out: "list[Origin]" = []
    further_inputs: list[Input] = []  # a held-out prediction may be of several files in a row
    entities: "Origin | None" = None  # of a graph, whose relations are by `run`
    # What is made of other predictions
    members: "list[Record]" = []
    vote: dict[str, Any] | None = None
    merge: dict[str, Any] | None = None
    merge_file: "Record | None" = None
    tuned: Tuned | None = None
    converted_from: "Record | None" = None

    @property
    def inputs(self) -> list[Input]:
        return [self.input, *self.further_inputs] if self.input else []

    @property
    def held_out_files(self) -> list[str]:
        """What the members of a merge have predicted, if they are held-out predictions."""
        origin = self.members[0].ancestry if self.members else self
        return [file.path for file in origin.inputs] if origin and origin.held_out else []

    @property
    def sources(self) -> "list[Record]":
        return [*self.members, *filter(None, [self.converted_from])]


class Record(msgspec.Struct, frozen=True, omit_defaults=True):
    """A file as it is. Only one that is as the harness wrote it has an `origin`."""

    path: str
    sha256: str | None
    origin: Origin | None
    edited_from: Origin | None = None

    @property
    def ancestry(self) -> Origin | None:
        return self.origin or self.edited_from


class Note(msgspec.Struct, omit_defaults=True):
    """It is written just before its file, so it also describes the file's version `before`."""

    sha256: str | None
    origin: Origin
    before: "Note | None" = None


def sha256(path: Path) -> str | None:
    """Of a file, or of a folder's data files in order. A pipe cannot be read again."""
    if path.is_file():
        with path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    if not path.is_dir():
        return None
    digest = hashlib.sha256()
    for source in sources(path) if any(path.iterdir()) else ():
        for chunk in source.chunks():
            digest.update(chunk)
    return digest.hexdigest()


def text_fingerprint(sentences: Iterable[Sentence]) -> str:
    digest = hashlib.sha256()
    for sentence in sentences:
        digest.update(msgspec.json.encode(sentence.question))
    return digest.hexdigest()


def describe(file: Path, recorded_as: str = "") -> Record:
    """A file that was renamed in its folder is known by the note that it left behind."""
    digest, path = sha256(file), recorded_as or str(file)
    own = _read_note(_note_path(file))
    for note in [own, own.before] if own else map(_read_note, _orphaned_notes(file)):
        if note and note.sha256 == digest:
            return Record(path, digest, note.origin)
    return Record(path, digest, None, own.origin if own else None)


def may_have_origin(file: Path) -> bool:
    """Known without hashing the file."""
    return file.exists() and (_note_path(file).exists() or bool(_orphaned_notes(file)))


def noted_files(folder: Path) -> list[Path]:
    return [file for file in map(_file_of, folder.glob(f".*{SUFFIX}")) if file.exists()]


def write_note(file: Path, digest: str | None, origin: Origin, before: Record | None) -> None:
    earlier = Note(before.sha256, before.origin) if before and before.origin else None
    write_json(_note_path(file), Note(digest, origin, earlier))


def write_json(path: Path, content: Any) -> None:
    with whole_file(path) as stream:
        stream.write(msgspec.json.format(msgspec.json.encode(content)) + b"\n")


def _read_note(path: Path) -> Note | None:
    with suppress(OSError, msgspec.MsgspecError, RecursionError, UnicodeError):
        return msgspec.json.decode(path.read_bytes(), type=Note)
    return None


def _orphaned_notes(file: Path) -> list[Path]:
    return sorted(note for note in _note_path(file).parent.glob(f".*{SUFFIX}") if not _file_of(note).exists())


def _note_path(file: Path) -> Path:
    file = file.resolve()
    return file.parent / f".{file.name}{SUFFIX}"


def _file_of(note: Path) -> Path:
    return note.parent / note.name[1:].removesuffix(SUFFIX)
