"""What a released version stored must open in every later one. Never regenerate `tests/data/stored`."""

import json
import shutil
from pathlib import Path

import pytest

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


def test_run_reuses_runs_that_were_stored_without_a_newer_setting(project, harness):
    harness("run --vote")
    for path in Path("runs").glob("*/manifest.json"):
        manifest = json.loads(path.read_text())
        del manifest["settings"]["lowercase"]
        path.write_text(json.dumps(manifest))
    again = harness("run --vote")
    assert again.stderr.count("is trained already") == 3
    assert "$ harness predict" not in again.stdout
