import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scorer import Layout, Problem, Sentence, Span, load_task, read, write
from scorer.formats.atomic import whole_file

TOKENS = st.text(st.characters(codec="utf-8", exclude_characters=" \t\r\n\0"), min_size=1, max_size=4)
LAYOUTS = [
    load_task("adaptner").layout("\r\n"),
    Layout("stacked"),
    Layout("piped", separator="\t"),
    Layout("levels", ("", "")),
    Layout("flat"),
    Layout("jsonl"),
]


@st.composite
def sentences(draw):
    tokens = draw(st.lists(TOKENS, min_size=1, max_size=6))
    spans = [Span(kind, a, b) for kind in ("ORG", "GPE") for b in range(len(tokens) + 1) for a in range(b)]
    scores = draw(st.dictionaries(st.sampled_from(spans), st.floats(0, 1), max_size=5))
    return Sentence(tuple(tokens)).with_spans(scores, scores)


@pytest.mark.parametrize("layout", LAYOUTS, ids=lambda layout: layout.form)
@given(written=st.lists(sentences(), min_size=1, max_size=3))
def test_what_is_written_reads_back_but_for_the_spans_counted_as_dropped(file, layout, written):
    dropped = write(written, "out", layout)
    back = read("out").sentences
    assert [s.tokens for s in back] == [s.tokens for s in written]
    assert all(set(ours.view("all")) <= set(theirs.view("all")) for ours, theirs in zip(back, written, strict=True))
    assert dropped == sum(len(s.view("all")) for s in written) - sum(len(s.view("all")) for s in back)
    if layout.form not in ("flat", "levels"):
        assert [set(s.spans) for s in back] == [set(s.spans) for s in written]
    if layout.form == "jsonl":
        assert [(s.inner, s.scores) for s in back] == [(s.inner, s.scores) for s in written]


def test_the_21_columns_byte_for_byte(file):
    write(read(file("in", "a B-ORG\nb B-ORG B-CARDINAL\n\nc B-WEBSITE")), "out", load_task("adaptner").layout())
    assert Path("out").read_bytes() == (
        b"a O O O O O O O O O O O O O B-ORG O O O O O O O\n"
        b"b B-CARDINAL O O O O O O O O O O O O B-ORG O O O O O O O\n\n"
        b"c O O O O O O O O O O O O O O O O O O O O B-WEBSITE\n"
    )


def test_subtypes_follow_their_parent(file, fine):
    task = load_task("wojood-fine")
    write([s.with_spans(s.spans) for s in read(fine)], "out", task.layout(), task)
    assert Path("out").read_bytes() == fine.read_bytes()


def test_a_failed_write_leaves_the_old_file_and_nothing_else(file, monkeypatch):
    file("out", "old")
    with pytest.raises(Problem, match="holds white space"):
        write([Sentence(("a",)), Sentence(("New York",))], "out", Layout())

    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(Problem, match="out: cannot be written: No space left"):
        write([Sentence(("a",))], "out", Layout())
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"out": "old"}


def test_what_a_killed_writer_left_is_cleared_and_a_living_ones_file_is_not(file):
    dying = "import os; from scorer.formats.atomic import whole_file\nwith whole_file('killed'): os._exit(1)"
    subprocess.run([sys.executable, "-c", dying], check=False)
    [left] = Path().glob(".killed.*.part")
    mine, elsewhere = file(".notes.part", ""), file(".out.0123abcd-999999999.part", "")
    with whole_file("living") as stream:
        write([Sentence(("a",))], "out", Layout())
        stream.write(b"whole")
    assert (left.exists(), mine.exists(), elsewhere.exists()) == (False, True, True)
    assert Path("living").read_text() == "whole"


def test_a_token_of_white_space_does_not_make_its_row_a_sentence_of_tags(file):
    assert read(file("one.txt", "\xa0 O O O\n"))[0].tokens == ("\xa0",)
