import random

import pytest
from sklearn.metrics import cohen_kappa_score, f1_score

from scorer import read, score
from scorer.analysis.agreement import agree


@pytest.mark.parametrize("seed", range(5))
def test_equals_scikit_learn(file, seed):
    rng = random.Random(seed)
    first = rng.choices(["O", "O", "B-X", "I-X", "B-Y", "B-X B-Y"], k=80)
    second = [tag if rng.random() < 0.6 else rng.choice(first) for tag in first]
    one, other = (
        read(file(name, "".join(f"w {tag}\n" for tag in tags))) for name, tags in (("a", first), ("b", second))
    )
    result = agree(one, other, ["UNUSED"])
    for kind in "XY":
        sides = [[kind in tag for tag in tags] for tags in (first, second)]
        assert result.by_tag[kind].kappa == pytest.approx(cohen_kappa_score(*sides))
        assert result.by_tag[kind].f1 == pytest.approx(f1_score(*sides))
    assert (result.by_tag["UNUSED"].kappa, result.by_tag["UNUSED"].f1) == (None, None)
    assert result.spans == score(one, other).overall


def test_kappa_of_relations_equals_scikit_learns(file):
    rng = random.Random(0)
    first = rng.choices(["leads", "visits", "owns", "Other"], k=80)
    second = [label if rng.random() < 0.6 and label != "owns" else rng.choice(["leads", "Other"]) for label in first]
    one, other = (
        read(file(name, "".join(f"t{at}\t{label}\n" for at, label in enumerate(labels))), kind="relations")
        for name, labels in (("a", first), ("b", second))
    )
    result = agree(one, other)
    assert result.kappa == pytest.approx(cohen_kappa_score(first, second))
    for label in ("leads", "visits", "owns"):
        sides = [[given == label for given in labels] for labels in (first, second)]
        assert result.by_tag[label].kappa == pytest.approx(cohen_kappa_score(*sides))
