"""Telling a table of records, and PubTator, from a file with a row for each token. Every file passes through here."""

import csv
import re
from collections.abc import Sequence
from itertools import pairwise

from scorer.declaration import Declaration
from scorer.formats.options import Options

PUBTATOR_TEXT = re.compile(r"([^\s|]+)\|([ta])\|(.*)", re.S)
NUMBER = re.compile(r"\d{1,12}(\.0)?")
RANGE = re.compile(r"(\d{1,12})[ :,–-](\d{1,12})(?:[;,| ]{1,2}\d{1,12}[ :,–-]\d{1,12})*|[\[(](\d+), ?(\d+)[])]")
ENTITY_ID = re.compile(r"[\w:.-]*\d")
LIST = re.compile(r"""\[\s*(?:[\d'"\[({].*)?\]|\{\s*(?:['"].*)?\}""", re.S)
TAG = re.compile(r"O|[BIESLU]-\S+")
WORD_COLUMN = re.compile(r"tokens?|words?|form", re.I)
TEXT_COLUMN = re.compile(r"text|content|sentence", re.I)
START_COLUMN = re.compile(r".*(start|begin).*", re.I)
TYPE_COLUMN = re.compile(r"(entity[ _]?)?(label|type|class|category)", re.I)
OFFSET_COLUMN = re.compile(r".*(start|begin|span|offset).*|off0", re.I)
HEADER_WORD = re.compile("start|begin|text|content|sentence", re.I)
TITLE_LINES = 10


def is_pubtator(opening: Sequence[str]) -> bool:
    return bool(PUBTATOR_TEXT.fullmatch(next((line for line in opening if line.strip()), "")))


def title_lines(opening: Sequence[str]) -> int:
    """Return how many lines stand above the header of a table of records, such as a title and an empty row."""
    for number, line in enumerate(opening[:TITLE_LINES]):
        for delimiter in "\t,;" if number and len(line) < 1000 and HEADER_WORD.search(line) else "":
            header, *above = ([cell.strip(' "') for cell in row.split(delimiter)] for row in (line, *opening[:number]))
            is_known = _names_entities(header) or any(map(TEXT_COLUMN.fullmatch, header))
            fewer = all(sum(map(bool, row)) < sum(map(bool, header)) for row in above)
            if is_known and fewer and _is_header(header) and not any(map(TAG.fullmatch, header)):
                return number
    return 0


def table_of_records(opening: Sequence[str], suffix: str, options: Options) -> Declaration | None:
    """Return the dialect of a table whose rows are documents or entities, or None for any other file."""
    opening = opening[title_lines(opening) :]
    if not opening or options.expects_relations or (opening[0].startswith("#") and "end" not in opening[0].casefold()):
        return None
    for delimiter in "\t,;":
        rows = _rows(opening, delimiter) if delimiter in opening[0] else []
        filled = [row for row in rows if any(map(str.strip, row))]
        width = len(filled[0]) if filled else 0
        body = [row for row in filled if len(row) == width]
        if width < 2 or len(body) < 0.8 * len(filled):
            continue
        header = body.pop(0) if _is_header(body[0]) else []
        if len(body) > 2 and sum(map(bool, body[-1])) < min(sum(map(bool, row)) for row in body[:-1]):
            body.pop()  # it may hold totals, which say nothing about the kind of file
        columns = [[row[at] for row in body if row[at]] for at in range(width)]
        is_declared = any(header and set(header) == {*each.fields, *each.row_fields} for each in options.declarations)
        if not is_declared and _has_a_word_in_each_row(header, columns):
            return None
        if _names_entities(header):
            return Declaration(container="table", delimiter=delimiter)
        if options.entities and _names_listed_entities(columns, options):
            has_header = bool(header) and not any(
                table.has(cell) for table in options.known_entities for cell in header
            )
            return Declaration(container="table", delimiter=delimiter, header=has_header)
        is_parted = any(any(row) and not any(before) for before, row in pairwise(rows))
        lists = [cell for column in columns if column and all(map(LIST.fullmatch, column)) for cell in column]
        has_texts = _has_texts(header, columns, suffix)
        has_records = lists or has_texts or _has_offsets(header, columns, options)
        if is_declared or (lists and has_texts) or (has_records and not is_parted):
            python_lists = any(re.match(r"""[^"]*?['(]""", cell) for cell in lists)
            return Declaration(container="table", delimiter=delimiter, header=bool(header), python_lists=python_lists)
    return None


def is_quoted(lines: Sequence[str], delimiter: str) -> bool:
    """Between tabs, many writers leave quotation marks as they are, and then a cell may open with one."""
    if delimiter != "\t":
        return True
    widths = {line.count("\t") for line in lines if line.strip()}
    cells = [cell for line in lines for cell in line.rstrip("\r\n").split("\t") if cell.startswith('"')]
    return len(widths) > 1 or all(re.fullmatch(r'"([^"]|"")*"', cell) for cell in cells)


def _rows(lines: Sequence[str], delimiter: str) -> list[list[str]]:
    quoting = csv.QUOTE_MINIMAL if is_quoted(lines, delimiter) else csv.QUOTE_NONE
    try:
        return list(csv.reader([line + "\n" for line in lines], delimiter=delimiter, quoting=quoting))  # type: ignore[arg-type]
    except csv.Error:
        return []


def _is_header(row: Sequence[str]) -> bool:
    def is_name(cell: str) -> bool:
        return len(cell) <= 40 and len(cell.split()) <= 3 and not any(p.fullmatch(cell) for p in (NUMBER, RANGE, LIST))

    return all(map(is_name, row)) and all(row[1:-1]) and any(row[1:]) and len(set(row)) == len(row)


def _names_entities(header: Sequence[str]) -> bool:
    """Whether the header has offsets and a type and no tokens, which settles it whatever the rows look like."""
    has_offsets, has_words = (any(map(name.fullmatch, header)) for name in (START_COLUMN, WORD_COLUMN))
    return has_offsets and not has_words and any(map(TYPE_COLUMN.fullmatch, header))


def _names_listed_entities(columns: Sequence[Sequence[str]], options: Options) -> bool:
    """A table of relations may have no offsets, but only the ids that a table of entities gives."""
    if len(columns) < 3 or sum(all(map(ENTITY_ID.fullmatch, column)) for column in columns if column) < 2:
        return False
    return any(all(map(table.has, column)) for table in options.known_entities for column in columns if column)


def _has_a_word_in_each_row(header: Sequence[str], columns: Sequence[Sequence[str]]) -> bool:
    if any(column and 2 * sum(bool(TAG.fullmatch(cell)) for cell in column) > len(column) for column in columns):
        return True
    words = [column for name, column in zip(header, columns, strict=False) if WORD_COLUMN.fullmatch(name)]
    has_offsets = any(map(OFFSET_COLUMN.fullmatch, header))
    return not has_offsets and any(column and all(map(_is_one_word, column)) for column in words)


def _is_one_word(cell: str) -> bool:
    return " " not in cell.strip() and not LIST.fullmatch(cell)


def _has_offsets(header: Sequence[str], columns: Sequence[Sequence[str]], options: Options) -> bool:
    if (len(columns) < 3 and not any(map(OFFSET_COLUMN.fullmatch, header))) or (options.names and not header):
        return False
    candidates = []
    for column in columns:
        found = [RANGE.fullmatch(cell) for cell in column]
        if column and all(found):
            candidates.append([(int(m[1] or m[3]), int(m[2] or m[4])) for m in found if m])
    for one, other in pairwise(columns):
        if one and len(one) == len(other) and all(map(NUMBER.fullmatch, [*one, *other])):
            candidates.append([(int(float(a)), int(float(b))) for a, b in zip(one, other, strict=True)])
    if any(map(_are_neighbours, candidates)):
        return False
    is_named = any(map(OFFSET_COLUMN.fullmatch, header)) and (candidates or not any(columns))
    return bool(is_named) or any(_are_spans(pairs) for pairs in candidates)


def _are_spans(pairs: Sequence[tuple[int, int]]) -> bool:
    return sum(a <= b for a, b in pairs) >= 0.95 * len(pairs) and 2 * sum(a < b for a, b in pairs) > len(pairs)


def _are_neighbours(pairs: Sequence[tuple[int, int]]) -> bool:
    """The offsets or the numbers of tokens follow one another closely, unlike the offsets of entities."""
    if len(pairs) > 2 and 2 * sum(after[1] - before[1] == 1 for before, after in pairwise(pairs)) >= len(pairs):
        return True
    near = sum(0 <= start - end <= 2 and first < start for (first, end), (start, _) in pairwise(pairs))
    return _are_spans(pairs) and len(pairs) > 2 and near >= 0.8 * (len(pairs) - 1)


def _has_texts(header: Sequence[str], columns: Sequence[Sequence[str]], suffix: str) -> bool:
    if not header or not all(re.fullmatch(r"[\w -]*", name) for name in header):
        return False
    for name, column in zip(header, columns, strict=True):
        is_prose = bool(column) and sum(len(cell.split()) > 2 or len(cell) > 30 for cell in column) > len(column) / 2
        if is_prose and (suffix in (".csv", ".tsv") or TEXT_COLUMN.fullmatch(name)):
            return True
    return False
