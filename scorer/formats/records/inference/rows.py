"""A file with a row for each entity: which of its columns belong to the document."""

from collections.abc import Sequence
from typing import NamedTuple

from scorer.declaration import Declaration, Entities, Relations
from scorer.formats.records.entries import pieces_in, whole_number
from scorer.formats.records.fields import is_whole_number
from scorer.formats.records.inference.shapes import is_as_long_as_the_spans, mostly, offsets_in
from scorer.formats.records.inference.survey import Survey
from scorer.formats.records.presets import is_named, named


class DocumentColumns(NamedTuple):
    id: str | None = None
    text: str | None = None


def are_rows(survey: Survey) -> bool:
    """Whether each record is one entity. A text with a start and an end but no type may be a timed transcript."""
    is_table = survey.base.container == "table"
    scalars = {
        path: values
        for path, values in survey.columns.items()
        if path not in survey.token_fields and path.count(".") < 2
    }
    if offsets_in(scalars, by_name=not is_table and "1" not in survey.columns) is None:
        return False
    if "1" in survey.columns and sum(mostly(values, _is_range, 0.7) for values in scalars.values()) > 1:
        message = "has two ranges in each row, as a table of relations has, but its first line names no columns."
        raise ValueError(f"{message} Begin it with a header, with names such as head_span and tail_span.")
    if named("type", survey.columns):
        return True
    if any(survey.words_like(hint) for hint in survey.hints if not hint.by_rows):
        return False
    return is_table or not (survey.named_token_fields or named("text", survey.text_fields))


def _is_range(value: object) -> bool:
    return isinstance(value, str) and bool(pieces_in(value))


def document_columns(survey: Survey, hint: Declaration) -> DocumentColumns:
    offsets = hint.entities if hint.entities.start or hint.entities.span else offsets_in(survey.columns) or Entities()
    text = next((path for path in survey.text_fields if _holds_the_text(path, offsets, survey)), None)
    return DocumentColumns(hint.id if hint.id in survey.columns else _id_column(survey, offsets.places, text), text)


def relation_document_columns(survey: Survey, relations: Relations) -> DocumentColumns:
    """Return the same for a table with a row for each relation."""
    texts = [path for path in survey.text_fields if path not in relations.places and relations.head.places]
    text = next((path for path in texts if _holds_the_text(path, relations.head, survey)), None)
    stated = (hint.id for hint in survey.hints if hint.relations == relations and hint.id in survey.columns)
    return DocumentColumns(next(stated, None) or _id_column(survey, (*relations.places, relations.id), text), text)


def _holds_the_text(path: str, offsets: Entities, survey: Survey) -> bool:
    """A column called `text` more often holds the entity's own words."""
    values = survey.columns[path]
    if path in offsets.places or is_as_long_as_the_spans(path, survey.columns, offsets):
        return False
    starts = survey.columns[offsets.start] if offsets.start else [0] * len(values)
    pairs = [(text, whole_number(start)) for text, start in zip(values, starts, strict=True) if is_whole_number(start)]
    return path in survey.prose_fields and mostly(pairs, lambda pair: len(str(pair[0])) > pair[1])


def _id_column(survey: Survey, taken: Sequence[str | None], text: str | None) -> str | None:
    """Return the column whose values name known texts, or else the likeliest by its name and place."""
    free = [path for path in survey.columns if path not in (*taken, text, *survey.lists)]
    usual = named("document", free) + sorted(named("id", free), key=lambda path: is_named("entity_id", path))
    others = [path for path in free if not is_named("type", path) and not is_named("quote", path)]
    for path in usual + others:
        names = {str(value).removesuffix(".txt") for value in survey.columns[path]}
        if any(all(map(texts.has, names)) for texts in survey.options.known_texts):
            return path
    return next(iter(usual if text else usual + others), None)
