"""Entities and then their relations, from documents to the zip."""

import json
import random
import shutil
from pathlib import Path

import pytest

import systems
from harness import Project
from scorer import Problem, Relation, Sentence, Span, read
from scorer.corpus import Document
from scorer.formats.jsonl import line_of

PEOPLE, PLACES = ("Ada", "Bo", "Cy"), ("Oslo", "Rome", "Lima")
LABELS = {"rules": "leads", "likes": "visits"}
TASK = 'name = "made-up"\ntypes = ["PER", "LOC"]\nrelations = ["leads", "visits", "left"]\nform = "test"\n'
# Both need no torch. The finder misses the names in `skip`, and the relater learns a label for each verb.
SYSTEMS = """
import json, msgspec
from scorer import Span

class Finder:
    class Settings(msgspec.Struct):
        skip: str = ""
        seed: int = 1

    def fit(self, data, run):
        known = {s.mention(span): span.type for s in data.train for span in s.spans}
        known.pop(data.settings.skip, None)
        (run.folder / "model").write_text(json.dumps([known, data.settings.seed]))

    def load(self, run):
        self.known = json.loads((run.folder / "model").read_text())[0]
        return self

    def predict(self, sentences):
        for s in sentences:
            spans = [Span(self.known[word], at, at + 1) for at, word in enumerate(s.tokens) if word in self.known]
            yield s.with_spans(spans, dict.fromkeys(spans, 0.9))

class Relater(Finder):
    kinds = ("relations",)

    def fit(self, data, run):
        known = {self.cue(pair): pair.label for pair in data.train if not pair.is_negative}
        (run.folder / "model").write_text(json.dumps([known, data.settings.seed, len(data.train)]))

    def cue(self, pair):
        between = pair.text[pair.subject.end : pair.object.start].split()
        return " ".join(word for word in between if word.islower())

    def predict(self, pairs):
        for pair in pairs:
            label = self.known.get(self.cue(pair), pair.negative)
            yield pair.with_label(label, {label: 0.9})

class Either(Relater):
    kinds = ("entities", "relations")
"""
MEMBERS = '[members.finder]\nsystem = "own:Finder"\n[members.relater]\nsystem = "own:Relater"\n'


def documents(split, count):
    """A person rules, likes or saw a place, and in every third document has left another in the next sentence."""
    rng = random.Random(split)
    for number in range(count):
        verb, person, place = rng.choice(["rules", "likes", "saw"]), Span("PER", 0, 1), Span("LOC", 2, 3)
        words = (rng.choice(PEOPLE), verb, rng.choice(PLACES), f"{split[:2].upper()}{number}")
        name = f"{split}-{number}"
        sentences = [Sentence(words, document=name).with_spans([person, place])]
        relations = [Relation(LABELS[verb], person, place)] if verb in LABELS else []
        if number % 3 == 0:
            later = ("from", rng.choice(PLACES), words[-1])
            sentences.append(Sentence(later, document=name).with_spans([Span("LOC", 1, 2)]))
            relations.append(Relation("left", person, Span("LOC", 5, 6)))
        yield Document(sentences).with_relations(relations)


def write(path, sentences):
    Path(path).write_bytes(b"".join(line_of(sentence, sentence.view("all")) + b"\n" for sentence in sentences))


@pytest.fixture
def folder(file):
    """Lays out a task that gives nothing, the entities or the pairs."""

    def lay_out(given=None, members=MEMBERS, train=40):
        for split, count in (("train", train), ("dev", 20), ("gold", 20)):
            write(f"{split}.jsonl", [sentence for one in documents(split, count) for sentence in one.sentences])
        file("task.toml", TASK + (f'given = "{given}"\n' if given else ""))
        pose = {None: Sentence.blind, "entities": lambda s: s.with_relations(()), "pairs": Sentence.with_bare_pairs}
        write("test.jsonl", map(pose[given], read("gold.jsonl")))
        file("own.py", SYSTEMS)
        files = 'task = "task.toml"\ntrain = "train.jsonl"\ndev = "dev.jsonl"\ntest = "test.jsonl"\nteam = "T"\n'
        file("harness.toml", files + members)
        return Project()

    return lay_out


def commands(project, **options):
    """Return what `run` does besides validating."""
    steps = []
    project.run(watch=steps.append, **options)
    return [step for step in steps if isinstance(step, str)][:-1]


def verbs(project):
    return [command.split()[1] for command in commands(project)]


def stale(project):
    status = project.status()
    runs = {row.name for row in status.runs if row.state == "stale"}
    return runs | {Path(row.path).name for row in (*status.predictions, *status.merges) if row.state == "stale"}


def edit(path, old, new):
    text = Path(path).read_text()
    assert old in text
    Path(path).write_text(text.replace(old, new, 1))


def test_run_finds_the_entities_and_then_their_relations(folder):
    project = folder()
    outcome = project.run()
    scored = project.score(outcome.path, "gold.jsonl")
    assert scored.overall.f1 == scored.relations.f1 == 1
    assert any(relation.reach for sentence in read(outcome.prediction) for relation in sentence.relations)
    record = json.loads(outcome.record.read_text())
    assert {entry["by"] for entry in record["read"]} >= {"runs/finder", "runs/relater"}
    assert not record["without_lineage"] and not record["used_test_labels"]
    assert commands(project) == [] and not stale(project)


def test_the_relations_are_tuned_on_predicted_entities_and_the_epoch_chosen_on_gold_ones(folder):
    outcome = folder(members=MEMBERS.replace('Finder"', 'Finder"\nskip = "Ada"')).run()
    gold = [(sentence.tokens[0], relation) for sentence in read("dev.jsonl") for relation in sentence.relations]
    assert outcome.members[1].dev_score == 1
    assert outcome.tuning.voted.fn == sum(person == "Ada" for person, _ in gold) > 0


def test_a_relation_that_is_no_candidate_counts_as_missed_on_dev(folder):
    project = folder()
    write("train.jsonl", [s.with_relations(r for r in s.relations if not r.reach) for s in read("train.jsonl")])
    run = project.train("own:Relater", name="relater")
    relations = [relation for sentence in read("dev.jsonl") for relation in sentence.relations]
    assert run.manifest.relations.candidates.distance == 0
    assert run.manifest.epochs[0].dev["recall"] == sum(not each.reach for each in relations) / len(relations) < 1


def test_only_the_stage_that_a_change_concerns_is_made_again(folder):
    project = folder()
    project.run()
    edit("train.jsonl", '"leads"', '"visits"')
    assert stale(project) == {"relater"}
    done = commands(project)
    assert "--name relater" in done[0] and not any("--run finder" in one or "entities.toml -" in one for one in done)
    edit("dev.jsonl", '"leads"', '"visits"')
    assert stale(project) == {"relater", "merge.toml"}
    project.run()
    project.train("own:Finder", name="finder", skip="Bo", force=True)
    assert {"relater.jsonl", "ensemble.jsonl"} <= stale(project) and "relater" not in stale(project)
    with pytest.raises(Problem, match=r"is stale.*predict --run finder.*--run relater"):
        project.submit("relater")
    assert "train" not in verbs(project) and not stale(project)


def test_two_predictions_chain_and_an_edit_of_the_entities_reaches_the_relations(folder, harness):
    project = folder()
    harness("train --name finder")
    harness("train --name relater")
    relate = "--run relater --system own:Relater"
    assert "needs a prediction of them" in harness(f"predict {relate}", 2).output
    harness("predict --run finder --system own:Finder")
    harness(f"predict finder {relate}")
    assert project.score("relater", "gold.jsonl").value == 1
    entities = project.predict("finder", system="own:Finder").path
    edit(entities, '"PER"', '"LOC"')
    [row] = [row for row in project.status().predictions if row.state == "stale"]
    harness(row.refresh.removeprefix("harness "))
    assert project.score("relater", "gold.jsonl").value < 1 and not stale(project)


def test_gold_entities_are_never_used_in_silence(folder, caplog):
    project = folder()
    project.train(name="relater")
    with pytest.raises(Problem, match="has no entities to relate"):
        project.predict("relater", "test", system="own:Relater")
    project.predict("relater", "dev", system="own:Relater")
    assert "with gold entities, not end to end" in caplog.text
    shutil.copy("gold.jsonl", "test.jsonl")
    project.convert("gold.jsonl", output="copy.jsonl", to="jsonl")
    for name in ("test", "gold.jsonl", "copy.jsonl"):
        with pytest.raises(Problem, match="has the test set's gold entities"):
            project.predict("relater", name, system="own:Relater")


def test_another_tasks_prediction_is_refused_as_input(folder):
    project = folder()
    project.train(name="relater")
    write("other.jsonl", [Sentence(("Ada", "IBM")).with_spans([Span("ORG", 1, 2)])])
    project.train("own:Finder", name="other", train="other.jsonl", no_dev=True, task="auto")
    other = project.predict("other", "other.jsonl", system="own:Finder")
    with pytest.raises(Problem, match="has none of the entity types of made-up"):
        project.predict("relater", other, system="own:Relater")


@pytest.mark.parametrize("given", ["entities", "pairs"])
def test_what_the_task_gives_is_not_learnt_and_its_change_is_noticed(folder, given):
    project = folder(given)
    outcome = project.run()
    assert [run.folder.name for run in outcome.members] == ["relater"]
    assert project.score(outcome.path, "gold.jsonl").relations.f1 == 1
    assert ("no_relation" in outcome.members[0].manifest.relations.labels) == (given == "entities")
    Path("test.jsonl").write_text(Path("test.jsonl").read_text().replace('"LOC"', '"PER"', 4))
    with pytest.raises(Problem, match=r"given entities test\.jsonl has changed"):
        project.submit("relater")
    assert verbs(project).count("predict") == 1 and not stale(project)


def test_folds_work_for_one_stage_and_are_refused_for_two(folder):
    with pytest.raises(Problem, match="not for a task of both entities and relations"):
        folder().run(folds=2)
    project = folder("entities")
    outcome = project.run(folds=2)
    assert outcome.members[0].out_of_fold_score == project.score(outcome.path, "gold.jsonl").value == 1


def test_each_stage_votes_and_a_system_of_both_kinds_says_which_it_learns(folder):
    with pytest.raises(Problem, match="names one member for the entities"):
        folder().run(vote=True)
    more = '[members.second]\nsystem = "own:Finder"\nseed = 2\n[members.either]\nsystem = "own:Either"\nseed = 2\n'
    project = folder(members=MEMBERS + more + 'learn = "relations"\n')
    outcome = project.run(vote=True)
    assert [run.folder.name for run in outcome.members] == ["finder", "second", "relater", "either"]
    assert outcome.entities.name == "entities.jsonl" and project.score(outcome.path, "gold.jsonl").value == 1
    edit("harness.toml", 'learn = "relations"', "")
    assert "either" in stale(project)


def test_a_task_of_entities_alone_has_one_stage(folder):
    project = folder(members='[members.finder]\nsystem = "own:Finder"\n')
    edit("task.toml", 'relations = ["leads", "visits", "left"]\n', "")
    assert [run.folder.name for run in project.run().members] == ["finder"]
    with pytest.raises(Problem, match="list their labels as `relations`"):
        project.train("own:Relater")


def test_a_tiny_encoder_learns_both_stages_and_the_runs_load_export_and_make_a_graph(folder, encoder, monkeypatch):
    training = (
        "[training]\nepochs = 10\npatience = 10\nlearning_rate = 5e-3\nhead_learning_rate = 1e-2\nlowercase = 0.0\n"
    )
    project = folder(members=f"encoder = {json.dumps(str(encoder))}\n{training}", train=80)
    outcome = project.run(fast=True)
    assert [run.folder.name for run in outcome.members] == ["crf", "packed"]
    assert project.score(outcome.path, "gold.jsonl").value > 0.9

    predicted = read("submissions/packed.jsonl")
    triples = [json.loads(line) for line in project.graph("test.jsonl", entities="crf", relations="packed").open()]
    assert len(triples) == sum(len(sentence.relations) for sentence in predicted)
    crossing = [triple for triple in triples if triple["relation"] == "left"]
    assert crossing and all(one["sentence"][one["object_start"] :].startswith(one["object"]) for one in crossing)

    exported = project.export("packed")
    for place in ("runs/packed", exported):
        assert [s.relations for s in systems.load(place).predict(predicted)] == [s.relations for s in predicted]
    card = (exported / "README.md").read_text("utf-8")
    assert "and gold entities" in card and "F1 100.00" in (project.export("crf") / "README.md").read_text("utf-8")
    monkeypatch.chdir("exports")
    exec(card.partition("```python")[2].partition("```")[0], {})
