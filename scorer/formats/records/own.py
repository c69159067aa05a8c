"""The usual record of our own JSON Lines, checked in one step by its type. A merge reads thousands of these."""

from typing import Annotated

import msgspec

from scorer.formats.records.entries import type_name
from scorer.formats.records.fields import Record
from scorer.spans import Span

BARE_KEYS = frozenset({"tokens", "spans", "candidates"})


class UsualSpan(msgspec.Struct, gc=False):
    type: str
    start: int
    end: int
    score: float | None = None
    pieces: None = None


class UsualRecord(msgspec.Struct, gc=False):
    tokens: tuple[Annotated[str, msgspec.Meta(min_length=1)], ...]
    spans: list[UsualSpan] = []
    candidates: list[UsualSpan] = []


def usual_parts(record: Record) -> tuple[tuple[str, ...], list[Span], dict[Span, float]] | None:
    """Return a record's tokens, spans and scores, or None if it needs the general reader, as a faulty one does."""
    try:
        usual = msgspec.convert(record, UsualRecord)
        spans, scores, size = [], {}, len(usual.tokens)
        for each in usual.candidates + usual.spans:
            if not 0 <= each.start < each.end <= size:
                return None
            spans.append(span := Span(type_name(each.type), each.start, each.end))
            if each.score is not None:
                scores[span] = each.score
            elif scores:  # an entity that was added by hand outranks its own rejected candidate
                scores.pop(span, None)
    except ValueError:
        return None
    return (usual.tokens, spans[len(usual.candidates) :], scores) if size else None
