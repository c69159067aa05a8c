"""From `init` through `run` to the organisers' own layout."""

import json
import re
import shutil
import tomllib
import zipfile
from pathlib import Path

import pytest

import systems
from harness import Project
from scorer import read

QUICK = "epochs = 8\nbatch_size = 2\nlearning_rate = 1e-2\nhead_learning_rate = 3e-2\n"
NAMES = [("Ada", "Oslo"), ("Bo", "Rome"), ("Cy", "Lima"), ("Di", "Kiev")]


def sentences(verbs):
    return [[(who, "PER"), (verb, ""), (where, "LOC"), (".", "")] for verb in verbs for who, where in NAMES]


SPLITS = {
    "train": sentences(["met", "saw", "left", "found"]),
    "dev": sentences(["won", "hit"]),
    "test": sentences(["got", "had"]),
}


def tag(kind):
    return f"B-{kind}" if kind else "O"


def germeval(rows, blind):
    def row(at, word, kind):
        return f"{at}\t{word}" + ("" if blind else f"\t{tag(kind)}\t{tag('LOC' if word == 'Ada' else '')}")

    return "".join(
        "#\thttp://a.b\t[2014]\n" + "".join(row(at, *w) + "\n" for at, w in enumerate(s, 1)) + "\n" for s in rows
    )


def hipe(rows, blind):
    head = "TOKEN\tNE-COARSE-LIT\tNE-COARSE-METO\tNE-FINE-LIT\tNEL-LIT\tMISC\n"
    lines = [
        [f"{w}\t" + ("_\t_\t_" if blind else f"{tag(k)}\tO\t{tag(k and k + '.x')}") + "\t_\t_\n" for w, k in s]
        for s in rows
    ]
    return head + "\n".join(f"# hipe2022:document_id = {at}\n" + "".join(s) for at, s in enumerate(lines))


def multiconer(rows, blind):
    lines = [[f"{w} _ _" + ("" if blind else f" {tag(k)}") + "\n" for w, k in s] for s in rows]
    return "\n".join(f"# id {at}\tdomain=en\n" + "".join(s) for at, s in enumerate(lines))


def by_character(sentence):
    text = " ".join(word for word, _ in sentence[:-1]) + "."
    return text, [(text.index(word), text.index(word) + len(word), kind) for word, kind in sentence if kind]


def doccano(rows, blind):
    records = [
        {"id": at, "text": text, "label": [] if blind else found}
        for at, (text, found) in enumerate(map(by_character, rows))
    ]
    return "".join(json.dumps(record) + "\n" for record in records)


def spreadsheet(rows, blind):
    lines = [
        f"{n if not at else ''},{w},{'O' if blind else tag(k)}\n"
        for n, s in enumerate(rows, 1)
        for at, (w, k) in enumerate(s)
    ]
    return "Sentence #,Word,Tag\n" + "".join(lines)


def lay_out(file, writer, suffix):
    for name, rows in SPLITS.items():
        file(f"{name}{suffix}", writer(rows, blind=name == "test"))
    file(f"gold{suffix}", writer(SPLITS["test"], blind=False))
    return f"--train train{suffix} --dev dev{suffix} --test test{suffix}"


@pytest.fixture
def start(harness, file, encoder):
    def init(flags, settings=QUICK):
        harness(f"init {flags} --team Us --encoder {encoder}")
        file("harness.toml", Path("harness.toml").read_text("utf-8") + settings)
        return Project()

    return init


def uploaded(outcome):
    with zipfile.ZipFile(outcome.path) as archive:
        return {name: archive.read(name).decode() for name in archive.namelist()}


@pytest.mark.parametrize(
    ("writer", "suffix"), [(germeval, ".tsv"), (multiconer, ".conll"), (doccano, ".jsonl"), (spreadsheet, ".csv")]
)
def test_a_task_that_is_learnt_comes_back_as_its_gold_file(start, harness, file, writer, suffix):
    project = start(lay_out(file, writer, suffix))
    for vote in (False, True):
        [content] = uploaded(project.run(vote=vote)).values()
        if writer is doccano:
            assert list(map(json.loads, content.splitlines())) == list(
                map(json.loads, Path("gold.jsonl").read_text().splitlines())
            )
        else:
            assert content == Path(f"gold{suffix}").read_text()
    assert "$ harness predict" not in harness("run --vote").stdout
    assert {row.state for row in project.status().predictions} == {"current"}
    answer = project.predict("crf").path
    assert project.score(answer, f"gold{suffix}").overall == project.score("crf", f"gold{suffix}").overall
    harness(f"convert crf --like test{suffix} -o again")
    assert Path("again").read_bytes() == answer.read_bytes()
    harness("validate crf")


def test_hipe_asks_for_its_column_once(start, harness, file):
    flags = lay_out(file, hipe, ".tsv")
    assert "--tag-columns NE-COARSE-LIT" in harness(f"init {flags}", 1).stderr
    assert not Path("harness.toml").exists()
    [content] = uploaded(start(f"{flags} --tag-columns NE-COARSE-LIT").run()).values()
    blind, gold = (Path(name).read_text().splitlines() for name in ("test.tsv", "gold.tsv"))
    for ours, given, right in zip(content.splitlines(), blind, gold, strict=True):
        assert ours.split("\t") == right.split("\t")[:2] + given.split("\t")[2:]


def test_a_brat_folder(start, harness, file):
    for name, rows in (SPLITS | {"gold": SPLITS["test"]}).items():
        for at in range(0, len(rows), 2):
            (first, ours), (second, theirs) = map(by_character, rows[at : at + 2])
            text, found = (
                f"{first}\n{second}\n",
                ours + [(a + len(first) + 1, b + len(first) + 1, k) for a, b, k in theirs],
            )
            file(f"{name}/d{at}.txt", text)
            if name != "test":
                file(
                    f"{name}/d{at}.ann",
                    "".join(f"T{n}\t{k} {a} {b}\t{text[a:b]}\n" for n, (a, b, k) in enumerate(found, 1)),
                )
    project = start("--train train --dev dev --test test")
    gold = {path.name: path.read_text() for path in Path("gold").glob("*.ann")}
    assert uploaded(project.run()) == uploaded(project.run(vote=True)) == gold
    assert {path.name: path.read_text() for path in Path("submissions/crf").iterdir()} == gold
    assert project.score("submissions/crf", "gold").overall.f1 == project.score("crf", "gold").overall.f1 == 1

    file("submissions/crf/README.md", "mine")
    project.train("crf", force=True, epochs=1)
    assert "-o submissions/crf" in harness("submit crf", 1).stderr
    project.predict("crf")
    assert Path("submissions/crf/README.md").read_text() == "mine"
    file("submissions/crf/d0.ann", "T1\tPER 0 2\tAd\n")
    assert "edited by hand" in harness("predict --run crf", 1).stderr
    assert "folder of yours" in harness("predict --run crf -o gold", 1).stderr


@pytest.mark.parametrize(
    ("train", "test", "flags"),
    [
        ("germeval-gold.tsv", "germeval-blind.tsv", ""),
        ("hipe-gold.tsv", "hipe-blind.tsv", "--tag-columns NE-COARSE-LIT"),
        ("multiconer.conll", "multiconer.conll", ""),
    ],
)
def test_the_real_files(start, harness, file, root, public, train, test, flags):
    """Each has one labelled file, so this learns the test text, and must say so. The members memorise its names."""
    real, manual = public / "layouts/real", (root / "docs/python.md").read_text("utf-8")
    file("names.py", re.findall(r"```python\n(.*?)```", manual, re.S)[-1])
    members = "[members.a]\nsystem = 'names:Gazetteer'\n[members.b]\nsystem = 'names:Gazetteer'\nleast = 2\n"
    project = start(f"--train {real / train} --test {real / test} {flags}", members)
    assert "--allow-test-labels" in harness("run --vote", 1).stderr
    outcome = project.run(vote=True, allow_test_labels=True)
    [content] = uploaded(outcome).values()
    for ours, given in zip(content.splitlines(), (real / test).read_text("utf-8").splitlines(), strict=True):
        assert ours == given if given.startswith(("# ", "#\t")) or not given else ours.split()[0] == given.split()[0]
    assert project.score(outcome, real / train).overall.tp > 10


def test_an_upload_of_tags_alone_under_an_exact_name_and_with_no_zip(start, harness, file):
    project = start(lay_out(file, multiconer, ".conll"))
    rules = (
        Path("task.toml")
        .read_text()
        .replace('form = "test"', 'form = "tags"\nzip = false\nfile_name = "en.pred.conll"')
    )
    file("task.toml", rules)
    outcome = project.run()
    assert outcome.path.name == "en.pred.conll" and outcome.path.read_text().startswith("B-PER\nO\nB-LOC\nO\n\nB-PER")
    assert project.submit("ensemble", output="mine.conll").path.read_text() == outcome.path.read_text()
    assert [row.state for row in project.status().zips] == ["current"] * 2
    assert "tags-alone" in project.score(outcome, "gold.conll").signature
    assert "$ harness submit" not in harness("run").stdout


def test_a_flat_task_under_auto_gets_one_tag_a_row_with_its_tabs(harness, file):
    file("train.txt", "a\tB-X\nb\tB-Y\n")
    file("test.txt", "c\r\nd\r\n")
    file("harness.toml", "task = 'auto'\ntrain = 'train.txt'\ntest = 'test.txt'\nteam = 'T'\n")
    found = [{"type": "X", "start": 0, "end": 2, "score": 0.6}, {"type": "Y", "start": 1, "end": 2, "score": 0.9}]
    file("p.jsonl", json.dumps({"tokens": ["c", "d"], "spans": found}))
    assert list(uploaded(Project().submit("p.jsonl")).values()) == ["c\tO\r\nd\tB-Y\r\n"]


@pytest.mark.parametrize(
    ("text", "encoder"),
    [
        ("the B-X\nof O\nand O\n\n", "roberta-base"),
        ("زار B-X\nنابلس O\n\n", "ARBERTv2"),
        ("北 B-X\n京 O\n\n", "xlm-roberta-base"),
    ],
)
def test_init_suits_the_encoder_to_the_text_and_sets_a_dev_aside(harness, file, text, encoder):
    file("train.txt", "".join(f"-DOCSTART- O\n\n{at} O\n{text}{text}" for at in range(20)))
    harness("init --train train.txt")
    config = tomllib.loads(Path("harness.toml").read_text("utf-8"))
    assert config["encoder"].split("/")[1] == encoder
    train, dev = read(config["train"]), read(config["dev"])
    assert (len(train), len(dev)) == (36, 4) and not {s.document for s in train} & {s.document for s in dev}
    assert "exists already" in harness("init --train train.txt", 1).stderr


def test_init_knows_adaptner_by_its_columns(harness, file, lay_out):
    lay_out("data")
    harness("init --train data/train.txt --dev data/dev --test data/blind")
    assert 'task = "adaptner"' in Path("harness.toml").read_text() and not Path("task.toml").exists()


def test_inspect_in_every_format(project, harness, file):
    file("dev/Art.txt", "نابلس I-PERS\nجيد O\n\nنعم O\n")
    found = json.loads(harness("inspect --format json").stdout)
    assert (found["shared"][0]["sentences"], found["inconsistent"][0]["text"]) == (1, "نابلس")
    for form in ("table", "csv", "markdown", "latex"):
        shown = harness(f"inspect --format {form}").stdout
        assert all(part in shown for part in ("Sizes", "Types", "unseen", "Ill-formed", "dev/Art.txt:1", "cannot hold"))
    assert [size.split for size in project.inspect("train.txt", "gold").sizes] == ["train", "gold", "gold", "gold"]


def test_the_flags_for_columns_and_metrics(harness, file, root):
    def counts(line):
        return list(json.loads(harness(f"score {line} --format json").stdout)["overall"].values())[:3]

    both = root / "tests/data/layouts/small/gold-beside-prediction.txt"
    assert counts(f"{both} {both}") == [2, 1, 2]
    assert counts(f"{both} {both} --gold-column 3 --predicted-column 2") == [2, 2, 1]
    file("gold", "a B-X\nb I-X\nc B-Y\nd B-Y\n")
    file("near", "a O\nb B-X\nc B-Y\nd B-Y\n")
    file("rare", "a B-X\nb I-X\nc O\nd O\n")
    assert (counts("near gold"), counts("near gold --match overlap")) == ([2, 1, 1], [3, 0, 0])
    board = json.loads(harness("compare near rare --gold gold --average macro --format json").stdout)
    assert [system["f1"] for system in board["systems"]] == [0.5, 0.5] and "view:unofficial" in board["signature"]


def test_dev_f1_by_character_is_what_predicting_and_scoring_give(start, file):
    flags = lay_out(file, doccano, ".jsonl")
    inside_a_word = {"text": "Ada won Osloish.", "label": [[0, 3, "PER"], [8, 12, "LOC"]]}
    file("dev.jsonl", Path("dev.jsonl").read_text() + json.dumps(inside_a_word) + "\n")
    project = start(flags)
    assert project.train("crf").dev_f1 == project.score(project.predict("crf", "dev"), "dev").overall.f1 < 1


def test_raw_text_is_cut_as_the_runs_training_data_and_an_older_runs_as_before(project, harness, file, root):
    file("train.txt", "the O\nU.K. B-GPE\ndoes O\nn't O\n1.5 O\n")
    project.train("flat", epochs=1, no_dev=True)
    text, ours = "U.S. isn't 3.5 北京", ["U.S.", "is", "n't", "3.5", "北", "京"]
    assert json.loads(harness("predict --run flat -", stdin=f"{text}\n").stdout)["tokens"] == ours
    assert list(systems.load("runs/flat").tag(text)[0].tokens) == ours
    shutil.copytree(root / "tests/data/stored/1/runs/crf", "runs/old")
    assert " ".join(systems.load("runs/old").tag(text)[0].tokens) == "U . S . isn ' t 3 . 5 北京"


def test_a_token_that_is_white_space_reaches_the_zip(start, file):
    def essays(rows, blind):
        records = [{"document": at, "tokens": ["\n\n", *(word for word, _ in s)]} for at, s in enumerate(rows)]
        tags = [{} if blind else {"labels": ["O", *(tag(kind) for _, kind in s)]} for s in rows]
        return json.dumps([record | own for record, own in zip(records, tags, strict=True)])

    [content] = uploaded(start(lay_out(file, essays, ".json")).run(fast=True)).values()
    assert json.loads(content) == json.loads(Path("gold.json").read_text())


def test_submit_packs_the_prediction_and_not_the_gold_beside_it(file):
    record = {"tokens": ["Ada", "Oslo"], "ner_tags": ["B-PER", "B-LOC"]}
    file("test.jsonl", json.dumps({"tokens": record["tokens"]}))
    Project().init(train=file("train.jsonl", json.dumps(record)), dev="train.jsonl", test="test.jsonl")
    both = file("both.jsonl", json.dumps(record | {"predictions": ["O", "B-PER"]}))
    [content] = uploaded(Project().submit(both)).values()
    assert json.loads(content) == record | {"ner_tags": ["O", "B-PER"]}
