"""From lines to cells. Most lines of natural text have occurred before, so they cost one look-up and no Python code."""

import re
from collections.abc import Callable, Sequence
from sys import intern
from typing import NamedTuple

REMEMBERED_ROWS = 2**18
COUNTED_HEADS = 2_000
# Joins the cells that the CSV library has split.
CELLS = "\x1f"
# The head of a row that may be no token at all: a comment, a header or a document's start. Its tail is the whole line.
ASIDE = "\n\0"
DOCSTART = "-DOCSTART-"
ANY_TAG = r"(?:O|[BIMELSUW]-[^\s|]+)"
SEVERAL_TAGS = re.compile(rf"{ANY_TAG}(?: +{ANY_TAG})+")

# A line's first cell and the rest of it; nothing for a blank line.
Row = tuple[str, ...]


class Block(NamedTuple):
    """The rows of one sentence, with their lines, and what a spreadsheet says of it."""

    heads: tuple[str, ...]
    tails: tuple[str, ...]
    lines: Sequence[int]
    domain: str | None = None
    document: str | None = None


class Rows(dict[str, Row]):
    """Splits lines at `separator`; a space stands for any run of spaces and tabs.

    For a survey, each distinct row goes into `fresh`; but one that is only a new word before a known tail, once many
    rows have been seen, is just counted in `echoes`. `report` is called before those are forgotten.
    """

    __slots__ = "asides", "echoes", "fresh", "header", "report", "separator", "tails"

    def __init__(self, separator: str, header: str = "") -> None:
        self.separator = separator
        self.header = header
        self.asides = () if separator == CELLS else ("#", DOCSTART)
        self.tails: dict[str, str] = {}
        self.fresh: list[Row] = []
        self.echoes: list[str] = []
        self.report: Callable[[], None] | None = None

    def __missing__(self, line: str) -> Row:
        if len(self) >= REMEMBERED_ROWS:
            self.forget()
        head, _, tail = line.partition(self.separator)
        row: Row
        if tail in self.tails and head.isalnum() and head != "O" and line != self.header:
            row = intern(head), self.tails[tail]
            self.echoes.append(row[1])
        elif line.startswith(self.asides) or (line and line == self.header):
            self.fresh.append(row := (ASIDE, line))
        else:
            first, rest = self.parted(line)
            self.fresh.append(row := (intern(first), intern(rest)) if first or rest else ())
            if row and tail and head.isalnum() and len(self) > COUNTED_HEADS:
                self.tails[tail] = row[1]
        self[line] = row
        return row

    def forget(self) -> None:
        if self.report:
            self.report()
        for memory in (self, self.tails, self.fresh, self.echoes):
            memory.clear()

    def parted(self, line: str) -> tuple[str, str]:
        if self.separator != " ":
            head, found, tail = line.rstrip(" \t" + CELLS).partition(self.separator)
            if found or self.separator == CELLS:
                return head.strip(" \t"), tail
        head, _, tail = line.replace("\t", " ").strip(" ").partition(" ")
        return head, tail if self.separator == " " else "\t".join(filter(None, tail.split(" ")))

    def rest(self, tail: str) -> list[str]:
        """The cells after the first. Spaces between tags split them too, unless a header has named the cells."""
        if self.separator == " " or not tail:
            return list(filter(None, tail.split(" ")))
        cells = tail.split(self.separator)
        if " " not in tail:
            return cells
        cells = [cell.strip(" \t") for cell in cells]
        if self.header or self.separator == CELLS:
            return cells
        return [part for cell in cells for part in (cell.split() if SEVERAL_TAGS.fullmatch(cell) else [cell])]

    def cells(self, head: str, tail: str) -> list[str]:
        if head is ASIDE:
            head, tail = self.parted(tail)
        return [head, *self.rest(tail)]
