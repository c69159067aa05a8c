"""One JSON record as a pair. Records in the shape of a preset, such as TACRED's, are first rewritten in ours."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Annotated, Any

import msgspec
from msgspec.structs import replace

from scorer.declaration import Declaration, Entities
from scorer.formats.options import Options
from scorer.formats.records.fields import get
from scorer.formats.records.presets import known
from scorer.problem import quoted
from scorer.relations.mentions import squeezed
from scorer.relations.pair import Mention, Pair, likeliest

SHAPE = '{"triple_id": "t1", "sentence": "…", "subject": "…", "object": "…", "relation": "…"}'
ROLES = "subject", "object"
PREDICTION_KEY = re.compile(
    r"(?i)pred(icted|ictions?)?([_ -]?(relation|rel|label)s?)?|(relation|rel|label)[_ -]?pred(icted|iction)?"
)


class Record(msgspec.Struct, omit_defaults=True):
    triple_id: str | int
    sentence_id: str | int | None = None
    sentence: str | None = None
    subject: str | Mention = ""
    subject_start: int | None = None
    subject_end: int | None = None
    subject_type: str | None = None
    object: str | Mention = ""
    object_start: int | None = None
    object_end: int | None = None
    object_type: str | None = None
    relation: str | None = None
    probabilities: dict[str, Annotated[float, msgspec.Meta(ge=0, le=1.0001)]] = {}
    domain: str | None = None


def is_record(record: Mapping[str, Any]) -> bool:
    """Return whether a JSON object is a pair of mentions, and not a sentence with entities."""
    if "triple_id" in record or _preset_of(record):
        return True
    has_label = "relation" in record or any(map(_is_prediction_key, record))
    return has_label and record.keys() >= set(ROLES) and "spans" not in record


def pair_from(found: Mapping[str, Any], options: Options, position: int, line: int) -> Pair:
    """Raises ValueError or msgspec's ValidationError for a record that cannot be used."""
    ours = _with_one_label(_in_our_shape(found, position), options)
    record = msgspec.convert(ours, Record)
    subject, other = (_mention(record, role) for role in ROLES)
    return Pair(
        tuple((record.sentence or "").split()),
        domain=record.domain,
        text=record.sentence,
        lines=(line,),
        extra={key: value for key, value in ours.items() if key not in Record.__struct_fields__},
        triple_id=str(record.triple_id).strip(),
        sentence_id="" if record.sentence_id is None else str(record.sentence_id),
        subject=subject,
        object=other,
        label=(record.relation or "").strip() or None,
        probabilities=record.probabilities,
    )


def _with_one_label(record: Mapping[str, Any], options: Options) -> Mapping[str, Any]:
    """Of gold and a prediction in one record, put the side that is being read in `relation`, and drop the other."""
    gold_key, predicted_key = _key_in(record, options.gold_column), _key_in(record, options.predicted_column)
    keys = [predicted_key] if predicted_key else list(filter(_is_prediction_key, record))
    if not keys and not gold_key:
        return record
    kept = {key: value for key, value in record.items() if key not in (*keys, gold_key)}
    if options.gold or options.blind:
        return kept | {"relation": record.get(gold_key or "relation"), "probabilities": {}}
    if len(keys) > 1:
        raise ValueError(f"both {keys[0]} and {keys[1]} may hold the prediction. Name one with `predicted_column=...`")
    key = keys[0] if keys else "relation"
    if not predicted_key and record.get(key) != record.get("relation") and _probabilities_give_relation(record):
        # A run answers in `relation`, and may have copied the other key from its test set.
        if not record.get(key):
            return kept | {"relation": record["relation"]}
        raise ValueError(
            f"its probabilities favour relation, but {key} has another label. "
            "Name the prediction with `predicted_column=...`"
        )
    return kept | {"relation": record.get(key)}


def _key_in(record: Mapping[str, Any], named: str | int | None) -> str | None:
    return named if isinstance(named, str) and named in record else None


@lru_cache(maxsize=1024)
def _is_prediction_key(key: str) -> bool:
    return bool(PREDICTION_KEY.fullmatch(key))


def _probabilities_give_relation(record: Mapping[str, Any]) -> bool:
    probabilities = msgspec.convert(record.get("probabilities", {}), dict[str, float])
    return bool(probabilities) and likeliest(probabilities) == record.get("relation")


def _preset_of(record: Mapping[str, Any]) -> Declaration | None:
    """Return the layout of another tool that has this record's fields."""
    alike = [preset for preset in known().pairs.values() if all(_has(record, side) for side in preset.relations.sides)]
    return next((preset for preset in alike if record.get(preset.words[0])), None)


def _has(record: Mapping[str, Any], side: Entities) -> bool:
    return isinstance(record.get(side.span.partition(".")[0]), dict) if side.span else side.start in record


def _in_our_shape(record: Mapping[str, Any], position: int) -> Mapping[str, Any]:
    """A record of another tool that has no id is known by its position in the file, from 1."""
    if ("sentence" in record and record.keys() >= set(ROLES)) or not (preset := _preset_of(record)):
        return record
    words = record.get(preset.words[0])
    tokens = msgspec.convert(words, list[str]) if preset.tokens else None
    sentence = msgspec.convert(words or "", str) if tokens is None else " ".join(tokens)
    ours = {"triple_id": record.get("id", position), "sentence": sentence}
    for role, side in zip(ROLES, preset.relations.sides, strict=True):
        offsets = get(record, side.span) if side.span else [record.get(str(key)) for key in (side.start, side.end)]
        start, end = msgspec.convert(offsets, tuple[int, int])
        end, kind = end + int(preset.ends == "inclusive"), get(record, str(side.type))
        if tokens is None:
            mention = Mention(get(record, str(side.quote)) or sentence[start:end], start, end, kind)
        else:
            mention = _token_mention(tokens, start, end, kind)
        ours[role] = msgspec.structs.asdict(mention)
    used = {path.partition(".")[0] for path in preset.relations.places} | {"token", "text"}
    return ours | {key: value for key, value in record.items() if key not in used}


def _token_mention(tokens: Sequence[str], start: int, end: int, kind: str | None) -> Mention:
    """Return the mention of these tokens, with its offsets in the tokens joined by spaces."""
    if not 0 <= start < end <= len(tokens):
        raise ValueError(f"a mention's offsets do not fit the {len(tokens)} tokens. Count tokens from 0")
    text = " ".join(tokens[start:end])
    first_character = sum(len(token) + 1 for token in tokens[:start])
    return Mention(text, first_character, first_character + len(text), kind)


def _mention(record: Record, role: str) -> Mention:
    given = getattr(record, role)
    if isinstance(given, str):
        given = Mention(given, *(getattr(record, f"{role}_{key}") for key in ("start", "end", "type")))
    text, (start, end) = given.text.strip(), (given.start, given.end)
    if record.sentence is None:
        return replace(given, text=text)
    if not text or not record.sentence.strip():
        raise ValueError(f"the sentence or its {role} is empty")
    if start is None or start < 0:
        return Mention(text, type=given.type or None)
    end = min(start + len(given.text) if end is None else end, len(record.sentence))
    there = record.sentence[start:end]
    if not there.strip() or squeezed(there)[0] != squeezed(text)[0]:
        raise ValueError(
            f"the {role} is {quoted(text)}, but its offsets hold {quoted(there)}. "
            "Count characters from 0, with the end excluded, or leave the offsets out"
        )
    return Mention(text, start, end, given.type or None)
