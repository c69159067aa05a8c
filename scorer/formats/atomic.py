"""Files are written whole or not at all."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from scorer.problem import Problem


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
    part = target.with_name(f".{target.name}.{os.getpid()}.part")
    with _explained(path):
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield part
            with part.open("r+b") as written:
                os.fsync(written.fileno())
            part.replace(target)
        finally:
            part.unlink(missing_ok=True)


@contextmanager
def _explained(path: str | Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        message = f"cannot be written: {error.strerror or error}. Free some space, or choose another place."
        raise Problem(path, None, message) from None
