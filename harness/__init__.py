"""What a user touches: the `Project`, the commands around it, tables, the report and the demo."""

import sys
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path


class Siblings:
    """Organisers ship a scorer.py, and Python looks in the working folder first. Ours are the packages beside this."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, [str(Path(__file__).parents[1])]) if name in ("scorer", "systems") else None


sys.meta_path.insert(0, Siblings)

from harness.project import Project  # noqa: E402 (it imports them)

__all__ = ["Project"]
