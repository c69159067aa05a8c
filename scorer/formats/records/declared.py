"""What a file of records is like: its declaration, how its offsets count, and where its texts are."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import Any

import msgspec

from scorer.corpus import Document
from scorer.declaration import KEY, VALUE, Declaration, Entities
from scorer.formats import bio, quotes
from scorer.formats.counting import SAMPLE_ENTITIES, Counting, Entry, Sample, sampled, settled, shows_units
from scorer.formats.file import File
from scorer.formats.harmless import is_harmless
from scorer.formats.options import Options
from scorer.formats.records import pipeline, tags
from scorer.formats.records.borrowing import TokenisedTexts, text_of
from scorer.formats.records.documents import Item, id_of, words_in, words_of
from scorer.formats.records.entries import entries_of, listed
from scorer.formats.records.fields import Record, get, leaves, without
from scorer.formats.records.inference.declaring import Inference
from scorer.formats.records.inference.shapes import has_content, listing_of
from scorer.formats.records.inference.survey import Survey
from scorer.formats.records.other_labels import label_fields
from scorer.formats.records.presets import is_named, known
from scorer.formats.records.relation_entries import RelationEntry, listed_relations, relation_entries_of
from scorer.formats.sources import Source
from scorer.formats.texts import TOTALS, Line, Texts, texts_for
from scorer.problem import Problem
from scorer.relation import UNLABELLED

OWN_KEYS = "tokens", "spans", "candidates", "domain", "text", "offsets", "text_start", "relation_candidates", "flaws"
# The declaration and the tag scheme are learnt from this many records.
OPENING_RECORDS = 1_000


class DeclaredFile(File):
    def __init__(self, source: Source, options: Options, container: Declaration) -> None:
        super().__init__(source, options)
        self.container = msgspec.structs.replace(container, suffix=source.suffix)
        self.hints = options.declarations

    @abstractmethod
    def records(self) -> Iterator[tuple[int, Record]]:
        """Yield each record with its line."""

    def class_names(self, field: str) -> tuple[str, ...]:
        """Return the names that the file itself gives to the numbers in this field."""
        return ()

    @contextmanager
    def at(self, line: int | None) -> Iterator[None]:
        try:
            yield
        except (ValueError, msgspec.ValidationError) as error:
            raise Problem(self.source.name, line, str(error)) from None

    # What the file is like.

    @cached_property
    def opening(self) -> list[tuple[int, Record]]:
        return list(islice(self.records(), OPENING_RECORDS))

    @cached_property
    def inference(self) -> Inference:
        survey = Survey([record for _, record in self.opening], self.container, self.options, self.hints)
        for layout, sign in known().refused.items():
            if sign in survey.columns and not survey.named_token_fields and not self.options.given.tags:
                message = f"is in {layout}'s layout, which is not read. Name a `layout` file in harness.toml."
                raise Problem(self.source.name, None, message)
        with self.at(self.opening[0][0]):
            inference = Inference(survey)
            if len(self.opening) < OPENING_RECORDS or inference.items:
                return inference
            # The first entity may come late, in a list that has been empty or absent so far.
            seen = {path for path, values in survey.lists.items() if values}
            rest = (record for _, record in islice(self.records(), OPENING_RECORDS, None))
            late = (record for record in rest if any(_is_filled_list(record[key]) for key in record.keys() - seen))
            return Inference(replace(survey, records=[*survey.records, *islice(late, OPENING_RECORDS)]))

    @property
    def survey(self) -> Survey:
        return self.inference.survey

    @cached_property
    def declared(self) -> Declaration:
        """The declaration, but for how offsets count."""
        if not self.opening:
            return next((hint for hint in self.hints if hint.by_rows), self.container)
        inference = self.inference
        with self.at(self.opening[0][0]):
            return inference.declaration

    @cached_property
    def has_entities(self) -> bool:
        return bool(self.opening and self.inference.items)

    @cached_property
    def has_relations(self) -> bool:
        """Whether relations are read. The declared field may hold gold's beside a prediction, or unreadable ones."""
        if not self.opening or not self.declared.relations:
            return False
        inference, field = self.inference, self.declared.relations.field
        is_empty = not any(map(has_content, self.survey.lists.get(field or "", ())))
        return bool(inference.listed_relations) or is_empty or field == inference.field

    @cached_property
    def lists_entities(self) -> bool:
        """A table of relations, for one, only names the entities that it needs."""
        if not self.opening:
            return self.declared.relations.listing != "rows"
        return bool(self.inference.listing) or not (self.inference.relation_rows or self.inference.listed_relations)

    @cached_property
    def counted(self) -> dict[str, Any]:
        """How the offsets count, as far as that is known."""
        entities = self.declared.entities
        if not self.opening or entities.listing == "tags":
            return {}
        inference = self.inference
        if self.is_own or self.is_from_a_pipeline or self.counts_joined_tokens:
            return {"ends": "exclusive"}
        fixed = ["ends", "first"] if entities.length or entities.listing == "characters" else []
        samples = self.samples(self.texts) if self.has_entities or not self.lists_entities else []
        return settled(self.source.name, samples, inference.stated_counting, inference.usual_counting, fixed)

    @cached_property
    def counting(self) -> Counting:
        return Counting(**self.counted)

    def complete_declaration(self) -> Declaration:
        """Return the declaration with all that it takes to write records like these."""
        fields = tuple(self.survey.columns) if self.opening else self.declared.fields
        return msgspec.structs.replace(self.declared, fields=fields, **self.counted)

    @cached_property
    def is_own(self) -> bool:
        """Whether these are our own JSON Lines, whose way of counting is known."""
        entities = self.declared.entities
        return (self.declared.tokens, entities.field, entities.type) == ("tokens", "spans", "type")

    @cached_property
    def names(self) -> tuple[str, ...]:
        entities = self.declared.entities
        return self.options.names or self.class_names(".".join(filter(None, [entities.field, entities.type])))

    @cached_property
    def has_numbered_labels(self) -> bool:
        entities = self.declared.entities
        return entities.type_by_number or (entities.listing == "tags" and not self.has_entities and bool(self.names))

    @cached_property
    def scheme(self) -> bio.Scheme | None:
        if self.declared.entities.listing != "tags" or not self.has_entities:
            return None
        rows = []
        for line, record in self.opening:
            with self.at(line):
                rows.append(self.tags(record))
        return tags.scheme_of(rows)

    @cached_property
    def read_fields(self) -> list[str]:
        declared = self.declared
        rows = [path for path in declared.row_fields if path != declared.id]
        return [*declared.words, str(declared.entities.field), *filter(None, [declared.relations.field]), *rows]

    @cached_property
    def types(self) -> set[str]:
        """The task's types, and those of the file's first entities."""
        return self._own_types.union(self.options.task.labels if self.options.task else ())

    @cached_property
    def _own_types(self) -> set[str]:
        found: set[str] = set()
        for item in islice(self.items(), OPENING_RECORDS if self.has_entities else 0):
            with suppress(ValueError, Problem):
                if self.declared.entities.listing == "tags":
                    found |= {tag[2:] for tag in set(self.tags(item.record)) if tag[1:2] == "-"}
                else:
                    found |= {entry.type for entry in self.entries(item) or ()}
        return found

    def other_labels(self, record: Record) -> list[str]:
        """Return the fields of a record that hold labels, beside the one that is read."""
        read = [*self.read_fields, str(self.declared.id)]
        if record.keys() <= set(read):
            return []
        return label_fields(record, read, self.types, self.has_entities and bool(self.types))

    @cached_property
    def is_labelled_test(self) -> bool:
        """Whether this is a test set that has the answers which its task asks for."""
        if not self.options.is_test or not self.opening:
            return False
        if not self.options.given_entities:
            return bool(self._own_types)
        for item in self.items() if self.has_relations else ():
            with suppress(ValueError, Problem):
                if any(relation.label != UNLABELLED for relation in self.relation_entries(item)):
                    return True
        return False

    def doubtful_fields(self, record: Record) -> list[str]:
        """Return the fields of a labelled test set that are not read, and that could hold a label of any kind."""
        if not self.is_labelled_test:
            return []
        needed = [*self.read_fields, str(self.declared.id), *self.declared.skip, KEY]
        needed += OWN_KEYS if self.is_own else ()
        return [
            path
            for path, value in leaves(record, listing_of).items()
            if has_content(value) and not any(path == each or path.startswith(f"{each}.") for each in needed)
            if not is_named("inputs", path) and not is_harmless(path, self.options)
        ]

    @cached_property
    def withheld(self) -> set[str]:
        """The fields that are not handed on to a prediction: those that are read, and all that hold labels."""
        fields = {*OWN_KEYS, KEY, VALUE, *self.read_fields}
        if self.opening:
            fields |= {path for path in self.survey.lists if is_named("entities", path) or is_named("predicted", path)}
            if self.is_own:
                fields.add("relations")
        for _, record in self.opening[:200]:
            fields.update(self.other_labels(without(record, fields)))
        return fields

    # Its documents.

    def items(self) -> Iterator[Item]:
        declared = self.declared
        if not declared.by_rows:
            by_line = self.container.container == "json lines"
            for number, (line, record) in enumerate(self.records(), 1):
                yield Item(line, line if by_line else number, record)
            return
        rows: dict[object, list[tuple[int, Record]]] = {}
        for line, record in self.records():
            name = id_of(record, declared) or (get(record, declared.texts[0]) if declared.texts else None)
            if name is None:
                remedy = (
                    f"{TOTALS} Otherwise, give it the id." if rows and line == self._last_row() else "Give it the id."
                )
                raise Problem(self.source.name, line, f"this row does not name its document. {remedy}")
            rows.setdefault(str(name), []).append((line, record))
        yield from (Item(own[0][0], own[0][0], own[0][1], own) for own in rows.values())

    def _last_row(self) -> int | None:
        """Return the line of a table's last row, which is where a spreadsheet has its totals."""
        return max((line for line, _ in self.records()), default=None) if self.declared.by_rows else None

    @cached_property
    def texts(self) -> Texts | None:
        """Where the words are, if the file lacks them."""
        if self.declared.words:
            return None
        named = [(id_of(item.record, self.declared), item.line) for item in self.items()]
        ids, id_lines = [name for name, _ in named], [line for _, line in named]
        is_checked = None in ids and self.has_entities and not self.options.given_entities
        lines = [self._line(item) for item in self.items()] if is_checked else []
        known_texts = self.options.known_texts
        if self.source.domain and None in ids:
            known_texts = [texts.of_domain(self.source.domain) for texts in known_texts]
        return texts_for(self.source.name, ids, known_texts, self.samples, lines, id_lines, self._last_row())

    def _line(self, item: Item) -> Line:
        with self.at(item.line):
            if self.declared.entities.listing == "tags":
                size = len(self.tags(item.record))
                return Line(item.line, lambda text: f"has {size} tags" if size not in (0, len(text.tokens)) else None)
            entries = self.quoted_entries(item)
        return Line(item.line, lambda document: quotes.misquoted(entries, text_of(document)))

    @cached_property
    def tokenised_texts(self) -> TokenisedTexts | None:
        """The entities beside their texts, if the file has offsets alone and its texts are tokens."""
        entities = self.declared.entities
        if not self.texts or not self.has_entities or entities.listing in ("tags", "by sentence") or entities.part:
            return None
        records = []
        for item, document in self.with_words(self.texts):
            if document and document.text is not None:
                return None
            with self.at(item.line):
                records += [(document, self.quoted_entries(item))] if document else []
        return TokenisedTexts(records)

    @cached_property
    def counts_joined_tokens(self) -> bool:
        """Whether the offsets count the characters of a text that was made of the gold's tokens."""
        with self.at(None):
            return bool(self.tokenised_texts and (self.is_from_a_pipeline or self.tokenised_texts.counts_characters))

    @cached_property
    def is_from_a_pipeline(self) -> bool:
        return pipeline.is_from_a_pipeline(self.declared.entities) and not self.declared.tokens

    def with_words(self, texts: Texts | None) -> Iterator[tuple[Item, Document | None]]:
        """Yield each item, with the document that has its words if it lacks them."""
        seen = Counter[str | None]()
        for at, item in enumerate(self.items()):
            if not texts:
                yield item, None
                continue
            name = id_of(item.record, self.declared) or (texts.order[at] if at < len(texts.order) else None)
            yield item, texts.document(name, seen[name])
            seen[name] += 1

    def samples(self, texts: Texts | None) -> list[Sample]:
        def documents() -> Iterator[Sample]:
            taken = 0
            for item, document in self.with_words(texts):
                with suppress(ValueError, Problem):  # refused later, at its line
                    if document and self.declared.entities.listing == "tags":
                        size = len(self.tags(item.record))  # as one entity, which fits only as many tokens
                        fits = size == len(document.tokens)
                        yield Sample(("word",), [Entry("", ((0, 1) if fits else (9, 9),))])
                    elif document or not texts:
                        words = words_in(document, self.declared) if document else words_of(item.record, self.declared)
                        if taken <= SAMPLE_ENTITIES or shows_units(words.words) or self.declared.tokens:
                            entries = self.entries(item) or self._mentions(item)
                            taken += len(entries)
                            yield words._replace(entries=entries)

        return sampled(documents())

    def tags(self, record: Record) -> list[str]:
        field = str(self.declared.entities.field)
        return tags.by_name(get(record, field) or [], field, self.names)

    def entries(self, item: Item) -> list[Entry] | None:
        """Return a document's entities as they are written, or None if nobody has annotated it."""
        if self.is_from_a_pipeline:
            return [entry._replace(quote=None) for entry in self.quoted_entries(item)]
        return self._entries(item, self.declared.entities)

    def quoted_entries(self, item: Item) -> list[Entry]:
        """Return the same, also with the quotes that a tokenizer has changed and that only resemble the text."""
        entries = self._entries(item, self._quoting) or []
        return pipeline.entities_of(entries, self._quoting, self.options.names) if self.is_from_a_pipeline else entries

    @cached_property
    def _quoting(self) -> Entities:
        entities = self.declared.entities
        if self.is_from_a_pipeline:
            return msgspec.structs.replace(entities, check_quote=True, id="index")
        return msgspec.structs.replace(entities, check_quote=entities.check_quote or entities.quote == "word")

    def _entries(self, item: Item, entities: Entities) -> list[Entry] | None:
        names = self.names if entities.type_by_number or self.options.tag_names else ()
        if entities.listing == "rows":
            entries = []
            for line, row in item.rows:
                with self.at(line):
                    if get(row, str(entities.start or entities.span)) not in (None, ""):
                        entries += entries_of(row, entities, names, line)
            return entries
        value = get(item.record, str(entities.field)) if self.has_entities else None
        items = listed(value, entities) if value or (entities.under and self.has_entities) else []
        if items is None:
            return None
        first = self.declared.relations.first_position
        if first is None:
            return [entry for each in items for entry in entries_of(each, entities, names)]
        numbered = enumerate(items, first)
        return [entry._replace(id=str(at)) for at, each in numbered for entry in entries_of(each, entities, names)]

    def relation_entries(self, item: Item) -> list[RelationEntry]:
        """Return a document's relations as they are written."""
        declared = self.declared.relations
        if declared.listing != "rows":
            items = listed_relations(item.record, declared, self.declared.entities)
            return [entry for each in items for entry in relation_entries_of(each, declared)]
        entries = []
        for line, row in item.rows:
            with self.at(line):
                if any(get(row, path) not in (None, "") for path in declared.places):
                    entries += relation_entries_of(row, declared, line)
        return entries

    def _mentions(self, item: Item) -> list[Entry]:
        """Return the entities that the relations write out, in a file that lists no others."""
        if self.lists_entities:
            return []
        return [mention for relation in self.relation_entries(item) for mention in relation.mentions]

    @cached_property
    def entity_table(self) -> Texts | None:
        """The table of entities that a file of relations refers to: the smallest that has most of its documents."""
        if self.lists_entities or not self.options.known_entities:
            return None
        is_split = self.texts and self.texts.is_split
        names = (
            self.texts.order
            if self.texts and is_split
            else [id_of(each.record, self.declared) for each in self.items()]
        )

        def fit(table: Texts) -> tuple[int, int]:
            documents = {name: document for name in names if (document := table.document(name))}
            if self.texts:
                texts = {name: self.texts.document(name) for name in documents}
                documents = {
                    name: own for name, own in documents.items() if (text := texts[name]) and text.text == own.text
                }
            return len(documents), -len(table.order)

        best = max(self.options.known_entities, key=fit)
        return best if fit(best)[0] else None


def _is_filled_list(value: object) -> bool:
    return isinstance(value, list) and bool(value)
