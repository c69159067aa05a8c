import pytest

from scorer import Corpus, Problem, Relation, Sentence, Span
from scorer.relations.pair import pair_of
from scorer.spans import span_of
from scorer.type_names import Renaming


def renamed(sentence, **how):
    return Renaming(**how).applied_to(Corpus([sentence]))[0]


def test_a_name_is_changed_once_and_a_gap_is_kept():
    gapped = [(2, 3), (4, 5)]
    sentence = Sentence(tuple("abcdef")).with_spans([Span("A", 0, 1), span_of("B", gapped), Span("C", 5, 6)])
    found = renamed(sentence, rename={"A": "B", "B": "A"}, drop=("C",))
    assert found.spans == (Span("B", 0, 1), span_of("A", gapped))


def test_types_that_become_one_keep_the_official_view_and_the_higher_probability():
    scores = {Span("city", 0, 1): 0.9, Span("town", 0, 1): 0.6, Span("state", 0, 2): 0.7, Span("misc", 1, 2): 0.2}
    sentence = Sentence(("a", "b")).with_spans(list(scores)[:3], scores)
    found = renamed(sentence, rename=dict.fromkeys(("city", "town", "state"), "GPE"), drop=("misc",))
    assert (found.spans, found.inner) == ((Span("GPE", 0, 2),), (Span("GPE", 0, 1),))
    assert found.scores == {Span("GPE", 0, 1): 0.9, Span("GPE", 0, 2): 0.7}


def test_relations_follow_their_entities():
    ann, acme, may = Span("person", 0, 1), Span("ORG", 1, 2), Span("misc", 2, 3)
    relations = [Relation("employer", ann, acme), Relation("born", ann, may), Relation("other", acme, ann)]
    sentence = Sentence(tuple("abc"), (ann, acme, may)).with_relations(relations, {relations[0]: 0.8})
    found = renamed(sentence, rename={"person": "PER", "employer": "works_for"}, drop=("misc", "other"))
    kept = Relation("works_for", Span("PER", 0, 1), acme)
    assert (found.relations, found.relation_scores) == ((kept,), {kept: 0.8})


def test_the_labels_of_a_pair_add_up_and_cannot_be_dropped():
    pair = pair_of("Ann met Bo", "Ann", "Bo", "person").with_label("wife", {"wife": 0.5, "husband": 0.25, "no": 0.25})
    found = renamed(pair, rename={"wife": "spouse", "husband": "spouse", "person": "PER"})
    assert (found.label, found.probabilities, found.subject.type) == ("spouse", {"spouse": 0.75, "no": 0.25}, "PER")
    with pytest.raises(Problem, match="Rename it to the negative label"):
        renamed(pair, drop=("wife",))
