"""Finding a system by name: built in, installed through an entry point, or `module:Class`."""

import sys
import zlib
from functools import cache, partial
from importlib.metadata import EntryPoint, entry_points
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from scorer import Corpus
from scorer.problem import Problem, choices
from systems.heads.system import HeadSystem
from systems.settings import HybridSettings, Settings
from systems.system import System

GROUP = "nested_ner_harness.systems"
HEADS = {
    "crf": "systems.heads.crf:CrfHead",
    "globalpointer": "systems.heads.globalpointer:GlobalPointerHead",
    "hybrid": "systems.heads.hybrid:HybridHead",
    "sigmoid": "systems.heads.sigmoid:SigmoidHead",
    "softmax": "systems.heads.softmax:SoftmaxHead",
    "flat": "systems.heads.flat:FlatHead",
    "joint": "systems.heads.joint:JointHead",
}
# These import torch only to fit or to load.
FAMILIES = {
    "marker": "systems.relations.marker:Marker",
    "lora": "systems.language.lora:Lora",
    "prompt": "systems.language.prompt:Prompt",
}
BUILT_IN = HEADS | {"released": "systems.heads.released:Released"} | FAMILIES


def installed() -> dict[str, str]:
    """Each system's name and its `module:Class`."""
    return BUILT_IN | {point.name: point.value for point in entry_points(group=GROUP) if point.name not in BUILT_IN}


def find(name: str, base: Path = Path()) -> System:
    """Only a name that the user gave may be a `module:Class`, whose module may be in the folder `base`."""
    if name in HEADS:  # torch takes seconds to import, and their settings are checked without it
        return HeadSystem(partial(system_class, name), HybridSettings if name == "hybrid" else Settings)
    found = system_class(name, base)
    if isinstance(found, type) and all(hasattr(found, part) for part in ("Settings", "fit", "load")):
        return found()
    from systems.heads.head import Head

    if isinstance(found, type) and issubclass(found, Head):
        return HeadSystem(lambda: found, found.Settings)
    message = f"{name} is not a system. Subclass systems.heads.head.Head, or give it Settings, fit and load."
    raise Problem(None, None, message)


def built_in_defaults(name: str) -> Any:
    """The settings that a system starts from. For one from elsewhere, the heads'."""
    return find(name).Settings() if name in FAMILIES else Settings()


def built_in_settings() -> set[str]:
    return {setting for name in ("crf", *FAMILIES) for setting in find(name).Settings.__struct_fields__}


def require_kind(name: str, system: System, data: Corpus) -> None:
    def suits(candidate: System) -> bool:
        return data.kind in getattr(candidate, "kinds", ("entities",))

    if not suits(system):
        others = ", ".join(other for other in (*HEADS, *FAMILIES) if suits(find(other)))
        raise Problem(data.path, None, f"is a file of {data.kind}, which {name} does not learn. These do: {others}.")


def system_class(name: str, base: Path = Path()) -> Any:
    known = installed()
    if name not in known and ":" not in name:
        raise Problem(None, None, f"{name} is not a system. {choices(name, known)} Your own is module:Class.")
    module, _, attribute = name.partition(":")
    if name not in known and str(base.resolve()) not in sys.path:
        sys.path.append(str(base.resolve()))
    try:
        if name not in known and (file := base / f"{module}.py").is_file():
            return getattr(_own_module(file.resolve(), file.read_bytes()), attribute)
        return EntryPoint(name, known.get(name, name), GROUP).load()
    except SyntaxError as error:
        raise Problem(error.filename, error.lineno, f"{error.msg}. Correct the system's code.") from None
    except (ImportError, AttributeError, ValueError) as error:
        message = f"the system {name} cannot be imported: {error}. Write module:Class for a module.py in this folder."
        raise Problem(None, None, message) from None


@cache
def _own_module(file: Path, code: bytes) -> ModuleType:
    """Under a name of its own, since two folders in one process may each have an idea.py."""
    spec = spec_from_file_location(f"{file.stem}_{zlib.crc32(bytes(file) + code):x}", file)
    assert spec
    module = sys.modules[spec.name] = module_from_spec(spec)
    exec(compile(code, file, "exec"), vars(module))
    return module
