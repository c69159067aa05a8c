"""From a path (file, folder, zip or `-`) to lines of text, within the limits."""

import codecs
import gzip
import lzma
import re
import shutil
import sys
import weakref
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain, repeat
from operator import add
from pathlib import Path, PurePath, PurePosixPath
from typing import IO, Any

import webencodings

from scorer.formats import limits
from scorer.problem import Problem

CHUNK_BYTES = 2**16
START_CHARACTERS = 2_000
ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, ValueError, OSError)
# What systems, editors, packagers and annotation tools leave beside the data.
CLUTTER = re.compile(
    r"\..*|~\$.*|.*~|.*\.(bak|part|md|conf)|thumbs\.db|desktop\.ini|(readme|licen[cs]e)(\..*)?|dataset_info\.json", re.I
)
ENCODING_REMEDY = "Save it as UTF-8, or name its encoding, as in `encoding='windows-1256'`."
MARKS = codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE

Opener = Callable[[], AbstractContextManager[IO[bytes]]]


def text_encoding(name: str) -> webencodings.Encoding:
    """Return the encoding that has this name on the web or in Python."""
    try:
        if known := webencodings.lookup(name):
            return known
        "a".encode(name)  # raises LookupError for codecs such as base64, which are not for text
    except (LookupError, ValueError):
        raise Problem(None, None, f"{name!r} is not a known encoding. Try utf-8, utf-16 or windows-1256.") from None
    codec = codecs.lookup(name)
    # A byte-order mark is always honoured, so utf-8-sig is utf-8.
    return webencodings.lookup(codec.name.removesuffix("-sig")) or webencodings.Encoding(codec.name, codec)


@dataclass
class Source:
    """One stream of text, which can be read again. `newline` is known once its first line has been read."""

    name: str
    open: Opener
    domain: str | None = None
    limit: int = limits.FILE_BYTES
    newline: str = "\n"

    @cached_property
    def suffix(self) -> str:
        return _unpacked(self.name).suffix.lower()

    @cached_property
    def stem(self) -> str:
        return _unpacked(self.name).stem

    def chunks(self) -> Iterator[bytes]:
        size = 0
        try:
            with self.open() as stream:
                while chunk := stream.read(CHUNK_BYTES):
                    size += len(chunk)
                    limits.require_size(self.name, size, self.limit)
                    yield chunk
        except ZIP_ERRORS as error:
            reason = getattr(error, "strerror", None) or error
            raise Problem(self.name, None, f"cannot be read: {reason}. Check the file and its permissions.") from None

    def start(self, encoding: str) -> str:
        """Return enough of the text to tell what kind of file this is."""
        start = ""
        for text in self._texts(encoding, ENCODING_REMEDY):
            if len(start := start + text) >= START_CHARACTERS:
                break
        return start[:START_CHARACTERS]

    def text(self, encoding: str) -> str:
        """Return the whole text, with its line ends as they are."""
        whole = replace(self, limit=min(self.limit, limits.WHOLE_TEXT_BYTES))
        return "".join(whole._texts(encoding, ENCODING_REMEDY))

    def lines(self, encoding: str, remedy: str = ENCODING_REMEDY) -> Iterator[str]:
        """Return the lines without their ends. Only LF and CRLF end a line: U+2028 and U+0085 occur inside tokens."""
        return chain.from_iterable(
            [line.rstrip("\r") for line in lines] if has_carriage_returns else lines
            for lines, has_carriage_returns, _ in self._line_blocks(encoding, remedy)
        )

    def whole_lines(self, encoding: str) -> Iterator[str]:
        """Return the lines with their ends, so that joining them gives the text."""
        blocks = self._line_blocks(encoding, ENCODING_REMEDY)
        return chain.from_iterable(map(add, lines, repeat(end)) for lines, _, end in blocks)

    def encoded(self, texts: Iterable[str], encoding: str) -> Iterator[bytes]:
        """Encode texts as this source is encoded, with its byte-order mark if it has one."""
        first = next(self.chunks(), b"")
        yield next(filter(first.startswith, MARKS), b"")
        codec = webencodings.decode(first, text_encoding(encoding))[1].codec_info
        for text in texts:
            try:
                yield codec.encode(text)[0]
            except UnicodeEncodeError as error:
                message = f"is {encoding} text, which cannot hold {error.object[error.start]!r}. Save it as UTF-8."
                raise Problem(self.name, None, message) from None

    def _decoded(self, encoding: str) -> Iterator[str]:
        texts: Iterator[str] = webencodings.iter_decode(self.chunks(), text_encoding(encoding), errors="strict")[0]
        return texts

    def _texts(self, encoding: str, remedy: str) -> Iterator[str]:
        try:
            yield from self._decoded(encoding)
        except UnicodeError:
            line = self._first_invalid_line(encoding)
            raise Problem(self.name, line, f"is not valid {encoding} text. {remedy}") from None

    def _first_invalid_line(self, encoding: str) -> int:
        """Find the line by reading again, so that valid files need not have their lines counted."""
        line = 1
        try:
            for text in self._decoded(encoding):
                line += text.count("\n")
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                line += error.object[: error.start].decode(error.encoding, "replace").count("\n")
        return line

    def _line_blocks(self, encoding: str, remedy: str) -> Iterator[tuple[list[str], bool, str]]:
        """Yield lists of lines, each with whether a line may end in CR, and the line end that was split off."""
        done, unfinished = 0, ""
        for text in self._texts(encoding, remedy):
            lines = text.split("\n")
            lines[0] = unfinished + lines[0]
            # A chunk is shorter than the limit, so only a line that began in an earlier one can pass it.
            if len(lines[0]) > limits.LINE_CHARACTERS:
                message = f"this line is longer than the limit of {limits.LINE_CHARACTERS:,} characters. Split it."
                raise Problem(self.name, done + 1, message)
            unfinished = lines.pop()
            if lines:
                if not done:
                    self.newline = "\r\n" if lines[0].endswith("\r") else "\n"
                done += len(lines)
                yield lines, "\r" in text or lines[0].endswith("\r"), "\n"
        if unfinished:
            yield [unfinished], True, ""


class Pipe:
    """A stream that can be read only once. It is copied to a temporary file, which can be read as often as needed."""

    def __init__(self, stream: Source) -> None:
        self.stream = stream

    @cached_property
    def copy(self) -> Path:
        from tempfile import mkdtemp

        path = Path(mkdtemp(), "pipe")
        weakref.finalize(self, shutil.rmtree, path.parent, ignore_errors=True)
        with path.open("wb") as file:
            file.writelines(self.stream.chunks())
        return path

    def source(self) -> Source:
        return replace(self.stream, open=lambda: self.copy.open("rb"))


def sources(path: str | Path) -> Iterator[Source]:
    """Yield the streams behind a path. Each file of a folder, or of a zip with several, is a domain."""
    if str(path) == "-":
        yield Pipe(Source("<stdin>", lambda: nullcontext(sys.stdin.buffer))).source()
    elif Path(path).is_dir():
        yield from _folder_sources(Path(path))
    elif is_zip(path):
        yield from _zip_sources(Path(path))
    else:
        yield file_source(Path(path))


def file_source(path: Path, domain: str | None = None, limit: int = limits.FILE_BYTES) -> Source:
    if not path.exists():
        raise Problem(path, None, "does not exist. Check the path.")
    limits.require_size(path, path.stat().st_size, limit)
    source = Source(str(path), lambda: path.open("rb"), domain, limit)
    return _gunzipped(source if path.is_file() else Pipe(source).source())


def _gunzipped(source: Source) -> Source:
    @contextmanager
    def unpacking() -> Iterator[Any]:
        with source.open() as packed, gzip.open(packed) as stream:
            yield stream

    limit = min(source.limit, limits.UNPACKED_ZIP_BYTES)
    return replace(source, open=unpacking, limit=limit) if source.name.lower().endswith(".gz") else source


def _unpacked(name: str | PurePath) -> PurePath:
    path = PurePath(name)
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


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
    for file in sorted(files, key=lambda file: (_unpacked(file).stem.casefold(), file.name)):
        yield file_source(file, _unpacked(file).stem)


def _zip_sources(path: Path) -> Iterator[Source]:
    archive = open_zip(path)  # it stays open for as long as its sources live
    limits.require_size(path, sum(member.file_size for member in archive.infolist()), limits.UNPACKED_ZIP_BYTES)
    files = [(PurePosixPath(member.filename), member) for member in archive.infolist()]
    files = [(name, member) for name, member in files if name.name and not member.is_dir()]
    files = [(name, member) for name, member in files if not CLUTTER.fullmatch(name.name)]
    if not files:
        raise Problem(path, None, "holds no data files. Pack it again.")
    for name, member in sorted(files, key=lambda file: (_unpacked(file[0]).stem.casefold(), file[0])):
        domain = _unpacked(name).stem if len(files) > 1 else None
        yield _gunzipped(Source(f"{path}/{name}", partial(archive.open, member), domain))
