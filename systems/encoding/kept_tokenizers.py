"""One command loads each tokenizer once. A large one takes a second, and `run` asks for one nine times."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from systems.encoding.files import ENCODER_FILES

# The encoder's, and the copy that its runs have.
KEPT = 2

# Each tokenizer with its size when it was loaded, the last used last.
_kept: ContextVar[dict[Hashable, tuple[Any, int]] | None] = ContextVar("kept tokenizers", default=None)


@contextmanager
def keeping_tokenizers() -> Iterator[None]:
    """Outside this block every model gets a tokenizer of its own, which its user is free to change."""
    token = _kept.set({})
    try:
        yield
    finally:
        _kept.reset(token)


def kept_tokenizer(name: str, subwords: str, load: Callable[[], Any]) -> Any:
    """Return what `load` gives, or gave earlier for the same files, unless tokens have been added to that."""
    if (kept := _kept.get()) is None:
        return load()
    key = _content(name), subwords
    tokenizer, size = kept.pop(key, (None, 0))
    if tokenizer is None or len(tokenizer) != size:
        for oldest in list(kept)[: 1 - KEPT]:
            del kept[oldest]
        tokenizer = load()
    kept[key] = tokenizer, len(tokenizer)
    return tokenizer


def _content(name: str) -> Hashable:
    """A folder is known by its files, which the runs of one encoder share. A model of the hub has its name."""
    from systems.runs.checksums import checksums

    if not Path(name, "tokenizer.json").is_file():
        return name
    return tuple(checksums(Path(name), set(ENCODER_FILES) - {"model.safetensors"}).items())
