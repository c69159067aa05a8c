"""How often `compare` calls two equal systems different, and how often its interval holds the true F1."""

import numpy as np

from scorer.analysis.significance import interval, paired_p_value
from scorer.metric.definition import MICRO_F1

ENTITIES, RECALL, SPURIOUS = 2.0, 0.7, 0.4
TRUE_F1 = MICRO_F1.measured(ENTITIES * RECALL, SPURIOUS, ENTITIES * (1 - RECALL))


def simulate(trials: int, sentences: int, resamples: int) -> tuple[float, float]:
    """Each sentence has a difficulty that both systems share, so errors cluster as real ones do."""
    rng = np.random.default_rng(0)
    rejected = covered = 0
    for trial in range(trials):
        gold = rng.poisson(ENTITIES, sentences)
        ease = rng.beta(3 * RECALL, 3 * (1 - RECALL), sentences)
        first, second = (
            np.stack([found, rng.poisson(SPURIOUS, sentences), gold - found], axis=1)
            for found in rng.binomial(gold, ease, (2, sentences))
        )
        rejected += paired_p_value(first, second, resamples, trial) <= 0.05
        low, high = interval(first, resamples, trial)
        covered += low <= TRUE_F1 <= high
    return rejected / trials, covered / trials


if __name__ == "__main__":
    for size in (150, 1500):
        rejection, coverage = simulate(trials=2000, sentences=size, resamples=1000)
        print(f"{size} sentences: rejects {rejection:.1%} at p <= 0.05, covers {coverage:.1%}")
