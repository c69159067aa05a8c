"""What each column of a whole file holds, in memory that does not grow with the file."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from itertools import chain, islice, pairwise, starmap, zip_longest
from operator import itemgetter

from scorer.formats import bio, limits
from scorer.formats.columns.rows import ANY_TAG, ASIDE, CELLS, HOLE, Block, Rows, line_of

SAMPLE_ROWS = 500
BLOCKS_AT_ONCE = 100
TAILS_AT_ONCE = 20_000
KEPT_VALUES = 2_000
# Stands for all the values that are not kept.
RARE = "\n…"
TAGS = re.compile(rf"(?!.-\d+\Z){ANY_TAG}(?:[ |]+{ANY_TAG})*")
KEYED_TAG = re.compile(r"(?:^|\|)(\w+=)[BISU]-[^\W\d]")
HASH_TOKEN = re.compile(rf"#\S*[ \t]+{ANY_TAG}(?!\S)")
PHRASES = {"NP", "VP", "PP", "ADJP", "ADVP", "SBAR", "PRT", "CONJP", "INTJ", "LST", "UCP", "NC", "VC", "PC", "AP"}


class Values(Counter[str]):
    """One column: how many rows have each value."""

    def share(self, test: Callable[[str], object]) -> float:
        """Return the share of the cells that pass `test`, among those that hold anything."""
        filled = [(value, count) for value, count in self.items() if value not in bio.NO_ANNOTATION]
        return sum(count for value, count in filled if test(value)) / max(sum(count for _, count in filled), 1)

    @property
    def is_blank(self) -> bool:
        return self.keys() <= bio.NO_ANNOTATION

    @property
    def key(self) -> str:
        """The attribute's name that stands before a tag, where the cells are lists of attributes."""
        return next((found[1] for value in self if "=" in value and (found := KEYED_TAG.search(value))), "")

    @property
    def tags(self) -> Counter[str]:
        found, key = Counter[str](), self.key
        for value, count in self.items():
            for tag in bio.FIELD.findall(value):
                if tag.startswith(key):
                    found[tag.removeprefix(key)] += count
        return found

    @property
    def types(self) -> set[str]:
        return {tag[2:] for tag in self.tags if bio.SPELLINGS["B-X"].fullmatch(tag)}

    @property
    def holds_phrases(self) -> bool:
        types = self.types
        return bool(types & {"NP", "VP", "NC"}) and 4 * len(types & PHRASES) >= 3 * len(types)


class Survey:
    """`sample` has the first rows in their order. `padded` counts rows in which `O` fills a place beside other tags.

    A blind file `has_leftover_tags` if a few of its rows still end in `O`. Those cells are left out of the survey.
    """

    def __init__(self, rows: Rows, blocks: Iterable[Block]) -> None:
        self.rows = rows
        self.columns = [Values() for _ in range(rows.lead + 1)]
        self.widths: Counter[int] = Counter()
        self.padded = 0
        self.has_row_of_os = self.has_asides = False
        self.sample: list[list[str]] = []
        self.blocks = 0
        tails, blocks = Counter[str](), iter(blocks)
        while some := list(islice(blocks, BLOCKS_AT_ONCE)):
            self.blocks += len(some)
            pairs = (pair for block in some for pair in zip(*block[:2], strict=True) if pair[0] is not ASIDE)
            self.sample += starmap(rows.cells, islice(pairs, SAMPLE_ROWS - len(self.sample)))
            if RARE not in self.columns[rows.lead]:  # once they are known to be words, they need no counting
                self.columns[rows.lead].update(head for block in some for head in block[0] if head not in ("", ASIDE))
                self._prune()
            tails.update(chain.from_iterable(map(itemgetter(1), some)))
            if len(tails) > TAILS_AT_ONCE:
                self._add(tails)
                tails.clear()
        self._add(tails)
        self.has_leftover_tags = self._has_leftover_tags()
        if self.has_leftover_tags:
            self._forget_columns_from(self.width)

    def _has_leftover_tags(self) -> bool:
        usual, further = self.columns[: self.width], self.columns[self.width :]
        values = {value for column in further for value in column}
        is_blind = not any(column.share(TAGS.fullmatch) >= 0.5 or column.key for column in usual)
        return is_blind and values - bio.NO_ANNOTATION == {"O"}

    def _forget_columns_from(self, width: int) -> None:
        del self.columns[width:]
        self.sample = [cells[:width] for cells in self.sample]
        for wider in [size for size in self.widths if size > width]:
            self.widths[width] += self.widths.pop(wider)

    def without_leftover_tags(self, cells: list[str]) -> list[str]:
        return cells[: self.width] if self.has_leftover_tags else cells

    def _add(self, tails: Counter[str]) -> None:
        by_count = defaultdict(list)
        for tail, count in tails.items():
            if tail.startswith(ASIDE):
                self.has_asides = True
                if not HASH_TOKEN.match(line_of(tail)):
                    continue
                head, tail = self.rows.parted(line_of(tail))
                self.columns[self.rows.lead][head] += count
            by_count[count].append(tail.split(CELLS, limits.TAGS_PER_TOKEN + 2))
        for count, alike in by_count.items():
            self._count(alike, count)
        self._prune()

    def _prune(self) -> None:
        for at, column in enumerate(self.columns):
            if len(column) > KEPT_VALUES:
                self.columns[at] = _pruned(column)

    def _count(self, rows: list[list[str]], weight: int) -> None:
        """Count a column at a time, which leaves the loops over rows to C."""
        self.widths.update({size: count * weight for size, count in Counter(map(len, rows)).items()})
        for at, cells in enumerate(zip_longest(*rows, fillvalue=HOLE)):
            if at == len(self.columns):
                self.columns.append(Values())
            values = Counter(cells)
            del values[HOLE]
            self.columns[at].update({cell: n * weight for cell, n in values.items()})
        for (before, last), count in Counter(tuple(cells[-2:]) for cells in rows if len(cells) > 2).items():
            if (before == "O" and last != "O") or (last == "O" and TAGS.fullmatch(before)):
                self.padded += count * weight
                self.has_row_of_os |= before == last

    @property
    def width(self) -> int:
        """The number of cells that most rows have."""
        return max(self.widths, key=lambda width: (self.widths[width], width), default=1)

    def opening(self, column: int) -> list[str]:
        return [cells[column] for cells in self.sample if column < len(cells)]

    def counts_rows(self, column: int) -> bool:
        """Return whether a column numbers the tokens."""
        numbers = [int(value) for value in self.opening(column) if value.isdecimal() and len(value) < 12]
        steps = [after == before + 1 for before, after in pairwise(numbers) if after > 1]
        return 2 * len(numbers) > len(self.sample) and (2 * sum(steps) > len(steps) if steps else set(numbers) == {1})

    def is_bookkeeping(self, column: int) -> bool:
        """Return whether a column holds numbers, offsets, or a name that stays the same from row to row."""
        values = self.opening(column)
        repeats = sum(before == after for before, after in pairwise(values))
        numbers = sum(any(map(str.isdigit, value)) for value in values)
        lasting = len(values) > 3 and 10 * max(repeats, numbers) >= 7 * len(values)
        return lasting or self.counts_rows(column) or all(map(str.isdecimal, values))


def _pruned(column: Values) -> Values:
    """Rare words are counted as one. Whatever could be a tag stays, unless the column is plainly words."""
    kept = Values(dict(islice(column.items(), KEPT_VALUES // 2)))
    if kept.share(TAGS.fullmatch) >= 0.1:
        kept = Values({value: count for value, count in column.items() if value in kept or TAGS.fullmatch(value)})
    kept[RARE] += column.total() - kept.total()
    return Values(+kept)
