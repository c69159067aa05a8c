import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

from safetensors.torch import load_file

import systems
from harness import Project
from systems import registry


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
    registry._own_module.cache_clear()
    assert "--system idea:Mine" in harness("predict --run Mine", 1).stderr
    assert not Path("imported").exists()
    harness("predict --system idea:Mine")
    assert Path("imported").exists()
    assert "is not a system" in harness("train --system json:loads", 1).stderr
    assert "cannot be imported" in harness("train --system absent:Head", 1).stderr


def test_a_head_has_settings_of_its_own(project, harness, file):
    file(
        "wide.py",
        """
import torch
from systems.heads.sigmoid import SigmoidHead

class Wide(SigmoidHead):
    class Settings(SigmoidHead.Settings):
        spare: int = 1

    def __init__(self, spec):
        super().__init__(spec)
        self.register_buffer("spare", torch.zeros(spec.settings.spare))
""",
    )
    harness("train --system wide:Wide --epochs 1 --set spare=5")
    assert len(systems.load("runs/Wide", "wide:Wide").head.spare) == 5
    assert project.status().runs[0].settings["spare"] == 5
    assert "spare is not a setting" in harness("train --system crf --set spare=5", 1).stderr


def test_a_heads_wrong_span_is_refused(project, harness, file):
    file(
        "wrong.py",
        """
from scorer import Span
from systems.heads.head import Found
from systems.heads.sigmoid import SigmoidHead

class Wrong(SigmoidHead):
    def decode(self, words, mask):
        return [Found([Span("GPE", 0, 999)], {}) for _ in words]
""",
    )
    refusal = harness("train --system wrong:Wrong --epochs 1", 1).stderr
    assert "is not within the sentence's" in refusal and "decode" in refusal


def test_the_manuals_system_with_no_head_is_a_member_like_any_other(week, harness, file, root):
    [code] = re.findall(r"```python\n(.*?)```", (root / "docs/python.md").read_text("utf-8"), re.S)[-1:]
    file("names.py", code)
    members = "[members.crf]\n[members.sigmoid]\n[members.names]\nsystem = 'names:Gazetteer'\n"
    file("harness.toml", Path("harness.toml").read_text() + members)
    outcome = week.run()
    assert outcome.members[2].dev_f1 > 0.9 and week.score("names", "gold").overall.recall == 1
    file("harness.toml", Path("harness.toml").read_text() + "least = 2\n")
    assert [run.why for run in week.status().runs if run.state == "stale"] == ["least was 1 and is now 2"]
    assert week.run().members[2].dev_f1 == 0
    file("runs/names/names.json", "[1]")
    assert "damaged" in harness("predict --run names --system names:Gazetteer", 1).stderr


def test_two_projects_each_have_their_own_module(lay_out, tmp_path):
    for base in ("sigmoid.SigmoidHead", "crf.CrfHead"):
        project = Project(lay_out(tmp_path / base))
        (project.folder / "idea.py").write_text(f"from systems.heads import crf, sigmoid\nclass Mine({base}): ...")
        weights = load_file(project.train("idea:Mine", epochs=1).folder / "model.safetensors")
        assert any("crfs" in name for name in weights) == ("crf" in base)
