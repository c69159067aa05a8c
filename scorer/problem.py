"""The one exception for input that cannot be used."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from os import PathLike


class Problem(Exception):
    """What is wrong with an input, where, and how to mend it.

    A remedy names an argument as Python writes it, between backticks: `ignore_tokens=True`, `encoding='utf-16'`, or
    `name=...` for any value. The command line shows those as its flags.
    """

    def __init__(self, path: str | PathLike[str] | None, line: int | None, message: str) -> None:
        super().__init__(path, line, message)
        self.path = str(path) if path else None
        self.line = line
        self.message = message

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.path, self.line) if part)
        return f"{place}: {self.message}" if place else self.message


def quoted(text: str) -> str:
    """User's text for a message: short, with control characters visible."""
    return repr(text if len(text) <= 60 else text[:60] + "…")


def choices(wrong: str, known: Iterable[str]) -> str:
    """The remedy for an unknown name: the nearest known one, or all of them."""
    names = list(known)
    near = get_close_matches(wrong, names, n=1, cutoff=0.75)
    return f"Did you mean {near[0]}?" if near else f"Known: {', '.join(names)}."


def require_choice(name: str, known: Sequence[str], what: str) -> None:
    if name not in known:
        raise Problem(None, None, f"{name} is not {what}. {choices(str(name), known)}")
