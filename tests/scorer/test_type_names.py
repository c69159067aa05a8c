import pytest

from scorer import Corpus, Problem, Sentence, Span, Task, score
from scorer.merge.tuned import Member, Merge
from scorer.merge.tuning import tune
from scorer.merge.vote import vote


def marking(*types, path="file"):
    """A sentence for each type, whose one word has it. None marks nothing."""
    return Corpus([Sentence(("w",), (Span(kind, 0, 1),) if kind else (), path=path) for kind in types], path)


MERGE = Merge(
    threshold=0.5, overlap="none", bias=0, several_words=0, types={}, members=[Member(n, False, 0, 1) for n in "ab"]
)
USES = {
    "score": score,
    "vote": lambda one, other: vote([one, other]),
    "tune": lambda one, other: tune({"one": one}, other),
    "merge": lambda one, other: MERGE.apply([one, other]),
}


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (["person", "location"], ["PER", "LOC"]),
        (["PERS", "ORG"], ["PER", "ORG"]),
        (["LABEL_1", "LABEL_2", "LABEL_1"], ["PER", "LOC", "PER"]),
        (["company"] * 10 + ["PER"], ["ORG"] * 10 + ["PER"]),
    ],
)
def test_other_names_for_the_same_types_are_refused_with_both_sets(use, ours, theirs):
    with pytest.raises(Problem, match="same names") as refusal:
        USES[use](marking(*ours, path="ours"), marking(*theirs, path="theirs"))
    assert all(", ".join(sorted(set(types))) in refusal.value.message for types in (ours, theirs))


@pytest.mark.parametrize("use", ["score", "vote", "merge"])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ([None, None, None], ["PER", "LOC", "ORG"]),
        (["PER", None, None], ["PER", "LOC", "ORG"]),
        (["MISC", None, None], [None, "LOC", "ORG"]),
        (["MISC", None, None], ["PER", "LOC", "ORG"]),
        (["GPE"] * 20, ["LOC"] * 20),  # a built-in task has both
    ],
)
def test_a_file_with_few_or_wrong_entities_passes(use, ours, theirs):
    assert USES[use](marking(*ours, path="ours"), marking(*theirs, path="theirs"))


def test_two_types_of_the_task_are_never_one():
    ours, theirs = marking(*["drug"] * 20), marking(*["gene"] * 20)
    assert score(ours, theirs, task=Task("bio", ("drug", "gene"))).overall.f1 == 0


def test_ensemble_refuses_teammates_with_other_names(harness, file):
    record = '{"text": "Ana left Lyon", "label": [[0, 3, "%s"], [9, 13, "%s"]]}\n'
    file("a.jsonl", record % ("person", "location"))
    file("b.jsonl", record % ("PER", "LOC"))
    said = harness("ensemble a.jsonl b.jsonl", 1).stderr
    assert "location, person" in said and "LOC, PER" in said


def test_a_vote_of_pairs_refuses_other_names_for_the_labels(harness, file):
    for name, label in (("a.txt", "born_in"), ("b.txt", "birthplace")):
        file(name, "".join(f"t{at}\t{label}\n" for at in range(10)))
    assert "has born_in where b.txt has birthplace" in harness("ensemble a.txt b.txt --negative ''", 1).stderr
