"""A local leaderboard: bootstrap intervals, and a paired test against the best.

Sentences with the same counts are interchangeable, so resampling draws how often each distinct row occurs. That is
the same distribution as drawing sentences, at a cost that does not grow with the test set.
"""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from scorer.corpus import Corpus, Nesting
from scorer.metric import Counts, Score, f1, score
from scorer.result import Result

RESAMPLES = 10_000
SEED = 1
CELLS_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class Standing:
    """`gap_low` and `gap_high` bound the best system's lead over this one, by a paired bootstrap."""

    name: str
    f1: float
    ci_low: float
    ci_high: float
    p_value: float | None
    gap_low: float | None
    gap_high: float | None
    precision: float
    recall: float
    by_domain: dict[str, float]


@dataclass(frozen=True, repr=False)
class Leaderboard(Result):
    systems: list[Standing]
    scores: dict[str, Score]

    def figures(self) -> dict[str, Any]:
        return {"systems": [asdict(standing) for standing in self.systems]}

    def to_pandas(self) -> Any:
        import pandas

        return pandas.json_normalize(self.figures()["systems"]).set_index("name")


def compare(
    predictions: Mapping[str, Corpus],
    gold: Corpus,
    *,
    resamples: int = RESAMPLES,
    seed: int = SEED,
    nesting: Nesting = "outer",
    ignore_tokens: bool = False,
) -> Leaderboard:
    """Best first. A system's figures depend on it, the best and the seed, never on the order or on the others."""
    scores = {name: score(p, gold, nesting=nesting, ignore_tokens=ignore_tokens) for name, p in predictions.items()}
    ranking = sorted(scores, key=lambda name: (-scores[name].overall.f1, name))
    counts = {name: sentence_counts(predictions[name], gold, nesting) for name in ranking}
    standings = []
    for name in ranking:
        overall, pair = scores[name].overall, (counts[ranking[0]], counts[name], resamples, seed)
        p_value = None if name == ranking[0] else paired_p_value(*pair)
        gap = (None, None) if name == ranking[0] else gap_interval(*pair)
        low, high = interval(counts[name], resamples, seed)
        by_domain = {domain: counted.f1 for domain, counted in scores[name].by_domain.items()}
        standings.append(
            Standing(name, overall.f1, low, high, p_value, gap[0], gap[1], overall.precision, overall.recall, by_domain)
        )
    method = f"ci:bootstrap-95|test:paired-permutation|resamples:{resamples}|seed:{seed}"
    return Leaderboard(standings, scores, signature=f"{scores[ranking[0]].signature}|{method}")


def sentence_counts(prediction: Corpus, gold: Corpus, nesting: Nesting = "outer") -> np.ndarray:
    """(sentences, 3): TP, FP and FN."""
    counts = (
        Counts.of(ours.view(nesting), theirs.view(nesting)) for ours, theirs in zip(prediction, gold, strict=True)
    )
    return np.array([(each.tp, each.fp, each.fn) for each in counts])


def interval(counts: np.ndarray, resamples: int, seed: int) -> tuple[float, float]:
    """The 95% percentile bootstrap interval of micro-F1, over sentences."""
    return _middle_95(f1(*_bootstrap_totals(counts, resamples, seed).T))


def gap_interval(first: np.ndarray, second: np.ndarray, resamples: int, seed: int) -> tuple[float, float]:
    """The same for the first system's F1 minus the second's, on the same sentences."""
    totals = _bootstrap_totals(np.hstack([first, second]), resamples, seed).T
    return _middle_95(f1(*totals[:3]) - f1(*totals[3:]))


def paired_p_value(first: np.ndarray, second: np.ndarray, resamples: int, seed: int) -> float:
    """Two-sided approximate randomisation: how often swapping the systems' sentences at random gives such a gap."""
    rows, occurrences = np.unique(second - first, axis=0, return_counts=True)
    rng = np.random.default_rng(seed)
    moved = np.vstack([rng.binomial(occurrences, 0.5, (size, len(rows))) @ rows for size in _blocks(resamples, rows)])
    ours, theirs = first.sum(0), second.sum(0)
    gaps = np.abs(f1(*(ours + moved).T) - f1(*(theirs - moved).T))
    return float((1 + np.sum(gaps >= abs(f1(*ours) - f1(*theirs)) - 1e-12)) / (1 + resamples))


def _bootstrap_totals(counts: np.ndarray, resamples: int, seed: int) -> np.ndarray:
    rows, occurrences = np.unique(counts, axis=0, return_counts=True)
    rng, shares = np.random.default_rng(seed), occurrences / len(counts)
    return np.vstack([rng.multinomial(len(counts), shares, size) @ rows for size in _blocks(resamples, rows)])


def _blocks(resamples: int, rows: np.ndarray) -> Iterator[int]:
    size = max(1, CELLS_AT_ONCE // len(rows))
    return (min(size, resamples - done) for done in range(0, resamples, size))


def _middle_95(values: np.ndarray) -> tuple[float, float]:
    low, high = np.percentile(values, [2.5, 97.5])
    return float(low), float(high)
