"""A local leaderboard: bootstrap intervals, and a paired test against the best.

Units with the same statistics are interchangeable, so resampling draws how often each distinct row occurs. That is
the same distribution as drawing units, at a cost that does not grow with the test set.
"""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from scorer.alignment import align
from scorer.corpus import Corpus, Nesting
from scorer.inputs import AnyTask
from scorer.metric.definition import MICRO_F1, Average, Match, Metric, View
from scorer.metric.rules import Rules
from scorer.metric.scoring import Score, score_aligned, scored_units, unit_statistics
from scorer.result import Result
from scorer.task import as_task

RESAMPLES = 10_000
SEED = 1
CELLS_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class Standing:
    """`score` is the metric's figure, to which the interval and the test belong.

    `gap_low` and `gap_high` bound the best system's lead over this one, by a paired bootstrap. `f1` is macro-F1 under
    a macro average, and else micro-F1. `by_domain` is micro-F1. Where documents have relations, these are all of the
    view that is ranked, and `score_by_view` has the figure of each view.
    """

    name: str
    score: float
    f1: float
    ci_low: float
    ci_high: float
    p_value: float | None
    gap_low: float | None
    gap_high: float | None
    precision: float
    recall: float
    micro_f1: float
    macro_f1: float
    by_domain: dict[str, float]
    score_by_domain: dict[str, float]
    score_by_view: dict[View, float] = field(default_factory=dict)


@dataclass(frozen=True, repr=False)
class Leaderboard(Result):
    metric: Metric
    systems: list[Standing]
    scores: dict[str, Score]

    def figures(self) -> dict[str, Any]:
        systems = [asdict(standing) for standing in self.systems]
        for system in systems:
            if not system["score_by_view"]:
                del system["score_by_view"]
        return {"metric": self.metric.name, "systems": systems}

    def to_pandas(self) -> Any:
        import pandas

        return pandas.json_normalize(self.figures()["systems"]).set_index("name")


def compare(
    predictions: Mapping[str, Corpus],
    gold: Corpus,
    *,
    resamples: int = RESAMPLES,
    seed: int = SEED,
    task: AnyTask = None,
    metric: Metric | None = None,
    nesting: Nesting | None = None,
    match: Match | None = None,
    average: Average | None = None,
    rank_by: View | None = None,
    ignore_tokens: bool = False,
) -> Leaderboard:
    """Rank the systems by the metric, which is chosen as for `score`.

    A system's figures depend on that system, the best one and the seed, never on the order or on the others.
    """
    *aligned, gold = align(*predictions.values(), gold.require_entities("gold"), ignore_tokens=ignore_tokens)
    rules = Rules.of(
        as_task(task),
        metric,
        nesting=nesting,
        match=match,
        average=average,
        rank_by=rank_by,
        ignore_tokens=ignore_tokens,
    ).for_gold(gold)
    metric = rules.ranked_metric
    systems = dict(zip(predictions, aligned, strict=True))
    scores = {name: score_aligned(corpus, gold, rules) for name, corpus in systems.items()}
    ranking = sorted(scores, key=lambda name: (-scores[name].value, name))
    types = sorted({name for scored in scores.values() for name in scored.ranked.types})
    units = scored_units(gold, metric)
    statistics = {name: np.array(unit_statistics(systems[name], gold, metric, types, units)) for name in ranking}
    best = statistics[ranking[0]]
    views = [view for view in scores[ranking[0]].views if all(view in scored.views for scored in scores.values())]
    standings = []
    for name in ranking:
        scored, own = scores[name].ranked, statistics[name]
        low, high = interval(own, resamples, seed, metric)
        p_value = gap_low = gap_high = None
        if name != ranking[0]:
            p_value = paired_p_value(best, own, resamples, seed, metric)
            gap_low, gap_high = gap_interval(best, own, resamples, seed, metric)
        standing = Standing(
            name=name,
            score=scored.value,
            f1=scored.macro_f1 if metric.average == "macro" else scored.overall.f1,
            ci_low=low,
            ci_high=high,
            p_value=p_value,
            gap_low=gap_low,
            gap_high=gap_high,
            precision=scored.overall.precision,
            recall=scored.overall.recall,
            micro_f1=scored.overall.f1,
            macro_f1=scored.macro_f1,
            by_domain={domain: counts.f1 for domain, counts in scored.by_domain.items()},
            score_by_domain=scored.value_by_domain,
            score_by_view={view: scores[name].views[view].value for view in views},
        )
        standings.append(standing)
    method = f"ci:bootstrap-95|test:paired-permutation|resamples:{resamples}|seed:{seed}"
    return Leaderboard(metric, standings, scores, signature=f"{rules.signature(aligned, gold, gold.types)}|{method}")


def interval(statistics: np.ndarray, resamples: int, seed: int, metric: Metric = MICRO_F1) -> tuple[float, float]:
    """Return the 95% percentile bootstrap interval of the score. `statistics` is (units, statistics)."""
    return _middle_95(_scores(_bootstrap_totals(statistics, resamples, seed), metric))


def gap_interval(
    first: np.ndarray, second: np.ndarray, resamples: int, seed: int, metric: Metric = MICRO_F1
) -> tuple[float, float]:
    """Return the 95% interval of the first system's score minus the second's, drawing the same units for both."""
    ours, theirs = np.hsplit(_bootstrap_totals(np.hstack([first, second]), resamples, seed), 2)
    return _middle_95(_scores(ours, metric) - _scores(theirs, metric))


def paired_p_value(
    first: np.ndarray, second: np.ndarray, resamples: int, seed: int, metric: Metric = MICRO_F1
) -> float:
    """Return how often swapping the two systems' units at random gives so large a gap, in either direction."""
    rows, occurrences = np.unique(second - first, axis=0, return_counts=True)
    rng, rows = np.random.default_rng(seed), rows.astype(float)  # whole numbers multiply far more slowly
    moved = np.vstack([rng.binomial(occurrences, 0.5, (size, len(rows))) @ rows for size in _blocks(resamples, rows)])
    ours, theirs = first.sum(0), second.sum(0)
    observed = abs(_scores(ours, metric) - _scores(theirs, metric))
    gaps = np.abs(_scores(ours + moved, metric) - _scores(theirs - moved, metric))
    return float((1 + np.sum(gaps >= observed - 1e-12)) / (1 + resamples))


def _scores(totals: np.ndarray, metric: Metric) -> np.ndarray:
    """Turn (resamples, statistics) into (resamples,), or (statistics,) into one score."""
    return metric.score(list(totals.T))


def _bootstrap_totals(statistics: np.ndarray, resamples: int, seed: int) -> np.ndarray:
    rows, occurrences = np.unique(statistics, axis=0, return_counts=True)
    rng, shares = np.random.default_rng(seed), occurrences / len(statistics)
    return np.vstack(
        [rng.multinomial(len(statistics), shares, size) @ rows.astype(float) for size in _blocks(resamples, rows)]
    )


def _blocks(resamples: int, rows: np.ndarray) -> Iterator[int]:
    """Return the sizes of the blocks in which resamples are drawn, so that memory stays bounded."""
    size = max(1, CELLS_AT_ONCE // len(rows))
    return (min(size, resamples - done) for done in range(0, resamples, size))


def _middle_95(values: np.ndarray) -> tuple[float, float]:
    low, high = np.percentile(values, [2.5, 97.5])
    return float(low), float(high)
