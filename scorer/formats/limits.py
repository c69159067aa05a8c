"""Sizes past which input is refused. Wojood's training split is about 400,000 tokens in 6 MB."""

from pathlib import Path

from scorer.problem import Problem

FILE_BYTES = 2**30
UNPACKED_ZIP_BYTES = 2**29
LINE_CHARACTERS = 2**24
WHOLE_TEXT_BYTES = 2**28
SENTENCE_TOKENS = 200_000
TAGS_PER_TOKEN = 1_000
LABEL_LINE = 1_000  # an id and a relation's label
TOML_BYTES = 2**20


def require_size(path: str | Path, size: int, limit: int) -> None:
    if size > limit:
        raise Problem(path, None, f"holds more than the limit of {limit >> 20:,} MiB. Split it, or check the path.")


def too_long(path: str, line: int | None) -> Problem:
    message = f"a sentence is longer than the limit of {SENTENCE_TOKENS:,} tokens. Split it into sentences."
    return Problem(path, line, message)
