import gzip
import io
import sys
import tracemalloc
import zipfile
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scorer import Problem, Span, load_task, read, write_like
from scorer.formats import limits, sources
from scorer.formats.columns import parser, rows, survey
from scorer.formats.raw_text import tokenise
from scorer.formats.reader import Reader

CLEAN = "جامعة B-ORG\nنابلس I-ORG B-GPE\n\nنعم O\n"
EXPECTED = [(("جامعة", "نابلس"), {Span("ORG", 0, 2), Span("GPE", 1, 2)}), (("نعم",), set())]
CSV = "Sub_corpus,global_sentence_id,token,tags\nNews,1,جامعة,B-ORG\nNews,1,نابلس,I-ORG B-GPE\nLaw,2,نعم,O\n"
JSONL = (
    '{"tokens": ["جامعة", "نابلس"], "spans": [{"type": "ORG", "start": 0, "end": 2}, {"type": "GPE", "start": 1, '
    '"end": 2, "score": 0.7}], "candidates": [{"type": "LOC", "start": 1, "end": 2, "score": 0.2}]}\n'
    '{"tokens": ["نعم"]}'
)
BOTH_SIDES = "Token\tGold Tag\tPredicted Tag\nجامعة\tO|O\tO|B-ORG\nنابلس\tB-GPE|O\tB-GPE|I-ORG\n\nنعم\tO|O\tO|O\n"


def content(corpus):
    return [(sentence.tokens, set(sentence.spans)) for sentence in corpus]


def zipped(members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return packed.getvalue()


def parquet(records):
    written = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), written)
    return written.getvalue()


FORMS = {
    "stacked": CLEAN,
    "columns": "جامعة O B-ORG O\nنابلس B-GPE I-ORG O\n\nنعم O O O\n",
    "piped": "جامعة\tB-ORG\nنابلس\tB-GPE|I-ORG\n\nنعم\tO\n",
    "both sides": BOTH_SIDES,
    "csv": CSV,
    "csv from a spreadsheet": "Export;;;\n;;;\n" + CSV.replace(",", ";").replace("token", "Token") + ";;;\n",
    "jsonl": JSONL,
    "padded csv": "جامعة,B-ORG,,\nنابلس,I-ORG,B-GPE,\n,,,\nنعم,O,,\n",
    "numbered levels": "# id 1\n1\tجامعة\tB-ORG\tO\n2\tنابلس\tI-ORG\tB-GPE\n\n# id 2\n1\tنعم\tO\tO\n",
    "header": "word pos outer inner\nجامعة N B-ORG O\nنابلس N E-ORG S-GPE\n\nنعم P O O\n",
    "gliner": '[\n{"tokenized_text": ["جامعة", "نابلس"], "ner": [[0, 1, "ORG"], [1, 1, "GPE"]]},\n'
    '{"tokenized_text": ["نعم"], "ner": []}\n]',
    "doccano": '{"text": "جامعة نابلس", "label": [[0, 11, "ORG"], [6, 11, "GPE"]]}\n{"text": "نعم", "label": []}\n',
    "hugging face": '{"tokens": ["جامعة", "نابلس"], "ner_tags": ["B-ORG", "I-ORG|B-GPE"]}\n'
    '{"tokens": ["نعم"], "ner_tags": ["O"]}',
}
SAVED_AS = {
    "clean": str.encode,
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "no last newline": lambda text: text.rstrip().encode(),
    "trailing blanks": lambda text: text.replace("\n", " \t\n").encode(),
    "blank lines": lambda text: ("\n\n" + text.replace("\n\n", "\n\t\n \n\n") + "\n\n").encode(),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("saved", SAVED_AS)
@pytest.mark.parametrize("chunk", [7, sources.CHUNK_BYTES])
def test_every_form_however_it_is_saved(file, monkeypatch, form, saved, chunk):
    monkeypatch.setattr(sources, "CHUNK_BYTES", chunk)
    assert content(read(file("data.txt", SAVED_AS[saved](FORMS[form])))) == EXPECTED


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gzipped_or_piped(file, monkeypatch, form):
    assert content(read(file("data.txt.gz", gzip.compress(FORMS[form].encode())))) == EXPECTED
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(FORMS[form].encode())))
    reader = Reader("-")
    assert content(reader) == content(reader) == EXPECTED


def test_streaming_takes_no_more_memory_for_more_text(file, monkeypatch):
    for module in (rows, parser):
        monkeypatch.setattr(module, "REMEMBERED_ROWS", 500)
    monkeypatch.setattr(rows, "intern", str)  # Python's own table grows by leaps
    monkeypatch.setattr(survey, "TAILS_AT_ONCE", 500)
    peaks = []
    for size in (10_000, 40_000):
        file("f", "".join(f"{n % 9 + 1}\tw{n}\t{'O' if n % 5 else 'B-X'}\n" + "\n" * (n % 9 == 8) for n in range(size)))
        tracemalloc.start()
        assert sum(len(sentence.spans) for sentence in Reader("f")) == size / 5
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.3 * peaks[0]


def test_the_gold_side_of_a_file_with_both(file):
    assert read(file("both", BOTH_SIDES), gold=True).sentences[0].spans == (Span("GPE", 1, 2),)


@pytest.mark.parametrize(
    "token",
    ["#", "#tag", "$#$", "O", "NA", "null", '"', "B-52", "|", "{", "\xa0", "a\xa0b", "\u2028", "a\x85b", "\x0c"],
)
def test_odd_tokens_are_tokens(file, token):
    assert content(read(file("f", f"{token} B-X\n{token} O\n"))) == [((token, token), {Span("X", 0, 1)})]


def test_the_prefix_ends_at_the_first_hyphen(file):
    assert read(file("f", "a B-WATER-BODY B-LOCderiv\n")).types == {"WATER-BODY", "LOCderiv"}


def test_an_opening_i_is_repaired_or_discarded_and_noted(file):
    file("f", "a O\nb I-ORG\nc I-ORG\n")
    assert read("f").sentences[0].spans == (Span("ORG", 1, 3),)
    assert read("f", repair="discard").sentences[0].spans == ()
    assert [str(repair) for repair in read("f").repairs] == ["f:2: I-ORG opens an entity"]


def test_domains_come_from_file_names_in_alphabetical_order(file):
    files = {"test/Sport.txt": "c O\n", "test/art.txt": "a O", "test/Law.txt": "b O\n", "test/.DS_Store": "\0"}
    for name, text in files.items():
        file(name, text)
    file("test/Law.jsonl", '{"tokens": ["b"]}')
    for path in ("test", file("test.zip", zipped(files | {"__MACOSX/test/._Law.txt": "\0"}))):
        assert [(s.domain, *s.tokens) for s in read(path)] == [("art", "a"), ("Law", "b"), ("Sport", "c")]
    assert read(file("w.csv", CSV)).domains == ["News", "Law"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a O O O\nb O O\nc O O O\n", "f:2: this row has 2 tags, where others have 3"),
        ("a O\nb\n", "f:2: this row has 0 tags"),
        ("a B-ORG\nb ORG\nc O\n", "f:2: 'ORG' is not a tag"),
        ("a B-X\nb 0\nc O\n", "f:2: '0' is not a tag. Write the letter O"),
        ("a PER\nb 0\nc O\n", "f:2: '0' is not a tag"),
        ("a 0\nb 0\nc B-X\nd 0\n", "f:1: '0' is not a tag"),
        ("a O\n#b 0\nc B-X\n", "f:2: '0' is not a tag"),
        ("a O\n#b\nc B-X\n", "f:2: this row has 0 tags"),
        ("a\tO\n\tB-X\n", "f:2: this row has no token"),
        ("a O\n B-X\nb O\n", "f:2: this row has no token"),
        ("1\ta\tO\n2\tb\n3\tc\tB-X\n", "f:2: this row has 0 tags"),
        ("a NN O O\nNew York NNP B-NP B-X\nc NN B-NP O\n", "f:2: this row has 5 fields, where others have 4"),
        ("1 a (X*\n2 b *\n", "f:2: the bracket of X is still open"),
        ("a O\n10 000 B-X\nc O\n", "f:2: '000' is not a tag"),
        ("a O\nb b-x\n", "f:2: 'b-x' is not a tag"),
        ("Mira Holt left Oslo.\nShe waved.\n", "f:1: holds running text"),
        ('word,tag\na,O\n",O\nb,O\n",O\n', "f:3: is not valid CSV"),
        ('{"tokens": ["a"], "ner_tags": [1]}', "f:1: .*`tag_names=...`"),
        ('{"tokens": ["a", "b"], "ner_tags": ["O"]}', "f:1: there are 2 tokens but 1 tags"),
        ('{"text": "a", "label": [[0, 2, "X"]]}', "f:1: the entity 0 to 2 does not fit 1 characters"),
        ('{"text": "ab", "spans": [{"start": 0, "end": 1, "label": "X", "text": "b"}]}', "f:1: .*are 'a', not 'b'"),
        ('[{"tokens": ["a"]},\n{"tokens": ["a"],}]', "f:2: JSON is malformed"),
        (b"PK\3\4", "save a workbook as CSV"),
        ("Sub_corpus,global_sentence_id,token,tags\nA,1,a,O\nB,1,b,O\n", "f:2: sentence '1' is in both"),
        ("".join(f"w{n} B-X\n" for n in range(60)) + "a S-X\n", "f:61: 'S-X' is not a tag. .* O, B-TYPE, I-TYPE"),
        ("a O\rb O\r", "f:1: .*CR alone"),
        ("\n\n", "f: is empty"),
        ("a O\nجامعة O\n".encode("windows-1256"), "f:2: is not valid utf-8 .* `encoding="),
        ("a O\n".encode("utf-16-le"), "f:1: .* `encoding='utf-16'"),
        ('{"tokens": ["a"]}\n{"tokens": 3}\n', "f:2: this has no list of tokens"),
        ('{"tokens": ["a"], "spans": [{"type": "X", "start": 0, "end": 2}]}', "f:1: the span 0 to 2 does not fit"),
        ('{"tokens": ["a"], "my_spans": [{"type": "X", "at": "first"}]}', "f:1: .*`tag_columns='my_spans'`"),
        pytest.param('{"tokens": ["a"], "x": ' + "[" * 100_000, "f:1: this JSON is nested too deeply", id="deep"),
        ("global_sentence_id,token,tags\n1,,O\n", "f:2: this row has no token"),
        ("global_sentence_id,token,tags\n1,a,O\n2,b,O\n1,c,O\n", "f:4: sentence '1' resumes"),
    ],
)
def test_bad_input_names_its_place(file, text, message):
    with pytest.raises(Problem, match=message):
        read(file("f", text))


def test_a_named_encoding_is_read(file):
    assert content(read(file("f", CLEAN.encode("windows-1256")), encoding="windows-1256")) == EXPECTED


def test_the_tasks_columns_in_another_order_are_refused(file):
    file("f", "a" + " O" * 21 + "\nb B-ORG" + " O" * 20)
    with pytest.raises(Problem, match=r"f:2: tag column 1 holds ORG, where adaptner expects CARDINAL.*convert"):
        read("f")
    assert read("f", any_order=True).types == {"ORG"}


def test_limits(file, monkeypatch):
    with file("huge", "").open("wb") as sparse:
        sparse.truncate(limits.FILE_BYTES + 1)
    with pytest.raises(Problem, match="limit of 1,024 MiB"):
        read("huge")
    with pytest.raises(Problem, match="line:2: this line is longer than the limit"):
        read(file("line", "a O\n" + "a" * (limits.LINE_CHARACTERS + 1)))
    with pytest.raises(Problem, match="sentence is longer than the limit"):
        read(file("sentence", "a O\n" * (limits.SENTENCE_TOKENS + 1)))
    with pytest.raises(Problem, match="limit of 1,000 tags"):
        read(file("tags", "a" + " O" * 1001))
    monkeypatch.setattr(limits, "UNPACKED_ZIP_BYTES", 2**20)
    with pytest.raises(Problem, match="limit of 1 MiB"):
        read(file("bomb.zip", zipped({"a.txt": "a O\n\n" * 2**18})))
    with pytest.raises(Problem, match="limit of 1 MiB"):
        read(file("bomb.txt.gz", gzip.compress(b"a O\n\n" * 2**18)))
    with pytest.raises(Problem, match="limit of 1 MiB"):
        read(file("bomb.parquet", parquet([{"tokens": ["a"] * 2**11}] * 2**10)))
    monkeypatch.setattr(limits, "WHOLE_TEXT_BYTES", 2**20)
    file("brat/a.ann", "")
    for name in ("array.json", "brat/a.txt"):
        with pytest.raises(Problem, match="limit of 1 MiB"):
            read(file(name, "[" + " " * 2**20 + "]").parts[0])
    monkeypatch.setattr(limits, "SENTENCE_TOKENS", 3)
    for text in ("word,tag\n" + "a,O\n" * 4, '{"text": "a b c d"}', '{"tokens": ["a", "b", "c", "d"]}'):
        with pytest.raises(Problem, match="sentence is longer than the limit"):
            read(file("long", text))


SMALL = Path(__file__).parent.parent / "data/layouts/small"
INTACT = [
    *(("f", text.encode()) for text in FORMS.values()),
    *((f"f{path.suffix}", path.read_bytes()) for path in sorted(SMALL.glob("*.*"))),
    ("f.zip", zipped({"a": CLEAN})),
    ("f.gz", gzip.compress(CLEAN.encode(), mtime=0)),
    ("f.parquet", parquet([{"tokens": ["a", "b"], "ner_tags": ["B-X", "O"]}])),
    ("f-brat/note.ann", (SMALL / "brat/note.ann").read_bytes()),
]
PATCHES = [*b'\n \r " , | \t # _ 0 O -1 [] {} null \\ud800 B-X 9999999999'.split(b" "), b" "]


@st.composite
def damaged(draw):
    name, data = draw(st.sampled_from(INTACT))
    for _ in range(draw(st.integers(1, 4))):
        at, cut = draw(st.integers(0, len(data))), draw(st.integers(0, 6))
        data = data[:at] + draw(st.binary(max_size=3) | st.sampled_from(PATCHES)) + data[at + cut :]
    return name, data


@settings(max_examples=1500)
@given(
    damaged() | st.tuples(st.sampled_from(["f", "f.jsonl", "f.zip", "f.csv"]), st.binary()),
    st.sampled_from([{}, {}, {"raw": None}, {"tag_columns": 3}, {"token_column": 2}, {"gold_column": 2, "gold": True}]),
)
def test_any_bytes_give_a_corpus_and_take_a_prediction_or_give_a_problem(file, named, options):
    file("f-brat/note.txt", (SMALL / "brat/note.txt").read_bytes())
    path = file(*named).parts[0]
    try:
        corpus = read(path, **options)
        assert all(0 <= span.start < span.end <= len(s.tokens) for s in corpus for span in s.view("all"))
        marked = [s.with_spans([Span("NEW", 0, 1)][: len(s.tokens)]) for s in corpus]
        write_like(marked, path, f"filled-{path}", **options)
    except Problem as problem:
        assert problem.path.startswith("f")


def test_raw_text_splits_punctuation_and_keeps_offsets():
    text = "\u200fقالَ: «وزيرُ الصحة» 3.5%"
    sentence = tokenise(text)
    assert sentence.tokens == ("قالَ", ":", "«", "وزيرُ", "الصحة", "»", "3", ".", "5", "%")
    assert tuple(text[start:end] for start, end in sentence.offsets) == sentence.tokens


def test_task_files(file):
    assert load_task(file("t.toml", "\ufeffname = 't'\r\ntypes = ['B', 'A']\r\n")).layout().columns == ("B", "A")
    assert [len(load_task(name).labels) for name in ("adaptner", "wojood-fine")] == [21, 52]
    for text, message in [("name = 't'\ntypes = ['A', 'A']", "listed twice"), ("name = t", "line 1")]:
        with pytest.raises(Problem, match=message):
            load_task(file("t.toml", text))
