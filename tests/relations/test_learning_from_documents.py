"""Each built-in system of pairs learns from documents with character offsets, with no code of its own for those."""

import pytest

from harness import Project
from scorer import read


def as_document(number, record, blind=False):
    """The place has a second, nested entity, and the full stop is no separate word."""
    text, person, place = f"{record['sentence']}.", record["subject"], record["object"]
    start = text.index(place)
    ranges = [("PER", 0, len(person)), ("LOC", start, start + len(place)), ("ADDRESS", start, len(text) - 1)]
    entities = [{"id": at, "label": kind, "start_offset": a, "end_offset": b} for at, (kind, a, b) in enumerate(ranges)]
    relations = [{"id": 0, "from_id": 1, "to_id": 2, "type": "in"}]
    if record["relation"] != "Other":
        relations.append({"id": 1, "from_id": 0, "to_id": 1, "type": record["relation"]})
    return {"id": number, "text": text} | ({} if blind else {"entities": entities, "relations": relations})


@pytest.fixture
def project(jsonl, records, models):
    for name, count, first in (("train", 36, 0), ("dev", 9, 100), ("gold", 6, 200), ("test", 6, 200)):
        pairs = records(count, first)[::2]
        jsonl(f"{name}.jsonl", [as_document(first + at, pair, name == "test") for at, pair in enumerate(pairs)])
    made = Project()
    made.init(train="train.jsonl", dev="dev.jsonl", test="test.jsonl", encoder=models / "bert")
    return made


def test_marker_relates_the_entities_that_a_head_has_found(project):
    settings = {"epochs": 8, "patience": 8, "batch_size": 6, "learning_rate": 1e-2, "head_learning_rate": 1e-2}
    project.train("sigmoid", **settings)
    assert project.train("marker", **settings).dev_score == 1
    upload = project.submit(project.predict("marker", project.predict("sigmoid")))
    assert project.score(upload, "gold.jsonl").relations.f1 == 1


@pytest.mark.parametrize(("system", "option"), [("lora", {"epochs": 1}), ("prompt", {"learn": "relations"})])
def test_a_language_model_gets_the_dev_score_that_its_prediction_has(project, models, system, option):
    run = project.train(system, encoder=str(models / "llama"), **option)
    predicted = project.predict(system, "dev")
    assert all(sentence.relation_scores for sentence in read(predicted.path))
    assert run.dev_score == project.score(predicted, "dev").value
