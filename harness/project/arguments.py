"""What a `Project` method does with its arguments before a verb gets them."""

import errno
import os
from collections.abc import Callable, Sequence
from functools import wraps
from inspect import Parameter, signature
from typing import Any, ParamSpec, TypeVar, Unpack, overload

import msgspec

from harness.project.files.workspace import READING_OPTIONS, WrongCall
from scorer import Problem
from scorer.formats.options import ReadingOptions
from systems.encoding.kept_tokenizers import keeping_tokenizers

# A path, a name such as "crf" or "dev", or a result that stands for a file or a run.
File = str | os.PathLike[str]
Files = File | Sequence[File]
# An argument of one of these types may come as text, or from NumPy.
NUMBER_TYPES = (bool, bool | None, int, int | None, float | None, Sequence[int], Sequence[float] | None)

P = ParamSpec("P")
R = TypeVar("R")


class Reading(ReadingOptions, total=False):
    """How a command reads its files. `task` is a built-in task's name, "auto" or a task file."""

    task: File | None


class ReadingPredictions(Reading, total=False):
    """`rename` and `drop` are for the types of predictions from other tools that have no table in harness.toml."""

    rename: dict[str, str] | None
    drop: str | Sequence[str] | None


def command(method: Callable[P, R]) -> Callable[P, R]:
    """Check a method's keywords and numbers, run it on its `device`, and turn a system error into a `Problem`."""
    declared = signature(method)
    takes_settings = any(
        one.kind == Parameter.VAR_KEYWORD and one.annotation is Any for one in declared.parameters.values()
    )
    is_given_predictions = any(one.annotation == Unpack[ReadingPredictions] for one in declared.parameters.values())
    options = (ReadingPredictions if is_given_predictions else Reading).__annotations__

    @wraps(method)
    @keeping_tokenizers()
    def checked(*positional: P.args, **keywords: P.kwargs) -> R:
        for name, value in keywords.items():
            if name not in declared.parameters:
                if name not in options and not takes_settings:
                    raise TypeError(f"{method.__qualname__}() got an unexpected keyword argument {name!r}")
            elif declared.parameters[name].annotation in NUMBER_TYPES:
                keywords[name] = _converted(name, value, declared.parameters[name].annotation)
        try:
            if not keywords.get("device"):
                return method(*positional, **keywords)
            from systems.runtime.devices import using

            with using(str(keywords["device"])):
                return method(*positional, **keywords)
        except OSError as error:
            if error.errno == errno.EPIPE:  # a reader such as `head` has had enough
                raise
            message = f"{error.strerror or error}. Check the path, its permissions and the free space."
            raise Problem(error.filename, None, message) from None

    return checked


def _converted(name: str, value: Any, kind: Any) -> Any:
    value = plain(value)
    if kind == Sequence[int] and isinstance(value, int):
        value = [value]
    try:
        return msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError as error:
        raise WrongCall(f"{value!r} is no value for `{name}=...`. {error}.") from None


def plain(value: Any) -> Any:
    """Return a value as JSON can hold it: a path as text, and a tuple, a range or an array as a list."""
    if isinstance(value, dict):
        return {name: plain(inner) for name, inner in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(item) for item in value]
    if hasattr(value, "tolist"):
        return value.tolist()
    return os.fspath(value) if isinstance(value, os.PathLike) else value


@overload
def path_of(file: File) -> str: ...
@overload
def path_of(file: File | None) -> str | None: ...
def path_of(file: File | None) -> str | None:
    return None if file is None else os.fspath(file)


def paths_of(*files: Files) -> list[str]:
    """Return the paths of arguments that may each be one file or a list of files."""
    return [
        path for one in files for path in ([os.fspath(one)] if isinstance(one, str | os.PathLike) else paths_of(*one))
    ]


def split_settings(table: dict[str, Any] | None, keywords: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the settings, from `settings=` and from the keywords that are not None, and the reading options."""
    reading = {name: value for name, value in keywords.items() if name in READING_OPTIONS}
    given = {name: value for name, value in keywords.items() if name not in reading and value is not None}
    return plain((table or {}) | given), reading
