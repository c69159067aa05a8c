"""From the organisers' files to a task, a dev set and a first look at the data."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scorer import Corpus, Problem, Sentence, Span, Task, load_task, read, write
from scorer.analysis.inspection import inspect
from scorer.task_inference import infer_task, language_of, set_aside, task_toml


def test_a_task_is_learnt_from_the_files(file):
    train = read(file("train", "1\tBayern\tS-ORG\tS-LOC\n2\tMain\tB-LOC\tS-LOC\n3\tUfer\tE-LOC\tO\n4\t.\tO\tO\n"))
    for domain in ("news", "web"):
        file(f"test/{domain}.tsv", "1\ta\tB-SECRET\tO\n")
    assert infer_task([train], read("test"), "germ") == Task(
        "germ",
        ("ORG", "LOC"),
        domains=("news", "web"),
        form="test",
        file_marker="",
        levels=2,
        nesting="all",
        token_column=2,
        tag_columns=(3, 4),
        scheme="BIOES",
    )
    flat = infer_task([read(file("flat", "a B-X\nb O\n"))])
    assert (flat.flat, flat.nesting, flat.tag_columns) == (True, "outer", ())


def test_a_test_set_in_a_built_in_tasks_columns_is_that_task(file, nested):
    write(read(nested), "test", "columns")
    assert infer_task([read(nested)], read("test")) is load_task("adaptner")


NAMES = st.text(st.characters(codec="utf-8", exclude_categories=["Z", "C"], exclude_characters="|"), min_size=1)


@given(
    st.lists(NAMES | st.just("two words"), min_size=1, max_size=30, unique=True), st.text(st.characters(codec="utf-8"))
)
def test_the_task_file_reads_back(file, types, name):
    for task in (Task(name, tuple(types), tag_columns=("NE", 3), zip=False), load_task("wojood-fine")):
        assert load_task(file("task.toml", task_toml(task))) == task


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("زار الرئيس جامعة بيرزيت في May", "arabic"),
        ("رئیس جمهور به دانشگاه پکن رفت", "arabic-script"),
        ("the president of Peru left", "english"),
        ("der Präsident war in Peru", "latin"),
        ("北 京 市", "cjk"),
        ("Oslo Осло", "mixed"),
    ],
)
def test_languages(text, language):
    assert language_of([Sentence(tuple(text.split()))]) == language


@given(st.lists(st.integers(1, 9), min_size=2, max_size=60), st.booleans())
def test_a_dev_set_shares_no_document_with_the_rest(sizes, named):
    documents = [str(number) for number, size in enumerate(sizes) for _ in range(size)]
    corpus = Corpus(
        [Sentence((str(at),), (Span("X", 0, 1),), document=d if named else None) for at, d in enumerate(documents)]
    )
    train, dev = set_aside(corpus)
    assert train and dev and sorted([*train, *dev], key=lambda s: int(s.tokens[0])) == corpus.sentences
    assert not named or not {s.document for s in train} & {s.document for s in dev}
    assert abs(len(dev) - len(corpus) / 10) <= 9


def test_one_sentence_cannot_be_split():
    with pytest.raises(Problem, match="too few"):
        set_aside(Corpus([Sentence(("a",), (Span("X", 0, 1),))]))


def test_inspection(file):
    train = read(file("train", "New B-ORG B-LOC\nYork I-ORG I-LOC\nTimes I-ORG\n\nOslo B-LOC\n\nin O\nOslo O\n"))
    file("dev/a.txt", "OSLO B-LOC\n")
    file("dev/b.txt", "to O\nOslo I-ORG\n")
    found = inspect({"train": train, "dev": read("dev")}, Task("t", ("LOC", "ORG"), form="flat"))
    table = found.to_pandas()
    assert table.loc[("train", "all"), ["sentences", "tokens", "nested", "depth", "LOC", "ORG"]].tolist() == [
        3,
        6,
        1,
        2,
        2,
        1,
    ]
    assert table.loc["dev", "ORG"].to_dict() == {"a": 0, "b": 1, "all": 1}
    figures = json.loads(json.dumps(found.as_dict()))
    assert [(each["share"], each["places"]) for each in figures["shared"]] == [(0.5, [["train:5", "dev/a.txt:1"]])]
    assert figures["unseen"] == [{"split": "dev", "mentions": 2, "unseen": 1, "share": 0.5}]
    [oslo] = found.inconsistent
    assert {each.label: each.places for each in oslo.labellings} == {
        "LOC": ["train:5"],
        "ORG": ["dev/b.txt:2"],
        "O": ["train:8"],
    }
    assert found.ill_formed["dev"].first == [("dev/b.txt:2", "I-ORG opens an entity")]
    assert found.unholdable["train"].first == [("train:1", "LOC New York")]
