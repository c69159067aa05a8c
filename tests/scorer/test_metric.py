from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st
from nervaluate import Evaluator
from seqeval.metrics import f1_score
from seqeval.metrics.sequence_labeling import get_entities
from seqeval.scheme import IOB2, Entities

from scorer import Counts, Problem, Sentence, Span, Task, load_task, read, score
from scorer.metric.scoring import evaluate
from scorer.spans import outermost, strongest_first

TYPES = ["ORG", "PERS", "creative-work"]
TOKEN_TAGS = st.lists(st.sampled_from([f"{prefix}-{kind}" for prefix in "BI" for kind in TYPES]), max_size=3)
PAIRED_TAGS = st.lists(st.lists(st.tuples(TOKEN_TAGS, TOKEN_TAGS), min_size=1, max_size=7), min_size=1, max_size=4)


def channel(sentences, kind):
    return [[next((tag for tag in tags if tag[2:] == kind), "O") for tags in sentence] for sentence in sentences]


def seqeval_entities(tags, repair):
    if repair == "conlleval":
        return set(get_entities(tags))
    return {entity.to_tuple() for sentence in Entities(tags, IOB2).entities for entity in sentence}


@pytest.mark.parametrize("repair", ["conlleval", "discard"])
@given(pairs=PAIRED_TAGS)
def test_equals_seqeval_with_one_channel_per_type(file, repair, pairs):
    sides = [[[token[side] for token in sentence] for sentence in pairs] for side in (0, 1)]
    sides = [[[["B-ORG"], [], ["B-ORG", "B-PERS"]], *side] for side in sides]  # so that the file is plainly stacked BIO
    texts = ["\n\n".join("\n".join("w " + " ".join(tags or ["O"]) for tags in s) for s in side) for side in sides]
    prediction, gold = (read(file(name, text), repair=repair) for name, text in zip("pg", texts, strict=True))
    result = score(prediction, gold)
    for kind in TYPES:
        ours, theirs = (seqeval_entities(channel(side, kind), repair) for side in sides)
        assert result.by_type.get(kind, Counts()) == Counts(len(ours & theirs), len(ours - theirs), len(theirs - ours))
    ours, theirs = ([row for kind in TYPES for row in channel(side, kind)] for side in sides)
    mode = {"mode": "strict", "scheme": IOB2} if repair == "discard" else {}
    assert result.overall.f1 == pytest.approx(f1_score(theirs, ours, zero_division=0, **mode))
    assert result.macro_f1 == pytest.approx(f1_score(theirs, ours, average="macro", zero_division=0, **mode))


def test_domains_and_types_add_up_and_empty_ones_are_zero(file):
    file("gold/Art.txt", "a B-ORG\nb B-ORG\n")
    file("gold/Law.txt", "c O\n")
    file("gold/Sport.txt", "d B-PERS\n")
    result = score(read(file("p", "a B-ORG\nb I-ORG\n\nc O\n\nd B-PERS B-NEW\n")), read("gold"))
    assert result.by_domain == {"Art": Counts(0, 1, 2), "Law": Counts(), "Sport": Counts(1, 1, 0)}
    assert result.by_type == {"NEW": Counts(0, 1, 0), "ORG": Counts(0, 1, 2), "PERS": Counts(1, 0, 0)}
    assert (result.overall.f1, result.by_domain["Law"].f1) == (2 / 6, 0)
    assert result.to_pandas().loc[("domain", "Sport"), "precision"] == 0.5


def test_an_inner_mention_of_the_same_type_counts_only_with_nesting_all(file):
    gold, prediction = read(file("g", "a B-ORG\nb I-ORG B-ORG\n")), read(file("p", "a B-ORG B-ORG\nb I-ORG I-ORG\n"))
    assert score(prediction, gold).overall == Counts(1, 0, 0)
    assert score(prediction, gold, nesting="all").overall == Counts(1, 0, 1)
    assert "view:unofficial|nesting:all" in score(prediction, gold, nesting="all").signature


def test_repeated_sentences_go_by_position(file):
    assert score(read(file("p", "a O\n\na B-X\n")), read(file("g", "a B-X\n\na O\n"))).overall == Counts(0, 1, 1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a O\n\nb O\nc O\n", r"p:1: this sentence has 1 tokens, but 2 at g:2"),
        ("a O\nb O\n\nc O\n", r"has 2 sentences, but g has 1; .* p:4"),
    ],
)
def test_ignoring_tokens_never_forgives_length(file, text, message):
    with pytest.raises(Problem, match=message):
        score(read(file("p", text)), read(file("g", "a B-X\nb O\n")), ignore_tokens=True)


def test_a_blind_test_set_is_not_gold(file):
    with pytest.raises(Problem, match="has no entities"):
        score(read(file("p", "a B-X\n")), read(file("g", "a O\n")))


SPANS = st.builds(
    lambda kind, start, length: Span(kind, start, start + length),
    st.sampled_from("XY"),
    st.integers(0, 6),
    st.integers(1, 4),
)


@given(st.dictionaries(SPANS, st.sampled_from([0.5, 0.9]), max_size=8))
def test_the_official_view_of_a_set_of_spans_follows_the_rule_pair_by_pair(scores):
    kept = []
    for span in sorted(scores, key=lambda s: (-scores[s], s.start - s.end, s.start)):
        rivals = [other for other in kept if other.type == span.type]
        if not any(a.start < b.start < a.end < b.end for other in rivals for a, b in ((span, other), (other, span))):
            kept.append(span)
    expected = {s for s in kept if not any(o != s and o.type == s.type and o.contains(s) for o in kept)}
    assert set(outermost(strongest_first(scores, scores))) == expected


def test_only_a_task_that_defines_a_view_calls_it_official():
    adaptner, wojood, other = load_task("adaptner"), [["B-ORG"]], [["B-protein"]]
    assert "view:official" in score(wojood, wojood, task=adaptner).signature
    unofficial = [
        score(wojood, wojood),
        score(other, other, task=adaptner),
        score(wojood, wojood, task=Task("mine", ("ORG",))),
        score(wojood, wojood, task=adaptner, match="overlap"),
    ]
    assert all("view:unofficial" in result.signature for result in unofficial)
    assert unofficial[-1].signature.endswith("|match:overlap")


def test_a_task_says_whether_a_type_nested_in_itself_counts():
    gold, prediction = ([Sentence(("a", "b")).with_spans([Span("X", 0, 2), *more])] for more in ([Span("X", 1, 2)], []))
    task = Task("genia", ("X",), nesting="all", official=True)
    assert score(prediction, gold, task=task).overall == evaluate(prediction, gold, task).overall == Counts(1, 0, 1)
    assert (
        score(prediction, gold, task=task, nesting="outer").overall
        == evaluate(prediction, gold).overall
        == Counts(1, 0, 0)
    )
    assert "view:official|nesting:all" in score(prediction, gold, task=task).signature


def overlap_score(ours, theirs):
    text = Sentence(("w",) * 12)
    return score([text.with_spans(ours)], [text.with_spans(theirs)], match="overlap", nesting="all").overall


def nervaluate_correct(ours, theirs):
    """A type at a time: there, a span of another type can use up a gold entity."""
    sides = [
        [[{"label": s.type, "start": s.start, "end": s.end - 1} for s in side if s.type == kind] for kind in "XY"]
        for side in (theirs, ours)
    ]
    return Evaluator(*sides, tags=["X", "Y"], loader="dict").evaluate()["overall"]["ent_type"].correct


@given(st.sets(SPANS, max_size=5), st.sets(SPANS, min_size=1, max_size=5))
def test_overlap_is_the_largest_one_to_one_matching(ours, theirs):
    padded = [*theirs, *[None] * (len(ours) - len(theirs))]
    most = max(
        sum(bool(b) and a.type == b.type and a.overlaps(b) for a, b in zip(ours, order, strict=True))
        for order in permutations(padded, len(ours))
    )
    assert overlap_score(ours, theirs) == Counts(most, len(ours) - most, len(theirs) - most)


@given(st.sets(SPANS, max_size=6), st.sets(SPANS, min_size=1, max_size=6))
def test_overlap_is_nervaluates_type_match_unless_its_greedy_choice_loses_a_pair(ours, theirs):
    ours, theirs = (outermost(sorted(side)) for side in (ours, theirs))
    has_choice = any(sum(a.type == b.type and a.overlaps(b) for b in theirs) > 1 for a in ours)
    difference = overlap_score(ours, theirs).tp - nervaluate_correct(ours, theirs)
    assert difference >= 0 if has_choice else difference == 0
