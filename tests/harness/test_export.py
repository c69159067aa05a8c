"""Exports, and the tables of a paper."""

import json
import re
import shutil
import statistics
import subprocess
from pathlib import Path

import pytest
import torch
from huggingface_hub import ModelCard
from transformers import AutoModel, AutoModelForTokenClassification, AutoTokenizer, pipeline

import scorer
import systems
from harness import Project
from scorer import Problem


def run_snippets(folder):
    snippets = re.findall(r"```python\n(.*?)```", Path(folder, "README.md").read_text("utf-8"), re.S)
    for snippet in snippets:
        exec(snippet, {})
    return len(snippets)


@pytest.mark.parametrize(("system", "snippets"), [("flat", 2), ("sigmoid", 2), ("crf", 1)])
def test_an_export_loads_alone_and_scores_as_its_card_says(system, snippets, week, tmp_path_factory, monkeypatch):
    if system == "flat":
        week.train("flat", epochs=4)
    expected = week.score(week.predict(system, to="jsonl", output="own.jsonl"), "gold").overall.f1
    gold, home = scorer.read("gold"), Path.cwd()
    clean = shutil.move(week.export(system, gold=["gold", "dev"]), tmp_path_factory.mktemp("clean") / system)
    monkeypatch.chdir(clean.parent)
    assert run_snippets(system) == snippets
    card, tagger = ModelCard.load(clean / "README.md"), systems.load(system)
    assert [result.metric_value for result in card.data.eval_results] == [round(100 * expected, 2)]
    assert scorer.score(tagger.tag(gold), gold).overall.f1 == expected > 0
    assert "| Sport" in card.text and "The epoch was chosen on this data" in card.text
    for file in clean.iterdir():
        assert str(home.parent).encode() not in file.read_bytes(), file
        assert file.stat().st_mode == (clean / "README.md").stat().st_mode, file
    assert not (clean / "sentences.json").exists() and not json.loads((clean / "splitting.json").read_text())["words"]
    if snippets == 2:
        theirs, words = AutoModelForTokenClassification.from_pretrained(system), gold[0].tokens
        inputs = AutoTokenizer.from_pretrained(system)(" ".join(words), return_tensors="pt")
        original = systems.load(home / "runs" / system)
        states = original.encoder.states(inputs["input_ids"], inputs["attention_mask"])
        assert torch.allclose(theirs(**inputs).logits, original.head.output(states), atol=1e-5)
        first = int(system == "flat")
        assert [theirs.config.id2label[first + at] for at in (0, 1, 2)] == ["B-CARDINAL", "I-CARDINAL", "B-CURR"]
    else:
        with pytest.raises((RuntimeError, ValueError)):
            pipeline("token-classification", model=system)


def test_a_run_is_an_encoder_but_does_not_pass_for_a_tagger(week):
    assert AutoModel.from_pretrained("runs/crf").config.hidden_size == 32
    with pytest.raises((RuntimeError, ValueError)):
        pipeline("token-classification", model="runs/crf")
    with pytest.raises(Problem, match="is not a trained token-classification model"):
        week.predict(model="runs/crf", output="x.txt")


def test_an_export_replaces_nothing(week, harness):
    harness("export crf")
    assert "exists already" in harness("export crf", 1).output
    assert "would change the input" in harness("export crf -o runs/crf/hub", 1).output


def test_an_export_answers_by_the_projects_task_as_predict_does(week, root, file):
    task = (root / "scorer/tasks/adaptner.toml").read_text("utf-8")
    file("flat.toml", "levels = 1\n" + task)
    file("harness.toml", "task = 'flat.toml'\n" + Path("harness.toml").read_text())
    gold = scorer.read("gold")
    written = [sentence.spans for sentence in scorer.read(week.predict("crf", output="flat.jsonl").path)]
    model = systems.load(week.export("crf"))
    assert [sentence.spans for sentence in model.predict(gold)] == written
    assert written != [sentence.spans for sentence in systems.load("runs/crf").predict(gold)]


def test_a_run_with_neighbours_is_exported_only_without_them_and_only_if_asked(project, harness):
    project.train("flat", epochs=1)
    assert project.knn("flat").model_weight == 1
    project.export("flat", output="no-say")
    manifest = Path("runs/flat/manifest.json")
    manifest.write_text(manifest.read_text("utf-8").replace('"model_weight": 1.0', '"model_weight": 0.5'), "utf-8")
    assert "--no-knn" in harness("export flat", 1).stderr
    harness("export flat --no-knn")
    alone = scorer.read(project.predict("flat", no_knn=True, output="alone.jsonl").path)
    assert [s.spans for s in systems.load("exports/flat").predict(scorer.read("gold"))] == [s.spans for s in alone]


def test_the_card_is_valid_whatever_the_gold_files_are_called(week):
    names = [str(shutil.copytree("gold", name)) for name in ("test (1).txt", "اختبار", "تجربة")]
    card = ModelCard.load(week.export("crf", gold=names) / "README.md")
    assert [result.dataset_name for result in card.data.eval_results] == names
    ids = {result.dataset_type for result in card.data.eval_results}
    assert len(ids) == 3 and all(re.fullmatch(r"(?:[\w-]+/)?[\w.-]+", name, re.ASCII) for name in ids)
    assert "the labels of its task's test set" not in card.text


def test_the_card_tells_of_a_test_set_that_came_after_the_training(week, file):
    shutil.rmtree("blind")
    file("blind/Art.txt", Path("train.txt").read_bytes())
    assert "the labels of its task's test set" in (week.export("crf", gold="dev") / "README.md").read_text("utf-8")


def test_tables_by_type_domain_and_seed(week, harness):
    names = {"crf": "a-seed1", "sigmoid": "a-seed2", "globalpointer": "b"}
    scores = {
        new: week.score(shutil.copy(f"submissions/{old}.txt", f"{new}.txt"), "gold") for old, new in names.items()
    }
    line = "compare a-seed1.txt a-seed2.txt b.txt --gold gold --format json --by "
    for by in ("type", "domain"):
        *parts, overall = json.loads(harness(line + by).stdout)["parts"]
        assert overall["f1"] == {name: score.overall.f1 for name, score in scores.items()}
        assert sum(part["support"] for part in parts) == overall["support"]
        own = getattr(scores["b"], f"by_{by}")
        assert {p["name"]: p["f1"]["b"] for p in parts if p["name"] in own} == {k: c.f1 for k, c in own.items()}
    Path("a-seed2.txt").write_text(Path("a-seed2.txt").read_text("utf-8").replace("B-GPE", "O"), "utf-8")
    f1 = [week.score(f"a-seed{seed}.txt", "gold").overall.f1 for seed in (1, 2)]
    a, b = json.loads(harness(line + "seed").stdout)["systems"]
    assert (a["name"], a["f1"], a["deviation"]) == ("a", statistics.mean(f1), statistics.stdev(f1))
    assert a["deviation"] > 0 and b["deviation"] is None
    assert "learning_rate,0.01,0.01" in harness("status crf sigmoid --format csv").stdout


def test_the_latex_compiles_whatever_the_names(week, harness, file):
    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex with booktabs")
    names = [shutil.copy("submissions/crf.txt", f"[a]_&%$#{{~^}}-seed{seed}.txt") for seed in (1, 2)]
    lines = [
        f"compare '{names[0]}' '{names[1]}' --gold gold {by}" for by in ("", "--by type", "--by domain", "--by seed")
    ]
    lines += ["status crf sigmoid", "status", "score crf gold"]
    tables = "\n\n".join(harness(f"{line} --format latex").stdout for line in lines)
    file("paper.tex", rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{tables}\end{{document}}")
    done = subprocess.run(["pdflatex", "-halt-on-error", "-no-shell-escape", "paper"], input=b"", capture_output=True)
    assert done.returncode == 0 and Path("paper.pdf").stat().st_size, done.stdout[-2000:]


def test_help_opens_with_the_main_job(harness):
    commands = re.findall(r"^  ([a-z]+) ", harness("--help").stdout.partition("Options:")[2], re.M)
    assert commands[:5] == ["train", "predict", "ensemble", "score", "submit"]
    assert sorted(commands) == sorted(name for name in vars(Project) if name[0] != "_")


def test_an_old_runs_export_remembers_the_format_that_it_was_trained_in(file, root):
    shutil.copytree(root / "tests/data/working-folder-2/entities", ".", dirs_exist_ok=True)
    exported = Project().export("flat", output="again", no_knn=True)
    manifest = json.loads((exported / "manifest.json").read_text("utf-8"))
    assert (manifest["format_version"], manifest["trained_in_format"]) == (2, 1)
    test = scorer.read("test")
    assert systems.load(exported).tag(test) == systems.load("exports/flat").tag(test)
