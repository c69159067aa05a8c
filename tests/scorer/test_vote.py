from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scorer import Corpus, Problem, Sentence, Span, read
from scorer.merge.vote import vote

TEXT = Sentence(("a", "b", "a", "b"))
SPANS = [Span(kind, start, end) for kind in "XY" for end in range(5) for start in range(end)]


def member(*spans, scores=None):
    return Corpus([TEXT.with_spans(spans, scores)])


@given(st.lists(st.dictionaries(st.sampled_from(SPANS), st.floats(0, 1)), min_size=3, max_size=3), st.integers(1, 3))
def test_a_span_is_kept_by_its_count_in_any_order(scored, min_votes):
    members = [member(*scores, scores=scores) for scores in scored]
    first, *others = (vote(order, min_votes).sentences[0] for order in permutations(members))
    assert set(first.view("all")) == {span for span in SPANS if sum(span in s for s in scored) >= min_votes}
    assert all(other == first for other in others)


def test_more_votes_beat_a_higher_score_where_spans_cross():
    often, sure = Span("X", 0, 2), Span("X", 1, 4)
    members = [member(often, scores={often: 0.1}), member(often, scores={often: 0.1}), member(sure, scores={sure: 1})]
    assert vote(members, 1).sentences[0].spans == (often,)


def test_the_default_is_more_than_half_exactly():
    one, other = Span("X", 0, 1), Span("X", 2, 3)
    members = [member(one, other), member(one), member(other)]
    assert vote(members[1:]).sentences[0].spans == ()
    assert vote(members, weights=[0.1, 0.2, 0.3]).sentences[0].spans == (other,)


@pytest.mark.parametrize("arguments", [(4,), (0,), (float("nan"),), (None, [1]), (None, [1, -1]), (None, [0, 0])])
def test_impossible_settings_are_refused(arguments):
    with pytest.raises(Problem, match=r"min_votes|weights"):
        vote([member(), member()], *arguments)


def test_the_same_file_twice_is_refused(file):
    path = file("a", "w B-X\n")
    with pytest.raises(Problem, match="given twice"):
        vote([read(path), read(path.resolve())])


def test_the_output_has_the_inputs_form(file):
    flat, piped = read(file("a", "w\tB-ORG\n")), read(file("b", "w B-ORG|B-GPE\n"))
    assert vote([flat, read(file("c", "w\tO\n"))]).layout == flat.layout
    assert len(vote([flat, piped]).layout.columns) == 21
    assert vote([read(file("d", "w B-thing\n")), piped]).layout.form == "stacked"
