"""Write a page's real output into it: python -m tests.manual.refresh docs/PAGE.md DEMO

DEMO is a folder in which `harness demo` has finished. The page runs in a copy of it.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.manual.pages import OMITTED, copy_of_demo, follow, masked


def excerpt(shown: list[str], printed: list[str]) -> list[str]:
    """Return all that was printed or, where the page leaves lines out, the printed version of each line that it has."""
    if OMITTED not in shown:
        return printed
    left, lines = list(printed), []
    for line in shown:
        same = [other for other in left if masked(other) == masked(line)]
        if line and same:
            line = line if line in same else same[0]
            left.remove(line)
        elif line and line != OMITTED:
            print(f"No longer printed, so change it by hand: {line}", file=sys.stderr)
        lines.append(line)
    return lines


def refresh(page: Path, demo: Path) -> None:
    text = page.read_text("utf-8")
    outputs = []
    with TemporaryDirectory() as parent:
        for command, printed in follow(text, copy_of_demo(demo, Path(parent))):
            print(f"$ {command.line}", *printed, sep="\n", flush=True)
            outputs.append((command, excerpt(command.shown, printed)))
    for command, lines in reversed(outputs):
        text = text[: command.start] + "".join(f"{line}\n" for line in lines) + text[command.end :]
    page.write_text(text, "utf-8")


if __name__ == "__main__":
    refresh(*map(Path, sys.argv[1:]))
