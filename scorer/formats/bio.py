"""BIO tags to spans and back."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from scorer.formats import limits
from scorer.problem import quoted
from scorer.spans import Span

TAG = re.compile(r"O|[BI]-[^\s|]+")
FIELD = re.compile(r"[^ \t|]+")


class Tags(NamedTuple):
    """A token's tags as written, and as marks: ((type, level), begins). A type's second tag is its second level."""

    fields: tuple[str, ...]
    marks: tuple[tuple[tuple[str, int], bool], ...]


class Decoded(NamedTuple):
    spans: tuple[Span, ...]
    inner: tuple[Span, ...]
    opened_by_i: list[Span]


def parse_tags(text: str) -> Tags:
    """Raises ValueError, with the remedy, for a field that is not a tag."""
    fields: list[str] = []
    marks = []
    levels: dict[str, int] = {}
    for match in FIELD.finditer(text):
        tag = match[0]
        if not TAG.fullmatch(tag):
            raise ValueError(f"{quoted(tag)} is not a tag. {_remedy(tag)}")
        if len(fields) == limits.TAGS_PER_TOKEN:
            raise ValueError(f"a token has more than the limit of {limits.TAGS_PER_TOKEN:,} tags.")
        fields.append(tag)
        if tag != "O":
            level = levels[tag[2:]] = levels.get(tag[2:], -1) + 1
            marks.append(((tag[2:], level), tag[0] == "B"))
    return Tags(tuple(fields), tuple(marks))


def _remedy(tag: str) -> str:
    if "\r" in tag:
        return "The file's lines end in CR alone: save it with LF or CRLF."
    if re.match(r"[SELU]-", tag):
        return "Only BIO is read: write S- and U- as B-, and E- and L- as I-."
    return "A row is one token without spaces, then tags (O, B-TYPE or I-TYPE), with no header, quotes or other fields."


def decode(rows: Iterable[Tags], *, discard: bool = False) -> Decoded:
    """Decode each channel as conlleval does: an `I-` with nothing to continue opens an entity, unless `discard`."""
    openings = []
    ends: list[int] = []
    latest: dict[tuple[str, int], int] = {}
    for position, row in enumerate(rows):
        for channel, begins in row.marks:
            if not begins and channel in latest and ends[latest[channel]] == position:
                ends[latest[channel]] += 1
            else:
                latest[channel] = len(ends)
                openings.append((channel, position, begins))
                ends.append(position + 1)

    spans: list[Span] = []
    inner: list[Span] = []
    opened_by_i = []
    for ((kind, level), start, begins), end in zip(openings, ends, strict=True):
        span = Span(kind, start, end)
        if not begins:
            opened_by_i.append(span)
        if begins or not discard:
            (inner if level else spans).append(span)
    if inner:
        official = set(spans)
        inner = [span for span in dict.fromkeys(inner) if span not in official]
    return Decoded(tuple(spans), tuple(inner), opened_by_i)


def encode(placed: Iterable[tuple[Span, int]], width: int) -> dict[int, list[str]]:
    """The rows of the tokens that have an entity, given each span's column."""
    rows: dict[int, list[str]] = defaultdict((["O"] * width).copy)
    for (kind, start, end), column in placed:
        for position in range(start + 1, end):
            rows[position][column] = "I-" + kind
        rows[start][column] = "B-" + kind
    return rows
