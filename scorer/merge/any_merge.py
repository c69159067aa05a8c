"""Choosing between the two tuned merges: the one for spans, and the one for relations."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from scorer.corpus import Corpus
from scorer.merge import relation_tuning, tuned
from scorer.merge.aim import Tuning
from scorer.merge.inputs import aligned_members, whole_votes
from scorer.merge.relations import with_voted_relations
from scorer.metric.rules import Rules
from scorer.task import Task

AnyMerge = tuned.Merge | relation_tuning.Merge
AnyMember = tuned.Member | relation_tuning.Member


def tune(
    members: Mapping[str, Corpus],
    gold: Corpus,
    task: Task | None = None,
    *,
    ignore_tokens: bool = False,
    by_relation_runs: bool = False,
) -> Tuning[Any]:
    """Fit the merge for relations if those are ranked and a member has some, and else the merge for spans.

    `by_relation_runs` says that the members are predictions of relations, even if they have found none.
    """
    ranks_relations = Rules.of(task).for_gold(gold).stated.counts_relations
    lists_relations = any(one.relations or one.relation_scores for member in members.values() for one in member)
    if gold.kind == "relations" or by_relation_runs or (ranks_relations and lists_relations):
        return relation_tuning.tune(members, gold, task, ignore_tokens=ignore_tokens)
    from scorer.merge import tuning  # NumPy would slow every other command

    return tuning.tune(members, gold, task, ignore_tokens=ignore_tokens)


def apply(
    merge: AnyMerge, members: Sequence[Corpus], task: Task | None = None, *, ignore_tokens: bool = False
) -> Corpus:
    """Merge the members. Under a merge for spans, their relations get the plain vote."""
    merged = merge.apply(members, task, ignore_tokens=ignore_tokens)
    if isinstance(merge, relation_tuning.Merge) or not any(member.relation_labels for member in members):
        return merged
    votes, needed = whole_votes([1] * len(members), len(members), None)
    aligned = aligned_members(members, ignore_tokens)
    return replace(merged, sentences=with_voted_relations(merged.sentences, aligned, votes, needed, task))


def merge_class(table: Mapping[str, Any]) -> type[AnyMerge]:
    """Return the class of a merge file that has these keys."""
    return relation_tuning.Merge if "negative_factor" in table else tuned.Merge
