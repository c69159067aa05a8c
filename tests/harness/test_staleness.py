"""Retraining, renaming, copying and editing never get an old or a wrong prediction into a zip."""

import json
import shlex
import shutil
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest
from safetensors.torch import load_file, save_file

from harness import Project
from scorer import Counts, Problem, Sentence, Span, read, score, write
from scorer.merge import tuning

MEMBERS = "crf globalpointer sigmoid"
MERGE = "--merge submissions/merge.toml"


def spans(path):
    return [set(sentence.spans) for sentence in read(path)]


def steps(harness, line="run"):
    return [row.split()[2] for row in harness(line).stdout.splitlines() if row.startswith("$ ")]


def states(project):
    status = project.status()
    files = {Path(row.path).name: row.state for row in status.predictions + status.merges + status.zips}
    return {row.name: row.state for row in status.runs} | files


def edit(path, old, new):
    assert old in Path(path).read_text("utf-8")
    Path(path).write_bytes(Path(path).read_bytes().replace(old.encode(), new.encode()))


@pytest.mark.parametrize(
    "line",
    [
        f"ensemble {MEMBERS}",
        f"ensemble {MEMBERS} {MERGE}",
        "submit crf",
        "submit ensemble",
        "submit vote",
        "submit converted.txt",
        "tune crf.dev globalpointer.dev sigmoid.dev",
        "train --system flat --epochs 1 --self-train crf",
    ],
)
def test_a_retrained_runs_prediction_is_refused_with_the_commands_that_refresh_it(week, harness, line):
    harness(f"ensemble {MEMBERS} -o submissions/vote.txt")
    harness("convert crf --to stacked -o converted.txt")
    harness("train --system crf --force --seed 2")
    refusal = harness(line, 1).stderr
    assert "is stale" in refusal and "runs/crf has changed" in refusal
    for command in refusal.partition("Refresh it with: ")[2].split(" && "):
        harness(shlex.join(shlex.split(command)[1:]))
    harness(line)


def test_a_vote_whose_member_was_predicted_again_is_refused(week, harness):
    week.ensemble("crf", "sigmoid")
    week.train("crf", force=True, epochs=1)
    week.predict("crf")
    assert "submissions/crf.txt has changed since" in harness("submit ensemble", 1).stderr


def test_the_same_training_again_changes_nothing(week):
    week.train("crf", force=True)
    assert set(states(week).values()) == {"current"}


@pytest.mark.parametrize(
    "command", ["score crf gold", "compare crf sigmoid --gold gold", "errors crf gold", "agree crf gold"]
)
def test_analysis_marks_a_stale_prediction_in_every_format(week, harness, command):
    assert "stale" not in json.loads(harness(f"{command} --format json").stdout)
    week.train("crf", force=True, epochs=1)
    assert list(json.loads(harness(f"{command} --format json").stdout)["stale"]) == ["crf"]
    for form in ("table", "csv", "markdown", "latex"):
        assert "runs/crf has changed" in harness(f"{command} --format {form}").stdout


def test_the_report_marks_it_too(week):
    week.train("crf", force=True, epochs=1)
    assert "<bdi>crf</bdi> is stale" in week.report("crf", "sigmoid", gold="gold").read_text("utf-8")


def test_an_intact_run_predicts_whatever_has_changed_or_gone(week, harness):
    before = spans("submissions/crf.txt")
    edit("harness.toml", "epochs = 12", "epochs = 2")
    Path("train.txt").unlink()
    assert spans(week.predict("crf")) == before
    harness("submit crf")
    shutil.rmtree("runs")
    harness("submit ensemble")


@pytest.mark.parametrize(
    ("change", "stale", "trained", "predicted"),
    [
        (lambda: None, set(), 0, 0),
        (lambda: edit("train.txt", "\n", "\r\n"), set(), 0, 0),
        (lambda: Path("train.txt").unlink(), set(), 0, 0),
        (lambda: edit("harness.toml", "epochs = 12", "epochs = 12\ngradient_accumulation = 2"), set(), 0, 0),
        (lambda: edit("harness.toml", "'blind'", "'gold'"), set(), 0, 0),
        (lambda: Path("submissions/crf.dev.txt").unlink(), set(), 0, 1),
        (lambda: edit("blind/Art.txt", "نابلس", "عمان"), {"crf.txt", "sigmoid.jsonl"}, 0, 3),
        (lambda: edit("harness.toml", "epochs = 12", "epochs = 11"), {"crf", "sigmoid"}, 3, 6),
        (lambda: edit("train.txt", "نعم", "جدا"), {"crf", "sigmoid"}, 3, 6),
        (
            lambda: edit(
                "harness.toml", "[training]", "[members]\ncrf.seed = 2\nglobalpointer = {}\nsigmoid = {}\n[training]"
            ),
            {"crf"},
            1,
            2,
        ),
    ],
)
def test_status_and_run_agree_on_exactly_what_is_stale(week, harness, change, stale, trained, predicted):
    change()
    found = {name for name, state in states(week).items() if state != "current"}
    assert found >= stale and bool(found) == bool(stale) and ("sigmoid" in found) == (trained == 3)
    taken = steps(harness)
    assert (taken.count("train"), taken.count("predict")) == (trained, predicted)
    assert {state for name, state in states(week).items() if not name.endswith(".zip")} == {"current"}
    assert steps(harness) == ["validate"]


def test_a_mistyped_training_file_is_not_taken_for_one_that_is_gone(week, harness):
    edit("harness.toml", "train.txt", "trian.txt")
    assert "trian.txt: does not exist" in harness("run", 1).stderr


def test_run_keeps_a_member_that_was_trained_with_flags_of_its_own(week, harness):
    mine = week.train("crf", force=True, seed=2).manifest.model
    assert "seed was 2 and is now 1" in harness("run").stderr
    assert week.run().members[0].manifest.model == mine


def test_copies_without_their_notes_are_never_packed_for_a_retrained_run(week, harness):
    for note in Path("submissions").glob(".*"):
        note.unlink()
    old = Path("submissions/crf.jsonl").read_bytes()
    shutil.copytree(".", "../" + Path.cwd().name + "-same")
    assert Project("../" + Path.cwd().name + "-same").run().path.is_file()
    week.train("crf", force=True, seed=2)
    assert "submissions/crf." in harness("run", 1).stderr.splitlines()[-1]
    assert Path("submissions/crf.jsonl").read_bytes() == old


def test_a_lossy_or_inexact_file_is_predicted_again(week, harness):
    whole = Path("submissions/crf.txt").read_bytes()
    harness("predict --run crf --to flat")
    assert steps(harness, "run --vote").count("predict") == 1
    assert Path("submissions/crf.txt").read_bytes() == whole


def test_a_name_means_one_prediction(week, harness):
    week.train("crf", force=True, epochs=1)
    harness("predict --run crf --to jsonl")
    assert week.score("crf", "gold") == week.score("submissions/crf.jsonl", "gold")
    assert week.score("crf", "gold").overall != week.score("submissions/crf.txt", "gold").overall
    shutil.copy("submissions/crf.jsonl", "submissions/theirs.jsonl")
    shutil.copy("submissions/sigmoid.txt", "submissions/theirs.txt")
    assert "could mean" in harness("score theirs gold", 1).stderr


def test_an_edit_is_used_or_stops_the_command_and_is_never_lost(week, harness):
    edit("submissions/crf.txt", "B-DATE", "O")
    edited = Path("submissions/crf.txt").read_bytes()
    assert week.score("crf", "gold").by_type["DATE"].tp == 0
    assert "DATE" not in read(week.submit("crf").path).types
    for line in (f"ensemble {MEMBERS} {MERGE}", "run", "run --vote", "predict --run crf"):
        assert "edited by hand" in harness(line, 1).stderr
    assert Path("submissions/crf.txt").read_bytes() == edited
    assert states(week)["crf.txt"] == "edited"


def test_other_weights_in_the_encoders_folder_are_noticed(project, harness, encoder):
    shutil.copytree(encoder, "mine")
    line = "train --system crf --encoder mine --epochs 1 --reuse"
    harness(line)
    assert "trained already" in harness(line).stderr
    weights = load_file("mine/model.safetensors")
    save_file({name: tensor + 0.01 for name, tensor in weights.items()}, "mine/model.safetensors", {"format": "pt"})
    assert "the encoder mine has changed" in harness(line, 1).stderr
    assert states(project) == {"crf": "stale"}
    shutil.rmtree("mine")
    assert states(project) == {"crf": "current"}


def merged(project, *names):
    return project.ensemble(*names, merge="submissions/merge.toml", output="merged.jsonl").path.read_bytes()


@pytest.mark.parametrize(
    "names", [("m.crf", "m.gp", "m.sig"), ("crf", "best", "sigmoid"), ("sigmoid", "crf", "globalpointer")]
)
def test_a_merge_knows_its_members_in_any_order_and_under_any_name(week, names):
    right = merged(week, *MEMBERS.split())
    Path("runs").rename("old")
    for member, name in zip(MEMBERS.split(), names, strict=True):
        week.predict(f"old/{member}", output=f"new/{name}.txt")
    assert merged(week, *(f"new/{name}" for name in reversed(names))) == right


def test_a_renamed_file_is_still_its_member_and_a_copy_is_not_guessed(week):
    right = merged(week, *MEMBERS.split())
    Path("submissions/sigmoid.jsonl").rename("submissions/third.jsonl")
    assert merged(week, "third", "globalpointer", "crf") == right
    shutil.copy("submissions/third.jsonl", "other.jsonl")
    with pytest.raises(Problem, match=r"cannot tell which of other\.jsonl stands for sigmoid\.dev"):
        merged(week, "other.jsonl", "globalpointer", "crf")


def test_colleagues_files_are_matched_by_name_and_never_by_position(week, harness):
    for member, name in zip(MEMBERS.split(), ("m.crf", "m.gp", "m.sig"), strict=True):
        for part in ("", ".dev"):
            shutil.copy(f"submissions/{member}{part}.jsonl", f"submissions/{name}{part}.jsonl")
    right = merged(week, *MEMBERS.split())
    harness("tune m.crf.dev m.gp.dev m.sig.dev -o submissions/merge.toml")
    assert merged(week, "m.sig", "m.crf", "m.gp") == right
    assert "cannot tell" in harness(f"ensemble m.crf globalpointer sigmoid {MERGE}", 1).stderr


def test_another_system_loses_the_merge_and_a_final_fit_keeps_it(week, harness):
    harness("train --system crf --name final --train train.txt --train dev --no-dev --epochs 3")
    harness("predict --run final")
    harness(f"ensemble sigmoid final globalpointer {MERGE}")
    harness("train --system softmax --name crf --force --epochs 1")
    harness("predict --run crf")
    assert "system was crf and is now softmax" in harness(f"ensemble {MEMBERS} {MERGE}", 1).stderr


def test_one_model_never_has_two_votes(week, harness):
    shutil.copytree("runs/crf", "runs/twin")
    week.predict("twin")
    week.convert("crf", to="stacked", output="stacked.txt")
    for second in ("submissions/crf.jsonl", "twin", "stacked.txt", "crf"):
        assert "one model's prediction" in harness(f"ensemble submissions/crf.txt {second} sigmoid", 1).stderr


def test_run_packs_the_vote_when_the_merge_loses(week, harness, monkeypatch):
    real = tuning.tune
    poor = score(prediction=[["B-X", "B-Y", "O"]], gold=[["B-X", "O", "B-Y"]])
    monkeypatch.setattr(tuning, "tune", lambda *a, **k: replace(real(*a, **k), score=poor))
    Path("submissions/merge.toml").unlink()
    assert "so the vote is packed" in harness("run").stderr
    outcome = week.run()
    assert outcome.method == "vote" and not json.loads(outcome.record.read_text())["compared_test_sentences"]
    assert spans(outcome.path) == spans(week.ensemble(MEMBERS.split(), output="vote.txt"))


def test_tunes_vote_is_the_users_own(file):
    outer, inner = Span("ORG", 0, 2), Span("ORG", 1, 2)
    texts = [Sentence((str(at), "b")) for at in range(10)]
    write([text.with_spans([inner]) for text in texts], "dev.txt", "columns")
    for name, found in (("a", [outer, inner]), ("b", [inner]), ("c", [])):
        for form, suffix in (("columns", "txt"), ("jsonl", "jsonl")):
            write([text.with_spans(found) for text in texts], f"submissions/{name}.{suffix}", form)
    project = Project()
    voted = project.score(project.ensemble("a", "b", "c"), "dev.txt").overall
    assert project.tune("a", "b", "c", gold="dev.txt").voted == voted == Counts(fn=10)


def test_lineage_holds_in_a_copied_folder_and_a_colleagues_file_is_welcome(week, harness, tmp_path_factory):
    theirs = Project(shutil.copytree(".", tmp_path_factory.mktemp("copy") / "theirs"))
    theirs.train("crf", force=True, seed=2)
    assert (states(theirs)["crf.txt"], states(week)["crf.txt"]) == ("stale", "current")
    with pytest.raises(Problem, match="is stale"):
        week.submit(theirs.folder / "submissions/crf.txt")
    theirs.predict("crf")
    shutil.copytree(theirs.folder / "submissions", "from-them")
    assert zipfile.is_zipfile(week.submit("from-them/crf.txt"))
    shutil.copytree("submissions", "backup")
    week.train("crf", force=True, seed=3)
    assert "is stale" in harness("submit backup/crf.txt --force", 1).stderr


def test_status_is_the_table_of_the_week_in_every_format(week, harness, file):
    week.train("flat", name="quick", epochs=2, settings={"learning_rate": None})
    file("submissions/theirs.txt", "a B-X\n")
    status = json.loads(harness("status --format json").stdout)
    quick = next(run for run in status["runs"] if run["name"] == "quick")
    assert (quick["system"], quick["settings"], quick["learning_rate"]) == ("flat", {"epochs": 2}, 2e-4)
    assert quick["seconds"] > 0 and quick["dev_f1"] is not None
    assert [len(status[kind]) for kind in ("runs", "predictions", "merges", "zips")] == [4, 14, 1, 1]
    assert states(week)["theirs.txt"] == "no lineage"
    week.train("crf", force=True, epochs=1)
    assert week.status().zips[0].why == "the run runs/crf has changed since submissions/crf.jsonl was made"
    for form in ("table", "csv", "markdown", "latex"):
        assert all(part in harness(f"status --format {form}").stdout for part in ("epochs=2", "0.0002", "stale"))
    assert "<td>quick</td>" in week.status()._repr_html_()
