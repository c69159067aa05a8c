"""Libraries that only some users need."""

from importlib.util import find_spec

from scorer.problem import Problem


def require_extra(extra: str, module: str) -> None:
    require_package(module, f"the extra from the project's folder: pip install '.[{extra}]'")


def require_package(module: str, how: str = "") -> None:
    if not find_spec(module):
        how = how or f"it: pip install {module}"
        raise Problem(None, None, f"this needs {module}. Install {how}")
