import json
import shutil
import subprocess
import sys
from pathlib import Path


def test_the_example_package_installs_trains_votes_and_scores(project, harness, root, monkeypatch):
    shutil.copytree(root / "examples/bilstm-system", "package")
    install = "-m pip install --quiet --no-deps --no-index --no-build-isolation --target site ./package"
    subprocess.run([sys.executable, *install.split()], check=True)
    monkeypatch.syspath_prepend("site")
    assert "bilstm_system:BiLstmHead" in harness("systems").stdout
    for system in ("bilstm", "crf"):
        harness(f"train --system {system}")
        harness(f"predict --system {system}")
    harness("ensemble bilstm crf")
    assert json.loads(harness("score ensemble gold --format json").stdout)["overall"]["f1"] > 0.9


def test_a_module_in_the_working_folder_is_imported_only_when_named(project, harness, file, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    file(
        "idea.py",
        "from systems.heads.sigmoid import SigmoidHead\nopen('imported', 'w').close()\nclass Mine(SigmoidHead): ...",
    )
    harness("train --system idea:Mine --epochs 1")
    Path("imported").unlink()
    del sys.modules["idea"]
    assert "--system idea:Mine" in harness("predict --run Mine", 1).stderr
    assert not Path("imported").exists()
    harness("predict --system idea:Mine")
    assert Path("imported").exists()
    assert "is not a system" in harness("train --system json:loads", 1).stderr
    assert "cannot be imported" in harness("train --system absent:Head", 1).stderr
