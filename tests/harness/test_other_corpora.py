"""A second corpus with other types, from `init` to the model card."""

import json
import random
import re
import shutil
from pathlib import Path

import pytest
from safetensors.torch import load_file

from harness import Project
from scorer import Problem, read
from systems.training.tagging import Tagging

NAMES = {kind: [f"{kind.lower()}{number}" for number in range(12)] for kind in ("PERS", "GPE", "LOC", "DATE")}
OWN = {kind: kind for kind in NAMES}
NEWS = {"PERS": "PER", "GPE": "LOC", "LOC": "LOC"}
TABLE = '[files."news.txt"]\nrename = { PER = "PERS" }\ndrop = ["LOC"]\n'
LISTENER = """
from guesser import Guesser

class Listener(Guesser):
    def takes_unknown_types(self): return True
    def takes_stages(self): return True
"""


def corpus(name, count, types, row="{word} {tag}"):
    """Each sentence has a person, a date and a place, which is mostly a GPE. `types` are those that are annotated."""
    rng, sentences = random.Random(name), []
    for number in range(count):
        kinds = ["PERS", "DATE", "GPE" if number % 4 else "LOC"]
        rows = [(rng.choice(NAMES[kind]), f"B-{types[kind]}" if kind in types else "O") for kind in kinds]
        rows.insert(1, (f"{Path(name).stem}{number}", "O"))
        sentences.append("".join(row.format(word=word, tag=tag) + "\n" for word, tag in rows))
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text("\n".join(sentences))


def append(lines):
    with Path("harness.toml").open("a") as config:
        config.write(lines)


def change(old, new):
    text = Path("harness.toml").read_text()
    assert old in text
    Path("harness.toml").write_text(text.replace(old, new))


def advice(action):
    with pytest.raises(Problem) as refusal:
        action()
    return re.search(r"^\[files.*\n(.+\n)*", f"{refusal.value}\n", re.MULTILINE)[0]


@pytest.fixture
def files(file, root):
    for name, count, types in ("train", 48, OWN), ("dev", 8, OWN), ("test", 8, {}), ("news", 60, NEWS):
        corpus(f"{name}.txt", count, types)
    shutil.copy(root / "tests/harness/guesser.py", ".")
    file("listener.py", LISTENER)
    return Project()


@pytest.fixture
def team(files, file):
    file("task.toml", f"name = 't'\ntypes = {list(NAMES)}\nform = 'test'\n")
    keys = "team = 'T'\ntask = 'task.toml'\ntrain = ['train.txt', 'news.txt']\ndev = 'dev.txt'\ntest = 'test.txt'\n"
    file("harness.toml", f"{keys}[members.a]\nsystem = 'listener:Listener'\n")
    return files


def states(project):
    return {row.state for row in project.status().runs}


@pytest.mark.parametrize("dev", ["dev.txt", None])
def test_init_stops_with_the_lines_that_let_it_go_on(files, dev):
    def init():
        return files.init(train=["train.txt", "news.txt"], dev=dev, test="test.txt")

    assert advice(init) == TABLE and not Path("harness.toml").exists()
    append(TABLE)
    assert set(init().task.types) == set(NAMES)
    assert Path("harness.toml").read_text().endswith(TABLE)
    manifest = files.train("listener:Listener").manifest
    assert [(file.path, treatment.unknown) for file, treatment in manifest.treated] == [
        ("train.txt" if dev else "split/train.jsonl", ()),
        ("news.txt", ("DATE", "GPE", "LOC")),
    ]
    assert not any("news" in sentence.tokens[1] for sentence in read(manifest.dev.path))


@pytest.mark.parametrize("task", ["task.toml", "auto"])
@pytest.mark.parametrize("name", ["PER", "person", "pers", "human"])
def test_train_stops_at_another_name_for_a_type_wherever_the_file_is_listed(team, task, name):
    corpus("news.txt", 60, NEWS | {"PERS": name})
    change("'train.txt', 'news.txt'", "'news.txt', 'train.txt'")
    assert advice(lambda: team.train(name="a", task=task)) == TABLE.replace("PER =", f"{name} =")


def test_a_type_that_covers_several_stops_until_it_is_dropped_or_confirmed(team):
    append('[files."news.txt"]\nrename = { PER = "PERS" }\n')
    assert advice(lambda: team.train(name="a")) == TABLE
    change('"PERS" }', '"PERS", LOC = "LOC" }')
    assert team.train(name="a").manifest.treatments[1].unknown == ("DATE", "GPE")


def test_a_file_that_lacks_common_types_is_not_learnt_as_if_they_were_absent(team):
    corpus("news.txt", 60, {"PERS": "PERS"})
    lines = advice(lambda: team.train(name="a"))
    assert lines == '[files."news.txt"]\nunknown = ["GPE", "LOC", "DATE"]\n'
    append('[files."news.txt"]\nunknown = []\n')
    assert team.train(name="a").manifest.treatments == []
    # That is the run that an earlier release made of these files, and it stays current without the table.
    change('[files."news.txt"]\nunknown = []\n', "")
    team.train(name="a", reuse=True)
    assert states(team) == {"current"} and len(Path("trainings.log").read_text().splitlines()) == 1


def test_two_files_of_one_corpus_need_no_table(team, caplog):
    caplog.set_level("INFO")
    corpus("news.txt", 60, {kind: kind for kind in NAMES if kind != "LOC"})
    append('[files."new.txt"]\nstage = "early"\n')
    assert team.train(name="a").manifest.treatments == []
    assert "news.txt has no LOC" in caplog.text and '[files."new.txt"], but there is no such file' in caplog.text


@pytest.mark.parametrize(
    ("old", "new"),
    [('"PERS" }', '"DATE" }'), ("drop =", 'unknown = ["GPE"]\ndrop ='), ("drop =", 'stage = "all"\ndrop =')],
)
def test_a_changed_table_makes_the_run_stale_and_its_command_refreshes_it(team, harness, old, new):
    append(TABLE)
    team.train(name="a")
    assert states(team) == {"current"}
    change(old, new)
    [row] = team.status().runs
    assert row.state == "stale" and "the table in harness.toml of news.txt has changed" in row.why
    harness(row.refresh.removeprefix("harness "))
    assert states(team) == {"current"}
    Path("news.txt").unlink()
    assert states(team) == {"current"}


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ('rename = { PER = "PRES" }\ndrop = ["LOC"]', "renames a type to PRES"),
        ('rename = { PER = "PERS" }\ndrop = ["LOC"]\nunknown = ["DATES"]', "Did you mean DATE?"),
        ('renames = { PER = "PERS" }', "Did you mean rename?"),
        ('rename = { PER = "PERS" }\ndrop = ["LOC"]\n[files."dev.txt"]\nunknown = ["GPE"]', "dev.txt: has unknown"),
    ],
)
def test_slips_in_a_table(team, lines, message):
    append(f'[files."news.txt"]\n{lines}\n')
    with pytest.raises(Problem, match=re.escape(message)):
        team.train(name="a")


def test_a_system_that_would_learn_unknown_types_as_absent_is_refused(team):
    append(TABLE)
    with pytest.raises(Problem, match="does not annotate GPE, LOC, DATE, and guesser:Guesser"):
        team.train("guesser:Guesser")
    assert team.train("guesser:Guesser", train="train.txt").manifest.treatments == []


def test_another_corpus_is_checked_for_the_test_set(team):
    append(TABLE)
    corpus("test.txt", 8, NEWS)
    Path("news.txt").write_text(Path("news.txt").read_text() + "\n" + Path("test.txt").read_text())
    with pytest.raises(Problem, match=r"news\.txt: has 8 of the test set's sentences"):
        team.train(name="a")


def test_folds_learn_another_corpus_and_never_hold_it_out(team):
    append(TABLE)
    team.train(name="a", folds=2)
    own = [*read("train.txt"), *read("dev.txt")]
    assert [s.tokens for s in read("submissions/a-all.holdout.jsonl")] == [s.tokens for s in own]
    for path in Path("runs/a-all.holdout").glob("*/manifest.json"):
        manifest = json.loads(path.read_text())
        assert [file["sentences"] for file in manifest["train"]] == [28, 60]
        assert manifest["treatments"][1]["unknown"] == ["DATE", "GPE", "LOC"]
    assert states(team) == {"current"}

    corpus("train.txt", 48, NEWS)
    Path("train.txt").replace("news.txt")
    corpus("train.txt", 48, OWN)
    with pytest.raises(Problem, match="a run would learn what it holds out"):
        team.train(name="a", folds=2, force=True)


def test_holdout_leaves_a_domain_out_of_the_other_corpus_too(team):
    for name, types in ("own/art", OWN), ("own/law", OWN), ("more/law", NEWS), ("more/news", NEWS):
        corpus(f"{name}.txt", 24, types, row="{word} {tag}" if types is OWN else "{word} {tag}\n. O")
    change("'train.txt', 'news.txt'", "'own', 'more'")
    append(TABLE.replace("news.txt", "more"))
    assert team.holdout("listener:Listener", name="a").overall.support == 2 * 24 * 3
    manifests = [json.loads(path.read_text()) for path in sorted(Path("runs/a.holdout").glob("*/manifest.json"))]
    assert [[file["sentences"] for file in each["train"]] for each in manifests] == [[24, 48], [24, 24]]


def test_another_corpus_is_read_in_its_own_layout(team):
    for name, count, types in ("train", 48, OWN), ("dev", 8, OWN), ("test", 8, {}):
        corpus(f"{name}.txt", count, types, row="x\t{word}\tO\t{tag}")
    Path("task.toml").write_text(Path("task.toml").read_text() + "token_column = 2\ntag_columns = 4\n")
    with pytest.raises(Problem, match=r'\[files."news.txt"\]'):
        team.train(name="a")
    append(TABLE)
    plain = team.train(name="a").manifest.train[1]
    numbers = {"O": 0, "B-PER": 1, "B-LOC": 2}
    records = [
        {"tokens": s.tokens, "ner_tags": [numbers[line.split()[1]] for line in rows.splitlines()]}
        for s, rows in zip(read("news.txt"), Path("news.txt").read_text().split("\n\n"), strict=True)
    ]
    Path("news.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-16")
    change("news.txt", "news.jsonl")
    append(f"tag_names = {list(numbers)}\nencoding = 'utf-16'\n")
    assert team.train(name="a", force=True).manifest.train[1].sha256 == plain.sha256


def test_inspect_shows_another_corpus_apart(team):
    append(TABLE)
    found = team.inspect()
    assert {size.split: size.entities for size in found.sizes} == {"train": 144, "news.txt": 60, "dev": 24, "test": 0}
    assert "PER as PERS; LOC dropped; DATE, GPE, LOC unknown" in found.readings["news.txt"]
    assert found.inconsistent_count == 0


def test_the_early_stage_ends_halfway_also_after_a_stop(team, encoder, stopped_at, monkeypatch):
    append(TABLE)
    sizes, epoch = [], Tagging.epoch

    def counted(self, rng):
        examples, lengths = epoch(self, rng)
        sizes.append((len(examples), sum(bool(sentence.unknown) for _, sentence in examples)))
        return examples, lengths

    def train(name):
        return team.train(
            "flat", name=name, encoder=str(encoder), epochs=4, patience=1, batch_size=64, swap_entities=0.5
        )

    monkeypatch.setattr(Tagging, "epoch", counted)
    train("whole")
    assert sizes[:3] == [(108, 60), (108, 60), (48, 0)]
    assert stopped_at(2, lambda: train("stopped"), Tagging, "epoch")
    train("stopped")
    whole, stopped = (load_file(f"runs/{name}/model.safetensors") for name in ("whole", "stopped"))
    assert all(whole[name].equal(stopped[name]) for name in whole)
    assert [text.data.path for text in team.knn("whole").read] == ["train.txt", "dev.txt"]
    team.export("stopped", output="published")
    assert "PER as PERS; LOC dropped; DATE, GPE, LOC unknown" in Path("published/README.md").read_text("utf-8")


def test_a_sweep_and_a_self_training_follow_the_table(team):
    append(TABLE)
    team.train("listener:Listener")
    Path("raw.txt").write_text("pers1 went to gpe2 today\n")
    teacher = team.predict("runs/Listener", "raw.txt", system="listener:Listener", output="raw.jsonl")
    taught = team.train("listener:Listener", name="b", self_train=[teacher])
    assert taught.manifest.treatments[1].unknown and states(team) == {"current"}
    team.sweep("listener:Listener", vary={"seed": [1, 2]}, trials=1)
    append('stage = "all"\n')
    assert states(team) == {"stale"}
    with pytest.raises(Problem, match=r"the table in harness\.toml of news\.txt has changed"):
        team.sweep("listener:Listener", vary={"seed": [1, 2]}, trials=2)


def test_run_uploads_with_another_corpus_and_trains_again_when_its_table_changes(team):
    append(TABLE)
    first = team.run().members[0].manifest
    append('stage = "all"\n')
    assert [each.treatments[1].stage for each in (first, team.run().members[0].manifest)] == ["early", "all"]


def test_a_relation_system_passes_over_entities_alone_and_refuses_unknown_labels(files, file):
    def documents(name, labels, person="PERS"):
        entities = [
            {"id": 0, "label": person, "start_offset": 0, "end_offset": 3},
            {"id": 1, "label": "GPE", "start_offset": 7, "end_offset": 11},
        ]
        records = [
            {"id": f"{name}{at}", "text": f"Ann in Oslo {name}{at}", "entities": entities}
            | {"relations": [{"id": 0, "from_id": 0, "to_id": 1, "type": label}] if label else []}
            for at, label in enumerate(labels)
        ]
        file(f"{name}.jsonl", "".join(json.dumps(record) + "\n" for record in records))

    documents("own", ["leads", "visits"] * 2)
    documents("val", ["leads", "visits"])
    documents("more", [None, None], "PER")
    append('[files."more.jsonl"]\nrename = { PER = "PERS" }\n')
    files.init(train=["own.jsonl", "more.jsonl"], dev="val.jsonl")
    manifest = files.train("guesser:Guesser", learn="relations").manifest
    assert manifest.relations.labels and manifest.treatments[1].unknown == ("leads", "visits")
    assert files.train("guesser:Guesser", name="entities", learn="entities").manifest.treatments[1].stage == "all"
    documents("more", ["leads"], "PER")
    with pytest.raises(Problem, match="does not annotate visits"):
        files.train("guesser:Guesser", learn="relations", force=True)
