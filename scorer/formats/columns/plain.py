"""Column files as CoNLL has them: spaces or tabs between the cells, and a blank line between sentences."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from scorer.formats import limits
from scorer.formats.answers import Answers
from scorer.formats.columns.filling import Filling
from scorer.formats.columns.model import TOKEN_NAME, is_tag_name
from scorer.formats.columns.prose import looks_like_prose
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
        """Return the column names if the line is a header: it has no tag, and has words that name columns."""
        if released := GOLD_BESIDE_PREDICTION.fullmatch(line):
            return released.groups()
        cells = self.rows.split(line)
        names_columns = sum(map(_is_usual_name, cells)) > 1 or (len(cells) == 2 and is_tag_name(cells[-1]))
        is_header = names_columns or self._has_a_named_column(cells)
        return tuple(cells) if is_header and len(cells) > 1 and not any(map(TAGS.fullmatch, cells)) else ()

    def _has_a_named_column(self, cells: Sequence[str]) -> bool:
        named = self.options.named
        wanted = {name.casefold() for name in (named.token, *named.tags, *named.sides) if isinstance(name, str)}
        return any(cell.casefold() in wanted for cell in cells)

    def looks_like_prose(self) -> bool:
        if self.names and not self._header_may_be_a_sentence():
            return False
        rows = Rows(self.rows.separator, self.rows.header)
        return looks_like_prose(Survey(rows, self._blocks_of(rows, self.opening)))

    def _header_may_be_a_sentence(self) -> bool:
        """A sentence such as "No word was said" has two words that could name columns."""
        if not self.rows.header or "\t" in self.rows.header or self._has_a_named_column(self.names):
            return False
        return not all(map(_is_usual_name, self.names))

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

    def filled(self, answers: Answers) -> Iterator[bytes]:
        return Filling(self, answers).encoded()

    def places(self, line: str) -> tuple[list[tuple[int, int]], str]:
        places, end = list[tuple[int, int]](), 0
        for cell in self.rows.split(line.rstrip("\r\n")):
            start = line.index(cell, end) if cell or not places else line.index("\t", end) + 1
            end = start + len(cell)
            places.append((start, end))
        return places, "\t" if self.survey.width == 1 else self.rows.separator


def _is_usual_name(cell: str) -> bool:
    return bool(TOKEN_NAME.fullmatch(cell) or is_tag_name(cell) or OTHER_NAME.fullmatch(cell))


def _separator(lines: Sequence[str]) -> str:
    """Return a tab if most rows have one, and else a space.

    The `paste` command also puts a tab after several cells that have spaces between them. Such a file is split at both.
    """
    rows = [row for line in lines if (row := line.strip(" \t"))]
    first_cells = [row.partition("\t")[0].strip() for row in rows if "\t" in row]
    is_pasted = (
        len(first_cells) > 3
        and all(" " in cell for cell in first_cells)
        and any(TAGS.fullmatch(row.split()[-1]) for row in rows if row.split())
    )
    return "\t" if first_cells and 2 * len(first_cells) >= len(rows) and not is_pasted else " "
