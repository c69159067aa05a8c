"""Putting an export in its place whole. It replaces nothing, since an export may be the last copy of its models."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from harness.project.files.outputs import ELSEWHERE, protect
from harness.project.files.workspace import Workspace, run_name
from scorer import Problem
from scorer.formats.atomic import rename

EXPORTS = Path("exports")
CARD = "README.md"


def target_of(space: Workspace, output: str | None, name: str, inputs: Iterable[str]) -> Path:
    """Return where the export of this name goes, or refuse at once what is in the way."""
    output = output or str(EXPORTS / run_name(name))
    protect(space, output, inputs)
    _require_free(space.path(output))
    return space.path(output)


@contextmanager
def whole_folder(target: Path) -> Iterator[Path]:
    """Yield the path of a new folder, which takes the target's place only if the block ends well."""
    place = target.resolve()
    nearest = next(parent for parent in place.parents if parent.is_dir())
    with TemporaryDirectory(dir=nearest, prefix=f".{place.name}.") as scratch:
        yield (new := Path(scratch, "export"))
        _require_free(target)
        place.parent.mkdir(parents=True, exist_ok=True)
        shutil.rmtree(place, ignore_errors=True)  # it is empty
        rename(new, place)


def write_card(folder: Path, card: str) -> None:
    (folder / CARD).write_bytes(card.encode())


def _require_free(target: Path) -> None:
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise Problem(target, None, f"exists already, and would be lost. {ELSEWHERE}")
