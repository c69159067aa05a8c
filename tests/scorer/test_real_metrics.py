"""The manual's five `[metric]` tables give the organisers' figures. The files are read here by hand."""

import csv
import json
import re
from ast import literal_eval
from collections import defaultdict

import pytest

from scorer import load_task, score


def records(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def rows(path, **dialect):
    return list(csv.DictReader(path.read_text("utf-8").splitlines(), **dialect))


def runne(folder):
    texts = {one["id"]: one["sentences"] for one in records(folder / "test.jsonl")}
    return texts, [
        {one["id"]: [[start, end + 1, kind] for start, end, kind in one["ners"]] for one in records(folder / name)}
        for name in ("flawed.jsonl", "gold.jsonl")
    ]


def multicardioner(folder):
    sides = [defaultdict(list), defaultdict(list)]
    for side, name in zip(sides, ("flawed.tsv", "gold-masked.tsv"), strict=True):
        for row in rows(folder / name, delimiter="\t", quoting=csv.QUOTE_NONE):
            side[row["filename"]].append([int(row["start_span"]), int(row["end_span"]), row["label"]])
    return {path.stem: path.read_text("utf-8") for path in (folder / "test").iterdir()}, sides


def gutbrainie(folder):
    test, *files = (json.loads((folder / f"{name}.json").read_bytes()) for name in ("test", "flawed", "gold"))
    sides = [defaultdict(list), defaultdict(list)]
    for side, articles in zip(sides, files, strict=True):
        for key, article in articles.items():
            for one in article["entities"]:
                side[key, one["location"]].append([one["start_idx"], one["end_idx"] + 1, one["label"]])
    return {(key, part): article[part] for key, article in test.items() for part in ("title", "abstract")}, sides


def mushroom(folder):
    texts = {one["id"]: one["model_output_text"] for one in records(folder / "gold.jsonl")}
    return texts, [
        {one["id"]: [[*span, "X"] for span in one["hard_labels"]] for one in records(folder / name)}
        for name in ("flawed.jsonl", "gold.jsonl")
    ]


def with_its_table(name, types, root, file):
    [table] = re.findall(rf"\[metric\]  # {name}\n[^`]*", (root / "docs/metric.md").read_text("utf-8"))
    return load_task(file("task.toml", f'name = "{name}"\ntypes = {json.dumps(sorted(types))}\n{table}'))


def organisers_figure(name, public):
    expected = json.loads((public / "tasks/expected.json").read_bytes())[name]
    return expected["official"]["flawed"][expected["metric"]]


@pytest.mark.parametrize("reader", [runne, multicardioner, gutbrainie, mushroom])
def test_a_task_with_offsets(reader, public, root, file):
    name = reader.__name__
    texts, sides = reader(public / "tasks" / name)
    for path, side in zip(("flawed.jsonl", "gold.jsonl"), sides, strict=True):
        file(
            path, "".join(json.dumps({"text": text, "label": side.get(key, [])}) + "\n" for key, text in texts.items())
        )
    # RuNNE's excerpt of train lacks this type, which its metric ignores.
    types = {kind for side in sides for spans in side.values() for *_, kind in spans} - {"PENALTY"}
    found = score("flawed.jsonl", "gold.jsonl", task=with_its_table(name, types, root, file))
    assert round(found.value, 4) == organisers_figure(name, public)


def test_a_task_with_tags(public, root, file):
    folder = public / "tasks/smm4h"
    answers = {row["ID"]: literal_eval(row["predicted_ner_tags"]) for row in rows(folder / "flawed.csv")}
    gold = {row["ID"]: literal_eval(row["ner_tags"]) for row in rows(folder / "gold.csv")}
    task = with_its_table("smm4h", ["ClinicalImpacts", "SocialImpacts"], root, file)
    found = score([answers[key] for key in gold], list(gold.values()), task=task)
    assert round(found.value, 4) == organisers_figure("smm4h", public)
