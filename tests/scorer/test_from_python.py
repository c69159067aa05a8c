"""The scorer as a researcher types it."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from seqeval.metrics import f1_score, precision_score

from scorer import Corpus, Counts, Problem, Sentence, Span, analysis, read, score, write
from scorer.merge.vote import vote

TAGS = st.sampled_from(["O", "B-X", "I-X", "B-Y", "I-Y"])


@given(st.lists(st.lists(st.tuples(TAGS, TAGS), max_size=6), min_size=1, max_size=4))
def test_tag_lists_score_as_in_seqeval(rows):
    ours, theirs = ([[pair[side] for pair in row] for row in rows] for side in (0, 1))
    assume(any(tag != "O" for row in theirs for tag in row))
    overall = score(prediction=ours, gold=theirs).overall
    assert overall.f1 == pytest.approx(f1_score(theirs, ours, zero_division=0))
    assert overall.precision == pytest.approx(precision_score(theirs, ours, zero_division=0))


def test_paths_sentences_and_tags_mix(file):
    ours, theirs = file("p", "a B-X\nb O\n\nc B-Y\n"), file("g", "a B-X\nb B-X\n\nc B-X\n")
    predictions = [ours, "p", read(ours), iter(read(ours)), [["B-X", "O"], ["B-Y"]], [np.array(["B-X", "O"]), ("B-Y",)]]
    assert {score(prediction, theirs).overall for prediction in predictions} == {Counts(1, 1, 2)}
    assert score(ours, [["B-X", "B-X"], ["B-X"]]).overall == Counts(1, 1, 2)


@pytest.mark.parametrize(
    ("prediction", "message"),
    [
        (["B-X", "O"], "prediction:1: is not a list of tags"),
        ([[1, 0]], "names for label ids"),
        ([["B-X"]], "prediction:1: this sentence has 1 tokens, but 2"),
        ([[]], "this sentence has 0 tokens, but 2"),
        ([["B-X", "O"], ["O"]], "has 2 sentences, but gold has 1"),
    ],
)
def test_tag_lists_of_the_wrong_shape_are_named(prediction, message):
    with pytest.raises(Problem, match=message):
        score(prediction, [["B-X", "O"]])


def test_the_documented_modules_need_no_import_of_their_own():
    calls = "scorer.merge.vote.vote, scorer.analysis.significance.compare, scorer.analysis.errors.analyse_errors"
    subprocess.run([sys.executable, "-c", f"import scorer; {calls}; assert not hasattr(scorer.merge, 'x')"], check=True)


def test_a_form_is_written_by_its_name(file, nested):
    assert write(iter(read(nested)), "flat", "flat") == 5
    write(read(nested), "columns", "columns")
    assert [read("flat").layout.form, len(read("columns").layout.columns)] == ["flat", 21]
    with pytest.raises(Problem, match="Did you mean flat"):
        write(read(nested), "other", "flatt")
    assert not Path("other").exists()


def test_corpora_and_results_are_short_in_a_notebook_and_keep_text_as_text():
    corpus = Corpus([Sentence(("<b>", "word"), (Span("<i>", 0, 1),))] * 1000, "big.txt")
    assert (len(corpus[:3]), corpus[-1].tokens) == (3, ("<b>", "word"))
    assert repr(corpus) == "<Corpus 'big.txt': 1,000 sentences, 2,000 tokens, 1,000 entities>"
    results = [
        score(corpus, corpus),
        analysis.significance.compare({"<b>": corpus}, corpus),
        analysis.errors.analyse_errors(corpus, corpus),
        analysis.agreement.agree(corpus, corpus),
    ]
    for shown in (corpus, *results):
        html = shown._repr_html_()
        assert "<table" in html and "<b>" not in html and "<i>" not in html
        assert len(html) < 3000 and len(repr(shown)) < 1000


CALLS = {
    "score": score,
    "compare": lambda ours, theirs, **more: analysis.significance.compare({"a": ours}, theirs, resamples=9, **more),
    "errors": analysis.errors.analyse_errors,
    "agree": analysis.agreement.agree,
}


@pytest.mark.parametrize("call", CALLS)
def test_a_task_can_be_named_and_an_unknown_keyword_is_an_error(call, nested):
    corpus = read(nested)
    assert "view:official" in CALLS[call](corpus, corpus, task="adaptner").signature
    with pytest.raises(Problem, match="Did you mean adaptner"):
        CALLS[call](corpus, corpus, task="adaptnr")
    with pytest.raises(TypeError, match="matching"):
        CALLS[call](corpus, corpus, matching="overlap")


def test_an_unknown_keyword_is_an_error_whatever_the_inputs_are(nested):
    for side in (nested, list(read(nested)), [["B-X"]]):
        with pytest.raises(TypeError, match="matching"):
            score(side, side, matching="overlap")
    assert "view:official" in score(nested, nested, task="adaptner").signature


def test_the_vote_takes_a_tasks_name_and_no_unknown_keyword():
    members = [Corpus([Sentence(("w",), (Span("ORG", 0, 1),))])] * 2
    assert vote(members, task="adaptner")[0].spans == (Span("ORG", 0, 1),)
    with pytest.raises(TypeError, match="matching"):
        vote(members, matching="overlap")
