"""Reading, scoring and merging relations, with no model."""

import json
import random
import zipfile
from itertools import permutations
from pathlib import Path

import pytest
from sklearn.metrics import f1_score

import scorer
from harness import Project
from scorer import Counts, Problem
from scorer.metric.definition import MICRO_F1
from scorer.metric.scoring import scored_units, unit_statistics
from scorer.relations.mentions import has_subject_first, placed
from scorer.relations.pair import pair_of

ANSWERS = "t0a\tleads\nt0b\tleads\nt1a\tleads\nt1b\tOther\nt2a\tOther\nt2b\tOther\n"


@pytest.fixture
def gold(jsonl, records):
    return jsonl("gold.jsonl", records(3))


def test_the_real_semeval_answers(public, harness):
    files = f"{public}/semeval2010/attention-lstm.txt {public}/semeval2010/test.jsonl"
    for flag in ("--negative Other", ""):
        found = json.loads(harness(f"score {files} {flag} --format json").stdout)
        assert [found["overall"][key] for key in ("tp", "fp", "fn")] == [1956, 418, 307]
        assert found["signature"].endswith("negative:Other")


@pytest.mark.parametrize("seed", range(3))
def test_the_metric_is_scikit_learns_without_the_negative_label(seed, jsonl, file, records):
    rng, pairs = random.Random(seed), records(30)
    guesses = {pair["triple_id"]: rng.choice(["leads", "visits", "Other"]) for pair in pairs}
    file("guess.txt", "".join(f"{name}\t{guesses[name]}\n" for name in rng.sample(list(guesses), len(guesses))))
    truth, given = [pair["relation"] for pair in pairs], list(guesses.values())
    found = scorer.score("guess.txt", jsonl("gold.jsonl", pairs))
    assert found.overall.f1 == pytest.approx(f1_score(truth, given, labels=["leads", "visits"], average="micro"))
    assert found.macro_f1 == pytest.approx(f1_score(truth, given, labels=["leads", "visits"], average="macro"))
    without = scorer.score("guess.txt", "gold.jsonl", negative="")
    assert without.overall.f1 == pytest.approx(f1_score(truth, given, average="micro"))


@pytest.mark.parametrize(
    "saved",
    [
        ANSWERS.replace("\n", "\r\n").encode("utf-8-sig"),
        ANSWERS.encode("utf-16"),
        "triple_id,relation\n" + ANSWERS.replace("\t", ","),
        '"' + ANSWERS.replace("\t", '";"').replace("\n", '"\n"')[:-1],
        ANSWERS.replace("\t", "  ").replace("\n", " \n\n"),
        "".join('{{"triple_id": "{}", "relation": "{}"}}\n'.format(*row.split()) for row in ANSWERS.splitlines()),
    ],
)
def test_answers_as_people_save_them(saved, gold, file):
    assert scorer.score(file("answers.txt", saved), gold).overall == Counts(1, 2, 1)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("t1a\tleads\n", "", "lacks the id 't1a' of gold.jsonl:3"),
        ("t1a", "t0a", "answers.txt:3: the id 't0a' is at line 1 too"),
        ("t1a", "t9", "answers.txt:3: the id 't9' is not in"),
        ("t1a\tleads", "t1a\tLeads", "answers.txt:3: 'Leads' is not a label"),
        ("t1a\tleads", "t1a\t", "answers.txt:3: .* is not an id, a tab and a label"),
        ("t1b\tOther", "t1b\tno_relation", "look like the negative label"),
    ],
)
def test_a_wrong_answer_file_is_refused_at_its_line(old, new, said, gold, file):
    with pytest.raises(Problem, match=said):
        scorer.score(file("answers.txt", ANSWERS.replace(old, new)), gold)


def test_other_slips(gold, file, jsonl, records, harness, nested):
    file("answers.txt", ANSWERS)
    assert "Is it --negative Other?" in harness("score answers.txt gold.jsonl --negative other", 1).output
    assert "blind test set" in harness(f"score answers.txt {jsonl('blind.jsonl', records(3, blind=True))}", 1).output
    assert "is a file of entities" in harness(f"score gold.jsonl {nested}", 1).output
    assert (
        "not a label of wojood-relations" in harness("score answers.txt gold.jsonl --task wojood-relations", 1).output
    )
    jsonl("other.jsonl", [pair | {"sentence": "Ada left Oslo"} for pair in records(3)])
    assert "other.jsonl:1: the id 't0a' has another sentence" in harness("score other.jsonl gold.jsonl", 1).output
    jsonl("offsets.jsonl", [records(1)[0] | {"subject_start": 1, "subject_end": 2}])
    assert "offsets.jsonl:1: the subject is" in harness("inspect offsets.jsonl", 1).output


def test_numbered_tokens_are_not_taken_for_answers(file):
    file("blind.tsv", "".join(f"{number}\tword{number % 150}\n" for number in range(1, 300)))
    assert scorer.read("blind.tsv", token_column=2).kind == "entities"


@pytest.mark.parametrize(
    ("sentence", "subject", "other", "expected", "cases"),
    [
        ("a cat sat by the dog", "cat", "dog", ((2, 5), (17, 20)), set()),
        ("cat far far away dog cat", "cat", "dog", ((21, 24), (17, 20)), {"repeated"}),
        ("concat cat dog", "cat", "dog", ((7, 10), (11, 14)), set()),
        ("Oslo has Oslo Bank", "Oslo Bank", "Oslo", ((9, 18), (9, 13)), {"repeated", "nested"}),
        ("man to man", "man", "man", ((0, 3), (7, 10)), {"repeated"}),
        ("AT & T in 3 / 4", "AT&T", "3/4", ((0, 6), (10, 15)), {"respelled"}),
        ("زار عُمَرُ وغزة", "عمر", "غزة", ((4, 10), (12, 15)), {"respelled", "inside a word"}),
        ("a cat", "cat", "dog", ((2, 5), (8, 11)), {"absent"}),
    ],
)
def test_where_mentions_are_placed(sentence, subject, other, expected, cases):
    found = placed(pair_of(sentence, subject, other))
    assert ((found.subject, found.object), found.cases) == (expected, cases)


def test_offsets_and_a_known_order_decide_among_repeats(jsonl):
    record = {"triple_id": 1, "sentence": "cat far away dog cat", "subject": "cat", "object": "dog", "relation": "r"}
    given = [record | {"subject_start": 0}, record | {"triple_id": 2, "subject": {"text": "cat", "start": 0, "end": 3}}]
    assert [placed(pair).subject for pair in scorer.read(jsonl("given.jsonl", given))] == [(0, 3)] * 2
    assert placed(pair_of(record["sentence"], "cat", "dog"), subject_first=True).subject == (0, 3)
    forwards, backwards = pair_of("a b", "a", "b"), pair_of("a b", "b", "a")
    assert has_subject_first([forwards] * 60) and not has_subject_first([forwards, backwards] * 30)


def test_splits_and_resampling_go_by_sentence(jsonl, records, file):
    pairs = records(60)
    random.Random(1).shuffle(pairs)
    Project().init(train=jsonl("all.jsonl", pairs))
    train, dev = ({pair.sentence_id for pair in scorer.read(f"split/{name}.jsonl")} for name in ("train", "dev"))
    assert (len(train), len(dev), train & dev) == (54, 6, set())
    whole = scorer.read("all.jsonl")
    counts = unit_statistics(whole, whole, MICRO_F1, sorted(whole.types), scored_units(whole, MICRO_F1))
    assert len(counts) == 60 and list(map(sum, zip(*counts, strict=True))) == [40, 0, 0]


def test_the_vote_does_not_depend_on_the_order(file):
    for name, labels in {"a": "xxyz", "b": "xyzz", "c": "yzxz"}.items():
        rows = [f"{number}\t{label}\n" for number, label in enumerate(labels)]
        file(f"{name}.txt", "".join(rows[::-1] if name == "c" else rows))
    for order in permutations(["a.txt", "b.txt", "c.txt"]):
        merged = Project().ensemble(order, output=f"{order}.out", negative="")
        assert merged.path.read_text() == "0\tx\n1\tz\n2\tz\n3\tz\n"  # z wins the ties, being the most given
    weighted = Project().ensemble("a.txt", "b.txt", "c.txt", weights=[3, 1, 1], negative="")
    assert weighted.path.read_text() == "0\tx\n1\tx\n2\ty\n3\tz\n"
    strict = Project().ensemble("a.txt", "b.txt", "c.txt", min_votes=2, negative="none")
    assert strict.path.read_text() == "0\tx\n1\tnone\n2\tnone\n3\tz\n"


def test_probabilities_are_averaged(jsonl):
    for name, chance in {"a": 0.55, "b": 0.55, "c": 0.1}.items():
        label, chances = "x" if chance > 0.5 else "y", {"x": chance, "y": 1 - chance}
        jsonl(f"{name}.jsonl", [{"triple_id": "1", "relation": label, "probabilities": chances}])
    [pair] = scorer.read(Project().ensemble("a.jsonl", "b.jsonl", "c.jsonl", output="merged.jsonl").path)
    assert (pair.label, pair.probabilities) == ("y", pytest.approx({"x": 0.4, "y": 0.6}))


def test_errors_add_up(gold, file):
    found = Project().errors(file("answers.txt", ANSWERS), gold)
    assert found.classes == {"wrong_type": Counts(0, 1, 1), "missed": Counts(), "spurious": Counts(0, 1, 0)}
    assert sum(found.by_placing.values(), Counts()) == found.overall == Counts(1, 2, 1)


def test_the_built_in_task_and_its_upload(jsonl, file, harness):
    task = scorer.load_task("wojood-relations")
    assert (len(task.labels), len(task.schema), len(task.symmetric)) == (41, 40, 9)
    pair = {"sentence": "ولد عمر في غزة", "subject": "عمر", "object": "غزة", "relation": ""}
    jsonl("test.jsonl", [pair | {"triple_id": name} for name in ("t2", "t1")])
    unsure = {"no_relation": 0.7, "Personal.birth_place": 0.2, "Location.lives_in": 0.1}
    answers = [{"triple_id": "t1", "relation": "no_relation", "probabilities": unsure}]
    jsonl("answers.jsonl", [*answers, {"triple_id": "t2", "relation": "Location.lives_in"}])
    harness("submit answers.jsonl --against test.jsonl --team T -o up.zip")
    right = "t2\tLocation.lives_in\nt1\tPersonal.birth_place\n"
    with zipfile.ZipFile("up.zip") as archive:
        assert {name: archive.read(name).decode() for name in archive.namelist()} == {"predictions.txt": right}
    assert "is valid: 2 pairs" in harness("validate up.zip --against test.jsonl").stdout
    file("typo.txt", right.replace("birth_place", "birthplace"))
    assert "typo.txt:2" in harness("submit typo.txt --against test.jsonl --team T", 1).output
    backwards = "".join(reversed(right.splitlines(keepends=True)))
    wrong = [("answer.txt", right), ("out/predictions.txt", right)]
    wrong += [("predictions.txt", text) for text in (backwards, right.replace("\t", " "), "\ufeff" + right, right[:21])]
    for name, text in wrong:
        Path("up.zip").unlink()
        with zipfile.ZipFile("up.zip", "w") as archive:
            archive.writestr(name, text)
        harness("validate up.zip --against test.jsonl", 1)
