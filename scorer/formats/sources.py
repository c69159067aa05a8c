"""From a path (file, folder, zip or `-`) to lines of text, within the limits."""

import lzma
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import IO

import webencodings

from scorer.formats import limits
from scorer.problem import Problem

CHUNK_BYTES = 2**16
ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, ValueError, OSError)
# What systems, editors and packagers leave beside the data.
CLUTTER = re.compile(r"\..*|~\$.*|.*~|.*\.(bak|part|md)|thumbs\.db|desktop\.ini|(readme|licen[cs]e)(\..*)?", re.I)
ENCODING_REMEDY = "Save it as UTF-8, or name its encoding, as in `encoding='windows-1256'`."


@dataclass
class Source:
    """One stream of text. `newline` is known once its first line has been read."""

    name: str
    open: Callable[[], AbstractContextManager[IO[bytes]]]
    domain: str | None = None
    limit: int = limits.FILE_BYTES
    newline: str = "\n"

    def chunks(self) -> Iterator[bytes]:
        size = 0
        try:
            with self.open() as stream:
                while chunk := stream.read(CHUNK_BYTES):
                    size += len(chunk)
                    _require_size(self.name, size, self.limit)
                    yield chunk
        except ZIP_ERRORS as error:
            reason = getattr(error, "strerror", None) or error
            raise Problem(self.name, None, f"cannot be read: {reason}. Check the file and its permissions.") from None

    def lines(self, encoding: str, remedy: str = ENCODING_REMEDY) -> Iterator[str]:
        """Only LF and CRLF end a line: U+2028 and U+0085 occur inside tokens."""
        return chain.from_iterable(self._line_blocks(encoding, remedy))

    def _line_blocks(self, encoding: str, remedy: str) -> Iterator[list[str]]:
        if webencodings.lookup(encoding) is None:
            raise Problem(None, None, f"{encoding!r} is not a known encoding. Try utf-8, utf-16 or windows-1256.")
        done, unfinished = 0, ""
        try:
            for text in webencodings.iter_decode(self.chunks(), encoding, errors="strict")[0]:
                *lines, unfinished = (unfinished + text).split("\n")
                if lines and not done:
                    self.newline = "\r\n" if lines[0].endswith("\r") else "\n"
                # A chunk is shorter than the limit, so only a line that began in an earlier one can pass it.
                if len(lines[0] if lines else unfinished) > limits.LINE_CHARACTERS:
                    message = f"this line is longer than the limit of {limits.LINE_CHARACTERS:,} characters. Split it."
                    raise Problem(self.name, done + 1, message)
                done += len(lines)
                yield [line.rstrip("\r") for line in lines] if "\r" in text or self.newline != "\n" else lines
        except UnicodeDecodeError as error:
            line = done + 1 + error.object[: error.start].decode(error.encoding, "replace").count("\n")
            raise Problem(self.name, line, f"is not valid {encoding} text. {remedy}") from None
        if unfinished:
            yield [unfinished.rstrip("\r")]


def sources(path: str | Path) -> Iterator[Source]:
    """The streams behind a path. Each file of a folder, or of a zip with several, is a domain."""
    if str(path) == "-":
        yield Source("<stdin>", lambda: nullcontext(sys.stdin.buffer))
    elif Path(path).is_dir():
        yield from _folder_sources(Path(path))
    elif is_zip(path):
        yield from _zip_sources(Path(path))
    else:
        yield file_source(Path(path))


def file_source(path: Path, domain: str | None = None, limit: int = limits.FILE_BYTES) -> Source:
    if not path.exists():
        raise Problem(path, None, "does not exist. Check the path.")
    _require_size(path, path.stat().st_size, limit)
    return Source(str(path), lambda: path.open("rb"), domain, limit)


def is_zip(path: str | Path) -> bool:
    return Path(path).suffix.lower() == ".zip"


def open_zip(path: Path) -> zipfile.ZipFile:
    file_source(path)
    try:
        return zipfile.ZipFile(path)
    except ZIP_ERRORS as error:
        raise Problem(path, None, f"is not a readable zip ({error}). Pack or download it again.") from None


def _folder_sources(folder: Path) -> Iterator[Source]:
    files = [file for file in folder.iterdir() if file.is_file() and not CLUTTER.fullmatch(file.name)]
    # `predict` writes its probabilities to NAME.jsonl, beside NAME.txt.
    files = [file for file in files if file.suffix != ".jsonl" or not file.with_suffix(".txt").exists()]
    if not files:
        raise Problem(folder, None, "holds no data files. Name the folder that has one file per domain.")
    for file in sorted(files, key=lambda file: (file.stem.casefold(), file.name)):
        yield file_source(file, file.stem)


def _zip_sources(path: Path) -> Iterator[Source]:
    with open_zip(path) as archive:
        _require_size(path, sum(member.file_size for member in archive.infolist()), limits.UNPACKED_ZIP_BYTES)
        files = [(PurePosixPath(member.filename), member) for member in archive.infolist()]
        files = [(name, member) for name, member in files if name.name and not member.is_dir()]
        files = [(name, member) for name, member in files if not CLUTTER.fullmatch(name.name)]
        if not files:
            raise Problem(path, None, "holds no data files. Pack it again.")
        for name, member in sorted(files, key=lambda file: (file[0].stem.casefold(), file[0])):
            yield Source(f"{path}/{name}", partial(archive.open, member), name.stem if len(files) > 1 else None)


def _require_size(path: str | Path, size: int, limit: int) -> None:
    if size > limit:
        raise Problem(path, None, f"holds more than the limit of {limit >> 20:,} MiB. Split it, or check the path.")
