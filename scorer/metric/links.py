"""Relations as the metric compares them. A link has the same form wherever its sentences lie in a corpus."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from scorer.corpus import Sentence
from scorer.metric.definition import Metric
from scorer.relation import UNLABELLED, Relation
from scorer.spans import Pieces, Span


class End(NamedTuple):
    """A mention, by the number of its sentence and its tokens there. `type` is empty where types are not compared."""

    sentence: int
    pieces: Pieces
    type: str = ""

    @classmethod
    def of(cls, sentence: int, span: Span) -> "End":
        return cls(sentence, span.pieces, span.type)

    def untyped(self) -> "End":
        return End(self.sentence, self.pieces)


class Link(NamedTuple):
    """A label on two mentions."""

    label: str
    head: End
    tail: End

    @property
    def ends(self) -> tuple[End, End]:
        return self.head, self.tail

    def untyped(self) -> "Link":
        return Link(self.label, self.head.untyped(), self.tail.untyped())

    def reversed(self) -> "Link":
        return Link(self.label, self.tail, self.head)


def link_of(relation: Relation, number: int) -> Link:
    """Return the link of a relation whose head is in the sentence with this number."""
    return Link(relation.label, End.of(number, relation.head), End.of(number + relation.reach, relation.tail))


def written_links(sentence: Sentence, number: int) -> list[Link]:
    """Return the relations of the sentence with this number, in order. A negative or bare pair has none."""
    return [link_of(relation, number) for relation in sentence.stated_relations if relation.label != UNLABELLED]


def _in_one_direction(link: Link, metric: Metric) -> Link:
    """Return a link of a symmetric label with its earlier mention as the head, and any other link as it is."""
    if link.label in metric.symmetric and link.tail < link.head:
        return link.reversed()
    return link


def typed_links(sentences: Sequence[Sentence], metric: Metric) -> list[list[Link]]:
    """Return, for each sentence, the links that count and whose head is in it, with the types of their mentions."""
    by_sentence: list[list[Link]] = [[] for _ in sentences]
    for number, sentence in enumerate(sentences):
        links = written_links(sentence, number)
        if metric.last_label_only:
            links = list({link.untyped().ends: link for link in links}.values())
        for written in links:
            link = _in_one_direction(written, metric)
            # A slice of a document may lack the sentence of the other mention.
            home = link.head.sentence if 0 <= link.head.sentence < len(sentences) else number
            by_sentence[home].append(link)
    return by_sentence


def counted_links(sentences: Sequence[Sentence], metric: Metric) -> list[set[Link]]:
    """Return each sentence's distinct links. Only the strict view compares the types of their mentions."""
    by_sentence = typed_links(sentences, metric)
    if metric.rank_by == "strict_relations":
        return [set(links) for links in by_sentence]
    return [{link.untyped() for link in links} for links in by_sentence]


def labels_in(sentences: Iterable[Sentence]) -> set[str]:
    """Return the labels of the relations, whether those join the entities of documents or are given pairs."""
    return {relation.label for sentence in sentences for relation in sentence.stated_relations} - {UNLABELLED}
