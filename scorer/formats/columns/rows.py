"""From lines to cells, a batch at a time, so that the loops over lines run in C.

A row is kept as its head, which is the cell with the words, and its tail, which is all the rest. Few tails are
distinct, so they are what is surveyed and parsed.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import compress, count, repeat, zip_longest
from operator import itemgetter, not_
from sys import intern

BATCH_ROWS = 1_000
REMEMBERED_ROWS = 2**16
# Equal words share one string while they are among this many. A table of all words would be too slow to look into.
SHARED_WORDS = 2**13
# Joins the cells that the CSV library has split, and those of a tail.
CELLS = "\x1f"
# The head's place in a tail.
HOLE = "\n"
# The head of a row that may be no token: a comment, a header or a document's start. Its tail is this and its line.
ASIDE = "\n\0"
DOCSTART = "-DOCSTART-"
ANY_TAG = r"(?:O|[BIMELSUW]-[^\s|]+)"
SEVERAL_TAGS = re.compile(rf"{ANY_TAG}(?: +{ANY_TAG})+")
# Among heads that line ends part: what may be an aside, and blanks, which may part further cells.
ODD_MARKS = "\n#", "\n" + DOCSTART, " ", "\t"

# A sentence's heads, tails and lines, and the domain and document that a spreadsheet states.
Block = tuple[tuple[str, ...], tuple[str, ...], Sequence[int], str | None, str | None]


class Rows(dict[str | tuple[str, ...], str]):
    """Splits lines at `separator`; a space stands for any run of spaces and tabs. The head is cell `lead`.

    It maps what stands around a head to the tail, or to "" where the whole line must be looked at.
    """

    def __init__(self, separator: str, header: str = "", opening: Iterable[str] = ()) -> None:
        self.separator = separator
        self.header = header
        self.asides = () if separator == CELLS else ("#", DOCSTART)
        self.words: dict[str, str] = {}
        self.row = lru_cache(SHARED_WORDS)(self._row)
        # Only the speed depends on this choice.
        columns = zip_longest(*(self.split(line)[:8] for line in opening), fillvalue="")
        words = [len(set(filter(str.isalpha, column))) for column in columns]
        self.lead = words.index(max(words)) if max(words, default=0) > 2 else 0

    def __missing__(self, around: str | tuple[str, ...]) -> str:
        if len(self) >= REMEMBERED_ROWS:
            self.clear()
        *before, after = [around] if isinstance(around, str) else around
        pattern = self.separator.join([*before, HOLE, after])
        cells = self.split(pattern)
        is_plain = len(cells) > self.lead + 1 and cells[self.lead] == HOLE and not pattern.startswith(self.asides)
        tail = self[around] = intern(CELLS.join(cells)) if is_plain else ""
        return tail

    def batch(self, lines: list[str]) -> tuple[list[str], list[str], list[int]]:
        """Return the lines' heads and tails, and the positions of the blank lines, whose tails are empty."""
        columns, rest = [], iter(lines)
        for _ in range(self.lead + 1):
            parts = list(map(str.partition, rest, repeat(self.separator)))
            columns.append(list(map(itemgetter(0), parts)))
            rest = map(itemgetter(2), parts)
        headers = compress(count(), map(self.header.__eq__, lines)) if self.header else ()
        return self.assembled(columns, rest, lines.__getitem__, headers)

    def assembled(
        self,
        leading: Sequence[Sequence[str]],
        rest: Iterable[str],
        line: Callable[[int], str],
        unusual: Iterable[int] = (),
    ) -> tuple[list[str], list[str], list[int]]:
        """Return heads, tails and blank lines, given the columns up to the head's and the rest of each line."""
        *columns, words = leading
        if len(self.words) > SHARED_WORDS:
            self.words.clear()
        heads = list(map(self.words.setdefault, words, words))
        tails = list(map(self.__getitem__, zip(*columns, rest, strict=True) if columns else rest))
        odd = {*_empty(tails), *_odd_heads(heads), *unusual}
        if heads.count("") > sum(not heads[at] for at in odd):
            odd.update(_empty(heads))
        for at in odd:
            heads[at], tails[at] = self.row(line(at))
        return heads, tails, sorted(at for at in odd if not tails[at])

    def _row(self, line: str) -> tuple[str, str]:
        return (ASIDE, ASIDE + line) if line.startswith(self.asides) or line == self.header != "" else self.parted(line)

    def split(self, line: str) -> list[str]:
        """Between tabs, a space belongs to its cell; but it parts tags, unless a header has named the cells."""
        line = line.rstrip(" \t" + CELLS if self.separator == CELLS else " \t")
        if self.separator == " " or (self.separator == "\t" and "\t" not in line):
            return list(filter(None, line.replace("\t", " ").split(" ")))
        cells = [cell.strip(" \t") for cell in line.split(self.separator)] if line else []
        if self.header or self.separator == CELLS or " " not in line:
            return cells
        return [cells[0], *(tag for c in cells[1:] for tag in (c.split() if SEVERAL_TAGS.fullmatch(c) else [c]))]

    def parted(self, line: str) -> tuple[str, str]:
        """Return the head and tail of a token's row. If the head's cell is empty, the tail has no hole."""
        cells, head = self.split(line), ""
        if self.lead < len(cells) and cells[self.lead]:
            head, cells[self.lead] = cells[self.lead], HOLE
        return head, intern(CELLS.join(cells))

    def cells(self, head: str, tail: str) -> list[str]:
        if head is ASIDE:
            return self.split(line_of(tail))
        return [head if cell == HOLE else cell for cell in tail.split(CELLS)]


def line_of(aside: str) -> str:
    return aside.removeprefix(ASIDE)


def _empty(cells: Iterable[str]) -> Iterator[int]:
    """Return the positions of the empty cells."""
    return compress(count(), map(not_, cells))


def _odd_heads(heads: list[str]) -> Iterator[int]:
    text = "\n".join(["", *heads, ""])
    for mark in ODD_MARKS:
        at, done = -1, 0
        while (found := text.find(mark, done)) >= 0:
            at, done = at + text.count("\n", done, found + 1), found + 1
            yield at
