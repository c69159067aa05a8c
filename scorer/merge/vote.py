"""The vote on exact spans, and on the relations between those that it keeps."""

from collections.abc import Sequence
from math import fsum

from scorer.corpus import Corpus, Sentence
from scorer.inputs import AnyTask
from scorer.merge.inputs import aligned_members, common_layout, common_text, whole_votes
from scorer.merge.pair_vote import vote_on_pairs
from scorer.merge.relations import with_voted_relations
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

    A kept span's score is its share of the votes. A relation needs as many votes, and both its entities must be kept.
    """
    task = as_task(task)
    if members[0].kind == "relations":
        return vote_on_pairs(members, min_votes, weights, task, ignore_tokens)
    votes, needed = whole_votes(weights or [1] * len(members), len(members), min_votes)
    members = aligned_members(members, ignore_tokens)
    sentences = [
        _vote(text, versions, votes, needed)
        for text, *versions in zip(common_text(members, ignore_tokens, task), *members, strict=True)
    ]
    if any(member.relation_labels for member in members):
        sentences = with_voted_relations(sentences, members, votes, needed, task)
    forgiven = tuple(sorted({difference for member in members for difference in member.forgiven}))
    return Corpus(sentences, layout=common_layout(members, task), repair=members[0].repair, forgiven=forgiven)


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
