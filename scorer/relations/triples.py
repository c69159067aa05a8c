"""The relations of documents as the triples of a knowledge graph."""

from collections.abc import Iterator
from itertools import product

import msgspec

from scorer.corpus import Document, Sentence
from scorer.relations.candidates import Candidate, Candidates, Window
from scorer.task import Task


class Triple(msgspec.Struct):
    """Offsets count characters of `sentence` from 0, with the end excluded. It is several sentences if need be."""

    subject: str
    relation: str
    object: str
    probability: float
    subject_type: str
    subject_start: int
    subject_end: int
    object_type: str
    object_start: int
    object_end: int
    file: str
    line: int
    sentence: str


def triples(document: Document) -> Iterator[Triple]:
    for at, sentence in enumerate(document.sentences):
        found = []
        for relation in sentence.relations:
            first, last = Candidate(at, relation.pair).window
            window = Window(document.sentences[first : last + 1])
            subject = window.mention(at - first, relation.head)
            other = window.mention(at - first + relation.reach, relation.tail)
            triple = Triple(
                subject.text,
                relation.label,
                other.text,
                round(sentence.relation_scores.get(relation, 1.0), 4),
                *(relation.head.type, subject.start or 0, subject.end or 0),
                *(relation.tail.type, other.start or 0, other.end or 0),
                window.first.path,
                window.first.line() or 0,
                window.text,
            )
            found.append(triple)
        yield from sorted(found, key=lambda triple: (triple.subject_start, triple.object_start, -triple.probability))


def candidates_by_schema(entities: Task, pairs: Task, subject_first: bool) -> Candidates:
    """Return the candidates of a run that has learnt from a file of pairs, and so has chosen none.

    They are every two entities of a sentence, but for those whose types suit no label. A type that the schema lacks
    says nothing.
    """
    known = _types_in_schema(pairs)
    labels = tuple(label for label in pairs.labels if label != pairs.negative_label)

    def suit(types: tuple[str, str]) -> bool:
        subject, other = (name if name in known else None for name in types)
        return any(pairs.suits(label, subject, other) for label in labels)

    symmetric = tuple(label for label in pairs.symmetric if label in labels)
    task = Task(pairs.name, entities.labels, relations=labels, symmetric=symmetric)
    type_pairs = tuple(filter(suit, product(entities.labels, entities.labels)))
    return Candidates(task, str(pairs.negative_label), type_pairs=type_pairs, head_first=subject_first)


def with_one_type_each(sentence: Sentence, pairs: Task) -> Sentence:
    """A file of pairs has one type for a mention. Of several over the same words, one that the schema knows is kept."""
    known = _types_in_schema(pairs)
    spans = sorted(sentence.view("all"), key=lambda span: span.type in known)
    return sentence.with_spans({span.pieces: span for span in spans}.values())


def _types_in_schema(task: Task) -> set[str]:
    return {name for sides in task.schema.values() for side in sides for name in side}
