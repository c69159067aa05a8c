"""Our own JSON Lines, the lossless form: scores, candidates, relations, character offsets and any other keys."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any

import msgspec

from scorer.corpus import NOTHING, Sentence, documents_of
from scorer.problem import Problem
from scorer.relation import Flaw, Relation, relation_order
from scorer.spans import Discontinuous, Pieces, Span, reading_order, span_of

DOCUMENT_KEYS = "document", "doc_id", "document_id", "doc_key"
RELATION_KEYS = "relations", "relation_candidates", "flaws"


class SpanRecord(msgspec.Struct, omit_defaults=True):
    type: str
    start: int
    end: int
    score: float | None = None
    text: str | None = None
    start_char: int | None = None
    end_char: int | None = None
    pieces: Pieces | None = None


class RelationRecord(msgspec.Struct, omit_defaults=True):
    """The tail counts the tokens of the sentence that comes `tail_sentence` lines later."""

    label: str
    head: SpanRecord
    tail: SpanRecord
    tail_sentence: int = 0
    score: Annotated[float, msgspec.Meta(ge=0, le=1.0001)] | None = None


class FlawRecord(msgspec.Struct, omit_defaults=True):
    span: SpanRecord
    quote: str | None = None
    backward: bool = False


class RelationRecords(msgspec.Struct):
    relations: list[RelationRecord] = []
    relation_candidates: list[RelationRecord] = []
    flaws: list[FlawRecord] = []


def line_of(sentence: Sentence, spans: Iterable[Span]) -> bytes:
    kept = set(spans)
    optional = {
        "candidates": _records(sentence, sentence.scores.keys() - kept),
        **(_relation_fields(sentence) if sentence.relations or sentence.relation_scores or sentence.flaws else NOTHING),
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


def _relation_fields(sentence: Sentence) -> dict[str, Any]:
    rejected = sorted(sentence.relation_scores.keys() - set(sentence.relations), key=lambda r: (relation_order(r), r))
    return {
        "relations": relation_records(sentence),
        "relation_candidates": [_relation_record(sentence, relation) for relation in rejected],
        "flaws": [FlawRecord(_bare_record(span), *flaw) for span, flaw in sentence.flaws.items()],
    }


def relation_records(sentence: Sentence) -> list[RelationRecord]:
    return [_relation_record(sentence, relation) for relation in sentence.relations]


def _relation_record(sentence: Sentence, relation: Relation) -> RelationRecord:
    head, tail = _bare_record(relation.head), _bare_record(relation.tail)
    return RelationRecord(relation.label, head, tail, relation.reach, sentence.relation_scores.get(relation))


def _bare_record(span: Span) -> SpanRecord:
    return SpanRecord(*span, pieces=span.pieces if isinstance(span, Discontinuous) else None)


def has_own_relations(record: Mapping[str, Any]) -> bool:
    """Whether a record has relations or flaws as we write them.

    Release 0.5 copied a test file's `relations` into its predictions, in that file's shape. Those are no answers.
    """
    if record.keys().isdisjoint(RELATION_KEYS):
        return False
    for key, inner in zip(RELATION_KEYS, ("head", "head", "span"), strict=True):
        listed = record.get(key)
        if listed and isinstance(listed, list) and isinstance(listed[0], dict):
            span = listed[0].get(inner)
            if isinstance(span, dict) and span.keys() >= {"type", "start", "end"}:
                return True
    return False


def with_own_relations(sentence: Sentence, record: Mapping[str, Any]) -> Sentence:
    """Return the sentence with its record's relations and flaws. Raises ValueError or msgspec's ValidationError."""
    found = msgspec.convert({key: record[key] for key in RELATION_KEYS if record.get(key)}, RelationRecords)
    size = len(sentence.tokens)
    relations: list[Relation] = []
    scores: dict[Relation, float] = {}
    for each in found.relation_candidates + found.relations:
        tail = _span(each.tail, None if each.tail_sentence else size)
        relations.append(relation := Relation(each.label, _span(each.head, size), tail, each.tail_sentence))
        if each.score is None:  # a relation that was added by hand outranks its own rejected candidate
            scores.pop(relation, None)
        else:
            scores[relation] = each.score
    flaws = {_span(each.span, size): Flaw(each.quote, each.backward) for each in found.flaws}
    related = sentence.with_relations(relations[len(found.relation_candidates) :], scores)
    return msgspec.structs.replace(related, flaws=flaws or NOTHING)


def _span(record: SpanRecord, size: int | None) -> Span:
    pieces = record.pieces or ((record.start, record.end),)
    if not all(0 <= start < end <= (end if size is None else size) for start, end in pieces):
        raise ValueError(f"a relation's span {record.start} to {record.end} does not fit its sentence. Correct it.")
    return span_of(record.type, pieces)


def require_tails(sentences: Sequence[Sentence]) -> None:
    """Refuse a relation whose tail is not in its document, as after a line was deleted."""
    if not any(sentence.relations or sentence.relation_scores for sentence in sentences):
        return
    for document in (each.sentences for each in documents_of(sentences)):
        for at, sentence in enumerate(document):
            for _, _, tail, reach in (*sentence.relations, *sentence.relation_scores):
                if not 0 <= at + reach < len(document) or tail.end > len(document[at + reach].tokens):
                    message = f"a relation's tail should be {reach} lines on, in the same document, but is not there."
                    raise Problem(
                        sentence.path, sentence.line(), f"{message} Keep a document's lines whole and in order."
                    )
