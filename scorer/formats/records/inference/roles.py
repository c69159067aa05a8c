"""Which field of an entity is its type, which its quote, and so on."""

import re
from collections.abc import Callable, Collection, Sequence
from typing import Any

from msgspec.structs import replace

from scorer.declaration import Entities
from scorer.formats.records.entries import ID_KEY, QUOTE_KEY, SHAPE, TYPE_KEY
from scorer.formats.records.fields import is_whole_number
from scorer.formats.records.inference.shapes import (
    NUMBERED_ID,
    Columns,
    columns_of,
    is_as_long_as_the_spans,
    is_constant,
    is_text,
    mostly,
    offsets_in,
)
from scorer.formats.records.presets import is_named, named
from scorer.problem import quoted

BRAT_ID = re.compile(r"T\d+")


class Casting:
    """Gives each field at most one role, and each role the first field that is proposed for it."""

    def __init__(self, declared: Entities, columns: Columns) -> None:
        self.declared, self.columns = declared, columns

    def free(self, test: Callable[[Any], object] = lambda value: True) -> list[str]:
        """Return the fields that have no role yet, and whose values mostly pass the test."""
        declared = self.declared
        used = {*declared.places, declared.score, declared.id, declared.first_token, declared.last_token}
        return [path for path, values in self.columns.items() if path not in used and mostly(values, test)]

    def propose(self, role: str, candidates: Sequence[str]) -> None:
        if candidates and getattr(self.declared, role) is None:
            self.declared = replace(self.declared, **{role: candidates[0]})

    def variety(self, path: str) -> int:
        return len(set(map(str, self.columns[path])))


def with_roles(given: Entities, items: Sequence[Any], parts: Collection[str], taken: Collection[str]) -> Entities:
    """Complete a declaration from a sample of entities.

    `parts` are the names that an entity may give for the text that it is in. `taken` fields belong to its document.
    """
    every = columns_of(items)
    columns = {
        path: values for path, values in every.items() if path not in taken and path not in ("@sentence", ID_KEY)
    }
    cast = Casting(_with_offsets(given, columns, items[0]), columns)
    cast.propose("type", [path for path in columns if path == TYPE_KEY] + named("type", cast.free()))
    cast.propose("part", cast.free(lambda value: isinstance(value, str) and value in parts))
    for role in ("score", "first_token", "last_token"):
        cast.propose(role, named(role, cast.free()))
    strings = cast.free(is_text)
    cast.propose("quote", [path for path in strings if path == QUOTE_KEY] + named("quote", strings))
    cast.propose("quote", named("loose_quote", strings) + _unnamed_quotes(cast))
    cast.propose("id", named("entity_id", cast.free(lambda value: NUMBERED_ID.fullmatch(str(value)))))
    cast.propose("id", cast.free(lambda value: BRAT_ID.fullmatch(str(value))))
    if not cast.declared.type:
        cast.propose("type", _unnamed_types(cast))
    declared, kinds = cast.declared, columns.get(cast.declared.type or "", [])
    # One entity's values are its own, unless they are Label Studio's controls or a table's columns.
    further = cast.free() if len(items) > 1 or given.under or given.listing == "rows" else []
    ids = (NUMBERED_ID.fullmatch(str(value)) for value in columns.get(declared.id or "", []))
    return replace(
        declared,
        type_in_list=mostly(kinds, lambda kind: isinstance(kind, list)),
        type_by_number=given.type_by_number or mostly(kinds, lambda kind: type(kind) is int),
        check_quote=given.check_quote and not is_named("loose_quote", declared.quote or ""),
        id_prefix=next((found[1] for found in ids if found), ""),
        fields=tuple(path for path in every if not path.startswith("@")),
        constants={path: columns[path][0] for path in further if is_constant(columns[path])} | given.constants,
    )


def _with_offsets(given: Entities, columns: Columns, first: Any) -> Entities:
    if given.start or given.span:
        return given
    found = offsets_in(columns)
    if not found:
        raise ValueError(f"{quoted(str(first))} is not an entity. It needs a start, an end and a type: {SHAPE}.")
    return replace(
        given, start=found.start, end=found.end, length=found.length, span=found.span, span_like=found.span_like
    )


def _unnamed_quotes(cast: Casting) -> list[str]:
    """A quote is as long as its entity. So may a few types be by chance, but those repeat and are in capitals."""
    strings, columns = cast.free(is_text), cast.columns
    as_long = [path for path in strings if is_as_long_as_the_spans(path, columns, cast.declared)]
    if not cast.declared.type and len(strings) == 1:
        as_long = [path for path in as_long if len({len(str(value)) for value in columns[path]}) > 2]
    return sorted(as_long, key=lambda path: (mostly(columns[path], lambda v: str(v).isupper()), -cast.variety(path)))


def _unnamed_types(cast: Casting) -> list[str]:
    """Types repeat, and vary unless there is only one. In `[start, end, 3]`, the last number is a type."""
    words = cast.free(lambda value: is_text(value) and not is_whole_number(value))
    if not words and cast.declared.listing != "rows":
        numbers = [path for path in cast.free(lambda value: type(value) is int) if path.isdecimal()]
        return numbers if len(numbers) == 1 else []
    repeating = [path for path in words if 2 * cast.variety(path) <= len(cast.columns[path])] or words
    likely = [path for path in repeating if cast.variety(path) > 1] or repeating
    if len(likely) > 1:
        remedy = f'Set type = "{likely[0]}", or another, under [layouts.train.entities] in task.toml.'
        raise ValueError(f"the type of an entity may be its field {' or '.join(likely)}. {remedy}")
    return likely
