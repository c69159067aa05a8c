"""What a released version stored must open in every later one. Never regenerate `tests/data/stored`."""

import json
import shutil
from pathlib import Path

import pytest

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
    assert harness("submit ensemble").stdout.strip().endswith("Stored_pred_ensemble.zip")


@pytest.fixture
def old(file, root):
    """Made by commit 20d8429: `run`, a run with flags of its own, a vote and its zip, and a killed training."""
    return Project(shutil.copytree(root / "tests/data/working-folder-1", ".", dirs_exist_ok=True))


def test_a_working_folder_opens_with_nothing_stale_and_nothing_made_again(old, harness):
    status = old.status()
    assert {run.name: run.state for run in status.runs if run.state != "current"} == {"stopped": "unfinished"}
    assert {row.state for row in status.predictions + status.zips} == {"current"}
    merge, zips = Path("submissions/merge.toml").read_bytes(), sorted(Path("submissions").glob("*.zip"))
    shown = harness("run").stdout
    assert "is valid" in shown and "$ harness train" not in shown and "$ harness predict" not in shown
    assert Path("submissions/merge.toml.1.bak").read_bytes() == merge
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
    assert "decoding was argmax" in harness("train --system sigmoid --reuse --set decoding=spans", 1).stderr
    assert old.train("sigmoid", force=True).manifest.settings["decoding"] == "spans"


def test_without_its_merge_a_working_folder_gets_todays_members(old, harness):
    assert "The members stay" in harness("run").stderr
    Path("submissions/merge.toml").unlink()
    assert [run.manifest.system for run in old.run().members] == ["hybrid"] * 3
