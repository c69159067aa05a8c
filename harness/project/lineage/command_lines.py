"""Commands as a user would type them, for remedies and for showing steps."""

import re
import shlex
from pathlib import Path
from typing import Any

import msgspec

from harness.project.files.workspace import RUNS, SUBMISSIONS
from harness.project.lineage.notes import Origin
from systems.runs.manifest import Request


def command_line(verb: str, *arguments: object, **options: Any) -> str:
    words = ["harness", verb, *(str(argument) for argument in arguments if argument)]
    for name, value in options.items():
        flag = "-o" if name == "output" else "--" + name.replace("_", "-")
        if isinstance(value, dict):
            words += [word for pair in value.items() for word in (flag, "{}={}".format(*pair))]
        elif value:
            words += (
                [flag]
                if value is True
                else [flag, ",".join(map(str, value)) if isinstance(value, list) else str(value)]
            )
    return shlex.join(words)


def training_line(name: str, request: Request, *, force: bool = False) -> str:
    files = [word for path in request.train for word in ("--train", path)]
    files += [word for path in request.self_train for word in ("--self-train", path)]
    settings = dict(request.settings)
    # A run of `seeds` follows the table of the name that they share.
    seeds = [settings.pop("seed")] if name == f"{request.member}-seed{settings.get('seed')}" else None
    options: dict[str, Any] = {
        "system": request.system,
        "recipe": request.recipe,
        "dev": request.dev,
        "no_dev": request.no_dev,
        "folds": request.folds,
    }
    options |= {"seeds": seeds, "set": settings, **request.reading, "allow_test_labels": request.allow_test_labels}
    return command_line(
        "train", "--name", request.member if seeds or request.folds else name, *files, **options, force=force
    )


def remaking(path: str, origin: Origin) -> str:
    """The command that makes this file again."""
    source = origin.input.path if origin.input and origin.input.role != "test" else None
    if origin.held_out:
        request = msgspec.convert((origin.held_out[0].manifest or {}).get("request") or {}, Request)
        if request.folds:
            return training_line("", request)
        return command_line("holdout", **origin.options)
    if origin.entities and origin.input:
        runs = {"entities": origin.entities.run, "relations": origin.run}
        return command_line("graph", origin.input.path, **runs | origin.options, output=path)
    if origin.converted_from:
        return command_line("convert", origin.converted_from.path, **{"to": origin.form} | origin.options, output=path)
    if origin.members:
        vote = {name: value for name, value in (origin.vote or {}).items() if name in ("min_votes", "weights")}
        options = {name: value for name, value in vote.items() if not isinstance(value, str)} | origin.options
        if origin.merge:
            options["merge"] = origin.merge_file.path if origin.merge_file else "MERGE.toml"
        paths = [member.path for member in origin.members]
        return command_line("tune" if origin.tuned else "ensemble", *paths, **options, output=path)
    run = Path(origin.run).name if origin.run and Path(origin.run).parent == RUNS else origin.run
    path = origin.answer or (path if origin.form == "jsonl" else re.sub(r"\.jsonl$", ".txt", path))
    usual = not source and Path(path) == SUBMISSIONS / f"{run}.txt"
    return command_line("predict", source, run=run, model=origin.model, **origin.options, output=not usual and path)
