"""Writing a prediction into the organisers' own file, and packing it."""

import io
import zipfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scorer import Corpus, Problem, Sentence, Span, Task, load_task, read, write_like
from scorer.formats.reader import Reader
from scorer.upload.submission import submission
from scorer.upload.validation import validate

SMALL = Path(__file__).parent.parent / "data/layouts/small"
TEXT = Sentence(("Mira", "Holt", "left"))
PER, NAME = Span("PER", 0, 2), Span("NAME", 1, 2)
NESTED = Corpus([TEXT.with_spans([PER, NAME], {PER: 0.6, NAME: 0.9})])
FLAT = Corpus([TEXT.with_spans([PER])])


def contents(path):
    return {file.name: file.read_bytes() for file in path.glob("*.ann")} if path.is_dir() else path.read_bytes()


@pytest.mark.parametrize("path", sorted(SMALL.iterdir()), ids=lambda path: path.name)
def test_a_file_filled_with_other_entities_and_then_its_own_is_itself(file, path):
    if path.is_dir():
        file("other/note.txt", (path / "note.txt").read_bytes())
    corpus = read(path)
    other = [s.with_spans([Span("NEW", 0, 2), Span("NEW", 2, 3)][: 1 if path.name == "io.tsv" else 2]) for s in corpus]
    write_like(other, path, "other")
    options = {"gold_column": 2, "predicted_column": 3} if corpus.layout.has_sides else {}
    assert [s.view("all") for s in read("other", **options)] == [s.spans for s in other]
    write_like(corpus, path, "same")
    assert contents(Path("same")) == contents(path) or path.name == "brat"  # its relation and its note are labels
    # These have lost a relation, or what showed their scheme or the order of their levels.
    if path.name not in ("brat", "innermost-first.tsv", "iob1.txt", "bmes.txt"):
        write_like(corpus, "other", "back", **options)
        assert contents(Path("back")) == contents(path)


@pytest.mark.parametrize(
    ("template", "prediction", "filled"),
    [
        ("Mira\nHolt\nleft", NESTED, "Mira\tB-PER\tO\nHolt\tI-PER\tB-NAME\nleft\tO\tO"),
        (
            "#\tx\t\r\n1\tMira\r\n2\tHolt\r\n3\tleft \r\n\r\n\r\n",
            FLAT,
            "#\tx\t\r\n1\tMira\tB-PER\r\n2\tHolt\tI-PER\r\n3\tleft\tO \r\n\r\n\r\n",
        ),
        ("Mira _ _\nHolt _ _\nleft _ _\n", FLAT, "Mira _ _ B-PER\nHolt _ _ I-PER\nleft _ _ O\n"),
        ("Mira _\nHolt _\nleft _\n", FLAT, "Mira B-PER\nHolt I-PER\nleft O\n"),
        (
            "-DOCSTART- -X-\n\nMira NN\nHolt NN\nleft VB\n",
            FLAT,
            "-DOCSTART- -X- O\n\nMira NN B-PER\nHolt NN I-PER\nleft VB O\n",
        ),
        ("Mira NN *\nHolt NN (X*\nleft VB *)\n", FLAT, "Mira NN (PER*\nHolt NN *)\nleft VB *\n"),
        ("1 Mira _\n2 Holt a=b\n3 left NE=B-X|a=b", FLAT, "1 Mira NE=B-PER\n2 Holt a=b|NE=I-PER\n3 left NE=O|a=b"),
        ("Mira  O\nHolt  O\nleft  O\n", NESTED, "Mira  O\nHolt  B-NAME\nleft  O\n"),
        ("Mira O\nHolt O\nleft S-X\n", FLAT, "Mira B-PER\nHolt E-PER\nleft O\n"),
        (
            "Mira I-X\nHolt O\nleft I-X\n\n" * 3,
            Corpus([TEXT.with_spans([PER, Span("PER", 2, 3)])] * 3),
            "Mira I-PER\nHolt I-PER\nleft B-PER\n\n" * 3,
        ),
        ("Mira O O\nHolt O B-X\nleft B-X I-X\n", NESTED, "Mira O B-PER\nHolt B-NAME I-PER\nleft O O\n"),
        ("Mira O\nHolt O\nleft B-X B-Y\n", NESTED, "Mira B-PER\nHolt I-PER B-NAME\nleft O\n"),
        ("Mira\tO\nHolt\tO\nleft\tB-X|B-Y\n", NESTED, "Mira\tB-PER\nHolt\tI-PER|B-NAME\nleft\tO\n"),
        ("Mira,O,,\nHolt,O,,\nleft,B-X,B-Y,\n", NESTED, "Mira,B-PER,,\nHolt,I-PER,B-NAME,\nleft,O,,\n"),
        ('sentence;word\n1;"Mira"\n;Holt\n;left\n', FLAT, 'sentence;word;tag\n1;"Mira";B-PER\n;Holt;I-PER\n;left;O\n'),
        (
            '"word","label"\n"Mira",""\n"Holt",""\n"left",""\n',
            FLAT,
            '"word","label"\n"Mira","B-PER"\n"Holt","I-PER"\n"left","O"\n',
        ),
        (
            '{"tokens":["Mira","Holt","left"] ,"ner_tags":["O","O","B-X"],"x":1.50}',
            FLAT,
            '{"tokens":["Mira","Holt","left"] ,"ner_tags":["B-PER","I-PER","O"],"x":1.50}',
        ),
        (
            '[ {"tokenized_text": ["Mira", "Holt", "left"]} ]',
            FLAT,
            '[ {"tokenized_text": ["Mira", "Holt", "left"], "ner": [[0, 1, "PER"]]} ]',
        ),
        (
            '{"meta": {"label": []}, "label": [], "text": "Mira Holt left"}\n',
            FLAT,
            '{"meta": {"label": []}, "label": [[0, 9, "PER"]], "text": "Mira Holt left"}\n',
        ),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_every_other_byte_stays(file, template, prediction, filled, encoding):
    write_like(prediction, file("test", template.encode(encoding)), "out")
    assert Path("out").read_bytes() == filled.encode(encoding)


@given(
    st.sets(st.builds(Span, st.sampled_from("XY"), st.integers(0, 2), st.integers(1, 3)).filter(lambda s: s.length > 0))
)
@pytest.mark.parametrize("row", ["{} O O\n", "{}\n", "{},O\n"])
def test_what_is_filled_in_reads_back_but_for_the_spans_counted_as_dropped(file, row, spans):
    dropped = write_like([TEXT.with_spans(spans)], file("test", "".join(map(row.format, TEXT.tokens))), "out")
    back = set(read("out")[0].view("all"))
    assert back <= spans and len(spans - back) == dropped


def test_a_streaming_prediction_is_written_as_it_comes(file):
    reader = Reader(file("test/a.txt", "1\tMira\n\n1\tHolt\n").parent, raw=None, blind=True)
    write_like(
        (s.with_spans([Span("X", 0, 1)]) for s in reader), reader, "out", Task("t", ("X",), levels=2, scheme="BILOU")
    )
    assert Path("out/a.txt").read_text() == "1\tMira\tU-X\tO\n\n1\tHolt\tU-X\tO\n"
    for wrong in ([TEXT], list(reader)[:1], [*reader, TEXT]):
        with pytest.raises(Problem, match="prediction does"):
            write_like(wrong, "test/a.txt", "never")
    assert not Path("never").exists()


def test_brat_keeps_no_line_of_the_old_annotation(file):
    [sentence] = read(SMALL / "brat")
    write_like([sentence.with_spans([Span("LOC", 3, 4), Span("ACT", 2, 3)])], SMALL / "brat", "out")
    assert contents(Path("out")) == {"note.ann": b"T1\tACT 10 14\tleft\nT2\tLOC 15 19\tOslo\n"}


def task(**keys):
    return Task("t", ("NAME", "PER"), **keys)


@pytest.mark.parametrize(
    ("rules", "files"),
    [
        (None, {"a.tsv": "1\tMira\tB-PER\tO\n2\tHolt\tI-PER\tB-NAME\n", "b.tsv": "1\tleft\tO\tO\n"}),
        (
            task(form="test", levels=1, file_name="{team}.{domain}.tsv"),
            {"Us.a.tsv": "1\tMira\tO\n2\tHolt\tB-NAME\n", "Us.b.tsv": "1\tleft\tO\n"},
        ),
        (task(form="tags", levels=1, file_name="en.pred.conll"), {"en.pred.conll": "O\nB-NAME\n\nO\n"}),
        (task(form="tags", levels=1, scheme="BIOES", zip=False), {"Us_pred_t.txt": "O\nS-NAME\n\nO\n"}),
        (task(form="flat", per_domain=True), {"a.txt": "Mira O\nHolt B-NAME\n", "b.txt": "left O\n"}),
        (task(), {"Us_pred_t.txt": "Mira O B-PER\nHolt B-NAME I-PER\n\nleft O O\n"}),
    ],
)
def test_a_submission_is_what_the_task_asks_for_and_is_valid(file, rules, files):
    file("test/a.tsv", "1\tMira\n2\tHolt\n")
    file("test/b.tsv", "1\tleft\n")
    prediction = Corpus([Sentence(("Mira", "Holt")).with_spans([PER, NAME], NESTED[0].scores), Sentence(("left",))])
    packed = submission(prediction, read("test"), rules, "Us")
    archive = zipfile.ZipFile(io.BytesIO(packed.zipped()))
    assert {name: archive.read(name).decode() for name in archive.namelist()} == files
    assert (packed.entities["b"], packed.entities["a"] + packed.dropped) == (0, 2)
    upload = file("up.zip", packed.zipped()) if not rules or rules.zip else file(*packed.files.popitem())
    verdict = validate(upload, rules, read("test"))
    assert (verdict.warnings, len(verdict.corpus[0].spans)) == ([], packed.entities["a"])


def test_a_blind_brat_folder_gets_ann_files(file):
    file("test/note.txt", (SMALL / "brat/note.txt").read_bytes())
    file("test/short.txt", "Oslo")
    rules = Task("t", ("PER",), form="brat")
    prediction = Corpus(
        [s.with_spans([Span("PER", 0, 2)][: len(s.tokens) - 1]) for s in Reader("test", task=rules, raw=None)]
    )
    packed = submission(prediction, read("test", task=rules), rules, "Us")
    assert packed.files == {"note.ann": b"T1\tPER 0 9\tMira Holt\n", "short.ann": b""}
    assert validate(file("up.zip", packed.zipped()), rules, read("test", task=rules)).corpus[0].spans == (PER,)


@pytest.mark.parametrize(
    ("rules", "name", "text", "message"),
    [
        (
            None,
            "p",
            "# 1\nMira B-PER B-NAME\nHolt I-PER\n",
            "p:2: has 'Mira B-PER B-NAME', where the test set's layout",
        ),
        (None, "p", "Mira\tB-PER\nHolt\tO\n", "p:1: has .* where the test set's layout has '# 1'"),
        (None, "p", '{"tokens": ["Mira", "Holt"], "ner_tags": ["B-PER", "O"]}', "unlike test"),
        (None, "p.zip", "# 1\nMira B-PER\nHolt O\n", "p:2: has other spacing"),
        (task(form="test", levels=1), "p", "# 1\nMira\tS-PER\nHolt\tO\n", "has BIOES tags"),
        (task(form="test", file_name="answer.tsv"), "p.zip", "# 1\nMira\tB-PER\nHolt\tO\n", "not 'answer.tsv'"),
        (task(form="test", zip=False), "p.zip", "# 1\nMira\tB-PER\nHolt\tO\n", "takes the file itself"),
        (task(form="tags"), "p", "Mira\tB-PER\nHolt\tO\n", "takes the tags form"),
        (task(form="tags", levels=1), "p", "B-PER|B-NAME\nO\n", "is flat"),
        (task(form="flat"), "p", "1 Mira B-PER\n2 Holt O\n", "takes the flat form"),
        (load_task("wojood-fine"), "p", "Mira S-PERS\nHolt O\n", "has BIOES tags"),
    ],
)
def test_what_the_organisers_would_misread_is_refused(file, rules, name, text, message):
    file("test", "# 1\nMira\tO\nHolt\tO\n")
    if name.endswith(".zip"):
        with zipfile.ZipFile(name, "w") as archive:
            archive.writestr("p", text)
    else:
        file(name, text)
    with pytest.raises(Problem, match=message):
        validate(name, rules, read("test"))


def test_a_table_without_cells_for_tags_gets_as_many_as_crossing_spans_take_in_the_tasks_order(file):
    spans = [Span("LOC", 0, 3), Span("LOC", 0, 1), Span("PER", 0, 2), Span("PER", 2, 5)]
    test, task = file("test.txt", "a\nb\nc\nd\ne\n"), Task("made-up", ("PER", "LOC"), form="test")
    assert write_like([read(test)[0].with_spans(spans)], test, "filled.txt", task) == 0
    assert set(read("filled.txt")[0].view("all")) == set(spans)
