"""The examples of the README and the manual, in a working folder with a tiny encoder."""

import json
import re
import shutil
import tarfile
from pathlib import Path
from unittest.mock import patch

import numpy as np
from transformers import EvalPrediction


def blocks(root, language, page="README.md"):
    return re.findall(rf"```{language}\n(.*?)```", (root / page).read_text("utf-8"), re.S)


def lines_of(block):
    return [
        line.partition("#")[0].removeprefix("harness ") for line in block.splitlines() if line.startswith("harness ")
    ]


def test_another_task_takes_three_commands(harness, file, root, encoder):
    rows = "#\tsource\n1\tAda\tB-PER\tO\n2\t{}\tO\tO\n3\tOslo\tB-ORG\tB-LOC\n\n"
    file("train.tsv", "".join(map(rows.format, range(60))))
    file("test.tsv", "#\tsource\n1\tAda\n2\tleft\n3\tOslo\n")
    [(init, inspect, run)] = [lines_of(block) for block in blocks(root, "sh") if "harness init" in block]
    harness(f"{init} --encoder {encoder}")
    file("harness.toml", Path("harness.toml").read_text() + "epochs = 4\nbatch_size = 4\nlearning_rate = 1e-2\n")
    assert "Sizes" in harness(inspect).stdout and "is valid" in harness(run).stdout


def test_the_examples_run(project, harness, root, capsys):
    shutil.copytree("gold", "data/test")
    commands = [line for block in blocks(root, "sh") if "harness init" not in block for line in lines_of(block)]
    assert len(commands) >= 8
    for line in commands:
        harness(line)
    for block in blocks(root, "python"):
        exec(block, {})
    printed = capsys.readouterr().out
    assert "Span(type='GPE'" in printed
    assert "precision" in printed


def test_the_notebook_has_pip_build_outside_a_read_only_source(file, root, tmp_path):
    """The tests may run as root, whom no file mode stops, so the folder is only said to be read-only."""
    cells = json.loads((root / "examples/from-install-to-zip.ipynb").read_text("utf-8"))["cells"]
    Path("nested-ner-harness").mkdir()
    file("nested-ner-harness/setup.cfg", "[metadata]")
    with (
        patch("importlib.util.find_spec", return_value=None),
        patch("os.access", return_value=False),
        patch("tempfile.tempdir", str(tmp_path)),
        patch("subprocess.run") as run,
    ):
        exec("".join(cells[1]["source"]), {})
    with tarfile.open(run.call_args.args[0][-1]) as archive:
        assert "./setup.cfg" in archive.getnames()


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
