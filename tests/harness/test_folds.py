import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.project.training.folds import divided
from scorer import Corpus, Sentence, read
from scorer.fingerprint import sentence_key


@given(st.lists(st.sampled_from([None, "a", "b", "c", "d"]), min_size=4, max_size=40), st.integers(2, 4))
def test_each_sentence_is_in_one_fold_and_a_domain_stays_whole(domains, count):
    folds = list(divided(Corpus([Sentence(("w",), domain=domain) for domain in domains]), count).values())
    assert all(folds) and sorted(at for fold in folds for at in fold) == list(range(len(domains)))
    named = set(domains) - {None}
    if len(named) > 1 and 2 * domains.count(None) <= len(domains):
        assert len(folds) == min(count, len(named))
        assert all(sum(name in {domains[at] for at in fold} for fold in folds) == 1 for name in named)
    else:
        assert [at for fold in folds for at in fold] == list(range(len(domains))) and len(folds) == count


def test_the_members_learn_everything_and_the_merge_only_what_its_runs_did_not(project, harness, file):
    outcome = project.run(fast=True, folds=2)
    [member] = outcome.members
    assert ([part.path for part in member.manifest.train], member.manifest.dev) == (["train.txt", "dev"], None)
    labelled = [*read("train.txt"), *read("dev")]
    assert [s.tokens for s in read("submissions/hybrid-all.holdout.jsonl")] == [s.tokens for s in labelled]
    learnt = [json.loads(path.read_text()) for path in sorted(Path("runs/hybrid-all.holdout").glob("*/sentences.json"))]
    sentences = set(map(sentence_key, labelled))
    one, other = (sentences.intersection(*keys.values()) for keys in learnt)
    assert one.isdisjoint(other) and one | other == sentences
    assert outcome.tuning.merged.tp + outcome.tuning.merged.fn == sum(len(s.spans) for s in labelled)
    assert project.score(outcome, "gold").overall.f1 > 0.8

    again = harness("run --fast --folds 2")
    assert "Leaving out" not in again.stderr and "$ harness tune" not in again.stdout
    status = project.status()
    assert {row.state for row in status.runs + status.predictions + status.merges + status.zips} == {"current"}

    file("dev/Art.txt", Path("dev/Art.txt").read_text("utf-8").replace(". O", ". B-GPE", 1))
    status = project.status()
    assert [row.state for row in status.runs + status.merges] == ["stale", "stale"]
    assert status.runs[0].refresh == "harness train --name hybrid --system hybrid --folds 2 --force"
    assert project.run(fast=True, folds=2).members[0].manifest.model != member.manifest.model


def test_step_by_step_and_after_a_stop(project, harness, stopped_at):
    assert stopped_at(12, lambda: project.train("crf", folds=2, epochs=4))
    assert (
        "runs/crf-all: kept epoch 4 of 4, out-of-fold F1" in harness("train --system crf --folds 2 --epochs 4").stdout
    )
    harness("tune crf-all.holdout")
    harness("predict --run crf-all")
    harness("ensemble crf-all --merge merge.toml")
    harness("predict dev --run crf-all")
    assert "has learnt it" in harness("tune crf-all.dev", 1).stderr


def test_a_dev_that_train_holds_is_not_learnt_twice(project, file):
    parts = [Path(name).read_text("utf-8") for name in ("train.txt", "dev/Art.txt", "dev/Sport.txt")]
    run = project.train("crf", train=str(file("all.txt", "\n".join(parts))), folds=2, epochs=1)
    assert [part.path for part in run.manifest.train] == ["all.txt"]


@pytest.mark.parametrize(
    ("line", "code", "message"),
    [
        ("train --system crf --folds 1", 2, "from 2 to 50"),
        ("run --folds 0", 2, "from 2 to 50"),
        ("train --system crf --folds 50 --no-dev", 1, "too few sentences"),
        ("train --system crf --folds 2 --seeds 1,2", 2, "goes with neither"),
        ("train --system crf --folds 2 --dev gold", 1, "test set's sentences"),
    ],
)
def test_wrong_calls_train_nothing(project, harness, line, code, message):
    assert message in harness(line, code).stderr
    assert not list(Path().glob("runs/**/*.safetensors"))
