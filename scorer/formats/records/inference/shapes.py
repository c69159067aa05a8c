"""Which values look like entities, tags or relations, and where their offsets are."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Any

from scorer.declaration import Entities, Listing
from scorer.formats import bio
from scorer.formats.records.entries import pieces_in, span_pattern, whole_number
from scorer.formats.records.fields import Record, get, is_whole_number, leaves
from scorer.formats.records.presets import is_named, named, side_of

ARGUMENT = re.compile(r"head|tail|subj|obj|^arg\d|from_id|to_id|^[ht]$", re.I)
NUMBERED_ID = re.compile(r"([A-Za-z#_-]{0,4})\d+")
# The fields of a sample of entities or records: for each path, the value in each of them or None.
Columns = dict[str, list[Any]]


def columns_of(items: Sequence[Any], is_leaf: Callable[[Record], object] | None = None) -> Columns:
    rows = [leaves(item, is_leaf) if isinstance(item, dict | list) else {} for item in items]
    return {path: [row.get(path) for row in rows] for path in dict.fromkeys(path for row in rows for path in row)}


def mostly(values: Sequence[Any], test: Callable[[Any], object], share: float = 0.9) -> bool:
    """Whether most of the values that are there pass. The odd ones are refused later, each at its line."""
    present = [value for value in values if value is not None and value != ""]
    return bool(present) and sum(map(bool, map(test, present))) >= share * len(present)


def is_text(value: object) -> bool:
    return isinstance(value, str)


def is_tag(value: object) -> bool:
    return isinstance(value, str) and (value == "O" or bool(bio.SPELLINGS["B-X"].fullmatch(value)))


def listing_of(value: Any) -> Listing | None:
    """Return how a value that is not empty would list entities, judged by its shape alone."""
    if isinstance(value, dict):
        return _grouping_of(value)
    if not isinstance(value, list) or not value:
        return None
    if all(type(item) is int for item in value):
        return "characters" if len(value) > 1 and all(a < b for a, b in pairwise(value)) else "tags"
    if isinstance(value[0], str):
        return "ranges" if all(isinstance(item, str) and pieces_in(item) for item in value) else "tags"
    inner: Any = next((item for item in value if item), [])
    if isinstance(inner, list) and all(isinstance(item, list | dict) for item in inner):
        return "by sentence"
    if isinstance(inner, list) and all(map(is_tag, inner)):
        return "tags"
    return "list" if isinstance(inner, list | dict) else None


def _grouping_of(value: Record) -> Listing | None:
    groups = list(value.values())
    if not groups:
        return None
    if all(isinstance(group, list) for group in groups):
        if (named("start", value) and named("end", value)) or {side_of(key)[0] for key in value} >= {"head", "tail"}:
            return "columns"
        is_field = any(is_named(role, key) for key in value for role in ("labels", "relations", "inputs"))
        items = [item for group in groups for item in group]
        return "by type" if not is_field and items and _are_untyped_entities(items) else None
    if all(NUMBERED_ID.fullmatch(key) and isinstance(group, dict) for key, group in value.items()):
        return "by id" if offsets_in(columns_of(groups[:1]), by_name=True) else None
    is_twice = all(isinstance(group, dict) and _grouping_of(group) == "by type" for group in groups)
    return "by type and quote" if is_twice else None


def _are_untyped_entities(items: Sequence[Any]) -> bool:
    columns = columns_of(items[:50])
    offsets = None if looks_like_relations(items) else offsets_in(columns)
    if not offsets or named("type", columns):
        return False
    words = [
        path for path in columns if path.isdecimal() and path not in offsets.places and mostly(columns[path], is_text)
    ]
    return all(is_as_long_as_the_spans(path, columns, offsets) for path in words)


def looks_like_entities(items: Sequence[Any]) -> bool:
    return not looks_like_relations(items) and offsets_in(columns_of(items[:50])) is not None


def looks_like_relations(items: Sequence[Any]) -> bool:
    first = items[0] if items else None
    if isinstance(first, list) or (isinstance(first, dict) and "1" in first):
        return all(type(get(first, position)) is int for position in "1234")
    return isinstance(first, dict) and sum(bool(ARGUMENT.search(key)) for key in first) > 1 and "start" not in first


def holds_relations(path: str, value: Any) -> bool:
    if isinstance(value, dict) and is_named("relations", path):
        return has_content(value)
    if not isinstance(value, list) or is_named("inputs", path) or not has_content(value):
        return False
    items = next(filter(None, value)) if listing_of(value) == "by sentence" else value
    if is_named("relations", path):
        return isinstance(items[0], list | dict)
    return looks_like_relations(items) and any(isinstance(each, str) for each in scalars_in(items[0]))


def has_content(value: Any) -> bool:
    return any(each != "" for each in scalars_in(value))


def scalars_in(value: Any) -> Iterator[Any]:
    if isinstance(value, list | dict):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from scalars_in(inner)
    elif value is not None:
        yield value


def offsets_in(columns: Columns, *, by_name: bool = False) -> Entities | None:
    """Return the fields that hold an entity's offsets. Usual names decide, and else the values do."""
    numbers = [path for path, values in columns.items() if path[:1] != "@" and mostly(values, is_whole_number)]
    starts, ends, lengths = (named(role, numbers or columns) for role in ("start", "end", "length"))
    ends = [path for path in ends if path not in starts[:1]]
    spans = [path for path, values in columns.items() if path[:1] != "@" and mostly(values, pieces_in)]
    if starts and (ends or lengths) and (numbers or not spans):
        return Entities(start=starts[0], end=ends[0]) if ends else Entities(start=starts[0], length=lengths[0])
    if span := next(iter(named("span", spans) or ([] if by_name else spans[-1:])), None):
        return Entities(span=span, span_like=span_pattern([value for value in columns[span] if pieces_in(value)]))
    widths = {}
    for start, end in [] if by_name else pairwise(numbers):
        pairs = [pair for pair in zip(columns[start], columns[end], strict=True) if all(map(is_whole_number, pair))]
        sizes = [whole_number(last) - whole_number(first) for first, last in pairs]
        if mostly(sizes, lambda size: size >= 0):
            widths[start, end] = sum(map(abs, sizes)) / len(sizes)
    if not widths:
        return None
    start, end = min(reversed(widths), key=widths.__getitem__)
    return Entities(start=start, end=end)


def is_constant(values: Sequence[Any]) -> bool:
    return isinstance(values[0], str | int | float) and all(value == values[0] for value in values)


def is_as_long_as_the_spans(path: str, columns: Columns, offsets: Entities) -> bool:
    """Whether a field seems to quote the entities. An inclusive end makes a quote one longer."""
    extra = []
    for at, quote in enumerate(columns[path]):
        keys = offsets.span, offsets.start, offsets.end or offsets.length
        span, first, last = (columns[key][at] if key in columns else None for key in map(str, keys))
        if pieces := pieces_in(span):
            extra.append(len(str(quote)) - sum(end - start for start, end in pieces))
        elif is_whole_number(first) and is_whole_number(last):
            size = whole_number(last) - whole_number(first) if offsets.end else whole_number(last)
            extra.append(len(str(quote)) - size)
    return any(mostly(extra, size.__eq__, 0.7) for size in (0, 1))
