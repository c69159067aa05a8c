"""A local leaderboard: bootstrap intervals, and a paired test against the best.

Sentences with the same counts are interchangeable, so resampling draws how often each distinct row occurs. That is
the same distribution as drawing sentences, at a cost that does not grow with the test set.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal, get_args

import numpy as np

from scorer.alignment import align
from scorer.corpus import Corpus, Match, Nesting
from scorer.inputs import AnyTask, as_task
from scorer.metric.rules import Rules
from scorer.metric.scoring import Score, f1, score_aligned
from scorer.problem import require_choice
from scorer.result import Result

Average = Literal["micro", "macro"]

RESAMPLES = 10_000
SEED = 1
CELLS_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class Standing:
    """`gap_low` and `gap_high` bound the best system's lead over this one, by a paired bootstrap.

    `f1`, and all that is drawn from it, is the average that the systems are ranked by.
    """

    name: str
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
    average: Average = "micro",
    task: AnyTask = None,
    nesting: Nesting | None = None,
    match: Match | None = None,
    ignore_tokens: bool = False,
) -> Leaderboard:
    """Best first. A system's figures depend on it, the best and the seed, never on the order or on the others."""
    require_choice(average, get_args(Average), "an average")
    rules = Rules.of(as_task(task), nesting, match, ignore_tokens)
    *aligned, gold = align(*predictions.values(), gold.require_entities("gold"), ignore_tokens=ignore_tokens)
    systems = dict(zip(predictions, aligned, strict=True))
    scores = {name: score_aligned(corpus, gold, rules) for name, corpus in systems.items()}
    ranked_by = {name: s.macro_f1 if average == "macro" else s.overall.f1 for name, s in scores.items()}
    ranking = sorted(scores, key=lambda name: (-ranked_by[name], name))
    types = sorted({kind for scored in scores.values() for kind in scored.by_type}) if average == "macro" else None
    counts = {name: sentence_counts(systems[name], gold, rules, types) for name in ranking}
    standings = []
    for name in ranking:
        scored, pair = scores[name], (counts[ranking[0]], counts[name], resamples, seed)
        p_value = None if name == ranking[0] else paired_p_value(*pair)
        gap = (None, None) if name == ranking[0] else gap_interval(*pair)
        low, high = interval(counts[name], resamples, seed)
        rates = scored.overall.precision, scored.overall.recall, scored.overall.f1, scored.macro_f1
        by_domain = {domain: counted.f1 for domain, counted in scored.by_domain.items()}
        standings.append(Standing(name, ranked_by[name], low, high, p_value, gap[0], gap[1], *rates, by_domain))
    method = "average:macro|" * (average == "macro") + "ci:bootstrap-95|test:paired-permutation"
    signature = f"{rules.signature(aligned, gold, gold.types)}|{method}|resamples:{resamples}|seed:{seed}"
    return Leaderboard(standings, scores, signature=signature)


def sentence_counts(
    prediction: Corpus, gold: Corpus, rules: Rules | None = None, types: Sequence[str] | None = None
) -> np.ndarray:
    """(sentences, 3): TP, FP and FN of aligned corpora. With `types`, (sentences, 3 * types): those of each."""
    rules, column = rules or Rules(), {kind: 3 * at for at, kind in enumerate(types or ())}
    counts = np.zeros((len(gold), 3 * max(len(column), 1)), dtype=np.int64)
    for row, ours, theirs in zip(counts, prediction, gold, strict=True):
        predicted, true = ours.view(rules.nesting), theirs.view(rules.nesting)
        for at, spans in enumerate((rules.right(predicted, true), predicted, true)):
            for span in spans:
                row[column.get(span.type, 0) + at] += 1
    counts[:, 1::3] -= counts[:, ::3]
    counts[:, 2::3] -= counts[:, ::3]
    units = gold.units()
    return counts if len(units) == len(gold) else np.array([counts[unit].sum(0) for unit in units])


def interval(counts: np.ndarray, resamples: int, seed: int) -> tuple[float, float]:
    """The 95% percentile bootstrap interval of F1, over sentences."""
    return _middle_95(_mean_f1(_bootstrap_totals(counts, resamples, seed)))


def gap_interval(first: np.ndarray, second: np.ndarray, resamples: int, seed: int) -> tuple[float, float]:
    """The same for the first system's F1 minus the second's, on the same sentences."""
    ours, theirs = np.hsplit(_bootstrap_totals(np.hstack([first, second]), resamples, seed), 2)
    return _middle_95(_mean_f1(ours) - _mean_f1(theirs))


def paired_p_value(first: np.ndarray, second: np.ndarray, resamples: int, seed: int) -> float:
    """Two-sided approximate randomisation: how often swapping the systems' sentences at random gives such a gap."""
    rows, occurrences = np.unique(second - first, axis=0, return_counts=True)
    rng, rows = np.random.default_rng(seed), rows.astype(float)  # whole numbers multiply far more slowly
    moved = np.vstack([rng.binomial(occurrences, 0.5, (size, len(rows))) @ rows for size in _blocks(resamples, rows)])
    ours, theirs = first.sum(0), second.sum(0)
    gaps = np.abs(_mean_f1(ours + moved) - _mean_f1(theirs - moved))
    return float((1 + np.sum(gaps >= abs(_mean_f1(ours) - _mean_f1(theirs)) - 1e-12)) / (1 + resamples))


def _mean_f1(totals: np.ndarray) -> np.ndarray:
    """Over the types that occur, along the last axis."""
    tp, fp, fn = (totals[..., at::3] for at in range(3))
    return f1(tp, fp, fn).sum(-1) / np.maximum((tp + fp + fn > 0).sum(-1), 1)


def _bootstrap_totals(counts: np.ndarray, resamples: int, seed: int) -> np.ndarray:
    rows, occurrences = np.unique(counts, axis=0, return_counts=True)
    rng, shares = np.random.default_rng(seed), occurrences / len(counts)
    return np.vstack(
        [rng.multinomial(len(counts), shares, size) @ rows.astype(float) for size in _blocks(resamples, rows)]
    )


def _blocks(resamples: int, rows: np.ndarray) -> Iterator[int]:
    size = max(1, CELLS_AT_ONCE // len(rows))
    return (min(size, resamples - done) for done in range(0, resamples, size))


def _middle_95(values: np.ndarray) -> tuple[float, float]:
    low, high = np.percentile(values, [2.5, 97.5])
    return float(low), float(high)
