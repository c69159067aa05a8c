import random
from itertools import permutations

import pytest
from msgspec.structs import replace

from scorer import Problem, Relation, Sentence, Span, Task
from scorer.corpus import Document
from scorer.relation import Flaw
from scorer.relations.candidates import MOST_ENTITIES, Candidates

TASK = Task("t", ("A", "B", "C"), relations=("has", "near", "uses"))
ADA, BO, OSLO = Span("A", 0, 1), Span("A", 2, 3), Span("B", 4, 5)


def document(spans, relations=(), sentences=1):
    """Each sentence has five words, and spans count the words of the whole document."""
    own = [
        [Span(kind, start % 5, end - start // 5 * 5) for kind, start, end in spans if start // 5 == at]
        for at in range(sentences)
    ]
    words = [tuple(f"w{5 * at + word}" for word in range(5)) for at in range(sentences)]
    made = Document([Sentence(tokens, document="d").with_spans(held) for tokens, held in zip(words, own, strict=True)])
    return made.with_relations(relations)


def random_document(rng):
    spans = set()
    for _ in range(rng.randrange(2, 10)):
        start = rng.randrange(20)
        spans.add(Span(rng.choice("ABC"), start, min(start + rng.randint(1, 3), start // 5 * 5 + 5)))
    pairs = list(permutations(sorted(spans), 2))
    related = rng.sample(pairs, min(len(pairs), 3))
    return document(spans, [Relation(rng.choice(TASK.relations), *pair) for pair in related], sentences=4)


def answered(candidates, asked, probabilities):
    """`probabilities` go by the words of the subject and the object."""
    answers = [
        pair.with_likeliest(probabilities.get((pair.subject.text, pair.object.text), {"no_relation": 1.0}))
        for pair in candidates.questions(asked)
    ]
    return next(candidates.answered([asked], answers))


@pytest.mark.parametrize("seed", range(30))
def test_candidates_are_those_of_brute_force_and_right_answers_give_back_the_relations(seed):
    rng = random.Random(seed)
    gold = random_document(rng)
    types = tuple(rng.sample([(a, b) for a in "ABC" for b in "ABC"], 6))
    candidates = Candidates(TASK, distance=rng.randrange(4), type_pairs=types)
    expected = [
        (head, tail)
        for head, tail in permutations(gold.entities(), 2)
        if (head.type, tail.type) in types and abs(head.start // 5 - tail.start // 5) <= candidates.distance
    ]
    questions = list(candidates.labelled_questions(gold))
    asked = [(pair.subject.type, pair.subject.text, pair.object.type, pair.object.text) for pair in questions]
    words = lambda span: " ".join(gold.tokens[span.start : span.end])  # noqa: E731
    assert sorted(asked) == sorted((head.type, words(head), tail.type, words(tail)) for head, tail in expected)
    assert all(pair.text[pair.object.start : pair.object.end] == pair.object.text for pair in questions)
    within_reach = {relation for relation in gold.relations() if (relation.head, relation.tail) in expected}
    assert set(next(candidates.answered([gold], questions)).relations()) == within_reach
    assert candidates.recall([gold]) == (len(expected), len(within_reach), len(gold.relations()))


@pytest.mark.parametrize(("far", "distance"), [(2, 0), (3, 2)])
def test_the_distance_holds_98_percent_of_the_relations(far, distance):
    later = Span("C", 10, 11)
    train = [document([ADA, OSLO], [Relation("has", ADA, OSLO)])] * (100 - far)
    train += [document([ADA, later], [Relation("uses", later, ADA)], sentences=3)] * far
    chosen = Candidates.chosen_from(train, TASK)
    assert (chosen.distance, chosen.type_pairs) == (distance, (("A", "B"), ("C", "A")))


def test_a_symmetric_label_is_learnt_both_ways_and_written_once():
    gold = document([ADA, OSLO], [Relation("near", ADA, OSLO)])
    candidates = Candidates.chosen_from([gold], replace(TASK, symmetric=("near",)))
    assert [(pair.subject.text, pair.label) for pair in candidates.examples(gold)] == [("w0", "near"), ("w4", "near")]
    found = answered(candidates, gold, {("w0", "w4"): {"near": 0.6}, ("w4", "w0"): {"near": 0.9}})
    assert found.relation_scores() == {Relation("near", OSLO, ADA): 0.9}
    assert found.relations() == [Relation("near", OSLO, ADA)]


@pytest.mark.parametrize(("last_only", "labels"), [(False, {"has", "uses"}), (True, {"uses"})])
def test_a_pair_has_several_labels_unless_only_its_last_counts(last_only, labels):
    gold = document([ADA, OSLO], [Relation("has", ADA, OSLO), Relation("uses", ADA, OSLO)])
    candidates = Candidates.chosen_from([gold], replace(TASK, last_label_only=last_only))
    assert {pair.label for pair in candidates.examples(gold)} == labels
    found = answered(candidates, gold, {("w0", "w4"): {"has": 0.4, "uses": 0.5, "near": 0.095, "no_relation": 0.005}})
    assert {relation.label for relation in found.relations()} == labels
    assert sorted(found.relation_scores().values()) == [0.095, 0.4, 0.5]


def test_given_pairs_are_the_only_candidates_and_each_gets_a_label():
    gold = document([ADA, BO, OSLO], [Relation("has", BO, ADA)])
    candidates = Candidates.chosen_from([gold], replace(TASK, given="pairs"))
    assert [pair.label for pair in candidates.examples(gold)] == ["has"] and not candidates.pair_task.negative_label
    with_negatives = replace(candidates, negative="no_relation")
    found = answered(with_negatives, gold, {("w2", "w0"): {"no_relation": 0.9, "uses": 0.1}})
    assert found.relations() == [Relation("uses", BO, ADA)]


def test_a_faulty_mention_is_asked_about_but_not_learnt():
    gold = document([ADA, BO, OSLO], [Relation("has", ADA, OSLO), Relation("has", BO, OSLO)])
    gold = gold.with_flaws({BO: Flaw("Bob")})
    candidates = Candidates.chosen_from([gold], TASK)
    assert [pair.subject.text for pair in candidates.examples(gold)] == ["w0"]
    assert [pair.subject.text for pair in candidates.questions(gold)] == ["w0", "w2"]


def test_too_many_entities_close_together_are_refused():
    half = MOST_ENTITIES // 2 + 1
    sentence = Sentence(("w",) * half, document="d").with_spans([Span("A", at, at + 1) for at in range(half)])
    Candidates(TASK).require_within_limit(Document([sentence] * 50))
    with pytest.raises(Problem, match=f"has {2 * half} entities in 2 sentences in a row"):
        next(Candidates(TASK, distance=1).questions(Document([sentence] * 2)))
