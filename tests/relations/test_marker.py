"""`marker`, and the project's commands on a relation task."""

import csv
import json
import shutil
import zipfile
from pathlib import Path

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file

import scorer
import systems
from scorer import Problem
from scorer.relations.pair import pair_of
from systems.relations.marks import GAP, marked
from systems.training.steps import Stepper


@pytest.fixture
def entities(file, records):
    """The made-up sentences, with their people and places."""
    sentences = [pair["sentence"].split() for pair in (records(36) + records(9, 100) + records(6, 200))[::2]]
    return file("entities.txt", "".join("{} B-PERS\n{} O\n{} B-GPE\n{} O\n\n".format(*words) for words in sentences))


def test_run_goes_from_the_files_to_a_valid_zip(done, harness):
    [upload] = Path("submissions").glob("*.zip")
    assert done.score(upload, "gold.jsonl").overall.f1 == 1
    assert zipfile.ZipFile(upload).read("predictions.txt").startswith(b"t200a\tOther\nt200b\tOther\nt201a\tleads\n")
    assert {row["state"] for rows in done.status().as_dict().values() for row in rows} == {"current"}
    assert "harness train" not in harness("run").stdout
    assert "Packed 4 predicted relations. " in harness("submit ensemble").stderr
    for line in (
        "inspect",
        "compare marker marker-2 --gold gold.jsonl",
        "errors marker gold.jsonl --train train.jsonl",
    ):
        assert json.loads(harness(f"{line} --format json").stdout) and harness(line).stdout


def test_lineage_holds_for_relations(done, jsonl, records):
    jsonl("test.jsonl", [pair | {"subject": "today"} for pair in records(6, 200, blind=True)])
    assert {row.state for row in done.status().zips} == {"stale"}
    jsonl("train.jsonl", [*records(35), *(pair | {"relation": "Other"} for pair in records(1, 36))])
    assert {row.why for row in done.status().runs} == {"the training data train.jsonl has changed"}
    jsonl("test.jsonl", records(6, 200, blind=True))
    with pytest.raises(Problem, match="of the test set's sentences, with labels"):
        done.train("marker", name="leak", train="gold.jsonl")


def test_the_other_kind_is_refused_by_name(done, harness, nested):
    assert "These do: marker, packed, lora, prompt" in harness("train --system crf", 1).output
    assert "which marker does not learn" in harness(f"train --system marker --name x --train {nested}", 1).output
    assert "is a file of entities" in harness(f"predict {nested} --run marker", 1).output
    assert "cannot hold" in harness("predict --run marker --to flat -o x.txt", 1).output


def test_folds_keep_sentences_whole_although_files_share_ids(begun, jsonl, records):
    jsonl(
        "dev.jsonl",
        [new | {"triple_id": old["triple_id"]} for old, new in zip(records(9), records(9, 100), strict=True)],
    )
    assert begun.train("marker", folds=2).out_of_fold.support == 30
    one, other = (json.loads(path.read_text()) for path in Path("runs/marker-all.holdout").glob("*/manifest.json"))
    assert sorted(manifest["train"][0]["sentences"] for manifest in (one, other)) == [44, 46]
    assert begun.tune("marker-all.holdout").merged.support == 30


def test_a_stopped_training_resumes_to_the_same_weights(begun, stopped_at):
    settings = {"epochs": 2, "checkpoint_minutes": 0}
    whole = begun.train("marker", name="whole", **settings)
    assert stopped_at(15, lambda: begun.train("marker", **settings), Stepper, "step")
    assert begun.train("marker", **settings).manifest.files == whole.manifest.files


def test_no_negative_is_predicted_where_the_test_set_has_none(done):
    Path("task.toml").write_text(Path("task.toml").read_text() + "test_has_negatives = false\n")
    answers = done.predict("marker").path.read_text()
    assert "Other" not in answers and answers.count("\n") == 12
    assert "Other" not in done.ensemble("marker", "marker-2").path.read_text()


def test_an_unusual_negative_label_is_named_once(jsonl, records, models, harness):
    jsonl("data.jsonl", [pair | {"relation": pair["relation"].replace("Other", "rien")} for pair in records(9)])
    harness(f"train --system marker --train data.jsonl --encoder {models / 'bert'} --epochs 1 --negative rien")
    harness("predict data.jsonl --run marker")
    found = json.loads(harness("score marker.data data.jsonl --format json").stdout)
    assert found["overall"]["tp"] + found["overall"]["fn"] == 6


def test_marks_nest():
    pair = pair_of("the Bank of Oslo, too", "Bank of Oslo", "Oslo", "ORG", "GPE")
    assert " ".join(marked(pair, True).words) == "the @ * org * Bank of # ^ gpe ^ Oslo # @ , too"
    assert marked(pair, False)[1:] == ((1, 7), (4, 6))


@given(st.integers(2, 200), st.data())
def test_a_long_sentence_keeps_both_mentions_in_view(length, data):
    words = [f"w{at}" for at in range(length)]
    subject, other = data.draw(st.lists(st.sampled_from(words), min_size=2, max_size=2, unique=True))
    whole = marked(pair_of(" ".join(words), subject, other), False)
    cut = whole.within(40, {word: len(word) for word in [GAP, *whole.words]})
    assert sum(map(len, cut.words)) <= 40
    assert [cut.words[first : last + 1] for first, last in cut[1:]] == [["@", subject, "@"], ["#", other, "#"]]


def test_types_come_from_a_corpus_and_misfits_are_penalised(begun, entities):
    run = begun.train("marker", types_from=entities, type_penalty=100, epochs=1)
    assert run.manifest.relations.schema == dict.fromkeys(["leads", "visits"], (("PERS",), ("GPE",)))
    assert b"Oslo" not in (run.folder / "types.json").read_bytes()
    entities.write_text(entities.read_text().replace("B-GPE", "B-LOC"))
    assert begun.status().runs[0].why == "the source of types entities.txt has changed"
    entities.unlink()
    answers = scorer.read(begun.predict("marker", to="jsonl").path)
    assert [pair.probabilities["leads"] < 1e-20 for pair in answers] == [False, True] * 6
    with pytest.raises(Problem, match=r"looks up its mentions' types in entities.txt"):
        begun.export("marker")
    assert not Path("exports/marker").exists()


def test_an_entity_run_types_the_mentions_and_feeds_a_graph(done, entities, file, harness):
    done.train("flat", train=entities, no_dev=True, epochs=4)
    typed = done.train("marker", name="typed", types_from="runs/flat", learning_rate=5e-3)
    assert typed.manifest.relations.typed and typed.dev_f1 == 1
    file("text.txt", "Ada rules Oslo 7\n\nBo saw Rome 8\n  Cy likes Lima 9\n")
    harness("graph text.txt --raw --entities flat --relations typed")
    found = [json.loads(line) for line in Path("graph.jsonl").read_text().splitlines()]
    assert [(t["subject"], t["relation"], t["object"], t["line"]) for t in found] == [
        ("Ada", "leads", "Oslo", 1),
        ("Cy", "visits", "Lima", 4),
    ]
    assert all(
        t["sentence"][t["object_start"] : t["object_end"]] == t["object"] and 1 / 3 < t["probability"] < 1
        for t in found
    )
    harness("graph text.txt --raw --entities flat --relations typed -o graph.csv")
    rows = list(csv.DictReader(Path("graph.csv").read_text("utf-8-sig").splitlines()))
    assert rows == [{key: str(value) for key, value in triple.items()} for triple in found]
    assert "is not a run of entities" in harness("graph text.txt --entities typed --relations flat", 1).output
    shutil.rmtree("runs/flat")
    assert next(systems.load("runs/typed").predict([pair_of("Ada rules Oslo 7", "Ada", "Oslo")])).label == "leads"


def test_a_graph_needs_the_negative_label(begun, entities, jsonl, records, harness):
    begun.train("flat", train=entities, no_dev=True, epochs=1)
    begun.train("marker", train=jsonl("true.jsonl", [p for p in records(9) if p["relation"] != "Other"]), epochs=1)
    assert (
        "has not learnt a negative label" in harness(f"graph {entities} --entities flat --relations marker", 1).output
    )


def test_an_export_runs_its_own_snippet(done, monkeypatch, capsys):
    card = (done.export("marker", gold="gold.jsonl") / "README.md").read_text("utf-8")
    monkeypatch.chdir("exports")
    exec(card.partition("```python")[2].partition("```")[0], {})
    assert capsys.readouterr().out.split()[0] in ("leads", "visits", "Other") and "Micro-F1 100.00" in card


def assert_gives_the_runs_answers_elsewhere(project, run, elsewhere, monkeypatch):
    """Moves the export to another folder and deletes the working folder's models. Returns the export."""
    pairs, home = scorer.read("gold.jsonl"), Path.cwd()
    expected = scorer.read(project.predict(run, to="jsonl").path)
    moved = shutil.move(project.export(run), elsewhere / "published")
    for folder in ("runs", "models"):
        shutil.rmtree(folder, ignore_errors=True)
    monkeypatch.chdir(elsewhere)
    for ours, theirs in zip(systems.load("published").predict(pairs), expected, strict=True):
        assert ours.probabilities == pytest.approx(theirs.probabilities, abs=1e-4)
    for path in moved.rglob("*.*"):
        assert str(home.parent).encode() not in path.read_bytes() and b"private" not in path.read_bytes(), path
        assert path.name != "sentences.json" and path.suffix != ".bin"
    return moved


def test_an_export_takes_along_the_entity_run_that_types_its_mentions(begun, entities, tmp_path_factory, monkeypatch):
    begun.train("flat", train=entities, no_dev=True, epochs=4)
    shutil.copytree("runs/flat", "models/private/flat")
    begun.train("marker", types_from="models/private/flat", epochs=1)
    assert_gives_the_runs_answers_elsewhere(begun, "marker", tmp_path_factory.mktemp("elsewhere"), monkeypatch)


@pytest.mark.parametrize("is_pickle", [False, True])
def test_an_adapters_export_takes_along_a_local_base_model(begun, models, is_pickle, tmp_path_factory, monkeypatch):
    base = shutil.copytree(models / "llama", Path("models/private/llama"))
    (base / "notes.txt").write_text("private")
    if is_pickle:
        torch.save(load_file(base / "model.safetensors"), base / "pytorch_model.bin")
        (base / "model.safetensors").unlink()
    begun.train("lora", encoder=base.resolve() if is_pickle else base, epochs=1, no_dev=True)
    moved = assert_gives_the_runs_answers_elsewhere(begun, "lora", tmp_path_factory.mktemp("elsewhere"), monkeypatch)
    assert json.loads((moved / "adapter_config.json").read_text())["base_model_name_or_path"] == "llama"
