"""Wojood's CSV release: a row per token, with stacked tags and the sub-corpus."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import groupby, islice
from typing import NamedTuple

from scorer.corpus import Sentence
from scorer.formats import limits
from scorer.formats.columns import TagReader
from scorer.problem import Problem, quoted

SENTENCE_ID, TOKEN, TAGS, DOMAIN = "global_sentence_id", "token", "tags", "sub_corpus"


class Row(NamedTuple):
    line: int
    sentence: str
    token: str
    tags: str
    domain: str


def delimiter_of(line: str) -> str | None:
    """The delimiter, if the line is this form's header."""
    delimiter = re.search(r"[,;\t|]", line)
    names = {name.strip(' "') for name in line.lower().split(delimiter[0])} if delimiter else set()
    return delimiter[0] if delimiter and (SENTENCE_ID in names or {TOKEN, TAGS} <= names) else None


def sentences(tags: TagReader, lines: Iterable[str], header_line: int, delimiter: str) -> Iterator[Sentence]:
    seen = set()
    rows = _rows(tags.source.name, islice(lines, header_line - 1, None), header_line - 1, delimiter)
    for key, group in groupby(rows, lambda row: row.sentence):
        numbers, _, tokens, tails, domains = zip(*islice(group, limits.SENTENCE_TOKENS + 1), strict=True)
        if key in seen:
            message = f"sentence {quoted(key)} resumes after another. Sort the rows by sentence and word position."
            raise Problem(tags.source.name, numbers[0], message)
        seen.add(key)
        if len(named := sorted(set(domains) - {""})) > 1:
            message = (
                f"sentence {quoted(key)} is in both {quoted(named[0])} and {quoted(named[1])}. Give it one domain."
            )
            raise Problem(tags.source.name, numbers[0], message)
        yield tags.sentence(tokens, tails, numbers, max(domains) or tags.source.domain)


def _rows(path: str, lines: Iterable[str], skipped: int, delimiter: str) -> Iterator[Row]:
    table = csv.reader((line + "\n" for line in lines), delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        header = [name.strip().lower() for name in next(table)]
        if missing := [name for name in (SENTENCE_ID, TOKEN, TAGS) if header.count(name) != 1]:
            raise Problem(path, skipped + 1, f"the header needs exactly one column named {missing[0]}.")
        for cells in table:
            line = skipped + table.line_num
            values = [cell.strip(" \t") for cell in cells]
            if not any(values) or [value.lower() for value in values] == header:
                continue
            if any(values[len(header) :]):
                message = f"this row has more cells than the header. Put a cell that holds {delimiter!r} in quotes."
                raise Problem(path, line, message)
            cell = dict(zip(header, values, strict=False))
            if empty := [name for name in (SENTENCE_ID, TOKEN, TAGS) if not cell.get(name)]:
                raise Problem(path, line, f"this row has no {empty[0]}. Fill it in or remove the row.")
            yield Row(line, cell[SENTENCE_ID], cell[TOKEN], cell[TAGS], cell.get(DOMAIN, ""))
    except csv.Error as error:
        raise Problem(path, skipped + table.line_num, f"is not valid CSV ({error}). Check its quotes.") from None
