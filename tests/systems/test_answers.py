"""A system's answers are checked, and `systems.load` gives what `predict` writes. These plug-ins need no torch."""

import json
from pathlib import Path

import pytest

import scorer
import systems
from harness import Project
from scorer import Problem, Span

PLUG_IN = """
import msgspec, numpy
from scorer import Span

class Fixed:
    kinds = ("entities", "relations")

    class Settings(msgspec.Struct): ...

    def fit(self, data, run):
        (run.folder / "model.txt").touch()

    def load(self, run):
        return self

    def predict(self, sentences):
        return [sentence.{answer} for sentence in sentences]
"""
OVERLAPPING = "{Span('ORG', 0, 3): 0.7, Span('GPE', 2, 3): 0.9, Span('GPE', 0, 1): 0.25}"


@pytest.fixture
def trained(file):
    """Trains a plug-in that answers every sentence or pair with the same call."""
    file("entities.txt", "Bank B-ORG\nof I-ORG\nOslo I-ORG\n\nOslo B-GPE\nsleeps O\nnow O\n")
    pair = {"sentence": "Ada rules Oslo", "subject": "Ada", "object": "Oslo"}
    pairs = [pair | {"triple_id": label, "relation": label} for label in ("leads", "Other")]
    file("pairs.jsonl", "".join(json.dumps(pair) + "\n" for pair in pairs))

    def train(answer, rules=""):
        file("idea.py", PLUG_IN.format(answer=answer))
        if "with_spans" in answer:
            data, task = "entities.txt", "types = ['ORG', 'GPE']\nform = 'test'"
        else:
            data, task = "pairs.jsonl", "types = ['leads']\nnegative = 'Other'\nform = 'labels'"
        file("task.toml", f"name = 'task'\n{task}\n{rules}\n")
        file("harness.toml", f"task = 'task.toml'\ntrain = '{data}'\n")
        Project().train("idea:Fixed", no_dev=True)
        return data

    return train


def predicted(data):
    return scorer.read(Project().predict("Fixed", data, system="idea:Fixed", output="found.jsonl").path)


def test_a_flat_tasks_run_gives_no_overlapping_spans_and_keeps_the_rejected_ones_probabilities(trained):
    data = trained(f"with_spans([Span('ORG', 0, 3), Span('GPE', 2, 3)], {OVERLAPPING})", "levels = 1")
    model = systems.load("runs/Fixed", "idea:Fixed")
    for sentence in (*model.predict(scorer.read(data)), *predicted(data)):
        assert sentence.view("all") == (Span("GPE", 2, 3),)
        assert sentence.scores == eval(OVERLAPPING)
    assert model.tag("Bank of Oslo")[0].spans == (Span("GPE", 2, 3),)


def test_a_run_gives_no_negative_label_where_the_test_set_has_none(trained):
    data = trained("with_likeliest({'Other': 0.75, 'leads': 0.25})", "test_has_negatives = false")
    model = systems.load("runs/Fixed", "idea:Fixed")
    assert [pair.label for pair in (*model.predict(scorer.read(data)), *predicted(data))] == ["leads"] * 4
    with pytest.raises(Problem, match="labels relations"):
        model.tag("Ada rules Oslo")


@pytest.mark.parametrize(
    ("answer", "complaint"),
    [
        ("with_spans([Span('GPE', 1, 1)])", "is empty"),
        ("with_spans([Span('GPE', 2, 1)])", "ends before it starts"),
        ("with_spans([Span('GPE', 2, 4)])", "not within the sentence's 3 tokens"),
        ("with_spans([Span('GPE', -1, 1)])", "not within"),
        ("with_spans([Span('GPE', 0, 1.5)])", "not whole numbers"),
        ("with_spans([Span('GEP', 0, 1)])", "a type that the task lacks"),
        ("with_spans([], {Span('GPE', 0, 9): 0.1})", "not within"),
        ("with_spans([Span('GPE', 0, 1)], {Span('GPE', 0, 1): float('nan')})", "not a finite number"),
        ("with_spans([Span('GPE', 0, 1)], {Span('GPE', 0, 1): '0.5'})", "not a finite number"),
        ("with_label('lead')", "Did you mean leads"),
        ("with_label(None)", "the label None"),
        ("with_label('leads', {'leads': None})", "not a finite number"),
    ],
)
def test_a_wrong_answer_is_refused_with_its_place(trained, answer, complaint):
    data = trained(answer)
    with pytest.raises(Problem, match=f"{data}:1: the system predicted .*{complaint}"):
        predicted(data)
    assert not Path("found.jsonl").exists()
    with pytest.raises(Problem, match=complaint):
        list(systems.load("runs/Fixed", "idea:Fixed").predict(scorer.read(data)))


def test_numpys_numbers_are_numbers(trained):
    span = "Span('GPE', numpy.int64(2), numpy.int64(3))"
    data = trained(f"with_spans([{span}], {{{span}: numpy.float32(0.5)}})")
    assert predicted(data)[0].scores == {Span("GPE", 2, 3): 0.5}


def test_a_system_is_exported_only_if_it_says_how(trained, file):
    trained("with_spans([Span('GPE', 0, 1)])")
    with pytest.raises(Problem, match="no weights of its own that can be published"):
        Project().export("Fixed", system="idea:Fixed")
    method = "\n    def export(self, export):\n        from systems.system import Usage\n        return Usage()\n"
    file("idea.py", Path("idea.py").read_text() + method)
    card = (Project().export("Fixed", system="idea:Fixed", gold="entities.txt") / "README.md").read_text("utf-8")
    assert "systems.load('Fixed', 'idea:Fixed')" in card
    assert systems.load("exports/Fixed", "idea:Fixed").tag("Oslo")[0].spans == (Span("GPE", 0, 1),)


def test_a_dev_score_that_was_interrupted_is_measured_by_the_next_reuse(trained, file):
    trained("with_spans([Span('GPE', 0, 1)] if not open('server').read() else 1 / 0)")
    setting = "(msgspec.Struct):\n        threshold: ForPrediction[float] = 0.5"
    code = Path("idea.py").read_text().replace("(msgspec.Struct): ...", setting)
    file("idea.py", "from systems.settings import ForPrediction\n" + code)
    file("dev.txt", "Rome B-GPE\nwakes O\n")
    file("server", "")
    options = {"name": "scored", "dev": "dev.txt", "reuse": True}
    Project().train("idea:Fixed", **options)
    file("server", "down")
    with pytest.raises(ZeroDivisionError):
        Project().train("idea:Fixed", threshold=0.6, **options)
    file("server", "")
    assert Project().train("idea:Fixed", threshold=0.6, **options).dev_f1 == 1
