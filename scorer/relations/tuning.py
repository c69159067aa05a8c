"""A tuned merge of labels: a weighted average of the members' probabilities, and how readily it answers negative."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Literal

import msgspec

from scorer.alignment import align
from scorer.corpus import Corpus
from scorer.fingerprint import DataFile
from scorer.metric.scoring import micro
from scorer.problem import Problem
from scorer.relations.pair import Pair, is_negative, pairs_of
from scorer.relations.task_inference import task_of
from scorer.relations.vote import LABELS, averaged, has_probabilities, side_by_side, stated
from scorer.task import Task

if TYPE_CHECKING:
    from scorer.merge.tuning import Tuning

FOLDS = 5
ROUNDS = 50
# The weights start from this many imagined pairs per member, on which all are equally good.
PRIOR_PAIRS = 10
Positive = Annotated[float, msgspec.Meta(gt=0, le=1000)]


class Member(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    name: str
    has_probabilities: bool
    weight: Positive
    run: str | None = None
    model: str | None = None
    recipe: dict[str, str] = {}


class Merge(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    format_version: Literal[1] = 1
    negative_factor: Positive
    members: list[Member]
    tuned_on: DataFile | msgspec.UnsetType = msgspec.UNSET

    def merged(self, versions: Sequence[Pair]) -> Pair:
        chances, first = averaged(versions, [member.weight for member in self.members]), versions[0]
        for label in chances:
            chances[label] *= self.negative_factor if is_negative(label, first.negative) else 1
        total = sum(chances.values()) or 1
        return first.with_likeliest({label: chance / total for label, chance in chances.items()})

    def apply(self, members: Sequence[Corpus], task: Task | None = None, *, ignore_tokens: bool = False) -> Corpus:
        """`members` come in the order of `self.members`."""
        for corpus, member in zip(members, self.members, strict=True):
            if member.has_probabilities and not has_probabilities(corpus):
                raise Problem(corpus.path, None, f"{member.name} was tuned with probabilities. Give its .jsonl file.")
        answer = task_of(members, task).answer
        return Corpus([answer(self.merged(row)) for row in side_by_side(members, task, ignore_tokens)], layout=LABELS)


def tune(
    members: Mapping[str, Corpus], gold: Corpus, task: Task | None = None, *, ignore_tokens: bool = False
) -> "Tuning":
    from scorer.merge.tuning import Tuning

    *aligned, gold = align(*members.values(), gold.require_entities("gold"), ignore_tokens=ignore_tokens)
    task, truth, rows = task_of([gold, *aligned], task), pairs_of(gold), list(zip(*map(pairs_of, aligned), strict=True))
    units = [kept for unit in gold.units() if (kept := [at for at in unit if task.asks(truth[at])])]
    if len(units) < FOLDS:
        raise Problem(gold.path, None, f"has fewer than {FOLDS} sentences, too few to tune on. Use the plain vote.")

    def fitted(places: Sequence[int]) -> Merge:
        weights = _weights([[stated(v).get(str(truth[at].label), 0.0) for v in rows[at]] for at in places])
        named = [Member(name, has_probabilities(members[name]), w) for name, w in zip(members, weights, strict=True)]
        merge = Merge(negative_factor=1.0, members=named)
        found = micro((merge.merged(rows[at]) for at in places), (truth[at] for at in places), task)
        # For calibrated probabilities, F1 is highest if a label is given where its chance of being right passes
        # half of that F1. That sets the factor where one label vies with the negative one, with nothing to overfit.
        return msgspec.structs.replace(merge, negative_factor=round(max(found.f1 / (2 - found.f1), 0.1), 4))

    held_out: dict[int, Pair] = {}
    for fold in range(FOLDS):
        merge = fitted([at for number, unit in enumerate(units) if number % FOLDS != fold for at in unit])
        held_out |= {at: merge.merged(rows[at]) for unit in units[fold::FOLDS] for at in unit}
    counts = micro(held_out.values(), (truth[at] for at in held_out), task)
    return Tuning(fitted(sorted(held_out)), counts, f"{FOLDS} folds of sentences")


def _weights(chances: Sequence[Sequence[float]]) -> list[float]:
    """The mixture under which the right labels are likeliest, by EM. `chances` is (pairs, members)."""
    import numpy as np

    right = np.array(chances) + 1e-6
    weights = np.ones(right.shape[1])
    for _ in range(ROUNDS):
        shares = right * weights
        weights = (shares / shares.sum(1, keepdims=True)).sum(0) + PRIOR_PAIRS
    return [max(round(weight, 4), 1e-4) for weight in (weights / weights.sum()).tolist()]
