"""How offsets count, and the habits of annotation tools, on made-up files as those tools write them."""

import json
import logging
import shutil
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest

from scorer import Counts, Problem, Span, Task, read, score, write, write_like
from scorer.analysis.inspection import inspect
from scorer.merge.inputs import probabilities
from scorer.task_inference import infer_task
from scorer.upload.submission import submission

CASES = Path(__file__).parent.parent / "data/cases"


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def mentions(path, **options):
    return [sentence.mention(span) for sentence in read(path, **options) for span in sentence.view("all")]


def everything(path):
    return "".join(file.read_text("utf-8") for file in (path.glob("*.ann") if path.is_dir() else [path]))


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("inclusive/train.jsonl", ["Orla Venn", "Tarnby"]),
        ("utf16/doccano.jsonl", ["Tarnby", "Velmouth"]),
        ("utf16/labelstudio.json", ["Tarnby", "Velmouth"]),
        ("crlf/doccano.jsonl", ["Orla Venn", "Tarnby"]),
        ("crlf/brat-lf-offsets", ["Orla Venn", "Tarnby"]),
        ("crlf/brat-true-offsets", ["Orla Venn", "Tarnby"]),
        ("spaces/gold.jsonl", ["Orla Venn ", " Tarnby"]),
        ("spaces/spacy-pairs.json", ["Orla Venn", "Tarnby"]),
        ("discontinuous/gold", ["left knee pain", "right knee pain"]),
        ("discontinuous/newline", ["Tarnby Harbour\nBoard"]),
        ("documents/pubtator.txt", ["Zorafen", "night cough", "Zorafen"]),
        ("documents/dygie.jsonl", ["FernNet", "It", "leaf counting"]),
    ],
)
def test_offsets_are_read_and_written_back_in_the_files_own_way(file, name, words):
    path = CASES / name
    assert mentions(path) == words
    write(read(path), "own.jsonl", "jsonl")
    write_like(read("own.jsonl"), path, f"out{path.suffix}")
    if path.is_dir():
        assert everything(Path("out")) == everything(path)
    else:
        assert mentions(f"out{path.suffix}") == words
        assert read(f"out{path.suffix}").layout.declaration.counting == read(path).layout.declaration.counting


def test_a_file_that_does_not_show_how_it_counts_is_refused_with_the_key(file):
    file("f.jsonl", lines({"body": "北京大学在海淀区里", "marks": [[0, 3, "ORG"], [5, 7, "LOC"]]}))
    with pytest.raises(Problem, match='Set ends = "exclusive" or ends = "inclusive"'):
        read("f.jsonl")
    file("task.toml", 'name = "t"\ntypes = ["ORG", "LOC"]\n[layouts.train]\nends = "inclusive"\n')
    assert mentions("f.jsonl", task="task.toml") == ["北京大学", "海淀区"]


def test_a_prediction_that_counts_otherwise_than_its_task_is_refused(file):
    text = "Orla Venn met Pim Aldo in Tarnby and left"
    file("train", lines({"text": text, "ents": [[0, 8, "PER"], [14, 21, "PER"], [26, 31, "LOC"]]}))
    file("wrong", lines({"text": text, "ents": [[0, 9, "PER"], [14, 22, "PER"], [26, 32, "LOC"]]}))
    with pytest.raises(Problem, match="has offsets with exclusive ends, but should have inclusive ends"):
        score("wrong", "train")


def test_inspect_names_spaces_at_an_edge_and_the_share_that_is_discontinuous():
    found = inspect(
        {name: read(CASES / path) for name, path in (("a", "spaces/gold.jsonl"), ("b", "discontinuous/gold"))}
    )
    assert [what for _, what in found.padded["a"].first] == ["PER 'Orla Venn '", "LOC ' Tarnby'"]
    assert [(each.split, each.discontinuous, each.share) for each in found.unreachable] == [("b", 1, 0.5)]


def test_only_the_same_pieces_match_a_discontinuous_entity(file):
    gold, predicted = CASES / "discontinuous/gold", CASES / "discontinuous/pred"
    assert score(predicted, gold, nesting="all").overall == Counts(1, 1, 1)
    assert score(gold / "a.ann", gold, nesting="all").overall == Counts(2, 0, 0)
    assert write(read(gold), "tags.txt", "stacked") == 1 and mentions("tags.txt") == ["right knee pain"]


def test_a_brat_mention_may_hold_a_line_break(file):
    file("f/a.txt", "Write to the Tarnby Harbour\nBoard before May.")
    file("f/a.ann", "T1\tORG 13 33\tTarnby Harbour\nBoard\nT2\tDATE 41 44\tMay\n")
    assert mentions("f") == ["Tarnby Harbour\nBoard", "May"]
    file("alone/a.ann", "T1\tORG 13 27;28 33\tTarnby Harbour Board\n")
    assert score("alone", "f").overall == Counts(1, 0, 1)


@pytest.mark.parametrize("name", ["brat-gold", "doccano-gold.jsonl", "spert-gold.json", "../documents/pubtator.txt"])
def test_relations_are_said_to_be_passed_over_and_reach_no_upload(file, caplog, name):
    path = Path("copy" + Path(name).suffix)  # a file's reading is told only once
    (shutil.copy if path.suffix else shutil.copytree)(CASES / "joint" / name, path)
    caplog.set_level(logging.INFO)
    gold = read(path, gold=True)
    packed = submission(gold, gold, Task("t", tuple(gold.types), form=infer_task([gold]).form), "Us")
    read(path, task=Task("t", tuple(gold.types)))
    assert "relations" in caplog.text and "passed over" in caplog.text
    content = b"".join(packed.files.values())
    assert not any(label in content for label in (b"founded\t", b'"founded",\n   "head', b"based_in", b"TREATS", b"D1"))
    assert sum(packed.entities.values()) == 3


def test_no_label_of_a_test_file_reaches_the_upload_whatever_field_holds_it(file):
    labels = {
        "gold": [[0, 9, "PER"]],
        "meta": {"source": "web", "check": {"y": [{"from": 0, "to": 9, "kind": "PER"}]}},
        "notes": "PER: Orla Venn",
        "bio": "B-PER I-PER O",
        "where": [[0, 9]],
    }
    record = {"id": 1, "text": "Orla Venn left Tarnby", "entities": [[0, 9, "PER"]], "lang": "en"}
    test = read(file("test.jsonl", lines(record | labels)), gold=True)
    prediction = [sentence.with_spans([Span("LOC", 3, 4)]) for sentence in test]
    write(prediction, "own.jsonl", "jsonl")
    [content] = submission(read("own.jsonl"), test, Task("t", ("PER", "LOC"), form="test"), "Us").files.values()
    emptied = {"gold": [], "meta": {"source": "web", "check": {"y": []}}, "notes": "", "bio": "", "where": []}
    assert json.loads(content) == record | emptied | {"entities": [[15, 21, "LOC"]]}
    assert "PER" not in Path("own.jsonl").read_text()


def test_gold_beside_a_prediction_is_not_uploaded_from_columns_either(file):
    test = read(file("test", "Token\tGold Tag\tPredicted Tag\nAda\tB-PER\tO\nOslo\tO\tO\n"), gold=True)
    write([test[0].with_spans([Span("LOC", 1, 2)])], "own.jsonl", "jsonl")
    [content] = submission(read("own.jsonl"), test, Task("t", ("PER", "LOC"), form="test"), "Us").files.values()
    assert b"PER" not in content and b"B-LOC" in content


def test_label_studio_leaves_out_skipped_tasks_and_prefers_the_ground_truth(file):
    path = CASES / "skipped/label-studio.json"
    assert [document.id for document in read(path).documents()] == ["1", "3"]
    write(read(path, blind=True), "all.jsonl", "jsonl")
    assert score("all.jsonl", path).overall == Counts(0, 0, 4)
    first, _, third = json.loads(path.read_text())
    truth = {"ground_truth": True, "result": first["annotations"][1]["result"][1:]}
    file("f.json", json.dumps([first | {"annotations": [*first["annotations"], truth]}, third | {"annotations": []}]))
    assert mentions("f.json") == ["Tarnby"]


def test_a_prodigy_span_that_was_rejected_is_left_out(file):
    spans = [{"start": 0, "end": 3, "label": "PER", "answer": "reject"}, {"start": 9, "end": 13, "label": "LOC"}]
    assert mentions(file("f", lines({"text": "Ada left Oslo", "spans": spans, "answer": "accept"}))) == ["Oslo"]


@pytest.mark.parametrize("as_columns", [False, True])
def test_parquet_with_a_struct_of_lists_and_numbered_types(file, as_columns):
    entities = [{"start": 0, "end": 3, "label": 1}, {"start": 9, "end": 13, "label": 0}]
    value = {key: [each[key] for each in entities] for key in entities[0]} if as_columns else entities
    label = {"label": {"names": ["LOC", "PER"], "_type": "ClassLabel"}}
    features = {"spans": {"feature": label, "_type": "Sequence"} if as_columns else [label]}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    table = pyarrow.Table.from_pylist([{"text": "Ada left Oslo", "spans": value}], metadata=metadata)
    pyarrow.parquet.write_table(table, "f.parquet")
    assert read("f.parquet")[0].spans == (Span("PER", 0, 1), Span("LOC", 2, 3))
    write_like(read("f.parquet"), "f.parquet", "out.parquet")
    assert pyarrow.parquet.read_table("out.parquet").to_pylist() == table.to_pylist()


def test_a_span_that_is_added_by_hand_outranks_its_own_candidate(file):
    span = {"type": "PER", "start": 0, "end": 1}
    [sentence] = read(file("f", lines({"tokens": ["Ada"], "spans": [span], "candidates": [span | {"score": 0.1}]})))
    assert probabilities(sentence) == {Span("PER", 0, 1): 1.0}


def test_a_layout_that_is_not_read_is_refused_by_name():
    with pytest.raises(Problem, match="DocRED"):
        read(CASES / "documents/docred.json")


@pytest.mark.parametrize(
    "content",
    [
        "doc\tstart\tend\tlabel\na\t0\t3\tX\na\t4\t8\tX\n\na\t9\t13\tX\n",
        "#doc\tstart\tend\tlabel\na\t0\t3\tX\na\t4\t8\tX\na\t9\t13\tX\n",
        "\ufeffid;text;start;end;label\r\n"
        + "".join(f"1;Ada left Oslo now;{at};X\r\n" for at in ("0;3", "4;8", "9;13")),
        "text,annotation\nAda left Oslo now,\"{'entities': [(0, 3, 'X'), (4, 8, 'X'), (9, 13, 'X')]}\"\n",
        lines(
            {"text": "Ada left Oslo now", "tokens": ["Ada", "left", "Oslo", "now"], "spans": [[0, 3], [4, 8], [9, 13]]}
        ),
    ],
)
def test_offsets_as_people_save_them(file, content):
    file("texts/a.txt", "Ada left Oslo now")
    assert mentions(file("f", content.encode()), texts=["texts"]) == ["Ada", "left", "Oslo"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,sentence,tags\n1,Ada left Oslo now,B-PER O B-LOC O\n", "has tags in 'tags' as one text"),
        ("doc\trelation\thead_span\ttail_span\na\tleft\t0-3\t9-13\n", "has labels but no texts"),
    ],
)
def test_labels_that_are_not_read_are_not_taken_for_none(file, content, message):
    with pytest.raises(Problem, match=message):
        read(file("f.csv", content))
