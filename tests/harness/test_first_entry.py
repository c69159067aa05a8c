"""The slips of somebody who enters a first task, and what the harness then says."""

import json
import logging
import shlex
from pathlib import Path

import pytest

from harness import Project
from scorer import Problem, read
from systems.runs.step import Input, Step, changes
from tests.harness.test_relation_layouts import lay_out_tables

ENTITIES = [f"{split}-ent.tsv" for split in ("train", "dev", "test")]


def append(name, text):
    Path(name).write_text(Path(name).read_text() + text)


def change(name, old, new):
    assert old in Path(name).read_text()
    Path(name).write_text(Path(name).read_text().replace(old, new))


@pytest.fixture
def tables(file):
    """A task of tables, whose gold relations of the test set can stand for a prediction."""
    Project().init(**lay_out_tables(file, "offsets"), entities=ENTITIES)
    return Project()


@pytest.mark.parametrize(
    ("old", "new", "why"),
    [
        ("file_marker =", 'file_name = "answers.tsv"\nfile_marker =', "file_name was not set and is now answers.tsv"),
        ("file_marker =", "last_label_only = true\nfile_marker =", "last_label_only was False and is now True"),
        (
            '[layouts.upload]\ncontainer = "table"\nsuffix = ".tsv"',
            '[layouts.upload]\ncontainer = "table"\nsuffix = ".txt"',
            "layouts.upload.suffix was .tsv and is now .txt",
        ),
    ],
)
def test_a_zip_is_stale_once_the_rules_of_the_upload_change(tables, harness, old, new, why):
    tables.submit("test-rel.tsv")
    append("task.toml", '\n[metric]\naverage = "macro"\n')
    assert [row.state for row in Project().status().zips] == ["current"]
    change("task.toml", old, new)
    [row] = Project().status().zips
    assert row.state == "stale" and why in row.why
    harness(shlex.join(shlex.split(row.refresh)[1:]))
    assert [row.state for row in Project().status().zips] == ["current"]
    Project().validate(row.path)


def test_a_zip_that_has_no_record_of_the_rules_stays_current(tables):
    packed = tables.submit("test-rel.tsv")
    record = json.loads(packed.record.read_text())
    del record["rules"]
    packed.record.write_text(json.dumps(record))
    assert [row.state for row in Project().status().zips] == ["current"]


@pytest.mark.parametrize("row", ["Total\t\t\t12", "\t\t\t12", "12 entities"])
def test_a_row_of_totals_is_named_with_its_line(tables, row):
    append("train-ent.tsv", row + "\n")
    line = len(Path("train-ent.tsv").read_text().splitlines())
    with pytest.raises(Problem, match=f"train-ent.tsv:{line}: .* If this last row holds totals"):
        Project().inspect()


def test_an_unknown_id_in_another_row_is_not_taken_for_totals(tables):
    change("train-ent.tsv", "span\n", "span\nnobody\tPER\tOrla\t0-4\n")
    with pytest.raises(Problem, match=r"train-ent.tsv:2: names the document 'nobody'.* Use the ids of one split"):
        Project().inspect()


def test_documents_that_a_table_of_relations_lacks_are_counted(file, caplog):
    caplog.set_level(logging.INFO)
    Project().init(**lay_out_tables(file, "offsets"), entities=ENTITIES)
    counted = [message for message in caplog.messages if "count as having no relations" in message]
    assert counted and all(each.startswith("dev-rel.tsv") and "relations: 1 of 2" in each for each in counted)


def test_json_lines_under_the_ending_of_an_upload_get_a_warning_and_are_found_by_name(tables, harness, file):
    file("copy.tsv", Path("test-rel.tsv").read_text())
    assert "do not upload" not in harness("ensemble test-rel.tsv copy.tsv").output
    assert "do not upload" in harness("ensemble test-rel.tsv copy.tsv -o submissions/final.tsv").output
    assert tables.score(tables.submit("final"), "test-rel.tsv").value == 1
    harness("ensemble test-rel.tsv copy.tsv -o submissions/final.out")
    with pytest.raises(Problem, match=r"could mean submissions/final\.out or submissions/final\.tsv"):
        tables.submit("final")


def test_the_table_that_submit_proposes_for_another_tools_labels_works(tables, file):
    file("theirs.tsv", Path("test-rel.tsv").read_text().replace("founded", "set_up"))
    with pytest.raises(Problem, match=r'set_up is not a relation.* under \[files."theirs.tsv"\] in harness.toml'):
        tables.submit("theirs.tsv")
    append("harness.toml", '[files."theirs.tsv"]\nrename = { set_up = "founded" }\n')
    assert Project().score(Project().submit("theirs.tsv"), "test-rel.tsv").value == 1


def test_a_file_that_needs_its_texts_or_its_task_says_how_to_give_them(file):
    lay_out_tables(file, "offsets")
    with pytest.raises(Problem, match=r'texts = "FOLDER" in harness\.toml'):
        Project().convert("train-ent.tsv", to="jsonl", output="train.jsonl")
    file("harness.toml", 'texts = "texts"\n')
    assert read(Project().convert("train-ent.tsv", to="jsonl", output="train.jsonl")).types == {"LOC", "ORG", "PER"}
    file("blind.json", json.dumps({"1": {"title": "Mice eat.", "abstract": "They do.", "year": "2020"}}))
    with pytest.raises(Problem, match="Give the task that declares its layout"):
        read("blind.json", blind=True)


def test_a_new_task_file_says_what_it_ranks_by(tables):
    assert "# The score is micro-F1" in Path("task.toml").read_text()


def test_an_input_that_comes_or_goes_is_described_in_a_whole_sentence():
    without, having = Step("train"), Step("train", inputs=[Input("table in harness.toml of", "news.txt")])
    assert changes(without, having)[0].why == "the table in harness.toml of news.txt is new"
    assert changes(having, without)[0].why == "the table in harness.toml of news.txt is no longer used"


def test_errors_spells_out_a_class_in_its_tables_and_keeps_its_key_in_json(harness, file):
    file("gold.txt", "Ada B-PER\nVenn O\n\nTarnby B-LOC\n")
    file("guess.txt", "Ada B-LOC\nVenn I-LOC\n\nTarnby B-LOC\n")
    shown = harness("errors guess.txt gold.txt").stdout
    assert shown.count("wrong type and boundary") == 2 and "both" not in shown
    assert json.loads(harness("errors guess.txt gold.txt --format json").stdout)["classes"]["both"] == {
        "fp": 1,
        "fn": 1,
    }


def test_inspect_names_a_place_once(file):
    marked = {"text": "Ada met Ada and Ada", "entities": [[0, 3, "PER"], [8, 11, "PER"]]}
    file("train.jsonl", json.dumps(marked) + "\n")
    [case] = Project().inspect("train.jsonl").inconsistent
    assert [(one.count, one.places) for one in case.labellings] == [(2, ["train.jsonl:1"]), (1, ["train.jsonl:1"])]
