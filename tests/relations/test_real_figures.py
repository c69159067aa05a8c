"""The organisers' own figures for three tasks of relations, through the commands."""

import json
import shutil
from pathlib import Path

import pytest

from tests.harness.test_relation_layouts import manuals_hook

MACRO = '\n[metric]\naverage = "macro"\ntypes = "gold"\n'


@pytest.fixture
def started(public, harness):
    """Starts a folder for a task, and returns the organisers' figures. Dev serves as train, since it is small."""

    def start(name, arguments, keys="", metric=""):
        shutil.copytree(public / "tasks" / name, ".", dirs_exist_ok=True, copy_function=shutil.copyfile)
        for path in (Path(), *Path().iterdir()):
            path.chmod(0o755)
        harness(f"init {arguments}")
        Path("task.toml").write_text(keys + Path("task.toml").read_text() + metric)
        return json.loads((public / "tasks/expected.json").read_text())[name]["official"]

    return start


def scored(harness, files):
    return json.loads(harness(f"score {files} --format json").stdout)


def test_scierc(started, harness):
    official = started("scierc", "--train dev.json --test test.json --example perfect.json")
    found = scored(harness, "flawed.json gold.json")
    figures = [round(found[key]["f1"], 4) for key in ("overall", "relations", "strict_relations")]
    assert figures == [official["flawed"][key] for key in ("entity_f1", "relation_f1", "strict_relation_f1")]
    assert found["score"] == pytest.approx(found["relations"]["f1"])


def test_bionne_r(started, harness):
    tables = "--texts texts --entities train-ent.tsv --entities dev-ent.tsv"
    arguments = f"--train train-rel.tsv --dev dev-rel.tsv --test test-ent.tsv {tables}"
    official = started("bionne_r", arguments, "last_label_only = true\n", MACRO)
    for name in ("perfect", "flawed"):
        found = scored(harness, f"{name}.tsv gold.tsv")
        assert round(found["score"], 4) == official[name]["macro_f1"]
        assert round(found["relations"]["f1"], 4) == official[name]["micro_f1"]


def test_crossre(started, harness, file, root):
    file("crossre.py", manuals_hook(root))
    file("harness.toml", 'layout = "crossre.py"\n')
    official = started("crossre", "--train dev.json --test test-pairs.json --example example.csv", metric=MACRO)
    for name in ("flawed", "example"):
        assert round(scored(harness, f"{name}.csv gold.json")["score"], 4) == official[name]["macro_f1"]
