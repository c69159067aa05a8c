"""From lines to cells. Most lines of natural text have occurred before, so they cost one look-up and no Python code.

A row is kept as its head, which is the cell with the words, and its tail, which is all the rest. Few tails are
distinct, so they are what is surveyed and parsed.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from itertools import zip_longest
from sys import intern
from typing import NamedTuple

REMEMBERED_ROWS = 2**18
COUNTED_HEADS = 2_000
# Joins the cells that the CSV library has split, and those of a tail.
CELLS = "\x1f"
# The head's place in a tail.
HOLE = "\n"
# The head of a row that may be no token at all: a comment, a header or a document's start. Its tail is the whole line.
ASIDE = "\n\0"
DOCSTART = "-DOCSTART-"
ANY_TAG = r"(?:O|[BIMELSUW]-[^\s|]+)"
SEVERAL_TAGS = re.compile(rf"{ANY_TAG}(?: +{ANY_TAG})+")

# A head and a tail; nothing for a blank line.
Row = tuple[str, ...]


class Block(NamedTuple):
    """The rows of one sentence, with their lines, and what a spreadsheet says of it."""

    heads: tuple[str, ...]
    tails: tuple[str, ...]
    lines: Sequence[int]
    domain: str | None = None
    document: str | None = None


class Rows(dict[str, Row]):
    """Splits lines at `separator`; a space stands for any run of spaces and tabs. The head is cell `lead`.

    For a survey, each distinct row goes into `fresh`; but one that is only a new word with a known tail, once many
    rows have been seen, leaves just that tail in `echoes`. `report` is called before those are forgotten.
    """

    __slots__ = "asides", "echoes", "fresh", "header", "lead", "report", "separator", "tails"

    def __init__(self, separator: str, header: str = "", opening: Iterable[str] = ()) -> None:
        self.separator = separator
        self.header = header
        self.asides = () if separator == CELLS else ("#", DOCSTART)
        self.tails: dict[str, str] = {}
        self.fresh: list[Row] = []
        self.echoes: list[str] = []
        self.report: Callable[[], None] | None = None
        # Only the speed depends on this choice.
        columns = zip_longest(*(self.split(line)[:8] for line in opening), fillvalue="")
        words = [len(set(filter(str.isalpha, column))) for column in columns]
        self.lead = words.index(max(words)) if max(words, default=0) > 2 else 0

    def __missing__(self, line: str) -> Row:
        if len(self) >= REMEMBERED_ROWS:
            self.forget()
        parts = line.split(self.separator, self.lead + 1)
        head = pattern = ""
        if len(parts) > self.lead + 1 and parts[self.lead].isalnum():
            head, parts[self.lead] = parts[self.lead], HOLE
            pattern = self.separator.join(parts)
        row: Row
        if pattern in self.tails and head != "O" and line != self.header:
            row = intern(head), self.tails[pattern]
            self.echoes.append(row[1])
        elif line.startswith(self.asides) or (line and line == self.header):
            self.fresh.append(row := (ASIDE, line))
        else:
            self.fresh.append(row := self.parted(line))
            if head and len(self) > COUNTED_HEADS and row[1].split(CELLS) == self.split(pattern):
                self.tails[pattern] = row[1]
        self[line] = row
        return row

    def forget(self) -> None:
        if self.report:
            self.report()
        for memory in (self, self.tails, self.fresh, self.echoes):
            memory.clear()

    def split(self, line: str) -> list[str]:
        """Between tabs, a space belongs to its cell; but it parts tags, unless a header has named the cells."""
        line = line.rstrip(" \t" + CELLS * (self.separator == CELLS))
        if self.separator == " " or (self.separator == "\t" and "\t" not in line):
            return list(filter(None, line.replace("\t", " ").split(" ")))
        cells = [cell.strip(" \t") for cell in line.split(self.separator)] if line else []
        if self.header or self.separator == CELLS or " " not in line:
            return cells
        return [cells[0], *(tag for c in cells[1:] for tag in (c.split() if SEVERAL_TAGS.fullmatch(c) else [c]))]

    def parted(self, line: str) -> Row:
        if not (cells := self.split(line)):
            return ()
        head = ""
        if self.lead < len(cells) and cells[self.lead]:
            head, cells[self.lead] = cells[self.lead], HOLE
        return intern(head), intern(CELLS.join(cells))

    def cells(self, head: str, tail: str) -> list[str]:
        if head is ASIDE:
            return self.split(tail)
        cells = tail.split(CELLS)
        return [head if cell == HOLE else cell for cell in cells] if head else cells
