"""Finding a system by name: built in, installed through an entry point, or `module:Class`."""

import sys
import zlib
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from scorer import Corpus
from scorer.corpus import KindName
from scorer.problem import Problem, choices
from systems.heads.system import HeadSystem
from systems.system import System

GROUP = "nested_ner_harness.systems"
# None of these modules imports torch, which takes seconds, until it fits or loads.
BUILT_IN = {
    "crf": "systems.heads.built_in:crf",
    "globalpointer": "systems.heads.built_in:globalpointer",
    "hybrid": "systems.heads.built_in:hybrid",
    "sigmoid": "systems.heads.built_in:sigmoid",
    "softmax": "systems.heads.built_in:softmax",
    "flat": "systems.heads.built_in:flat",
    "joint": "systems.heads.built_in:joint",
    "released": "systems.heads.built_in:Released",
    "marker": "systems.relations.marker:Marker",
    "packed": "systems.relations.marker:Packed",
    "lora": "systems.language.lora:Lora",
    "prompt": "systems.language.prompt:Prompt",
}


def installed() -> dict[str, str]:
    """Return each system's name and its `module:Class`."""
    return BUILT_IN | {point.name: point.value for point in entry_points(group=GROUP) if point.name not in BUILT_IN}


def find(name: str, base: Path = Path()) -> System:
    """Return the system of this name. The module of a `module:Class` may be in the folder `base`.

    That imports the module, so such a name must come from the user, and never from a manifest alone.
    """
    found = system_class(name, base)
    if isinstance(found, System):
        return found
    if isinstance(found, type):
        if all(hasattr(found, part) for part in ("Settings", "fit", "load")):
            if not issubclass(found, System):  # a user's class gets the defaults of all that it leaves out
                found = type(found.__name__, (found, System), {})
            return found()
        from systems.heads.head import Head

        if issubclass(found, Head):
            return HeadSystem(found, found.Settings)
    message = f"{name} is not a system. Subclass systems.heads.head.Head, or give it Settings, fit and load."
    raise Problem(None, None, message)


def built_in_settings(family: type[System] = System) -> set[str]:
    """Return the name of every setting that some built-in system of this family has."""
    systems = [system for system in map(find, BUILT_IN) if isinstance(system, family)]
    return {setting for system in systems for setting in system.Settings.__struct_fields__}


def require_kind(name: str, system: System, data: Corpus, learn: KindName | None = None) -> None:
    """Documents that have relations serve either kind of system."""
    if learn and learn not in system.kinds:
        others = ", ".join(other for other in BUILT_IN if learn in find(other).kinds)
        raise Problem(None, None, f"{name} does not learn {learn}. These do: {others}.")
    if learn == "entities" and data.kind == "relations":
        raise Problem(data.path, None, "is a file of pairs, from which no entities can be learnt. Give documents.")
    if data.kind not in system.kinds and not data.relation_labels:
        others = ", ".join(other for other in BUILT_IN if data.kind in find(other).kinds)
        message = f"is a file of {data.kind}, which {name} does not learn. These do: {others}."
        if data.kind == "entities":
            message += " If it has relations too, list their labels as `relations` in the task file."
        raise Problem(data.path, None, message)


def system_class(name: str, base: Path = Path()) -> Any:
    """Import what the name stands for, which is a system, its class, or a head's class."""
    known = BUILT_IN if name in BUILT_IN or ":" in name else installed()  # searching the packages takes time
    if name not in known and ":" not in name:
        raise Problem(None, None, f"{name} is not a system. {choices(name, known)} Your own is module:Class.")
    module, _, attribute = name.partition(":")
    if name not in known and str(base.resolve()) not in sys.path:
        sys.path.append(str(base.resolve()))
    try:
        file = base / f"{module}.py"
        if name not in known and file.is_file():
            return getattr(_own_module(file.resolve(), file.read_bytes()), attribute)
        return EntryPoint(name, known.get(name, name), GROUP).load()
    except SyntaxError as error:
        raise Problem(error.filename, error.lineno, f"{error.msg}. Correct the system's code.") from None
    except (ImportError, AttributeError, ValueError) as error:
        message = f"the system {name} cannot be imported: {error}. Write module:Class for a module.py in this folder."
        raise Problem(None, None, message) from None


@cache
def _own_module(file: Path, code: bytes) -> ModuleType:
    """Import a user's file under a unique name, since two folders in one process may each have an idea.py."""
    spec = spec_from_file_location(f"{file.stem}_{zlib.crc32(bytes(file) + code):x}", file)
    assert spec
    module = sys.modules[spec.name] = module_from_spec(spec)
    exec(compile(code, file, "exec"), vars(module))
    return module
