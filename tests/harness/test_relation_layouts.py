"""From `init` to an upload with relations, in layouts that presets know and in those that they do not."""

import csv
import io
import json
import logging
import re
import shutil
import zipfile
from pathlib import Path

import pytest

from harness import Project
from scorer import Counts, Problem, Relation, Span, load_task, read, write

PEOPLE = "Orla Venn", "Pim Aldo", "Zoë Korr", "Isa"
FIRMS = "Kelp Works", "Fernco", "Dún Mills"
# By the positions of the entities. The second crosses a sentence, and the last two share a pair.
RELATIONS = (0, 1, "founded"), (1, 2, "based_in"), (0, 2, "born_in"), (0, 2, "visits")


def documents(split):
    verb, count = {"train": ("founded", 5), "dev": ("began", 2), "test": ("once set up", 3)}[split]
    for at in range(count):
        words = (PEOPLE[at % 4], "PER"), (FIRMS[at % 3], "ORG"), ("Tarnby", "LOC")
        text = f"Then {words[0][0]} {verb} {words[1][0]} there. It lies in Tarnby today."
        yield f"{split}{at}", text, [(text.index(w), text.index(w) + len(w), kind, w) for w, kind in words]


def spans(found):
    return [{"start": a, "end": b, "label": kind} for a, b, kind, _ in found]


def sided(side, entity):
    return dict(zip((f"{side}Begin", f"{side}End", f"{side}Type", f"{side}Text"), entity, strict=True))


def label_studio(found, related):
    results = [
        {"id": f"x{at}y", "from_name": "label", "to_name": "text", "type": "labels"}
        | {"value": {"start": a, "end": b, "text": word, "labels": [kind]}}
        for at, (a, b, kind, word) in enumerate(found)
    ]
    for head, tail, label in related:
        ends = {"from_id": f"x{tail}y", "to_id": f"x{head}y"}
        results.append(ends | {"type": "relation", "direction": "left", "labels": [label]})
    return {"annotations": [{"result": results}]}


# Each layout gives the fields for a document's entities and relations.
LAYOUTS = {
    "doccano": lambda found, related: {
        "entities": [
            {"id": 70 + at, "label": kind, "start_offset": a, "end_offset": b}
            for at, (a, b, kind, _) in enumerate(found)
        ],
        "relations": [
            {"id": at, "from_id": 70 + h, "to_id": 70 + t, "type": r} for at, (h, t, r) in enumerate(related)
        ],
    },
    "positions from 1": lambda found, related: {
        "entities": spans(found),
        "links": [{"arg1": h + 1, "arg2": t + 1, "kind": label} for h, t, label in related],
    },
    "triples of positions": lambda found, related: {
        "entities": spans(found),
        "facts": [[h, label, t] for h, t, label in related],
    },
    "ids under odd names": lambda found, related: {
        "entities": [each | {"ref": f"m{at}"} for at, each in enumerate(spans(found))],
        "edges": [{"a": f"m{h}", "b": f"m{t}", "how": label} for h, t, label in related],
    },
    "keyed by id": lambda found, related: {
        "entities": {f"T{at + 5}": each for at, each in enumerate(spans(found))},
        "relations": [{"type": label, "arg1": f"T{h + 5}", "arg2": f"T{t + 5}"} for h, t, label in related],
    },
    "written out": lambda found, related: {
        "entities": spans(found),
        "rels": [sided("tail", found[t]) | {"predicate": label} | sided("head", found[h]) for h, t, label in related],
    },
    "nested objects": lambda found, related: {
        "entities": spans(found),
        "triples": [{"subject": spans(found)[h], "relation": r, "object": spans(found)[t]} for h, t, r in related],
    },
    "lists of spans": lambda found, related: {
        "entities": [[a, b, kind] for a, b, kind, _ in found],
        "relations": [[list(found[h][:2]), list(found[t][:2]), label] for h, t, label in related],
    },
    "columns": lambda found, related: {
        "entities": spans(found),
        "relations": {key: [each[at] for each in related] for at, key in enumerate(("head", "tail", "type"))},
    },
    "label studio": label_studio,
}


def records(split, fields):
    return "".join(
        json.dumps({"id": name, "text": text} | fields(found)) + "\n" for name, text, found in documents(split)
    )


def relations_in(corpus):
    return [
        sorted((document.id, label, head, tail) for label, head, tail, _ in document.relations())
        for document in corpus.documents()
    ]


def expected():
    return [
        sorted((name, label, *(Span(found[at][2], *found[at][:2]) for at in ends)) for *ends, label in RELATIONS)
        for name, _, found in documents("test")
    ]


def packed(project, gold):
    """Send gold through our own JSON Lines into an upload, and return the name of that upload's one file."""
    project.convert(gold, to="jsonl", output="own.jsonl")
    project.submit("own.jsonl", output="upload.zip")
    assert not project.validate("upload.zip").warnings
    with zipfile.ZipFile("upload.zip") as archive:
        (name,) = archive.namelist()
        return archive.extract(name)


@pytest.mark.parametrize("given", [None, "entities"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_relations_come_back_from_an_upload(file, layout, given):
    fields = LAYOUTS[layout]
    for split in ("train", "dev"):
        file(f"{split}.jsonl", records(split, lambda found: fields(found, RELATIONS)))
    file("gold.jsonl", records("test", lambda found: fields(found, RELATIONS)))
    file("test.jsonl", records("test", lambda found: fields(found, ()) if given else {}))
    task = Project().init(train="train.jsonl", dev="dev.jsonl", test="test.jsonl").task
    assert (task.relations, task.given) == (("based_in", "born_in", "founded", "visits"), given)
    assert load_task("task.toml") == task
    upload = packed(Project(), "gold.jsonl")
    assert relations_in(read(upload)) == expected()
    ours, theirs = (json.loads(Path(name).read_text().splitlines()[0]) for name in (upload, "gold.jsonl"))
    assert ours.keys() == theirs.keys()
    if given and "entities" in theirs:
        assert ours["entities"] == theirs["entities"]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_an_upload_has_only_relations_between_its_own_entities_and_none_of_the_test_file(file, layout, caplog):
    for split in ("train", "dev", "test"):
        file(f"{split}.jsonl", records(split, lambda found: LAYOUTS[layout](found, RELATIONS)))
    Project().init(train="train.jsonl", dev="dev.jsonl", test="test.jsonl")
    test, answers = read("test.jsonl"), []
    for document in test.documents():
        person, firm, place = document.entities()
        first, second = document.sentences
        lacking_the_person = type(document)([first.with_spans(first.spans[1:]), second])
        answers.append(
            lacking_the_person.with_relations([Relation("visits", place, firm), Relation("visits", person, firm)])
        )
    write(test.with_documents(answers), "answers.jsonl", "jsonl")
    Project().submit("answers.jsonl", output="upload.zip")
    assert "cannot hold them or their entities: 3" in caplog.text
    for document in read("upload.zip").documents():
        firm, place = document.entities()
        assert document.relations() == [Relation("visits", place, firm)]
    with zipfile.ZipFile("upload.zip") as archive:
        assert not re.search(b"based_in|born_in", archive.read(archive.namelist()[0]))


def test_an_example_without_relations_makes_a_task_of_entities(file, caplog):
    caplog.set_level(logging.INFO)
    for split in ("train", "dev"):
        file(f"{split}.jsonl", records(split, lambda found: LAYOUTS["doccano"](found, RELATIONS)))
    file("test.jsonl", records("test", lambda found: {}))
    file("example.jsonl", records("test", lambda found: {"entities": spans(found)}))
    task = Project().init(train="train.jsonl", dev="dev.jsonl", test="test.jsonl", example="example.jsonl").task
    assert not task.relations and "relations" not in Path("task.toml").read_text()
    assert "example.jsonl has no relations, so the task asks for entities alone" in caplog.text


def table(rows):
    return "".join("\t".join(map(str, row)) + "\n" for row in rows)


# Each layout is a header and a row for an entity, and then the same for a relation.
TABLES = {
    "offsets": (
        ["doc", "type", "text", "span"],
        lambda name, at, e: [name, e[2], e[3], f"{e[0]}-{e[1]}"],
        ["doc", "relation", "head_text", "head_span", "tail_text", "tail_span"],
        lambda name, found, h, t, r: [name, r, *(c for e in (found[h], found[t]) for c in (e[3], f"{e[0]}-{e[1]}"))],
    ),
    "ids without a header": (
        None,
        lambda name, at, e: [name, f"T{9 - at}", e[2], e[0], e[1], e[3]],
        None,
        lambda name, found, h, t, r: [name, r, f"Arg1:T{9 - h}", f"Arg2:T{9 - t}"],
    ),
    "inclusive ends under odd names": (
        ["file", "begin", "end", "label", "mention"],
        lambda name, at, e: [name, e[0], e[1] - 1, e[2], e[3]],
        ["file", "p0", "p1", "q0", "q1", "how"],
        lambda name, found, h, t, r: [name, found[h][0], found[h][1] - 1, found[t][0], found[t][1] - 1, r],
    ),
}


def lay_out_tables(file, layout):
    entity_header, entity_row, relation_header, relation_row = TABLES[layout]
    for split in ("train", "dev", "test"):
        entities, relations = [entity_header] if entity_header else [], [relation_header] if relation_header else []
        for name, text, found in documents(split):
            file(f"{'test' if split == 'test' else 'texts'}/{name}.txt", text)
            entities += [entity_row(name, at, entity) for at, entity in enumerate(found)]
            relations += [relation_row(name, found, *relation) for relation in RELATIONS if name != "dev1"]
        file(f"{split}-ent.tsv", table(entities))
        file(f"{split}-rel.tsv", table(relations))
    return {"train": "train-rel.tsv", "dev": "dev-rel.tsv", "test": "test", "texts": "texts"}


@pytest.mark.parametrize("layout", TABLES)
def test_a_table_of_relations_beside_a_table_of_entities(file, layout):
    files = lay_out_tables(file, layout)
    task = Project().init(**files, entities=[f"{split}-ent.tsv" for split in ("train", "dev", "test")]).task
    assert (task.given, task.types) == ("entities", ("LOC", "ORG", "PER"))
    assert sorted(Path(packed(Project(), "test-rel.tsv")).read_text().splitlines()) == sorted(
        Path("test-rel.tsv").read_text().splitlines()
    )
    # A document without a gold relation has no row, but a relation that is predicted there is wrong.
    name, _, found = list(documents("dev"))[1]
    file("guess.tsv", Path("dev-rel.tsv").read_text() + table([TABLES[layout][3](name, found, 0, 1, "founded")]))
    assert Project().score("guess.tsv", "dev-rel.tsv").relations == Counts(4, 1, 0)


def test_backward_and_misquoted_mentions_are_counted_and_written_back_as_they_came(file, caplog):
    caplog.set_level(logging.INFO)
    files = lay_out_tables(file, "offsets")
    gapped, backward = "Orla Works\t5-37", "Works Venn\t32-14"
    file("test-ent.tsv", Path("test-ent.tsv").read_text() + f"test0\tORG\t{gapped}\ntest0\tORG\t{backward}\n")
    gold = Path("test-rel.tsv").read_text() + f"test0\tvisits\t{gapped}\t{backward}\n"
    file("test-rel.tsv", gold)
    Project().init(**files, entities=[f"{split}-ent.tsv" for split in ("train", "dev", "test")])
    assert "backward ranges: 1 (first 'Works Venn' at line 12) and misquoted mentions: 1" in caplog.text
    assert sorted(Path(packed(Project(), "test-rel.tsv")).read_text().splitlines()) == sorted(gold.splitlines())
    file("forward.tsv", gold.replace(backward, " once set up Kelp \t14-32"))
    assert Project().score("forward.tsv", "test-rel.tsv").relations == Counts(12, 1, 1)
    corpus = read("test-rel.tsv", gold=True, texts=["test"], entities=["test-ent.tsv"])
    assert relations_in(corpus.without_flaws()) == expected()


def test_each_split_needs_a_table_of_entities_of_its_own(file, caplog):
    files = lay_out_tables(file, "offsets")
    with pytest.raises(Problem, match="is a table of relations"):
        Project().init(**files, entities=["dev-rel.tsv", "test-ent.tsv"])
    file("all.tsv", Path("train-ent.tsv").read_text() + Path("dev-ent.tsv").read_text().partition("\n")[2])
    with pytest.raises(Problem, match="refers to the same table of entities"):
        Project().init(**files, entities=["all.tsv", "test-ent.tsv"])
    Project().init(**files, entities=["dev-ent.tsv", "test-ent.tsv"])
    assert "train-rel.tsv has only the entities in its relations" in caplog.text
    Project().convert("dev-rel.tsv", to="stacked", output="tags.txt")
    assert "the form cannot hold them or their entities: 4" in caplog.text


@pytest.mark.parametrize("given", [None, "entities"])
def test_brat(file, given):
    for split, folder in (("train", "train"), ("dev", "dev"), ("test", "gold"), ("test", "test")):
        for name, text, found in documents(split):
            lines = [f"T{9 - at}\t{kind} {a} {b}\t{word}\n" for at, (a, b, kind, word) in enumerate(found)]
            if folder != "test":
                lines += [f"R{at}\t{r} Arg1:T{9 - h} Arg2:T{9 - t}\n" for at, (h, t, r) in enumerate(RELATIONS)]
            file(f"{folder}/{name}.txt", text)
            if folder != "test" or given:
                file(f"{folder}/{name}.ann", "".join(lines))
    assert Project().init(train="train", dev="dev", test="test").task.given == given
    Project().convert("gold", to="jsonl", output="own.jsonl")
    Project().submit("own.jsonl", output="upload.zip")
    assert Project().score("upload.zip", "gold").relations == Counts(12, 0, 0)
    with zipfile.ZipFile("upload.zip") as archive:
        assert ("Arg1:T9 Arg2:T8" if given else "Arg1:T1 Arg2:T2") in archive.read("test0.ann").decode()


def manuals_hook(root):
    return re.search(r"```python\n(import csv\n.*?)```", (root / "docs/formats.md").read_text("utf-8"), re.S)[1]


def test_given_pairs_with_the_manuals_hook(file, root):
    def fields(related):
        return lambda found: LAYOUTS["lists of spans"](found, related)

    for split in ("train", "dev"):
        file(f"{split}.jsonl", records(split, fields(RELATIONS)))
    file("gold.jsonl", records("test", fields(RELATIONS)))
    file("test.jsonl", records("test", fields([(0, 1, ""), (1, 2, ""), (0, 2, "")])))
    file("crossre.py", manuals_hook(root))
    file("harness.toml", 'layout = "crossre.py"\n')
    file("example.csv", "labels\n" + "founded\n" * 9)
    task = Project().init(train="train.jsonl", dev="dev.jsonl", test="test.jsonl", example="example.csv").task
    assert task.given == "pairs"
    rows = Path(packed(Project(), "gold.jsonl")).read_text().splitlines()
    assert rows == ["labels", *["founded", "born_in visits", "based_in"] * 3]
    own = read("own.jsonl")
    write([own[0].with_relations(own[0].relations[1:]), *own[1:]], "lacking.jsonl", "jsonl")
    with pytest.raises(
        Problem, match=r"has no label for 1 of the pairs of test\.jsonl, first 'Orla Venn' to 'Kelp Works'"
    ):
        Project().submit("lacking.jsonl")


@pytest.fixture
def real(public, file):
    def lay_out(name):
        shutil.copytree(public / "tasks" / name, ".", dirs_exist_ok=True, copy_function=shutil.copyfile)
        for path in (Path(), *Path().iterdir()):
            path.chmod(0o755)

    return lay_out


def test_scierc(real):
    real("scierc")
    Project().init(train="dev.json", test="test.json", example="perfect.json")

    def answers(path):
        found = map(json.loads, Path(path).read_text().splitlines())
        return [
            {key: [sorted(each) for each in value] if "predicted" in key else value for key, value in record.items()}
            for record in found
        ]

    assert answers(packed(Project(), "perfect.json")) == answers("perfect.json")


def test_bionne_r(real):
    real("bionne_r")
    tables = ["train-ent.tsv", "dev-ent.tsv"]
    Project().init(train="train-rel.tsv", dev="dev-rel.tsv", test="test-ent.tsv", texts="texts", entities=tables)
    rows, wanted = (Path(name).read_bytes().splitlines() for name in (packed(Project(), "perfect.tsv"), "perfect.tsv"))
    assert sorted(rows) == sorted(wanted)

    def last_labels(rows):
        return {(cells[0], cells[3], cells[6]): cells[1] for cells in (row.split(b"\t") for row in rows)}

    assert last_labels(rows) == last_labels(wanted)


def test_crossre(real, file, root):
    real("crossre")
    file("crossre.py", manuals_hook(root))
    file("harness.toml", 'layout = "crossre.py"\n')
    Project().init(train="dev.json", test="test-pairs.json", example="example.csv")

    def labels(path):
        return [set(row[0].split()) for row in csv.reader(io.StringIO(Path(path).read_text("utf-8")))]

    assert labels(packed(Project(), "gold.json")) == labels("perfect.csv")
    assert round(Project().score("flawed.csv", "gold.json").relations.f1, 4) == 0.8538
