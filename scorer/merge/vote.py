"""The exact-span vote."""

from collections.abc import Sequence
from fractions import Fraction
from math import fsum, isfinite, lcm

from scorer.corpus import Corpus, Sentence
from scorer.inputs import AnyTask
from scorer.merge.inputs import aligned_members, common_layout, common_text
from scorer.problem import Problem
from scorer.spans import Span, any_overlap, reading_order, strongest_first
from scorer.task import as_task


def vote(
    members: Sequence[Corpus],
    min_votes: float | None = None,
    weights: Sequence[float] | None = None,
    *,
    task: AnyTask = None,
    ignore_tokens: bool = False,
) -> Corpus:
    """Keep each span that has at least `min_votes`, by default more than half. A member has as many as its weight.

    A kept span's score is its share of the votes.
    """
    task = as_task(task)
    votes, needed = whole_votes(weights or [1] * len(members), len(members), min_votes)
    members = aligned_members(members, ignore_tokens)
    sentences = [
        _vote(text, versions, votes, needed)
        for text, *versions in zip(common_text(members, ignore_tokens, task), *members, strict=True)
    ]
    forgiven = tuple(sorted({difference for member in members for difference in member.forgiven}))
    return Corpus(sentences, layout=common_layout(members, task), repair=members[0].repair, forgiven=forgiven)


def whole_votes(weights: Sequence[float], members: int, min_votes: float | None) -> tuple[list[int], int]:
    """Return the weights and the votes needed as whole numbers, so that 0.1 and 0.2 tie with 0.3 exactly."""
    if len(weights) != members or not all(isfinite(weight) and weight >= 0 for weight in weights) or not any(weights):
        raise Problem(None, None, f"`weights=...` needs {members} numbers, one per input: none negative, not all 0.")
    exact = [Fraction(str(weight)) for weight in weights]
    if min_votes is not None and not (isfinite(min_votes) and 0 < Fraction(str(min_votes)) <= sum(exact)):
        raise Problem(None, None, f"`min_votes=...` must be above 0 and at most {float(sum(exact)):g}, all the votes.")
    least = Fraction(str(min_votes or 0))
    scale = lcm(*(number.denominator for number in (*exact, least)))
    votes = [int(weight * scale) for weight in exact]
    return votes, int(least * scale) or sum(votes) // 2 + 1


def _vote(text: Sentence, versions: Sequence[Sentence], votes: Sequence[int], needed: int) -> Sentence:
    views = [version.spans + version.inner for version in versions]
    if views.count(versions[0].spans) == len(views):  # most sentences are unanimous
        return text.with_official(views[0], (), dict.fromkeys(views[0], 1.0))
    tally: dict[Span, int] = {}
    for view, count in zip(views, votes, strict=True):
        for span in view:
            tally[span] = tally.get(span, 0) + count
    total = sum(votes)
    shares = {span: count / total for span, count in tally.items() if count >= needed}
    kept = sorted(shares, key=reading_order)
    if any_overlap(kept):
        scores = {span: fsum(version.scores.get(span, 0) for version in versions) for span in shares}
        return text.with_ranked(strongest_first(shares, scores, tally), shares)
    return text.with_official(tuple(kept), (), shares)
