"""What the report says, as far as that can be checked without a browser."""

import base64
import html
import json
import random
import re
import subprocess
from pathlib import Path

import pytest

from harness import Project
from harness.report import charts
from harness.report.page import report_page
from scorer import read, score
from scorer.analysis.errors import analyse_errors
from scorer.relations.mentions import placed
from tests.harness.browsers import program

GUESSER = "guesser:Guesser"


def words_of(markup):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", markup)).split())


def svg_of(image):
    return base64.b64decode(image.partition(",")[2]).decode()


def texts_of(chart):
    return [html.unescape(text) for text in re.findall("<text[^>]*>(.*?)</text>", svg_of(chart.image))]


def sentences_of(page):
    return json.loads(re.search('id="data">(.*?)</script>', page)[1])


@pytest.fixture
def without_charts(monkeypatch):
    """Drawing takes most of a small report's time."""
    monkeypatch.setattr(charts, "_image", lambda axes: "")


def test_the_leaderboard_and_the_verdict_are_those_of_compare_under_the_tasks_metric(file, without_charts):
    chance = random.Random(1)
    file("task.toml", 'name = "lenient"\ntypes = ["X"]\n[metric]\nmatch = "overlap"\n')
    versions = {"gold": ["B-X I-X"], "exact": ["B-X I-X"] * 5 + ["O O"], "sloppy": ["B-X O"] * 4 + ["O O"]}
    for name, choices in versions.items():
        file(f"{name}.txt", "".join("a {}\nb {}\n\n".format(*chance.choice(choices).split()) for _ in range(60)))
    arguments = {"gold": "gold.txt", "task": "task.toml", "resamples": 500}
    best, other = Project().compare("exact.txt", "sloppy.txt", **arguments).systems
    said = words_of(Project().report("exact.txt", "sloppy.txt", **arguments).read_text("utf-8"))
    assert other.score > 0.8 and f"{other.name} {100 * other.score:.2f}" in said
    assert f"{best.name} leads {other.name} by {100 * (best.score - other.score):.2f} F1 by overlap" in said
    assert f"is not significant, and could be chance (p = {other.p_value:.4f})" in said
    assert "Errors are counted on exact spans here" in said


def test_a_tie_is_called_a_tie(nested, without_charts):
    gold = read(nested)
    said = words_of(report_page({"a": gold, "b": gold}, gold, resamples=100))
    assert "a and b tie in F1." in said and " leads " not in said


def test_a_run_on_its_own_training_file_has_the_warning_on_the_page(file, guessing, without_charts):
    project = guessing(".")
    project.train(GUESSER, name="a")
    warning = "Warning: runs/a was trained on train.txt, so this score flatters a."
    for gold, warnings in (("train.txt", [warning]), ("gold", [])):
        project.predict(run="a", system=GUESSER, source=gold, output=f"on-{gold}/a.jsonl")
        page = project.report(f"on-{gold}/a.jsonl", gold=gold, resamples=100).read_text("utf-8")
        assert list(map(words_of, re.findall('<p role="alert">.*?</p>', page))) == warnings


def test_pairs_are_marked_as_their_run_reads_them_whatever_the_gold_suggests(file, guessing, without_charts):
    project, labels = guessing(".", "relations"), ["leads", "visits"]

    def write(name, records):
        rows = [
            record | {"triple_id": str(at), "relation": labels[at % len(labels)]} for at, record in enumerate(records)
        ]
        file(name, "".join(json.dumps(row) + "\n" for row in rows))

    write("ordered.jsonl", [{"sentence": f"a{n} is by b", "subject": f"a{n}", "object": "b"} for n in range(60)])
    write("one.jsonl", [{"sentence": "coil magnet and then a coil", "subject": "magnet", "object": "coil"}])
    file("harness.toml", "")
    file("by-hand.txt", "0\tleads\n")
    project.train(GUESSER, name="a", train="ordered.jsonl", no_dev=True)
    project.predict(run="a", system=GUESSER, source="one.jsonl", output="a.jsonl")
    for prediction, place in (("a.jsonl", [5, 6]), ("by-hand.txt", [0, 1])):
        [shown] = sentences_of(project.report(prediction, gold="one.jsonl", resamples=100).read_text("utf-8"))
        assert shown["mentions"] == [["subject", [[1, 2]]], ["object", [place]]]


def test_semeval_has_the_mentions_that_training_reads_and_two_labels_on_each_wrong_pair(public, without_charts):
    folder = public / "semeval2010"
    gold = read(folder / "test.jsonl")
    shown = sentences_of(report_page({"lstm": read(folder / "attention-lstm.txt")}, gold, resamples=10))
    for pair, sentence in zip(gold, shown, strict=True):
        words, *ranges = placed(pair, subject_first=True).words()
        assert (sentence["tokens"], [tuple(pieces[0]) for _, pieces in sentence["mentions"]]) == (words, ranges)
    assert shown[1722]["tokens"].index("coil") < shown[1722]["mentions"][1][1][0][0]
    outcomes = [sentence["relations"][0][0] for sentence in shown]
    assert sum(kind != "right" and true[0] != predicted[0] for kind, true, predicted in outcomes) == 552


def test_runs_get_learning_curves(week, without_charts):
    page = week.report("crf", "sigmoid", "ensemble", gold="gold", resamples=100).read_text("utf-8")
    table = re.search('alt="Dev F1 by epoch".*?<tbody>(.*?)</tbody>', page, re.DOTALL)[1]
    rows = [words_of(row).split() for row in table.split("</tr>")[:-1]]
    epochs = json.loads(Path("runs/crf/manifest.json").read_text("utf-8"))["epochs"]
    assert {row[0] for row in rows} == {"crf", "sigmoid"}
    assert [row[3] for row in rows if row[0] == "crf"] == [f"{100 * epoch['dev']['f1']:.2f}" for epoch in epochs]


def test_a_run_without_dev_does_not_turn_the_other_curves_into_loss(without_charts):
    drawn = charts.learning_curves({"a": [(2.0, 0.5), (1.0, 0.7)], "final": [(3.0, None), (1.5, None)]}, "F1")
    assert [(chart.title, {row[0] for row in chart.table.rows}) for chart in drawn] == [
        ("Dev F1 by epoch", {"a"}),
        ("Training loss by epoch", {"final"}),
    ]


@pytest.fixture
def versions(file):
    """Return a prediction and its gold. Their types have the characters that LaTeX and SVG treat specially."""
    file("gold/Art.txt", "a B-WORK_OF_ART\nb B-R&D\nc B-$50%\nd O\n\n" * 3)
    file("gold/Sport.txt", "a B-Größe\nb O\n")
    file("guess.txt", "a B-WORK_OF_ART\nb B-$50%\nc O\nd O\n\n" * 3 + "a B-Größe\nb B-R&D\n")
    return read("guess.txt"), read("gold")


def test_the_heat_map_has_gold_counts_and_a_scale_and_tells_no_gold_from_a_miss(versions):
    with charts.style():
        chart = charts.domain_by_type("guess", score(*versions))
    assert {"1 FP", "(3)", "F1", "50"} <= set(texts_of(chart))
    rows = chart.table.cells(str)
    assert ["Sport", "R&D", "0", "1", ""] in rows and ["Art", "R&D", "3", "0", "0.00"] in rows


def test_the_confusion_table_has_every_cell_of_its_chart(versions, without_charts):
    assert sorted(charts.confusions("guess", analyse_errors(*versions)).table.rows) == [
        ["$50%", "(none)", 3],
        ["(none)", "R&D", 1],
        ["Größe", "Größe", 1],
        ["R&D", "$50%", 3],
        ["WORK_OF_ART", "WORK_OF_ART", 3],
    ]


def test_a_chart_says_when_it_leaves_out_types_or_domains(versions, monkeypatch):
    monkeypatch.setattr(charts, "MOST", 1)
    scored, types = score(*versions), "Only the 1 most frequent of 4 types are shown."
    with charts.style():
        assert types in texts_of(charts.by_type("guess", scored))
        assert types in texts_of(charts.confusions("guess", analyse_errors(*versions)))
        texts = texts_of(charts.domain_by_type("guess", scored))
    assert {types, "Only the 1 most frequent of 2 domains are shown.", "Art"} <= set(texts) and "Sport" not in texts


def test_a_saved_svg_keeps_its_text_in_a_latex_document(versions, file):
    """The route is that of docs/report.md. A browser test shows that the saved file has these bytes."""
    converter, latex, extractor = map(program, ("rsvg-convert", "pdflatex", "pdftotext"))
    with charts.style():
        drawn = [charts.by_type("my_run", score(*versions)), charts.confusions("my_run", analyse_errors(*versions))]
    for number, chart in enumerate(drawn):
        source = file(f"{number}.svg", svg_of(chart.image))
        subprocess.run([converter, "--format=pdf", f"--output={number}.pdf", source], check=True)
    figures = r"\includegraphics{0.pdf}\newpage\includegraphics{1.pdf}"
    file("paper.tex", r"\documentclass{article}\usepackage{graphicx}\begin{document}" + figures + r"\end{document}")
    subprocess.run([latex, "-halt-on-error", "-no-shell-escape", "paper"], input=b"", check=True)
    printed = subprocess.run([extractor, "-raw", "paper.pdf", "-"], capture_output=True, check=True).stdout.decode()
    for chart, page in zip(drawn, printed.split("\f")[:2], strict=True):
        texts = texts_of(chart)
        assert any("R&D" in text for text in texts)
        assert [text for text in texts if "".join(text.split()) not in "".join(page.split())] == []
