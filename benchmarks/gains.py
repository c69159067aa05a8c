"""The interval of a mean gain, over the luck of training and the choice of text."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from scorer import Corpus
from scorer.metric.definition import MICRO_F1
from scorer.metric.scoring import unit_statistics

RESAMPLES = 4000


def name_groups(gold: Corpus, predictions: Sequence[Corpus]) -> np.ndarray:
    """Each sentence's group. One name can fill an article, so sentences go with their commonest name, true or not."""
    names = [
        {true.mention(span) for version in (true, *versions) for span in version.spans}
        for true, *versions in zip(gold, *predictions, strict=True)
    ]
    seen, number = Counter(name for held in names for name in held), dict[object, int]()
    keys = (max(sorted(held), key=seen.__getitem__, default=at) for at, held in enumerate(names))
    return np.array([number.setdefault(key, len(number)) for key in keys])


def gain_interval(ours: Sequence[Corpus], theirs: Sequence[Corpus], gold: Corpus) -> tuple[float, float]:
    """A paired 95% bootstrap interval that resamples the seeds, with a prediction each, and the groups of sentences."""
    groups, rng = name_groups(gold, [*ours, *theirs]), np.random.default_rng(1)
    size = groups.max() + 1
    weights = rng.multinomial(size, np.full(size, 1 / size), RESAMPLES)[:, groups].astype(float)

    def resampled_f1(prediction: Corpus) -> np.ndarray:
        types, sentences = sorted(gold.types | prediction.types), [[at] for at in range(len(gold))]
        return MICRO_F1.score((weights @ np.array(unit_statistics(prediction, gold, MICRO_F1, types, sentences))).T)

    scores = [list(map(resampled_f1, side)) for side in (ours, theirs)]
    gains = np.subtract(*scores)  # (seeds, resamples)
    low, high = np.percentile(
        np.take_along_axis(gains, rng.integers(len(ours), size=gains.shape), 0).mean(0), [2.5, 97.5]
    )
    return float(low), float(high)
