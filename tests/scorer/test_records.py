"""JSON, Parquet and brat, and entities by character."""

import json
import subprocess
import sys
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from scorer import Counts, Problem, Span, Task, read, score, write, write_like
from scorer.declaration import Declaration
from scorer.formats import characters
from scorer.formats.reader import Reader
from scorer.merge.vote import vote

NAMES = ["O", "B-PER", "I-PER"]
PLAIN = Task("t", ("X", "Y"), layouts={"train": Declaration(ends="exclusive", units="code points", first=0)})
TEXT = st.text("ab北 .\n\u200fA", min_size=1, max_size=24).filter(lambda text: text.strip(" \n\u200f"))


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def entities(text):
    ends = st.tuples(st.integers(0, len(text)), st.integers(0, len(text))).filter(lambda pair: pair[0] < pair[1])
    return st.sets(st.builds(lambda pair, kind: (*pair, kind), ends, st.sampled_from("XY")), min_size=1, max_size=4)


def doccano(file, name, text, labels):
    return file(name, lines({"id": 1, "text": text, "label": sorted(labels)}, {"id": 2, "text": "Oslo", "label": []}))


def labels_of(path):
    return {tuple(label) for label in json.loads(Path(path).read_text("utf-8").split("\n")[0])["label"]}


@given(st.data(), TEXT)
def test_characters_are_scored_voted_and_written_back_exactly(file, data, text):
    gold, a, b, c = sets = [data.draw(entities(text)) for _ in range(4)]
    paths = [doccano(file, f"{name}.jsonl", text, labels) for name, labels in zip("gabc", sets, strict=True)]
    try:
        corpora = [read(path, task=PLAIN) for path in paths]
    except Problem as problem:  # random offsets may speak clearly for another way of counting
        assume("but should have exclusive ends" not in str(problem))
        raise
    assert score(corpora[1], corpora[0], nesting="all").overall == Counts(len(a & gold), len(a - gold), len(gold - a))
    write(corpora[1], "own.jsonl", "jsonl")
    write_like(read("own.jsonl"), paths[0], "out.jsonl", PLAIN)
    assert labels_of("out.jsonl") == a
    write_like(vote(corpora[1:]), doccano(file, "blind.jsonl", text, []), "out.jsonl")
    assert labels_of("out.jsonl") == a & b | a & c | b & c


@given(st.data(), TEXT)
def test_a_text_to_predict_is_cut_without_its_labels(file, data, text):
    labelled, blind = (
        doccano(file, name, text, labels) for name, labels in [("a", data.draw(entities(text))), ("b", [])]
    )
    assert [(s.tokens, s.offsets, s.spans) for s in Reader(labelled, blind=True)] == [
        (s.tokens, s.offsets, ()) for s in read(blind)
    ]


def test_a_document_is_cut_into_sentences_but_never_inside_an_entity(file):
    text = "Dr. Holt left. Yahoo! Inc hired her.\n北京市"
    corpus = read(doccano(file, "f", text, [(15, 25, "ORG"), (37, 39, "LOC")]))[:-1]
    assert [s.text for s in corpus] == ["Dr. Holt left. ", "Yahoo! Inc hired her.\n", "北京市"]
    assert [[s.mention(span) for span in s.spans] for s in corpus] == [[], ["Yahoo! Inc"], ["北京"]]
    assert {s.document for s in corpus} == {"1"}


def test_the_quick_way_to_split_plain_text_is_the_general_one():
    plain = [mark for mark in map(chr, range(0x2100)) if not characters.UNUSUAL.match(mark)]
    text = "".join(f"a{mark}b {mark}{mark} " for mark in plain) + "\r\n"
    assert characters.tokenised(text) == characters.tokenised(text + "\u200f")


def test_another_text_is_refused(file):
    with pytest.raises(Problem, match="p:1: this text differs from that at g:1"):
        score(doccano(file, "p", "a b c", []), doccano(file, "g", "a b", [(0, 1, "X")]))


def test_ids_and_other_keys_survive_but_not_gold_under_another_name(file):
    record = {"id": "7", "doc_id": 3, "meta": {"a": [1]}, "tokens": ["a"], "ner_tags": ["O"], "fine_ner_tags": ["B-X"]}
    write([s.with_spans([Span("Y", 0, 1)]) for s in read(file("f", lines(record)))], "out", "jsonl")
    spans = [{"type": "Y", "start": 0, "end": 1}]
    assert json.loads(Path("out").read_text()) == {
        "id": "7",
        "doc_id": 3,
        "meta": {"a": [1]},
        "tokens": ["a"],
        "spans": spans,
    }
    assert read("out")[0].document == "3"
    assert read("f", tag_columns="fine_ner_tags").types == {"X"}


def test_a_prediction_beside_golds_tags_is_still_the_prediction(file):
    record = {"tokens": ["a"], "ner_tags": ["B-X"], "spans": []}
    file("f", lines(record, record | {"spans": [{"type": "X", "start": 0, "end": 1}]}))
    assert score("f", "f", gold_column="ner_tags").overall == Counts(1, 0, 1)


def test_numbered_tags_take_their_names_from_an_option_or_the_dataset(file):
    records = [{"id": "0", "tokens": ["Mira", "Holt", "left"], "ner_tags": [1, 2, 0], "spans": ["PER: Mira Holt"]}]
    features = {"features": {"ner_tags": {"feature": {"names": NAMES, "_type": "ClassLabel"}, "_type": "Sequence"}}}
    table = pyarrow.Table.from_pylist(records, metadata={"huggingface": json.dumps({"info": features})})
    pyarrow.parquet.write_table(table, "f.parquet")
    file("set/dataset_info.json", json.dumps(features))
    corpora = [
        read(file("f.jsonl", lines(*records)), tag_names=",".join(NAMES)),
        read(file("set/f.jsonl", lines(*records))),
        read("f.parquet"),
        read(file("f.txt", "Mira 1\nHolt 2\nleft 0\n"), tag_names=NAMES),
    ]
    assert [corpus[0].spans for corpus in corpora] == [(Span("PER", 0, 2),)] * 4
    write_like([corpora[0][0].with_spans([Span("PER", 2, 3)])], "f.parquet", "out.parquet")
    filled = pyarrow.parquet.read_table("out.parquet")
    assert filled.to_pylist() == [records[0] | {"ner_tags": [0, 0, 1], "spans": []}]
    assert filled.schema.metadata == table.schema.metadata


def test_prodigy_counts_characters_and_its_rejected_records_are_left_out(file):
    tokens = [{"text": "Mira", "start": 0, "end": 4, "id": 0}, {"text": "left", "start": 5, "end": 9, "id": 1}]
    span = {"start": 0, "end": 4, "token_start": 0, "token_end": 0, "label": "first name"}
    kept = {"text": "Mira left", "tokens": tokens, "spans": [span], "answer": "accept"}
    [sentence] = read(file("f", lines(kept | {"answer": "reject"}, kept)))
    assert sentence.spans == (Span("first name", 0, 1),)
    write_like([sentence.with_spans([Span("X", 1, 2)])], "f", "out")
    moved = {"start": 5, "end": 9, "token_start": 1, "token_end": 1, "label": "X"}
    assert Path("out").read_text() == lines(kept | {"answer": "reject", "spans": []}, kept | {"spans": [moved]})


def test_brat(file):
    file("gold/a.txt", "Mira and Jon Holt\r\nleft")
    file("gold/a.ann", "T1\tPER 0 4;13 17\tMira Holt\nT2\tACT 19 23\tleft\nE1\tACT:T2\n*\tSame T1 T2\n")
    file("gold/b.txt", "Oslo")
    file("gold/annotation.conf", "[entities]")
    assert [(s.document, s.mention(span)) for s in read("gold") for span in s.spans] == [
        ("a", "Mira Holt"),
        ("a", "left"),
    ]
    file("alone/a.ann", "T1\tACT 19 23\tleft\nT2\tPER 0 3\tMir\n")
    assert score("alone", "gold").overall == Counts(1, 1, 1)
    file("gold/b.ann", "\nT1\tLOC 0 3\tslo\n")
    with pytest.raises(Problem, match=r"b\.ann:2: characters 0 to 3 are 'Osl', not 'slo'"):
        read("gold")


def test_scoring_columns_imports_no_heavy_library(nested):
    check = "assert not {'numpy', 'pandas', 'pyarrow', 'regex'} & set(sys.modules)"
    subprocess.run(
        [sys.executable, "-c", f"import scorer, sys; scorer.score(*[{str(nested)!r}] * 2); {check}"], check=True
    )


@pytest.mark.parametrize("title", ["Export of 3 May\n", "Export,,\n,,\n", "Export, final\n\n"])
def test_a_title_above_a_tables_header_is_passed_over(file, title):
    table = 'id,text,entities\na,Ada left Oslo,"[[0, 3, ""PER""]]"\nb,Bo stays at home,"[[0, 2, ""PER""]]"\n'
    plain, titled = read(file("plain.csv", table)), read(file("titled.csv", title + table))
    assert [(s.id, s.tokens, s.spans) for s in titled] == [(s.id, s.tokens, s.spans) for s in plain]
    assert titled[0].line() == 2 + title.count("\n")
    write_like(titled, "titled.csv", "out.csv")
    assert Path("out.csv").read_text() == title + table


@pytest.mark.parametrize(
    "table",
    [
        'id,text,entities\na,Ada left Oslo,"[[0, 3, ""PER""]]"\n\n  \nb,Bo stays at home,"[[0, 2, ""PER""]]"\n',
        "id, text, start, end, label\na, Ada left Oslo, 0, 3, PER\nb, Bo stays at home, 0, 2, PER\n",
        "id;text;start;end;label;score\na;Ada left Oslo;0;3;PER;0,75\nb;Bo stays at home;0;2;PER;0,75\n",
    ],
)
def test_tables_as_spreadsheets_and_people_save_them(file, table):
    corpus = read(file("t.csv", table))
    assert [(s.text, s.spans) for s in corpus] == [
        (text, (Span("PER", 0, 1),)) for text in ("Ada left Oslo", "Bo stays at home")
    ]
    assert list(corpus[0].scores.values()) == ([0.75] if "score" in table else [])
