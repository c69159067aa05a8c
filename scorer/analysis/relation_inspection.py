"""What `inspect` says of the relations in documents."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from scorer.analysis.relation_errors import ACROSS_SENTENCES, NESTED, placing
from scorer.corpus import Corpus
from scorer.metric.links import End, link_of
from scorer.problem import Problem
from scorer.relation import UNLABELLED
from scorer.relations.candidates import Candidates
from scorer.task import AUTO, Task

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RelationSize:
    """The relations of one split. `pairs` are the ordered pairs that are related, or that a test set gives.

    `several_labels` counts pairs, and the figures after it count relations. A `faulty` one has a mention that runs
    backwards or is misquoted, and an `unlisted` one has a mention that is not among the entities.
    """

    split: str
    relations: int
    pairs: int
    several_labels: int
    across_sentences: int
    nested: int
    faulty: int
    unlisted: int
    by_label: dict[str, int]


@dataclass(frozen=True)
class SplitRecall:
    """The candidates of one split are `pairs` in number, and `kept` of its `relations` are among them."""

    split: str
    pairs: int
    kept: int
    relations: int
    recall: float


@dataclass(frozen=True)
class CandidateRecall:
    """The most recall that a system can have with gold entities. `rule` says which pairs it is asked about."""

    rule: str
    splits: list[SplitRecall]


def candidate_recall(splits: Mapping[str, Corpus], task: Task | None) -> CandidateRecall | None:
    """Choose the candidate pairs from the first split, as training does. Return None if that has no relations."""
    train = next(iter(splits.values()))
    if not train.relation_labels:
        return None
    if not task or not task.relations:
        task = Task(AUTO, tuple(sorted(train.types)), form="test", relations=tuple(sorted(train.relation_labels)))
    candidates, rows = Candidates.chosen_from(train.documents(), task), []
    for name, corpus in splits.items():
        if not corpus.relation_labels:
            continue
        try:
            found = candidates.recall(corpus.documents())
        except Problem as problem:  # the rest of the inspection is still of use
            log.warning("%s", problem)
        else:
            rows.append(SplitRecall(name, found.pairs, found.kept, found.relations, found.share))
    return CandidateRecall(candidates.description, rows)


def relation_size(split: str, corpus: Corpus) -> RelationSize:
    listed = [link_of(relation, at) for at, sentence in enumerate(corpus) for relation in sentence.relations]
    links = {link.untyped() for link in listed if link.label != UNLABELLED}
    entities = {End(at, span.pieces) for at, sentence in enumerate(corpus) for span in sentence.view("all")}
    flawed = {End(at, span.pieces) for at, sentence in enumerate(corpus) for span in sentence.flaws}
    placings = Counter(map(placing, links))
    return RelationSize(
        split,
        relations=len(links),
        pairs=len({link.untyped().ends for link in listed}),
        several_labels=sum(count > 1 for count in Counter(link.ends for link in links).values()),
        across_sentences=placings[ACROSS_SENTENCES],
        nested=placings[NESTED],
        faulty=sum(not flawed.isdisjoint(link.ends) for link in links),
        unlisted=sum(not entities.issuperset(link.ends) for link in links),
        by_label=dict(sorted(Counter(link.label for link in links).items())),
    )


def faulty_mentions(corpus: Corpus) -> Iterator[tuple[str, str]]:
    """Yield the place of each mention that its file has written badly, and what is wrong with it."""
    for sentence in corpus:
        for span, flaw in sentence.flaws.items():
            where = f" in {sentence.document}" if sentence.document else ""
            if flaw.is_backward:
                fault = f"{flaw.quote or sentence.mention(span)!r} has a range that runs backwards"
            else:
                fault = f"{sentence.mention(span)!r} is quoted as {flaw.quote!r}"
            yield sentence.place(span.start), f"{span.type} {fault}{where}"
