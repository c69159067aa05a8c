"""Files are written whole or not at all."""

import os
import platform
import re
import sys
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from scorer.problem import Problem

MACHINE = f"{zlib.crc32(platform.node().encode()):08x}-"
PART = re.compile(r"\..+\.(?P<machine>[0-9a-f]{8}-)?(?P<process>\d{1,9})\.part")
DAY = 24 * 3600
PAUSES = (0.05, 0.2, 0.5, 1)


@contextmanager
def whole_file(path: str | Path) -> Iterator[IO[bytes]]:
    """A binary stream that replaces `path` only if the block ends well. `-` is standard output."""
    if str(path) == "-":
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    elif Path(path).exists() and not Path(path).is_file():  # a device or a pipe must not be replaced by a file
        with _explained(path), Path(path).open("wb") as stream:
            yield stream
    else:
        with whole_path(Path(path)) as part, part.open("wb", buffering=2**20) as stream:
            yield stream


@contextmanager
def whole_path(path: Path) -> Iterator[Path]:
    """The same for libraries that write to a path of their own: fill the yielded one."""
    target = path.resolve()
    part = target.with_name(f".{target.name}.{MACHINE}{os.getpid()}.part")
    with _explained(path):
        target.parent.mkdir(parents=True, exist_ok=True)
        _clear_leftovers(target.parent)
        try:
            yield part
            with part.open("r+b") as written:
                os.fsync(written.fileno())
            rename(part, target)
        finally:
            part.unlink(missing_ok=True)


def rename(source: Path, target: Path) -> None:
    """Windows refuses while any program has either open, and a virus scanner opens every new file for a moment."""
    for pause in PAUSES:
        with suppress(PermissionError):
            source.replace(target)
            return
        time.sleep(pause)
    try:
        source.replace(target)
    except PermissionError:
        raise Problem(
            target, None, "cannot be replaced. Close any program that has it open, or check its permissions."
        ) from None


def _clear_leftovers(folder: Path) -> None:
    """Remove what killed writers left. Another machine's processes cannot be seen, so its files get a day."""
    for part in folder.glob(".*.part"):
        if name := PART.fullmatch(part.name):
            from psutil import pid_exists

            with suppress(OSError):
                ended = name["machine"] in (None, MACHINE) and not pid_exists(int(name["process"]))
                if ended or time.time() - part.stat().st_mtime > DAY:
                    part.unlink()


@contextmanager
def _explained(path: str | Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        message = f"cannot be written: {error.strerror or error}. Free some space, or choose another place."
        raise Problem(path, None, message) from None
