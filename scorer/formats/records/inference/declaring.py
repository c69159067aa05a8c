"""A file's declaration, put together from what its fields show and what its task says."""

from functools import cached_property
from typing import Any

from msgspec.structs import asdict, replace

from scorer.declaration import KEY, VALUE, Declaration, Entities, Listing, Relations
from scorer.formats.records.entries import ID_KEY
from scorer.formats.records.fields import get, is_whole_number, name_of
from scorer.formats.records.inference.arguments import Found
from scorer.formats.records.inference.labels import field_of_entities, stands_beside_gold
from scorer.formats.records.inference.relations import (
    fields_of_relations,
    is_of_container,
    relations_beside,
    relations_in_rows,
)
from scorer.formats.records.inference.roles import with_roles
from scorer.formats.records.inference.rows import DocumentColumns, are_rows, document_columns, relation_document_columns
from scorer.formats.records.inference.shapes import NUMBERED_ID, columns_of, has_content, mostly
from scorer.formats.records.inference.survey import SAMPLE_SIZE, Survey, given
from scorer.formats.records.inference.words import samples_of, words_for
from scorer.formats.records.presets import known, named, preset_for


class Inference:
    def __init__(self, survey: Survey) -> None:
        self.survey = survey
        self.field = field_of_entities(survey)
        self.listing: Listing | None = None
        rows = None if self.field else relations_in_rows(survey)
        self.relation_rows = _with_a_label(rows, survey) if rows else None
        if self.field:
            self.listing = survey.listing_in(self.field) or ("list" if survey.lists[self.field] else None)
        elif not self.relation_rows and are_rows(survey):
            self.listing = "rows"

    @cached_property
    def declaration(self) -> Declaration:
        """The whole declaration, but for how offsets count."""
        hints, words = self.survey.hints, self.words
        if self.relation_rows:
            entities, found = Entities(), replace(words, relations=self.relation_rows)
        elif not self.listing and self.listed_relations:
            entities, found = Entities(), self._with_relations(words)
        else:
            entities = self._with_restarts(self.entities) if self.items else self._usual_entities()
            found = replace(words, entities=entities, skip=self.hint.skip or (self.preset.skip if self.preset else {}))
            found = self._with_relations(found)
        if not words.words and not entities.part and self.survey.known_parts:
            found = replace(found, gap=next((hint.gap for hint in hints if hint.gap is not None), 1))
        if not self.items and any(hint.python_lists for hint in hints):
            found = replace(found, python_lists=found.container == "table")
        if path := self.row.id if found.by_rows else self._record_id():
            values = self.survey.columns[path]
            suffix = ".txt" if mostly(values, lambda value: str(value).endswith(".txt")) else ""
            is_number = mostly(values, lambda value: type(value) is int, 1)
            found = replace(found, id=path, id_suffix=suffix, id_is_number=is_number)
        return found

    @cached_property
    def listed_relations(self) -> Found | None:
        """The relations that the records list beside their entities, if they are to be read."""
        survey = self.survey
        if self.relation_rows or self.listing in ("rows", "tags", "characters") or not survey.options.reads_relations:
            return None
        if survey.is_own and self.field == "spans":
            return None
        entities = self._with_restarts(self.entities) if self.items else Entities()
        return relations_beside(survey, entities, self.has_two_sides)

    @cached_property
    def has_two_sides(self) -> bool:
        return stands_beside_gold(self.field, self.survey)

    def _with_relations(self, declared: Declaration) -> Declaration:
        found = self.listed_relations or self._usual_relations(declared)
        if not found:
            return declared
        entities = declared.entities
        if found.entity_id and found.entity_id != entities.id:
            are_numbers = self.items and mostly(columns_of(self.items).get(found.entity_id, []), is_whole_number)
            prefixes = (NUMBERED_ID.fullmatch(str(get(item, found.entity_id))) for item in self.items)
            prefix = "" if are_numbers else next((each[1] for each in prefixes if each and each[1]), "T")
            fields = dict.fromkeys([*entities.fields, *([] if found.entity_id == ID_KEY else [found.entity_id])])
            constants = {path: value for path, value in entities.constants.items() if path != found.entity_id}
            entities = replace(
                entities, id=found.entity_id, id_prefix=prefix, fields=tuple(fields), constants=constants
            )
        return replace(declared, entities=entities, relations=_with_a_label(found.relations, self.survey))

    def _usual_relations(self, declared: Declaration) -> Found | None:
        """Return how to write relations into records that have none: as train has them, or as the usual tool does."""
        survey, entities = self.survey, declared.entities
        if not survey.options.reads_relations or entities.listing in ("rows", "tags", "characters"):
            return None
        if declared.tokens == "tokens" and (entities.field, entities.type) == ("spans", "type"):
            return None  # our own JSON Lines have their own way
        empty = [path for path in fields_of_relations(survey) if not any(map(has_content, survey.lists[path]))]
        presets = (
            [self.preset] if self.preset and (empty or (survey.options.task and survey.options.task.relations)) else []
        )
        for model in [*(hint for hint in survey.hints if is_of_container(hint, survey)), *presets]:
            relations = model.relations
            is_alike = (relations.listing == "by sentence") == (entities.listing == "by sentence")
            if (
                relations.fields
                and relations.listing != "rows"
                and is_alike
                and bool(relations.needs) == bool(entities.under)
            ):
                fields = [entities.field] if entities.under else named("predicted", empty) + empty
                field = relations.field if relations.field in fields or not fields else fields[0]
                entity_id = (entities.id or model.entities.id or "id") if relations.by_id else None
                return Found(replace(relations, field=field), entity_id)
        return None

    @property
    def stated_counting(self) -> dict[str, Any]:
        """How the task, or the gold file, says that offsets count in this very layout."""
        if self.relation_rows:
            return next((hint.counting for hint in self.survey.hints if hint.relations == self.relation_rows), {})
        return self.hint.counting if self.items else self.model.counting

    @property
    def usual_counting(self) -> dict[str, Any]:
        """How they count for this tool or in the task's other files, which is likely to hold here too."""
        ours, words = self.declaration.entities, self.words
        if ours.length or ours.listing == "characters":
            return {"ends": "exclusive"}
        related = [hint for hint in self.survey.hints if hint.ends and (not words.words or _same_unit(hint, words))]
        alike = [hint for hint in related if (hint.entities.start, hint.entities.span) == (ours.start, ours.span)]
        if self.preset and not any(hint.entities.field == ours.field for hint in alike):
            return self.preset.counting
        if related:
            return (alike or related)[0].counting
        return {"ends": "exclusive"} if self.field == "spans" else {}

    @cached_property
    def preset(self) -> Declaration | None:
        return (
            self._preset_for(self.field)
            if self.listing != "rows" and self.words.words and not self.relation_rows
            else None
        )

    def _preset_for(self, field: str | None) -> Declaration | None:
        tokens = self.words.tokens
        return preset_for(field, bool(tokens), self.survey.is_nested(tokens), self.survey.records)

    @cached_property
    def _unexamined(self) -> Entities:
        """What is known of the entities before they are looked at."""
        if self.field and self.survey.has_versions(self.field):
            return replace(known().presets["label-studio"].entities, field=self.field, fields=(), constants={})
        preset = (
            preset_for(self.field, False, False, self.survey.records) if self.field and not self.survey.is_own else None
        )
        return Entities(field=self.field, listing=self.listing, skip=preset.entities.skip if preset else {})

    @cached_property
    def items(self) -> list[Any]:
        """A sample of the file's entities or tags."""
        if self.listing == "rows":
            return list(self.survey.records[:SAMPLE_SIZE])
        if self.field and self.listing == "tags":
            return self.survey.lists[self.field][0]
        return self.survey.items(self._unexamined) if self.listing else []

    @cached_property
    def hint(self) -> Declaration:
        """The task's declaration for this very layout, or the few keys that a user has stated for any."""
        has_words = any(map(self.survey.words_like, self.survey.hints))
        for hint in sorted(self.survey.hints, key=lambda hint: bool(hint.words) != has_words):
            if self._is_like(hint) if hint.entities.is_complete else self._is_addressed_by(hint):
                return hint
        return Declaration()

    def _is_addressed_by(self, hint: Declaration) -> bool:
        says_something = bool(hint.counting) or hint.entities != Entities()
        return says_something and hint.entities.field in (None, self.field) and not self.survey.is_own

    def _is_like(self, hint: Declaration) -> bool:
        declared = hint.entities
        if (declared.field, declared.listing) != (self.field, self.listing):
            return False
        if declared.listing == "rows" and set(declared.fields) != set(self.survey.columns):
            return False
        return all(any(get(item, path) is not None for item in self.items) for path in declared.places)

    @cached_property
    def row(self) -> DocumentColumns:
        if self.relation_rows:
            return relation_document_columns(self.survey, self.relation_rows)
        return document_columns(self.survey, self.hint) if self.listing == "rows" else DocumentColumns()

    @cached_property
    def entities(self) -> Entities:
        survey, declared = self.survey, self.hint.entities
        if not self.items or self.listing == "characters":
            return self._unexamined
        if self.listing == "tags":
            by_sentence, is_numbered = isinstance(self.items[0], list), type(self.items[0]) is int
            return replace(self._unexamined, type_by_number=is_numbered, restart_by_sentence=by_sentence)
        if not declared.is_complete:
            stated = {key: value for key, value in asdict(declared).items() if value != getattr(Entities(), key)}
            parts = {*map(name_of, survey.text_fields), *survey.known_parts}
            declared = with_roles(replace(self._unexamined, **stated), self.items, parts, given(*self.row))
        if self.listing == "rows" and not survey.options.gold:
            predicted = [path for path in named("predicted", survey.text_fields) if path not in declared.places]
            declared = replace(declared, type=predicted[0]) if predicted else declared
        if survey.is_own and self.field == "spans" and declared.start:
            declared = replace(declared, check_quote=False, span="pieces", span_like="[[0, 4]]")
        return replace(declared, score=declared.score or next(iter(named("score", columns_of(self.items))), None))

    @cached_property
    def words(self) -> Declaration:
        if self.listing == "rows" or self.relation_rows:
            return replace(self.survey.base, text=self.row.text or ())
        survey = self.survey
        has_words = survey.prose_fields or any(survey.lists[path] for path in survey.token_fields)
        if not self.field and not has_words and survey.options.given_entities and fields_of_relations(survey):
            return survey.base
        return words_for(self.survey, self.entities, self.items, self.hint)

    def _with_restarts(self, entities: Entities) -> Entities:
        """Add where the offsets restart: in each text, or in each sentence."""
        if entities.part and not entities.parts:
            return replace(entities, parts=tuple(map(name_of, self.words.texts)) or self.survey.known_parts)
        if entities.listing != "by sentence" or self.hint.entities.is_complete:
            return entities
        restarting = replace(entities, restart_by_sentence=True)
        if not self.words.tokens:
            return restarting if any(hint.entities.restart_by_sentence for hint in self.survey.hints) else entities
        before_their_sentence = [
            entry.pieces[0][0] < sample.starts[entry.part]
            for sample in samples_of(self.survey, replace(self.words, entities=restarting))
            for entry in sample.entries
            if entry.part and entry.part < len(sample.starts)
        ]
        return restarting if mostly(before_their_sentence, bool, 0.3) else entities

    @cached_property
    def model(self) -> Declaration:
        """The task's declaration whose entities could be written into these records."""
        words = self.words
        for hint in self.survey.hints:
            declared = hint.entities
            by_sentence = declared.listing == "by sentence" or declared.restart_by_sentence
            is_alike = _same_unit(hint, words) and len(hint.texts) == len(words.texts)
            is_writable = hint.words and declared.is_complete and declared.field not in (None, VALUE)
            if is_writable and is_alike and by_sentence == self.survey.is_nested(words.tokens):
                return hint
        return Declaration()

    def _usual_entities(self) -> Entities:
        """Return how to write entities into a file that has none: as train has them, or as the usual tool does."""
        if self.model.entities.is_complete:
            return self.model.entities
        if not self.words.words:
            same = (hint.entities for hint in self.survey.hints if hint.entities.field == self.field)
            return next(same, Entities(field=self.field, listing="list"))
        columns = self.survey.options.named
        field = self.field or next(iter(given(columns.sides[1], *columns.tags)), None)
        if field and self.words.tokens and field.endswith(("tags", "labels")):
            return Entities(field=field, listing="tags")
        preset = self._preset_for(field) or self._preset_for(None)
        assert preset
        return replace(preset.entities, field=field or preset.entities.field)

    def _record_id(self) -> str | None:
        survey, columns = self.survey, self.survey.columns
        scalars = [path for path in columns if path not in survey.lists and path not in self.words.words]
        scalars = [path for path in scalars if mostly(columns[path], lambda value: type(value) in (str, int))]
        distinct = [path for path in scalars if len(set(map(str, columns[path]))) == len(survey.records)]
        stated = [path for path in given(*(hint.id for hint in survey.hints)) if path in scalars]
        plain = [path for path in scalars if path.casefold() == "id" or path == KEY]
        usual = stated + plain + named("document", distinct) + named("id", distinct) + named("document", scalars)
        if not survey.is_own:
            usual += [path for path in distinct if not any(" " in str(value) for value in columns[path])]
        return next(iter(usual), None)


def _with_a_label(relations: Relations, survey: Survey) -> Relations:
    """A test set may give its pairs without the field in which train has their labels."""
    model = next((hint.relations for hint in survey.hints if hint.relations.label), None)
    if relations.label or not model or model.label in relations.fields:
        return relations
    fields = (*relations.fields, str(model.label))
    return replace(relations, label=model.label, label_in_list=model.label_in_list, fields=fields)


def _same_unit(one: Declaration, other: Declaration) -> bool:
    return bool(one.tokens) == bool(other.tokens)
