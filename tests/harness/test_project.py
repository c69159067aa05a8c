"""The main job from Python, and the layers' borders."""

import ast
import inspect
import json
import re
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import scorer
import systems
from benchmarks.shell import code_fingerprint
from harness import Project
from harness.cli import main
from harness.project.files.workspace import READING_OPTIONS


def test_two_projects_in_one_process_away_from_the_current_folder(lay_out, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    one, two = Project(lay_out("one")), Project(lay_out("two"))
    monkeypatch.chdir(tmp_path / "one/dev")
    assert one.train("crf", name="quick", epochs=1).dev_f1 < two.train("crf", name="quick").dev_f1
    for project in (one, two):
        assert project.predict("quick").path == project.folder / "submissions/quick.txt"
    assert one.score("quick", "gold").overall.f1 < 0.9 < two.score("quick", Path("gold")).overall.f1
    assert two.score(two.predict("quick", "dev"), "dev").overall.f1 == two.status().runs[0].dev_f1
    outcome = two.run()
    assert two.validate(outcome).sentences == 8 and len(outcome.members) == 3
    assert sorted(path.name for path in Path().iterdir()) == ["Art.txt", "Sport.txt"]
    assert str(tmp_path / "two") not in outcome.record.read_text()


def test_test_names_the_configured_test_set(week, file):
    file("harness.toml", Path("harness.toml").read_text().replace("'blind'", "'gold'"))
    assert week.score("crf", "test") == week.score("crf", "gold")


def test_each_command_is_a_method_that_takes_its_flags():
    for name, command in main.commands.items():
        parameters = inspect.signature(getattr(Project(), name)).parameters
        flags = {option.name for option in command.params} - {"form", "folder", *READING_OPTIONS}
        settings = {"encoder", "epochs", "seed", "track"} if "more_settings" in parameters else set()
        if "reading" in parameters and "ReadingPredictions" in str(parameters["reading"].annotation):
            assert flags >= {"rename", "drop"}, name
            flags -= {"rename", "drop"}
        assert flags - settings <= parameters.keys(), name
        assert inspect.isfunction(getattr(Project, name))


def test_the_command_line_has_a_flag_for_each_reading_option():
    assert set(READING_OPTIONS) <= {option.name for option in main.commands["score"].params}


@pytest.mark.parametrize("name", sorted(set(main.commands) - {"train", "sweep", "holdout", "adapt"}))
def test_a_mistyped_keyword_is_a_type_error(name, tmp_path):
    with pytest.raises(TypeError, match="matching"):
        getattr(Project(tmp_path), name)(matching="overlap")


def test_mypy_knows_the_methods(root, tmp_path):
    from mypy import api

    calls = ["score('a', 'b', match='overlap', encoding='cp1256').overall.f1", "train('crf', epochs=2).dev_f1"]
    calls += ["score('a', 'b', matching='x')", "run(folds='2')", "status().rnus"]
    (script := tmp_path / "script.py").write_text(
        "from harness import Project\n" + "".join(f"Project().{c}\n" for c in calls)
    )
    with chdir(root):
        report = api.run([str(script)])[0]
    assert set(re.findall(r"script.py:(\d): error", report)) == {"4", "5", "6"}, report


def test_a_number_may_be_text_and_anything_else_is_a_problem(project):
    for folds, message in (("two", "no value for `folds"), (2.5, "no value for `folds"), ("1", "from 2 to")):
        with pytest.raises(scorer.Problem, match=message):
            project.run(folds=folds)


def test_a_wrong_call_names_keywords_in_python_and_flags_on_the_command_line(harness):
    with pytest.raises(scorer.Problem, match=r"Give `train=\.\.\.`"):
        Project().train("crf")
    assert "Give --train, or set `train` in harness.toml" in harness("train --system crf", 2).stderr
    with pytest.raises(scorer.Problem, match="is not a folder"):
        Project("mistyped").status()


def test_the_lower_layers_name_no_flag_or_command(root):
    for path in [*root.glob("scorer/**/*.py"), *root.glob("systems/**/*.py")]:
        texts = [node.value for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, ast.Constant)]
        assert not [text for text in texts if re.search(r"(?<![\w-])--[a-z]|`harness ", str(text))], path


def test_a_tagger_takes_token_lists_and_its_stream_is_scored(week):
    tagger, gold = systems.load("runs/crf"), scorer.read("gold")
    assert scorer.score(tagger.predict(gold), gold).overall == week.score("crf", "gold").overall
    assert tagger.tag([list(gold[0].tokens)])[0].spans == next(tagger.predict(gold)).spans


@pytest.mark.parametrize(
    "start", [["-m", "harness", "status"], ["-c", "import harness; print(harness.Project().status())"]]
)
def test_the_organisers_scorer_in_the_working_folder_does_no_harm(week, file, start):
    for name in ("scorer.py", "systems.py"):
        file(name, "raise SystemExit('the organisers were here')")
    assert "current" in subprocess.run([sys.executable, *start], capture_output=True, text=True, check=True).stdout


def test_benchmarks_measure_again_after_a_change_of_code(file):
    file("systems/a.py", "rate = 1")
    before = code_fingerprint(Path())
    file("docs/a.md", "words")
    assert code_fingerprint(Path()) == before
    file("systems/a.py", "rate = 2")
    assert code_fingerprint(Path()) != before


def test_the_notebook_goes_from_install_to_zip(root, encoder, tmp_path):
    notebook = nbformat.read(root / "examples/from-install-to-zip.ipynb", 4)
    nbformat.validate(notebook)
    [at] = [at for at, cell in enumerate(notebook.cells) if "parameters" in cell.metadata.get("tags", [])]
    quick = "epochs = 3\nbatch_size = 8\nlearning_rate = 1e-2\nhead_learning_rate = 3e-2"
    notebook.cells.insert(at + 1, nbformat.v4.new_code_cell(f"ENCODER, TRAINING = {str(encoder)!r}, {quick!r}"))
    NotebookClient(notebook, timeout=240, resources={"metadata": {"path": tmp_path}}).execute()
    [packed] = tmp_path.glob("*/submissions/*_run-*.zip")
    assert Project(packed.parents[1]).validate(packed).entities
    assert json.dumps(notebook).count("<table") >= 3
