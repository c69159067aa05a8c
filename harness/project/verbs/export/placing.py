"""Putting an export in its place whole. It replaces only an earlier export to which nothing has been added."""

import logging
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from harness.project.files.outputs import ELSEWHERE, protect
from harness.project.files.workspace import Workspace, run_name
from scorer import Problem
from scorer.formats.atomic import rename
from systems.runs.checksums import checksums_of_all
from systems.runs.step import fingerprint_of

log = logging.getLogger(__name__)
EXPORTS = Path("exports")
CARD = "README.md"
# The card's last line has the fingerprint of the whole folder, by which a later export sees that nobody has changed it.
SEAL = "\n<!-- nested-ner-harness export {} -->\n"
SEALED = re.compile("(?s)(?P<card>.*)" + SEAL.format("(?P<seal>[0-9a-f]{64})"))


def target_of(space: Workspace, output: str | None, name: str, inputs: Iterable[str]) -> Path:
    """Return where the export of this name goes, or refuse at once what is in the way."""
    output = output or str(EXPORTS / run_name(name))
    protect(space, output, inputs)
    _require_replaceable(space.path(output))
    return space.path(output)


@contextmanager
def whole_folder(target: Path) -> Iterator[Path]:
    """Yield the path of a new folder, which takes the target's place only if the block ends well."""
    place = target.resolve()
    nearest = next(parent for parent in place.parents if parent.is_dir())
    with TemporaryDirectory(dir=nearest, prefix=f".{place.name}.") as scratch:
        new, old = Path(scratch, "export"), Path(scratch, "old")
        yield new
        _require_replaceable(target)
        place.parent.mkdir(parents=True, exist_ok=True)
        if place.exists():
            rename(place, old)
        try:
            rename(new, place)
        finally:
            if old.exists() and not place.exists():
                rename(old, place)
        if (old / CARD).exists():
            log.info("Replaced the earlier export in %s.", target)


def write_card(folder: Path, card: str) -> None:
    """Write the card, once every other file is in the folder."""
    (folder / CARD).write_bytes((card + SEAL.format(_seal(folder, card))).encode())


def _seal(folder: Path, card: str) -> str:
    return fingerprint_of(checksums_of_all(folder) | {CARD: card})


def _require_replaceable(target: Path) -> None:
    if not target.exists() or (target.is_dir() and not any(target.iterdir())):
        return
    card = target / CARD
    sealed = SEALED.fullmatch(card.read_text("utf-8", "replace")) if card.is_file() else None
    if not sealed or sealed["seal"] != _seal(target, sealed["card"]):
        message = "exists already, and would be lost. Only an export that nobody has changed is replaced."
        raise Problem(target, None, f"{message} {ELSEWHERE}")
