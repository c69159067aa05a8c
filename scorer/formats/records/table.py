"""Records as the rows of a CSV or tab-separated table. A cell may hold a list, as JSON or as Python writes it."""

import ast
import csv
import io
import json
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain, islice
from typing import Any

from scorer.declaration import Declaration
from scorer.formats.answers import Answers
from scorer.formats.records.declared import OPENING_RECORDS
from scorer.formats.records.detection import LIST, TITLE_LINES, is_quoted, title_lines
from scorer.formats.records.fields import Record, numbered
from scorer.formats.records.filling import filled_records
from scorer.formats.records.record import RecordFile
from scorer.problem import Problem, quoted


class TableFile(RecordFile):
    family = "table"

    @cached_property
    def title(self) -> list[str]:
        """The lines above the header."""
        opening = list(islice(self.source.whole_lines(self.options.encoding), TITLE_LINES))
        return opening[: title_lines([line.rstrip("\r\n") for line in opening])]

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        above, delimiter = len(self.title), str(self.container.delimiter)
        lines = list(islice(self.source.whole_lines(self.options.encoding), above, None))
        quoting: Any = csv.QUOTE_MINIMAL if is_quoted(lines, delimiter) else csv.QUOTE_NONE
        # A space after each separator of the header belongs to the separator. In a text it would shift the offsets.
        is_spaced = self.container.header and all(cell.startswith(" ") for cell in lines[0].split(delimiter)[1:])
        reader, line = csv.reader(lines, delimiter=delimiter, quoting=quoting, skipinitialspace=is_spaced), above + 1
        try:
            for row in reader:
                if any(map(str.strip, row)):
                    yield line, row
                line = above + reader.line_num + 1
        except csv.Error as error:
            raise Problem(self.source.name, line, f"is no valid row: {error}. Check its quotation marks.") from None

    @cached_property
    def header(self) -> list[str]:
        """The columns' names, or else their positions."""
        first = next(self._rows())[1]
        return [name.strip() for name in first] if self.container.header else list(numbered(first))

    def _cells(self) -> Iterator[tuple[int, dict[str, str]]]:
        for line, row in islice(self._rows(), 1 if self.container.header else 0, None):
            if any(row[len(self.header) :]):
                message = f"has {len(row)} cells, but the table has {len(self.header)} columns."
                raise Problem(self.source.name, line, f"{message} Put a cell with the separator in quotation marks.")
            yield line, dict(zip(self.header, row + [""] * len(self.header), strict=False))

    @cached_property
    def list_columns(self) -> list[str]:
        rows = [row for _, row in islice(self._cells(), OPENING_RECORDS)]
        cells = {name: [row[name].strip() for row in rows if row[name].strip()] for name in self.header}
        return [name for name, own in cells.items() if sum(bool(LIST.fullmatch(c)) for c in own) > 0.8 * len(own)]

    def records(self) -> Iterator[tuple[int, Record]]:
        for line, row in self._cells():
            with self.at(line):
                lists = {name: _parsed(row[name].strip()) for name in self.list_columns}
            yield line, row | lists

    def filled(self, answers: Answers) -> Iterator[bytes]:
        records = (record for _, record in filled_records(self, answers))
        lines = _lines(records, self.declared, self.source.newline)
        return self.source.encoded(chain(self.title, lines), self.options.encoding)


def _parsed(cell: str) -> Any:
    try:
        try:
            return json.loads(cell or "[]")
        except json.JSONDecodeError:
            return json.loads(json.dumps(ast.literal_eval(cell)))  # tuples become lists
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        raise ValueError(f"{quoted(cell)} is not a list. Write it as JSON or as Python does.") from None


def written(records: Iterable[Record], declared: Declaration) -> Iterator[bytes]:
    return (line.encode() for line in _lines(records, declared, "\n"))


def _lines(records: Iterable[Record], declared: Declaration, newline: str) -> Iterator[str]:
    rows = list(records)
    if declared.header:
        yield _line(list(rows[0] if rows else declared.fields or declared.row_fields), declared) + newline
    for row in rows:
        yield _line([_cell(name, value, declared) for name, value in row.items()], declared) + newline


def _cell(name: str, value: Any, declared: Declaration) -> str:
    if isinstance(value, list | dict):
        return repr(value) if declared.python_lists else json.dumps(value, ensure_ascii=False)
    text = "" if value is None else str(value)
    # Many scorers split lines and tabs themselves, so a quote must not hold either.
    is_quote = name in (declared.entities.quote, declared.relations.head.quote, declared.relations.tail.quote)
    return re.sub(r"[\t\r\n\f]", " ", text) if is_quote else text


def _line(cells: list[str], declared: Declaration) -> str:
    if declared.delimiter == "\t" and not any(re.search(r'^"|[\t\r\n]', cell) for cell in cells):
        return "\t".join(cells)
    stream = io.StringIO()
    csv.writer(stream, delimiter=declared.delimiter or ",").writerow(cells)
    return stream.getvalue().removesuffix("\r\n")
