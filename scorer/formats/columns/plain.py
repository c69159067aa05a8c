"""Column files as CoNLL has them: spaces or tabs between the cells, and a blank line between sentences."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from scorer.formats import limits
from scorer.formats.columns.model import TOKEN_NAME, is_tag_name
from scorer.formats.columns.rows import BATCH_ROWS, DOCSTART, Block, Rows
from scorer.formats.columns.survey import TAGS, Survey
from scorer.formats.columns.table import Table
from scorer.formats.options import Options
from scorer.formats.sources import Source

GOLD_BESIDE_PREDICTION = re.compile(r"\s*(Token)\s+(Gold Tags?)\s+(Predicted Tags?)\s*", re.I)
COLUMNS_COMMENT = re.compile(r"#\s*global\.columns\s*=(.*)")
OTHER_NAME = re.compile(r"id|index|idx|no|[ux]?pos|lemma|chunk|misc|gold|pred.*|true|.*_id", re.I)


class ColumnFile(Table):
    family = "columns"

    def __init__(self, source: Source, options: Options, opening: Sequence[str]) -> None:
        super().__init__(source, options)
        self.opening = opening
        content = [line for line in opening if line.strip(" \t") and not line.startswith(("#", DOCSTART))]
        self.rows = Rows(_separator(content or opening), opening=content)
        if content and (names := self._header(content[0])):
            self.names, self.header_line = names, opening.index(content[0]) + 1
            self.rows = Rows(_separator(content[1:]), content[0], content[1:])
        for declared in filter(None, map(COLUMNS_COMMENT.match, opening)):
            self.names = tuple(declared[1].split())

    def _header(self, line: str) -> tuple[str, ...]:
        """The names in a line that has no tag, and a word that only a header would put beside the other cells."""
        if released := GOLD_BESIDE_PREDICTION.fullmatch(line):
            return released.groups()
        cells = self.rows.split(line)
        named = self.options.named
        wanted = {name.casefold() for name in (named.token, *named.tags, *named.sides) if isinstance(name, str)}
        known = [c for c in cells if TOKEN_NAME.fullmatch(c) or is_tag_name(c) or OTHER_NAME.fullmatch(c)]
        is_header = len(known) > 1 or (len(cells) == 2 and is_tag_name(cells[-1]))
        is_header = is_header or not wanted.isdisjoint(map(str.casefold, cells))
        return tuple(cells) if is_header and len(cells) > 1 and not any(map(TAGS.fullmatch, cells)) else ()

    def looks_like_prose(self) -> bool:
        rows = Rows(self.rows.separator, self.rows.header)
        return not self.names and Survey(rows, self._blocks_of(rows, self.opening)).looks_like_prose()

    def has_tags(self) -> bool:
        last = [fields[-1] for line in self.opening if (fields := line.split())]
        return 2 * sum(bool(TAGS.fullmatch(field)) for field in last) > len(last)

    def blocks(self) -> Iterator[Block]:
        return self._blocks_of(self.rows, self.source.lines(self.options.encoding))

    def _blocks_of(self, rows: Rows, lines: Iterable[str]) -> Iterator[Block]:
        lines, number = chain(lines, [""]), 1
        heads: tuple[str, ...] = ()
        tails: tuple[str, ...] = ()
        while batch := list(islice(lines, BATCH_ROWS)):
            new_heads, new_tails, blanks = rows.batch(batch)
            ends = [len(heads) + at for at in blanks]
            heads, tails, start = heads + tuple(new_heads), tails + tuple(new_tails), 0
            if (ends[0] if ends else len(heads)) > limits.SENTENCE_TOKENS:
                raise limits.too_long(self.source.name, number + limits.SENTENCE_TOKENS)
            for end in ends:
                if end > start:
                    yield heads[start:end], tails[start:end], range(number + start, number + end), None, None
                start = end + 1
            heads, tails, number = heads[start:], tails[start:], number + start

    def places(self, line: str) -> tuple[list[tuple[int, int]], str]:
        places, end = list[tuple[int, int]](), 0
        for cell in self.rows.split(line.rstrip("\r\n")):
            start = line.index(cell, end) if cell or not places else line.index("\t", end) + 1
            end = start + len(cell)
            places.append((start, end))
        return places, "\t" if self.survey.width == 1 else self.rows.separator


def _separator(lines: Sequence[str]) -> str:
    """A tab, where it parts most rows' cells. `paste` also puts one after several cells that spaces part."""
    rows = [row for line in lines if (row := line.strip(" \t"))]
    firsts = [row.partition("\t")[0].strip() for row in rows if "\t" in row]
    pasted = (
        len(firsts) > 3
        and all(" " in first for first in firsts)
        and any(TAGS.fullmatch(r.split()[-1]) for r in rows if r.split())
    )
    return "\t" if firsts and 2 * len(firsts) >= len(rows) and not pasted else " "
