"""Writing our own JSON Lines, the lossless form: scores, candidates, domain, character offsets and any other keys."""

from collections.abc import Iterable

import msgspec

from scorer.corpus import Sentence
from scorer.spans import Discontinuous, Pieces, Span, reading_order

DOCUMENT_KEYS = "document", "doc_id", "document_id", "doc_key"


class SpanRecord(msgspec.Struct, omit_defaults=True):
    type: str
    start: int
    end: int
    score: float | None = None
    text: str | None = None
    start_char: int | None = None
    end_char: int | None = None
    pieces: Pieces | None = None


def line_of(sentence: Sentence, spans: Iterable[Span]) -> bytes:
    kept = set(spans)
    optional = {
        "candidates": _records(sentence, sentence.scores.keys() - kept),
        "domain": sentence.domain,
        "document": None if sentence.extra.keys() & DOCUMENT_KEYS else sentence.document,
        "id": None if _has_its_id(sentence) else sentence.id,
        "text": sentence.text,
        "text_start": sentence.start,
        "offsets": sentence.offsets,
    }
    record = {**sentence.extra, "tokens": sentence.tokens, "spans": _records(sentence, kept)}
    return msgspec.json.encode(record | {key: value for key, value in optional.items() if value}, enc_hook=str)


def _has_its_id(sentence: Sentence) -> bool:
    """Whether the id is written anyway, as the document's name or under the key that it was read from."""
    return sentence.id in (None, sentence.document) or "id" in sentence.extra or sentence.id in sentence.extra.values()


def _records(sentence: Sentence, spans: Iterable[Span]) -> list[SpanRecord]:
    records = []
    for span in sorted(spans, key=reading_order):
        record = SpanRecord(*span, sentence.scores.get(span))
        if isinstance(span, Discontinuous):
            record.pieces = span.pieces
        if sentence.offsets:
            record.text = sentence.mention(span)
            record.start_char, record.end_char = sentence.offsets[span.start][0], sentence.offsets[span.end - 1][1]
        records.append(record)
    return records
