"""The README's commands, and the notebook's set-up."""

import json
import os
import re
import tarfile
from pathlib import Path
from unittest.mock import patch

from tests.manual.pages import BLOCK, ROOT


def lines_with(word):
    [block] = [one["text"] for one in BLOCK.finditer((ROOT / "README.md").read_text("utf-8")) if word in one["text"]]
    return [line.strip() for line in re.findall(r"^harness ([^#\n]*)", block, re.M)]


def test_the_main_job(harness, demo):
    os.chdir(demo)
    *_, score = (harness(line).stdout for line in lines_with("harness ensemble"))
    assert float(re.search(r"overall +micro.* (\S+)", score)[1]) > 0


def test_another_task_takes_two_commands(harness, demo, tiny):
    os.chdir(demo / "../examples/columns-task")
    init, run = lines_with("harness init")
    harness(f"{init} --encoder {tiny}")
    Path("harness.toml").write_text(Path("harness.toml").read_text() + "epochs = 3\n")
    assert "is valid" in harness(run).stdout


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
