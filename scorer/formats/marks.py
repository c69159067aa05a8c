"""All that a file says of one document's labels, before the document is cut into sentences."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from scorer.corpus import Document, Sentence
from scorer.formats import characters
from scorer.relation import Flaw, Relation
from scorer.spans import Span


@dataclass(slots=True)
class Marks:
    """Positions count the document's characters or tokens. `ids` has the entities by the names that they go by."""

    spans: list[Span] = field(default_factory=list)
    scores: dict[Span, float] = field(default_factory=dict)
    flaws: dict[Span, Flaw] = field(default_factory=dict)
    ids: dict[str, Span] = field(default_factory=dict)
    relations: list[Relation] = field(default_factory=list)
    relation_scores: dict[Relation, float] = field(default_factory=dict)

    @property
    def arguments(self) -> list[Span]:
        return [span for relation in self.relations for span in (relation.head, relation.tail)]

    def cut(self, whole: Sentence) -> list[Sentence]:
        """Return the labelled sentences of a document that has only its text and its place."""
        sentences = characters.pieces(whole, [*self.spans, *self.scores, *self.arguments])
        return self.related(characters.marked_up(sentences, self.spans, self.scores))

    def on_tokens(self, sentences: list[Sentence]) -> list[Sentence]:
        """Return a document's sentences with marks that count its tokens. Raises ValueError for a span across two."""
        if self.spans or self.scores:
            sentences = characters.marked_by_token(sentences, self.spans, self.scores)
        return self.related(sentences, by_token=True)

    def related(self, sentences: list[Sentence], by_token: bool = False) -> list[Sentence]:
        """Add the relations, flaws and ids to sentences that have their entities."""
        if not sentences or not (self.relations or self.flaws or self.ids):
            return sentences
        document = Document(sentences, counts_tokens=by_token).with_relations(self.relations, self.relation_scores)
        related: Sequence[Sentence] = document.with_flaws(self.flaws).with_entity_ids(self.ids).sentences
        return list(related)


# Shared by the many documents that have no labels, and never changed.
UNMARKED = Marks()
