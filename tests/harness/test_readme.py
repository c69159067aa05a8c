"""The examples of the README and the manual, in a working folder with a tiny encoder."""

import re
import shutil

import numpy as np
from transformers import EvalPrediction


def blocks(root, language, page="README.md"):
    return re.findall(rf"```{language}\n(.*?)```", (root / page).read_text("utf-8"), re.S)


def test_the_examples_run(project, harness, root, capsys):
    shutil.copytree("gold", "data/test")
    commands = [line.partition("#")[0] for block in blocks(root, "sh") for line in block.splitlines()]
    commands = [line.removeprefix("harness ") for line in commands if line.startswith("harness ")]
    assert len(commands) >= 8
    for line in commands:
        harness(line)
    for block in blocks(root, "python"):
        exec(block, {})
    printed = capsys.readouterr().out
    assert "Span(type='GPE'" in printed
    assert "precision" in printed


def test_the_python_page_runs(week, root):
    names = {}
    for block in blocks(root, "python", "docs/python.md"):
        exec(block, names)
    logits, labels = np.eye(3)[[[1, 1, 2, 0, 1]]], np.array([[-100, 1, 2, 0, 0]])
    assert names["compute_metrics"](EvalPrediction(logits, labels)) == {
        "tp": 1,
        "fp": 1,
        "fn": 0,
        "precision": 0.5,
        "recall": 1,
        "f1": 2 / 3,
    }
