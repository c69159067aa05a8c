"""Every page of the manual is followed in the demo's folder, with a tiny encoder in place of the MiniLM."""

from pathlib import Path

import numpy as np
import pytest
from transformers import EvalPrediction

from tests.manual.pages import BLOCK, PAGES, ROOT, commands_of, differences, follow

GUIDES = [page for page in PAGES if "```console" in page.read_text("utf-8")]


@pytest.mark.parametrize("page", GUIDES, ids=lambda page: page.stem)
def test_a_guide_prints_what_it_shows(page, demo, tiny):
    faults = [
        f"$ {command.line}\n{fault}"
        for command, printed in follow(page.read_text("utf-8"), demo, tiny)
        for fault in differences(command.shown, printed, tiny)
    ]
    assert not faults, "\n".join(faults)


def test_the_python_page_runs(demo, capsys):
    names = {}
    list(follow((ROOT / "docs/python.md").read_text("utf-8"), demo, names=names))
    assert "tokens=('زار', 'مدينة', 'نابلس')" in capsys.readouterr().out
    logits, labels = np.eye(3)[[[1, 1, 2, 0, 1]]], np.array([[-100, 1, 2, 0, 0]])
    figures = names["compute_metrics"](EvalPrediction(logits, labels))
    assert figures == {"tp": 1, "fp": 1, "fn": 0, "precision": 0.5, "recall": 1, "f1": 2 / 3}


@pytest.mark.parametrize(
    ("shown", "faults"),
    [
        (["Wrote 12 spans.", "F1  80.25"], []),
        (["F1 1", "..."], []),
        (["Wrote 12 spans."], ["not shown: F1 3.00"]),
        (["Wrote 12 entities.", "..."], ["not printed: Wrote 12 entities."]),
    ],
)
def test_only_figures_may_differ(shown, faults):
    assert differences(shown, ["Wrote 7 spans.", "F1 3.00"]) == faults


def test_a_command_that_fails_fails_its_page(tmp_path):
    with pytest.raises(AssertionError, match="is not a file"):
        list(follow("```console\n$ harness score nothing gold\n...\n```\n", tmp_path))
    assert Path.cwd() != tmp_path


def test_a_block_is_cut_into_commands():
    block = BLOCK.search("```console\n$ cd a\n$ harness \\\nrun\none\n\n$ harness step\ntwo\n$ ls\n```\n")
    assert [(each.line, each.shown) for each in commands_of(block)] == [
        ("cd a", []),
        ("harness run", ["one", "", "$ harness step", "two"]),
        ("ls", []),
    ]
