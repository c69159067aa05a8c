import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scorer import Corpus, Sentence, Span
from scorer.merge.repeats import Repeats
from scorer.merge.tuning import tune

SPANS = [Span(kind, start, end) for kind in "XY" for end in range(5) for start in range(end)]
SENTENCES = st.builds(
    Sentence,
    st.tuples(*[st.sampled_from("ab")] * 4),
    scores=st.dictionaries(st.sampled_from(SPANS), st.floats(0.01, 1), max_size=4),
    domain=st.sampled_from(["news", "web"]),
)


def mixed(text, overlap="none", nesting="outer"):
    listed = {(number, span): chance for number, s in enumerate(text) for span, chance in s.scores.items()}
    repeats = Repeats(text, list(listed), [place for place, chance in listed.items() if chance > 0.5])
    chances = repeats.mixed(np.array([*listed.values()]), 0.8, overlap, nesting)
    return dict(zip(repeats.places, chances, strict=True))


@given(st.lists(SENTENCES, min_size=1, max_size=4), st.sampled_from(["none", "any"]), st.sampled_from(["outer", "all"]))
def test_against_the_formula_place_by_place(text, overlap, nesting):
    def name(sentence, span):
        return sentence.domain, sentence.mention(span), span.type

    def free(sentence, span):
        rivals = [o for o in sentence.scores if (nesting == "outer" if o.type == span.type else overlap == "none")]
        return max(0, 1 - sum(sentence.scores[o] for o in rivals if o.contains(span) and o.length > span.length))

    named = {name(s, span) for s in text for span, chance in s.scores.items() if chance > 0.5}
    places = [(number, s, span) for number, s in enumerate(text) for span in SPANS]
    found = mixed(text, overlap, nesting)
    for number, sentence, span in places:
        others = [(s, o) for n, s, o in places if (n, o) != (number, span) and name(s, o) == name(sentence, span)]
        expected, weight = sentence.scores.get(span, 0), sum(free(*other) for other in others)
        if name(sentence, span) in named and weight:
            mean = min(1, sum(s.scores.get(o, 0) for s, o in others) / weight)
            expected += 0.8 * weight / (weight + 1) * (free(sentence, span) * mean - expected)
        assert found.get((number, span), 0) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("name", "word", "same"),
    [("دمشق", "بدمشق", True), ("العراق", "للعراق", True), ("دمشق", "مدمشق", False), ("", "", False)],
)
def test_a_name_is_known_behind_a_proclitic_but_not_without_words(name, word, same):
    span = Span("X", 0, 1)
    assert ((1, span) in mixed([Sentence((name,), scores={span: 0.9}), Sentence((word,))])) == same


def test_a_missed_mention_is_found_through_the_others():
    span = Span("X", 0, 1)
    gold, found = [], []
    for at in range(200):
        text, is_name = Sentence((f"w{at // 8}",)), at // 8 % 2
        gold.append(text.with_spans([span] * is_name))
        found.append(text.with_spans([span], {span: 0.9}) if is_name and at % 8 else text.with_spans([], {span: 0.02}))
    result = tune({"one": Corpus(found)}, Corpus(gold))
    assert [s.spans for s in result.merge.apply([Corpus(found)])] == [s.spans for s in gold]
