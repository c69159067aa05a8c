"""What Windows and a machine with a GPU need, as far as it shows here."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from scorer import Problem, read, write
from scorer.formats import atomic


def test_arabic_survives_a_console_that_is_not_utf8(file):
    file("a.txt", "نابلس B-GPE\n")
    file("b.txt", "عمان B-GPE\n")
    western = os.environ | {"PYTHONIOENCODING": "cp1252"}
    for line, word in (("score a.txt b.txt", "نابلس"), ("convert a.txt --to flat -o -", "نابلس")):
        done = subprocess.run(
            [sys.executable, "-m", "harness", *line.split()], env=western, capture_output=True, check=False
        )
        assert word in (done.stdout + done.stderr).decode()


def test_a_colon_in_a_runs_path_is_not_a_module(project, tmp_path):
    drive = tmp_path / ("runs-elsewhere" if os.name == "nt" else "C:")
    moved = shutil.copytree(project.train("flat", epochs=1), drive / "flat")
    assert project.knn(moved).k and project.predict(moved).path.name == "flat.txt"


@pytest.mark.parametrize("refusals", [2, 99])
def test_a_file_that_is_open_elsewhere_is_waited_for_and_then_named(file, monkeypatch, refusals):
    corpus, attempts, replace = read(file("in.txt", "a B-X\n")), [], Path.replace

    def locked(source, target):
        attempts.append(target)
        if len(attempts) <= refusals:
            raise PermissionError(13, "The process cannot access the file")
        return replace(source, target)

    file("out.txt", "old")
    monkeypatch.setattr(Path, "replace", locked)
    monkeypatch.setattr(atomic, "PAUSES", [0] * 4)
    if refusals > 4:
        with pytest.raises(Problem, match="Close any program that has it open"):
            write(corpus, "out.txt", "stacked")
    else:
        write(corpus, "out.txt", "stacked")
    assert Path("out.txt").read_text() == ("old" if refusals > 4 else "a B-X\n")


@pytest.mark.skipif(os.name == "nt" or not shutil.which("make"), reason="needs make")
@pytest.mark.parametrize("gpu", [False, True])
def test_make_pins_torch_only_where_there_is_no_gpu(root, file, gpu):
    file("bin/nvidia-smi", f"#!/bin/sh\necho 'GPU 0: Tesla T4'; exit {int(not gpu)}\n").chmod(0o755)
    path = f"{Path('bin').resolve()}{os.pathsep}{os.environ['PATH']}"
    line = ["make", "--dry-run", "demo", "test", f"VENV={Path('new').resolve()}"]
    plan = subprocess.run(
        line, cwd=root, env=os.environ | {"PATH": path}, capture_output=True, text=True, check=True
    ).stdout
    assert ("constraints.txt" in plan, "--torch-backend=auto" in plan) == (not gpu, gpu)
