"""Random moves in a working folder. A zip that is packed equals what its named sources give now."""

import shutil
from collections import Counter
from contextlib import suppress
from itertools import count

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

import systems
from harness import Project
from scorer import Problem, read

SYSTEM = "guesser:Guesser"
RUNS = st.sampled_from(["a", "b", "c"])
NAMES = st.sampled_from(["a", "b", "c", "ensemble", "copy"])


def answers(sentences):
    return [{sentence.label} if sentence.kind == "relations" else set(sentence.spans) for sentence in sentences]


class Week(RuleBasedStateMachine):
    """It keeps its own account of where each file came from: a run, a vote, or the user's hand."""

    def __init__(self, start, place, packed, stopped_at):
        super().__init__()
        self.places = (place / str(number) for number in count())
        self.project = Project(shutil.copytree(start, next(self.places)))
        self.packed, self.stopped_at, self.seeds = packed, stopped_at, count(10)
        self.source = {name: ("run", name) for name in "abc"}
        self.by_hand, self.kept, self.releases = {}, 0, count()
        self.of_relations = (start / "test.jsonl").exists()

    @property
    def test_set(self):
        return self.project.folder / ("test.jsonl" if self.of_relations else "blind")

    def file(self, name):
        return self.project.folder / f"submissions/{name}.txt"

    def gives(self, name):
        """None where a source is gone, since then nothing can be known."""
        kind, detail = self.source[name]
        if kind == "hand":
            return answers(read(self.file(name), kind=read(self.test_set).kind))
        if kind == "run":
            folder = self.project.folder / "runs" / detail
            with suppress(Problem):
                return answers(systems.load(folder, SYSTEM).predict(read(self.test_set)))
            return None
        votes = [self.gives(member) if self.file(member).exists() else None for member in detail]
        if None in votes:
            return None
        tallies = [Counter(span for found in row for span in found) for row in zip(*votes, strict=True)]
        voted = [{span for span, n in tally.items() if 2 * n > len(detail)} for tally in tallies]
        return None if self.of_relations and not all(voted) else voted  # a tie still gets a label

    def stopped(self, at, action):
        with suppress(Problem):
            self.stopped_at(at, action)

    @rule(run=RUNS, force=st.booleans(), kill=st.integers(0, 12))
    def train(self, run, force, kill):
        self.stopped(kill, lambda: self.project.train(SYSTEM, name=run, seed=next(self.seeds), force=force))

    @rule(run=RUNS, to=st.sampled_from([None, None, "jsonl"]), kill=st.integers(0, 12))
    def predict(self, run, to, kill):
        self.stopped(kill, lambda: self.project.predict(run, system=SYSTEM, to=to))
        if run not in self.by_hand:
            self.source[run] = ("run", run)

    @rule(name=NAMES)
    def edit(self, name):
        change = (b"leads", b"visits") if self.of_relations else (b"B-GPE", b"O")
        if self.file(name).exists():
            self.own(name, self.file(name).read_bytes().replace(*change, 1) + b"\r\n")

    @rule(name=NAMES)
    def copy(self, name):
        if self.file(name).exists():
            self.own("copy", self.file(name).read_bytes())

    def own(self, name, content):
        self.file(name).write_bytes(content)
        self.source[name], self.by_hand[name] = ("hand", None), content

    @rule()
    def move_the_folder(self):
        self.project = Project(self.project.folder.rename(next(self.places)))

    @rule(name=NAMES)
    def delete(self, name):
        for path in (self.file(name), self.file(name).with_suffix(".jsonl")):
            path.unlink(missing_ok=True)
        self.by_hand.pop(name, None)

    @rule(run=RUNS)
    def delete_a_run(self, run):
        shutil.rmtree(self.project.folder / "runs" / run, ignore_errors=True)

    @rule(members=st.sampled_from([("a", "b", "c"), ("c", "a"), ("b", "copy", "c")]))
    def merge(self, members):
        with suppress(Problem):
            self.project.ensemble(members)
            self.source["ensemble"] = ("vote", members)

    @rule()
    def release_the_test_set_again(self):
        """It keeps its size and its ids."""
        file = self.test_set if self.of_relations else self.test_set / "Art.txt"
        file.write_bytes(self.reworded(file))
        self.packed["release"] += 1

    @rule()
    def correct_dev(self):
        file = self.project.folder / ("dev.jsonl" if self.of_relations else "dev/Art.txt")
        file.write_bytes(self.reworded(file))

    def reworded(self, file):
        opening, word = b'"sentence": "' if self.of_relations else b"", b"x%d" % next(self.releases)
        return file.read_bytes().replace(opening, opening + word + b" " * self.of_relations, 20 if opening else 1)

    @rule(trials=st.integers(1, 4), keep=st.sampled_from([None, None, 3]), kill=st.integers(0, 60))
    def sweep(self, trials, keep, kill):
        """Its table is true of today's dev, repeats no point, and loses no run that it kept."""
        found = []
        vary = {"seed": [2, 4, 6, 8, 10]}
        self.stopped(kill, lambda: found.append(self.project.sweep(SYSTEM, vary=vary, trials=trials, keep=keep)))
        for swept in found:
            assert len({trial.settings["seed"] for trial in swept.trials}) == len(swept.trials) >= trials
            kept = [trial for trial in swept.trials if trial.run]
            assert len(kept) >= self.kept
            self.kept = len(kept)
            for trial in kept:
                on_dev = self.project.predict(trial.run, "dev", system=SYSTEM, output=f"{trial.run}.jsonl")
                assert self.project.score(on_dev, "dev").overall.f1 == trial.dev_f1
            self.packed["sweep"] += 1

    @rule()
    def run(self):
        with suppress(Problem):
            packed = self.project.run(vote=True)
            self.source |= {name: ("run", name) for name in "abc"} | {"ensemble": ("vote", ("a", "b", "c"))}
            assert answers(read(packed.path)) == self.gives("ensemble")
            self.packed["run"] += 1
            return
        self.source |= {name: ("run", name) for name in "abc" if name not in self.by_hand}

    @invariant()
    def a_packed_zip_is_what_its_sources_give_now(self):
        for name in self.source:
            try:
                packed = self.project.submit(name, force=True)
            except Problem as problem:
                self.packed["stale"] += "is stale" in problem.message
            else:
                expected = self.gives(name)
                assert expected in (None, answers(read(packed.path)))
                self.packed[self.source[name][0]] += expected is not None

    @invariant()
    def edits_are_kept(self):
        assert all(self.file(name).read_bytes() == content for name, content in self.by_hand.items())


@pytest.mark.parametrize("kind", ["entities", "relations"])
def test_random_weeks(kind, guessing, tmp_path, stopped_at, monkeypatch):
    start = guessing(tmp_path / "start", kind).folder
    monkeypatch.syspath_prepend(start)
    Project(start).run(vote=True)
    (start / "submissions/ensemble.txt").unlink()
    packed, weeks = Counter(), count()
    run_state_machine_as_test(
        lambda: Week(start, tmp_path / f"week{next(weeks)}", packed, stopped_at),
        settings=settings(max_examples=15, stateful_step_count=20),
    )
    assert all(packed[what] > 2 for what in ("run", "vote", "hand", "stale", "release", "sweep")), packed
