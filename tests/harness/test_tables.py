import csv
import io
import json
import subprocess
import sys

import pytest

from harness.tables.render import Table, percent, render


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1", "\r=1", "a;=1", "a\n=1"])
@pytest.mark.parametrize("delimiter", ",;")
def test_a_csv_cell_never_becomes_a_formula(text, delimiter):
    rows = list(csv.reader(io.StringIO(render([Table("", [text], [[text]])], "csv")), delimiter=delimiter))
    assert len(rows) == 2
    assert not any(cell.lstrip().startswith(tuple("=+-@")) for row in rows for cell in row)


def test_latex_and_markdown_escape_names_and_embolden_the_best():
    table = Table("", ["System", "F1"], [[r"[a]_b&\input|<i>", percent(0.5, bold=True)]])
    assert render([table], "latex").splitlines() == [
        r"\begin{tabular}{lr}",
        r"\toprule",
        r"System & F1 \\",
        r"\midrule",
        r"{[}a{]}\_b\&\textbackslash{}input\textbar{}\textless{}i\textgreater{} & \textbf{50.00} \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]
    assert render([table], "markdown").splitlines()[2] == r"| \[a\]\_b\&\\input\|\<i\> | **50.00** |"


@pytest.mark.parametrize(
    "command", ["score p {}", "compare p {0} --gold {0}", "errors p {0} --train {0}", "agree p {}"]
)
def test_every_format_shows_the_same_figure(harness, file, nested, command):
    file("p", nested.read_text("utf-8").replace("B-GPE", "B-LOC"))
    figure = f"{100 * 12 / 17:.2f}"  # five of the 17 entities are GPEs
    for form in ("table", "csv", "markdown", "latex"):
        assert figure in harness(f"{command.format(nested)} --format {form}").stdout
    assert "view:official" in json.loads(harness(f"{command.format(nested)} --format json").stdout)["signature"]


def test_scoring_imports_no_heavy_library(nested):
    line = [sys.executable, "-X", "importtime", "-m", "harness", "score", nested, nested]
    imported = {
        row.split()[-1] for row in subprocess.run(line, capture_output=True, text=True, check=True).stderr.splitlines()
    }
    assert "scorer.metric.scoring" in imported
    assert not imported & {"torch", "numpy", "pandas", "systems.runs.manifest", "psutil", "matplotlib"}
