"""A file of records, read into documents as its declaration says."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import msgspec

from scorer.corpus import Sentence
from scorer.declaration import VALUE, Declaration
from scorer.formats import flaws
from scorer.formats.answers import Answers
from scorer.formats.counting import Counting, Entry
from scorer.formats.jsonl import has_own_relations
from scorer.formats.options import Options
from scorer.formats.records.cutting import Cutter
from scorer.formats.records.declared import DeclaredFile
from scorer.formats.records.documents import Item, id_of
from scorer.formats.records.fields import get
from scorer.formats.records.inference.relations import fields_to_read
from scorer.formats.records.inference.shapes import holds_relations
from scorer.formats.sources import Source
from scorer.formats.texts import Texts
from scorer.problem import Problem, quoted
from scorer.relation import Flaw

log = logging.getLogger(__name__)
# Real gold has a few entities whose quote is not what their offsets say. More than this share is another text.
MISQUOTED_SHARE = 0.02


class RecordFile(DeclaredFile):
    def __init__(self, source: Source, options: Options, container: Declaration) -> None:
        super().__init__(source, options, container)
        self.passed_over: dict[str, int] = {}
        self.flawed: list[tuple[Flaw, Entry]] = []

    def filled(self, answers: Answers) -> Iterator[bytes]:
        raise Problem(self.source.name, None, "cannot be filled in among other files. Give it alone.")

    @property
    def new_layout(self) -> Declaration | None:
        declared = self.declared
        if declared.by_rows or declared.container in ("pubtator", "python"):
            return self.complete_declaration()
        return None

    def documents(self) -> Iterator[tuple[Item, list[Sentence]]]:
        """Yield each item with its sentences. It has none if it has no word, or if its annotators passed it over."""
        declared, texts, cutter = self.declared, self.texts, Cutter(self)
        marker = cutter.marker
        self.passed_over, self.repairs, self.flawed = {}, cutter.repairs, marker.flawed
        for at, (item, source) in enumerate(self.with_words(texts)):
            name = id_of(item.record, declared)
            try:
                if texts and not source and name not in texts.passed_over:
                    raise ValueError(f"the document {quoted(str(name))} has a record already. Give it only one.")
                sentences = cutter.sentences(item, source, name) if source or not texts else []
            except (ValueError, msgspec.ValidationError) as error:
                raise Problem(self.source.name, item.line, str(error)) from None
            if not sentences:
                self.passed_over[name or str(item.number)] = at
            yield item, sentences
        if len(marker.doubtful) > MISQUOTED_SHARE * marker.mention_count:
            raise marker.doubtful[0]
        if lines := marker.in_two_places:
            message = "%s: entities whose words stand twice near their offsets: %d (first at line %d). Usual spacing"
            log.warning(
                f"{message} decides. To be sure, give each line its text.", self.source.name, len(lines), lines[0]
            )

    def sentences(self) -> Iterator[Sentence]:
        if not self.opening and not self.declared.by_rows:
            return
        self._describe()
        if self.declared.by_rows and self.texts and self.texts.is_split:
            yield from self._whole_split(self.texts)
        elif self.declared.by_rows and self.texts and self.entity_table:
            yield from self._whole_split(self.entity_table)
        else:
            for _, sentences in self.documents():
                yield from sentences
        self._describe()

    def _whole_split(self, texts: Texts) -> Iterator[Sentence]:
        """A table has no row for a document without entities, or without relations."""
        found = {id_of(item.record, self.declared): sentences for item, sentences in self.documents()}
        for name in dict.fromkeys([*texts.order, *(name for name in found if found[name] and not texts.has(name))]):
            yield from found.get(name) or Cutter(self).sentences(Item(1, 1, {}), texts.document(name), name)
        self.passed_over = dict.fromkeys(texts.passed_over, len(texts.order))

    def _describe(self) -> None:
        declared, entities, scheme = self.declared, self.declared.entities, self.scheme
        field = self.inference.field if self.opening else None
        if self.texts:
            words = f"texts taken from {self.texts.path}"
        else:
            fields = " and ".join(map(repr, declared.words))
            words = f"{'tokens' if declared.tokens else 'texts'} in the field {fields}"
        if scheme:
            labels = (
                f"{scheme.name} tags in {field!r}" if field != VALUE else f"a list of {scheme.name} tags for each text"
            )
        elif field or entities.listing == "rows":
            labels = f"entities in {field!r}" if field else "an entity in each row"
            if field == VALUE:
                labels = "a list of entities for each text"
            if self.tokenised_texts:
                labels += ", counted in characters" if self.counts_joined_tokens else ", counted in tokens"
            elif not self.texts:
                labels += ", counted in tokens" if declared.tokens else ", counted in characters"
            if self.is_from_a_pipeline and entities.type == "entity":
                labels += ", joined from tagged sub-words"
            if self.counts_joined_tokens and self.tokenised_texts and not self.tokenised_texts.has_single_spaces:
                labels += ", found by their words because the text was spaced otherwise"
            if not self.options.blind and self.counting != Counting():
                labels += f", with {self.counting}"
        else:
            labels = "no labels"
        if declared.relations.listing == "rows":
            labels = "a relation in each row" + (f", with {self.counting}" if self.counting != Counting() else "")
            labels += f"; entities in {self.entity_table.path}" if self.entity_table else ""
        elif self.has_relations and self.inference.listed_relations:
            related = f"relations in {declared.relations.field!r}"
            labels = f"{labels}; {related}" if field else related
        is_own = declared.tokens == "tokens" and field in ("spans", None)
        notes = [*([] if is_own else [words, labels]), *self._left_out]
        if self.passed_over and not self.texts:
            notes.append(f"records that are empty, rejected or not annotated are left out: {len(self.passed_over)}")
        if self._without_rows:
            notes.append(self._without_rows)
        if self.options.task and self.options.task.relations and self.options.shows_pairs:
            self._require_readable_relations()
        if self.flawed:
            notes.append(flaws.described(self.flawed))
        self.note = "" if self.options.blind and (self.has_entities or not self.lists_entities) else "; ".join(notes)
        self.layout = replace(
            self.layout,
            newline=self.source.newline,
            scheme=scheme.name if scheme else "BIO",
            spelling=scheme.spelling if scheme else "B-X",
            tag_columns=(field,) if field and not is_own else (),
            tag_names=self.names if self.has_entities and self.has_numbered_labels else (),
            reading=f"{words}; {labels}",
            declaration=declared if self.options.blind else self.complete_declaration(),
            passed_over=dict(self.passed_over),
            own_entities=self.lists_entities,
        )

    @cached_property
    def _without_rows(self) -> str:
        """A note on the documents that only the table of entities has. They may never have been annotated."""
        if not self.declared.by_rows or not self.entity_table:
            return ""
        listed = set(self.entity_table.order)
        lacking = listed - {id_of(item.record, self.declared) for item in self.items()}
        if not lacking:
            return ""
        return f"documents that have no row, and so count as having no relations: {len(lacking):,} of {len(listed):,}"

    def _require_readable_relations(self) -> None:
        """Where the task asks for relations, those that are not understood must not be read as none."""
        if self.opening and not self.is_own and not self.inference.listed_relations and not self.declared.by_rows:
            for path in fields_to_read(self.survey, self.declared.entities, self.inference.has_two_sides):
                if any(holds_relations(path, value) for value in self.survey.lists[path][:50]):
                    message = f"has relations in {path} that do not name its entities by id, position or offsets."
                    remedy = "Correct them, or declare them under [layouts.train.relations] in the task file."
                    raise Problem(self.source.name, None, f"{message} {remedy}")

    @cached_property
    def _left_out(self) -> list[str]:
        if not self.opening:
            return []
        if self.is_own and self.options.reads_relations and any(has_own_relations(each) for _, each in self.opening):
            return []
        lists, entities = self.survey.lists, self.declared.entities
        relations = [
            path for path, values in lists.items() if any(holds_relations(path, value) for value in values[:50])
        ]
        unread = [path for path in relations if path != entities.field]
        if self.inference.listed_relations:
            unread = [path for path in unread if path != self.declared.relations.field]
        notes = [f"the relations in {path} are passed over" for path in unread]
        if entities.under:
            versions = [version for value in lists.get(str(entities.field), ()) for version in value]
            if not self.has_relations and any(
                get(result, "type") == "relation"
                for version in versions
                for result in get(version, entities.under) or ()
            ):
                notes.append("its relations are passed over")
            if len(versions) > len(lists.get(str(entities.field), ())):
                notes.append("of several annotations, the ground truth counts, or else the first")
        return notes
