import pytest
from hypothesis import given
from hypothesis import strategies as st

from scorer import Corpus, Counts, Sentence, Span, read, score
from scorer.analysis.errors import analyse_errors

SPANS = st.sets(
    st.sampled_from([Span(k, a, b) for k in ("ORG", "GPE", "GOV") for b in range(8) for a in range(b)]),
    min_size=1,
    max_size=6,
)


def corpus(file, name, tags):
    return read(file(name, "\n".join(f"w{at} {tag}" for at, tag in enumerate(tags.split()))))


@given(SPANS, SPANS, st.sampled_from(["outer", "all"]))
def test_every_breakdown_adds_up_to_the_score(predicted, true, nesting):
    prediction, gold = (Corpus([Sentence(tuple("abcdefg")).with_spans(spans)]) for spans in (predicted, true))
    total = score(prediction, gold, nesting=nesting).overall
    analysis = analyse_errors(prediction, gold, [gold], nesting=nesting)
    assert sum(analysis.classes.values(), Counts(tp=total.tp)) == total
    for rows in (analysis.by_nesting, analysis.by_length, analysis.by_seen):
        assert sum(rows.values(), Counts()) == total
    assert sum(count for (kind, _), count in analysis.confusion.items() if kind != "(none)") == total.support
    assert sum(analysis.fine_classes.values()) in (0, total.fn)


@pytest.mark.parametrize(
    ("predicted", "true", "classes"),
    [
        ("B-X O", "B-Y O", {"wrong_type": Counts(0, 1, 1)}),
        ("B-X O", "B-X I-X", {"wrong_boundary": Counts(0, 1, 1)}),
        ("B-X O", "B-Y I-Y", {"both": Counts(0, 1, 1)}),
        ("B-X O", "O B-X", {"missed": Counts(fn=1), "spurious": Counts(fp=1)}),
        ("B-X I-X", "B-X B-X", {"wrong_boundary": Counts(0, 1, 1), "missed": Counts(fn=1)}),
    ],
)
def test_classes(file, predicted, true, classes):
    found = analyse_errors(corpus(file, "p", predicted), corpus(file, "g", true)).classes
    assert {name: counts for name, counts in found.items() if counts != Counts()} == classes


def test_wojood_fine_classes(file):
    gold = corpus(file, "g", "B-GPE|B-TOWN B-GPE|B-TOWN B-GPE|B-TOWN B-ORDINAL B-PERS B-DATE I-DATE")
    prediction = corpus(file, "p", "B-GPE B-TOWN B-GPE|B-CAMP B-CARDINAL O B-DATE O")
    assert list(analyse_errors(prediction, gold).fine_classes.values()) == [1] * 6


def test_inner_unseen_and_frequent_errors_come_with_text_and_line(file):
    gold = read(file("g", "bank B-ORG\nGaza I-ORG B-GPE\n\nto O\nGaza B-GPE\n"))
    prediction = read(file("p", "bank B-ORG\nGaza I-ORG\n\nto O\nGaza O\n"))
    analysis = analyse_errors(prediction, gold, [read(file("t", "bank B-ORG\nGaza I-ORG\n"))])
    assert analysis.by_nesting == {"outer": Counts(1, 0, 1), "inner": Counts(fn=1)}
    assert analysis.by_seen == {"seen": Counts(tp=1), "unseen": Counts(fn=2)}
    assert [(e.count, e.gold_text, e.path, e.line) for e in analysis.most_frequent] == [(2, "Gaza", "g", 2)]
