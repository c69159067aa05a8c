"""The test set's labels and a dev that was trained on are found by content."""

import json
import shutil
from pathlib import Path

import pytest

from scorer import Problem, read, write


def record(project, name):
    return json.loads(project.submit(name, force=True).record.read_text())


@pytest.mark.parametrize(
    "line",
    [
        "train --system flat --train gold/Art.txt",
        "train --system flat --train train.txt --train copy.jsonl",
        "train --system flat --train joined.txt",
        "train --system flat --dev copy.jsonl",
        "train --system flat --dev gold",
    ],
)
def test_the_test_sets_labels_need_a_flag_and_the_record_says_so(project, harness, line):
    write(read("gold"), "copy.jsonl", "jsonl")
    write([*read("train.txt"), *read("gold/Art.txt")], "joined.txt", "stacked")
    assert "--allow-test-labels" in harness(line, 1).stderr
    assert not Path("runs/flat").exists()
    shown = harness(f"{line} --allow-test-labels").stdout
    assert ("test F1" in shown) == ("--dev" in line)
    harness("predict --run flat")
    for name in ("copy.jsonl", "joined.txt"):
        Path(name).unlink()
    assert record(project, "flat")["used_test_labels"] is True
    assert "test set's labels" in project.status().runs[0].why


def test_tuning_on_the_test_set(week, harness):
    assert record(week, "ensemble")["used_test_labels"] is False
    assert "--allow-test-labels" in harness("tune crf globalpointer sigmoid --gold gold", 1).stderr
    shown = harness("tune crf globalpointer sigmoid --gold gold --allow-test-labels").stdout
    assert "On the test set" in shown and "On dev" not in shown
    shutil.copy("merge.toml", "shared.toml")
    harness("ensemble crf globalpointer sigmoid --merge shared.toml")
    assert record(week, "ensemble")["used_test_labels"] is True


@pytest.mark.parametrize(
    "line", ["run", "knn --run flat --train gold", "knn --run flat --dev gold", "holdout --system flat --train gold"]
)
def test_every_other_way_to_the_test_set_is_closed(project, harness, file, line):
    harness("train --system flat --epochs 1")
    if line == "run":
        file("harness.toml", Path("harness.toml").read_text().replace("dev = 'dev'", "dev = 'gold'"))
    assert "--allow-test-labels" in harness(line, 1).stderr
    assert [run.name for run in project.status().runs] == ["flat"]


def test_a_leak_is_inherited_through_an_encoder(project, harness):
    harness("train --system flat --train gold --allow-test-labels --epochs 1")
    shutil.rmtree("gold")
    assert "encoder's train" in harness("train --system crf --encoder runs/flat", 1).stderr


def test_a_test_set_that_comes_after_the_training_is_checked_at_packing(project, harness):
    Path("blind").rename("later")
    harness("train --system crf --train gold")
    shutil.rmtree("gold")
    Path("later").rename("blind")
    harness("predict --run crf")
    assert "runs/crf has read it as train" in harness("submit crf", 1).stderr
    assert not list(Path("submissions").glob("*.zip"))
    assert "read the test set's labels" in harness("submit crf --allow-test-labels").stderr
    assert json.loads(Path("submissions/Team_pred_crf.record.json").read_text())["used_test_labels"] is True


@pytest.mark.parametrize("line", ["run --fast", "train --system hybrid --reuse"])
def test_a_run_that_was_trained_while_the_test_set_was_unreadable_is_refused_once_it_is_back(
    project, harness, file, line
):
    file("harness.toml", Path("harness.toml").read_text().replace("'train.txt'", "'gold'"))
    broken = file("blind/Broken.txt", b"\xff\xfe\xfd")
    harness("train --system hybrid")
    broken.unlink()
    assert "--allow-test-labels" in harness(line, 1).stderr and not list(Path().glob("submissions/*"))
    harness(f"{line} --allow-test-labels")


def test_a_few_repeated_sentences_are_counted_and_not_refused(project, harness):
    write([*read("train.txt"), read("gold")[3], read("dev")[3]], "more.txt", "stacked")
    result = harness("train --system crf --train more.txt")
    assert "shares 1 of its sentences with the test set" in result.stderr and "dev F1" in result.stdout
    harness("predict --run crf")
    packed = record(project, "crf")
    assert (packed["used_test_labels"], packed["read"][0]["test_sentences"]) == (False, 1)


@pytest.mark.parametrize(
    "flags", ["--dev train.txt", "--dev copy.jsonl", "--train dev/Sport.txt", "--encoder runs/first"]
)
def test_dev_that_is_trained_on_is_no_dev(project, harness, flags):
    write(read("train.txt"), "copy.jsonl", "jsonl")
    project.train("flat", name="first", train="dev", epochs=1)
    assert "epoch 2 of 2, no dev" in harness(f"train --system crf --epochs 2 {flags}").stdout
    assert [(run.dev_f1, run.state) for run in project.status().runs] == [(None, "current")] * 2


def test_a_merge_is_not_tuned_on_what_a_member_learnt_even_if_that_file_is_gone(week, harness):
    shutil.copytree("dev", "extra")
    week.train("crf", name="final", train=["train.txt", "extra"], epochs=3)
    shutil.rmtree("extra")
    week.predict("final", "dev")
    with pytest.raises(Problem, match="runs/final has learnt it"):
        week.tune("final.dev", "sigmoid.dev")
    assert "flatters" in harness("score final.dev dev").stderr


def test_holdout_chooses_no_epoch_on_a_dev_without_domains(project):
    def devs(dev):
        project.holdout("flat", train="dev", dev=dev, epochs=1, force=True)
        return [json.loads(path.read_text())["dev"] for path in sorted(Path("runs").glob("*/[!.]*/manifest.json"))]

    assert devs("train.txt") == [None, None]
    write(read("train.txt")[:3], "parts/Art.txt", "stacked")
    write(read("train.txt")[3:], "parts/Sport.txt", "stacked")
    assert [dev["sentences"] for dev in devs("parts")] == [5, 3]


def test_held_out_predictions_tune_a_merge_for_the_full_runs(week):
    write(read("train.txt"), "parts/Art.txt", "stacked")
    write(read("dev"), "parts/Sport.txt", "stacked")
    for system in ("crf", "sigmoid"):
        week.holdout(system, train="parts")
    merge = week.tune("crf.holdout", "sigmoid.holdout")
    assert week.tune("crf.holdout", "sigmoid.holdout", gold="parts").merged == merge.merged
    first = week.ensemble("sigmoid", "crf", merge=merge, output="merged.jsonl").path.read_bytes()
    assert week.ensemble("crf", "sigmoid", merge=merge, output="merged.jsonl").path.read_bytes() == first
    with pytest.raises(Problem, match="system was sigmoid and is now globalpointer"):
        week.ensemble("crf", "globalpointer", merge=merge)


def test_the_record_has_everything_that_a_result_has_read(week, file):
    week.train("crf", name="student", self_train="sigmoid", epochs=1)
    week.train("flat", encoder="runs/student")
    other = file("other.txt", "عمان B-GPE\nجيد O\n")
    week.knn("flat", train=["train.txt", other])
    file("train.txt", Path("train.txt").read_text("utf-8") + "\nبيروت B-GPE\n")

    def readings():
        packed = record(week, week.predict("flat"))
        assert (packed["read_test_text"], packed["used_test_labels"]) == (True, False)
        return {(read["role"], read["path"], read["sentences"]) for read in packed["read"]}

    found = readings()
    assert {("train", "train.txt", 8), ("knn", "other.txt", 1), ("encoder's dev", "dev", 8)} <= found
    assert ("encoder's self-training", "submissions/sigmoid.jsonl") in {row[:2] for row in found}
    week.knn("flat")
    assert {("train", "train.txt", 8), ("knn", "train.txt", 9)} <= readings()


def test_the_test_sets_gold_is_no_teacher(project, harness, file):
    file("harness.toml", Path("harness.toml").read_text().replace("'blind'", "'gold'"))
    write(read("gold"), "teacher.jsonl", "jsonl")
    assert "--allow-test-labels" in harness("train --system flat --self-train teacher.jsonl", 1).stderr
