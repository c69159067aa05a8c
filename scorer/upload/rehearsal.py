"""The answers with which an upload is rehearsed, and what a perfect one loses on its way."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count, cycle
from typing import NamedTuple

from msgspec import structs

from scorer.alignment import align
from scorer.corpus import Corpus, Document, Sentence
from scorer.problem import quoted
from scorer.relation import Relation
from scorer.relations.pair import pairs_of
from scorer.spans import Span, reading_order
from scorer.task import Task
from scorer.upload.relations import described


class Losses(NamedTuple):
    """Descriptions of gold's annotations that are not in the upload, and of the upload's that are not in gold."""

    lost: list[str]
    altered: list[str]
    total: int


def placeholder(test: Corpus, task: Task) -> Corpus:
    """Return some answer to a test set, with which its upload can be written before there is a model."""
    if task.of_relations:
        labels = cycle(label for label in task.labels if label != task.negative_label)
        return Corpus([pair.with_label(next(labels)) for pair in pairs_of(test)])
    if task.given == "pairs":
        return Corpus([s.with_relations(each._replace(label=task.relations[0]) for each in s.relations) for s in test])
    if not task.given:
        words = [Span(task.types[0], at, at + 1) for at in range(2 if task.relations else 1)]
        test = Corpus([sentence.with_spans(words[: len(sentence.tokens)]) for sentence in test])
    return test.with_documents(_with_one_relation(each, task) for each in test.documents()) if task.relations else test


def _with_one_relation(document: Document, task: Task) -> Document:
    entities = document.entities()[:2]
    return document.with_relations([Relation(task.relations[0], entities[0], entities[-1])] if entities else [])


def spoiled(gold: Corpus, task: Task | None = None) -> Corpus:
    """Return gold with fixed mistakes of several kinds, so that two metrics are unlikely to agree on it by chance.

    What the task gives stays as it is.
    """
    next_type, next_label, given = _rotated(gold.types), _rotated(gold.relation_labels), task.given if task else None
    if gold.kind == "relations":
        first, pairs = min(gold.types), enumerate(pairs_of(gold))
        return Corpus([p.with_label(next_type.get(str(p.label), first)) if at % 3 == 1 else p for at, p in pairs])
    span_numbers, relation_numbers = count(), count()

    def changed(sentence: Sentence) -> Iterator[tuple[Span, Span]]:
        for span in sorted(sentence.view("all"), key=reading_order):
            number = next(span_numbers)
            if given or span in sentence.flaws:
                yield span, span
            elif number % 4 == 1:
                continue
            elif number % 5 == 2:
                yield span, Span(next_type[span.type], span.start, span.end)
            elif number % 7 == 3:
                yield span, Span(span.type, span.start, min(span.end + 1, len(sentence.tokens)))
            else:
                yield span, span

    def relations_of(at: int) -> Iterator[Relation]:
        for label, head, tail, reach in gold[at].relations:
            number = next(relation_numbers)
            if head in spans[at] and tail in spans[at + reach] and (number % 7 != 4 or given == "pairs"):
                wrong = next_label.get(label, label) if number % 3 == 1 else label
                yield Relation(wrong, spans[at][head], spans[at + reach][tail], reach)

    spans = [dict(changed(sentence)) for sentence in gold]
    marked = [structs.replace(s.with_spans(own.values()), flaws=s.flaws) for s, own in zip(gold, spans, strict=True)]
    return Corpus([sentence.with_relations(relations_of(at)) for at, sentence in enumerate(marked)])


def _rotated(labels: set[str]) -> dict[str, str]:
    ordered = sorted(labels)
    return dict(zip(ordered, [*ordered[1:], *ordered[:1]], strict=True))


def losses(upload: Corpus, gold: Corpus) -> Losses:
    """Entities count unless the upload only names those that its relations need."""
    ours, theirs = (_annotations(each, upload.layout.own_entities) for each in align(upload, replace(gold, repairs=())))
    lost, altered = (
        [text for key, text in one.items() if key not in other] for one, other in ((theirs, ours), (ours, theirs))
    )
    return Losses(lost, altered, len(theirs))


def _annotations(corpus: Corpus, with_entities: bool) -> dict[tuple[int, object], str]:
    """Return a description of each annotation, by its sentence's number and itself."""
    found: dict[tuple[int, object], str] = {}
    for at, sentence in enumerate(corpus):
        for span in sorted(sentence.view("all"), key=reading_order) if with_entities else ():
            found[at, span] = f"{span.type} {quoted(sentence.mention(span))} at {sentence.place(span.start)}"
        found |= {(at, relation): described(corpus, (at, relation)) for relation in sentence.stated_relations}
    return found
