"""One answered document's entities and relations, as the values of a record's fields."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from scorer.corpus import Document
from scorer.declaration import Declaration, Entities
from scorer.formats import bio
from scorer.formats.answers import Answers
from scorer.formats.counting import Counting, Entry, Ruler, words_at
from scorer.formats.records import tags
from scorer.formats.records.documents import words_in
from scorer.formats.records.entries import fields_of, holds_pieces, id_for, value_of
from scorer.formats.records.fields import Record, get
from scorer.formats.records.relation_entries import relation_fields
from scorer.problem import Problem
from scorer.relation import UNLABELLED, Flaw, relation_order
from scorer.spans import Span


def given_entities(document: Document) -> list[Span]:
    """Return a test set's entities, in the order of their numbers if they have any."""
    numbered = sorted((int(name), span) for name, span in document.entity_ids().items() if name.isdecimal())
    return list(dict.fromkeys([*(span for _, span in numbered), *document.entities()]))


@dataclass
class Labels:
    """Writes one answered document as `declared` says. `names` are what numbers stand for.

    `asked` is the test set's own version of it. An `answer` that is None has no words.
    """

    declared: Declaration
    answers: Answers
    answer: Document | None
    asked: Document | None = None
    record: Record = field(default_factory=dict)
    names: Sequence[str] = ()
    scheme: bio.Scheme | None = None

    def entity_value(self) -> Any:
        """Return the value of the field of entities."""
        entities, sentences = self.declared.entities, self.answer.sentences if self.answer else ()
        if entities.listing == "tags":
            rows = [tags.written(each, self.answers, self.scheme, self.names) for each in sentences]
            return rows if entities.restart_by_sentence else [tag for row in rows for tag in row]
        return value_of(self.entities, entities, len(sentences))

    def relation_value(self) -> Any:
        """Return the value of the field of relations."""
        declared = self.declared.relations
        listing = Entities(listing=declared.listing, fields=declared.fields)
        return value_of(self.relations, listing, len(self.answer.sentences) if self.answer else 0)

    def values(self) -> Record:
        """Return the fields of entities and relations. Label Studio has both in one."""
        entities, relations = self.declared.entities, self.declared.relations
        values = {str(entities.field): self.entity_value()} if entities.field or not relations else {}
        if relations and relations.field == entities.field:
            values[str(entities.field)][0][entities.under] += self.relation_value()
        elif relations:
            values[str(relations.field)] = self.relation_value()
        return values

    @cached_property
    def entities(self) -> list[tuple[Entry, Record]]:
        """Each entity that the layout can hold, with its fields."""
        entities, written = self.declared.entities, []
        for number, span in enumerate(self._held, 1):
            entry = self._entry(span, entities)
            try:
                written.append((entry, fields_of(entry, entities, number, self.names, self._tokens(entry))))
            except ValueError as error:
                first = self._counted.sentences[0]
                raise Problem(first.path, first.line(), str(error)) from None
        return written

    @cached_property
    def relations(self) -> list[tuple[Entry, Record]]:
        """Each relation whose entities the upload holds, with its head and its fields."""
        if not self.answer:
            return []
        declared, document = self.declared.relations, self._counted
        written: list[tuple[Entry, Record]] = []
        names, scores = self._names(), document.relation_scores()
        for relation in sorted(document.relations(), key=relation_order):
            sides = list(zip((relation.head, relation.tail), declared.sides, strict=True))
            if relation.label == UNLABELLED or not all(self._can_name(span, side, names) for span, side in sides):
                continue
            arguments = [(self._entry(span, side), names.get(span)) for span, side in sides]
            number = len(written) + 1
            fields = relation_fields(relation.label, arguments, scores.get(relation), declared, number)
            written.append((arguments[0][0], fields))
        self.answers.relations_written += len(written)
        return written

    def _can_name(self, span: Span, side: Entities, names: Mapping[Span, str | int]) -> bool:
        if side.id or (self.declared.entities.field and not self._are_given):
            return span in names
        return self._fits(span, side)

    def _names(self) -> dict[Span, str | int]:
        """Return the id or the position of each entity in the upload, or in the test set's table of entities."""
        entities, first = self.declared.entities, self.declared.relations.first_position
        if not entities.field:
            return {span: id_for(name, entities, 0) for span, name in self._given_ids.items()}
        if first is not None:
            return {span: position for position, span in enumerate(self._held, first)}
        numbered = enumerate(self._held, 1)
        return {span: id_for(self._given_ids.get(span), entities, number) for number, span in numbered}

    @property
    def _are_given(self) -> bool:
        return bool(self.answers.task and self.answers.task.given and self.asked)

    @cached_property
    def _held(self) -> list[Span]:
        """The entities to write. Where the test set gives them, they are the test set's, in its order."""
        if not self.answer:
            return []
        if self._are_given:
            return given_entities(self._given)
        spans = self._counted.entities()
        held = [span for span in spans if self._fits(span, self.declared.entities)]
        self.answers.dropped += len(spans) - len(held)
        return held

    def _fits(self, span: Span, declared: Entities) -> bool:
        return len(span.pieces) == 1 or holds_pieces(declared) or self._flaws.get(span, Flaw()).is_backward

    def _entry(self, span: Span, declared: Entities) -> Entry:
        """A mention that the test set has written badly is written just so, since scorers compare it as written."""
        ruler, flaw = self._ruler, self._flaws.get(span, Flaw())
        part = ruler.part_of(span.start)
        pieces = ruler.write(span.pieces, part if declared.part or declared.restart_by_sentence else None)
        if flaw.is_backward:
            pieces = ((pieces[-1][0], pieces[0][1]),)
        quote = flaw.quote or words_at(ruler.words, span.pieces)
        return Entry(span.type, pieces, quote, part, self._scores.get(span), id=self._given_ids.get(span))

    @cached_property
    def _ruler(self) -> Ruler:
        assert self.answer
        words = words_in(self.answer, self.declared)
        return Ruler(words.words, Counting(**self.declared.counting), words.gap, words.starts)

    def _as_counted(self, document: Document | None) -> Document:
        assert document
        return document if isinstance(self._ruler.words, str) else document.by_token()

    @cached_property
    def _counted(self) -> Document:
        return self._as_counted(self.answer)

    @cached_property
    def _given(self) -> Document:
        return self._as_counted(self.asked) if self._are_given else Document([])

    @cached_property
    def _given_ids(self) -> dict[Span, str]:
        return {span: name for name, span in reversed(self._given.entity_ids().items())}

    @cached_property
    def _flaws(self) -> dict[Span, Flaw]:
        return self._counted.flaws() | self._given.flaws()

    @cached_property
    def _scores(self) -> dict[Span, float]:
        return self._counted.scores() if self.declared.entities.score else {}

    def _tokens(self, entry: Entry) -> Record:
        """Prodigy also gives an entity's first and last token, among the tokens of its record."""
        entities, tokens = self.declared.entities, self.record.get("tokens")
        if not entities.first_token or not entities.last_token or not isinstance(tokens, list):
            return {}
        starts = [get(token, "start") for token in tokens]
        if set(map(type, starts)) != {int}:
            return {}
        start, end = entry.pieces[0][0], entry.pieces[-1][1]
        return {
            entities.first_token: bisect_left(starts, start + 1) - 1,
            entities.last_token: bisect_left(starts, end) - 1,
        }
