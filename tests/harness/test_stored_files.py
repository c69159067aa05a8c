"""What a released version stored must open in every later one. Never regenerate `tests/data/stored`."""

import json
import shutil
from pathlib import Path

import pytest

import systems
from harness import Project
from scorer import read

STORED = sorted((Path(__file__).parent.parent / "data/stored").iterdir())


@pytest.mark.parametrize("folder", STORED, ids=lambda folder: folder.name)
def test_runs_predictions_task_merge_and_configuration_still_open(harness, folder):
    shutil.copytree(folder, ".", dirs_exist_ok=True)
    names = [run.name for run in Path("runs").iterdir()]
    for name in names:
        harness(f"predict --run {name}")
        for now, then in zip(read(f"submissions/{name}.jsonl"), read(f"predicted/{name}.jsonl"), strict=True):
            assert now.spans == then.spans
            assert [now.scores[s] for s in now.spans] == pytest.approx([then.scores[s] for s in now.spans], abs=1e-3)
    harness(f"ensemble {' '.join(names)} --merge merge.toml")
    # Its test set is its training data.
    assert harness("submit ensemble --allow-test-labels").stdout.strip().endswith("Stored_pred_ensemble.zip")


@pytest.fixture
def old(file, root):
    """Made by commit 20d8429: `run`, a run with flags of its own, a vote and its zip, and a killed training."""
    return Project(shutil.copytree(root / "tests/data/working-folder-1", ".", dirs_exist_ok=True))


def test_a_working_folder_opens_with_nothing_stale_and_nothing_made_again(old, harness):
    status = old.status()
    assert {run.name: run.state for run in status.runs if run.state != "current"} == {"stopped": "unfinished"}
    assert {row.state for row in status.predictions + status.zips} == {"current"}
    zips = sorted(Path("submissions").glob("*.zip"))
    shown = harness("run").stdout
    assert "is valid" in shown and "$ harness train" not in shown and "$ harness predict" not in shown
    assert sorted(Path("submissions").glob("*.zip")) == zips
    assert "Resuming at epoch 3" in harness("train --system softmax --name stopped").stderr


def test_its_notes_still_tell_what_is_stale(old, harness, file):
    file("harness.toml", Path("harness.toml").read_text().replace("epochs = 12", "epochs = 11"))
    assert [run.name for run in old.status().runs if run.state == "stale"] == ["crf", "globalpointer", "sigmoid"]
    harness("train --system crf --force")
    assert "--run crf -o submissions/crf.txt && harness ensemble" in harness("submit vote --force", 1).stderr
    assert harness("run").stdout.count("$ harness train") == 2


def test_a_run_without_a_newer_setting_had_its_default(old, harness):
    path = Path("runs/crf/manifest.json")
    manifest = json.loads(path.read_text())
    del manifest["settings"]["lowercase"]
    path.write_text(json.dumps(manifest))
    assert "trained already" in harness("train --system crf --reuse").stderr
    assert "lowercase was 0.0" in harness("train --system crf --reuse --set lowercase=0.3", 1).stderr
    harness("submit crf")


def test_a_run_keeps_the_defaults_that_it_began_with_until_it_is_trained_again(old, harness):
    assert "trained already" in harness("train --system globalpointer --reuse --set word_terms=false").stderr
    assert "word_terms was False" in harness("train --system globalpointer --reuse --set word_terms=true", 1).stderr
    assert old.train("sigmoid", reuse=True).manifest.settings["decoding"] == "argmax"
    assert old.train("sigmoid", force=True).manifest.settings["decoding"] == "spans"


def test_a_merge_without_a_note_is_not_replaced_once_it_has_been_edited(old, harness, file):
    edited = file("submissions/merge.toml", Path("submissions/merge.toml").read_text().replace("0.5\n", "0.4\n"))
    assert "would be lost" in harness("run", 1).stderr and "threshold = 0.4" in edited.read_text()


def test_a_working_folder_keeps_the_members_of_its_last_run_until_told_otherwise(old, harness):
    assert "The members are crf, globalpointer, sigmoid, because this folder's last" in harness("run").stderr
    Path("submissions/merge.toml").unlink()
    assert [run.manifest.system for run in old.run().members] == ["crf", "globalpointer", "sigmoid"]
    Path("submissions/merge.toml").unlink()
    Path("runs/members.json").unlink()
    assert [run.manifest.system for run in old.run().members] == ["hybrid"] * 3


@pytest.fixture(params=["entities", "relations"])
def released(request, file, root):
    """Made by commit 10cf633. tests/data/README.md says what each folder holds."""
    return Project(shutil.copytree(root / "tests/data/working-folder-2" / request.param, ".", dirs_exist_ok=True))


def contents():
    files = [path for folder in ("runs", "submissions") for path in Path(folder).rglob("*") if path.is_file()]
    return {path: path.read_bytes() for path in files if path.suffix != ".lock" and path.name != "members.json"}


def test_a_released_folder_is_current_and_run_changes_no_byte_of_it(released, harness):
    status, before = released.status(), contents()
    assert {row.state for row in status.runs + status.predictions + status.merges + status.zips} == {"current"}
    assert len(status.runs) > 5 and len(status.predictions) > 15 and len(status.zips) > 1
    assert [line.split()[2] for line in harness("run").stdout.splitlines() if line.startswith("$ ")] == ["validate"]
    assert contents() == before


def test_a_released_folder_gives_the_same_uploads_when_all_is_predicted_again(released, harness):
    """The served model is gone, so its answers must come from the cache."""
    from harness.project.lineage.notes import describe
    from harness.project.lineage.staleness import refresh_command

    status, before = released.status(), contents()
    files = [describe(Path(row.path)) for row in status.predictions]
    commands = dict.fromkeys(refresh_command(file) for file in sorted(files, key=depth))
    for file in files:
        Path(file.path).unlink()
    for command in commands:
        assert "Training on" not in harness(command.removeprefix("harness ")).stderr
    for row in status.zips:
        assert (
            released.submit(row.made_of[0], output="again.zip", force=True).path.read_bytes() == before[Path(row.path)]
        )
    assert all(path.read_bytes() == content for path, content in before.items() if path.suffix == ".txt")


def depth(file):
    return 1 + max((depth(given) for given in file.step.inputs if given.role == "prediction"), default=0)


@pytest.mark.parametrize("released", ["entities"], indirect=True)
def test_a_released_folders_folds_sweep_and_export_go_on(released, harness, file):
    before = contents()
    assert "Training on" not in harness("train --system crf --folds 2").stderr
    assert contents() == before
    line = "sweep --system sigmoid --vary dropout=0.0,0.1,0.3 --set epochs=4"
    assert "Training on" not in harness(line).stderr
    assert sorted(path.parent.name[-1] for path in Path("runs").glob("*-sweep-*/model.safetensors")) == ["0", "1"]
    exported = [sentence.spans for sentence in systems.load("exports/flat").predict(read("test"))]
    assert exported == [sentence.spans for sentence in read(released.predict("flat", no_knn=True, output="a.txt"))]
    file("tiny/model.safetensors", Path("tiny/model.safetensors").read_bytes()[:-1] + b"\1")
    assert "the encoder tiny has changed" in harness(line, 1).stderr


@pytest.fixture
def second_format(file, root):
    """A working folder of format version 2. tests/data/README.md says what it holds."""
    return Project(shutil.copytree(root / "tests/data/working-folder-3", ".", dirs_exist_ok=True))


def test_a_folder_of_the_second_format_is_current_and_run_changes_no_byte_of_it(second_format, harness):
    status, before = second_format.status(), contents()
    assert {row.state for row in status.runs + status.predictions + status.merges + status.zips} == {"current"}
    assert (len(status.runs), len(status.merges), len(status.zips)) == (2, 2, 3)
    assert [line.split()[2] for line in harness("run").stdout.splitlines() if line.startswith("$ ")] == ["validate"]
    assert contents() == before
    harness("ensemble crf sigmoid ana/test.jsonl --merge submissions/team.toml -o again.txt")
    assert Path("again.txt").read_bytes() == before[Path("submissions/team.txt")]


@pytest.mark.parametrize(("name", "upload"), [("ensemble", "*_run-*.zip"), ("either", "*_either.zip")])
def test_a_stored_ensemble_gives_its_uploads_answers_and_is_exported_again(second_format, name, upload):
    [upload] = Path("submissions").glob(upload)
    wanted = [sentence.spans for sentence in read(upload)]
    assert [sentence.spans for sentence in systems.load(f"exports/{name}").predict(read("test"))] == wanted
    again = systems.load(second_format.export(name, output="again"))
    assert any(wanted) and [sentence.spans for sentence in again.predict(read("test"))] == wanted
