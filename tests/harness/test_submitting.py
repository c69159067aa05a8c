import json
import zipfile
from pathlib import Path

import pytest

from scorer import load_task

ROW = "{} O O O O O O O O O O O O O {} O O O O O O O\n".format
GOOD = ROW("a", "B-ORG") + ROW("b", "O")


@pytest.fixture(autouse=True)
def blind(file):
    file("test.txt", ROW("a", "O") + ROW("b", "O"))
    file("harness.toml", "test = 'test.txt'\nteam = 'T'\n")


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        (ROW("a", "B-ORG") + ROW("B", "O"), "", "p.txt:2: the token 'B' differs from 'b' at test.txt:2"),
        (ROW("a", "B-ORG"), "", "has 1 tokens, but 2"),
        (ROW("a", "O") + ROW("b", "O"), "", "has no entities"),
        (ROW("a", "B-ORGS") + ROW("b", "O"), "", "p.txt:1: ORGS is not a type"),
        (ROW("a", "B-GPE") + ROW("b", "O"), "", "tag column 14 holds GPE"),
        (GOOD.replace(" O\n", "\n"), "", "has 20 tag columns, but adaptner takes 21"),
        (GOOD, "--team 'My Team'", "is not one word"),
    ],
)
def test_what_the_rules_reject_is_never_packed(harness, file, text, flags, message):
    file("p.txt", text)
    assert message in harness(f"submit p.txt {flags}", 1).stderr
    assert flags or message in harness("validate p.txt", 1).stderr
    assert not Path("submissions").exists()


def test_submit_mends_what_validate_warns_of(harness, file):
    file("p.txt", "\ufeff" + GOOD.replace("B-", "I-").replace(" ", "\t").replace("\n", "\r\n"))
    warnings = harness("validate p.txt").stderr
    assert all(part in warnings for part in ("p.txt:1: I-ORG opens", "byte-order mark", "single spaces", "line ends"))
    harness("submit p.txt -o up.zip")
    assert zipfile.ZipFile("up.zip").read("T_pred_adaptner.txt").decode() == GOOD
    assert harness("validate up.zip").stderr == ""
    assert "--force" in harness("submit p.txt -o up.zip", 1).stderr
    harness("submit p.txt -o up.zip --force")


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"folder/T_pred_x.txt": GOOD}, "one file and no folder"),
        ({"T_pred_x.txt": GOOD, "__MACOSX/._T_pred_x.txt": ""}, "one file and no folder"),
        ({"prediction.txt": GOOD}, "lacks _pred_"),
        ({"T_pred_x.txt": GOOD.replace("\n", "\r\n")}, "other line ends"),
        ({"T_pred_x.txt": "a B-ORG\nb O\n"}, "has the flat form"),
    ],
)
def test_a_zip_is_held_to_the_letter(harness, members, message):
    with zipfile.ZipFile("up.zip", "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    assert message in harness("validate up.zip", 1).stderr


def test_an_edited_prediction_loses_its_origin(harness, file):
    harness(f"ensemble {file('a', GOOD)} {file('b', GOOD)}")
    file("submissions/ensemble.txt", ROW("a", "O") + ROW("b", "B-ORG"))
    harness("submit ensemble -o up.zip")
    assert json.loads(Path("up.record.json").read_text())["without_lineage"] == ["submissions/ensemble.txt"]


def test_convert_mends_the_order_and_counts_what_a_form_cannot_hold(harness, file, nested):
    file("p.txt", "a B-ORG" + " O" * 20 + "\nb" + " O" * 21)
    assert harness("convert p.txt --to columns -o -").stdout == GOOD
    for form, dropped in (("stacked", 0), ("jsonl", 0), ("columns", 1), ("flat", 5)):
        notes = harness(f"convert {nested} --to {form} -o out").stderr
        assert f"cannot hold them: {dropped}." in notes if dropped else notes == "Wrote out.\n"


@pytest.mark.parametrize("stray", ["Art copy.txt", "notes.txt"])
@pytest.mark.parametrize("command", ["submit", "validate"])
def test_a_stray_file_in_the_test_folder_is_never_packed(harness, file, stray, command):
    domains = load_task("adaptner").domains if stray == "notes.txt" else ["Art", "Law"]
    for name in domains:
        file(f"test/{name}.txt", ROW(name, "B-ORG"))
    file(f"test/{stray}", ROW("Art", "B-ORG"))
    harness("convert test --to columns -o p.txt")
    assert f"test/{stray}: " in harness(f"{command} p.txt --against test", 1).stderr


@pytest.mark.parametrize("command", ["score p g", "compare p --gold g", "agree p g", "ensemble p g", "errors p g"])
@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a O\nb B-per\n", "p:2: the type per is spelled PER in g"),
        ("a O\nb B-PER\u200f\n", r"p:2: 'B-PER\u200f' holds an invisible right-to-left mark"),
        ('{"tokens": ["a", "b"], "spans": [{"type": "PER\u200e", "start": 1, "end": 2}]}', "left-to-right mark"),
    ],
)
def test_a_type_that_only_looks_right_is_named(harness, file, command, content, message):
    file("p", content)
    file("g", "a O\nb B-PER\n")
    assert message in harness(command, 1).stderr
