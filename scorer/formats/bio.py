"""BIO tags to spans and back."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import compress

from scorer.formats import limits
from scorer.problem import quoted
from scorer.spans import Span

TAG = re.compile(r"O|[BI]-[^\s|]+")
FIELD = re.compile(r"[^ \t|]+")


# A token's entity tags, each as ((type, level), begins). A type's second tag in a row is its second level.
Marks = tuple[tuple[tuple[str, int], bool], ...]


def parse_tags(text: str) -> tuple[list[str], Marks]:
    """The fields as written, and their marks. Raises ValueError, with the remedy, for a field that is not a tag."""
    fields: list[str] = []
    marks = []
    levels: dict[str, int] = {}
    for match in FIELD.finditer(text):
        tag = match[0]
        require_visible(tag)
        if not TAG.fullmatch(tag):
            raise ValueError(f"{quoted(tag)} is not a tag. {_remedy(tag)}")
        if len(fields) == limits.TAGS_PER_TOKEN:
            raise ValueError(f"a token has more than the limit of {limits.TAGS_PER_TOKEN:,} tags.")
        fields.append(tag)
        if tag != "O":
            level = levels[tag[2:]] = levels.get(tag[2:], -1) + 1
            marks.append(((tag[2:], level), tag[0] == "B"))
    return fields, tuple(marks)


def require_visible(tag: str) -> None:
    """Editors put direction marks beside Arabic. In a tag, one would make a type that looks right and matches none."""
    for mark in "" if tag.isascii() else tag:
        if unicodedata.category(mark) == "Cf" and mark not in "\u200c\u200d":  # the joiners spell Persian and Hindi
            raise ValueError(f"{quoted(tag)} holds an invisible {unicodedata.name(mark).lower()}. Delete it.")


def _remedy(tag: str) -> str:
    if "\r" in tag:
        return "The file's lines end in CR alone: save it with LF or CRLF."
    if re.match(r"[SELU]-", tag):
        return "Only BIO is read: write S- and U- as B-, and E- and L- as I-."
    return "A row is one token without spaces, then tags (O, B-TYPE or I-TYPE), with no header, quotes or other fields."


def decode(rows: Sequence[Marks], discard: bool) -> tuple[tuple[Span, ...], tuple[Span, ...], list[Span]]:
    """The official spans, the inner ones, and those of either that open with `I-`, which `discard` leaves out.

    Each channel is decoded as conlleval does it.
    """
    spans: list[Span] = []
    inner: list[Span] = []
    opened_by_i = []
    size = len(rows)
    for start in compress(range(size), rows):
        for channel, begins in rows[start]:
            if begins or not (start and ((channel, True) in rows[start - 1] or (channel, False) in rows[start - 1])):
                end, goes_on = start + 1, (channel, False)
                while end < size and goes_on in rows[end]:
                    end += 1
                span = Span(channel[0], start, end)
                if not begins:
                    opened_by_i.append(span)
                if begins or not discard:
                    (inner if channel[1] else spans).append(span)
    if inner:
        official = set(spans)
        inner = [span for span in dict.fromkeys(inner) if span not in official]
    return tuple(spans), tuple(inner), opened_by_i


def encode(placed: Iterable[tuple[Span, int]], width: int) -> dict[int, list[str]]:
    """The rows of the tokens that have an entity, given each span's column."""
    rows: dict[int, list[str]] = defaultdict((["O"] * width).copy)
    for (kind, start, end), column in placed:
        for position in range(start + 1, end):
            rows[position][column] = "I-" + kind
        rows[start][column] = "B-" + kind
    return rows
