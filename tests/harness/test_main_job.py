import hashlib
import json
import zipfile
from pathlib import Path

import pytest

from harness.project.lineage.inputs import RUN, behind
from harness.project.lineage.notes import describe
from scorer import read


def test_from_training_to_the_zip(project, harness):
    for system in ("crf", "globalpointer", "sigmoid"):
        harness(f"train --system {system}")
        harness(f"predict --system {system}")
    harness("ensemble crf globalpointer sigmoid --min-votes 2")
    result = json.loads(harness("score ensemble gold --format json").stdout)
    assert result["overall"]["f1"] > 0.9
    assert list(result["by_domain"]) == ["Art", "Sport"]
    assert list(result["overall"]) == ["tp", "fp", "fn", "precision", "recall", "f1"]

    packed = Path(harness("submit ensemble").stdout.strip())
    assert "is valid" in harness(f"validate {packed}").stdout
    with zipfile.ZipFile(packed) as archive:
        assert archive.namelist() == ["Team_pred_adaptner.txt"]
        rows = archive.read("Team_pred_adaptner.txt").split(b"\r\n")
    blind = b"\r\n".join(Path(f"blind/{name}.txt").read_bytes() for name in ("Art", "Sport")).split(b"\r\n")
    assert [(row.split(b" ")[0], row.count(b" ")) for row in rows] == [
        (row.split(b" ")[0], row.count(b" ")) for row in blind
    ]

    record = json.loads(packed.with_suffix(".record.json").read_text())
    assert record["zip"]["sha256"] == hashlib.sha256(packed.read_bytes()).hexdigest()
    assert record["entities_by_domain"] == {name: c["tp"] + c["fp"] for name, c in result["by_domain"].items()}
    step = record["prediction"]["step"]
    assert step["arguments"]["min_votes"] == 2
    assert [member["step"]["inputs"][0]["content"]["system"] for member in step["inputs"]] == [
        "crf",
        "globalpointer",
        "sigmoid",
    ]


def test_the_final_fit_has_no_dev(project, harness, nested):
    assert "epoch 2 of 2, no dev" in harness(f"train --system crf --train {nested} --train dev --epochs 2").stdout
    assert "no dev" in harness("train --system crf --name other --no-dev --epochs 1").stdout
    assert len(json.loads(Path("runs/crf/manifest.json").read_text())["train"]) == 2


def test_flags_override_a_member_which_overrides_its_recipe(project, harness, file, encoder):
    member = f"[members.mine]\nrecipe = 'namaa-sigmoid'\nencoder = '{encoder}'\nseed = 5\nepochs = 9\n"
    file("harness.toml", Path("harness.toml").read_text() + member)
    harness("train --name mine --epochs 1")
    manifest = json.loads(Path("runs/mine/manifest.json").read_text())
    assert manifest["system"] == "sigmoid"
    assert [manifest["settings"][key] for key in ("epochs", "seed", "batch_size")] == [1, 5, 32]


def test_several_seeds_in_one_go(project, harness):
    assert "±" in harness("train --system flat --seeds 1,2 --epochs 2").stdout
    assert harness("train --system flat --seeds 1,2,3 --epochs 2").stderr.count("is trained already") == 2


def test_self_training_learns_the_predicted_text_and_is_recorded(project, harness, file):
    file("submissions/theirs.txt", "zzz B-MONEY\n\n" * 6 + "qqq O\n")
    file("new.txt", "zzz B-MONEY\n")
    assert "on 6 of the 7 sentences" in harness("train --system crf --no-dev --self-train theirs").stderr
    manifest = json.loads(Path("runs/crf/manifest.json").read_text())
    assert (len(manifest["train"]), manifest["self_training"]["path"]) == (1, "submissions/theirs.txt")
    harness("predict new.txt --run crf")
    assert json.loads(harness("score crf.new new.txt --format json").stdout)["overall"]["f1"] == 1
    assert (
        "the self-training data submissions/theirs.txt is no longer used"
        in harness("train --system crf --no-dev --reuse", 1).stderr
    )
    assert "no sentence with confident" in harness("train --system crf --self-train blind", 1).stderr
    file("odd.txt", "zzz B-PLANET\n")
    assert "odd.txt:1" in harness("train --system crf --self-train odd.txt", 1).stderr


def test_subtypes_are_trained_written_voted_and_scored(project, harness, fine):
    for system in ("softmax", "joint"):
        harness(f"train --system {system} --task wojood-fine --train {fine} --no-dev --epochs 25 --set batch_size=8")
        harness(f"predict --system {system} {fine} -o {system}.txt")
    harness("ensemble softmax.txt joint.txt -o vote.txt")
    assert " B-GPE B-TOWN\n" in Path("vote.txt").read_text("utf-8")
    assert json.loads(harness(f"score vote.txt {fine} --format json").stdout)["by_type"]["TOWN"]["tp"] > 0
    assert "missing subtype" in harness(f"errors vote.txt {fine}").stdout


def test_where_predictions_go(project, harness, file):
    harness("train --system crf")
    harness("predict --run runs/crf gold")
    assert sorted(path.name for path in Path("submissions").glob("[!.]*")) == ["crf.gold.jsonl", "crf.gold.txt"]
    assert [set(s.spans) for s in read("submissions/crf.gold.jsonl")] == [
        set(s.spans) for s in read("submissions/crf.gold.txt")
    ]
    assert harness("predict --system crf gold -o -").stdout == Path("submissions/crf.gold.txt").read_text("utf-8")
    assert "would change the input" in harness("predict --system crf -o blind/new.txt", 1).stderr
    file("mine.jsonl", "precious")
    harness("predict --system crf -o mine.txt")
    assert Path("mine.jsonl").read_text() == "precious"

    text = "وصل  أحمد خليل إلى بيروت يوم الأحد."
    tagged = json.loads(harness("predict --system crf -", stdin=f"{text}\n").stdout)
    assert [text[span["start_char"] : span["end_char"]] for span in tagged["spans"]] == ["أحمد خليل", "بيروت", "الأحد"]
    harness(f"predict --system crf {file('news.txt', text)}")
    assert read("submissions/crf.news.jsonl").sentences[0].text == text


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("predict --system crf", "runs/crf: is not a trained run"),
        ("train --system cfr", "cfr is not a system"),
        ("train --system crf --dev blind", "blind: has no entities"),
        ("train --system crf --encoder no/such", "no/such: could not be downloaded"),
        (
            "train --system crf --train odd.txt",
            "odd.txt:1: PERSON is not a type of the task adaptner. Did you mean PERS?",
        ),
        ("train --system crf --set epoch=3", "Did you mean epochs?"),
        ("train --system crf --epochs 0", "Expected `int` >= 1 - at `epochs`"),
        ("train --system crf --name ../x", "cannot name a run"),
        ("score nothing gold", "neither is submissions/nothing.txt"),
        ("convert odd.txt --to jsonl -o ./odd.txt", "would change the input"),
        ("demo .", "holds files of yours"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(project, harness, file, line, message):
    file("odd.txt", "a B-PERSON\n")
    assert message in harness(line, 1).stderr
    assert not [*Path().glob("runs/[!.]*"), *Path().glob("submissions/*")]


def test_run_goes_to_the_zip_and_skips_what_is_done(project, harness, file):
    first = harness("run").stdout
    assert first.count("$ harness predict") == 6
    assert "is valid" in first
    assert json.loads(harness("score ensemble gold --format json").stdout)["overall"]["f1"] > 0.9
    again = harness("run")
    assert "$ harness predict" not in again.stdout and "$ harness submit" not in again.stdout
    assert again.stderr.count("is trained already") == 3
    file("blind/Web.txt", "نابلس\r\n")
    assert harness("run").stdout.count("$ harness predict") == 3
    assert len(list(Path("submissions").glob("*.zip"))) == 2


def test_fast_trains_one_member_which_the_whole_recipe_then_uses(project, harness):
    fast = project.run(fast=True)
    assert [run.folder.name for run in fast.members] == ["hybrid"]
    assert project.score(fast, "gold").overall.f1 > 0.9
    record = json.loads(fast.record.read_text())
    assert (record["compared_test_sentences"], record["read_test_text"]) == (True, False)
    assert not json.loads(project.submit("hybrid").record.read_text())["compared_test_sentences"]
    assert harness("run").stdout.count("$ harness train") == 2
    assert "goes with neither" in harness("run --fast --vote", 2).stderr


def test_where_entities_have_capitals_run_lowercases_for_two_members(harness, file, encoder):
    def members(line):
        harness(line)
        manifests = [run.content for run in behind(describe(Path("submissions/ensemble.txt")).step, RUN)]
        return [(manifest["system"], manifest["settings"]["lowercase"]) for manifest in manifests]

    for name in ("train", "dev", "test"):
        file(name, f"{name} O\nOslo B-GPE\n\n{name} O\nmet O\nAda B-PERS\n\n" * 5)
    paths = f"task = 'auto'\ntrain = 'train'\ndev = 'dev'\ntest = 'test'\nencoder = '{encoder}'\nteam = 'T'\n"
    config = f"{paths}[training]\nepochs = 3\nbatch_size = 1\nlearning_rate = 1e-2\nhead_learning_rate = 3e-2\n"
    file("harness.toml", config)
    assert members("run") == [("crf", 0.3), ("globalpointer", 0), ("sigmoid", 0.3)]
    assert members("run --fast") == [("crf", 0.3)]
    assert members("run --vote") == [("crf", 0), ("globalpointer", 0), ("sigmoid", 0)]
    file("harness.toml", config + "lowercase = 0\n")
    assert members("run") == [("crf", 0), ("globalpointer", 0), ("sigmoid", 0)]
    file("harness.toml", config + "[members.crf]\n[members.mine]\nsystem = 'softmax'\nlowercase = 0.5\n")
    assert members("run") == [("crf", 0), ("softmax", 0.5)]


def test_holdout_never_shows_a_run_its_own_domain(project, harness, nested):
    result = json.loads(harness("holdout --system sigmoid --train dev --dev dev --format json").stdout)
    assert list(result["by_domain"]) == ["Art", "Sport"]
    assert result["by_type"]["MONEY"]["tp"] == 0  # only Sport has one
    art = json.loads(Path("runs/sigmoid.holdout/1-Art/manifest.json").read_text())
    assert (art["train"][0]["sentences"], art["dev"]) == (5, None)
    assert json.loads(harness("score sigmoid.holdout dev --format json").stdout) == result
    assert "needs a domain" in harness(f"holdout --system sigmoid --train {nested}", 1).stderr


def test_the_demo_runs_with_a_local_encoder(harness, encoder, monkeypatch):
    monkeypatch.setattr("systems.training.optimiser.SMALL_RATE", 1e-2)  # a random encoder has everything to learn
    shown = harness(f"demo --encoder {encoder} --epochs 6").stdout
    assert all(part in shown for part in ("model-labelled", "$ harness train --system crf", "History", "is valid"))
