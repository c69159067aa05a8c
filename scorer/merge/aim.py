"""Aiming a merge at the task's metric: how likely a candidate must be before keeping it raises the expected score."""

from dataclasses import dataclass
from statistics import fmean
from typing import Annotated, Generic, TypeVar

import msgspec

from scorer.metric.counts import Counts
from scorer.metric.definition import Metric
from scorer.metric.scoring import Score

M = TypeVar("M", covariant=True)
Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
Positive = Annotated[float, msgspec.Meta(gt=0, le=1000)]

# Each type is taken to have this many more mentions, which score as the average type does. That steadies a rare type.
PRIOR_MENTIONS = 10


@dataclass(frozen=True)
class Tuning(Generic[M]):
    """A merge that was fitted on all of dev. `score` is cross-validated: each fold is merged by a fit on the others."""

    merge: M
    score: Score
    folds: str

    @property
    def merged(self) -> Counts:
        return self.score.overall


class Cutoff(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One type's own threshold. Where candidates compete, a margin above it is worth `weight` times its size."""

    threshold: Share
    weight: Positive = 1.0

    def margin(self, chance: float) -> float:
        return self.weight * (chance - self.threshold)


def best_threshold(metric: Metric, reached: float) -> float:
    """Return the calibrated probability above which one more candidate raises a score that stands at `reached`.

    For F1, this is half of the score.
    """
    fp_weight, fn_weight = metric.error_weights
    return fp_weight * reached / (1 - reached * (1 - fp_weight - fn_weight))


def cutoffs(score: Score) -> dict[str, Cutoff]:
    """Return a cutoff for each type of a macro average, given the score that a common threshold reaches.

    A type with a low score gains from a low threshold. A mention of a rare type moves the average more than one of a
    frequent type, so it gets a higher weight.
    """
    fp_weight, fn_weight = score.metric.error_weights
    thresholds, worth = {}, {}
    for name, counts in score.by_type.items():
        if counts.support:
            size = counts.tp + fp_weight * counts.fp + fn_weight * counts.fn + PRIOR_MENTIONS
            thresholds[name] = best_threshold(score.metric, (counts.tp + PRIOR_MENTIONS * score.value) / size)
            worth[name] = 1 / size
    usual = fmean(worth.values()) if worth else 1
    return {name: Cutoff(round(thresholds[name], 4), max(round(worth[name] / usual, 4), 1e-4)) for name in thresholds}
