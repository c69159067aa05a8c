"""The answers with which an upload is rehearsed, and what a perfect one loses on its way."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count, cycle
from typing import NamedTuple

from scorer.alignment import align
from scorer.corpus import Corpus, Sentence
from scorer.problem import quoted
from scorer.relations.pair import pairs_of
from scorer.spans import Span, reading_order
from scorer.task import Task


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
    return Corpus([one.with_spans([Span(task.types[0], 0, 1)] if one.tokens else []) for one in test])


def spoiled(gold: Corpus) -> Corpus:
    """Return gold with fixed mistakes of several kinds, so that two metrics are unlikely to agree on it by chance."""
    types, numbers = sorted(gold.types), count()
    next_type = dict(zip(types, [*types[1:], *types[:1]], strict=True))
    if gold.kind == "relations":
        pairs = enumerate(pairs_of(gold))
        return Corpus([p.with_label(next_type.get(str(p.label), types[0])) if at % 3 == 1 else p for at, p in pairs])

    def spans_of(sentence: Sentence) -> Iterator[Span]:
        for span in sorted(sentence.view("all"), key=reading_order):
            number = next(numbers)
            if number % 4 == 1:
                continue
            if number % 5 == 2:
                yield Span(next_type[span.type], span.start, span.end)
            elif number % 7 == 3:
                yield Span(span.type, span.start, min(span.end + 1, len(sentence.tokens)))
            else:
                yield span

    return Corpus([sentence.with_spans(list(spans_of(sentence))) for sentence in gold])


def losses(upload: Corpus, gold: Corpus) -> Losses:
    lost, altered, total = [], [], 0
    for ours, theirs in zip(*align(upload, replace(gold, repairs=())), strict=True):
        found, wanted = set(ours.view("all")), set(theirs.view("all"))
        lost += [_described(theirs, span) for span in sorted(wanted - found, key=reading_order)]
        altered += [_described(theirs, span) for span in sorted(found - wanted, key=reading_order)]
        total += len(wanted)
    return Losses(lost, altered, total)


def _described(sentence: Sentence, span: Span) -> str:
    return f"{span.type} {quoted(sentence.mention(span))} at {sentence.place(span.start)}"
