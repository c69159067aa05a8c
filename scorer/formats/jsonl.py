"""JSON Lines, the lossless form: a sentence per line, with scores, candidates, domain and character offsets."""

import re
from collections.abc import Iterable, Iterator
from typing import Annotated

import msgspec

from scorer.corpus import Sentence
from scorer.formats import bio, limits
from scorer.formats.columns import too_long
from scorer.formats.sources import Source
from scorer.problem import Problem, quoted
from scorer.spans import Span, reading_order

SHAPE = '{"tokens": [...], "spans": [{"type": "ORG", "start": 0, "end": 2}]}'


class SpanRecord(msgspec.Struct, omit_defaults=True):
    type: str
    start: int
    end: int
    score: float | None = None
    text: str | None = None
    start_char: int | None = None
    end_char: int | None = None


class Record(msgspec.Struct, omit_defaults=True):
    tokens: tuple[Annotated[str, msgspec.Meta(min_length=1)], ...]
    spans: list[SpanRecord] | None = None
    candidates: list[SpanRecord] | None = None
    domain: str | None = None
    text: str | None = None
    offsets: tuple[tuple[int, int], ...] = ()


DECODER = msgspec.json.Decoder(Record, strict=False)


def sentences(source: Source, lines: Iterable[str]) -> Iterator[Sentence]:
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            record = DECODER.decode(line)
        except (msgspec.MsgspecError, UnicodeError) as error:
            raise Problem(source.name, number, f"{error}. Each line is one object like {SHAPE}, with no NaN.") from None
        except RecursionError:
            raise Problem(source.name, number, f"this JSON is nested too deeply. Write it like {SHAPE}.") from None
        if record.spans is None:
            _require_no_other_labels(line, source, number)
        yield _sentence(record, source, number)


def _require_no_other_labels(line: str, source: Source, number: int) -> None:
    """Labels under another tool's key must not be read as no labels."""
    for key, value in msgspec.json.decode(line, type=dict[str, msgspec.Raw]).items():
        if re.search("span|entit|tag|label|^ner|^ents", key, re.I) and bytes(value) not in (b"null", b"[]"):
            raise Problem(source.name, number, f"this line has `{key}` but no `spans`. Write it like {SHAPE}.")


def _sentence(record: Record, source: Source, line: int) -> Sentence:
    size = len(record.tokens)
    if size > limits.SENTENCE_TOKENS:
        raise too_long(source, line)
    if record.offsets and len(record.offsets) != size:
        raise Problem(source.name, line, f"there are {size} tokens but {len(record.offsets)} offsets. Give one each.")
    scores: dict[Span, float] = {}
    for entry in (record.candidates or []) + (record.spans or []):
        if not bio.TAG.fullmatch(f"B-{entry.type}"):
            raise Problem(source.name, line, f"{quoted(entry.type)} is not a type. Write one word, without a '|'.")
        try:
            bio.require_visible(entry.type)
        except ValueError as error:
            raise Problem(source.name, line, str(error)) from None
        if not 0 <= entry.start < entry.end <= size:
            message = (
                f"the span {entry.start} to {entry.end} does not fit {size} tokens. "
                "Positions count tokens from 0, and `end` is exclusive."
            )
            raise Problem(source.name, line, message)
        if entry.score is not None and entry.score == entry.score:  # NaN would make the ranking arbitrary
            scores[Span(entry.type, entry.start, entry.end)] = entry.score
    sentence = Sentence(
        record.tokens,
        domain=record.domain or source.domain,
        text=record.text,
        offsets=record.offsets,
        path=source.name,
        lines=(line,) * size,
    )
    return sentence.with_spans([Span(entry.type, entry.start, entry.end) for entry in record.spans or []], scores)


def line_of(sentence: Sentence, spans: Iterable[Span]) -> bytes:
    kept = set(spans)
    record = Record(
        sentence.tokens,
        _records(sentence, kept),
        _records(sentence, sentence.scores.keys() - kept) or None,
        sentence.domain,
        sentence.text,
        sentence.offsets,
    )
    return msgspec.json.encode(record)


def _records(sentence: Sentence, spans: Iterable[Span]) -> list[SpanRecord]:
    records = []
    for span in sorted(spans, key=reading_order):
        record = SpanRecord(*span, sentence.scores.get(span))
        if sentence.offsets:
            record.text = sentence.mention(span)
            record.start_char, record.end_char = sentence.offsets[span.start][0], sentence.offsets[span.end - 1][1]
        records.append(record)
    return records
