"""TOML files, validated into typed settings."""

import tomllib
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from scorer.formats import limits
from scorer.formats.sources import file_source
from scorer.problem import Problem

T = TypeVar("T")


def load_toml(path: Path, kind: type[T]) -> T:
    source = file_source(path, limit=limits.TOML_BYTES)
    try:
        table = tomllib.loads("\n".join(source.lines("utf-8", remedy="Save it as UTF-8.")))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        message = f"is not valid TOML: {error}. Put text in quotes, and a path with backslashes in single quotes."
        raise Problem(path, None, message) from None
    return validated(table, kind, path)


def validated(table: Any, kind: type[T], path: Path | str | None) -> T:
    try:
        return msgspec.convert(table, kind, strict=False)
    except msgspec.ValidationError as error:
        raise Problem(path, None, f"{str(error).replace('`$.', '`')}. Correct that setting.") from None
