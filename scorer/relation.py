"""A relation between two entities, and what is wrong with a mention that its file has written badly."""

from typing import NamedTuple

from scorer.spans import Span

# The label of a pair that a test set gives without its answer.
UNLABELLED = ""


class Relation(NamedTuple):
    """A directed relation. Two entities that have several labels have a relation for each.

    A `Document` gives both spans in its own positions. A `Sentence` holds the relations whose head lies in it, and
    their tail counts the tokens of the sentence that comes `reach` sentences later, or earlier if that is negative.
    """

    label: str
    head: Span
    tail: Span
    reach: int = 0

    @property
    def pair(self) -> "Relation":
        """The same two entities, without a label."""
        return Relation(UNLABELLED, self.head, self.tail, self.reach)


class Flaw(NamedTuple):
    """How a file has written a mention whose range runs backwards, or whose `quote` is not what its range holds.

    A backward range stands for two pieces: the word that ends at its end, and the word that starts at its start.
    """

    quote: str | None = None
    is_backward: bool = False


def relation_order(relation: Relation) -> tuple[object, ...]:
    """Sort by the head, then by the tail. A stable sort keeps the labels of one pair in their order."""
    return relation.head.pieces, relation.reach, relation.tail.pieces
