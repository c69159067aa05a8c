"""Files with a row per token: what is one and what is raw text, leftover tags, sentence flags and encodings."""

from pathlib import Path

import pytest

from scorer import Counts, Problem, Span, read, score, write_like

CASES = Path(__file__).parent.parent / "data/cases/documents"


@pytest.mark.parametrize(
    "text",
    [
        "Ada rules Oslo 1\nBo likes Rome 2\nCy saw Lima 3\n",
        "Ada visits NASA .\nBo visits IBM .\n",
        "Ada joined NASA today\nBo left IBM yesterday\n",
        "1 Ada rules Oslo\n2 Bo likes Rome\n3 Cy saw Lima\n",
        "زار عمر غزة 1948\nترك علي يافا 1967\n",
        "Ada rules Oslo\nBo likes Rome\nCy saw Lima\nDi left Bern\n\n" * 3,
        "No word was said\nAda left\nBo likes Rome a lot\n",
        "马云创办了阿里巴巴。\n他住在杭州西湖边。\n",
    ],
)
def test_raw_text_that_looks_like_columns(file, text):
    corpus = read(file("news.txt", text), raw=None)
    assert [sentence.text for sentence in corpus] == [line for line in text.splitlines() if line]


@pytest.mark.parametrize(
    "text",
    [
        "Ada NNP\nleft VBD\nOslo NNP\n. .\n",
        "Ada ada PROPN\nleft leave VERB\nOslo oslo PROPN\n. . PUNCT\n",
        "1 Ada\n2 left\n3 Oslo\n4 .\n",
        "Ada noun nsubj\nleft verb root\nOslo noun obj\n. punct punct\n\n" * 9,
        "word pos\nAda noun\nleft verb\nOslo noun\n. punct\n",
    ],
)
def test_blind_columns_are_not_raw_text(file, text):
    assert read(file("test.txt", text), raw=None)[0].tokens == ("Ada", "left", "Oslo", ".")


@pytest.mark.parametrize("options", [{}, {"token_column": 2, "tag_columns": "3,4"}])
def test_a_blind_file_with_leftover_tags_is_filled_in(file, options):
    path = CASES / "blind-with-leftover.tsv"
    first, second = read(path, **options)
    assert (first.tokens, second.tokens) == (("Orla", "left"), ('"', "Tarnby", "sleeps"))
    write_like([first.with_spans([Span("PER", 0, 1)]), second.with_spans([Span("LOC", 0, 2)])], path, "out", **options)
    filled = '1\tOrla\tB-PER\n2\tleft\tO\n\n1\t"\tB-LOC\n2\tTarnby\tI-LOC\n3\tsleeps\tO\n'
    if options:
        filled = "".join(f"{line}\tO\n" if line else "\n" for line in filled.splitlines())
    assert Path("out").read_text() == filled


def test_a_leftover_tag_in_a_file_of_tokens_alone(file):
    blind = read(file("test.txt", "Orla\nleft O\nTarnby\n"))
    write_like(blind, "test.txt", "out")
    assert Path("out").read_text() == "Orla\tO\nleft\tO\nTarnby\tO\n"
    with pytest.raises(Problem, match="has 0 tags"):
        read(file("damaged.txt", "Orla\nleft B-X\nTarnby\n"))


def hipe(tags):
    flags = ["_", "EndOfSentence|NoSpaceAfter", "_", "EndOfSentence", "_", "EndOfSentence"]
    rows = zip(["St", ".", "Gall", ".", "Orla", "left"], tags.split(), flags, strict=True)
    return "TOKEN\tNE-COARSE-LIT\tMISC\n# hipe2022:document_id = a\n" + "".join("\t".join(row) + "\n" for row in rows)


def test_a_flag_ends_a_sentence_but_not_inside_an_entity(file):
    blind = read(file("blind.tsv", hipe("_ _ _ _ _ _")))
    assert [sentence.tokens for sentence in blind] == [("St", "."), ("Gall", "."), ("Orla", "left")]
    gold = read(file("gold.tsv", hipe("B-loc I-loc I-loc O B-pers O")))
    assert [(s.spans, s.line(), s.document) for s in gold] == [
        ((Span("loc", 0, 3),), 3, "a"),
        ((Span("pers", 0, 1),), 7, "a"),
    ]


def test_flags_do_not_change_a_score_or_an_upload(file):
    gold, crossing = file("gold.tsv", hipe("O O B-loc O B-pers O")), hipe("O B-loc I-loc O B-pers O")
    for name, text in {"flags.tsv": crossing, "none.tsv": crossing.replace("EndOfSentence", "_")}.items():
        assert score(file(name, text), gold).overall == Counts(1, 1, 1)
        write_like(read(name), file("blind.tsv", hipe("_ _ _ _ _ _")), "out")
        assert Path("out").read_text() == crossing


def test_a_labelled_files_other_labels_are_not_copied(file):
    header = "TOKEN\tNE-COARSE-LIT\tNE-FINE-LIT\tNEL-LIT\tMISC\n"
    file("test.tsv", header + "Orla\tB-pers\tB-pers.author\tQ1\tNoSpaceAfter\nleft\tO\t_\t_\t_\n")
    write_like(read("test.tsv", tag_columns=2), "test.tsv", "out", tag_columns=2)
    assert Path("out").read_text() == header + "Orla\tB-pers\tO\t_\tNoSpaceAfter\nleft\tO\t_\t_\t_\n"


def test_a_prediction_that_lacks_the_hash_tokens_is_told_so(file):
    gold = "Orla B-PER\n\nroom O\n# O\n4 O\n#late O\n"
    lacking = "".join(line for line in gold.splitlines(keepends=True) if not line.startswith("#"))
    with pytest.raises(Problem, match=r"lacking: lacks 2 of the tokens that start with # .* at gold:4.* comments"):
        score(file("lacking", lacking), file("gold", gold))


@pytest.mark.parametrize(
    ("saved", "named"),
    [
        ("latin-1", "latin-1"),
        ("latin-1", "latin_1"),
        ("utf-8-sig", "utf-8-sig"),
        ("utf-8", "utf_8_sig"),
        ("utf-16-le", "utf-16-le"),
        ("utf-16-be", "utf_16_be"),
        ("cp850", "cp850"),
        ("mac_roman", "mac_roman"),
    ],
)
def test_encodings_as_python_spells_them(file, saved, named):
    corpus = read(file("test.txt", "Zoë O\nà O\n".encode(saved)), encoding=named)
    assert corpus[0].tokens == ("Zoë", "à")
    write_like([corpus[0].with_spans([Span("PER", 0, 1)])], "test.txt", "out", encoding=named)
    assert Path("out").read_bytes() == "Zoë B-PER\nà O\n".encode(saved)


@pytest.mark.parametrize("name", ["base64", "rot13", "latin-99", "", "utf-32", "undefined"])
def test_a_wrong_encoding_is_refused(file, name):
    with pytest.raises(Problem, match="encoding"):
        read(file("test.txt", "Zoë O\n"), encoding=name)
