"""A record's entities, read and written as a declaration says."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

from scorer.declaration import Entities
from scorer.formats import bio
from scorer.formats.counting import Entry
from scorer.formats.records.fields import Record, as_written, get, id_text, is_whole_number, nested
from scorer.problem import quoted
from scorer.spans import Pieces, span_of

SHAPE = '{"tokens": [...], "spans": [{"type": "ORG", "start": 0, "end": 2}]}'
# "0 4", "0-4" or "(0, 4)", and several pieces as in "0 4;9 12".
RANGES = re.compile(r"(\(?)\d{1,12}([ :,–-]{1,3})\d{1,12}\)?(?:([;,| ]{1,2})\d{1,12}[ :,–-]{1,3}\d{1,12})*")
# The fields that an entity gets from the keys under which it is listed.
TYPE_KEY, QUOTE_KEY, ID_KEY = "@type", "@quote", "@id"


def listed(value: Any, declared: Entities) -> list[Any] | None:
    """Return the entities in a field's value, one item each. Return None if no annotator has finished the record."""
    listing = declared.listing
    if declared.under:
        value = _version(value, declared)
        if value is None:
            return None
    if not value:
        return []
    is_grouped = listing in ("columns", "by id", "by type", "by type and quote")
    is_right = isinstance(value, dict) if is_grouped else isinstance(value, list)
    if not is_right:
        raise ValueError(f"{declared.field} holds {quoted(str(value))}, unlike the other records. Write it as they do.")
    if listing == "characters":
        pieces = span_of("", [(whole_number(at), whole_number(at) + 1) for at in value]).pieces
        return [list(piece) for piece in pieces]
    if listing == "columns":
        if len({len(_list(column)) for column in value.values()}) > 1:
            raise ValueError(f"the lists in {declared.field} differ in length. Give each entity all its fields.")
        items: list[Any] = [dict(zip(value, row, strict=True)) for row in zip(*map(_list, value.values()), strict=True)]
    elif listing == "ranges":
        items = [{"span": item} for item in value]
    elif listing == "by id":
        items = [_keyed(item, {ID_KEY: name}) for name, item in value.items()]
    elif listing == "by type":
        items = [_keyed(item, {TYPE_KEY: kind}) for kind, own in value.items() for item in _list(own)]
    elif listing == "by type and quote":
        items = list(_by_type_and_quote(value))
    elif listing == "by sentence":
        items = [_keyed(item, {"@sentence": at}) for at, own in enumerate(value) for item in _list(own)]
    else:
        items = value
    if declared.needs:
        items = [item for item in items if get(item, declared.needs) is not None]
    return [item for item in items if not is_skipped(item, declared.skip)] if declared.skip else items


def is_skipped(value: Any, skip: Mapping[str, Sequence[Any]]) -> bool:
    return any(get(value, path) in values for path, values in skip.items())


def _version(value: Any, declared: Entities) -> Any:
    versions = [each for each in _list(value) if not (declared.cancelled and get(each, declared.cancelled))]
    preferred = [each for each in versions if declared.preferred and get(each, declared.preferred)]
    return (get((preferred or versions)[0], str(declared.under)) or []) if versions else None


def _by_type_and_quote(value: Record) -> Iterator[Record]:
    for kind, quotes in value.items():
        if not isinstance(quotes, dict):
            raise ValueError(f"{quoted(str(quotes))} does not give each name its places, as the other records do.")
        for quote, own in quotes.items():
            yield from (_keyed(item, {TYPE_KEY: kind, QUOTE_KEY: quote}) for item in _list(own))


def _list(value: Any) -> list[Any]:
    if value is not None and not isinstance(value, list):
        raise ValueError(f"{quoted(str(value))} is not a list of entities. Write it as the other records do.")
    return value or []


def _keyed(item: Any, keys: Record) -> Record:
    if isinstance(item, list):
        return {str(position): value for position, value in enumerate(item, 1)} | keys
    return (item if isinstance(item, dict) else {"1": item}) | keys


def entries_of(item: Any, declared: Entities, names: Sequence[str] = (), line: int | None = None) -> list[Entry]:
    """Return an item's entity, or one for each of its types. Raises ValueError for an item that is no entity."""
    pieces = _pieces(item, declared)
    kind = get(item, declared.type) if declared.type else bio.UNTYPED
    if pieces is None or kind is None:
        needs = "a start, an end and a type" if declared.type else "a start and an end"
        raise ValueError(f"{quoted(str(item))} is not an entity. It needs {needs}: {SHAPE}.")
    quote = get(item, declared.quote) if declared.quote and declared.check_quote else None
    score = get(item, declared.score) if declared.score else None
    part = _part(item, declared) if declared.part or declared.restart_by_sentence else None
    quote, score = quote if isinstance(quote, str) else None, None if score in (None, "") else _score_in(score)
    name = get(item, declared.id) if declared.id else None
    name = None if name is None else id_text(name)
    if type(kind) is str and not declared.type_by_number:
        return [Entry(type_name(kind), pieces, quote, part, score, line, name)]
    kinds = kind if isinstance(kind, list) else [kind]
    return [Entry(_named_type(each, names), pieces, quote, part, score, line, name) for each in kinds]


def _pieces(item: Any, declared: Entities) -> Pieces | None:
    if declared.listing == "characters":
        return (tuple(item),)
    if declared.span and (span := get(item, declared.span)) is not None:
        return pieces_in(span)
    start = get(item, declared.start) if declared.start else None
    end = get(item, declared.end or declared.length or "")
    if start is None or end is None:
        return None
    if type(start) is not int or type(end) is not int:
        start, end = whole_number(start), whole_number(end)
    return ((start, end if declared.end else start + end),)


def pieces_in(value: Any) -> Pieces | None:
    """Return the pieces of a span that is written in one field, or None if the value is no span."""
    if isinstance(value, str):
        numbers = re.findall(r"\d+", value) if RANGES.fullmatch(value.strip()) else []
    elif isinstance(value, list) and all(isinstance(piece, list) and len(piece) == 2 for piece in value):
        numbers = [number for piece in value for number in piece]
    else:
        numbers = value if isinstance(value, list) and len(value) == 2 else []
    if not numbers or not all(map(is_whole_number, numbers)):
        return None
    points = list(map(whole_number, numbers))
    return tuple(sorted(zip(points[::2], points[1::2], strict=True)))


def span_pattern(values: Sequence[Any]) -> str:
    """Return the `span_like` that describes these spans. It has a second piece if they can have several."""
    if not isinstance(values[0], str):
        return "[[0, 4]]" if isinstance(values[0][0], list) else "[0, 4]"
    found = [match for value in values if (match := RANGES.fullmatch(str(value).strip()))]
    bracket, within = found[0][1], found[0][2]
    if bracket:
        return f"(0{within}4)"
    between = next((match[3] for match in found if match[3]), "," if within == "-" else ";")
    return f"0{within}4{between}9{within}12"


def _part(item: Any, declared: Entities) -> int:
    if not declared.part:
        return item["@sentence"]
    name = get(item, declared.part)
    if name not in declared.parts:
        raise ValueError(f"{declared.part} is {quoted(str(name))}, but the texts are {', '.join(declared.parts)}.")
    return declared.parts.index(name)


def _named_type(kind: Any, names: Sequence[str]) -> str:
    if not is_whole_number(kind) or (isinstance(kind, str) and not names):
        if not isinstance(kind, str):
            raise ValueError(f"{quoted(str(kind))} is not a type. Write it like {SHAPE}.")
        return type_name(kind)
    if not 0 <= whole_number(kind) < len(names):
        raise ValueError(f"the type {kind} has no name. Name the types in order with `tag_names=...`.")
    return type_name(names[whole_number(kind)])


@lru_cache(maxsize=4096)
def type_name(name: str) -> str:
    if not name.strip() or name != " ".join(name.split()) or "|" in name:
        raise ValueError(f"{quoted(name)} is not a type. Write words with single spaces, and without a '|'.")
    bio.require_visible(name)
    return name


def whole_number(value: Any) -> int:
    if type(value) is int:
        return value
    if not (number := number_in(value)).is_integer():
        raise ValueError(f"{quoted(str(value))} is not a position. Give a whole number.")
    return int(number)


def _score_in(value: Any) -> float:
    """A spreadsheet may write a decimal comma."""
    try:
        return float(value.replace(",", ".") if isinstance(value, str) else value)
    except (TypeError, ValueError, OverflowError):
        raise ValueError(f"the score {quoted(str(value))} is not a number. Give one from 0 to 1, or none.") from None


def number_in(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        raise ValueError(f"{quoted(str(value))} is not a number. Write it like {SHAPE}.") from None


def holds_pieces(declared: Entities) -> bool:
    """Whether a discontinuous entity can be written."""
    return declared.listing == "characters" or len(re.findall(r"\d+|\[\[", declared.span_like or "")) > 2


def fields_of(entry: Entry, declared: Entities, number: int, names: Sequence[str], others: Record) -> Record:
    """Return an entity's fields by their paths. `number` counts from 1, and `others` are values for further fields."""
    start, end = entry.pieces[0][0], entry.pieces[-1][1]
    kind: Any = entry.type
    if declared.type_by_number:
        if kind not in names:
            raise ValueError(f"{kind} has no number. Add it to `tag_names=...`.")
        kind = names.index(kind)
    roles = {
        declared.start: start,
        declared.end: end,
        declared.length: end - start,
        declared.span: _written_span(entry.pieces, declared.span_like or "[[0, 4]]"),
        declared.type: [kind] if declared.type_in_list else kind,
        declared.quote: entry.quote,
        declared.part: declared.parts[entry.part or 0] if declared.part else None,
        declared.score: 1.0 if entry.score is None else entry.score,
        declared.id: id_for(entry.id, declared, number),
    }
    values = declared.constants | others | roles
    return {path: values.get(path, "") for path in declared.fields if path in values or path.isdecimal()}


def id_for(given: str | None, declared: Entities, number: int) -> str | int:
    """Return the id that the test set has given to an entity, or else one made of its number."""
    if given is not None:
        return int(given) if given.isdecimal() and str(int(given)) == given else given
    return f"{declared.id_prefix}{number}" if declared.id_prefix else number


def _written_span(pieces: Pieces, pattern: str) -> Any:
    if pattern.startswith("["):
        return [list(piece) for piece in pieces] if pattern.startswith("[[") else list(pieces[0])
    before, within, *rest = [*re.split(r"\d+", pattern), ""]
    between = rest[0] if len(rest) > 2 else ""
    return before + between.join(f"{start}{within}{end}" for start, end in pieces) + (")" if before else "")


def value_of(written: Sequence[tuple[Entry, Record]], declared: Entities, sentences: int) -> Any:
    """Return the value of the field of entities, given each one with its fields. This undoes `listed`.

    A relation is listed in the same way, with its head as the entry.
    """
    if declared.listing == "characters":
        return sorted({at for entry, _ in written for start, end in entry.pieces for at in range(start, end)})
    if declared.listing == "columns":
        return {path: [fields.get(path) for _, fields in written] for path in declared.fields}
    if declared.listing == "ranges":
        return [fields["span"] for _, fields in written]
    if declared.listing == "by id":
        return {entry.id or f"T{number}": nested(fields) for number, (entry, fields) in enumerate(written, 1)}
    items = [(entry, as_written(nested(fields))) for entry, fields in written]
    if declared.listing == "by sentence":
        by_sentence: list[list[Any]] = [[] for _ in range(sentences)]
        for entry, item in items:
            by_sentence[entry.part or 0].append(item)
        return by_sentence
    if declared.listing in ("by type", "by type and quote"):
        grouped: Record = {}
        for entry, item in items:
            if declared.listing == "by type":
                grouped.setdefault(entry.type, []).append(item)
            else:
                grouped.setdefault(entry.type, {}).setdefault(entry.quote, []).append(item)
        return grouped
    plain = [item for _, item in items]
    return [{declared.under: plain}] if declared.under else plain
