"""Where a prediction came from, kept in a hidden file beside it so that a submission can be traced."""

import hashlib
import json
from pathlib import Path
from typing import Any

from scorer.formats.atomic import whole_file
from scorer.formats.sources import sources


def sha256(path: str | Path) -> str | None:
    """Of a file, or of a folder's data files in order. A pipe cannot be read again."""
    if Path(path).is_file():
        with Path(path).open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    if not Path(path).is_dir():
        return None
    digest = hashlib.sha256()
    for source in sources(path):
        for chunk in source.chunks():
            digest.update(chunk)
    return digest.hexdigest()


def describe(path: str | Path) -> dict[str, Any]:
    """A file, with its origin if it has not changed since that was noted."""
    digest = sha256(path)
    try:
        noted = json.loads(_note_path(Path(path)).read_bytes())
        origin = noted["origin"] if noted["sha256"] == digest else None
    except (OSError, ValueError, KeyError, TypeError):
        origin = None
    return {"path": str(path), "sha256": digest, "origin": origin}


def note_origin(path: str | Path, origin: dict[str, Any]) -> None:
    if str(path) != "-" and Path(path).is_file() and not Path(path).is_symlink():
        write_json(_note_path(Path(path)), {"sha256": sha256(path), "origin": origin})


def write_json(path: Path, content: dict[str, Any]) -> None:
    with whole_file(path) as stream:
        stream.write(json.dumps(content, indent=2, ensure_ascii=False).encode(errors="replace") + b"\n")


def _note_path(path: Path) -> Path:
    return path.with_name(f".{path.name}.origin.json")
