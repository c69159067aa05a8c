"""Sweeps, and tracking."""

import json
import tomllib
from pathlib import Path
from unittest.mock import patch

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from harness import Project
from harness.project.training.search_space import SearchSpace
from harness.project.training.trials import Trials
from scorer import Problem
from systems.training.steps import Stepper

GRID = {"system": "sigmoid", "vary": {"dropout": [0, 0.2], "seed": "1,2"}, "epochs": 3, "checkpoint_minutes": 0}


def figures(swept):
    return [(trial.number, trial.settings, trial.dev_f1, trial.state) for trial in swept.trials]


def test_a_grid_keeps_its_best_run_and_prints_lines_that_reproduce_it(project, harness):
    line = "sweep --system sigmoid --vary head_learning_rate=0.03,0.05,0.08,1e-7 --set epochs=5"
    printed = harness(line).stdout
    best, *_, weak = json.loads(harness(f"{line} --format json").stdout)["trials"]
    assert (weak["settings"], weak["state"]) == ({"head_learning_rate": 1e-7}, "stopped early") and weak["epochs"] < 5
    assert [path.name for path in Path("runs").iterdir() if path.is_dir()] == [best["run"]]
    lines = printed[printed.index("# The winner") :]
    assert tomllib.loads(lines)["members"]["sigmoid"] == {"system": "sigmoid", "epochs": 5, **best["settings"]}
    Path("harness.toml").write_text(Path("harness.toml").read_text() + lines)
    assert project.train("sigmoid").dev_f1 == best["dev_f1"] > 0


def test_a_stopped_sweep_resumes_within_its_trial(project, stopped_at, caplog):
    caplog.set_level("INFO")
    whole = project.sweep(name="whole", **GRID)
    assert stopped_at(40, lambda: project.sweep(**GRID), Stepper, "step")
    assert figures(project.sweep(**GRID)) == figures(whole)
    assert "Resuming at epoch" in caplog.text


def test_a_search_stays_in_its_ranges_and_budget(project):
    vary = {"learning_rate": "1e-4..1e-2", "batch_size": "2..8"}
    assert len(project.sweep("sigmoid", vary=vary, trials=2, epochs=1, keep=2).trials) == 2
    assert len(project.sweep("sigmoid", vary=vary, trials=9, minutes=0, epochs=1, keep=2).trials) == 2
    drawn = [trial.settings for trial in project.sweep("sigmoid", vary=vary, trials=4, epochs=1, keep=2).trials]
    assert len({one["learning_rate"] for one in drawn}) == 4
    assert all(1e-4 <= one["learning_rate"] <= 1e-2 and one["batch_size"] in range(2, 9) for one in drawn)
    assert len(list(Path("runs").glob("*/model.safetensors"))) == 2


def test_machines_share_a_sweep_through_a_database(project, lay_out, stopped_at):
    storage, other = f"sqlite:///{Path('shared.db').absolute()}", Project(lay_out("other"))
    assert stopped_at(30, lambda: project.sweep(storage=storage, **GRID), Stepper, "step")
    assert [t.number for t in other.sweep(storage=storage, **GRID).trials if t.state == "under way"] == [1]
    trials = project.sweep(storage=storage, **GRID).trials
    assert len({str(trial.settings) for trial in trials}) == 4 and "under way" not in {trial.state for trial in trials}


def test_a_living_workers_trial_is_left_to_it(tmp_path):
    one, other = (Trials(tmp_path, "s", None, SearchSpace({"seed": [1, 2, 3]})) for _ in range(2))
    with one.next(2) as first, other.next(2) as second, other.next(2) as third:
        assert (first.number, second.number, third) == (0, 1, None)


def test_slips_are_refused_and_lose_nothing(project, harness):
    line = "sweep --system sigmoid --set epochs=1 --vary "
    assert "Did you mean dropout?" in harness(line + "dropuot=0,0.1", 1).output
    assert "dropout" in harness(line + "dropout=0,7", 1).output and not Path("runs").exists()
    assert "LOW..HIGH" in harness(line + "dropout=0.3..0.1", 2).output
    project.train("sigmoid", name="mine-1", epochs=1)
    assert "Choose another --name" in harness(line + "seed=1,2 --name mine", 1).output
    harness(line + "seed=1,2 --keep 2")
    assert "values to vary was" in harness(line + "seed=1,3", 1).output
    for number in (0, 1):
        project.train("sigmoid", name=f"sigmoid-sweep-{number}", epochs=2, force=True)
    harness(line + "seed=1,2")
    assert len(list(Path("runs").glob("*/model.safetensors"))) == 3
    Path("harness.toml").write_text(Path("harness.toml").read_text().replace("dev = 'dev'", "dev = 'gold'"))
    assert "chooses on dev alone" in harness(line + "seed=1,2 --name leak", 1).output


def test_a_failed_trial_does_not_end_the_sweep(project, encoder):
    swept = project.sweep("sigmoid", vary={"encoder": ["nowhere", encoder]}, epochs=1)
    assert [trial.state for trial in swept.trials] == ["finished", "failed"]


def test_tensorboard_gets_the_runs_figures_only_when_named(project, harness):
    project.train("sigmoid", epochs=3)
    assert not Path("logs").exists()
    run = project.train("sigmoid", epochs=3, track="tensorboard", force=True)
    events = EventAccumulator("logs/sigmoid").Reload()
    for tag, figure in {"dev/f1": lambda e: e.dev["f1"], "train/epoch_loss": lambda e: e.loss}.items():
        assert [event.value for event in events.Scalars(tag)] == pytest.approx(list(map(figure, run.manifest.epochs)))
    assert events.Scalars("train/loss") and project.status().runs[0].state == "current"
    with (
        patch("systems.runtime.extras.find_spec", return_value=None),
        pytest.raises(Problem, match="pip install wandb"),
    ):
        project.train("sigmoid", name="other", track="wandb")
