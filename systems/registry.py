"""Finding a system by name: built in, installed through an entry point, or `module:Class`."""

import sys
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path

from scorer.problem import Problem, choices
from systems.heads.head import Head

GROUP = "nested_ner_harness.systems"
BUILT_IN = {
    "crf": "systems.heads.crf:CrfHead",
    "globalpointer": "systems.heads.globalpointer:GlobalPointerHead",
    "sigmoid": "systems.heads.sigmoid:SigmoidHead",
    "softmax": "systems.heads.softmax:SoftmaxHead",
    "flat": "systems.heads.flat:FlatHead",
    "joint": "systems.heads.joint:JointHead",
}


def installed() -> dict[str, str]:
    """Each system's name and its `module:Class`."""
    return BUILT_IN | {point.name: point.value for point in entry_points(group=GROUP) if point.name not in BUILT_IN}


def head_class(system: str) -> type[Head]:
    """Import a system. Only a name that the user gave may be a `module:Class`: see `Run.load`."""
    known = installed()
    if system not in known and ":" not in system:
        raise Problem(None, None, f"{system} is not a system. {choices(system, known)} Your own is module:Class.")
    if system not in known and str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        found = EntryPoint(system, known.get(system, system), GROUP).load()
    except SyntaxError as error:
        raise Problem(error.filename, error.lineno, f"{error.msg}. Correct the system's code.") from None
    except (ImportError, AttributeError, ValueError) as error:
        message = f"the system {system} cannot be imported: {error}. Write module:Class for a module.py in this folder."
        raise Problem(None, None, message) from None
    if not (isinstance(found, type) and issubclass(found, Head)):
        raise Problem(None, None, f"{system} is not a system. Make it a subclass of systems.heads.head.Head.")
    return found
