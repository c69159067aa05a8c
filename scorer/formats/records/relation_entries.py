"""A record's relations, read and written as a declaration says."""

from typing import Any, NamedTuple

from msgspec.structs import replace

from scorer.declaration import Entities, Relations
from scorer.formats.counting import Entry
from scorer.formats.records.entries import entries_of, fields_of, is_skipped, listed, number_in, pieces_in, type_name
from scorer.formats.records.fields import Record, get, id_text
from scorer.problem import quoted
from scorer.relation import UNLABELLED

# The label of a relation in a layout that has no labels.
UNTYPED = "RELATION"


class RelationEntry(NamedTuple):
    """A relation as its file has it. An argument is an entity that is written out, or the id of one."""

    label: str
    head: Entry | str
    tail: Entry | str
    score: float | None = None
    line: int | None = None

    @property
    def mentions(self) -> list[Entry]:
        return [argument for argument in (self.head, self.tail) if isinstance(argument, Entry)]


def listed_relations(record: Record, declared: Relations, entities: Entities) -> list[Any]:
    """Return a record's relations, one item each. Label Studio lists them among its entities."""
    model = entities if declared.field == entities.field else Entities()
    listing = replace(model, field=declared.field, listing=declared.listing, needs=declared.needs)
    return listed(get(record, str(declared.field)), listing) or []


def relation_entries_of(item: Any, declared: Relations, line: int | None = None) -> list[RelationEntry]:
    """Return an item's relation, or one for each of its labels. Raises ValueError for an item that is no relation."""
    head, tail = (_argument(item, side, line) for side in declared.sides)
    if declared.reversed and is_skipped(item, declared.reversed):
        head, tail = tail, head
    score = get(item, declared.score) if declared.score else None
    score = None if score in (None, "") else number_in(score)
    written = get(item, declared.label) if declared.label else UNTYPED
    labels = (written or [None]) if isinstance(written, list) else [written]
    return [RelationEntry(_label(label), head, tail, score if score == score else None, line) for label in labels]


def _argument(item: Any, side: Entities, line: int | None) -> Entry | str:
    values = [get(item, path) for path in (side.start, side.end, side.span, side.type) if path] or [
        get(item, str(side.id))
    ]
    if not any(value in (None, "", []) for value in values):
        if not side.places:
            return id_text(values[0]).removeprefix(side.id_prefix)
        if not side.span or pieces_in(values[0]):
            return entries_of(item, side, line=line)[0]
    needed = ", ".join(side.places or [str(side.id)])
    raise ValueError(
        f"{quoted(str(item))} is not a relation. It needs these fields, as the others have them: {needed}."
    )


def _label(written: Any) -> str:
    if written is None or (isinstance(written, str) and not written.strip()):
        return UNLABELLED
    if not isinstance(written, str | int):
        raise ValueError(f"{quoted(str(written))} is not the label of a relation. Give its name.")
    return type_name(str(written).strip())


def relation_fields(
    label: str, arguments: list[tuple[Entry, Any]], score: float | None, declared: Relations, number: int
) -> Record:
    """Return a relation's fields by their paths. Each argument comes with the id that it has in the same file."""
    values = dict(declared.constants)
    for side, (entry, name) in zip(declared.sides, arguments, strict=True):
        if side.places:
            values |= fields_of(entry, replace(side, fields=side.places), 0, (), {})
        if side.id:
            values[side.id] = f"{side.id_prefix}{name}" if side.id_prefix else name
    roles = {
        declared.label: [label] if declared.label_in_list else label,
        declared.score: 1.0 if score is None else score,
        declared.id: f"{declared.id_prefix}{number}" if declared.id_prefix else number,
    }
    values |= {path: value for path, value in roles.items() if path}
    return {path: values.get(path, "") for path in declared.fields if path in values or path.isdecimal()}
