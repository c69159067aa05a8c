"""The vote on the labels of given pairs. No result depends on the order of the members."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from math import fsum

from scorer.corpus import Corpus, Layout
from scorer.merge.inputs import whole_votes
from scorer.problem import Problem
from scorer.relations.alignment import answers_to
from scorer.relations.pair import Pair, pairs_of
from scorer.task import Task, pair_task_of
from scorer.type_names import require_same_label_names

log = logging.getLogger(__name__)
LABELS = Layout("labels", separator="\t")


def vote_on_pairs(
    members: Sequence[Corpus],
    min_votes: float | None,
    weights: Sequence[float] | None,
    task: Task | None,
    ignore_tokens: bool,
) -> Corpus:
    """Average the probabilities if all members have them, and else take the label with the most votes.

    A tie goes to the label that the members give most often in all, then to the first by name. With `min_votes`, votes
    are counted, and a label with fewer gives way to the negative one.
    """
    votes, needed = whole_votes(weights or [1] * len(members), len(members), min_votes)
    rows = side_by_side(members, task, ignore_tokens)
    task = pair_task_of(members, task)
    if min_votes is None and all(any(pair.probabilities for pair in pairs_of(one)) for one in members):
        log.info("Every input has probabilities, so those are averaged.")
        answers = [row[0].with_likeliest(averaged([stated(pair) for pair in row], votes)) for row in rows]
        return Corpus([task.answer(pair) for pair in answers], layout=LABELS)
    negative = task.negative_label
    if min_votes is not None and not (negative and task.test_has_negatives):
        raise Problem(None, None, f"{task.name} wants a relation for every pair, so leave out `min_votes=...`.")
    usual = _tally((pair for row in rows for pair in row), list(votes) * len(rows))
    merged = []
    for row in rows:
        tally = _tally(map(task.answer, row), votes)
        allowed = [label for label in tally if task.test_has_negatives or label != negative] or list(tally)
        best = min(allowed, key=lambda label: (-tally[label], -usual[label], label))
        merged.append(row[0].with_label(negative if min_votes is not None and tally[best] < needed else best))
    return Corpus(merged, layout=LABELS)


def side_by_side(members: Sequence[Corpus], task: Task | None, ignore_tokens: bool = False) -> list[tuple[Pair, ...]]:
    """Return each pair's versions, in the order that most members have, and with its text if one has it."""
    orders = [tuple(pair.triple_id for pair in pairs_of(member)) for member in members]
    best = max(range(len(members)), key=lambda at: (members[at].has_words, orders.count(orders[at]), orders[at]))
    aligned = [answers_to(members[best], member, ignore_tokens) for member in members]
    require_same_label_names(aligned, task)
    return list(zip(*map(pairs_of, aligned), strict=True))


def stated(pair: Pair) -> Mapping[str, float]:
    """Return a member's probabilities for a pair. A label with no probabilities is certain."""
    return pair.probabilities or {str(pair.label): 1.0}


def averaged(versions: Sequence[Mapping[str, float]], weights: Sequence[float]) -> dict[str, float]:
    """Return the weighted mean of the members' probabilities for one pair."""
    terms, total = defaultdict(list), fsum(weights)
    for version, weight in zip(versions, weights, strict=True):
        for label, chance in version.items():
            terms[label].append(weight * chance)
    return {label: fsum(terms[label]) / total for label in sorted(terms)}


def _tally(pairs: Iterable[Pair], votes: Sequence[int]) -> Counter[str]:
    tally = Counter[str]()
    for pair, count in zip(pairs, votes, strict=True):
        tally[str(pair.label)] += count
    return +tally
