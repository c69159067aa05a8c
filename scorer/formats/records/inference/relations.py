"""Where the records have their relations: in a field beside the entities, or one in each row."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, Literal

from msgspec.structs import replace

from scorer.corpus import Document
from scorer.declaration import Declaration, Entities, Relations
from scorer.formats.records.entries import entries_of, listed
from scorer.formats.records.fields import Record, get, id_text, name_of
from scorer.formats.records.inference.arguments import Beside, Evidence, Found
from scorer.formats.records.inference.shapes import columns_of, holds_relations
from scorer.formats.records.inference.survey import SAMPLE_SIZE, Survey
from scorer.formats.records.presets import is_named, is_under, known, side_of
from scorer.formats.records.relation_entries import listed_relations


def relations_in_rows(survey: Survey) -> Relations | None:
    """Return the declaration of a file whose records are each one relation, or None for any other file."""
    for declared in (hint.relations for hint in survey.hints if hint.relations.listing == "rows"):
        is_alike = tuple(survey.columns) == declared.fields
        if is_alike and ("1" not in survey.columns or _fits(declared, survey.records)):
            return declared
    has_sides = {side_of(path)[0] for path in survey.columns} >= {"head", "tail"}
    if not has_sides and not survey.options.entities:
        return None
    rows = survey.records[:SAMPLE_SIZE]
    column, beside = _beside_rows(rows, survey)
    evidence = Evidence(rows, beside, survey.known_parts, [*filter(None, [column]), *_document_fields(survey)])
    found = evidence.found(replace(_stated(survey), listing="rows"), trust_names=True)
    return found.relations if found else None


def _document_fields(survey: Survey) -> list[str]:
    unsided = [path for path in survey.columns if not side_of(path)[0]]
    usual = [path for path in unsided if is_named("document", path) or is_named("id", path)]
    return [path for path in usual if not is_named("relation_id", path) or len(usual) == 1] + [
        path for path in unsided if path in survey.prose_fields and is_named("text", path)
    ]


def _beside_rows(rows: Sequence[Record], survey: Survey) -> tuple[str | None, list[Beside]]:
    """Return the column that names the documents of a table of entities, and each row's entities."""
    for path in survey.columns:
        names = [str(get(row, path)).removesuffix(".txt") for row in rows]
        if tables := [table for table in survey.options.known_entities if all(map(table.has, names))]:
            beside = {name: _beside_of([table.document(name) for table in tables]) for name in set(names)}
            return path, [beside[name] for name in names]
    return None, [Beside({}, {})] * len(rows)


def _beside_of(versions: Sequence[Document | None]) -> Beside:
    """Splits can share ids, so each table with this document counts. The rows' ends may be inclusive."""
    documents = list(filter(None, versions))
    spans = [span for document in documents for span in document.entities()]
    types = {(span.start, span.end - less): span.type for less in (1, 0) for span in spans}
    return Beside(types, {"id": Counter({name for document in documents for name in document.entity_ids()})})


def relations_beside(survey: Survey, entities: Entities, has_two_sides: bool) -> Found | None:
    """Return the declaration of the relations that the records list, or None if they list none that can be read.

    In a file that `has_two_sides`, the entities are a prediction that stands beside gold.
    """
    if entities.under:
        stated = replace(known().presets["label-studio"].relations, field=entities.field)
        is_there = any(_items(record, stated, entities) for record in survey.records)
        return Found(stated, "id") if is_there else None
    fields = fields_to_read(survey, entities, has_two_sides)
    found = list(filter(None, (_declared_in(path, survey, entities) for path in fields if survey.lists[path])))
    declared = {hint.relations.field for hint in survey.hints}
    if survey.options.gold or survey.options.blind:
        declared.add("relations")
    found = [each for each in found if each.relations.field in declared] or found
    if len(found) > 1:
        first, second = (each.relations.field for each in found[:2])
        remedy = f'Remove one, or set field = "{first}" under [layouts.train.relations] in task.toml.'
        raise ValueError(f"has relations in {first} and in {second}. {remedy}")
    return found[0] if found else None


def fields_of_relations(survey: Survey) -> list[str]:
    """Return the fields that hold relations or are named for them, whether or not they can be read."""
    return [
        path
        for path, values in survey.lists.items()
        if is_named("relations", path)
        or any(hint.relations.field == path != hint.entities.field for hint in survey.hints)
        or any(holds_relations(path, value) for value in values[:50])
    ]


def fields_to_read(survey: Survey, entities: Entities, has_two_sides: bool) -> list[str]:
    """Gold's relations must never be taken for the prediction's."""
    fields = [path for path in fields_of_relations(survey) if path != entities.field]
    if not fields:
        taken = {entities.field, *survey.token_fields}
        fields = [path for path in survey.lists if path not in taken and not is_named("inputs", path)]
    predicted = [path for path in fields if is_under("predicted", path)]
    others = [path for path in fields if path not in predicted]
    if survey.options.gold or survey.options.blind:
        return others or predicted
    return predicted if predicted or has_two_sides else others


def _declared_in(path: str, survey: Survey, entities: Entities) -> Found | None:
    listed_so = replace(_stated(survey), field=path, listing=_listing_in(path, survey, entities))
    sample = list(islice(_sample(survey, listed_so, entities), SAMPLE_SIZE))
    items = [item for item, _ in sample]
    if not items or not all(isinstance(item, dict | list) for item in items):
        return None
    is_known = path in fields_of_relations(survey)
    for hint in survey.hints:
        declared = hint.relations
        # Offsets mean the same under any name, but an id or a position needs the very same list of entities.
        has_same_entities = is_of_container(hint, survey) and entities.places in ((), hint.entities.places)
        is_meant = declared.field == path and has_same_entities if declared.head.id else is_known
        if is_meant and declared.fields and declared.listing == listed_so.listing and _fits(declared, items):
            return Found(replace(declared, field=path), hint.entities.id if declared.by_id else None)
    parts = entities.parts or survey.known_parts or tuple(map(name_of, survey.text_fields))
    found = Evidence(items, [beside for _, beside in sample], parts).found(listed_so)
    if not found:
        return None
    if not is_known:  # under any other name, only labels of their own tell relations from more entities, or clusters
        labels = {str(get(item, found.relations.label)) for item in items} if found.relations.label else set()
        if not labels or any(labels.intersection(beside.types.values()) for _, beside in sample):
            return None
    if found.relations.first_position is not None and entities.listing == "by sentence":
        return None  # a position may count in its sentence or in its document
    head, tail = (_counted_like(entities, side, parts) for side in found.relations.sides)
    return found._replace(relations=replace(found.relations, head=head, tail=tail))


def is_of_container(hint: Declaration, survey: Survey) -> bool:
    """The documents of a user's Python file, and PubTator's, have fields that no real file shares."""
    return hint.container == survey.base.container or hint.container not in ("python", "pubtator")


def _listing_in(path: str, survey: Survey, entities: Entities) -> Literal["list", "by sentence", "columns"]:
    first = survey.lists[path][0]
    if isinstance(first, dict) and isinstance(next(iter(first.values())), list):
        return "columns"
    has_sentences = entities.listing == "by sentence" or any(map(survey.is_nested, {*survey.token_fields} - {path}))
    return "by sentence" if has_sentences and survey.listing_in(path) == "by sentence" else "list"


def _counted_like(entities: Entities, side: Entities, parts: tuple[str, ...]) -> Entities:
    if not side.places:
        return side
    return replace(side, parts=parts if side.part else (), restart_by_sentence=entities.restart_by_sentence)


def _stated(survey: Survey) -> Relations:
    """Return the few keys that a user has set."""
    return next((hint.relations for hint in survey.hints if hint.relations and not hint.relations.fields), Relations())


def _fits(declared: Relations, items: Sequence[Any]) -> bool:
    """Whether the first item has the fields of this declaration, and no more of those that are known by position."""
    fields = columns_of(items[:1])
    positions = {path for path in fields if path.isdecimal()}
    is_as_long = positions == {path for path in declared.fields if path.isdecimal()}
    try:
        for side in filter(lambda side: side.places, declared.sides):
            entries_of(items[0], side)
    except (ValueError, KeyError):
        return False
    return is_as_long and all(path in fields for path in declared.places)


def _items(record: Record, declared: Relations, entities: Entities) -> list[Any]:
    with suppress(ValueError):  # refused later, at its line
        return listed_relations(record, declared, entities)
    return []


def _sample(survey: Survey, declared: Relations, entities: Entities) -> Iterator[tuple[Any, Beside]]:
    for record in survey.records:
        if items := _items(record, declared, entities):
            beside = _beside_record(record, entities)
            yield from ((item, beside) for item in items)


def _beside_record(record: Record, entities: Entities) -> Beside:
    typed = replace(entities, type=None, type_by_number=False) if entities.type_by_number else entities
    with suppress(ValueError):  # refused later, at its line
        items = (listed(get(record, entities.field), entities) or []) if entities.field else []
        entries = [entry for item in items for entry in entries_of(item, typed)]
        taken = *entities.places, "@sentence"
        values = {path: Counter(map(id_text, own)) for path, own in columns_of(items).items() if path not in taken}
        return Beside({(each.pieces[0][0], each.pieces[-1][1]): each.type for each in entries}, values, len(items))
    return Beside({}, {})
