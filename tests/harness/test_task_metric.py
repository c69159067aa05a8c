"""Whatever chooses on dev chooses by the task's metric, and says so."""

import json
from pathlib import Path

import pytest

from scorer import Problem, load_task

METRIC = '[metric]\nmatch = "token"\nbeta = 2\naverage = "macro"\n'
NAME = "macro-F2 by token"


@pytest.fixture
def ranked(project, file):
    """The project, with a task file that states a metric."""
    file("task.toml", f'name = "t"\ntypes = {json.dumps(load_task("adaptner").types)}\n{METRIC}')
    file("harness.toml", "task = 'task.toml'\n" + Path("harness.toml").read_text())
    return project


def change_the_metric():
    Path("task.toml").write_text(Path("task.toml").read_text().replace(METRIC, ""))


def test_a_run_and_all_that_follows_from_it(ranked, harness):
    run = ranked.train("flat", epochs=4)
    epochs = run.manifest.epochs
    assert run.dev_score == max(epoch.score for epoch in epochs) != run.dev_f1
    assert f"dev {NAME} {100 * run.dev_score:.2f}" in repr(run)
    on_dev = ranked.predict(run, "dev")
    scored = ranked.score(on_dev, "dev")
    assert (scored.value, scored.overall.f1) == pytest.approx((run.dev_score, run.dev_f1))
    assert f"Dev {NAME}" in harness("status").stdout

    tuned = ranked.tune("flat.dev")
    assert (tuned.metric, tuned.voted_score) == (NAME, pytest.approx(run.dev_score))
    assert tuned.gain == tuned.merged_score - tuned.voted_score and "[cutoffs." in tuned.path.read_text()

    card = (ranked.export(run) / "README.md").read_text("utf-8")
    assert f"Macro-F2 by token {100 * run.dev_score:.2f}" in card and f"by its {NAME} on dev" in card

    choice = ranked.knn(run).on_dev
    assert choice.score_without == pytest.approx(run.dev_score)
    assert choice.score == pytest.approx(ranked.score(ranked.predict(run, "dev"), "dev").value)

    change_the_metric()
    [row] = ranked.status().runs
    assert (row.state, row.why) == ("stale", f"the metric was {NAME} and is now F1")


def test_a_merge_is_stale_under_another_metric(ranked):
    ranked.convert("dev", output="submissions/theirs.jsonl", to="jsonl")
    ranked.tune("theirs")
    assert ranked.status().merges[0].state == "current"
    change_the_metric()
    [row] = ranked.status().merges
    assert row.state == "stale" and f"the metric was {NAME} and is now F1" in row.why


def test_nothing_is_trained_for_a_dev_without_any_counted_type(ranked, file):
    file("task.toml", Path("task.toml").read_text() + 'types = ["WEBSITE"]\n')
    with pytest.raises(Problem, match="none of the types that the metric counts"):
        ranked.train("flat")


def test_the_epoch_is_the_metrics_best_and_not_f1s(ranked, monkeypatch):
    from scorer import score
    from systems.system import Data

    gold = [["B-ORG", "I-ORG", "B-GPE", "O", "O", "O", "O"]]
    careful, eager = [["B-ORG", "I-ORG", "O", "O", "O", "O", "O"]], [["B-ORG", "I-ORG", "B-GPE", *["B-GPE"] * 4]]
    scores = iter([score(tags, gold, task="task.toml") for tags in (careful, eager, careful)])
    monkeypatch.setattr(Data, "dev_score", lambda *_, **__: next(scores))
    manifest = ranked.train("flat", epochs=3).manifest
    assert manifest.epochs[0].dev["f1"] > manifest.epochs[1].dev["f1"] and manifest.best_epoch == 2


def test_a_run_without_dev_chose_nothing_and_stays_current(ranked):
    ranked.train("flat", epochs=1, no_dev=True)
    change_the_metric()
    assert ranked.status().runs[0].state == "current"


def test_a_sweep_ranks_by_the_metric_and_keeps_to_it(ranked):
    pytest.importorskip("optuna")
    swept = ranked.sweep("flat", vary={"dropout": [0.0, 0.5]}, epochs=3)
    best, other = swept.trials
    scored = ranked.score(ranked.predict(swept, "dev"), "dev")
    assert swept.metric == NAME and best.dev_score >= other.dev_score
    assert (best.dev_score, best.dev_f1) == pytest.approx((scored.value, scored.overall.f1))
    change_the_metric()
    with pytest.raises(Problem, match=f"the metric was {NAME} and is now F1"):
        ranked.sweep("flat", vary={"dropout": [0.0, 0.5]}, epochs=3)
