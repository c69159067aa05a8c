"""Libraries that only some users need."""

from importlib.util import find_spec

from scorer.problem import Problem


def require_extra(extra: str, *modules: str) -> None:
    for module in modules:
        if not find_spec(module):
            message = f"this needs {module}. Install the extra from the project's folder: pip install '.[{extra}]'"
            raise Problem(None, None, message)
