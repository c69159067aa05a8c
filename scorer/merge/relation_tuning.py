"""A tuned merge of relations: a weighted average of the members' probabilities, and how readily it answers negative.

It serves given pairs and the relations of documents alike. In documents, the entities get the plain vote.
"""

import dataclasses
import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from math import inf
from operator import itemgetter
from typing import Literal

import msgspec
from msgspec.structs import replace

from scorer.alignment import align
from scorer.corpus import Corpus, Sentence
from scorer.fingerprint import DataFile
from scorer.merge.aim import Cutoff, Positive, Share, Tuning, best_threshold, cutoffs
from scorer.merge.opinions import Answer, Chances, Ends, Opinions, has_probabilities, opinions_of
from scorer.merge.pair_vote import averaged
from scorer.metric.links import Link, typed_links
from scorer.metric.rules import Rules
from scorer.metric.scoring import Score, evaluate
from scorer.problem import Problem
from scorer.relations.pair import likeliest
from scorer.task import Task, pair_task_of
from scorer.type_names import NO_RENAMING, require_same_label_names

log = logging.getLogger(__name__)
FOLDS = 5
FEWEST_UNITS = {"sentences": FOLDS, "documents": 2}
ROUNDS = 50
# Most pairs of a document are unrelated, so the plain average can be far too timid to show what score is within reach.
# The thresholds are therefore set again from the score that they give, and the better round is kept.
AIMING_ROUNDS_IN_DOCUMENTS = 2
# The weights start from this many imagined pairs per member, on which all are equally good.
PRIOR_PAIRS = 10
LEAST_NEGATIVE_FACTOR = 0.1
LEAST_THRESHOLD = 0.1
BOLDER_SHARES = (0.5, 0.25, 0.1)


class Member(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    name: str
    has_probabilities: bool
    weight: Positive
    run: str | None = None
    model: str | None = None
    recipe: dict[str, str] = {}
    renaming: str = NO_RENAMING


class Merge(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """The negative label's probability is multiplied by `negative_factor`, and the likeliest label is the answer.

    With `cutoffs`, the answer is instead the label with the highest margin above its own threshold, or the negative
    label if no margin is positive. A label that has no cutoff has `threshold`. With `several_labels`, a pair that has
    a relation also gets every other label whose probability is above its threshold. With `votes`, no thresholds did
    as well on dev as the plain vote, so that is the answer.
    """

    format_version: Literal[1] = 1
    of_documents: bool | msgspec.UnsetType = msgspec.UNSET
    negative_factor: Positive
    threshold: Share | msgspec.UnsetType = msgspec.UNSET
    cutoffs: dict[str, Cutoff] | msgspec.UnsetType = msgspec.UNSET
    several_labels: bool | msgspec.UnsetType = msgspec.UNSET
    votes: bool | msgspec.UnsetType = msgspec.UNSET
    members: list[Member]
    tuned_on: DataFile | msgspec.UnsetType = msgspec.UNSET

    def answer(self, versions: Sequence[Chances], opinions: Opinions) -> Answer:
        """Return the answer for one pair, given each member's probabilities for it."""
        mean = averaged(versions, [member.weight for member in self.members])
        negatives = [label for label in mean if opinions.is_negative(label)]
        chances = mean | {label: mean[label] * self.negative_factor for label in negatives}
        total = sum(chances.values()) or 1
        chances = {label: chance / total for label, chance in chances.items()}
        margins = dict(chances)
        if self.cutoffs:
            margins = {label: self._cutoff(label).margin(chance) for label, chance in chances.items()}
            margins |= dict.fromkeys(negatives, 0.0)
        task = opinions.task
        if task and (task.given == "pairs" or not task.test_has_negatives):
            margins |= dict.fromkeys(negatives, -inf)
        labels = [likeliest(margins)]
        if self.several_labels and labels[0] not in negatives:
            others = [label for label in mean if label != labels[0] and label not in negatives]
            labels += [label for label in others if self._cutoff(label).margin(mean[label]) > 0]
        return Answer(labels, chances)

    def _cutoff(self, label: str) -> Cutoff:
        return (self.cutoffs or {}).get(label) or Cutoff(self.threshold or 0.0)

    def merged(self, opinions: Opinions, at: int) -> Sentence:
        """Return the answer for the given pair or the sentence with this number."""
        if self.votes and self.of_documents:
            return opinions.corpus[at]
        answers = {ends: self.answer(versions, opinions) for ends, versions in opinions.rows[at].items()}
        return opinions.answered(at, answers)

    def apply(self, members: Sequence[Corpus], task: Task | None = None, *, ignore_tokens: bool = False) -> Corpus:
        """Merge the members' predictions, which come in the order of `self.members`."""
        if len(members) != len(self.members):
            names = ", ".join(member.name for member in self.members)
            raise Problem(None, None, f"this merge was tuned for {names}. Give one prediction for each.")
        self._require_like_tuning(members)
        opinions = opinions_of(members, task, ignore_tokens)
        answers = [self.merged(opinions, at) for at in range(len(opinions.rows))]
        return dataclasses.replace(opinions.corpus, sentences=answers)

    def _require_like_tuning(self, members: Sequence[Corpus]) -> None:
        """Refuse members of another kind than those that it was tuned on, or without the probabilities of those."""
        of_pairs = members[0].kind == "relations"
        if of_pairs == bool(self.of_documents):
            given, wanted = ("given pairs", "documents") if of_pairs else ("entities", "given pairs")
            message = f"is a file of {given}, but this merge was tuned for the relations of {wanted}. Tune another."
            raise Problem(members[0].path, None, message)
        if not of_pairs and not any(one.relation_labels or has_probabilities(one) for one in members):
            log.warning("This merge was tuned for relations, but no member has any.")
        for corpus, member in zip(members, self.members, strict=True):
            if member.has_probabilities and (of_pairs or corpus.relation_labels) and not has_probabilities(corpus):
                raise Problem(corpus.path, None, f"{member.name} was tuned with probabilities. Give its .jsonl file.")


def tune(
    members: Mapping[str, Corpus], gold: Corpus, task: Task | None = None, *, ignore_tokens: bool = False
) -> Tuning[Merge]:
    """Fit a merge of the members that aims at the task's metric, and cross-validate it.

    The members' entities may differ from the gold's. A relation whose entity they lack then counts as missed.
    """
    *aligned, gold = align(*members.values(), gold.require_entities("gold"), ignore_tokens=ignore_tokens)
    units = gold.units()
    if gold.kind == "relations":
        task = pair_task_of([gold, *aligned], task)
        units = [kept for unit in units if (kept := [at for at in unit if task.asks(gold[at])])]
        untuned, aiming_rounds = Merge(negative_factor=1.0, members=[]), 1
    else:
        untuned, aiming_rounds = Merge(of_documents=True, negative_factor=1.0, members=[]), AIMING_ROUNDS_IN_DOCUMENTS
    require_same_label_names([*aligned, gold], task)
    opinions = opinions_of(aligned, task, ignore_tokens)
    rules = Rules.of(task).for_gold(gold)
    rules.require_countable(gold)
    unit_name = "documents" if gold.has_documents else "sentences"
    folds = min(FOLDS, len(units))
    if folds < FEWEST_UNITS[unit_name]:
        message = f"has fewer than {FEWEST_UNITS[unit_name]} {unit_name}, too few to tune on. Use the plain vote."
        raise Problem(gold.path, None, message)
    truth = _true_labels(gold, rules)
    has_several = any(len(labels) > 1 for labels in truth.values())
    stating = {name: has_probabilities(corpus) for name, corpus in members.items()}

    def scored(answers: Mapping[int, Sentence]) -> Score:
        numbers = sorted(answers)
        return evaluate([answers[at] for at in numbers], [gold[at] for at in numbers], task, of="relations")

    def value_of(merge: Merge, places: Sequence[int]) -> float:
        return scored({at: merge.merged(opinions, at) for at in places}).value

    def chance_of_truth(ends: Ends, chances: Chances) -> float:
        right = truth.get(ends) or filter(opinions.is_negative, chances)
        return sum(chances.get(label, 0.0) for label in right)

    def fitted(places: Sequence[int]) -> Merge:
        right = [
            [chance_of_truth(ends, chances) for chances in versions]
            for at in places
            for ends, versions in opinions.rows[at].items()
        ]
        weights = _weights(right) if right else [round(1 / len(members), 4)] * len(members)
        named = [Member(name, stating[name], weight) for name, weight in zip(members, weights, strict=True)]
        merge = replace(untuned, members=named)
        tried = []
        for _ in range(1 + aiming_rounds):
            reached = scored({at: merge.merged(opinions, at) for at in places})
            tried.append((reached.value, merge))
            merge = _aimed(merge, reached, has_several)
        best = max(reversed(tried[1:]), key=itemgetter(0))
        if not merge.of_documents:
            return best[1]
        voting = replace(untuned, members=named, votes=True)
        if (voted := value_of(voting, places)) <= best[0]:
            return best[1]
        # The thresholds rest on calibrated probabilities. Losing to the vote shows that the members are too timid.
        bolder = [_bolder(best[1], share) for share in BOLDER_SHARES]
        return max([(voted, voting), *((value_of(each, places), each) for each in bolder)], key=itemgetter(0))[1]

    held_out: dict[int, Sentence] = {}
    for fold in range(folds):
        merge = fitted([at for number, unit in enumerate(units) if number % folds != fold for at in unit])
        held_out |= {at: merge.merged(opinions, at) for unit in units[fold::folds] for at in unit}
    return Tuning(fitted(sorted(held_out)), scored(held_out), f"{folds} folds of {unit_name}")


def _true_labels(gold: Corpus, rules: Rules) -> dict[Ends, set[str]]:
    """Return the labels of each pair that has a relation."""
    labels = defaultdict(set)
    for links in typed_links(gold.sentences, rules.relation_metric):
        for link in map(Link.untyped, links):
            labels[link.ends].add(link.label)
            if link.label in rules.relation_metric.symmetric:
                labels[link.tail, link.head].add(link.label)
    return labels


def _aimed(merge: Merge, reached: Score, several_labels: bool) -> Merge:
    """Set the thresholds from the score that the merge reaches so far. That leaves little to overfit."""
    threshold = best_threshold(reached.metric, reached.value)
    if several_labels:
        merge = replace(merge, several_labels=True, threshold=round(max(threshold, LEAST_THRESHOLD), 4))
    if reached.metric.average == "macro":
        return replace(merge, threshold=round(threshold, 4), cutoffs=cutoffs(reached))
    # Where one label competes with the negative one, it wins exactly when its probability passes the threshold.
    factor = max(threshold / (1 - threshold), LEAST_NEGATIVE_FACTOR)
    return replace(merge, negative_factor=round(factor, 4))


def _bolder(merge: Merge, share: float) -> Merge:
    """Return the merge with this share of each threshold."""
    merge = replace(merge, negative_factor=round(share * merge.negative_factor, 4))
    if merge.threshold:
        merge = replace(merge, threshold=round(share * merge.threshold, 4))
    if merge.cutoffs:
        lowered = {label: Cutoff(round(share * own.threshold, 4), own.weight) for label, own in merge.cutoffs.items()}
        merge = replace(merge, cutoffs=lowered)
    return merge


def _weights(chances: Sequence[Sequence[float]]) -> list[float]:
    """Return the mixture under which the right labels are likeliest, found by EM. `chances` is (pairs, members)."""
    import numpy as np

    right = np.array(chances) + 1e-6
    weights = np.ones(right.shape[1])
    for _ in range(ROUNDS):
        shares = right * weights
        weights = (shares / shares.sum(1, keepdims=True)).sum(0) + PRIOR_PAIRS
    return [max(round(weight, 4), 1e-4) for weight in (weights / weights.sum()).tolist()]
