"""Which label of a record counts, which label is negative, and other tools' records."""

import json
import zipfile
from pathlib import Path

import pytest

import scorer
from harness import Project
from scorer import Counts, Problem, score
from scorer.merge.relation_tuning import Member, Merge
from scorer.relations.pair import Mention, Pair, pair_of
from systems.relations.marks import tell_placing

CASES = Path(__file__).parent.parent / "data/cases/pairs"


def answer(label, probabilities):
    return [{"triple_id": "1", "relation": label, "probabilities": probabilities}]


@pytest.mark.parametrize("edit", ["leads", "visits", "unlisted"])
def test_an_edited_label_wins_over_its_probabilities(jsonl, edit):
    for name in ("a.jsonl", "b.jsonl"):
        jsonl(name, answer(edit, {"Other": 0.9, "leads": 0.07, "visits": 0.03}))
    [voted] = scorer.read(Project().ensemble("a.jsonl", "b.jsonl", output="merged.jsonl").path)
    merge = Merge(negative_factor=0.7, members=[Member(name, True, 0.5) for name in "ab"])
    [tuned] = merge.apply([scorer.read("a.jsonl"), scorer.read("b.jsonl")])
    assert voted.label == tuned.label == edit


def test_a_runs_best_relation_is_no_edit_where_the_test_set_has_no_negatives(jsonl):
    chances = {"no_relation": 0.7, "Personal.birth_place": 0.2, "Location.lives_in": 0.1}
    for task in (None, scorer.load_task("wojood-relations")):
        [own] = scorer.read(jsonl("own.jsonl", answer("Personal.birth_place", chances)), task=task)
        [edited] = scorer.read(jsonl("edited.jsonl", answer("Location.lives_in", chances)), task=task)
        assert (own.probabilities, edited.probabilities) == (chances, {"Location.lives_in": 1.0})


def test_an_edit_reaches_the_upload_where_a_run_would_never_answer_so(jsonl, harness):
    chances = {"no_relation": 0.1, "Personal.birth_place": 0.9}
    pair = {"sentence": "ولد عمر في غزة", "subject": "عمر", "object": "غزة", "probabilities": chances}
    labels = {"t1": "no_relation", "t2": "Location.lives_in"}
    jsonl("edited.jsonl", [pair | {"triple_id": name, "relation": label} for name, label in labels.items()])
    jsonl("test.jsonl", [pair | {"triple_id": name} for name in labels])
    harness("submit edited.jsonl --against test.jsonl --team T -o up.zip")
    with zipfile.ZipFile("up.zip") as archive:
        assert archive.read("predictions.txt") == b"t1\tno_relation\nt2\tLocation.lives_in\n"


@pytest.mark.parametrize("key", ["predicted_relation", "prediction", "pred_label"])
def test_a_prediction_beside_gold_is_what_is_scored_and_packed(jsonl, records, harness, key):
    jsonl("both.jsonl", [pair | {key: "visits"} for pair in records(3)])
    for gold in (jsonl("gold.jsonl", records(3)), "both.jsonl"):
        assert scorer.score("both.jsonl", gold).overall == Counts(1, 5, 1)
    harness(f"submit both.jsonl --against {jsonl('test.jsonl', records(3, blind=True))} --team T -o up.zip")
    with zipfile.ZipFile("up.zip") as archive:
        assert set(archive.read("predictions.txt").decode().split()[1::2]) == {"visits"}


def test_an_unclear_or_missing_prediction_beside_gold_is_refused(jsonl, records):
    gold = jsonl("gold.jsonl", records(3))
    jsonl("two.jsonl", [pair | {"pred": "visits", "prediction": "Other"} for pair in records(3)])
    with pytest.raises(Problem, match="both pred and prediction"):
        scorer.score("two.jsonl", gold)
    assert scorer.score("two.jsonl", gold, predicted_column="prediction").overall == Counts(0, 0, 2)
    with pytest.raises(Problem, match="has no label"):
        scorer.score(jsonl("empty.jsonl", [pair | {"predicted_relation": None} for pair in records(3)]), gold)


def test_a_test_sets_own_prediction_key_does_not_reach_our_answers(jsonl, records):
    [pair, _] = scorer.read(jsonl("test.jsonl", [one | {"prediction": "old"} for one in records(1)]), blind=True)
    scorer.write([pair.with_label("new")], "answer.jsonl", "jsonl")
    assert "old" not in Path("answer.jsonl").read_text()
    assert scorer.read("answer.jsonl")[0].label == "new"


def semeval_with(public, file, negative):
    gold = [json.loads(line) for line in (public / "semeval2010/test.jsonl").read_text().splitlines()]
    key = "".join(f"{pair['triple_id']}\t{pair['relation']}\n" for pair in gold)
    answers = (public / "semeval2010/attention-lstm.txt").read_text()
    return file("answers.txt", answers.replace("Other", negative)), file("key.txt", key.replace("Other", negative))


@pytest.mark.parametrize("negative", ["no_rel", "NOTA", "unrelated", "O", "N/A"])
def test_semeval_with_another_usual_negative_label(public, file, negative):
    assert scorer.score(*semeval_with(public, file, negative)).overall == Counts(1956, 418, 307)


@pytest.mark.parametrize("negative", ["false", "Sonstige"])
def test_semeval_with_an_unusual_negative_label_is_refused_until_it_is_stated(public, file, negative):
    files = semeval_with(public, file, negative)
    with pytest.raises(Problem, match=f"`negative='{negative}'`"):
        scorer.score(*files)
    assert scorer.score(*files, negative=negative).overall == Counts(1956, 418, 307)


def test_answers_that_are_mostly_o_are_not_tags(file):
    key = file("key.txt", "".join(f"t{number}\t{'O' if number % 4 else 'leads'}\n" for number in range(20)))
    assert scorer.read(key).kind == "relations"
    assert scorer.score(key, key).overall == Counts(5, 0, 0)


@pytest.mark.parametrize("alike", ["no_rel", "No-Relation", "nil"])
@pytest.mark.parametrize("side", [0, 1])
def test_a_stated_negative_label_with_a_look_alike_in_either_file(jsonl, records, alike, side):
    positive = [pair | {"relation": "leads"} for pair in records(3)]
    files = [jsonl("one.jsonl", positive), jsonl("other.jsonl", [positive[0] | {"relation": alike}, *positive[1:]])]
    with pytest.raises(Problem, match=f"other.jsonl: has no label no_relation. Is it `negative='{alike}'`"):
        scorer.score(files[side], files[1 - side], negative="no_relation")


@pytest.mark.parametrize("name", ["opennre-text.jsonl", "opennre-token.txt"])
def test_opennre(name):
    pairs = scorer.read(CASES / name)
    assert [(p.triple_id, p.subject.text, p.label, p.object.text, p.object.start) for p in pairs] == [
        ("1", "Orla Venn", "founded", "Kelp Works", 18),
        ("2", "Kelp Works", "based_in", "Tarnby", 32),
    ]


def test_tacred():
    [pair] = scorer.read(CASES / "tacred.json")
    assert (pair.triple_id, pair.subject.text, pair.object.text) == ("a1", "Kelp Works", "Orla Venn")
    assert (pair.label, pair.subject.type) == ("org:founded_by", "ORGANIZATION")


@pytest.mark.parametrize(
    ("name", "right", "wrong"), [("opennre-text.jsonl", "[0, 9]", "[0, 8]"), ("opennre-token.txt", "[0, 2]", "[0, 9]")]
)
def test_wrong_opennre_offsets_are_refused(file, name, right, wrong):
    with pytest.raises(Problem, match=r":1: .*offsets"):
        scorer.read(file(name, (CASES / name).read_text().replace(right, wrong)))


@pytest.mark.parametrize(
    ("labels", "types", "doubtful"),
    [
        (["zilch"] * 7 + ["owns", "leads", "visits"], False, "zilch"),
        (["zilch", "owns", "leads"], True, "zilch"),
        (["aucune", "owns", "leads"], False, "aucune"),
        (["owns", "owns", "leads", "visits"], False, None),
    ],
)
def test_a_label_that_is_used_as_a_negative_one_must_be_settled(file, labels, types, doubtful):
    records = []
    for number in range(60):
        label = labels[number % len(labels)]
        record = {"triple_id": number, "sentence": "Ann met Bo", "subject": "Ann", "object": "Bo", "relation": label}
        kinds = {"subject_type": "ABCD"[number % 4] if label == "zilch" else "A", "object_type": "A"}
        records.append(json.dumps(record | kinds if types else record) + "\n")
    gold = file("gold.jsonl", "".join(records))
    if doubtful:
        with pytest.raises(Problem, match=f"negative='{doubtful}'"):
            score(gold, gold)
    right = sum(labels[number % len(labels)] != doubtful for number in range(60))
    assert score(gold, gold, negative=doubtful).overall.tp == right


def test_only_mentions_without_offsets_are_said_to_be_placed_by_rule(caplog):
    caplog.set_level("INFO")
    nested = Pair(("Oslo", "Bank"), text="Oslo Bank", subject=Mention("Oslo Bank", 0, 9), object=Mention("Oslo", 0, 4))
    tell_placing([nested])
    assert not caplog.text
    tell_placing([pair_of("Oslo Bank", "Oslo Bank", "Oslo")])
    assert "nested 1" in caplog.text
