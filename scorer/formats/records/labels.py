"""The ways in which tools write an entity into a record, read and written."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from scorer.formats import bio
from scorer.problem import quoted
from scorer.spans import Span

Record = dict[str, Any]

START_KEYS = "start", "start_offset", "start_char", "begin"
END_KEYS = "end", "end_offset", "end_char"
TYPE_KEYS = "label", "entity_type", "labels", "entity_group", "type", "entity", "tag"
QUOTATION_KEYS = "text", "mention"
SHAPE = '{"tokens": [...], "spans": [{"type": "ORG", "start": 0, "end": 2}]}'


@dataclass(frozen=True)
class Style:
    """The keys of an entity, in their order; with none, it is `[start, end, type]`. GLiNER's ends are `inclusive`."""

    keys: tuple[str, ...] = ()
    inclusive: bool = False

    def read(self, entry: object) -> tuple[Span, object, float | None]:
        """The span, the words that it quotes, and its score. Raises ValueError for anything else."""
        quotation = score = None
        if isinstance(entry, dict):
            start, end, kind = _first(entry, START_KEYS), _first(entry, END_KEYS), _first(entry, TYPE_KEYS)
            kind = kind[0] if isinstance(kind, list) and len(kind) == 1 else kind
            quotation, score = entry.get("text"), entry.get("score")
        elif isinstance(entry, list) and len(entry) >= 3:
            start, end, kind = entry[:3]
        else:
            start = end = kind = None
        if not isinstance(kind, str) or start is None or end is None:
            raise ValueError(f"{quoted(str(entry))} is not an entity. It needs a start, an end and a type: {SHAPE}.")
        span = Span(type_name(kind), _whole(start), _whole(end) + (self.inclusive and not isinstance(entry, dict)))
        return span, quotation, None if score is None else _number(score)

    def write(self, span: Span, words: str, others: Mapping[str, Any]) -> object:
        """`others` are values for the further keys that this tool's entities have."""
        if not self.keys:
            return [span.start, span.end - self.inclusive, span.type]
        groups = (TYPE_KEYS, span.type), (QUOTATION_KEYS, words), (START_KEYS, span.start), (END_KEYS, span.end)
        values = {key: value for keys, value in groups for key in keys} | {"labels": [span.type], **others}
        return {key: values[key] for key in self.keys if key in values}


def usual_style(key: str, by_character: bool) -> Style:
    """For a file with no entity to go by: that of the tool that uses this key."""
    if key == "entities" and by_character:
        return Style(("id", "label", "start_offset", "end_offset"))
    if key in ("spans", "ents") and by_character:
        return Style(("start", "end", "token_start", "token_end", "label"))
    if key in ("annotations", "completions"):
        return Style(("start", "end", "text", "labels"))
    if key == "ner" or by_character:
        return Style(inclusive=not by_character)
    return Style(("start", "end", "entity_type") if key == "entity_mentions" else ("type", "start", "end"))


@lru_cache(maxsize=4096)
def type_name(name: str) -> str:
    if not name.strip() or name != " ".join(name.split()) or "|" in name:
        raise ValueError(f"{quoted(name)} is not a type. Write words with single spaces, and without a '|'.")
    bio.require_visible(name)
    return name


def _first(entry: dict[str, Any], keys: tuple[str, ...]) -> Any:
    for key in keys:
        if key in entry:
            return entry[key]
    return None


def _whole(value: object) -> int:
    if type(value) is int:
        return value
    if not (number := _number(value)).is_integer():
        raise ValueError(f"{quoted(str(value))} is not a position. Give a whole number.")
    return int(number)


def _number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        raise ValueError(f"{quoted(str(value))} is not a number. Write it like {SHAPE}.") from None
