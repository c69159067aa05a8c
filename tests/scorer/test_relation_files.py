"""Reading relations from lone files: the presets, what is refused, and what is passed over."""

import json
import logging
from pathlib import Path

import pytest

from scorer import Counts, Problem, Task, read, score, write_like

CASES = Path(__file__).parent.parent / "data/cases"
ENTITIES = [{"type": "PER", "start": 0, "end": 1}, {"type": "ORG", "start": 2, "end": 3}]
ARTICLE = "1|t|Zorafen and cough.\n1|a|It eased fever.\n1\t0\t7\tZorafen\tChemical\tD1\n1\t12\t17\tcough\tDisease\tD2\n"


def said(path, **options):
    corpus = read(path, **options)
    return [
        (sentence.mention(head), label, corpus[at + reach].mention(tail))
        for at, sentence in enumerate(corpus)
        for label, head, tail, reach in sentence.relations
    ]


def spert(**fields):
    return json.dumps({"tokens": ["Ada", "built", "Zed"], "entities": ENTITIES} | fields)


@pytest.mark.parametrize("name", ["brat-{}", "doccano-{}.jsonl", "spert-{}.json"])
def test_wrong_relations_earn_nothing(name):
    gold, prediction = (CASES / "joint" / name.format(side) for side in ("gold", "pred"))
    assert said(gold) == [("Orla Venn", "founded", "Kelp Works"), ("Kelp Works", "based_in", "Tarnby")]
    assert (score(prediction, gold).relations.tp, score(prediction, gold).relations.fn) == (0, 2)


def test_gold_beside_a_prediction_is_never_taken_for_it(file):
    gold = {"doc_key": "a", "sentences": [["Ada", "built", "Zed"]], "ner": [[[0, 0, "PER"], [2, 2, "ORG"]]]}
    gold |= {"relations": [[[0, 0, 2, 2, "built"]]], "predicted_ner": gold["ner"]}
    for predicted, counts in [
        ({}, Counts(0, 0, 1)),
        ({"predicted_relations": [[]]}, Counts(0, 0, 1)),
        ({"predicted_relations": [[[2, 2, 0, 0, "built", 7.5, 0.9]]]}, Counts(0, 1, 1)),
    ]:
        path = file("both.json", json.dumps(gold | predicted))
        assert score(path, path).relations == counts
    assert list(read(path)[0].relation_scores.values()) == [0.9]
    built = [{"type": "built", "head": 0, "tail": 1}]
    with pytest.raises(Problem, match="has relations in relations and in model_relations"):
        read(file("two.jsonl", spert(relations=built, model_relations=built)))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", spert(relations=[{"type": "r", "head": 0, "tail": 7}]), "a.jsonl:1: a relation names the id '7'"),
        (
            "a.jsonl",
            spert(relations=[{"type": "r", "head": 0, "tail": 1}, {"type": "r", "head": 0}]),
            "is not a relation",
        ),
        ("a.ann", "T1\tPER 0 3\tAda\nR1\tbuilt Arg1:T1 Arg2:T2\n", "a.ann:2: this relation names the id 'T2'"),
        ("a.ann", "T1\tPER 0 3\tAda\nR1\tbuilt T1\n", "a.ann:2: is no relation of brat's"),
        ("a.txt", '1\t"The <e1>leak</e1> came."\nOther\n', "a.txt:1: needs one mention between <e2> and </e2>"),
        ("a.txt", '1\t"A <e1>b</e1> <e2>c</e2>"\nOther\nOther\n', "a.txt:3: 'Other' is neither a sentence"),
    ],
)
def test_a_broken_relation_is_refused_at_its_line(file, name, content, message):
    if name == "a.ann":
        file("a.txt", "Ada built Zed")
    with pytest.raises(Problem, match=message):
        read(file(name, content))


@pytest.mark.parametrize("ends", [{"head": 0.0, "tail": 1.0}, {"head": "0", "tail": "1"}])
def test_positions_may_be_written_with_a_point_or_as_text(file, ends):
    assert said(file("a.jsonl", spert(relations=[{"type": "built"} | ends]))) == [("Ada", "built", "Zed")]


def test_a_table_of_relations_as_a_spreadsheet_saves_it(file):
    file("texts/a.txt", "Ada built Zed")
    rows = "doc\trelation\thead_span\ttail_span\t\n  \n" + "a\tbuilt\t0-3\t10-13\t\n" * 9
    assert said(file("a.tsv", rows), texts=["texts"]) == [("Ada", "built", "Zed")]
    with pytest.raises(Problem, match="its first line names no columns"):
        read(file("b.tsv", "a\tbuilt\t0-3\t10-13\n"), texts=["texts"])


def test_a_tail_whose_line_was_deleted_is_refused(file):
    relation = {"label": "r", "head": ENTITIES[0], "tail": ENTITIES[0], "tail_sentence": 1}
    with pytest.raises(Problem, match="tail should be 1 lines on"):
        read(file("a.jsonl", json.dumps({"tokens": ["Ada"], "spans": ENTITIES[:1], "relations": [relation]})))


def test_relations_between_names_are_passed_over_unless_the_task_asks_for_them(file, caplog):
    caplog.set_level(logging.INFO)
    path = file("a.jsonl", spert(relations=[{"subject": "Ada", "predicate": "built", "object": "Zed"}]))
    assert not said(path) and "the relations in relations are passed over" in caplog.text
    with pytest.raises(Problem, match="do not name its entities"):
        read(path, task=Task("t", ("PER", "ORG"), relations=("built",)))


def test_coreference_clusters_are_no_relations(file):
    assert not said(file("a.jsonl", spert(clusters=[[[0, 1], [2, 3]]])))


def test_pubtator_has_relations_only_where_an_id_names_one_mention(file):
    path = file("one.txt", ARTICLE + "1\tTreats\tD1\tD2\n")
    assert said(path) == [("Zorafen", "Treats", "cough")]
    write_like(read(path), path, "again.txt")
    assert said("again.txt") == said(path)
    assert not said(file("two.txt", ARTICLE + "1\t28\t33\tfever\tDisease\tD2\n1\tTreats\tD1\tD2\n"))


def test_a_blind_reading_has_no_relations():
    for name in ("brat-gold", "doccano-gold.jsonl", "spert-gold.json"):
        assert not said(CASES / "joint" / name, blind=True)


def test_semevals_own_text():
    first, second = read(CASES / "pairs/semeval/train.txt", gold=True)
    assert (first.triple_id, first.text, first.label) == (
        "1",
        "The leak came from a cracked valve.",
        "Cause-Effect(e2,e1)",
    )
    assert [first.text[each.start : each.end] for each in (first.subject, first.object)] == ["leak", "valve"]
    assert second.is_negative and not second.types and not first.view("all")
    assert [(pair.triple_id, pair.label) for pair in read(CASES / "pairs/semeval/test.txt")] == [
        ("8001", None),
        ("8002", None),
    ]
