"""A tuned merge of labels: a weighted average of the members' probabilities, and how readily it answers negative."""

from collections.abc import Mapping, Sequence
from math import inf
from typing import Literal

import msgspec

from scorer.alignment import align
from scorer.corpus import Corpus
from scorer.fingerprint import DataFile
from scorer.merge.aim import Cutoff, Positive, Share, Tuning, best_threshold, cutoffs
from scorer.metric.rules import Rules
from scorer.metric.scoring import Score, evaluate
from scorer.problem import Problem
from scorer.relations.pair import Pair, is_negative, likeliest, pairs_of
from scorer.relations.task_inference import task_of
from scorer.relations.vote import LABELS, averaged, has_probabilities, side_by_side, stated
from scorer.task import Task

FOLDS = 5
ROUNDS = 50
# The weights start from this many imagined pairs per member, on which all are equally good.
PRIOR_PAIRS = 10
LEAST_NEGATIVE_FACTOR = 0.1


class Member(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    name: str
    has_probabilities: bool
    weight: Positive
    run: str | None = None
    model: str | None = None
    recipe: dict[str, str] = {}


class Merge(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """The negative label's probability is multiplied by `negative_factor`, and the likeliest label is the answer.

    With `cutoffs`, the answer is instead the label with the highest margin above its own threshold, or the negative
    label if no margin is positive. A label that has no cutoff has `threshold`.
    """

    format_version: Literal[1] = 1
    negative_factor: Positive
    threshold: Share | msgspec.UnsetType = msgspec.UNSET
    cutoffs: dict[str, Cutoff] | msgspec.UnsetType = msgspec.UNSET
    members: list[Member]
    tuned_on: DataFile | msgspec.UnsetType = msgspec.UNSET

    def merged(self, versions: Sequence[Pair], task: Task) -> Pair:
        """Return the answer for one pair, given each member's version of it."""
        chances, first = averaged(versions, [member.weight for member in self.members]), versions[0]
        negatives = [label for label in chances if is_negative(label, first.negative)]
        for label in negatives:
            chances[label] *= self.negative_factor
        total = sum(chances.values()) or 1
        chances = {label: chance / total for label, chance in chances.items()}
        if not self.cutoffs:
            return task.answer(first.with_likeliest(chances))
        common = Cutoff(self.threshold or 0.0)
        margins = {label: self.cutoffs.get(label, common).margin(chance) for label, chance in chances.items()}
        margins |= dict.fromkeys(negatives, 0.0 if task.test_has_negatives else -inf)
        return first.with_label(likeliest(margins), chances)

    def apply(self, members: Sequence[Corpus], task: Task | None = None, *, ignore_tokens: bool = False) -> Corpus:
        """Merge the members' predictions, which come in the order of `self.members`."""
        for corpus, member in zip(members, self.members, strict=True):
            if member.has_probabilities and not has_probabilities(corpus):
                raise Problem(corpus.path, None, f"{member.name} was tuned with probabilities. Give its .jsonl file.")
        rows, task = side_by_side(members, task, ignore_tokens), task_of(members, task)
        return Corpus([self.merged(row, task) for row in rows], layout=LABELS)


def tune(
    members: Mapping[str, Corpus], gold: Corpus, task: Task | None = None, *, ignore_tokens: bool = False
) -> Tuning[Merge]:
    """Fit a merge of the members that aims at the task's metric, and cross-validate it."""
    *aligned, gold = align(*members.values(), gold.require_entities("gold"), ignore_tokens=ignore_tokens)
    task = task_of([gold, *aligned], task)
    Rules.of(task).require_countable(gold)
    truth, rows = pairs_of(gold), list(zip(*map(pairs_of, aligned), strict=True))
    units = [kept for unit in gold.units() if (kept := [at for at in unit if task.asks(truth[at])])]
    if len(units) < FOLDS:
        raise Problem(gold.path, None, f"has fewer than {FOLDS} sentences, too few to tune on. Use the plain vote.")

    def fitted(places: Sequence[int]) -> Merge:
        weights = _weights([[stated(v).get(str(truth[at].label), 0.0) for v in rows[at]] for at in places])
        named = [Member(name, has_probabilities(members[name]), w) for name, w in zip(members, weights, strict=True)]
        merge = Merge(negative_factor=1.0, members=named)
        reached = evaluate([merge.merged(rows[at], task) for at in places], [truth[at] for at in places], task)
        return _aimed(merge, reached)

    held_out: dict[int, Pair] = {}
    for fold in range(FOLDS):
        merge = fitted([at for number, unit in enumerate(units) if number % FOLDS != fold for at in unit])
        held_out |= {at: merge.merged(rows[at], task) for unit in units[fold::FOLDS] for at in unit}
    score = evaluate(held_out.values(), [truth[at] for at in held_out], task)
    return Tuning(fitted(sorted(held_out)), score, f"{FOLDS} folds of sentences")


def _aimed(merge: Merge, reached: Score) -> Merge:
    """Set the thresholds from the score that the plain average reaches. That leaves little to overfit."""
    threshold = best_threshold(reached.metric, reached.value)
    if reached.metric.average == "macro":
        return msgspec.structs.replace(merge, threshold=round(threshold, 4), cutoffs=cutoffs(reached))
    # Where one label competes with the negative one, it wins exactly when its probability passes the threshold.
    factor = max(threshold / (1 - threshold), LEAST_NEGATIVE_FACTOR)
    return msgspec.structs.replace(merge, negative_factor=round(factor, 4))


def _weights(chances: Sequence[Sequence[float]]) -> list[float]:
    """Return the mixture under which the right labels are likeliest, found by EM. `chances` is (pairs, members)."""
    import numpy as np

    right = np.array(chances) + 1e-6
    weights = np.ones(right.shape[1])
    for _ in range(ROUNDS):
        shares = right * weights
        weights = (shares / shares.sum(1, keepdims=True)).sum(0) + PRIOR_PAIRS
    return [max(round(weight, 4), 1e-4) for weight in (weights / weights.sum()).tolist()]
