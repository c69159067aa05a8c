"""The hidden note beside a file, which holds the step that made it."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from harness.project.lineage.inputs import PREDICTION, sha256
from harness.project.lineage.migration.notes import migrated_note
from scorer.formats.atomic import whole_file
from systems.runs.step import Input, Step

SUFFIX = ".origin.json"


class Note(msgspec.Struct, omit_defaults=True):
    """A note is written just before its file. In case of a stop between the two, it keeps the note `before` it."""

    sha256: str | None
    step: Step
    before: "Note | None" = None


def describe(file: Path, recorded_as: str = "", role: str = PREDICTION) -> Input:
    """Return a file as a step's input. One that was renamed in its folder is known by the note that it left behind."""
    digest, path = sha256(file), recorded_as or str(file)
    own = _read_note(_note_path(file))
    for note in [own, own.before] if own else map(_read_note, _orphaned_notes(file)):
        if note and note.sha256 == digest:
            return Input(role, path, digest, note.step)
    return Input(role, path, digest, own.step, edited=True) if own else Input(role, path, digest)


def may_have_note(file: Path) -> bool:
    """This is known without hashing the file."""
    return file.exists() and (_note_path(file).exists() or bool(_orphaned_notes(file)))


def noted_files(folder: Path) -> list[Path]:
    return [file for file in map(_file_of, folder.glob(f".*{SUFFIX}")) if file.exists()]


def write_note(file: Path, digest: str | None, step: Step, before: Input | None = None) -> None:
    earlier = Note(before.fingerprint, before.step) if before and before.step else None
    write_json(_note_path(file), Note(digest, step, earlier))


def write_json(path: Path, content: Any) -> None:
    with whole_file(path) as stream:
        stream.write(msgspec.json.format(msgspec.json.encode(content)) + b"\n")


def _read_note(path: Path) -> Note | None:
    with suppress(OSError, msgspec.MsgspecError, RecursionError, UnicodeError):
        return msgspec.convert(migrated_note(msgspec.json.decode(path.read_bytes(), type=dict)), Note)
    return None


def _orphaned_notes(file: Path) -> list[Path]:
    return sorted(note for note in _note_path(file).parent.glob(f".*{SUFFIX}") if not _file_of(note).exists())


def _note_path(file: Path) -> Path:
    file = file.resolve()
    return file.parent / f".{file.name}{SUFFIX}"


def _file_of(note: Path) -> Path:
    return note.parent / note.name[1:].removesuffix(SUFFIX)
