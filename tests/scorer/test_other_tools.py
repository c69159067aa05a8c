"""Predictions as GLiNER, transformers, spaCy and other people's scripts write them, against tokenised gold."""

import json
import random
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from scorer import Counts, Problem, Span, align, read, score
from scorer.analysis.errors import analyse_errors
from scorer.inputs import as_corpus
from scorer.merge.tuning import tune
from scorer.merge.vote import vote

WORDS = ["Ana", "Ruiz", "met", "least-squares", "Lyon", "U.S.", "café", "مُحَمَّد", "1,5", "in", ",", ".", "(", ")"]


@pytest.fixture
def cases(file, root):
    shutil.copytree(root / "tests/data/cases/teammates", ".", dirs_exist_ok=True)


@pytest.fixture
def lines(file):
    return lambda rows, name="p.jsonl": file(name, "".join(json.dumps(row) + "\n" for row in rows))


def columns(*sentences):
    """Return a column file, from sentences like "Ana/B-PER met"."""
    rows = ([word.replace("/", " ") if "/" in word else f"{word} O" for word in each.split()] for each in sentences)
    return "\n\n".join(map("\n".join, rows)) + "\n"


def entity(text, words, label, after=0, **more):
    start = text.index(words, after)
    return {"start": start, "end": start + len(words), "text": words, "label": label, **more}


def group(word, start, end, label="PER", score=0.9):
    return {"entity_group": label, "score": score, "word": word, "start": start, "end": end}


def piece(word, start, end, tag, index, score=0.9):
    return {"entity": tag, "score": score, "index": index, "word": word, "start": start, "end": end}


@pytest.mark.parametrize(
    ("prediction", "gold", "right"),
    [
        ("hf.jsonl", "gold.conll", 4),
        ("gliner_bare.jsonl", "gold.conll", 4),
        ("trainer.txt", "gold.conll", 4),
        ("hyphen.jsonl", "hyphen-gold.txt", 2),
        ("gliner_bare.jsonl", "hf.jsonl", 4),
        ("hyphen-gold.txt", "hyphen.jsonl", 2),
    ],
)
def test_each_layout_is_scored(cases, prediction, gold, right):
    assert score(prediction, gold).overall == Counts(right, 0, 0)


def test_types_are_renamed_as_the_refusal_says(cases):
    with pytest.raises(Problem, match=re.escape('{ location = "LOC", organization = "ORG", person = "PER" }')):
        score("gliner_names.jsonl", "gold.conll")
    renamed = score(
        "gliner_names.jsonl", "gold.conll", rename={"person": "PER", "location": "LOC"}, drop="organization"
    )
    assert renamed.overall == Counts(3, 0, 1)


@pytest.mark.parametrize("layout", ["text", "one text", "bare", "bare with spaces"])
def test_random_characters_are_right_only_on_whole_tokens(file, lines, layout):
    """The expected counts come from the offsets that the test itself gives to each token."""
    coin, gold, rows, expected = random.Random(0), [], [], Counts()
    for _ in range(60):
        tokens, text, places = coin.sample(WORDS, coin.randint(2, 9)), "", []
        for token in tokens:
            is_tight = layout != "bare with spaces" and (token in ",.)" or text.endswith("("))
            text += "" if is_tight or not text else " "
            places.append((len(text), len(text + token)))
            text += token
        first = coin.randrange(len(tokens) - 1)
        last = first + coin.randint(0, 1)
        tags = dict.fromkeys(range(first, last + 1), "/I-X") | {first: "/B-X"}
        gold.append(" ".join(token + tags.get(at, "") for at, token in enumerate(tokens)))
        start, end = true = places[first][0], places[last][1]
        if coin.random() < 0.3 and re.fullmatch("[a-zA-Z-]{4,}", tokens[last]):
            end -= 2
        expected += Counts(1, 0, 0) if (start, end) == true else Counts(0, 1, 1)
        rows.append((text, {"start": start, "end": end, "text": text[start:end], "label": "X"}))
    written = [{"text": text, "entities": [one]} if layout == "text" else [one] for text, one in rows]
    if layout == "one text":
        whole, entities = "", []
        for text, one in rows:
            entities.append(one | {"start": one["start"] + len(whole), "end": one["end"] + len(whole)})
            whole += text + "\n"
        written = [{"text": whole, "entities": entities}]
    assert expected.fp and score(lines(written), file("g.txt", columns(*gold))).overall == expected


def test_a_span_off_the_tokens_is_wrong_reported_and_never_moved(file, lines, caplog):
    gold, text = file("g.txt", columns("Ana/B-PER uses least-squares/B-ALG", "Bo/B-PER left")), "Ana uses least-squares"
    found = [entity(text, "Ana", "PER"), entity(text, "least", "ALG"), entity(text, "squares", "ALG")]
    prediction = lines([{"text": text, "entities": found}, {"text": "Bo left", "entities": []}])
    assert score(prediction, gold).overall == Counts(1, 2, 2)
    assert "do not fall on the tokens of g.txt: 2 of 3 (first 'least' at line 1)" in caplog.text
    assert score(prediction, gold, match="overlap").overall == Counts(1, 2, 2)
    assert score(prediction, gold, match="character").overall == Counts(3, 12, 15)
    classes = analyse_errors(read(prediction), read(gold)).classes
    assert (classes["wrong_boundary"], classes["spurious"]) == (Counts(0, 1, 1), Counts(0, 1, 0))
    assert vote([read(prediction), read(gold)], min_votes=2)[0].spans == (Span("PER", 0, 1),)
    across = lines([{"text": text + " Bo left", "entities": [entity(text + " Bo", "least-squares Bo", "ALG")]}])
    assert score(across, gold).overall == Counts(0, 1, 3)


def test_relations_follow_their_entities_onto_the_tokens(cases, lines):
    entities = [{"id": 1, "start": 0, "end": 3, "label": "PER"}, {"id": 2, "start": 9, "end": 22, "label": "ALG"}]
    record = {"text": "Ana uses least-squares.", "relations": [{"from_id": 1, "to_id": 2, "type": "uses"}]}
    [relation] = align(read(lines([record | {"entities": entities}])), read("hyphen-gold.txt"))[0][0].relations
    assert relation[:3] == ("uses", Span("PER", 0, 1), Span("ALG", 2, 3))
    entities[1]["end"] = 14
    with pytest.raises(Problem, match="a relation has the entity 'least'"):
        align(read(lines([record | {"entities": entities}])), read("hyphen-gold.txt"))


@pytest.mark.parametrize(
    "found",
    [
        [group("ana ruiz", 7, 15, score="0.9")],
        [group(" Ana Ruiz", 6, 15)],
        [group("Ana [UNK]", 7, 15), group("We met", 0, 6, "O")],
        [piece("Ana", 7, 10, "B-PER", 3, 1), piece("Ru", 11, 13, "I-PER", 4, 0.8), piece("##iz", 13, 15, "B-X", 5, 0)],
        [piece("▁Ana", 6, 10, "B-PER", 3), piece("▁Ru", 10, 13, "E-PER", 4), piece("iz", 13, 15, "E-PER", 5)],
        [piece("ĠAna", 7, 10, "LABEL_1", 3), piece("ĠRuiz", 11, 15, "LABEL_2", 4), piece(".", 15, 16, "LABEL_0", 5)],
    ],
)
@pytest.mark.parametrize("container", ["lines", "array", "indented", "with texts"])
def test_the_shapes_of_a_pipeline(file, lines, found, container):
    gold = read(file("g.txt", columns("No one", "We met Ana/B-PER Ruiz/I-PER .")))
    if container == "with texts":
        path = lines([{"text": "No one", "entities": []}, {"text": "We met Ana Ruiz.", "entities": found}])
    elif container == "lines":
        path = lines([[], found], "p.txt")
    else:
        path = file("p.json", json.dumps([[], found], indent=2 if container == "indented" else None))
    names = "O,B-PER,I-PER" if "LABEL" in str(found) else None
    placed = align(read(path, splits=[gold], tag_names=names), gold)[0]
    assert [(each.spans, each.strays) for each in placed] == [((), ()), ((Span("PER", 2, 4),), ())]
    assert placed[1].scores == {Span("PER", 2, 4): pytest.approx(0.9)}


def test_sub_words_that_are_spelled_as_bytes_are_found(file, lines):
    found = [piece("J", 1, 2, "B-PER", 1), piece("Ã¼r", 2, 4, "I-PER", 2), piece("ÄŁ", 4, 5, "I-PER", 3)]
    assert score(lines([found]), file("g.txt", columns("( Jürğ/B-PER )"))).overall == Counts(1, 0, 0)


def test_a_gap_between_sub_words_ends_an_entity_and_none_is_added(file, lines):
    found = [piece("Ana", 0, 3, "B-PER", 1), piece("Bo", 6, 8, "I-PER", 3), piece("Ly", 9, 11, "B-LOC", 4)]
    assert score(lines([found]), file("g.txt", columns("Ana/B-PER , Bo/B-PER Lyon/B-LOC"))).overall == Counts(2, 1, 1)


def test_tagged_sub_words_are_joined_as_transformers_joins_them(file, encoder):
    import torch
    from transformers import AutoModelForTokenClassification, pipeline

    torch.manual_seed(1)
    names = dict(enumerate(["O", "B-PER", "I-PER", "B-LOC", "I-LOC"]))
    model = AutoModelForTokenClassification.from_pretrained(encoder, id2label=names)
    tag = pipeline("token-classification", model=model, tokenizer=str(encoder), device="cpu")
    texts = ["We met Ana Ruiz in Lyon .", "Acme Labs hired Tom Berg ."]
    gold = read(file("g.txt", columns(*(text.replace(" ", "/B-PER ", 1) for text in texts))))
    words, pieces = tag(texts, aggregation_strategy="first"), tag(texts, ignore_labels=[])
    assert sum(map(len, words)) > 2 and isinstance(words[0][0]["score"], np.floating)

    ours, theirs, _ = align(*(as_corpus(each, "prediction", against=gold) for each in (pieces, words)), gold)
    for one, other, stated in zip(ours, theirs, words, strict=True):
        assert len(other.spans) == len(stated)
        assert one.scores == pytest.approx(other.scores)


def test_spacy_documents_and_lists_of_tags(cases, lines, file):
    documents = []
    for record in map(json.loads, Path("hf.jsonl").read_text().splitlines()):
        words = enumerate(re.finditer(r"\w+|\S", record["text"]))
        tokens = [
            {"id": at, "start": m.start(), "end": m.end(), "pos": "X", "dep": "dep", "head": 0} for at, m in words
        ]
        ents = [{"start": one["start"], "end": one["end"], "label": one["entity_group"]} for one in record["entities"]]
        sents = [{"start": 0, "end": len(record["text"])}]
        documents.append({"text": record["text"], "ents": ents, "sents": sents, "tokens": tokens})
    tags = [line.split() for line in Path("trainer.txt").read_text().splitlines()]
    numbers = "0 0 1 2 0 3 0\n4 5 0 1 2 0\n"
    unquoted = [[[one["start"], one["end"], one["label"]] for one in each["ents"]] for each in documents]
    for path in (
        lines(documents),
        lines(tags, "tags.jsonl"),
        file("t.json", json.dumps(tags)),
        lines(unquoted, "u.jsonl"),
    ):
        assert score(path, "gold.conll").overall == Counts(4, 0, 0), path
    assert score(file("n.txt", numbers), "gold.conll", tag_names="O,B-PER,I-PER,B-LOC,B-ORG,I-ORG").overall.tp == 4
    assert score(lines([[], []]), "gold.conll").overall == Counts(0, 0, 4)


def test_a_repeated_name_is_found_by_its_offset_however_the_text_was_spaced(file, lines, caplog):
    text = '"Well", (Lyon), said Lyon.'
    gold = file("g.txt", columns('" Well " , ( Lyon ) , said Lyon/B-LOC .'))
    assert score(lines([[entity(text, "Lyon", "LOC", 15)]]), gold).overall == Counts(1, 0, 0)
    assert score(lines([[entity(text, "Lyon", "LOC")]]), gold).overall == Counts(0, 1, 1)
    assert "twice" not in caplog.text
    gold = file("g.txt", columns("a , b/B-N , c , d , e , 1 , 1/B-N"))
    text = "a, b, c, d, e, 1, 1"
    assert score(lines([[entity(text, "b", "N"), entity(text, "1", "N", 17)]]), gold).overall == Counts(2, 0, 0)
    assert "stand twice" in caplog.text


def test_scores_let_a_tuned_merge_tell_right_from_wrong(file, lines):
    texts = [f"Ana{number} met Bo{number}." for number in range(100)]
    gold = read(file("g.txt", columns(*(text.replace(" ", "/B-PER ", 1).replace(".", " .") for text in texts))))
    found = [
        [entity(t, t.split()[0], "PER", score=0.95), entity(t, t.split()[2][:-1], "PER", score=0.3)] for t in texts
    ]
    member = read(lines(found), splits=[gold])
    assert score(member, gold).overall == Counts(100, 100, 0)
    assert tune({"gliner": member}, gold).merged == Counts(100, 0, 0)


def test_offsets_that_count_tokens_are_still_read_so(cases, lines):
    found = [[{"start": 2, "end": 4, "label": "PER", "text": "Ana Ruiz"}], [{"start": 0, "end": 2, "label": "ORG"}]]
    assert score(lines(found), "gold.conll").overall == Counts(2, 0, 2)


ART, SPORT = ["Ana/B-PER paints", "So does Bo/B-PER"], ["Cy/B-PER runs very far", "Di/B-PER"]


def written(layout, sentences):
    rows = []
    for sentence in sentences:
        text, name = sentence.replace("/B-PER", ""), re.findall(r"(\w+)/", sentence)[0]
        tags = " ".join(word.partition("/")[2] or "O" for word in sentence.split())
        found = [entity(text, name, "PER")]
        rows.append({"tags": tags, "bare": json.dumps(found)}.get(layout) or json.dumps({"text": text, "ents": found}))
    return "\n".join(rows) + "\n"


@pytest.mark.parametrize(
    ("layout", "sentences", "message"),
    [
        ("bare", SPORT + ART, r"p.txt:1: quotes 'Cy', .*Art.txt:1.* in the order Sport, Art, but gold has Art, Sport"),
        ("tags", SPORT + ART, r"p.txt:1: has 4 tags, .*Art.txt:1 has 2 .* order Sport, Art, but gold has Art, Sport"),
        ("text", SPORT + ART, r"p.txt:1: has 'Cy runs very far' where .*Art.txt:1.* These words are at .*Sport.txt:1"),
        ("bare", ART + SPORT[:1], "has 3 records without ids or texts, but gold has 4.* another split"),
        ("tags", [ART[0], *SPORT], "p.txt:2: has 3 lines of tags, but gold has 4 sentences. This line has 4 tags"),
        ("text", ART + SPORT[:1], "p.txt:3: ends here, but .*Sport.txt:6 goes on with 'Di'"),
        ("bare", [*ART, SPORT[0], "Ed/B-PER"], "p.txt:4: quotes 'Ed', which does not fit 'Di'.* another split"),
        ("tags", [*ART, "Cy/B-PER runs", SPORT[1]], "p.txt:3: has 2 tags.* maximum length"),
        ("bare", ["In the old town Ana/B-PER", ART[1], *SPORT], "p.txt:1: has 'Ana' at 16, which does not fit"),
    ],
)
def test_a_file_for_another_text_is_refused_at_its_line(file, layout, sentences, message):
    file("gold/Art.txt", columns(*ART))
    file("gold/Sport.txt", columns(*SPORT))
    assert score(file("p.txt", written(layout, ART + SPORT)), "gold").overall == Counts(4, 0, 0)
    with pytest.raises(Problem, match=message):
        score(file("p.txt", written(layout, sentences)), "gold")


@pytest.mark.parametrize("layout", ["bare", "tags", "text"])
def test_a_folder_may_have_a_file_for_each_domain(file, layout):
    for name, sentences in ("Art", ART), ("Sport", SPORT):
        file(f"gold/{name}.txt", columns(*sentences))
        file(f"theirs/{name}.out", written(layout, sentences))
    assert score("theirs", "gold").by_domain == dict.fromkeys(("Art", "Sport"), Counts(2, 0, 0))


def test_lines_may_be_the_sentences_of_documents(file):
    gold = file("g.txt", "".join(f"-DOCSTART- O\n\n{columns(*part)}\n" for part in (ART, SPORT)))
    for layout in "bare", "tags", "text":
        assert score(file("p.txt", written(layout, ART + SPORT)), gold).overall == Counts(4, 0, 0)


@pytest.mark.parametrize("name", ["p.txt", "p.jsonl"])
def test_printed_python_is_refused_with_the_way_to_write_it(cases, file, name):
    with pytest.raises(Problem, match=r"json.dumps\(entities, default=float\)"):
        score(file(name, "[]\n[{'entity_group': 'PER', 'score': np.float32(0.9), 'start': 0}]\n"), "gold.conll")
