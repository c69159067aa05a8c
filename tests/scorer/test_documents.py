"""Documents as the unit: their entities, their order, and what is kept together."""

import json
import pickle

import pytest

import scorer
from harness.project.training.folds import divided
from scorer import Corpus, Counts, Sentence, Span, read, score
from scorer.spans import span_of


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def test_a_document_has_its_text_and_its_entities_by_character(file):
    text = "Ada left.\nBo came to Oslo."
    corpus = read(file("f", lines({"id": 7, "text": text, "label": [[21, 25, "LOC"]]}, {"id": 8, "text": "No."})))
    first, second = corpus.documents()
    assert (first.id, first.text, first.entities(), second.id) == ("7", text, [Span("LOC", 21, 25)], "8")
    assert corpus.units() == [[0, 1], [2]]


def test_a_document_of_tokens_counts_them_through_its_sentences(file):
    corpus = read(file("f", "-DOCSTART- O\n\na O\nb O\n\nc B-X\n\n-DOCSTART- O\n\nd B-X\n"))
    assert [(each.text, each.entities()) for each in corpus.documents()] == [
        (None, [Span("X", 2, 3)]),
        (None, [Span("X", 0, 1)]),
    ]
    assert Corpus([Sentence(("a",)), Sentence(("b",))]).units() == [[0], [1]]


def test_only_the_same_pieces_equal_a_discontinuous_entity():
    parted = span_of("X", [(3, 5), (0, 1)])
    assert parted != Span("X", 0, 5) and Span("X", 0, 5) != parted and parted != span_of("X", [(0, 2), (3, 5)])
    assert {parted, pickle.loads(pickle.dumps(parted)), Span("X", 0, 5)} == {parted, span_of("X", [(0, 2), (2, 5)])}


@pytest.mark.parametrize("name", ["predictions", "predicted_ner_tags", "y_pred"])
def test_records_with_gold_beside_a_prediction_are_scored_by_the_prediction(file, name):
    file("both", lines({"tokens": ["Ada", "left"], "ner_tags": ["B-PER", "O"], name: ["O", "B-PER"]}))
    task = scorer.Task("t", ("PER",), form="test", tag_columns="ner_tags")
    assert score("both", "both").overall == score("both", "both", task=task).overall == Counts(0, 1, 1)


def test_an_unknown_keyword_is_a_type_error_and_a_task_may_be_named(nested):
    with pytest.raises(TypeError, match="tag_column'"):
        read(nested, tag_column=2)
    with pytest.raises(TypeError, match="matching"):
        score([["B-X"]], [["B-X"]], matching="overlap")
    assert len(read(nested, task="adaptner")) == len(read(nested))


ADA = {"id": "a", "text": "Ada left Oslo", "label": [[0, 3, "PER"]]}
BO = {"id": "b", "text": "Bo came home", "label": [[0, 2, "PER"]]}


def test_documents_are_joined_by_id_and_a_missing_one_has_no_entities(file, caplog):
    gold = file("gold", lines(ADA, BO))
    assert score(file("p", lines(BO, ADA)), gold).overall == Counts(2, 0, 0)
    partial = score(file("q", lines(BO)), gold)
    assert partial.overall == Counts(1, 0, 1) and "missing-documents" in partial.signature
    assert "q lacks 1 of the documents of gold, such as a" in caplog.text
    with pytest.raises(scorer.Problem, match="r:3: has the document 'c', which gold does not have"):
        score(file("r", lines(BO, ADA, BO | {"id": "c"})), gold)


def test_records_of_tokens_are_joined_by_id_unless_the_ids_are_on_other_words(file):
    ada, bo = ({"id": name, "tokens": [name], "ner_tags": [tag]} for name, tag in (("Ada", "B-X"), ("Bo", "B-Y")))
    gold = file("gold", lines(ada, bo))
    assert score(file("p", lines(bo, ada)), gold).overall == Counts(2, 0, 0)
    assert score(file("q", lines(ada | {"id": "Bo"}, bo | {"id": "Ada"})), gold).overall == Counts(2, 0, 0)


def test_a_prediction_without_texts_takes_them_from_its_gold(file):
    gold = file("gold", lines(ADA, BO))
    by_id = lines({"id": "b", "label": [[0, 2, "PER"]]}, {"id": "a", "label": [[9, 13, "LOC"]]})
    assert score(file("p.jsonl", by_id), gold).overall == Counts(1, 1, 1)
    assert score(file("p.tsv", "b\t0\t2\tPER\n"), gold).overall == Counts(1, 0, 1)
    assert score(file("bare.jsonl", lines(ADA["label"], [])), gold).overall == Counts(1, 0, 1)
    with pytest.raises(scorer.Problem, match="has labels but no texts"):
        read("p.jsonl")
    with pytest.raises(scorer.Problem, match="jsonl:3: the document 'b' has a record already"):
        score(file("twice.jsonl", by_id + by_id), gold)


@pytest.mark.parametrize("beside", [{"output": ["O", "B-PER"]}, {"prediction": "O B-PER"}])
def test_a_second_set_of_labels_that_may_be_the_prediction_is_refused(file, beside):
    file("both", lines({"tokens": ["Ada", "left"], "ner_tags": ["B-PER", "O"]} | beside))
    with pytest.raises(scorer.Problem, match="either may be the prediction"):
        score("both", "both")


def test_two_folds_over_three_documents_keep_each_whole(file):
    corpus = read(file("f", lines(*(ADA | {"id": at, "text": "Ada left. Bo came. Cy went."} for at in range(3)))))
    folds = [{corpus[at].document for at in fold} for fold in divided(corpus, 2).values()]
    assert folds == [{"0"}, {"1", "2"}]
