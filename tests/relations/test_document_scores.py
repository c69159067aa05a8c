"""Scoring, analysing and merging the relations of documents, against brute force and scikit-learn."""

import json
import random
from itertools import permutations
from pathlib import Path

import msgspec
import pytest
from sklearn.metrics import cohen_kappa_score, f1_score

import scorer
from harness import Project
from scorer import Corpus, Counts, Document, Metric, Problem, Relation, Sentence, Span, Task
from scorer.analysis.agreement import agree
from scorer.analysis.errors import analyse_errors
from scorer.analysis.inspection import inspect
from scorer.analysis.significance import compare
from scorer.merge import any_merge
from scorer.merge.relation_tuning import Member, Merge
from scorer.merge.vote import vote
from scorer.metric.rules import description_of, metric_of
from scorer.metric.scoring import evaluate
from scorer.relation import Flaw

LABELS = ("likes", "meets", "owns")
TASK = Task("made-up", ("A", "B"), form="test", nesting="all", relations=LABELS)
# Two sentences of four tokens. Positions count the tokens of the document.
PLACES = ((0, 1), (0, 3), (3, 4), (4, 6), (7, 8))
ONE, WIDE, TWO, THREE, FOUR = (Span("A", *place) for place in PLACES)


def task(**keys):
    return msgspec.structs.replace(TASK, **keys)


def document(entities, relations=(), scores=None, name="d"):
    sentences = []
    for start in (0, 4):
        own = [
            Span(span.type, span.start - start, span.end - start) for span in entities if 0 <= span.start - start < 4
        ]
        words = tuple(f"{name}w{at}" for at in range(start, start + 4))
        sentences.append(Sentence(words, document=name, lines=(1,) * 4).with_spans(own))
    return Document(sentences).with_relations([Relation(*each) for each in relations], scores)


def corpus(*documents, path="made-up"):
    return Corpus([sentence for each in documents for sentence in each.sentences], path)


def drawn(rng, documents=12, labels=LABELS):
    made = []
    for number in range(documents):
        entities = [Span(rng.choice("AAAB"), *place) for place in rng.sample(PLACES, 4)]
        relations = [(rng.choice(labels), *rng.sample(entities, 2)) for _ in range(rng.randrange(12))]
        made.append(document(entities, relations, name=f"d{number}"))
    return corpus(*made)


def brute_force(given, strict=False, symmetric=(), last=False):
    """Return a set of (document, pair, label)."""
    found = set()
    for each in given.documents():
        rows = [(label, head, tail) for label, head, tail, _ in each.relations()]
        if last:
            rows = {(head[1:], tail[1:]): (label, head, tail) for label, head, tail in rows}.values()
        for label, *ends in rows:
            ends = tuple(tuple(end) if strict else end[1:] for end in ends)
            found.add((each.id, frozenset(ends) if label in symmetric else ends, label))
    return found


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("symmetric", [(), ("meets",)])
@pytest.mark.parametrize("last", [False, True])
def test_the_counts_are_those_of_brute_force(seed, symmetric, last):
    rng, stated = random.Random(seed), task(symmetric=symmetric, last_label_only=last)
    ours, gold = drawn(rng), drawn(rng)
    scored = scorer.score(ours, gold, task=stated)
    for strict, counts in ((False, scored.relations), (True, scored.strict_relations)):
        assert counts == Counts.of(*(brute_force(side, strict, symmetric, last) for side in (ours, gold)))
    assert scored.relations.tp > scored.strict_relations.tp
    assert scored.value == pytest.approx(scored.relations.f1)
    assert scored.overall == scorer.score(ours, gold, task=task(relations=())).overall
    assert evaluate(ours, gold, stated).overall == scored.overall
    assert evaluate(ours, gold, stated, of="relations").overall == scored.relations

    errors = analyse_errors(ours, gold, [drawn(rng)], task=stated).relations
    assert sum(errors.classes.values(), Counts(tp=scored.relations.tp)) == scored.relations
    assert sum(errors.by_placing.values(), Counts()) == sum(errors.by_seen.values(), Counts()) == scored.relations
    found = {(each.id, span[1:]) for each in ours.documents() for span in each.entities()}
    wanted = brute_force(gold, False, symmetric, last)
    assert errors.lost_to_missed_entity == sum(
        any((name, end) not in found for end in ends) for name, ends, _ in wanted
    )


@pytest.mark.parametrize("seed", range(3))
def test_macro_f1_over_golds_labels_and_kappa_are_scikit_learns(seed):
    rng = random.Random(seed)
    ours, gold = drawn(rng), drawn(rng, labels=LABELS[:2])
    pairs = [(f"d{number}", ends) for number in range(12) for ends in permutations(PLACES, 2)]
    given, truth = (
        [[int((*pair, label) in side) for label in LABELS] for pair in pairs] for side in map(brute_force, (ours, gold))
    )
    scored = scorer.score(ours, gold, task=task(metric=Metric(average="macro", types="gold")))
    assert scored.value == pytest.approx(f1_score(truth, given, labels=[0, 1], average="macro"))
    assert (scored.metric.name, scored.views["entities"].metric.name) == ("relation macro-F1", "F1")
    assert scorer.score(ours, gold).value == pytest.approx(f1_score(truth, given, average="micro"))


def test_kappa_is_over_the_ordered_pairs_of_a_sentence_and_the_other_related_ones():
    first = document([ONE, WIDE, TWO, THREE], [("likes", ONE, TWO), ("likes", TWO, ONE), ("likes", ONE, THREE)])
    second = document([ONE, WIDE, TWO, THREE], [("likes", ONE, TWO), ("likes", WIDE, ONE)])
    found = agree(corpus(first), corpus(second)).relations
    assert found.spans == Counts(1, 2, 1)
    assert found.by_tag["likes"].kappa == pytest.approx(cohen_kappa_score([1, 1, 1, 0, 0, 0, 0], [1, 0, 0, 1, 0, 0, 0]))


@pytest.mark.parametrize("rank_by", ["entities", "relations", "strict_relations"])
def test_the_leaderboard_follows_the_ranked_figure(rank_by):
    rng, stated = random.Random(1), task(metric=Metric(rank_by=rank_by, average="macro"))
    gold = drawn(rng, 30)
    systems = {"entities": Corpus([sentence.with_relations(()) for sentence in gold]), "drawn": drawn(rng, 30)}
    board = compare(systems, gold, task=stated, resamples=200)
    best = board.systems[0]
    assert best.name == ("entities" if rank_by == "entities" else "drawn")
    assert best.ci_low <= best.score == best.score_by_view[rank_by] <= best.ci_high
    averages = {view: one.metric.average for view, one in board.scores[best.name].views.items()}
    assert [view for view in averages if averages[view] == "macro"] == (
        ["entities"] if rank_by == "entities" else ["relations", "strict_relations"]
    )
    other = scorer.score(gold, gold, task=stated, rank_by="relations" if rank_by == "entities" else "entities")
    assert other.metric.average == "micro"


def test_an_interval_draws_whole_documents():
    """Each document is half right, so every draw of whole documents has the same score."""
    right, missed = ("likes", ONE, TWO), ("likes", THREE, FOUR)
    gold, ours = (
        corpus(*(document([ONE, TWO, THREE, FOUR], relations, name=f"d{number}") for number in range(8)))
        for relations in ([right, missed], [right])
    )
    [standing] = compare({"half": ours}, gold, resamples=200).systems
    assert standing.ci_low == standing.ci_high == pytest.approx(2 / 3)


def test_what_is_missing_is_said(caplog):
    gold, bare = corpus(document([ONE, TWO], [("likes", ONE, TWO)])), corpus(document([ONE, TWO]), path="bare")
    scored = scorer.score(bare, gold)
    assert (scored.value, scored.overall.f1, scored.relations) == (0, 1, Counts(fn=1))
    assert "bare has no relations, so all those of made-up count as missed" in caplog.text
    assert scorer.score(gold, bare).relations is None
    assert "those of made-up are not scored" in caplog.text
    with pytest.raises(Problem, match="has no relations, but they are what is ranked"):
        scorer.score(gold, bare, task=TASK)
    with pytest.raises(Problem, match="LIKES is spelled likes"):
        scorer.score(corpus(document([ONE, TWO], [("LIKES", ONE, TWO)])), gold)


def test_given_entities_are_not_scored():
    gold = corpus(document([ONE, TWO], [("likes", ONE, TWO), ("owns", TWO, ONE)]))
    ours = corpus(document([ONE, TWO], [("likes", ONE, TWO)]))
    scored = scorer.score(ours, gold, task=task(given="entities"))
    assert "entities" not in scored.views and scored.overall == scored.relations == Counts(1, 0, 1)
    assert list(agree(ours, gold, task=task(given="entities")).by_tag) == ["likes", "owns"]
    assert "missed_entity" not in analyse_errors(ours, gold, task=task(given="entities")).classes
    with pytest.raises(Problem, match="those are given"):
        scorer.score(ours, gold, task=task(given="entities"), rank_by="entities")


def test_a_record_of_the_metric_changes_with_the_rules_for_relations():
    assert description_of(None) == description_of(scorer.load_task("wojood-relations")) == "F1"
    tasks = [TASK, task(symmetric=("meets",)), task(last_label_only=True), task(metric=Metric(rank_by="entities"))]
    assert len(set(map(description_of, tasks))) == len(tasks)
    assert len({metric_of(one) for one in tasks}) == 1


def test_each_class_of_error():
    true = [
        ("likes", ONE, TWO),
        ("owns", ONE, THREE),
        ("meets", TWO, FOUR),
        ("owns", TWO, THREE),
        ("meets", THREE, TWO),
    ]
    other = Span("B", 4, 6)
    given = [("owns", ONE, TWO), ("owns", other, ONE), ("likes", WIDE, ONE), ("owns", TWO, other)]
    found = analyse_errors(
        corpus(document([ONE, WIDE, TWO, other], given)), corpus(document([ONE, TWO, THREE, FOUR], true))
    )
    assert found.as_dict()["relations"]["classes"] == {
        "missed_entity": {"fp": 0, "fn": 1},
        "spurious_entity": {"fp": 1, "fn": 0},
        "wrong_label": {"fp": 1, "fn": 1},
        "wrong_direction": {"fp": 1, "fn": 1},
        "missed": {"fp": 0, "fn": 1},
        "spurious": {"fp": 0, "fn": 0},
    }
    assert (found.lost_to_missed_entity, found.relations.wrong_entity_type) == (1, 1)
    assert ("dw3 → dw7", None) in [(error.gold_text, error.predicted_text) for error in found.relations.most_frequent]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("symmetric", [(), ("meets",)])
def test_the_vote_is_that_of_brute_force_in_any_order(seed, symmetric):
    rng, stated = random.Random(seed), task(symmetric=symmetric)
    members = [drawn(rng, 30) for _ in range(3)]
    voted = vote(members, task=stated)
    ballots = [brute_force(member, symmetric=symmetric) for member in members]
    places = {(each.id, span[1:]) for each in voted.documents() for span in each.entities()}
    majority = {one for one in set().union(*ballots) if sum(one in ballot for ballot in ballots) >= 2}
    expected = {(name, ends, label) for name, ends, label in majority if all((name, end) in places for end in ends)}
    assert brute_force(voted, symmetric=symmetric) == expected and set() < expected < majority
    for each in voted.documents():
        assert all({relation.head, relation.tail} <= set(each.entities()) for relation in each.relations())
    assert vote(members[::-1], task=stated).sentences == voted.sentences


def test_a_vote_on_given_pairs_labels_each_and_keeps_flaws():
    flaws = {ONE: Flaw("other words")}
    members = [corpus(document([ONE, TWO], [(label, ONE, TWO)]).with_flaws(flaws)) for label in LABELS]
    assert not vote(members, task=TASK).relation_labels
    [voted] = vote(members, task=task(given="pairs")).documents()
    assert (voted.relations(), voted.flaws()) == ([Relation("likes", ONE, TWO)], flaws)
    [voted] = vote(members, 1, [1, 1, 2], task=task(last_label_only=True)).documents()
    assert voted.relations() == [Relation("owns", ONE, TWO)]


def timid_members(several=False):
    """Both saw the entities without FOUR. One gives each true relation less than a half, and the other guesses."""
    true = [("likes", ONE, TWO), ("owns", TWO, THREE), ("meets", ONE, FOUR), *([("owns", ONE, TWO)] if several else [])]
    good = {Relation(*each): 0.45 for each in true if FOUR not in each} | {Relation("meets", TWO, ONE): 0.05}
    noise = {Relation("meets", TWO, ONE): 0.9}
    names = [f"d{number}" for number in range(40)]
    members = {
        "good": corpus(*(document([ONE, TWO, THREE], (), good, name) for name in names)),
        "noise": corpus(*(document([ONE, TWO, THREE], list(noise), noise, name) for name in names)),
    }
    return members, corpus(*(document([ONE, TWO, THREE, FOUR], true, name=name) for name in names))


@pytest.mark.parametrize(
    ("metric", "several", "right"), [(Metric(), False, 2), (Metric(), True, 3), (Metric(average="macro"), False, 2)]
)
def test_tuning_finds_the_timid_members_relations(metric, several, right):
    members, gold = timid_members(several)
    stated = task(metric=metric)
    tuned = any_merge.tune(members, gold, stated)
    assert (tuned.score.overall.tp, tuned.folds) == (40 * right, "5 folds of documents")
    assert tuned.score.value == pytest.approx(2 / 3 if metric.average == "macro" else 2 * right / (2 * right + 1))
    assert tuned.merge.members[0].weight > 0.8 and bool(tuned.merge.several_labels) == several
    merged = any_merge.apply(tuned.merge, list(members.values()), stated)
    assert scorer.score(merged, gold, task=stated).relations == tuned.score.overall
    assert [sentence.spans for sentence in merged] == [sentence.spans for sentence in members["good"]]


@pytest.mark.parametrize("metric", [Metric(), Metric(average="macro")])
@pytest.mark.parametrize("chances", [(0.6, 0.3), (0.3, 0.25), (0.02, 0.01)])
def test_a_merge_of_timid_members_keeps_all_the_labels_that_the_vote_keeps(metric, chances):
    true = [("likes", ONE, TWO), ("owns", ONE, TWO), ("likes", THREE, FOUR)]
    scores = dict(zip((Relation(*each) for each in true), (*chances, 0.9), strict=True))
    documents = [document([ONE, TWO, THREE, FOUR], true, name=f"d{number}") for number in range(10)]
    gold, stated = corpus(*documents), task(metric=metric)
    members = {name: corpus(*(each.with_relations(scores, scores) for each in documents)) for name in "abc"}
    tuned = any_merge.tune(members, gold, stated)
    merged = any_merge.apply(
        msgspec.toml.decode(msgspec.toml.encode(tuned.merge), type=Merge), [*members.values()], stated
    )
    assert tuned.score.value == scorer.score(merged, gold, task=stated).value == 1


def test_a_merge_hears_only_a_members_last_label_where_the_task_does():
    member = corpus(document([ONE, TWO], [("likes", ONE, TWO), ("owns", ONE, TWO)]))
    merge = Merge(of_documents=True, negative_factor=1, members=[Member("only", False, 1)])
    assert merge.apply([member], task(last_label_only=True)).relation_labels == {"owns"}


def test_a_merge_for_entities_gives_their_relations_the_vote():
    rng, stated = random.Random(0), task(metric=Metric(rank_by="entities"))
    gold = drawn(rng, 30)
    members = {"right": gold, "also right": corpus(*gold.documents()), "drawn": drawn(rng, 30)}
    tuned = any_merge.tune(members, gold, stated)
    merged = any_merge.apply(tuned.merge, list(members.values()), stated)
    places = {(each.id, span[1:]) for each in merged.documents() for span in each.entities()}
    within_reach = {one for one in brute_force(gold) if all((one[0], end) in places for end in one[1])}
    assert tuned.score.metric.name == "F1" and brute_force(merged) == within_reach != set()


def test_the_commands(file, harness):
    members, gold = timid_members()
    for name, given in (members | {"gold": gold}).items():
        scorer.write(given.sentences, f"{name}.jsonl", "jsonl")
    tuned = Project().tune("good.jsonl", "noise.jsonl", gold="gold.jsonl")
    assert (tuned.metric, tuned.voted_score, tuned.merged_score) == ("relation F1", 0, pytest.approx(0.8))
    harness("ensemble good.jsonl noise.jsonl --merge merge.toml -o merged.jsonl")
    found = json.loads(harness("score merged.jsonl gold.jsonl --format json").stdout)
    assert found["relations"] == found["strict_relations"] == Counts(80, 0, 40).as_dict()
    assert found["overall"] == Counts(120, 0, 40).as_dict()
    assert "Entity F1" in harness("compare merged.jsonl noise.jsonl --gold gold.jsonl --resamples 100").stdout
    assert "meets" in harness("compare merged.jsonl noise.jsonl --gold gold.jsonl --by type").stdout
    assert "lost to a missed entity                   40  33.33" in harness("errors merged.jsonl gold.jsonl").stdout
    assert "Agreement on relations" in harness("agree merged.jsonl gold.jsonl").stdout
    assert "Relation labels" in harness("inspect gold.jsonl").stdout
    file("pairs.toml", Path("merge.toml").read_text().replace("of_documents = true", ""))
    assert "relations of given pairs" in harness("ensemble good.jsonl noise.jsonl --merge pairs.toml", 1).output


def test_inspection_counts_the_hard_cases():
    stray = Span("B", 7, 8)
    relations = [("likes", ONE, WIDE), ("owns", ONE, WIDE), ("likes", TWO, THREE), ("meets", THREE, stray)]
    given = document([ONE, WIDE, TWO, THREE], relations).with_flaws({TWO: Flaw("other words")})
    found = inspect({"train": corpus(given)}).as_dict()
    counts = {"relations": 4, "pairs": 3, "several_labels": 1, "across_sentences": 1, "nested": 2, "faulty": 1}
    by_label = {"likes": 2, "meets": 1, "owns": 1}
    assert found["relations"] == [{"split": "train", **counts, "unlisted": 1, "by_label": by_label}]
    train = corpus(document([ONE, TWO, THREE], [("likes", ONE, TWO)]))
    _, row = inspect({"train": train, "dev": corpus(given)}).as_dict()["candidates"]["splits"]
    assert row == {"split": "dev", "pairs": 6, "kept": 2, "relations": 4, "recall": 0.5}
    assert "'dw3' is quoted as 'other words'" in found["faulty"]["train"]["first"][0][1]
