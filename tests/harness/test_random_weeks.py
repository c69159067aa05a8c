"""Random moves in a working folder. A zip that is packed equals what its named sources give now."""

import shutil
from collections import Counter
from contextlib import suppress
from itertools import count

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

import systems
from harness import Project
from scorer import Problem, read

# Trained in milliseconds, and another seed is sure to tag otherwise.
GUESSER = """
import random
import msgspec
from scorer import Span

class Guesser:
    class Settings(msgspec.Struct):
        seed: int = 1

    def fit(self, data, run):
        (run.folder / "seed").write_text(f"{data.settings.seed}")

    def load(self, run):
        self.seed = (run.folder / "seed").read_text()
        return self

    def predict(self, sentences):
        for s in sentences:
            coin = random.Random(f"{self.seed}{s.tokens}")
            yield s.with_spans([Span("GPE", at, at + 1) for at in range(len(s.tokens)) if coin.random() < 0.7])
"""
SYSTEM = "guesser:Guesser"
RUNS = st.sampled_from(["a", "b", "c"])
NAMES = st.sampled_from(["a", "b", "c", "ensemble", "copy"])


def spans(sentences):
    return [set(sentence.spans) for sentence in sentences]


class Week(RuleBasedStateMachine):
    """It keeps its own account of where each file came from: a run, a vote, or the user's hand."""

    def __init__(self, start, place, packed, stopped_at):
        super().__init__()
        self.places = (place / str(number) for number in count())
        self.project = Project(shutil.copytree(start, next(self.places)))
        self.packed, self.stopped_at, self.seeds = packed, stopped_at, count(10)
        self.source = {name: ("run", name) for name in "abc"}
        self.by_hand = {}

    def file(self, name):
        return self.project.folder / f"submissions/{name}.txt"

    def gives(self, name):
        """None where a source is gone, since then nothing can be known."""
        kind, detail = self.source[name]
        if kind == "hand":
            return spans(read(self.file(name)))
        if kind == "run":
            folder = self.project.folder / "runs" / detail
            with suppress(Problem):
                return spans(systems.load(folder, SYSTEM).predict(read(self.project.folder / "blind")))
            return None
        votes = [self.gives(member) if self.file(member).exists() else None for member in detail]
        if None in votes:
            return None
        tallies = [Counter(span for found in row for span in found) for row in zip(*votes, strict=True)]
        return [{span for span, n in tally.items() if 2 * n > len(detail)} for tally in tallies]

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
        if self.file(name).exists():
            self.own(name, self.file(name).read_bytes().replace(b"B-GPE", b"O", 1) + b"\r\n")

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
    def run(self):
        with suppress(Problem):
            packed = self.project.run(vote=True)
            self.source |= {name: ("run", name) for name in "abc"} | {"ensemble": ("vote", ("a", "b", "c"))}
            assert spans(read(packed.path)) == self.gives("ensemble")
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
                assert expected in (None, spans(read(packed.path)))
                self.packed[self.source[name][0]] += expected is not None

    @invariant()
    def edits_are_kept(self):
        assert all(self.file(name).read_bytes() == content for name, content in self.by_hand.items())


def test_random_weeks(lay_out, tmp_path, monkeypatch, stopped_at):
    monkeypatch.syspath_prepend(start := lay_out(tmp_path / "start"))
    (start / "guesser.py").write_text(GUESSER)
    members = "".join(f"[members.{name}]\nsystem = '{SYSTEM}'\nseed = {ord(name)}\n" for name in "abc")
    (start / "harness.toml").write_text((start / "harness.toml").read_text() + members)
    Project(start).run(vote=True)
    (start / "submissions/ensemble.txt").unlink()
    packed, weeks = Counter(), count()
    run_state_machine_as_test(
        lambda: Week(start, tmp_path / f"week{next(weeks)}", packed, stopped_at),
        settings=settings(max_examples=25, stateful_step_count=20),
    )
    assert all(packed[kind] > 10 for kind in ("run", "vote", "hand", "stale"))
