"""CSV with a row per token, as spreadsheets, Kaggle and Wojood's release have it."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import compress, count, islice, pairwise, zip_longest
from operator import ne
from typing import Any, NamedTuple

from scorer.formats import limits
from scorer.formats.answers import Answers
from scorer.formats.columns.filling import Filling
from scorer.formats.columns.model import TOKEN_NAME, is_tag_name
from scorer.formats.columns.rows import ANY_TAG, BATCH_ROWS, CELLS, Block, Rows
from scorer.formats.columns.table import Table
from scorer.formats.options import Options
from scorer.formats.sources import Source
from scorer.problem import Problem, quoted

HEADER_LINES = 20
# The likeliest name first.
SENTENCE_NAMES = "global_sentence_id", r"sent(ence)?[ _.-]?(#|id|idx|index|no\.?|num(ber)?)", "sent(ence)?|sid"
DOMAIN_NAMES = "sub_corpus", "domain"
DOCUMENT_NAMES = (r"doc(ument)?([ _.-]?(#|id|name))?",)
POSITION_NAME = re.compile(r"|unnamed: \d+|(.*[ _.-])?(#|id|idx|index|position)", re.I)
TAG_LAST = re.compile(rf'^(?:"[^"]*"|[^\t ]*)([,;])"?{ANY_TAG}[^\t]*$')
QUOTED_TABS = re.compile(r'(?:\d+\t)*"[^\t]+"\t.*"')
BARE_QUOTE = re.compile(r'(^|\t)"(\t|$)')


class Dialect(NamedTuple):
    delimiter: str
    header_line: int = 0
    names: tuple[str, ...] = ()


def dialect_of(source: Source, options: Options, opening: Sequence[str]) -> Dialect | None:
    """Return None unless the file is a spreadsheet. A file with tabs needs quotes or a sentence column to be one."""
    named = options.named
    wanted = {name.casefold() for name in (named.token, *named.tags) if isinstance(name, str)}
    for number, line in enumerate(opening[:HEADER_LINES], 1):
        for delimiter in filter(line.__contains__, ",;\t|"):
            names = tuple(name.strip(' \t"') for name in line.split(delimiter)) if len(line) < 10_000 else ()
            has_sentences = _find(names, SENTENCE_NAMES) is not None
            has_tokens = any(TOKEN_NAME.fullmatch(name) or name.casefold() in wanted for name in names)
            is_table = has_sentences or (
                delimiter in ",;" and (source.suffix == ".csv" or any(map(is_tag_name, names)))
            )
            if len(names) > 1 and has_tokens and is_table and not any(re.fullmatch(ANY_TAG, name) for name in names):
                return Dialect(delimiter, number, names)
    lines = [line[:1000].rstrip() for line in opening if line.strip(" \t,;")]
    if lines and all(map(QUOTED_TABS.match, lines[:1] + lines[-1:])):  # as R writes a table
        names = tuple(name.strip('"') for name in lines[0].split("\t"))
        is_header = not any(re.fullmatch(ANY_TAG, name) for name in names) and any(map(TOKEN_NAME.fullmatch, names))
        return Dialect("\t", 1, names) if is_header and opening[0].strip() else Dialect("\t")
    tagged = [found[1] for line in lines if (found := TAG_LAST.match(line))]
    if 2 * len(tagged) > len(lines):
        return Dialect(max(",;", key=tagged.count))
    if source.suffix == ".csv":
        return next((Dialect(mark) for mark in ",;" if lines and all(mark in line for line in lines)), None)
    return None


def _find(names: Sequence[str], patterns: Sequence[str]) -> int | None:
    return next(
        (at for pattern in patterns for at, name in enumerate(names) if re.fullmatch(pattern, name, re.I)), None
    )


def _block(heads: list[str], tails: list[str], lines: list[int], keys: list[str]) -> Block:
    numbers = range(lines[0], lines[-1] + 1) if lines[-1] - lines[0] < len(lines) else lines
    return tuple(heads), tuple(tails), numbers, keys[1] or None, keys[2] or None


class Spreadsheet(Table):
    family = "csv"
    broken_row = 0

    def __init__(self, source: Source, options: Options, dialect: Dialect) -> None:
        super().__init__(source, options)
        self.delimiter, self.header_line, self.names = dialect
        while self.names and not self.names[-1]:
            self.names = self.names[:-1]
        self.rows = Rows(CELLS)
        self.rows.lead = _find(self.names, [TOKEN_NAME.pattern]) or 0
        self.keys = [_find(self.names, names) for names in (SENTENCE_NAMES, DOMAIN_NAMES, DOCUMENT_NAMES)]
        # Without their numbers, most rows have occurred before.
        self.numbers = [at for at, name in enumerate(self.names) if POSITION_NAME.fullmatch(name) or at in self.keys]
        self.literal = self.delimiter == "\t" and any(map(BARE_QUOTE.search, source.lines(options.encoding)))
        inside = "" if self.literal else r' *"(?:[^"]|"")*"|'
        self.cell = re.compile(rf"(?:^|(?<=[{self.delimiter}]))(?:{inside}[^{self.delimiter}\r\n]*)")
        if self.keys[0] is None:
            self.keys[0] = next(filter(self._repeats, (at for at in self.numbers if at not in self.keys)), None)

    def _repeats(self, column: int) -> bool:
        """A column that is only called `id` numbers the sentences if it repeats from row to row, and else the words."""
        table = next(self._batches(), ((), []))[1]
        values = [cells[column].strip() for cells in table if len(cells) > column and cells[column].strip()]
        return len(set(values)) > 1 and 3 * sum(before == after for before, after in pairwise(values)) >= len(values)

    def blocks(self) -> Iterator[Block]:
        """A sentence ends where its column changes, or at an empty row if there is no such column."""
        seen = set()
        heads: list[str] = []
        tails: list[str] = []
        lines: list[int] = []
        keys = ["", "", ""]
        for numbers, new_heads, new_tails, stated in self._runs():
            if stated is None or stated[0] not in ("", keys[0]) or stated[2] not in ("", keys[2]):
                if lines:
                    yield _block(heads, tails, lines, keys)
                heads, tails, lines = [], [], []
                if stated is None:
                    continue
                keys = [stated[0], stated[1], stated[2] or keys[2]]
                if (keys[0], keys[2]) in seen and keys[0]:
                    message = f"sentence {quoted(keys[0])} resumes after another. Sort the rows by sentence and word."
                    raise Problem(self.source.name, numbers[0], message)
                seen.add((keys[0], keys[2]))
            elif stated[1] and stated[1] != keys[1]:
                if lines and keys[1] and self.keys[0] is not None:
                    message = f"sentence {quoted(keys[0])} is in both {quoted(keys[1])} and {quoted(stated[1])}."
                    raise Problem(self.source.name, lines[0], f"{message} Give it one domain.")
                keys[1] = stated[1]
            heads += new_heads
            tails += new_tails
            lines += numbers
            if len(lines) > limits.SENTENCE_TOKENS:
                raise limits.too_long(self.source.name, lines[limits.SENTENCE_TOKENS])
        if lines:
            yield _block(heads, tails, lines, keys)

    def _runs(self) -> Iterator[tuple[Sequence[int], list[str], list[str], list[str] | None]]:
        """Yield runs of rows with the sentence, domain and document that they state, or None at a sentence break."""
        for lines, table in self._batches():
            columns: list[Sequence[str]] = list(zip_longest(*table, fillvalue=""))
            nothing = [""] * len(table)
            columns += [nothing] * (max(len(self.names), 2) + 1 - len(columns))
            if self.names and any("".join(column).strip(" \t") for column in columns[len(self.names) :]):
                at = next(at for at, cells in enumerate(table) if "".join(cells[len(self.names) :]).strip(" \t"))
                message = f"this row has more cells than the header. Put a cell with {self.delimiter!r} in quotes."
                raise Problem(self.source.name, lines[at], message)
            keys = [nothing if at is None else columns[at] for at in self.keys]
            heads, tails, blanks = self._rows([nothing if at in self.numbers else c for at, c in enumerate(columns)])
            changing = [column for column in keys if column is not nothing]
            breaks = {at for each in changing for at in compress(count(1), map(ne, each, each[1:]))}
            for start, end in pairwise(sorted({0, *breaks, *blanks, *(at + 1 for at in blanks), len(tails)})):
                stated = [column[start].strip() for column in keys]
                if tails[start] or stated[0]:
                    yield lines[start:end], heads[start:end], tails[start:end], stated
                elif self.keys[0] is None:
                    yield (), [], [], None

    def _rows(self, columns: list[Sequence[str]]) -> tuple[list[str], list[str], list[int]]:
        leading, following = columns[: self.rows.lead + 1], columns[self.rows.lead + 1 :]
        rest = map(CELLS.join, zip(*following, strict=True))
        return self.rows.assembled(leading, rest, lambda at: CELLS.join([column[at] for column in columns]))

    def _batches(self) -> Iterator[tuple[Sequence[int], list[list[str]]]]:
        """Yield batches of rows with their line numbers, leaving out any repetition of the header."""
        text = islice(self.source.whole_lines(self.options.encoding), self.header_line, None)
        quoting: Any = csv.QUOTE_NONE if self.literal else csv.QUOTE_MINIMAL
        reader = csv.reader(text, delimiter=self.delimiter, quoting=quoting, skipinitialspace=True, strict=True)
        done, header = self.header_line, list(self.names)
        while True:
            table: list[list[str]] = []
            try:
                table.extend(islice(reader, BATCH_ROWS))
            except csv.Error as error:
                line = self._first_lines(table, done)[-1]
                raise Problem(self.source.name, line, f"is not valid CSV ({error}). Check its quotes.") from None
            if not table:
                return
            before, done = done, self.header_line + reader.line_num
            lines = range(before + 1, done + 1) if done - before == len(table) else self._first_lines(table, before)
            if header and header in table:
                lines = [line for line, cells in zip(lines, table, strict=False) if cells != header]
                table = [cells for cells in table if cells != header]
            if table:
                yield lines, table

    def _first_lines(self, table: list[list[str]], done: int) -> list[int]:
        """Return the line on which each row starts, and then the line after the last row."""
        lines = [done + 1]
        for cells in table:
            if breaks := "".join(cells).count("\n"):
                self._allow_line_break(cells, lines[-1])
            lines.append(lines[-1] + 1 + breaks)
        return lines

    def _allow_line_break(self, cells: list[str], line: int) -> None:
        """Allow a line break only in a remark. In a token, it means that a bare quotation mark has swallowed rows."""
        names = [name for name, cell in zip(self.names, cells, strict=False) if "\n" in cell]
        if not names or any(TOKEN_NAME.fullmatch(name) or is_tag_name(name) for name in names):
            message = 'is not valid CSV: a quoted cell runs over the end of its line. Write a quotation mark as """".'
            raise Problem(self.source.name, line, message)
        self.broken_row = line

    def filled(self, answers: Answers) -> Iterator[bytes]:
        if self.broken_row:
            raise Problem(self.source.name, self.broken_row, "has a line break inside a cell. Remove it.")
        return Filling(self, answers).encoded()

    def places(self, line: str) -> tuple[list[tuple[int, int]], str]:
        cells = [(cell.end() - len(cell[0].lstrip(" ")), cell[0]) for cell in self.cell.finditer(line.rstrip("\r\n"))]
        return [(start, start + len(cell.strip(" "))) for start, cell in cells], self.delimiter

    def quoted(self, cell: str) -> str:
        return '"' + cell.replace('"', '""') + '"' if self.delimiter in cell or '"' in cell else cell
