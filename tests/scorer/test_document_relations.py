"""Relations between a document's entities: on sentences, through alignment, and in our own JSON Lines."""

import json

import msgspec
import pytest

import scorer
from scorer import Corpus, Document, Relation, Sentence, Span, Task
from scorer.formats.marks import Marks
from scorer.relation import Flaw
from scorer.spans import span_of

TEXT = "Orla Venn founded Kelp Works. It lies in north and south Tarnby."
ORLA, VENN, KELP = Span("PER", 0, 9), Span("NAME", 5, 9), Span("ORG", 18, 28)
NORTH = span_of("LOC", [(41, 46), (57, 63)])
RELATIONS = [
    Relation("founded", ORLA, KELP),
    Relation("leads", ORLA, KELP),
    Relation("has", ORLA, VENN),
    Relation("hosts", NORTH, KELP),
]
SCORES = {RELATIONS[0]: 0.9, Relation("visits", ORLA, NORTH): 0.2}


def document(entities=(ORLA, VENN, KELP, NORTH), name="a"):
    return Document(Marks(list(entities)).cut(Sentence((), text=TEXT, document=name, id=name, lines=(1,))))


def test_a_document_gives_back_its_relations():
    related = document().with_relations(RELATIONS, SCORES)
    assert (related.relations(), related.relation_scores()) == (RELATIONS, SCORES)
    assert related.sentences[1].relations == (
        Relation("hosts", span_of("LOC", [(3, 4), (6, 7)]), Span("ORG", 3, 5), -1),
    )


def test_json_lines_keep_relations_scores_and_flaws(tmp_path):
    related = document().with_relations(RELATIONS, SCORES).with_flaws({NORTH: Flaw("Tarnby north", True)})
    scorer.write(related.sentences, tmp_path / "a.jsonl", "jsonl")
    (again,) = scorer.read(tmp_path / "a.jsonl").documents()
    assert (again.relations(), again.relation_scores(), again.flaws()) == (RELATIONS, SCORES, related.flaws())
    assert "relations" not in again.sentences[0].extra
    assert again.without_flaws().relations() == RELATIONS[:3]
    assert NORTH not in again.without_flaws().entities()


def test_relations_that_an_old_prediction_copied_from_its_test_file_are_no_answers(tmp_path):
    spans = [{"type": "PER", "start": 0, "end": 1}, {"type": "ORG", "start": 1, "end": 2}]
    record = {"relations": [{"type": "founded", "head": 0, "tail": 1}], "tokens": ["Orla", "Kelp"], "spans": spans}
    (tmp_path / "old.jsonl").write_text(json.dumps(record))
    assert not scorer.read(tmp_path / "old.jsonl").relation_labels


def test_alignment_carries_relations_to_other_cuts_and_orders():
    across = Span("ORG", 23, 31)  # joins the two sentences, and ends inside a word
    guessed = document([ORLA, across]).with_relations([Relation("founded", ORLA, across)])
    gold = document().with_relations(RELATIONS, SCORES)
    other = document(name="b")
    ours, theirs = scorer.align(
        Corpus([*other.sentences, *guessed.sentences]), Corpus([*gold.sentences, *other.sentences])
    )
    assert [len(each.sentences) for each in theirs.documents()] == [1, 2]
    assert ours.documents()[0].relations() == [Relation("founded", ORLA, across)]
    assert (theirs.documents()[0].relations(), theirs.documents()[0].relation_scores()) == (RELATIONS, SCORES)


def test_alignment_carries_relations_to_other_sentence_breaks():
    ada, zed = Span("PER", 0, 1), Span("ORG", 2, 3)
    whole = Sentence(("Ada", "built", "Zed"), (ada, zed)).with_relations([Relation("built", ada, zed)])
    ours, _ = scorer.align(Corpus([whole]), Corpus([Sentence(("Ada", "built")), Sentence(("Zed",))]))
    assert ours[0].relations == (Relation("built", ada, Span("ORG", 0, 1), 1),)


@pytest.mark.parametrize(("given", "entities", "pairs"), [(None, 0, 0), ("entities", 4, 0), ("pairs", 4, 3)])
def test_a_task_shows_only_what_it_gives(given, entities, pairs):
    task = Task("t", ("PER",), relations=("founded",), given=given)
    posed = Document([task.posed(sentence) for sentence in document().with_relations(RELATIONS, SCORES).sentences])
    assert len(posed.entities()) == entities
    assert [relation.label for relation in posed.relations()] == [""] * pairs
    assert not posed.relation_scores()


def test_only_the_relations_own_fingerprint_covers_them():
    plain, related = document().sentences[0], document().with_relations(RELATIONS).sentences[0]
    assert (plain.question, plain.content(True)) == (related.question, related.content(True))
    assert len({msgspec.json.encode(each.relation_content) for each in (plain, related, plain.blind())}) == 3
