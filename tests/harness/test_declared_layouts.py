"""From `init` to an upload in layouts that no preset knows, and in those of real shared tasks."""

import csv
import io
import json
import re
import shutil
import zipfile
from pathlib import Path

import pytest

from harness import Project
from scorer import Counts, Problem, load_task, read

PEOPLE = "Orla Venn", "Pim Aldo", "Zoë Korr", "Isa"
PLACES = "Tarnby", "Velmouth", "Dún Mere"


def documents(split):
    """Return each document's id, text and entities. Every split counts its ids from 1."""
    verb, count = {"train": ("met", 8), "dev": ("phoned", 3), "test": ("once painted", 4)}[split]
    for at in range(count):
        words = [(PEOPLE[at % 4], "PER"), (PEOPLE[(at + 1) % 4], "PER"), (PLACES[at % 3], "LOC")]
        text = f"🚲 Then {words[0][0]} {verb} {words[1][0]} 🚲🚲 again.\r\nIt rained in {words[2][0]} all day."
        yield at + 1, text, [(text.index(word), text.index(word) + len(word), kind, word) for word, kind in words]


def units(text, position):
    return len(text[:position].encode("utf-16-le")) // 2


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def table(rows, delimiter=","):
    stream = io.StringIO()
    csv.writer(stream, delimiter=delimiter, lineterminator="\n").writerows(rows)
    return stream.getvalue()


# Each layout is how a document's entities are listed, and how those lists make a file.
LISTINGS = {
    "odd keys": lambda text, found: [{"s": a, "e": b, "cls": kind, "surface": word} for a, b, kind, word in found],
    "unnamed offsets": lambda text, found: [{"what": kind, "x": a, "y": b} for a, b, kind, _ in found],
    "inclusive utf-16": lambda text, found: [[k, units(text, a), units(text, b) - 1] for a, b, k, _ in found],
    "bytes": lambda text, found: [[len(text[:a].encode()), len(text[:b].encode()), k] for a, b, k, _ in found],
    "from one": lambda text, found: [{"begin": a + 1, "end": b, "tag": k} for a, b, k, _ in found],
    "short line ends": lambda text, found: [[a - (k == "LOC"), b - (k == "LOC"), k] for a, b, k, _ in found],
    "nested": lambda text, found: [{"at": {"from": a, "to": b}, "category": [k]} for a, b, k, _ in found],
    "length": lambda text, found: [{"offset": a, "length": b - a, "type": k} for a, b, k, _ in found],
    "pieces": lambda text, found: [{"offsets": [[a, b]], "type": k, "text": w} for a, b, k, w in found],
    "one field": lambda text, found: [[word, f"{a}:{b}", kind] for a, b, kind, word in found],
    "untyped": lambda text, found: [[a, b - 1] for a, b, _, _ in found],
    "ranges": lambda text, found: [f"{a} {b}" for a, b, _, _ in found],
    "by id": lambda text, found: {f"T{n}": {"start": e[0], "end": e[1], "type": e[2]} for n, e in enumerate(found, 1)},
    "by type": lambda text, found: {k: [[a, b] for a, b, own, _ in found if own == k] for k in ("PER", "LOC")},
    "by name": lambda text, found: {
        kind: {word: [[a, b - 1]] for a, b, own, word in found if own == kind} for kind in ("PER", "LOC")
    },
}
CONTAINERS = {
    "lines.jsonl": json_lines,
    "array.json": lambda records: json.dumps(records, indent=1),
    "wrapped.json": lambda records: json.dumps({"version": "2", "items": records}),
    "keyed.json": lambda records: json.dumps({r["ref"]: {k: v for k, v in r.items() if k != "ref"} for r in records}),
    "cells.csv": lambda records: table([list(records[0]), *(record.values() for record in records)]),
}


def records(split, listing, *keys):
    every = ({"ref": f"n{at}", "story": text, "marks": listing(text, found)} for at, text, found in documents(split))
    return [{key: record[key] for key in ("ref", *keys)} for record in every]


def uploaded(packed):
    with zipfile.ZipFile(packed.path) as archive:
        [name] = archive.namelist()
        return archive.read(name).decode()


def parsed(text, name):
    if name.endswith(".jsonl"):
        return list(map(json.loads, text.splitlines()))
    if name.endswith(".json"):
        return json.loads(text)
    return list(csv.reader(io.StringIO(text), delimiter="\t" if name.endswith(".tsv") else ","))


def packed_again(perfect):
    """Return the upload of a perfect answer that has gone through our own JSON Lines."""
    project = Project()
    project.convert(perfect, to="jsonl", output="own.jsonl")
    packed = project.submit("own.jsonl")
    assert project.validate(packed).warnings == []
    assert project.score(packed, perfect, nesting="all").overall.f1 == 1
    return uploaded(packed)


@pytest.mark.parametrize("with_example", [False, True])
@pytest.mark.parametrize(
    ("listing", "container"),
    [*zip(LISTINGS, list(CONTAINERS) * 3, strict=False), *(("odd keys", name) for name in list(CONTAINERS)[1:])],
)
def test_a_layout_of_records_is_worked_out_and_written_back(file, listing, container, with_example):
    def write(name, split, *keys):
        return file(f"{name}-{container}", CONTAINERS[container](records(split, LISTINGS[listing], *keys)))

    train, dev = (write(split, split, "story", "marks") for split in ("train", "dev"))
    example = write("example", "dev", "marks") if with_example else None
    Project().init(train=train, dev=dev, test=write("test", "test", "story"), example=example)
    found = [(sentence, span) for sentence in read(dev, task="task.toml") for span in sentence.spans]
    assert [s.mention(span) for s, span in found] == [each[3] for *_, own in documents("dev") for each in own]
    perfect = write("perfect", "test", *(["marks"] if with_example else ["story", "marks"]))
    assert parsed(packed_again(perfect), container) == parsed(perfect.read_bytes().decode(), container)


ROWS = {
    "headed.tsv": (["note", "kind", "first", "last", "words"], lambda name, at, a, b, k, w: [name, k, a, b - 1, w]),
    "bare.tsv": (None, lambda name, at, a, b, k, w: [name, a, b, k]),
    "brat.tsv": (None, lambda name, at, a, b, k, w: [name, f"T{at}", k, f"{a} {b}", w]),
    "range.csv": (
        ["file", "span", "entity_type", "run"],
        lambda name, at, a, b, k, w: [f"{name}.txt", f"{a}-{b}", k, "x"],
    ),
    "numbers.csv": (["note_id", "start", "end"], lambda name, at, a, b, k, w: [name, a, b]),
}


def rows(split, name):
    header, row = ROWS[name]
    first = {"train": 100, "dev": 200, "test": 300}[split]
    body = [row(first + n, at, *each) for n, _, found in documents(split) for at, each in enumerate(found, 1)]
    return table([header, *body] if header else body, "\t" if name.endswith(".tsv") else ",")


@pytest.mark.parametrize("with_dev", [False, True])
@pytest.mark.parametrize("name", ROWS)
def test_a_table_of_offsets_beside_a_folder_of_texts(file, name, with_dev):
    for split, first, folder in (("train", 100, "texts"), ("dev", 200, "texts"), ("test", 300, "blind")):
        file(f"{split}-{name}", rows(split, name))
        for at, text, _ in documents(split):
            file(f"{folder}/{first + at}.txt", text.encode())
    file("blind/background.txt", "Nothing is marked in this one.")
    with pytest.raises(Problem, match="or for init as `texts"):
        Project().init(train=f"train-{name}", test="blind")
    Project().init(train=f"train-{name}", dev=f"dev-{name}" if with_dev else None, test="blind", texts="texts")
    assert packed_again(f"test-{name}") == rows("test", name)


def test_a_title_and_a_body_whose_offsets_run_on(file):
    def split(name, *keys):
        every = (
            {
                "pmid": at,
                "head": "On bikes and rain",
                "body": text,
                "marks": [[a + 18, b + 18, k] for a, b, k, _ in own],
            }
            for at, text, own in documents(name)
        )
        return json_lines({key: record[key] for key in ("pmid", *keys)} for record in every)

    train, dev = (file(f"{name}.jsonl", split(name, "head", "body", "marks")) for name in ("train", "dev"))
    test, perfect = file("test.jsonl", split("test", "head", "body")), file("perfect.jsonl", split("test", "marks"))
    Project().init(train=train, dev=dev, test=test, example=file("example.jsonl", split("dev", "marks")))
    assert packed_again(perfect) == perfect.read_text()


def test_a_spreadsheet_that_lists_the_marked_characters(file):
    def split(name, labelled=True):
        own = [(text, [at for a, b, *_ in found for at in range(a, b)]) for _, text, found in documents(name)]
        return table([["text", "spans"], *own] if labelled else [["text", "spans"], *([text, []] for text, _ in own)])

    Project().init(train=file("train.csv", split("train")), test=file("test.csv", split("test", False)))
    assert packed_again(file("perfect.csv", split("test"))) == split("test")


def test_tags_for_each_sentence_of_a_document(file):
    def split(name, *keys):
        tokens = [["Ada", name], ["In", "Oslo", "now"]]
        record = {"sents": tokens, "bio": [["B-PER", "O"], ["O", "B-LOC", "O"]]}
        return file(f"{name}-{len(keys)}.jsonl", json_lines({"id": at} | {k: record[k] for k in keys} for at in (1, 2)))

    Project().init(train=split("train", "sents", "bio"), test=split("test", "sents"))
    perfect = split("test", "sents", "bio")
    assert packed_again(perfect) == perfect.read_text()


def test_a_table_of_offsets_may_have_its_texts_and_its_test_set_in_tables_too(file):
    for split, first in (("train", 100), ("test", 300)):
        file(f"{split}.csv", rows(split, "numbers.csv"))
        file(
            f"{split}-notes.csv",
            table([["note_id", "text"], *([first + at, t] for at, t, _ in documents(split))]).encode(),
        )
    Project().init(train="train.csv", texts="train-notes.csv", test="test-notes.csv")
    assert packed_again("test.csv") == rows("test", "numbers.csv")


def test_a_test_document_without_words_keeps_its_record_and_its_place(started, file):
    empty = {"ref": "n0", "story": " "}
    file("test.jsonl", json_lines([empty]) + Path("test.jsonl").read_text())
    perfect = file("perfect.jsonl", json_lines([{"ref": "n0", "marks": []}]) + Path("test-answer.jsonl").read_text())
    Project().init(**started, example="dev-answer.jsonl")
    assert packed_again(perfect) == perfect.read_text()


def test_an_answer_by_id_is_refused_once_the_test_set_has_other_texts(started, file):
    Project().init(**started, example="dev-answer.jsonl")
    file("test.jsonl", Path("test.jsonl").read_text().replace("Then", "And so then"))
    with pytest.raises(Problem, match=r"test-answer\.jsonl:1: characters 7 to 16 are"):
        Project().submit("test-answer.jsonl")


@pytest.fixture
def started(file):
    def write(name, split, *keys):
        return file(f"{name}.jsonl", json_lines(records(split, LISTINGS["odd keys"], *keys)))

    for split in ("train", "dev"):
        write(split, split, "story", "marks")
        write(f"{split}-answer", split, "marks")
    write("test", "test", "story")
    write("test-answer", "test", "marks")
    return {"train": "train.jsonl", "dev": "dev.jsonl", "test": "test.jsonl"}


def test_the_whole_file_decides_whether_an_answer_is_of_dev_or_of_test(started):
    Project().init(**started, example="dev-answer.jsonl")
    assert Project().score("dev-answer.jsonl", "dev").overall == Counts(9, 0, 0)
    assert Project().validate("test-answer.jsonl").entities == 12
    with pytest.raises(Problem, match="differs from that at"):
        Project().submit("dev-answer.jsonl")


def test_an_upload_in_another_layout_or_without_a_document_is_not_valid(started, file):
    Project().init(**started, example="dev-answer.jsonl")
    answer = Path("test-answer.jsonl").read_text()
    for text, message in [
        (answer.replace('"marks"', '"entities"'), "unlike the task's upload, which has entities in marks"),
        (json.dumps(parsed(answer, ".jsonl")), "is a JSON array, unlike the task's upload, which is JSON Lines"),
        (answer.partition("\n")[2], "lacks documents of test"),
        (answer.replace("n4", "n9"), "names the document 'n9'"),
    ]:
        with pytest.raises(Problem, match=message):
            Project().validate(file("wrong.jsonl", text))


def test_an_example_gives_its_types_its_own_way_of_counting_and_its_name_in_a_zip(started, file):
    sample = [{"id": "x", "team": "any", "spans": [{"start": 0, "end": 2, "text": "Bob", "label": "PET"}]}]
    with zipfile.ZipFile("sample.zip", "w") as archive:
        archive.writestr("answer.jsonl", json_lines(sample))
    task = Project().init(**started, example="sample.zip").task
    assert (task.types, task.file_name, load_task("task.toml")) == (("LOC", "PER", "PET"), "answer.jsonl", task)
    first = json.loads(uploaded(Project().submit("test-answer.jsonl")).splitlines()[0])
    assert first["spans"][0] == {"start": 7, "end": 15, "text": "Orla Venn", "label": "PER"}
    assert (first["id"], first["team"]) == ("n1", "any")


def test_an_example_that_predicts_nothing_takes_trains_entities(started, file):
    Project().init(**started, example=file("sample.jsonl", json_lines([{"ref": "n1", "answer": []}])))
    expected = Path("test-answer.jsonl").read_text().replace("marks", "answer")
    assert uploaded(Project().submit("test-answer.jsonl")) == expected


def test_init_asks_for_the_text_among_two_and_keeps_the_answer(harness, file):
    def split(name):
        return json_lines(r | {"copy": r["story"].upper()} for r in records(name, LISTINGS["nested"], "story", "marks"))

    flags = f"--train {file('train.jsonl', split('train')).name} --dev {file('dev.jsonl', split('dev')).name}"
    assert "--token-column story" in harness(f"init {flags}", 1).stderr
    harness(f"init {flags} --token-column copy")
    assert "texts in the field 'copy'" in Project().inspect().readings["dev"]


def test_init_stops_without_evidence_and_completes_a_task_file_that_states_the_key(file):
    train = file("train.jsonl", json_lines([{"body": "北京大学在海淀区里", "marks": [[0, 3, "ORG"]]}] * 3))
    with pytest.raises(Problem, match=r"under \[layouts.train\] in task.toml"):
        Project().init(train=train, dev=train)
    file("task.toml", '[layouts.train]\nends = "inclusive"\n')
    declared = Project().init(train=train, dev=train).task.layouts["train"]
    assert (declared.ends, declared.text) == ("inclusive", "body")


def test_the_manuals_python_file_reads_and_writes_a_layout_that_no_declaration_covers(file, root):
    def inline(split, marked=True):
        lines = []
        for at, text, found in documents(split):
            for start, end, kind, word in reversed(found if marked else []):
                text = f"{text[:start]}[{word}]({kind}){text[end:]}"
            lines.append(f"{at}\t{' '.join(text.split())}\n")
        return "".join(lines)

    file(
        "inline.py",
        re.findall(r"```python\n(import re\n.*?)```", (root / "docs/formats.md").read_text("utf-8"), re.S)[0],
    )
    file("harness.toml", 'layout = "inline.py"\n')
    Project().init(train=file("train.inline", inline("train")), test=file("test.inline", inline("test", False)))
    assert "inline.py" not in Path("task.toml").read_text()
    assert packed_again(file("perfect.inline", inline("test"))) == inline("test")
    file("inline.py", "def read(path):\n    return 1 / 0\n")
    with pytest.raises(Problem, match=r"inline\.py:2: read failed on perfect\.inline with ZeroDivisionError"):
        Project().score("perfect.inline", "perfect.inline")


# For each real task: its ending, what init is given, its metric, and the expected name of the organisers' figure.
REAL = {
    "runne": (
        ".jsonl",
        {"example": "perfect.jsonl"},
        'average = "macro"\ntypes = "gold"\nignored_types = ["DISEASE", "PENALTY", "WORK_OF_ART"]',
        "macro_f1",
    ),
    "multicardioner": (
        ".tsv",
        {"example": "example.tsv", "texts": "texts", "test": "test"},
        "skip_documents_without_gold = true",
        "micro_f1",
    ),
    "gutbrainie": (".json", {"example": "example.json"}, 'types = "gold"', "micro_f1"),
    "mushroom": (
        ".jsonl",
        {"example": "flawed.jsonl", "tag_columns": "hard_labels"},
        'match = "character"\nmeasure = "iou"\naverage = "document"',
        "iou",
    ),
    "smm4h": (".csv", {"example": "example.csv"}, "", "strict_f1"),
    "scierc": (".json", {"example": "perfect.json"}, "", "relation_f1"),
}


@pytest.mark.parametrize("name", REAL)
def test_real_tasks_give_the_organisers_figures_and_their_perfect_upload(file, public, name):
    suffix, given, metric, figure = REAL[name]
    expected = json.loads((public / "tasks/expected.json").read_text())[name]
    shutil.copytree(public / "tasks" / name, ".", dirs_exist_ok=True, copy_function=shutil.copyfile)
    Project().init(**{split: split + suffix for split in ("train", "dev", "test")} | given)
    rules = Path("task.toml").read_text("utf-8")
    file("task.toml", f"{rules}\n[metric]\n{metric}\n")
    gold = "gold-masked.tsv" if name == "multicardioner" else f"gold{suffix}"
    assert round(Project().score(f"flawed{suffix}", gold).value, 4) == expected["official"]["flawed"][figure]
    sizes = Project().inspect(f"train{suffix}", gold).sizes
    assert [size.entities for size in sizes] == [
        expected["counts"][each]["distinct_entities"] for each in ("train", "gold")
    ]

    def unordered(value):
        if isinstance(value, dict):
            return {key: unordered(inner) for key, inner in value.items() if not key.startswith("soft")}
        is_of_records = isinstance(value, list) and all(isinstance(inner, list | dict) for inner in value)
        return sorted(map(unordered, value), key=repr) if is_of_records else value

    perfect = Path(f"perfect{suffix}")
    kind = ".jsonl" if name == "scierc" else suffix
    assert unordered(parsed(packed_again(perfect), kind)) == unordered(parsed(perfect.read_text("utf-8"), kind))


@pytest.mark.parametrize("name", ["multicardioner", "smm4h"])
def test_templated_splits_that_share_sentences_reach_an_upload_once_that_is_allowed(file, public, root, name):
    suffix, given, *_ = REAL[name]
    shutil.copytree(public / "tasks" / name, ".", dirs_exist_ok=True, copy_function=shutil.copyfile)
    Project().init(**{split: split + suffix for split in ("train", "dev", "test")} | given)
    kind = load_task("task.toml").types[0]
    file("guesser.py", (root / "tests/harness/guesser.py").read_text().replace("GPE", kind))
    file("harness.toml", Path("harness.toml").read_text() + "[members.a]\nsystem = 'guesser:Guesser'\n")
    with pytest.raises(Problem, match="allow_test_labels"):
        Project().run(fast=True)
    outcome = Project().run(fast=True, allow_test_labels=True)
    assert outcome.members[0].manifest.dev and {row.state for row in Project().status().runs} == {"current"}
