import os
import signal
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest
import torch
from msgspec.structs import replace
from safetensors.torch import load_file

from scorer import Problem, read
from systems import load
from systems.runs.run import Run


@pytest.fixture
def fit(train, tmp_path, quick, nested):
    def run(name, data=nested, force=False, **changes):
        changes = {"epochs": 3, "batch_size": 4, "checkpoint_minutes": 0, "weight_averaging": 0.5} | changes
        settings = replace(quick, swap_entities=0.5, lowercase=0.5, **changes)
        train(tmp_path / name, "crf", read(data), read(nested), None, settings, force=force)
        return load_file(tmp_path / name / "model.safetensors")

    return run


def test_a_stop_at_any_write_resumes_to_the_same_weights(fit, stopped_at, tmp_path):
    unbroken = fit("unbroken")
    for at in count():
        name = f"run{at}"
        if not stopped_at(at, lambda name=name: fit(name)):
            break
        if Run(tmp_path / name).manifest_path.exists():
            assert load(tmp_path / name).tag("نابلس")
        torch.testing.assert_close(fit(name), unbroken, atol=0, rtol=0)
    assert at > 12


def test_changes_are_named_and_never_resumed(fit, stopped_at, file, nested):
    assert stopped_at(1, lambda: fit("run"))
    other = file("other", nested.read_text("utf-8").replace("B-GPE", "B-PERS", 1))
    with pytest.raises(Problem, match=r"epochs was 3 and is now 4; the training data was .* and is now other"):
        fit("run", other, epochs=4)
    torch.testing.assert_close(fit("run", epochs=4, force=True), fit("fresh", epochs=4), atol=0, rtol=0)


def test_a_finished_run_is_replaced_only_by_force_and_only_by_a_model(fit, stopped_at, tmp_path):
    first = fit("run")
    with pytest.raises(Problem, match="is a finished run"):
        fit("run")
    assert stopped_at(1, lambda: fit("run", seed=2, force=True))
    torch.testing.assert_close(load_file(tmp_path / "run/model.safetensors"), first)
    assert Run(tmp_path / "run").manifest().finished


def test_two_trainings_cannot_share_a_run(fit, tmp_path):
    with Run(tmp_path / "run").locked(), pytest.raises(Problem, match="another training"):
        fit("run")


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_a_killed_process_resumes_to_the_same_weights(project, harness):
    line = "train --system sigmoid --epochs 12 --set checkpoint_minutes=0 --name"
    with subprocess.Popen(
        [sys.executable, "-m", "harness", *line.split(), "killed"], stderr=subprocess.PIPE
    ) as process:
        next(row for row in process.stderr if row.startswith(b"epoch 2/"))
        process.kill()
    assert process.returncode == -signal.SIGKILL
    assert "Resuming" in harness(f"{line} killed").stderr
    harness(f"{line} whole")
    torch.testing.assert_close(*(load_file(f"runs/{n}/model.safetensors") for n in ("killed", "whole")), atol=0, rtol=0)
    assert {path.name for path in Path("runs/killed").iterdir()} == {path.name for path in Path("runs/whole").iterdir()}
