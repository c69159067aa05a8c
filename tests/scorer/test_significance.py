from itertools import product

import numpy as np
import pytest
from scipy import stats

from benchmarks.significance_simulation import simulate
from scorer import Corpus, Sentence, Span, read, score
from scorer.analysis.significance import compare, interval, paired_p_value


def f1(counts):
    tp, fp, fn = counts.sum(0)
    return 2 * tp / (2 * tp + fp + fn)


def test_the_p_value_matches_enumerating_every_swap():
    first, second = np.random.default_rng(3).integers(0, 4, (2, 9, 3))
    swaps = [np.array(swap)[:, None] for swap in product([False, True], repeat=9)]
    gaps = [abs(f1(np.where(swap, second, first)) - f1(np.where(swap, first, second))) for swap in swaps]
    assert paired_p_value(first, second, 40_000, 1) == pytest.approx(
        np.mean(np.array(gaps) >= gaps[0] - 1e-12), abs=0.01
    )


def test_the_interval_matches_scipy():
    counts = np.random.default_rng(0).poisson([2, 0.5, 0.8], (150, 3))
    theirs = stats.bootstrap((np.arange(150),), lambda rows: f1(counts[rows]), method="percentile", rng=0)
    assert interval(counts, 10_000, 1) == pytest.approx(tuple(theirs.confidence_interval), abs=0.003)


def test_the_test_rejects_5_percent_and_the_interval_covers_95():
    rejected, covered = simulate(trials=600, sentences=300, resamples=400)
    assert 0.03 <= rejected <= 0.07
    assert 0.925 <= covered <= 0.97


def test_identical_systems_get_p_1_and_the_seed_decides_the_rest(nested, file):
    gold, worse = read(nested), read(file("p", nested.read_text("utf-8").replace("B-GPE", "B-LOC")))
    board = compare({"worse": worse, "b": gold, "a": gold}, gold, resamples=500, seed=7)
    assert [(system.name, system.p_value) for system in board.systems][:2] == [("a", None), ("b", 1.0)]
    assert board.systems[2] == compare({"a": gold, "worse": worse}, gold, resamples=500, seed=7).systems[1]
    assert board.signature.endswith("resamples:500|seed:7")


def test_macro_f1_can_rank_and_is_resampled_as_sentences_are():
    def system(wrong):
        return Corpus([Sentence(("w",), () if at in wrong else (Span("XY"[at < 4], 0, 1),)) for at in range(40)])

    systems, gold = {"common": system(range(3)), "rare": system(range(34, 40))}, system(())
    assert compare(systems, gold, resamples=10).systems[0].name == "common"
    best, other = compare(systems, gold, average="macro").systems
    assert (best.name, best.f1, other.macro_f1) == ("rare", pytest.approx((1 + 60 / 66) / 2), pytest.approx(0.7))
    draws = np.random.default_rng(0).integers(0, 40, (1500, 40))
    drawn = [score([systems["rare"][at] for at in draw], [gold[at] for at in draw]).macro_f1 for draw in draws]
    assert [best.ci_low, best.ci_high] == pytest.approx(np.percentile(drawn, [2.5, 97.5]), abs=0.01)
