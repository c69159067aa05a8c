"""The working folder as an object. Each command is a method, and lives in the file that its `Verb` names."""

import errno
import os
from collections.abc import Callable
from contextlib import nullcontext
from functools import wraps
from importlib import import_module
from inspect import signature as signature_of
from pathlib import Path
from typing import Any

from harness.project.files.workspace import READING_OPTIONS, Workspace
from scorer import Problem


class Verb:
    """A function of a `Workspace` as a method. It is imported when first used, so that scoring starts at once."""

    def __init__(self, module: str) -> None:
        self.module = module

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, project: "Project | None", owner: type) -> Callable[..., Any]:
        function = getattr(import_module(f"{__name__}.verbs.{self.module}"), self.name)
        if project is None:
            return function

        @wraps(function)
        def method(*arguments: Any, **options: Any) -> Any:
            reading = {name: _plain(options.pop(name)) for name in READING_OPTIONS if name in options}
            workspace = Workspace(project.folder, **reading)  # anew, since the files may have changed
            device = options.pop("device", None)
            try:
                with import_module("systems.runtime.devices").using(device) if device else nullcontext():
                    return function(workspace, *map(_plain, arguments), **{k: _plain(v) for k, v in options.items()})
            except OSError as error:
                if error.errno == errno.EPIPE:  # a reader such as `head` has had enough
                    raise
                message = f"{error.strerror or error}. Check the path, its permissions and the free space."
                raise Problem(error.filename, None, message) from None

        signature = signature_of(function)
        method.__signature__ = signature.replace(parameters=list(signature.parameters.values())[1:])  # type: ignore[attr-defined]
        return method


def _plain(value: Any) -> Any:
    """Paths, and the results that stand for a file, as text."""
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value


class Project:
    """A folder with `harness.toml`, `runs/` and `submissions/`. Relative paths start there.

    A method takes its command's flags as keywords, also `task`, `device` and those for reading,
    and returns its result.
    Bad input raises `scorer.Problem`. Notes go to `logging`.
    """

    def __init__(self, folder: str | os.PathLike[str] = ".") -> None:
        self.folder = Path(folder).expanduser().resolve()

    def __repr__(self) -> str:
        return f"Project({str(self.folder)!r})"

    demo = Verb("demo")
    init = Verb("init")
    inspect = Verb("inspect")
    train = Verb("train")
    predict = Verb("predict")
    ensemble = Verb("ensemble")
    tune = Verb("tune")
    validate = Verb("submit")
    submit = Verb("submit")
    convert = Verb("convert")
    run = Verb("run")
    status = Verb("status")
    score = Verb("analyse")
    compare = Verb("analyse")
    errors = Verb("analyse")
    report = Verb("analyse")
    agree = Verb("analyse")
    graph = Verb("graph")
    sweep = Verb("sweep")
    export = Verb("export")
    adapt = Verb("adapt")
    holdout = Verb("holdout")
    knn = Verb("knn")
    systems = Verb("listing")
    recipes = Verb("listing")
