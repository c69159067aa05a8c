"""The check for a busy machine runs just before torch is first imported, and at no other time."""

import os
import subprocess
import sys
from types import SimpleNamespace

import psutil
import pytest

from systems.runtime import threads

# The machine seems busy. Torch takes seconds to import, so a stand-in reports what the real one would have read.
FAKE_PSUTIL = "def cpu_percent(*arguments, **options):\n    print('checked')\n    return [100]\n"
FAKE_TORCH = "import os\nprint('spin', os.environ.get('GOMP_SPINCOUNT'), flush=True)\nos._exit(0)\n"
COMMAND = "from harness.cli import main\nmain({!r}.split(), standalone_mode=False)\n"


@pytest.fixture
def printed_by(file, root):
    """Runs code in a new process beside the stand-ins, and returns the lines that they print."""
    fakes = file("fakes/psutil.py", FAKE_PSUTIL).parent.resolve()
    file("fakes/torch.py", FAKE_TORCH)
    file("train.txt", "Oslo B-GPE\nsleeps O\n")
    file("harness.toml", "train = 'train.txt'\ntask = 'auto'\n")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("OMP_", "GOMP_", "KMP_"))}
    environment["PYTHONPATH"] = os.pathsep.join([str(fakes), str(root)])

    def run(code):
        done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return [line for line in done.stdout.splitlines() if line.startswith(("checked", "spin "))]

    return run


def test_work_without_a_model_neither_waits_for_the_check_nor_imports_torch(printed_by, root):
    folder = root / "tests/data/working-folder-2/entities"
    code = f"import shutil, sys, systems\nshutil.copytree({str(folder)!r}, '.', dirs_exist_ok=True)\n"
    code += COMMAND.format("status") + COMMAND.format("score train.txt train.txt")
    assert printed_by(code + "assert not {'torch', 'psutil'} & set(sys.modules)") == []


@pytest.mark.parametrize(
    "code",
    [
        COMMAND.format("train --system crf --no-dev --encoder fakes"),
        COMMAND.format("train --system idea:Mine --no-dev"),
        "import systems\nsystems.load(EXPORT)",
        "import systems.heads.head",
    ],
    ids=["a command", "a plug-in that starts with torch", "systems.load", "a plug-in head"],
)
def test_every_way_in_to_torch_passes_the_check_once(printed_by, file, root, code):
    file("idea.py", "import torch\n")
    export = root / "tests/data/working-folder-2/entities/exports/flat"
    assert printed_by(f"EXPORT = {str(export)!r}\n{code}") == ["checked", "spin 1000"]


@pytest.mark.parametrize(
    ("load", "given", "spin"), [(100, {}, "1000"), (0, {}, None), (100, {"OMP_WAIT_POLICY": "ACTIVE"}, None)]
)
def test_threads_spin_briefly_on_a_busy_machine_unless_the_user_has_chosen(load, given, spin, monkeypatch):
    environment = dict(given)
    monkeypatch.setattr(threads, "os", SimpleNamespace(environ=environment))
    monkeypatch.setattr(psutil, "cpu_percent", lambda *arguments, **options: [load, 0])
    threads.shorten_spin_if_busy()
    assert environment.get("GOMP_SPINCOUNT") == spin
