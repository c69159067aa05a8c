"""Exporting the system behind an upload. What it must answer is read from the upload itself."""

import json
import logging
import random
import re
import shutil
from functools import partial
from itertools import count, islice
from pathlib import Path

import pytest
from huggingface_hub import ModelCard

import scorer
import systems
from harness import Project
from harness.project.files.predictions import Prediction
from harness.project.files.workspace import Workspace
from scorer import Problem, Sentence
from scorer.relations.pair import pair_of
from systems.runs.checksums import checksum
from tests.harness import test_pipeline
from tests.relations import conftest as pairs

GAMBLER, RELATER = "gambler:Gambler", "gambler:Relater"
NAMES = {"Ada Berg": "PER", "Bo": "PER", "Oslo": "LOC", "New Rome": "LOC", "Acme": "ORG"}
folder = test_pipeline.folder


def members(system=GAMBLER, names="abc"):
    return "".join(f'[members.{name}]\nsystem = "{system}"\nseed = {ord(name)}\n' for name in names)


def made_up(split, size):
    """Yield the words and the tags of sentences in which a few names keep coming back."""
    coin = random.Random(split)
    for number in range(size):
        rows = []
        for name in coin.sample(sorted(NAMES), 2):
            rows += [(word, f"{'I' if at else 'B'}-{NAMES[name]}") for at, word in enumerate(name.split())]
            rows.append((f"{split}{number}", "O"))
        yield rows


def as_columns(sentences, blind=False):
    return "\n".join("".join(word + ("" if blind else f" {tag}") + "\n" for word, tag in rows) for rows in sentences)


def as_documents(sentences, blind=False):
    lines = []
    for number, both in enumerate(zip(sentences, sentences, strict=False)):
        text = " ".join(" ".join(word for word, _ in rows) + "." for rows in both)
        found = [] if blind else re.finditer("|".join(NAMES), text)
        labels = [[*match.span(), NAMES[match[0]]] for match in found]
        lines.append(json.dumps({"id": f"{text[-8:]}{number}", "text": text, "label": labels}) + "\n")
    return "".join(lines)


def lay_out(folder, root, rules='form = "test"\nlevels = 2\n', documents=False):
    """Fill a folder with a task in columns, or in documents with offsets."""
    shutil.copy(root / "tests/harness/gambler.py", folder)
    write, end = (as_documents, "jsonl") if documents else (as_columns, "txt")
    paths = "".join(f'{split} = "{split}.{end}"\n' for split in ("train", "dev", "test"))
    files = {
        **{f"{split}.{end}": write(made_up(split, 12)) for split in ("train", "dev")},
        f"gold.{end}": write(made_up("test", 12)),
        f"test.{end}": write(made_up("test", 12), blind=True),
        "task.toml": f'name = "made-up"\ntypes = ["PER", "LOC", "ORG"]\n{rules}',
        "harness.toml": f'task = "task.toml"\nteam = "T"\n{paths}{members()}',
    }
    for name, text in files.items():
        Path(folder, name).write_text(text, "utf-8")
    return Project(folder)


@pytest.fixture
def team(file, root):
    return partial(lay_out, ".", root)


@pytest.fixture(scope="module")
def released(tmp_path_factory, root):
    project = lay_out(tmp_path_factory.mktemp("released"), root)
    project.run()
    project.export("ensemble")
    return project.folder


@pytest.fixture
def exported(file, released):
    """The export in the current folder, which is a copy of one where `run` has finished."""
    shutil.copytree(released, ".", dirs_exist_ok=True)
    return Path("exports/ensemble")


@pytest.fixture
def ran(exported):
    shutil.rmtree("exports")
    return Project()


def predicted(project, names="abc", dev=False):
    for name in names:
        project.train(GAMBLER, name=name, seed=ord(name))
        project.predict(run=name, system=GAMBLER)
        if dev:
            project.predict(run=name, system=GAMBLER, source="dev")
    return project


def answers(corpus):
    if corpus.kind == "relations":
        return {pair.triple_id: pair.label for pair in corpus}
    return [(sorted(one.entities()), sorted(one.relations())) for one in corpus.documents()]


def assert_answers_as(exported, upload, test, task="task.toml"):
    """Returns the loaded export."""
    asked, loaded = scorer.read(test, task=task, blind=True), systems.load(exported, [GAMBLER, RELATER])
    wanted = scorer.read(upload, task=task, splits=[test])
    assert answers(scorer.Corpus(list(loaded.predict(asked)))) == answers(wanted)
    assert wanted.types
    return loaded


def card_of(exported):
    return (exported / "README.md").read_text("utf-8")


def refusal(project, name="ensemble", **options):
    with pytest.raises(Problem) as refused:
        project.export(name, **options)
    assert not Path("exports").exists() and not list(Path().glob(".ensemble*"))
    return str(refused.value)


def with_repeats(project):
    merge = Path("submissions/merge.toml").read_text()
    Path("repeats.toml").write_text(re.sub(r"(?m)^repeats = .*", "repeats = 0.9", merge))
    project.ensemble("a", "b", "c", merge="repeats.toml")


FORMS = ['form = "columns"', 'form = "flat"', 'form = "test"']


@pytest.mark.parametrize("rules", [*FORMS, 'form = "test"\nlevels = 2', 'form = "tags"\nlevels = 2'])
def test_every_form_of_upload_is_answered_by_a_vote_and_by_a_merge(team, rules):
    project = predicted(team(rules), dev=True)
    project.tune("a.dev", "b.dev", "c.dev")
    methods = [{"weights": [0.3, 0.2, 0.1], "min_votes": 0.2}, {"merge": "merge.toml"}]
    for method in methods:
        project.ensemble("c", "a", "b", **method)
        upload = project.submit("ensemble", force=True).path
        loaded = systems.load(project.export("ensemble", output=f"by-{min(method)}"), GAMBLER)
        wanted, ours = scorer.align(scorer.read(upload), scorer.Corpus(loaded.tag(scorer.read("test.txt"))))
        assert answers(ours) == answers(wanted) and wanted.types


def test_a_vote_of_a_vote_a_conversion_and_a_renamed_member(team):
    project = predicted(team('form = "stacked"'), "abcd")
    with Path("harness.toml").open("a") as config:
        config.write('[files."submissions/d.txt"]\nrename = { LOC = "ORG" }\ndrop = ["PER"]\n')
    project.ensemble("a", "b", min_votes=1, output="either.txt")
    project.convert("c", to="flat", output="flat.txt")
    project.ensemble("either.txt", "flat.txt", "d", output="submissions/final.jsonl")
    exported = project.export("final")
    assert_answers_as(exported, project.submit("final").path, "test.txt")
    assert exported.name == "final" and "In the answers of d, LOC becomes ORG, PER is dropped." in card_of(exported)


def test_repeated_names_are_shared_within_one_call_and_the_card_says_so(ran):
    project = ran
    with_repeats(project)
    exported = project.export("ensemble")
    loaded, test = assert_answers_as(exported, project.submit("ensemble").path, "test.txt"), scorer.read("test.txt")
    assert [s.spans for s in loaded.tag(test)] != [loaded.tag([s])[0].spans for s in test]
    assert loaded.depends_on_context and "An answer depends on the rest of its document" in card_of(exported)
    assert "Cross-validation" not in card_of(exported)  # the estimate is of the merge before it was edited


def test_without_repeats_an_endless_stream_is_answered(team, monkeypatch):
    monkeypatch.setattr("systems.ensembles.ensemble.CHUNK_SENTENCES", 5)
    project = predicted(team())
    project.ensemble("a", "b", "c")
    loaded = assert_answers_as(exported := project.export("ensemble"), project.submit("ensemble").path, "test.txt")
    numbers = count()
    found = list(islice(loaded.predict(Sentence(("Oslo", str(number))) for number in numbers), 7))
    assert [s.tokens[1] for s in found] == list("0123456") and next(numbers) < 30
    assert not loaded.depends_on_context and "without regard to the rest of its document" in card_of(exported)
    assert loaded.tag([]) == [] and [s.spans for s in loaded.tag(["", " "])] == [(), ()]


def test_whole_documents_are_cut_and_answered_as_the_test_sets_were(team):
    project = team('form = "test"\nnesting = "all"', documents=True)
    project.run()
    with_repeats(project)
    upload = project.submit("ensemble").path
    loaded = assert_answers_as(project.export("ensemble", gold="gold.jsonl"), upload, "test.jsonl")
    texts = [json.loads(line)["text"] for line in Path("test.jsonl").read_text().splitlines()]
    *found, empty = loaded.tag_documents([*texts, " "])
    assert [one.entities() for one in found] == [one.entities() for one in scorer.read(upload).documents()]
    assert [one.text for one in found] == texts and len(found[0].sentences) == 2 and not empty.entities()
    assert loaded.members["a"].tag_documents(texts[0])[0].entities()


@pytest.mark.parametrize("options", [{"fast": True}, {"folds": 2}, {"vote": True}])
def test_what_run_packs_is_exported_with_the_scores_that_score_gives(team, options, caplog, monkeypatch):
    if "fast" in options:  # whether tuning helps one member is a matter of luck here
        monkeypatch.setattr("harness.project.verbs.run.method_of", lambda *_: "merge")
    caplog.set_level(logging.INFO)
    project = team()
    outcome = project.run(**options)
    exported = project.export("ensemble", gold="gold.txt")
    assert_answers_as(exported, outcome.path, "test.txt")
    assert outcome.method == ("vote" if "vote" in options else "merge")
    assert f"This is the system of the upload submissions/{outcome.path.name}" in caplog.text
    card = ModelCard.load(exported / "README.md")
    whole = project.score(outcome.path, "gold.txt").value
    assert [result.metric_value for result in card.data.eval_results] == [round(100 * whole, 2)]
    for member in outcome.members:
        name = member.folder.name
        own = project.score(f"submissions/{name}.{'txt' if 'vote' in options else 'jsonl'}", "gold.txt").value
        assert re.search(rf"\| {name} +\|.* {100 * own:.2f} \|", card.text)
        if "folds" in options:
            assert re.search(
                rf"(?s)trained in folds.*\| {name} +\|[^\n]* {100 * member.out_of_fold_score:.2f} \|", card.text
            )
    if outcome.tuning:
        assert f"at {100 * outcome.tuning.merged_score:.2f} F1, and the plain vote" in card.text


def test_ensemble_means_the_member_whose_own_prediction_run_has_packed(team, monkeypatch):
    monkeypatch.setattr("harness.project.verbs.run.method_of", lambda *_: "member")
    project = team()
    upload = project.run(fast=True).path
    assert not Path("submissions/ensemble.txt").exists()
    assert list(assert_answers_as(project.export("ensemble"), upload, "test.txt").members) == ["a"]


def test_an_earlier_upload_is_exported_after_its_predictions_are_gone(ran, caplog):
    project, [upload] = ran, Path("submissions").glob("*.zip")
    project.ensemble("a", "b", min_votes=1)
    project.export("ensemble")
    assert "No upload here was packed from submissions/ensemble.txt" in caplog.text and upload.name in caplog.text
    for path in [*Path("submissions").glob("*.txt"), *Path("submissions").glob("*.jsonl")]:
        path.unlink()
    Path("submissions/merge.toml").unlink()
    assert_answers_as(project.export(upload.name, output="submitted"), upload, "test.txt")


def test_given_pairs(file, root):
    shutil.copy(root / "tests/harness/gambler.py", ".")
    project = predicted(pairs.lay_out(".", Path("unused")), "abcd", dev=True)
    project.tune(*(f"{name}.dev" for name in "abcd"))
    averaged = [f"submissions/{name}.jsonl" for name in "abcd"]
    for names, method in (("abcd", {}), ("abcd", {"min_votes": 2}), (averaged, {}), ("abcd", {"merge": "merge.toml"})):
        project.ensemble(*names, **method)
        shutil.rmtree("exports", ignore_errors=True)
        exported = project.export("ensemble", system=GAMBLER)
        loaded = assert_answers_as(exported, project.submit("ensemble", force=True).path, "test.jsonl")
        asked = [pair_of("Ada rules Oslo", "Ada", "Oslo"), pair_of("Bo saw Rome", "Bo", "Rome")]
        assert [(pair.subject.text, pair.triple_id) for pair in loaded.predict(asked)] == [("Ada", ""), ("Bo", "")]
        assert ("Where the votes for two labels tie" in card_of(exported)) == ("merge" not in method)


@pytest.mark.parametrize(("given", "vote"), [(None, False), ("entities", False), ("pairs", True)])
def test_entities_with_their_relations(folder, root, given, vote, monkeypatch, caplog):
    shutil.copy(root / "tests/harness/gambler.py", ".")
    project = folder(given, ("" if given else members()) + members(RELATER, "xyz"), train=12)
    upload = project.run(vote=vote).path
    exported = project.export("ensemble", gold="gold.jsonl")
    loaded = assert_answers_as(exported, upload, "test.jsonl")
    assert scorer.read(upload).relation_labels and list(loaded.members) == list("xyz" if given else "abcxyz")
    assert f"{100 * project.score(upload, 'gold.jsonl').value:.2f}, measured with these files" in card_of(exported)
    assert "An answer depends on the rest of its document" in card_of(exported)
    if given:
        again = project.predict(run=exported, system=RELATER, output="again.jsonl")
        assert answers(scorer.read(again)) == answers(scorer.read(upload))
        test_pipeline.edit("test.jsonl", '"PER"', '"LOC"')
        assert Prediction(Workspace(project.folder), "again.jsonl").stale
        test_pipeline.write("bare.jsonl", map(Sentence.blind, scorer.read("test.jsonl")))
        with pytest.raises(Problem, match="has no entities to relate"):
            project.predict(run=exported, system=RELATER, source="bare.jsonl")
    caplog.clear()
    exec(re.search(r"```python\n(.*?)```", card_of(exported), re.S)[1].replace("'ensemble'", "'exports/ensemble'"), {})
    if not given:
        [document] = loaded.tag_documents("Ada rules Oslo today. Bo likes Rome. Cy saw Lima.")
        assert all({head, tail} <= set(document.entities()) for _, head, tail, _ in document.relations())
        assert loaded.tag("") and not caplog.text


def test_a_brat_task_goes_from_run_to_the_export_of_its_upload(file, root):
    shutil.copy(root / "tests/harness/gambler.py", ".")
    for split in ("train", "dev", "test"):
        for number, record in enumerate(map(json.loads, as_documents(made_up(split, 12)).splitlines())):
            file(f"{split}/{number}.txt", text := record["text"])
            rows = [f"T{start}\t{kind} {start} {end}\t{text[start:end]}\n" for start, end, kind in record["label"]]
            if split != "test":
                file(f"{split}/{number}.ann", "".join(rows))
    project = Project()
    project.init(train="train", dev="dev", test="test", team="T")
    file("harness.toml", Path("harness.toml").read_text() + members(names="ab"))
    upload = project.run().path
    found = systems.load(project.export(upload), GAMBLER).predict(scorer.read("test", task="task.toml", blind=True))
    ours, wanted = scorer.align(scorer.read(upload), scorer.Corpus(list(found)))
    assert answers(ours) == answers(wanted) and wanted.types


def test_all_members_that_cannot_be_exported_are_named_at_once(team, file):
    project = predicted(team(), "abcde")
    project.train("gambler:Hermit", name="hermit")
    project.predict(run="hermit", system="gambler:Hermit")
    file("submissions/e.txt", Path("submissions/e.txt").read_text().replace("B-PER", "B-ORG", 1))
    project.ensemble(*"abcde", "hermit", file("theirs.txt", Path("gold.txt").read_text()))
    shutil.rmtree("runs/a")
    project.train(GAMBLER, name="b", seed=7, force=True)
    file("runs/c/model.json", "[]")
    lines = refusal(project, system="gambler:Hermit").splitlines()
    reasons = ["runs/a, which is not here", "runs/b, which has been trained again", "model.json: is missing or damaged"]
    reasons += ["e.txt: was edited by hand", "Hermit run, which has no weights", "theirs.txt: was not predicted by"]
    for reason in [*reasons, "ensemble.txt: is stale"]:
        assert sum(reason in line for line in lines) == 1, reason
    assert len(lines) == 8


def test_a_stale_merge_and_what_is_no_prediction_of_a_run_are_refused(team, file):
    project = team()
    project.run(folds=2)
    assert "is a held-out prediction" in refusal(project, "a-all.holdout")
    assert "was written by `harness tune`" in refusal(project, "submissions/merge.toml")
    assert "is not a trained run" in refusal(project, "ensembel")
    assert "is for one run" in refusal(project, no_knn=True)
    Path("test.txt").rename("moved.txt")
    assert "test.txt: is gone" in refusal(project)
    file("test.txt", Path("moved.txt").read_text().replace("Oslo", "Bergen"))
    assert "test.txt: has changed since it was predicted" in refusal(project)
    Path("moved.txt").replace("test.txt")
    file("submissions/merge.toml", Path("submissions/merge.toml").read_text() + "\n")
    assert "merge.toml has changed" in refusal(project)


def test_an_export_that_would_answer_otherwise_is_not_written(ran, file):
    project = ran
    file("gambler.py", Path("gambler.py").read_text().replace("{self.seed}", "{self.seed}!"))
    assert re.search(r"has other answers than its members give now, in \d+ of 12 .*harness ensemble", refusal(project))


def test_predict_takes_the_folder_and_its_prediction_has_a_lineage(exported, harness):
    [upload], line = Path("submissions").glob("*.zip"), f"predict --run {exported} --system {GAMBLER}"
    harness(f"{line} -o again.txt")
    packed = Project().submit("again.txt")
    assert answers(scorer.read(packed.path)) == answers(scorer.read(upload))
    assert {"train.txt", "dev.txt"} == {text["path"] for text in json.loads(packed.record.read_text())["read"]}
    assert '"start_char":0' in harness(f"{line} - --raw", stdin="Oslo and Ada Berg.\n").stdout
    assert "takes no options for the model" in harness(f"{line} --precision int8", 2).stderr
    assert "is an exported ensemble" in harness(f"export {exported}", 1).stderr
    harness("ensemble a b")
    shutil.rmtree(exported)
    harness("export ensemble")
    assert f"Refresh it with: harness predict --run {exported}" in harness("submit again.txt --force", 1).stderr


def test_an_export_outlives_the_runs_that_it_was_made_from(exported):
    project, members = Project(), (exported / "checksums.json").read_text()
    project.train(GAMBLER, name="a", seed=5, force=True)
    project.predict("a", system=GAMBLER)
    project.ensemble("a", "b")
    with pytest.raises(Problem, match="exists already, and would be lost"):
        project.export("ensemble")
    assert (exported / "checksums.json").read_text() == members
    for output in ("runs/b", "runs/c", "submissions", "."):
        with pytest.raises(Problem, match=r"would change the input|exists already"):
            project.export("ensemble", output=output)


def test_a_stop_leaves_a_whole_export_or_none(ran, stopped_at):
    at = 6  # the earlier renames are of files within the new folder
    while stopped_at(at, lambda: ran.export("ensemble")):
        assert not list(Path().glob("exports/*")) + list(Path().glob(".ensemble*"))
        at += 1
    assert at > 6 and systems.load("exports/ensemble", GAMBLER).tag("Oslo")


def test_every_file_but_the_card_is_covered_by_a_checksum(exported):
    files = [path for path in exported.rglob("*") if path.is_file() and path.name != "README.md"]
    assert len(files) == 11
    for path in files:
        content = path.read_bytes()
        for change in (path.unlink, lambda: path.write_bytes(re.sub(rb"\d", b"1", content) + b" ")):  # noqa: B023
            change()
            with pytest.raises(Problem, match=r"damaged|is missing"):
                systems.load(exported, GAMBLER)
        path.write_bytes(content.replace(b"\n", b"\r\n"))  # as Git does on Windows
    (exported / "README.md").write_text("licence: mit")
    systems.load(exported, GAMBLER)
    (exported / "members/a/added_tokens.json").write_text("{}")
    with pytest.raises(Problem, match=r"added_tokens.json: is not a file of this export"):
        systems.load(exported, GAMBLER)


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("ensemble.json", '"name": "a"', '"name": "../../../runs/a"', "is damaged"),
        ("ensemble.json", '"format_version": 2', '"format_version": 3', "from a later release"),
        ("members/a/manifest.json", '"model.json"', '"../b/model.json"', "lists a file outside|not a file of this"),
        ("members/a/manifest.json", '"seed": 97', '"encoder": "../../elsewhere"', "names a model outside"),
        ("members/a/manifest.json", GAMBLER, "prompt", "has no weights"),
        ("members/a/manifest.json", GAMBLER, "other:Code", "which is not installed"),
    ],
)
def test_a_folder_leads_to_no_other_file_and_no_code_even_if_its_checksums_fit(exported, name, old, new, message):
    (exported / name).write_text((exported / name).read_text().replace(old, new))
    sums = json.loads((exported / "checksums.json").read_text())
    (exported / "checksums.json").write_text(json.dumps(sums | {name: checksum(exported / name)}))
    with pytest.raises(Problem, match=message):
        systems.load(exported, GAMBLER)


def test_a_member_that_links_out_of_the_folder_is_refused(exported):
    (exported / "members/a").rename("outside")
    (exported / "members/a").symlink_to(Path("outside").absolute())
    with pytest.raises(Problem, match="leads out of the export"):
        systems.load(exported, GAMBLER)


def test_names_stay_text_in_the_card(team):
    project = predicted(team(), "ab")
    project.ensemble("a", "b")
    gold = shutil.copy("gold.txt", "<b>[x](y)|.txt")
    card = ModelCard.load(project.export("ensemble", gold=gold, output="*a*\n# <script>") / "README.md")
    prose = re.sub(r"(?s)```.*?```|<!--.*?-->", "", card.text)
    assert not re.search(r"(?<!\\)[<\[]", prose) and r"# \*a\* # \<script\>" in prose


def test_real_models_answer_elsewhere_and_nothing_private_goes_along(week, tmp_path_factory, monkeypatch, harness):
    home, test = Path.cwd(), scorer.read("blind")
    week.predict("sigmoid", precision="fp16")
    shutil.copy("submissions/merge.toml", "merge.toml")
    week.ensemble("crf", "globalpointer", "sigmoid", merge=home / "merge.toml")
    wanted = scorer.read(week.submit("ensemble").path)
    assert "gives the answers of submissions/ensemble.txt for all" in harness("export ensemble").stderr
    moved = shutil.move("exports/ensemble", tmp_path_factory.mktemp("elsewhere") / "ensemble")
    shutil.rmtree("runs")
    monkeypatch.chdir(moved.parent)
    loaded = systems.load("ensemble")
    assert [s.spans for s in loaded.tag(test)] == [s.spans for s in wanted] and wanted.types
    assert [member.encoder.precision for member in loaded.members.values()] == ["float32", "float32", "fp16"]
    exec(re.search(r"```python\n(.*?)```", card_of(moved), re.S)[1], {})
    assert [path.name for path in moved.rglob("*.md")] == ["README.md"]
    for path in moved.rglob("*.*"):
        assert str(home.parent).encode() not in path.read_bytes(), path
        assert path.suffix in (".json", ".safetensors", ".md") and path.name != "sentences.json"
    assert not any(member.splitting.words for member in loaded.members.values())


@pytest.mark.parametrize("made_by", ["working-folder-1", "working-folder-2/relations"])
def test_the_upload_of_an_earlier_release_is_exported(file, root, made_by):
    shutil.copytree(root / "tests/data" / made_by, ".", dirs_exist_ok=True)
    project, [upload] = Project(), Path("submissions").glob("*_run-*.zip")
    test = scorer.read(re.search(r"(?m)^test = .(.*).$", Path("harness.toml").read_text())[1])
    found = scorer.Corpus(list(systems.load(project.export("ensemble")).predict(test)))
    assert answers(found) == answers(scorer.read(upload))
