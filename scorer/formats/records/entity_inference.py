"""Which values look like entities, and which of an entity's fields has which role."""

import re
from collections.abc import Callable, Collection, Sequence
from itertools import pairwise
from typing import Any

from msgspec.structs import replace

from scorer.declaration import Entities, Listing
from scorer.formats import bio
from scorer.formats.records.entries import QUOTE_KEY, SHAPE, TYPE_KEY, pieces_in, span_pattern, whole_number
from scorer.formats.records.fields import Record, get, is_whole_number, leaves
from scorer.formats.records.presets import is_named, named
from scorer.problem import quoted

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
        return "tags"
    inner: Any = next((item for item in value if item), [])
    if isinstance(inner, list) and all(isinstance(item, list | dict) for item in inner):
        return "by sentence"
    return "list" if isinstance(inner, list | dict) else None


def _grouping_of(value: Record) -> Listing | None:
    groups = list(value.values())
    if not groups:
        return None
    if all(isinstance(group, list) for group in groups):
        if named("start", value) and named("end", value):
            return "columns"
        is_field = any(is_named(role, key) for key in value for role in ("labels", "relations", "inputs"))
        items = [item for group in groups for item in group]
        return "by type" if not is_field and items and _are_untyped_entities(items) else None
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


def with_roles(given: Entities, items: Sequence[Any], texts: Collection[str], taken: Collection[str] = ()) -> Entities:
    """Complete a declaration from these entities. Raises ValueError where they do not settle it.

    `texts` are the names that an entity may give for the text that it is in. `taken` fields belong to its document.
    """
    every = columns_of(items)
    columns = {path: values for path, values in every.items() if path not in taken and path != "@sentence"}
    if not given.start and not given.span:
        offsets = offsets_in(columns)
        if not offsets:
            raise ValueError(f"{quoted(str(items[0]))} is not an entity. It needs a start, an end and a type: {SHAPE}.")
        given = replace(
            given, **{key: getattr(offsets, key) for key in ("start", "end", "length", "span", "span_like")}
        )
    roles: dict[str, Any] = {role: getattr(given, role) for role in _ROLES}

    def free(test: Callable[[Any], object] = lambda value: True) -> list[str]:
        used = {*given.places, *roles.values()}
        return [path for path, values in columns.items() if path not in used and mostly(values, test)]

    def assign(role: str, candidates: Sequence[str]) -> None:
        if roles[role] is None and candidates:
            roles[role] = candidates[0]

    assign("type", [path for path in columns if path == TYPE_KEY])
    assign("quote", [path for path in columns if path == QUOTE_KEY])
    assign("type", named("type", free()))
    assign("part", free(lambda value: isinstance(value, str) and value in texts))
    for role in ("score", "first_token", "last_token"):
        assign(role, named(role, free()))
    assign("quote", named("quote", free(is_text)) + named("loose_quote", free(is_text)))
    as_long = [path for path in free(is_text) if is_as_long_as_the_spans(path, columns, given)]
    if roles["type"] is None and len(free(is_text)) == 1:  # a few types may be as long as their entities by chance
        as_long = [path for path in as_long if len({len(str(value)) for value in columns[path]}) > 2]
    assign(
        "quote",
        sorted(as_long, key=lambda path: (mostly(columns[path], _is_upper), -len(set(map(str, columns[path]))))),
    )
    numbered = free(lambda value: NUMBERED_ID.fullmatch(str(value)))
    assign("id", named("entity_id", numbered) + [path for path in numbered if mostly(columns[path], _is_brat_id)])
    if roles["type"] is None:
        assign("type", _unnamed_type(free(lambda value: is_text(value) and not is_whole_number(value)), columns))
    kinds, rest = columns.get(roles["type"], []), [path for path in free() if path not in given.constants]
    repeated = [path for path in rest if len(items) > 1 or given.under or given.listing == "rows"]
    prefix = next(
        (found[1] for value in columns.get(roles["id"], []) if (found := NUMBERED_ID.fullmatch(str(value)))), ""
    )
    return replace(
        given,
        **roles,
        type_in_list=mostly(kinds, lambda kind: isinstance(kind, list)),
        type_by_number=given.type_by_number or mostly(kinds, lambda kind: type(kind) is int),
        check_quote=given.check_quote and not is_named("loose_quote", roles["quote"] or ""),
        id_prefix=prefix,
        fields=tuple(path for path in every if path[:1] != "@"),
        constants=given.constants | {path: columns[path][0] for path in repeated if is_constant(columns[path])},
    )


_ROLES = "type", "quote", "part", "score", "id", "first_token", "last_token"


def _is_upper(value: object) -> bool:
    return str(value).isupper()


def _is_brat_id(value: object) -> bool:
    return bool(re.fullmatch(r"T\d+", str(value)))


def is_constant(values: Sequence[Any]) -> bool:
    return isinstance(values[0], str | int | float) and all(value == values[0] for value in values)


def is_as_long_as_the_spans(path: str, columns: Columns, offsets: Entities) -> bool:
    """Whether a field seems to quote the entities. An inclusive end makes a quote one longer."""
    extra = []
    for at, quote in enumerate(columns[path]):
        first, last = (columns[key][at] if key else None for key in (offsets.start, offsets.end or offsets.length))
        if offsets.span and (pieces := pieces_in(columns[offsets.span][at])):
            extra.append(len(str(quote)) - sum(end - start for start, end in pieces))
        elif is_whole_number(first) and is_whole_number(last):
            extra.append(len(str(quote)) - whole_number(last) + (whole_number(first) if offsets.end else 0))
    return any(mostly(extra, size.__eq__, 0.7) for size in (0, 1))


def _unnamed_type(candidates: Sequence[str], columns: Columns) -> list[str]:
    """Types repeat, and vary unless there is only one."""
    distinct = {path: len(set(map(str, columns[path]))) for path in candidates}
    repeating = [path for path in candidates if 2 * distinct[path] <= len(columns[path])] or list(candidates)
    likely = [path for path in repeating if distinct[path] > 1] or repeating
    if len(likely) > 1:
        message = f"the type of an entity may be its field {' or '.join(likely)}."
        raise ValueError(
            f'{message} Set type = "{likely[0]}", or another, under [layouts.train.entities] in task.toml.'
        )
    return likely
