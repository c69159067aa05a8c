"""Slips that once gave a wrong or a lost result with exit 0. Most use a system that needs no torch."""

import errno
import json
import shlex
import shutil
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import pytest

from harness.project.lineage.notes import describe, noted_files
from harness.project.lineage.staleness import refresh_command
from scorer import read, score
from scorer.merge import tuning
from systems.training.steps import Stepper
from tests.relations.conftest import made_up, save

GUESSER = "guesser:Guesser"
SWEEP = f"sweep --system {GUESSER} --name s"


@pytest.fixture
def entities(file, guessing):
    return guessing(".")


@pytest.fixture
def relations(file, guessing):
    project = guessing(".", "relations")
    project.run(vote=True)
    return project


def edit(path, old, new):
    assert old in Path(path).read_text("utf-8")
    Path(path).write_text(Path(path).read_text("utf-8").replace(old, new), "utf-8")


def follow(harness, commands):
    for command in commands.split(" && "):
        harness(shlex.join(shlex.split(command)[1:]))


def other_sentences_with_the_same_ids(blind):
    pairs = zip(made_up(6, 300, blind), made_up(6, 200), strict=True)
    return [record | {"triple_id": earlier["triple_id"]} for record, earlier in pairs]


def trainings():
    return Path("trainings.log").read_text().splitlines()


@pytest.mark.parametrize("line", ["submit a", "submit ensemble", "validate a", "submit submissions/a.jsonl"])
def test_answers_for_a_test_set_that_was_released_again_are_refused(relations, harness, line):
    save("test.jsonl", other_sentences_with_the_same_ids(blind=True))
    refusal = harness(line, 1).stderr
    assert "another text than test.jsonl" in refusal
    follow(harness, refusal.partition("Refresh it with: ")[2])
    harness(line)


@pytest.mark.parametrize(
    "line",
    ["submit a.dev", "score a.dev gold.jsonl", "ensemble a.dev b c", "tune a b c", "compare a a.dev --gold gold.jsonl"],
)
def test_devs_answers_never_stand_for_a_test_set_with_the_same_ids(relations, harness, line):
    save("dev.jsonl", other_sentences_with_the_same_ids(blind=False))
    harness(f"predict dev --run a --system {GUESSER}")
    assert "another text" in harness(line, 1).stderr
    harness("score a.dev dev")


def test_gold_in_another_order_and_with_further_fields_is_still_the_text_that_was_answered(relations):
    before = relations.score("a", "gold.jsonl").overall
    save("gold.jsonl", [record | {"subject_type": "PERS"} for record in reversed(made_up(6, 200))])
    assert relations.score("a", "gold.jsonl").overall == before


def test_a_merge_that_loses_to_its_one_member_is_not_packed(entities, harness, monkeypatch):
    real, poor = tuning.tune, score(prediction=[["O", "B-X"]], gold=[["B-X", "O"]])
    monkeypatch.setattr(tuning, "tune", lambda *a, **k: replace(real(*a, **k), score=poor))
    outcome = entities.run(fast=True)
    assert outcome.method == "member" and not Path("submissions/ensemble.txt").exists()
    assert [s.spans for s in read(outcome.path)] == [s.spans for s in read("submissions/a.txt")]
    assert "$ harness submit" not in harness("run --fast").stdout


def test_a_single_member_is_called_by_its_name(entities, harness):
    alone = harness("run --fast").output
    assert "this merge over a alone" in alone and "\na alone " in alone and "vote" not in alone
    assert "this merge over the majority vote" in harness("run").output


def test_run_says_which_members_it_trains_and_why(entities, harness):
    said = harness("run").stderr
    assert "The members are a, b, c, because harness.toml has [members.NAME] tables" in said


def test_a_plug_ins_setting_counts_whatever_it_is_called(entities, harness):
    harness("train --name a")
    assert "parallel was 1 and is now 2" in harness("train --name a --reuse --set parallel=2", 1).stderr
    edit("harness.toml", "seed = 97", "seed = 97\nparallel = 2")
    assert entities.status().runs[0].state == "stale"


@pytest.mark.parametrize("table", ["[training]", "[members.globalpointer]\n[members.sigmoid]\n[members.crf]"])
def test_a_setting_that_a_head_does_not_use_cannot_make_it_stale(week, harness, file, table):
    config, unused = Path("harness.toml").read_text(), "decoding = 'argmax'\nword_terms = false\n"
    file("harness.toml", config + unused if table == "[training]" else f"{config}{table}\n{unused}")
    assert week.status().runs[0].state == "current"
    assert "trained already" in harness("train --system crf --reuse --set word_terms=true").stderr


def test_a_setting_for_prediction_keeps_the_weights_and_refreshes_the_predictions(week, harness):
    model = week.train("sigmoid", reuse=True).manifest.model
    edit("harness.toml", "[training]", "[training]\ndecoding = 'argmax'")
    [stale] = [run for run in week.status().runs if run.state == "stale"]
    assert stale.name == "sigmoid" and stale.refresh.endswith("--reuse")
    result = harness("run")
    assert "Training on" not in result.stderr and result.stdout.count("$ harness predict") == 2
    run = week.train("sigmoid", reuse=True)
    assert (run.manifest.model, run.manifest.settings["decoding"]) == (model, "argmax")
    assert run.dev_f1 == week.score("sigmoid.dev", "dev").overall.f1


def test_status_shows_each_setting_that_is_not_its_systems_default(project):
    project.train("hybrid", epochs=1)
    project.train("hybrid", name="terms", epochs=1, word_terms=True, word_vector="first")
    assert [run.settings for run in project.status().runs] == [{}, {"word_vector": "first", "word_terms": True}]


def test_a_prediction_by_a_killed_run_is_called_unfinished(project, stopped_at):
    assert stopped_at(20, lambda: project.train("sigmoid"), Stepper, "step")
    project.predict("sigmoid")
    assert {(row.state, row.why) for row in project.status().predictions} == {
        ("unfinished", "the model in runs/sigmoid is unfinished")
    }


@pytest.mark.parametrize(
    "flags", ["--name a --negative ''", "--name b --seeds 3", "--name c --no-dev --set parallel=3"]
)
def test_a_runs_refresh_command_repeats_its_training(relations, harness, flags):
    shutil.rmtree("runs")
    harness(f"train {flags} --task auto")
    [folder] = Path("runs").glob("[abc]*")
    for name in (folder.name, "renamed"):
        folder = folder.rename(folder.with_name(name))
        before = json.loads((folder / "manifest.json").read_text())
        (folder / "seed").write_text("damaged")
        follow(harness, relations.status().runs[0].refresh)
        after = json.loads((folder / "manifest.json").read_text())
        assert all(after[key] == before[key] for key in ("task", "settings", "train", "dev", "files"))


def test_each_files_refresh_command_records_the_same_step_again(entities, harness):
    harness("run --folds 2")
    harness(f"predict dev --run a-all --system {GUESSER} --to flat --tokenised --repair discard -o 'my file.txt'")
    harness("ensemble a-all b-all --weights 2,1 --min-votes 2 -o vote.txt")
    harness("convert vote.txt --like blind -o filled")
    files = [*noted_files(Path()), *noted_files(Path("submissions"))]
    assert len(files) > 12
    for path in files:
        before = describe(path)
        follow(harness, refresh_command(before))
        assert describe(path) == before


def test_printing_a_sweeps_table_again_deletes_nothing(entities, harness):
    harness(f"{SWEEP} --vary seed=1,2,3,4 --keep 3")
    harness(f"{SWEEP} --vary seed=1,2,3,4")
    assert len(list(Path("runs").glob("s-*/seed"))) == 3
    assert harness(f"{SWEEP} --vary seed=1,2,3,4 --keep 1").stderr.count("Deleting runs/s-") == 2


@pytest.mark.parametrize("at", range(0, 14, 2))
def test_a_sweep_resumes_after_the_disk_was_full(entities, harness, at):
    from optuna.storages.journal import JournalFileBackend

    append, calls = JournalFileBackend.append_logs, iter(range(1000))

    def filling(backend, entries):
        if next(calls) < at:
            return append(backend, entries)
        with Path("runs/s.journal").open("a") as journal:
            journal.write(json.dumps(entries[0], separators=(",", ":"))[:30])
        raise OSError(errno.ENOSPC, "No space left on device")

    with patch.object(JournalFileBackend, "append_logs", filling):
        assert "No space left" in harness(f"{SWEEP} --vary seed=1,2,3,4", 1).stderr
    for _ in range(2):
        trials = entities.sweep(GUESSER, name="s", vary={"seed": [1, 2, 3, 4]}).trials
        assert sorted((trial.settings["seed"], trial.state) for trial in trials) == [
            (n, "finished") for n in range(1, 5)
        ]


def test_a_journal_that_an_earlier_release_went_on_with_after_a_full_disk_opens(entities, harness):
    table = harness(f"{SWEEP} --vary seed=1,2").stdout
    *lines, last = Path("runs/s.journal").read_bytes().splitlines(keepends=True)
    Path("runs/s.journal").write_bytes(b"".join([*lines[:-1], last[:25], lines[-1], last]))
    assert harness(f"{SWEEP} --vary seed=1,2").stdout == table


def test_a_sweep_refuses_another_negative_label(relations, harness):
    harness(f"{SWEEP} --vary seed=1..9 --trials 1")
    assert "the task" in harness(f"{SWEEP} --vary seed=1..9 --trials 2 --negative visits", 1).stderr


def test_trials_that_failed_in_an_outage_are_tried_again(entities, harness, file):
    outage = file("outage", "")
    assert "Trials that failed: 2" in harness(f"{SWEEP} --vary seed=1,2,3,4").stderr
    outage.unlink()
    trials = json.loads(harness(f"{SWEEP} --vary seed=1,2,3,4 --format json").stdout)["trials"]
    assert [trial["state"] for trial in trials] == ["finished"] * 4
    assert trainings() == ["2 1", "4 1", "1 1", "3 1"]


@pytest.mark.parametrize(("vary", "distinct"), [("seed=1,2,3 --vary parallel=1,2,3", 8), ("seed=1..7", 7)])
def test_no_point_is_trained_twice(entities, harness, vary, distinct):
    harness(f"{SWEEP} --vary {vary} --trials 8")
    assert len(set(trainings())) == len(trainings()) == distinct


def test_a_sweep_refuses_to_vary_what_its_head_does_not_use(project, harness):
    assert "crf does not use word_terms" in harness("sweep --system crf --vary word_terms=true,false", 2).stderr
