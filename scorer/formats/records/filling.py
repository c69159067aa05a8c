"""A prediction as a record's labels, written as the file's tool writes them."""

from bisect import bisect_left
from collections import Counter
from dataclasses import replace
from typing import Any

from scorer.corpus import Sentence
from scorer.formats import bio, levels
from scorer.formats.answers import Answers
from scorer.formats.records.labels import Record
from scorer.formats.records.record import RecordFile
from scorer.problem import Problem
from scorer.spans import Span, reading_order


def predicted_labels(file: RecordFile, record: Record, line: int, answers: Answers) -> tuple[str, object]:
    """The key for a record's labels, and their predicted value. What the record has right stays as it is."""
    key, asked = file.answer_key(record), file.sentences_of(record, line)
    if not asked:
        return key, record.get(key, [])
    tokens_key = file.tokens_key(record)
    answer = answers.take(asked[0]) if tokens_key else asked[0]
    if tokens_key and (file.habits.scheme or (key.endswith(("tags", "labels")) and not file.habits.style)):
        is_right = answer.spans and set(answer.view("all")) == set(asked[0].view("all"))
        return key, record[key] if is_right else _tags(file, record, key, answer, answers)
    spans = sorted(answer.view("all"), key=reading_order) if tokens_key else answers.take_text(asked)
    words = asked[0].tokens if tokens_key else "".join(sentence.text or "" for sentence in asked)
    if key in record and set(spans) == set(file.entities(record, key, words)[0]):
        return key, record[key]
    style = file.style(record)
    entries = [
        style.write(span, (" " if tokens_key else "").join(words[span.start : span.end]), _others(record, span, number))
        for number, span in enumerate(spans, 1)
    ]
    if key not in ("annotations", "completions") or (file.habits.style and not file.habits.region):
        return key, entries
    region = file.habits.region or {"from_name": "label", "to_name": "text", "type": "labels"}
    controls = {name: region[name] for name in ("from_name", "to_name", "type") if name in region}
    return key, [{"result": [controls | {"value": entry} for entry in entries]}]


def _tags(file: RecordFile, record: Record, key: str, answer: Sentence, answers: Answers) -> list[Any]:
    old = record.get(key) or []
    numbered = type(old[0]) is int if old else bool(file.names(key))
    names = file.names(key) if numbered else ()
    if numbered and not names:
        raise Problem(file.source.name, None, f"{key} takes numbers. Name the tags in order with `tag_names=...`.")
    usual = answers.conventions
    scheme = bio.Scheme.of(Counter(names)) if names else file.habits.scheme
    if not scheme or (scheme == bio.Scheme() and not names):
        scheme = bio.Scheme(usual.scheme, usual.spelling) if answers.task else bio.Scheme()
    placed = levels.placed(answer, 1, answers.task)
    answers.dropped += len(answer.view("all")) - len(placed)
    rows = levels.tag_rows(answer, placed, 1, replace(scheme, names=names))
    return [int(tag) if names else tag for (tag,) in rows]


def _others(record: Record, span: Span, number: int) -> Record:
    """Prodigy also counts an entity's tokens, with an inclusive end."""
    tokens = record.get("tokens")
    listed = tokens if isinstance(tokens, list) else []
    starts: list[Any] = [token.get("start") for token in listed if isinstance(token, dict)]
    if not starts or set(map(type, starts)) != {int}:
        return {"id": number}
    return {
        "id": number,
        "token_start": bisect_left(starts, span.start + 1) - 1,
        "token_end": bisect_left(starts, span.end) - 1,
    }
