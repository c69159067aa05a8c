import json
import random
from itertools import combinations

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

from scorer import Corpus, Counts, Layout, Metric, Sentence, Span, Task, score, write
from scorer.merge import relation_tuning
from scorer.merge.aim import best_threshold
from scorer.merge.confident import confident_sentences
from scorer.merge.consistent import best_set, overlap_in
from scorer.merge.regression import logistic_regression
from scorer.merge.tuned import Merge
from scorer.merge.tuning import tune
from scorer.relations.pair import Pair

SPANS = [Span(kind, start, end) for kind in "XY" for end in range(6) for start in range(end)]


@pytest.mark.parametrize("nesting", ["outer", "all"])
@given(st.dictionaries(st.sampled_from(SPANS), st.floats(-1, 1), max_size=7), st.sampled_from(["none", "any"]))
def test_the_best_set_is_the_best_of_all_subsets(nesting, gains, overlap):
    def clash(a, b):
        if a.type != b.type:
            return a.overlaps(b) and overlap == "none"
        return a.overlaps(b) and not (nesting == "all" and (a.contains(b) or b.contains(a)))

    def consistent(spans):
        return not any(clash(a, b) for a, b in combinations(spans, 2))

    subsets = [subset for size in range(len(gains) + 1) for subset in combinations(gains, size) if consistent(subset)]
    chosen = best_set(gains, overlap, nesting)
    assert consistent(chosen)
    assert sum(map(gains.get, chosen)) == pytest.approx(max(sum(map(gains.get, subset)) for subset in subsets))


def test_under_nested_the_same_words_get_one_type():
    outer, rival, inner = Span("X", 0, 2), Span("Y", 0, 2), Span("Y", 1, 2)
    assert set(best_set({outer: 0.5, rival: 0.4, inner: 0.1}, "nested")) == {outer, inner}


def test_the_regression_equals_scikit_learns():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(300, 4))
    labels = features @ [2, -1, 0, 1] + rng.logistic(size=300) > 0
    theirs = LogisticRegression(C=0.5, fit_intercept=False, tol=1e-10).fit(features, labels).coef_[0]
    np.testing.assert_allclose(logistic_regression(features, labels, np.full(4, 2.0)), theirs, atol=1e-5)


@pytest.mark.parametrize(
    ("second", "overlap", "kept"),
    [
        ({}, "none", [Span("X", 0, 2)]),  # the mean is 0.45
        ({Span("X", 2, 3): 0.2}, "none", [Span("X", 0, 2)]),  # unlikely
        ({Span("X", 2, 3): 0.5}, "none", None),  # perhaps a missed entity
        ({Span("X", 1, 2): 0.5}, "any", [Span("X", 0, 2)]),  # a weaker reading of the same entity
        ({Span("Y", 1, 2): 0.5}, "none", [Span("X", 0, 2)]),
        ({Span("Y", 1, 2): 0.5}, "nested", None),  # perhaps a missed inner entity
        ({Span("Y", 0, 2): 0.5}, "nested", [Span("X", 0, 2)]),
        ({Span("Y", 1, 2): 0.9}, "nested", [Span("X", 0, 2), Span("Y", 1, 2)]),
    ],
)
def test_a_sentence_with_a_doubtful_entity_is_not_trained_on(second, overlap, kept):
    text, agreed = Sentence(("a", "b", "c")), Sentence(("d",), (Span("X", 0, 1),))
    members = [Corpus([agreed, text.with_spans([], scores)]) for scores in ({Span("X", 0, 2): 0.9}, second)]
    found = [list(sentence.spans) for sentence in confident_sentences(members, overlap)]
    assert found == [list(agreed.spans), *([kept] if kept else [])]


def simulated(seed, trusted):
    """Gold, and two members. In each domain the trusted one is right but timid, and the other guesses."""
    rng, span = random.Random(seed), Span("X", 0, 1)
    gold, members = [], {"a": [], "b": []}
    for domain, knows in trusted.items():
        for _ in range(150):
            text, true = Sentence(("w",), domain=domain), rng.random() < 0.3
            gold.append(text.with_spans([span] * true))
            for name, sentences in members.items():
                chance = (0.4 if true else 0.02) if name == knows else rng.random()
                sentences.append(text.with_spans([span] * (chance > 0.5), {span: chance}))
    return {name: Corpus(sentences) for name, sentences in members.items()}, Corpus(gold)


def test_a_gain_that_does_not_carry_to_another_domain_is_not_reported():
    assert tune(*simulated(0, {"news": "a", "web": "a"})).merged.f1 == 1
    assert tune(*simulated(0, {"news": "a", "web": "b"})).merged.f1 < 0.6


def test_tune_then_ensemble_in_any_order(harness):
    for seed, part in enumerate((".dev", "")):
        members, gold = simulated(seed, {None: "a"})
        write(gold, f"gold{part}.txt", Layout())
        for name, corpus in members.items():
            write(corpus, f"submissions/{name}{part}.jsonl", Layout("jsonl"))
            write(corpus, f"submissions/{name}{part}.txt", Layout())
    assert "cross-validated over 5 folds" in harness("tune a.dev b.dev --gold gold.dev.txt").stdout
    harness("ensemble b a --merge merge.toml")
    assert json.loads(harness("score ensemble gold.txt --format json").stdout)["overall"]["f1"] == 1
    assert "Give its .jsonl" in harness("ensemble a submissions/b.txt --merge merge.toml", 1).stderr
    assert "one prediction for each" in harness("ensemble a --merge merge.toml", 1).stderr


def noisy(seed, domains):
    rng, gold, members = random.Random(seed), [], {name: [] for name in "abc"}
    for at in range(120):
        text = Sentence(tuple("abcde"), domain=f"d{at % domains}").with_spans(rng.sample(SPANS, 2))
        gold.append(text)
        for sentences in members.values():
            scores = {s: rng.random() ** (1 if s in text.spans else 4) for s in [*rng.sample(SPANS, 3), *text.spans]}
            sentences.append(text.with_spans([span for span, score in scores.items() if score > 0.5], scores))
    return {name: Corpus(sentences) for name, sentences in members.items()}, Corpus(gold)


@pytest.mark.parametrize(("domains", "folds"), [(3, "3 domains"), (24, "24 domains in 10 folds")])
def test_the_estimate_is_that_of_tuning_on_the_rest_and_applying_the_file(domains, folds):
    members, gold = noisy(0, domains)

    def part(corpus, fold, inside):
        return Corpus([s for s in corpus if (int(s.domain[1:]) % 10 == fold) == inside])

    expected = Counts()
    for fold in range(min(domains, 10)):
        merge = tune({name: part(m, fold, False) for name, m in members.items()}, part(gold, fold, False)).merge
        expected += score(merge.apply([part(m, fold, True) for m in members.values()]), part(gold, fold, True)).overall
    result = tune(members, gold)
    assert (result.merged, result.folds) == (expected, folds)


@given(st.lists(st.sampled_from(SPANS), min_size=1, max_size=4))
def test_the_rule_of_overlap_equals_that_of_all_pairs(spans):
    sentence = Sentence(tuple("abcde")).with_spans(spans)
    pairs = [(a, b) for a, b in combinations(sentence.spans, 2) if a.overlaps(b)]
    assert overlap_in([sentence]) == ("any" if any(a[1:] == b[1:] for a, b in pairs) else "nested" if pairs else "none")


@pytest.mark.parametrize("metric", [Metric(), Metric(beta=2), Metric(beta=0.5), Metric(measure="iou")], ids=repr)
def test_the_threshold_is_the_one_that_a_search_finds_best(metric):
    chances = np.linspace(0, 1, 2001) ** 2

    def expected(threshold):
        kept = chances > threshold
        return metric.measured(chances[kept].sum(), (1 - chances[kept]).sum(), chances[~kept].sum())

    searched = max(np.linspace(0, 1, 501), key=expected)
    assert best_threshold(metric, expected(searched)) == pytest.approx(searched, abs=0.005)


def through_its_file(merge):
    return msgspec.toml.decode(msgspec.toml.encode(merge), type=type(merge))


def nested_in_itself():
    """Gold in which every other entity holds one of its own type, and a member that finds them all."""
    outer, inner = Span("X", 0, 3), Span("X", 1, 2)
    gold, found = [], []
    for at in range(60):
        text, spans = Sentence(("a", f"w{at}", "c")), [outer, inner] if at % 2 else [outer]
        gold.append(text.with_spans(spans))
        found.append(text.with_spans(spans, {inner: 0.02} | dict.fromkeys(spans, 0.9)))
    return Corpus(found), Corpus(gold)


@pytest.mark.parametrize(
    ("counted", "form", "kept", "estimate"),
    [("outer", "stacked", "outer", 1), ("all", "stacked", "all", 1), ("all", "columns", "outer", 0.8)],
)
def test_a_type_nested_in_itself_is_kept_where_it_counts_and_can_be_uploaded(counted, form, kept, estimate):
    found, gold = nested_in_itself()
    result = tune({"one": found}, gold, Task("t", ("X",), form=form, metric=Metric(nesting=counted)))
    merged = through_its_file(result.merge).apply([found])
    assert [sentence.view("all") for sentence in merged] == [sentence.view(kept) for sentence in gold]
    assert result.score.value == pytest.approx(estimate)


def test_a_member_without_scores_gets_credit_for_a_type_nested_in_itself():
    _, gold = nested_in_itself()
    wrong = Corpus([one.with_spans([Span("X", 0, 3), Span("X", 2, 3)]) for one in gold])
    task = Task("t", ("X",), form="stacked", metric=Metric(nesting="all"))
    result = tune({"right": gold, "wrong": wrong}, gold, task)
    merged = through_its_file(result.merge).apply([gold, wrong])
    assert [sentence.view("all") for sentence in merged] == [sentence.view("all") for sentence in gold]
    assert result.score.value == 1


def test_a_merge_file_from_before_nesting_keeps_the_outer_spans_and_its_content():
    found, gold = nested_in_itself()
    table = msgspec.to_builtins(tune({"one": found}, gold, Task("t", ("X",), form="stacked", nesting="all")).merge)
    del table["nesting"]
    earlier = msgspec.convert(table, Merge)
    assert [sentence.view("all") for sentence in earlier.apply([found])] == [sentence.spans for sentence in gold]
    assert msgspec.to_builtins(earlier) == table  # the note of an ensemble holds this


@pytest.mark.parametrize(
    "metric",
    [
        Metric(average="macro", types="gold"),
        Metric("token", beta=2),
        Metric("overlap"),
        Metric(nesting="all", beta=0.5),
        Metric("character", measure="iou", average="document"),
    ],
    ids=lambda metric: metric.name,
)
def test_under_any_metric_the_estimate_is_what_the_files_of_the_folds_score(metric):
    (members, gold), answers, truth = noisy(1, 3), [], []
    task = Task("t", ("X", "Y"), form="stacked", metric=metric)

    def part(corpus, domain, inside):
        return Corpus([sentence for sentence in corpus if (sentence.domain == domain) == inside])

    for domain in gold.domains:
        fitted = tune({name: part(m, domain, False) for name, m in members.items()}, part(gold, domain, False), task)
        answers += through_its_file(fitted.merge).apply([part(m, domain, True) for m in members.values()])
        truth += part(gold, domain, True)
    assert tune(members, gold, task).score.value == pytest.approx(score(answers, truth, task=task).value)


def easy_and_hard(size=1200):
    """Each item's candidate type, its calibrated probability, and whether it is right. Y is never likely."""
    rng = random.Random(0)
    for at in range(size):
        kind, chance = ("Y", rng.uniform(0.1, 0.3)) if at % 4 == 0 else ("X", rng.choice([0.02, 0.98]))
        yield kind, chance, rng.random() < chance


def test_for_macro_f1_a_hard_type_gets_a_threshold_of_its_own():
    text, gold, member = Sentence(("",)), [], []
    for kind, chance, is_right in easy_and_hard():
        span = Span(kind, 0, 1)
        gold.append(text.with_spans([span] if is_right else []))
        member.append(text.with_spans([span] if chance > 0.5 else [], {span: chance}))
    members, task = {"a": Corpus(member)}, Task("t", ("X", "Y"), metric=Metric(average="macro"))
    plain, aimed = tune(members, Corpus(gold)), tune(members, Corpus(gold), task)
    assert aimed.score.value > plain.score.macro_f1 + 0.1
    assert aimed.merge.cutoffs["Y"].threshold < 0.2 < 0.4 < aimed.merge.cutoffs["X"].threshold
    assert b"cutoffs" not in msgspec.toml.encode(plain.merge)


def test_for_macro_f1_a_hard_label_gets_a_threshold_of_its_own():
    gold, member = [], []
    for at, (kind, chance, is_right) in enumerate(easy_and_hard()):
        pair = Pair((), triple_id=str(at))
        gold.append(pair.with_label(kind if is_right else "Other"))
        member.append(pair.with_likeliest({kind: chance, "Other": 1 - chance}))
    members, gold = {"a": Corpus(member)}, Corpus(gold)
    task = Task("t", ("X", "Y"), form="labels", negative="Other", metric=Metric(average="macro"))
    plain, aimed = relation_tuning.tune(members, gold), relation_tuning.tune(members, gold, task)
    assert aimed.score.value > plain.score.macro_f1 + 0.1
    merge = through_its_file(aimed.merge)
    assert score(merge.apply([members["a"]], task), gold, task=task).value == pytest.approx(aimed.score.value, abs=0.03)
    no_negatives = msgspec.structs.replace(task, test_has_negatives=False)
    assert {pair.label for pair in merge.apply([members["a"]], no_negatives)} == {"X", "Y"}
