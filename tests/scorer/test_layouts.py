"""Other organisers' column files, and how each must be read."""

import json
import logging
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from seqeval.metrics.sequence_labeling import get_entities
from seqeval.scheme import BILOU, IOBES, Entities

from scorer import Counts, Problem, Sentence, Span, Task, read, score, write
from scorer.analysis import agreement, errors, significance
from scorer.formats.columns.rows import Rows
from scorer.merge.vote import vote

LAYOUTS = Path(__file__).parent.parent / "data/layouts"
EXPECTED = [json.loads(line) for line in (LAYOUTS / "expected.jsonl").read_text("utf-8").splitlines()]
MIRA = ("Mira", "Holt", "left", "Oslo"), {("PER", 0, 2), ("LOC", 3, 4)}


def content(corpus):
    return [(sentence.tokens, set(sentence.view("all"))) for sentence in corpus]


def table(row, separator="\t", tags=("B-PER", "I-PER", "O", "B-LOC")):
    """Mira's sentence, with each token's row made from a pattern."""
    parts = zip(MIRA[0], tags, ("NNP", "NNP", "VBD", "NNP"), ("B-NP", "I-NP", "B-VP", "B-NP"), strict=True)
    lines = (row.format(w=w, t=t, pos=pos, chunk=chunk, n=n, z=n - 1) for n, (w, t, pos, chunk) in enumerate(parts, 1))
    return "".join(f"{row.replace(' ', separator)}\n" for row in lines)


@pytest.fixture
def notes(caplog):
    caplog.set_level(logging.INFO, "scorer")
    return caplog


@pytest.mark.parametrize("expected", EXPECTED, ids=lambda expected: expected["file"])
def test_each_small_file_needs_no_option(expected):
    assert content(read(LAYOUTS / expected["file"])) == [
        (tuple(expected["tokens"]), set(map(tuple, expected["spans"])))
    ]


OTHER_TASKS = {
    "CoNLL-2002": "-DOCSTART- -DOCSTART- O\n" + table("{w} {pos} {t}", " "),
    "CoNLL-2003, German": table("{w} {w} {pos} {chunk} {t}", " "),
    "CoNLL-U Plus": "# global.columns = ID FORM UPOS MISC NE\n1-2\tMiraHolt\t_\t_\t_\n" + table("{n} {w} {pos} _ {t}"),
    "OntoNotes' columns": "#begin document (a/b); part 000\n"
    + table("a/b 0 {z} {w} {pos} - {t}", "   ")
    + "#end document\n",
    "OntoNotes' brackets": table("a/b 0 {z} {w} {pos} {t} -", "  ", tags=("(PER*", "*)", "*", "(LOC)")),
    "CoNLL-U's last column, as NorNE's": table("{n} {w} {w} {pos} _ {z} SpaceAfter=No|name={t}"),
    "offsets after the token": table("{w} {z}0 {z}4 {t}"),
    "the tag first, as MIT's": table("{t} {w}"),
    "WikiANN": table("en:{w} {t}"),
    "a language column": table("en {w} {t}"),
    "links after the tag": table("{w} {t} Q{n} 0.9{n}"),
    "an empty column": table("{w}  {t}"),
    "indented": table(" {w} {t}"),
    "underscores": table("{w} {t}", tags=("B_PER", "I_PER", "O", "B_LOC")),
    "suffixes": table("{w} {t}", tags=("PER-B", "PER-I", "O", "LOC-B")),
    "no annotation as O": table("{w} {t}", tags=("B-PER", "I-PER", "_", "B-LOC")),
    "bare types beside POS": table("{n} {w} {pos} {t}", tags=("PER", "PER", "O", "LOC")),
    "a sentence column": "sentence_id\ttoken\tlabel\n" + table("7 {w} {t}"),
    "Kaggle": "Sentence #,Word,POS,Tag\nSentence: 1" + table(" {w} {pos} {t}", ","),
    "pandas with its index": ",sentence_id,words,labels\n" + table("{z} 0 {w} {t}", ","),
    "quoted, as R writes": '"word"\t"tag"\n' + table('"{w}" "{t}"'),
    "a remark of two lines": "word,tag,remark\n" + table('{w} {t} "a\nb"', ","),
    "a comment inside an entity": table("{w} {t}").replace("Holt", "# segment = 2\nHolt"),
}


@pytest.mark.parametrize("name", OTHER_TASKS)
def test_layouts_of_other_tasks(file, name):
    assert content(read(file("f", OTHER_TASKS[name]))) == [MIRA]


BLIND = {
    "numbers": "#\tsource\t[2010]\n" + table("{n} {w}"),
    "placeholders": "# id 17 domain=en\n" + table("{w} _ _", " "),
    "a header": "TOKEN\tNE\tMISC\n# a = b\n" + table("{w} _ _"),
    "POS and chunks": "-DOCSTART- -X- -X-\n\n" + table("{w} {pos} {chunk}", " "),
    "a list": table("{w}"),
}


@pytest.mark.parametrize("raw", [None, False])
@pytest.mark.parametrize("name", BLIND)
def test_a_blind_file_gives_its_tokens(file, name, raw):
    assert content(read(file("f", BLIND[name]), raw=raw)) == [(MIRA[0], set())]


def test_a_token_list_may_have_a_space_and_prose_is_still_prose(file):
    assert read(file("f", "paid\n10 000\n#\nkroner\n"), raw=None)[0].tokens == ("paid", "10 000", "#", "kroner")
    for prose in ("Hello\nMira left Oslo.\n", "Mira left Oslo\n", "Mira left Oslo\nJon left Bergen\n" * 9):
        assert read(file("f", prose), raw=None).layout.family == "text"


def test_between_tabs_a_space_belongs_to_the_token_but_parts_tags(file):
    corpus = read(file("f", "Boeing B-52\tB-PRODUCT\nJackie O\tB-PERS B-OCC\n"))
    assert content(corpus) == [(("Boeing B-52", "Jackie O"), {("PRODUCT", 0, 1), ("PERS", 1, 2), ("OCC", 1, 2)})]


def test_bare_b_and_i_and_hyphenated_bare_types(file):
    assert content(read(file("f", "a B\nb I\nc O\nd B\n")))[0][1] == {("ENTITY", 0, 2), ("ENTITY", 3, 4)}
    assert read(file("f", "a\tart-music\nb\tO\nc\tperson-artist/author\n")).types == {
        "art-music",
        "person-artist/author",
    }


def test_the_whole_file_decides(file):
    """What tells the columns apart may come only at the end."""
    opening = "".join(f"w{n} O O\n\n" for n in range(30_000))
    file("f", opening + "a B-X B-X\nb E-X E-X\nc S-Y O\n")
    assert score("f", "f").overall == Counts(1, 0, 1)


@given(
    st.lists(st.lists(st.sampled_from(["a", "O", "B-X", "#", " ", " ", "\t", "\t"]), max_size=8).map("".join)),
    st.sampled_from(" \t"),
    st.integers(0, 2),
)
@settings(max_examples=500)
def test_lines_split_in_a_batch_as_they_do_alone(lines, separator, lead):
    rows = Rows(separator)
    rows.lead = lead
    assert list(map(rows.cells, *rows.batch(lines)[:2])) == [rows.split(line) or [""] for line in lines]


def test_documents_are_known(file):
    corpus = read(file("f", "-DOCSTART- O\n\na B-X\n\nb O\n\n-DOCSTART- O\n\nc O\n"))
    assert [(*s.tokens, s.document, s.line()) for s in corpus] == [
        ("a", "document 1", 3),
        ("b", "document 1", 5),
        ("c", "document 2", 9),
    ]
    assert read(file("f", "# newdoc id = n1\n1\ta\tB-X\n"))[0].document == "n1"


def test_gold_beside_a_prediction(file, notes):
    both = file("both", (LAYOUTS / "small/gold-beside-prediction.txt").read_bytes())
    assert score(both, both).overall == Counts(2, 1, 2)
    assert notes.messages == ["both is read as: tokens in column 1; gold in column 2 and a prediction in column 3."]
    assert score(both, both, gold_column=3, predicted_column=2).overall == Counts(2, 2, 1)
    assert score(both, both, tag_columns="2,3").overall == Counts(5, 0, 0)
    assert (
        "scored against itself, read as: tokens in column 1; BIO tags in columns 2, 3 as levels" in notes.messages[-1]
    )
    pasted = file(
        "pasted", "".join(f"{row[::-1].replace(' ', chr(9), 1)[::-1]}\n" for row in both.read_text().split("\n"))
    )
    assert score(pasted, pasted).overall == Counts(2, 1, 2)


def test_a_header_names_the_sides_however_poor_the_prediction(file):
    file("f.csv", "word,prediction,true\na,O,B-X\nb,B-Y,O\n")
    assert score("f.csv", "f.csv").by_type == {"X": Counts(0, 0, 1), "Y": Counts(0, 1, 0)}


def test_a_fixed_column_is_decoded_as_a_column_and_stacked_rows_by_type(file):
    assert content(read(file("f", "a B-X B-X\nb O I-X\nc O O\n")))[0][1] == {("X", 0, 1), ("X", 0, 2)}
    assert content(read(file("f", "a B-X B-Y\nb I-Y\nc O\n")))[0][1] == {("X", 0, 1), ("Y", 0, 2)}


def test_what_is_ambiguous_shows_the_columns_and_the_option(file):
    file("f", "TOKEN\tNE-COARSE\tNE-FINE\tLINK\nMira\tB-pers\tB-pers.author\tQ1\nleft\tO\tO\t_\n")
    with pytest.raises(Problem, match=r"(?s)3 NE-FINE: 'B-pers.author', 'O'.*`tag_columns='NE-COARSE'`"):
        read("f")
    assert read("f", tag_columns="ne-fine").types == read("f", tag_columns=3).types == {"pers.author"}
    assert read("f", task=Task("t", ("pers",), tag_columns="NE-COARSE")).types == {"pers"}
    with pytest.raises(Problem, match="has no tags in column NE-FIN"):
        read("f", tag_columns="NE-FIN", gold=True)
    with pytest.raises(Problem, match="`token_column=2`"):
        read(file("f", "".join(f"{'NV'[n % 2]} {chr(97 + n)} O\n" for n in range(20))))


def test_one_set_of_options_reads_gold_and_a_prediction_in_any_layout(file):
    gold = file("gold", "ID\tTOKEN\tCOARSE\tFINE\n" + table("{n} {w} {t} B-other"))
    for options in ({"token_column": 2, "tag_columns": 3}, {"token_column": "TOKEN", "tag_columns": "COARSE"}):
        write(read(gold, **options), "own.jsonl", "jsonl")
        write(read(gold, **options), "own.txt", "flat")
        for prediction in (gold, "own.jsonl", "own.txt", file("tags", table("{t}"))):
            assert score(prediction, gold, **options).overall == Counts(2, 0, 0)


def test_an_inferred_reading_is_told_once_and_a_plain_one_not_at_all(file, notes, nested):
    for plain in (nested, file("levels", "a B-X O\nb I-X B-X\n"), file("own", '{"tokens": ["a"], "spans": []}')):
        read(plain)
    assert not notes.messages
    file("f", (LAYOUTS / "small/pos-and-chunk.txt").read_bytes())
    read("f"), read("f", gold=True)
    [note] = notes.messages
    assert "BIO tags in column 4; column 3 holds phrase labels and is passed over" in note


def test_an_opening_i_is_no_repair_in_iob1(file):
    corpus = read(LAYOUTS / "small/iob1.txt", repair="discard")
    assert (len(corpus[0].spans), corpus.repairs, corpus.layout.scheme) == (3, [], "IOB1")


def tag_lists(prefixes):
    tags = st.sampled_from(["O", *(f"{prefix}-{kind}" for prefix in prefixes for kind in ("X", "a-b"))])
    return st.lists(st.lists(tags, min_size=1, max_size=8), min_size=1, max_size=3)


def read_tags(file, sentences, **options):
    text = "\n".join("".join(f"w{n} {tag}\n" for n, tag in enumerate(tags)) for tags in sentences)
    return [{(s.type, s.start, s.end - 1) for s in sentence.spans} for sentence in read(file("f", text), **options)]


@pytest.mark.parametrize("prefixes", ["BI", "I", "IE", "BIES", "BILU", "BMES"])
@given(data=st.data())
def test_any_tags_decode_as_seqeval_decodes_them(file, prefixes, data):
    sentences = data.draw(tag_lists(prefixes))
    # seqeval's default mode knows only BIOES's letters.
    renamed = [[tag[0].translate(str.maketrans("LUM", "ESI")) + tag[1:] for tag in tags] for tags in sentences]
    assert read_tags(file, sentences) == [set(get_entities(tags)) for tags in renamed]


@given(tag_lists("I"))
def test_bare_types_decode_as_seqeval_decodes_io(file, sentences):
    sentences = [["O"], *sentences]
    bare = [[tag.removeprefix("I-") for tag in tags] for tags in sentences]
    assert read_tags(file, bare) == [set(get_entities(tags)) for tags in sentences]


@pytest.mark.parametrize(("prefixes", "scheme"), [("BIES", IOBES), ("BILU", BILOU)])
@given(data=st.data())
def test_discarding_is_seqevals_strict_mode(file, prefixes, scheme, data):
    sentences = [["B-X", f"{prefixes[2]}-X"], *data.draw(tag_lists(prefixes))]
    strict = [{(e.tag, e.start, e.end - 1) for e in found} for found in Entities(sentences, scheme).entities]
    assert read_tags(file, sentences, repair="discard") == strict


GOLD = "# id 1\nMira B-PER\nHolt I-PER\nleft O\n\n# id 2\nOslo B-LOC\nwaved O\n"


@pytest.mark.parametrize(
    ("prediction", "forgiven"),
    [
        (GOLD.replace("\n\n", "\n"), "blank-lines"),
        (GOLD.replace("Holt", "\nHolt"), "blank-lines"),
        (GOLD.replace("# id 1\n", ""), "comments"),
        (GOLD.replace("I-PER", "E-PER").replace("B-LOC", "S-LOC"), "scheme"),
        ("B-PER\nI-PER\nO\n\nB-LOC\nO\n", "tags-alone"),
        ("B-PER\nI-PER\nO\nB-LOC\nO\n", "blank-lines,tags-alone"),
    ],
)
def test_what_is_forgiven_is_in_the_signature(file, prediction, forgiven):
    ours, gold = read(file("p", prediction)), read(file("g", GOLD))
    results = score(ours, gold), errors.analyse_errors(ours, gold), agreement.agree(ours, gold)
    assert results[0].overall == results[1].overall == results[2].spans == Counts(2, 0, 0)
    board = significance.compare({"p": ours}, gold, resamples=10)
    assert all(f"|forgiven:{forgiven}|" in f"{result.signature}|" for result in (*results, board))
    assert content(vote([ours, gold, read(file("third", GOLD))], 3)) == content(gold)


@pytest.mark.parametrize("tags", ["B-PER\nI-PER\n\nO\nB-LOC\nO\n", "B-PER\nI-PER\nO\n\nB-LOC\n"])
def test_tags_alone_that_may_have_slipped_are_refused(file, tags):
    with pytest.raises(Problem, match="this sentence has"):
        score(file("p", tags), file("g", GOLD))


def test_other_blank_lines_never_hide_other_tokens(file):
    with pytest.raises(Problem, match="p:6: the token 'Olso' differs from 'Oslo' at g:7"):
        score(file("p", GOLD.replace("\n\n", "\n").replace("Oslo", "Olso")), file("g", GOLD))


def test_an_entity_over_golds_sentence_break_is_cut_there():
    gold = [Sentence((word,), (Span("X", 0, 1),)) for word in "ab"]
    assert score([Sentence(("a", "b"), (Span("X", 0, 2),))], gold).overall == Counts(2, 0, 0)


@pytest.mark.parametrize(("ids", "sizes"), [("1122", [2, 2]), ("1234", [4]), ("1212", [4])])
def test_a_plain_id_parts_sentences_where_it_repeats(file, ids, sizes):
    rows = "".join(f"{number},w{at},B-X\n" for at, number in enumerate(ids))
    assert [len(sentence.tokens) for sentence in read(file("a.csv", f"id,word,label\n{rows}"))] == sizes
