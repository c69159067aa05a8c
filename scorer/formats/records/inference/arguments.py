"""Which fields of a relation name its two entities, and which is its label.

An argument is written out by its offsets, or is the id or the position of an entity. The entities of the same
document are the evidence, and the names of the fields say which side is the head.
"""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal, NamedTuple

from msgspec.structs import replace

from scorer.declaration import Entities, Relations
from scorer.formats.records.entries import entries_of, pieces_in, span_pattern, whole_number
from scorer.formats.records.fields import id_text, is_whole_number
from scorer.formats.records.inference.shapes import (
    NUMBERED_ID,
    Columns,
    columns_of,
    is_as_long_as_the_spans,
    is_constant,
    is_text,
    mostly,
)
from scorer.formats.records.presets import is_named, named, side_of

# DrugProt and others copy brat's `Arg1:T4` into a table.
ROLE_PREFIX = re.compile(r"[A-Za-z]+\d?:")
# This share of the arguments must be among the entities. Fields whose names say nothing need more.
NAMED_SHARE, UNNAMED_SHARE = 0.5, 0.9


class Beside(NamedTuple):
    """The entities of a relation's document.

    `types` are by start and end as written, and `values` counts what each further field of the entities holds.
    """

    types: dict[tuple[int, int], str]
    values: dict[str, Counter[str]]
    size: int = 0


class Found(NamedTuple):
    """`entity_id` is the field of an entity that the arguments name."""

    relations: Relations
    entity_id: str | None = None


@dataclass
class Evidence:
    """A sample of relations, each with what is `beside` it. `taken` fields belong to the document."""

    items: Sequence[Any]
    beside: Sequence[Beside]
    parts: Collection[str] = ()
    taken: Collection[str] = ()

    @cached_property
    def columns(self) -> Columns:
        every = columns_of(self.items)
        return {path: values for path, values in every.items() if path not in self.taken and path[:1] != "@"}

    @cached_property
    def has_entities(self) -> bool:
        return any(each.types for each in self.beside)

    def found(self, stated: Relations, trust_names: bool = False) -> Found | None:
        """Return the relations' declaration, or None if they do not name two entities.

        With `trust_names`, fields that are called head and tail need no entities to bear them out.
        """
        found: Found | None = Found(stated)
        if not all(side.start or side.span or side.id for side in stated.sides):
            found = self._by_offsets(stated, trust_names) or self._by_reference(stated)
        return found._replace(relations=self._with_roles(found.relations)) if found else None

    # The two arguments.

    def _by_offsets(self, stated: Relations, trust_names: bool) -> Found | None:
        shares = [(self._share_among_entities(each), each) for each in self._ranges()]
        ranked = [each for _, each in sorted(shares, key=lambda pair: -pair[0])]
        share = {each.places: own for own, each in shares}
        sided = [next((each for each in ranked if _side_of(each.places) == side), None) for side in ("head", "tail")]
        if sided[0] and sided[1]:
            is_borne_out = share[sided[0].places] + share[sided[1].places] >= 2 * NAMED_SHARE
            if is_borne_out or trust_names or not self.has_entities:
                return Found(replace(stated, head=sided[0], tail=sided[1]))
        chosen: list[Entities] = []
        for each in ranked:
            is_free = all(set(each.places).isdisjoint(other.places) for other in chosen)
            if is_free and share[each.places] >= (NAMED_SHARE if each.places[0].isdecimal() else UNNAMED_SHARE):
                chosen.append(each)
        if not self.has_entities and all(type(self.columns.get(path, [None])[0]) is int for path in "1234"):
            chosen = [Entities(start="1", end="2"), Entities(start="3", end="4")]
        if len(chosen) != 2:
            return None
        head, tail = sorted(chosen, key=lambda each: list(self.columns).index(each.places[0]))
        return Found(replace(stated, head=head, tail=tail))

    def _ranges(self) -> list[Entities]:
        """Return each field, and each two fields, that could hold an argument's offsets."""
        columns = self.columns
        numbers = [path for path, values in columns.items() if mostly(values, is_whole_number)]
        starts, ends = (named_within(role, numbers) for role in ("start", "end"))
        pairs = [(start, end) for start in starts for end in ends if _side_of([start]) == _side_of([end])]
        pairs += [(start, end) for start, end in pairwise(numbers) if start not in ends and end not in starts]
        found = [Entities(start=start, end=end) for start, end in dict.fromkeys(pairs) if start != end]
        for path, values in columns.items():
            if mostly(values, pieces_in):
                found.append(Entities(span=path, span_like=span_pattern(list(filter(pieces_in, values)))))
        return found

    def _types_at(self, side: Entities) -> list[str | None]:
        """Return for each relation the type of the entity that has this argument's offsets, if there is one."""
        types: list[str | None] = [None] * len(self.items)
        for at, (item, beside) in enumerate(zip(self.items, self.beside, strict=True)):
            with suppress(ValueError):
                pieces = entries_of(item, side)[0].pieces
                types[at] = beside.types.get((pieces[0][0], pieces[-1][1]))
        return types

    def _share_among_entities(self, side: Entities) -> float:
        return sum(kind is not None for kind in self._types_at(side)) / len(self.items)

    def _by_reference(self, stated: Relations) -> Found | None:
        scalars = [
            path for path, values in self.columns.items() if mostly(values, lambda v: type(v) in (str, int, float))
        ]
        fields: list[str | None] = list(dict.fromkeys(path for each in self.beside for path in each.values))
        fields.sort(key=lambda path: not is_named("entity_id", str(path)))
        for field in [*fields, None]:
            shares = {path: self._share_naming(path, field) for path in scalars}
            ranked = sorted(scalars, key=lambda path: -shares[path])
            sides = [next((path for path in ranked if _side_of([path]) == side), "") for side in ("head", "tail")]
            if not all(sides) or shares[sides[0]] + shares[sides[1]] < 2 * NAMED_SHARE:
                sides = [path for path in scalars if shares[path] >= UNNAMED_SHARE and not is_named("id", path)]
            if len(sides) != 2:
                continue
            if field and any(self._names_several(path, field) for path in sides):
                return None  # these are concepts, each with many mentions
            head, tail = (Entities(id=path, id_prefix=self._prefix_of(path)) for path in sides)
            first = None if field else self._first_position(sides)
            return Found(replace(stated, head=head, tail=tail, first_position=first), field)
        return None

    def _prefix_of(self, path: str) -> str:
        found = ROLE_PREFIX.match(str(self.columns[path][0]))
        is_role = found and (found[0].lower().startswith("arg") or found[0][-2].isdecimal())
        return found[0] if found and is_role and mostly(self.columns[path], lambda v: found[0] in str(v), 1) else ""

    def _matches(self, path: str, field: str) -> list[int]:
        """Return for each relation how many entities have its value of `path` in their `field`."""
        prefix = self._prefix_of(path)
        return [
            beside.values.get(field, Counter())[id_text(value).removeprefix(prefix)]
            for value, beside in zip(self.columns[path], self.beside, strict=True)
        ]

    def _names_several(self, path: str, field: str) -> bool:
        return max(self._matches(path, field)) > 1

    def _share_naming(self, path: str, field: str | None) -> float:
        """Without a `field`, return the share of the values that could be the position of an entity."""
        if field:
            return sum(map(bool, self._matches(path, field))) / len(self.items)
        return sum(size > 0 and 0 <= position <= size for position, size in self._positions(path)) / len(self.items)

    def _positions(self, path: str) -> list[tuple[int, int]]:
        """Return each whole number in a field, with the number of entities beside it."""
        pairs = zip(self.columns[path], self.beside, strict=True)
        return [(whole_number(value), each.size) for value, each in pairs if is_whole_number(value)]

    def _first_position(self, paths: Sequence[str]) -> Literal[0, 1]:
        """Positions count from 1 only if none is 0, and one would otherwise lie past the last entity."""
        pairs = [pair for path in paths for pair in self._positions(path)]
        return 1 if all(position for position, _ in pairs) and any(position == size for position, size in pairs) else 0

    # The other fields.

    def _free(self, declared: Relations) -> list[str]:
        used = {*declared.places, declared.score, declared.id}
        return [path for path in self.columns if path not in used]

    def _with_roles(self, declared: Relations) -> Relations:
        columns = self.columns
        for name in ("head", "tail"):
            declared = replace(declared, **{name: self._completed(getattr(declared, name), name, self._free(declared))})
        free = [path for path in self._free(declared) if not _side_of([path])]
        ids = [path for path in free if is_named("relation_id", path) or mostly(columns[path], _is_relation_id, 1)]
        chances = [path for path in free if mostly(columns[path], lambda v: type(v) is float and 0 <= v <= 1, 1)]
        declared = replace(
            declared,
            id=declared.id or next(iter(ids), None),
            score=declared.score or next(iter(named("score", free) + chances[::-1]), None),
        )
        label = declared.label or self._label([path for path in self._free(declared) if not _side_of([path])])
        declared = replace(declared, label=label)
        prefixes = (NUMBERED_ID.fullmatch(str(value)) for value in columns.get(declared.id or "", []))
        return replace(
            declared,
            label_in_list=mostly(columns.get(label or "", []), lambda value: isinstance(value, list)),
            id_prefix=next((found[1] for found in prefixes if found), ""),
            fields=tuple(path for path in columns_of(self.items) if path[:1] != "@"),
            constants=self._constants(self._free(declared)) | declared.constants,
        )

    def _completed(self, side: Entities, name: str, free: Sequence[str]) -> Entities:
        """Add the fields that hold an argument's type, its quote and the text that it is in."""
        if not side.places:
            return side
        columns, is_sided = self.columns, bool(_side_of(side.places))
        own = [path for path in free if mostly(columns[path], is_text) and (not is_sided or _side_of([path]) == name)]
        if not is_sided and len(own) < 2:  # it is the label, which may be as long as an entity by chance
            return side
        parts = [path for path in own if mostly(columns[path], lambda value: value in self.parts)]
        there = self._types_at(replace(side, part=None, restart_by_sentence=False))
        types = [path for path in own if mostly(list(map(_agree, columns[path], there)), bool)]
        quotes = [path for path in own if is_as_long_as_the_spans(path, columns, side)]
        if is_sided:
            types, quotes = types + named_within("type", own), named_within("quote", own) + quotes
        kind = side.type or next(iter(types), None)
        quote = side.quote or next((path for path in quotes if path != kind), None)
        return replace(side, type=kind, quote=quote, part=side.part or next(iter(parts), None))

    def _label(self, free: Sequence[str]) -> str | None:
        """A label repeats. Where the pairs are given without their labels, it is the first empty field."""
        columns = self.columns
        if usual := named("relation_label", free):
            return usual[0]
        texts = [path for path in free if all(is_text(value) for value in columns[path])]
        filled = [path for path in texts if all(columns[path])]
        repeating = [path for path in filled if 2 * len(set(columns[path])) <= len(self.items)] or filled
        likely = [path for path in repeating if len(set(columns[path])) > 1] or repeating
        if len(likely) > 1:
            remedy = f'Set label = "{likely[0]}", or another, under [layouts.train.relations] in task.toml.'
            raise ValueError(f"the label of a relation may be its field {' or '.join(likely)}. {remedy}")
        numbers = [path for path in free if path.isdecimal() and mostly(columns[path], lambda v: type(v) is int)]
        return next(iter(likely + texts + numbers), None)

    def _constants(self, free: Sequence[str]) -> dict[str, Any]:
        """A field that never changes keeps its value. In a list, any other field needs a value that says nothing."""
        constants = {}
        for path in free:
            first = self.columns[path][0]
            if len(self.items) > 1 and is_constant(self.columns[path]) and not _side_of([path]):
                constants[path] = first
            elif path.isdecimal() and isinstance(first, str | int | float):
                constants[path] = type(first)()
        return constants


def _agree(value: object, kind: str | None) -> bool | None:
    return None if kind is None else value == kind


def _is_relation_id(value: object) -> bool:
    return bool(re.fullmatch(r"R\d+", str(value)))


def _side_of(paths: Sequence[str]) -> str | None:
    """Return "head" or "tail" if the names of all these fields say so."""
    sides = {side_of(path)[0] for path in paths}
    return sides.pop() if len(sides) == 1 else None


def named_within(role: str, paths: Sequence[str]) -> list[str]:
    """Return the fields that have a usual name of this role, once the word for their side is taken off."""
    rests = {path: side_of(path)[1] for path in paths}
    return [path for rest in named(role, dict.fromkeys(rests.values())) for path in paths if rests[path] == rest]
