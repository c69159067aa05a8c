"""Every metric that a task can state, against brute force, scikit-learn and seqeval."""

import json
import random
from itertools import product
from pathlib import Path
from statistics import mean

import numpy as np
import pytest
from seqeval.metrics import classification_report
from sklearn.metrics import fbeta_score, jaccard_score

from scorer import Corpus, Counts, Metric, Problem, Sentence, Span, Task, load_task, read, score
from scorer.analysis.breakdown import breakdown, over_seeds
from scorer.analysis.errors import analyse_errors
from scorer.analysis.significance import compare
from scorer.metric.scoring import evaluate
from scorer.spans import span_of

WORDS = ("a", "bb", "ccc", "dddd", "e", "ff")
SPANS = [(start, end) for end in range(len(WORDS) + 1) for start in range(end)]


def random_corpus(seed, types, size=12):
    rng = random.Random(seed)
    drawn = [[Span(rng.choice(types), *rng.choice(SPANS[:8])) for _ in range(rng.randrange(4))] for _ in range(size)]
    return Corpus([Sentence(WORDS, domain="AB"[at % 2]).with_spans(spans) for at, spans in enumerate(drawn)])


def items(sentence, match):
    """What is marked in a sentence, as a set whose entries start with their type."""
    if match == "exact":
        return set(sentence.view("all"))
    if match == "token":
        return {(s.type, at) for s in sentence.view("all") for at in range(s.start, s.end)}
    return {
        (s.type, at)
        for s in sentence.view("all")
        for at in range(len(" ".join([*WORDS[: s.start], ""])), len(" ".join(WORDS[: s.end])))
    }


def brute_force(versions, metric):
    def measure(ours, theirs):
        if not ours & theirs:
            return 0
        if metric.measure == "iou":
            return len(ours & theirs) / len(ours | theirs)
        precision, recall = len(ours & theirs) / len(ours), len(ours & theirs) / len(theirs)
        return (1 + metric.beta**2) * precision * recall / (metric.beta**2 * precision + recall)

    versions = [both for both in versions if both[1].spans or not metric.skip_documents_without_gold]
    sides = [
        {(at, *item) for at, both in enumerate(versions) for item in items(both[side], metric.match)} for side in (0, 1)
    ]
    named = {"all": {item[1] for item in sides[0] | sides[1]}, "gold": {item[1] for item in sides[1]}}
    types = set(named.get(metric.types, metric.types)) - set(metric.ignored_types)
    sides = [{item for item in side if item[1] in types} for side in sides]
    if metric.average == "micro":
        return measure(*sides)
    if metric.average == "macro":
        return mean(measure(*({item for item in side if item[1] == name} for side in sides)) for name in types)
    documents = [[{item for item in side if item[0] == at} for side in sides] for at in range(len(versions))]
    return mean(measure(*document) if any(document) else 1 for document in documents)


@pytest.mark.parametrize("match", ["exact", "token", "character"])
@pytest.mark.parametrize("average", ["micro", "macro", "document"])
def test_every_combination_equals_brute_force(match, average):
    measures = [{}, {"beta": 2}, {"beta": 0.5}, {"measure": "iou"}]
    types = [{}, {"types": "gold"}, {"types": ("X", "Z", "NEVER")}, {"types": "gold", "ignored_types": ("Y",)}]
    for seed, (measure, chosen, skip) in enumerate(product(measures, types, [False, True])):
        metric = Metric(match, "all", average=average, skip_documents_without_gold=skip, **measure, **chosen)
        ours, gold = random_corpus(seed, "XYZ"), random_corpus(-seed - 1000, "XY")
        assert score(ours, gold, metric=metric).value == pytest.approx(
            brute_force(zip(ours, gold, strict=True), metric)
        )


@pytest.mark.parametrize("average", ["micro", "macro", "document"])
def test_a_domains_figure_is_that_of_its_sentences_alone(average):
    ours, gold, metric = random_corpus(1, "XY"), random_corpus(2, "XY"), Metric("token", average=average)
    alone = {name: score(ours[at::2], gold[at::2], metric=metric).value for at, name in enumerate("AB")}
    assert score(ours, gold, metric=metric).value_by_domain == pytest.approx(alone)


def random_tags(seed):
    rng = random.Random(seed)
    gold = [rng.choices(["O", "O", "B-X", "I-X", "B-Y", "I-Y"], k=8) for _ in range(30)]
    return [[tag if rng.random() < 0.7 else rng.choice(["O", "B-X", "B-Z"]) for tag in row] for row in gold], gold


@pytest.mark.parametrize("average", ["micro", "macro"])
def test_tokens_score_as_in_scikit_learn(average):
    ours, gold = random_tags(0)
    labels = [[tag[-1] for row in side for tag in row] for side in (gold, ours)]
    for types, listed in (("all", "XYZ"), ("gold", "XY"), (("Y", "Z"), "YZ")):
        chosen = {"labels": list(listed), "average": average, "zero_division": 0}
        found = score(ours, gold, metric=Metric("token", beta=2, average=average, types=types))
        assert found.value == pytest.approx(fbeta_score(*labels, beta=2, **chosen))
        found = score(ours, gold, metric=Metric("token", measure="iou", average=average, types=types))
        assert found.value == pytest.approx(jaccard_score(*labels, **chosen))


def test_macro_averages_are_means_of_seqevals_rows():
    ours, gold = random_tags(1)
    report = classification_report(gold, ours, output_dict=True, zero_division=0)
    assert score(ours, gold, average="macro").value == pytest.approx(report["macro avg"]["f1-score"])
    over_gold = score(ours, gold, metric=Metric(average="macro", types="gold"))
    assert over_gold.value == over_gold.macro_f1 == pytest.approx(mean(report[name]["f1-score"] for name in "XY"))


def test_pairs_use_the_same_family(file):
    rng = random.Random(0)
    gold, ours = (rng.choices(labels, k=60) for labels in (["a", "b", "Other"], ["a", "b", "c", "Other"]))
    for name, labels in (("gold", gold), ("ours", ours)):
        file(name, "".join(f"t{at}\t{label}\n" for at, label in enumerate(labels)))
    task = Task("t", ("a", "b", "c"), form="labels", negative="Other", metric=Metric(average="macro", types="gold"))
    found = score("ours", "gold", task=task)
    assert found.value == pytest.approx(fbeta_score(gold, ours, beta=1, labels=["a", "b"], average="macro"))
    assert found.signature.endswith("negative:Other|average:macro|types:gold")
    with pytest.raises(Problem, match="cannot be matched by token"):
        score("ours", "gold", task=task, match="token")
    with pytest.raises(Problem, match="which the task's metric names"):
        Task("t", ("a", "b"), form="labels", metric=Metric(types=("a", "b"))).with_negative("a")


def texts(file, name, text, *documents):
    return read(file(name, "".join(json.dumps({"text": text, "label": spans}) + "\n" for spans in documents)))


def test_a_text_is_counted_by_its_own_characters_and_whole_words(file):
    text = "Orla  Venn left Tarnby."
    gold = texts(file, "gold.jsonl", text, [[0, 10, "X"]], [[16, 22, "X"]])
    ours = texts(file, "ours.jsonl", text, [[0, 2, "X"], [8, 15, "X"]], [[16, 22, "X"]])
    by_character, by_token = (score(ours, gold, match=match).overall for match in ("character", "token"))
    assert (by_character.tp, by_character.fp, by_character.fn) == (2 + 2 + 6, 5, 6)
    assert (by_token.tp, by_token.fp, by_token.fn) == (3, 1, 0)


def test_a_document_is_scored_whole_whatever_its_sentences(file):
    text, found, missed = "Orla left. Then Venn came.", [0, 4, "X"], [16, 20, "X"]
    gold = texts(file, "gold.jsonl", text, [found, missed], [found], [])
    ours = texts(file, "ours.jsonl", text, [found], [found, missed], [found])
    assert len(gold) == 6
    by_document = Metric(measure="iou", average="document")
    assert score(ours, gold, metric=by_document).value == pytest.approx((1 / 2 + 1 / 2 + 0) / 3)
    assert score(ours, gold, metric=Metric(skip_documents_without_gold=True)).overall == Counts(2, 1, 1)
    assert score(ours[2:4], gold[2:4], metric=Metric(skip_documents_without_gold=True)).overall == Counts(1, 1, 0)


def test_the_gap_of_a_discontinuous_entity_earns_nothing():
    text = Sentence(WORDS)
    gold, gap = [text.with_spans([span_of("X", [(0, 1), (2, 3)])])], [text.with_spans([Span("X", 1, 2)])]
    for match, size in (("exact", 1), ("overlap", 1), ("token", 2), ("character", 4)):
        assert score(gap, gold, match=match, nesting="all").overall.tp == 0
        assert score(gold, gold, match=match, nesting="all").overall == Counts(size, 0, 0)
    over_the_gap = Corpus([text.with_spans([Span("X", 0, 3)])])
    assert analyse_errors(over_the_gap, Corpus(gold)).classes["wrong_boundary"] == Counts(0, 1, 1)


def test_characters_cannot_be_counted_without_words():
    with pytest.raises(Problem, match="no characters can be counted"):
        score([["B-X"]], [["B-X"]], match="character")


def test_a_gold_without_any_counted_type_is_refused():
    with pytest.raises(Problem, match="none of the types that the metric counts"):
        score([["B-X"]], [["B-X"]], metric=Metric(types=("Y",)))


METRICS = [
    Metric("character", measure="iou", average="document"),
    Metric("token", beta=2, skip_documents_without_gold=True),
    Metric(nesting="all", average="macro", types=("X", "Y")),
]


@pytest.mark.parametrize("metric", METRICS, ids=lambda metric: metric.name)
def test_the_paired_test_equals_enumerating_every_swap(metric):
    first, second, gold = (random_corpus(seed, "XY", size=7) for seed in (3, 4, 5))
    gaps = []
    for swaps in product([0, 1], repeat=7):
        sides = [[(first, second)[swap ^ side][at] for at, swap in enumerate(swaps)] for side in (0, 1)]
        gaps.append(abs(score(sides[0], gold, metric=metric).value - score(sides[1], gold, metric=metric).value))
    best, other = compare({"first": first, "second": second}, gold, metric=metric).systems
    assert best.score - other.score == pytest.approx(gaps[0])
    assert other.p_value == pytest.approx(np.mean(np.array(gaps) >= gaps[0] - 1e-12), abs=0.015)


@pytest.mark.parametrize("metric", METRICS[::2], ids=lambda metric: metric.name)
def test_the_interval_equals_rescoring_resampled_sentences(metric):
    gold = random_corpus(6, "XY", size=40)
    ours = Corpus([*gold[:20], *random_corpus(7, "XY", size=20)])
    task = Task("t", ("X", "Y"), metric=metric)
    draws = np.random.default_rng(0).integers(0, 40, (600, 40))
    drawn = [evaluate([ours[at] for at in draw], [gold[at] for at in draw], task).value for draw in draws]
    [found] = compare({"ours": ours}, gold, task=task).systems
    assert [found.ci_low, found.ci_high] == pytest.approx(np.percentile(drawn, [2.5, 97.5]), abs=0.02)


def test_a_papers_tables_use_the_metric():
    gold, metric = random_corpus(1, "XY"), METRICS[0]
    scores = {f"a-seed{seed}": score(random_corpus(seed, "XY"), gold, metric=metric) for seed in (2, 3)}
    values = {name: one.value for name, one in scores.items()}
    first, _, whole = breakdown(scores, "domain").parts
    assert (whole.name, whole.score) == ("(per-document IoU by character)", values)
    assert first.score == {name: one.value_by_domain["A"] for name, one in scores.items()}
    [spread] = over_seeds(scores).systems
    assert (spread.score, spread.highest) == (pytest.approx(mean(values.values())), max(values.values()))


TASK = 'name = "t"\ntypes = ["PER", "LOC"]\nofficial = true\n'


def test_the_table_takes_the_place_of_the_top_level_keys(file):
    tags = [["B-PER", "I-PER"]]
    top = load_task(file("top.toml", f'{TASK}match = "overlap"\nnesting = "all"\n[metric]\nbeta = 2\n'))
    table = load_task(file("table.toml", f'{TASK}match = "overlap"\n[metric]\nmatch = "exact"\nnesting = "all"\n'))
    assert score(tags, tags, task=top).signature.endswith(
        "view:official|nesting:all|repair:conlleval|tokens:checked|match:overlap|measure:f2"
    )
    assert score(tags, tags, task=table).signature.endswith("view:official|nesting:all|repair:conlleval|tokens:checked")
    assert "view:unofficial" in score(tags, tags, task=table, average="macro").signature


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ('ignored_types = ["PERS"]', "names PERS.* Write PER,"),
        ('ignored_types = ["loc"]', "Write LOC,"),
        ('types = ["ORG"]', "names ORG"),
        ("types = []", "no type left"),
        ('types = "PER"', "metric.types"),
        ('average = "weighted"', "metric.average"),
        ("beta = 0", "beta must be"),
        ("beta = nan", "beta must be"),
        ('measure = "iou"\nbeta = 2', "beta belongs to"),
        ('matching = "token"', "unknown field `matching`"),
    ],
)
def test_a_slip_in_the_table_is_refused(line, said, file):
    with pytest.raises(Problem, match=said):
        load_task(file("task.toml", f"{TASK}[metric]\n{line}\n"))


def test_the_commands_name_the_metric_and_give_its_figure(harness, file):
    file("task.toml", f'{TASK}[metric]\nmatch = "token"\nbeta = 2\n')
    file("gold", "a B-PER\nb I-PER\nc B-LOC\n")
    file("half", "a B-PER\nb O\nc O\n")
    found = json.loads(harness("score half gold --task task.toml --format json").stdout)
    assert (found["metric"], found["score"], found["overall"]["f1"]) == ("F2 by token", pytest.approx(5 / 13), 0.5)
    for command in ("score half gold", "compare half --gold gold", "compare half --gold gold --by type"):
        shown = harness(f"{command} --task task.toml").stdout
        assert "F2 by token" in shown and "38.46" in shown
    harness("report half gold --gold gold --task task.toml --resamples 100")
    assert "gold leads half by 61.54 F2 by token" in Path("report.html").read_text("utf-8")
