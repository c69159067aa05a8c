"""A step's verb and arguments as the command that a user would type."""

import json
import shlex
from typing import Any

# Each of these is a command's positional argument, and each of those is a flag that is repeated for several values.
POSITIONAL = ("source", "names", "file")
REPEATED = ("train", "self_train")
FLAGS = {"output": "-o", "settings": "--set"}


def command_line(verb: str, *words: str, **arguments: Any) -> str:
    """`arguments` have the names that the `Project` method gives them."""
    typed = [word for name, value in arguments.items() for word in _words(name, value)]
    return shlex.join(["harness", verb, *words, *typed])


def _words(name: str, value: Any) -> list[str]:
    flag = FLAGS.get(name, "--" + name.replace("_", "-"))
    if name == "raw" and value is False:
        return ["--tokenised"]
    if value is None or value is False:
        return []
    if value is True:
        return [flag]
    if isinstance(value, dict):
        return [word for key, inner in value.items() for word in (flag, f"{key}={_text(inner)}")]
    values = [_text(item) for item in value] if isinstance(value, list | tuple) else [_text(value)]
    if name in POSITIONAL:
        return values
    if name in REPEATED:
        return [word for item in values for word in (flag, item)]
    return [flag, ",".join(values)] if values else []


def _text(value: Any) -> str:
    if value is None:
        return "null"
    if isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False)
    return str(value).lower() if isinstance(value, bool) else str(value)
