"""WebAnno TSV, and the layouts that are refused by name."""

from pathlib import Path

import pytest

from scorer import Problem, Span, read, write_like

SAMPLE = (Path(__file__).parent.parent / "data/cases/documents/webanno.tsv").read_text()
ENTITIES = {Span("PER", 0, 2), Span("ORG", 3, 6), Span("LOC", 3, 4), Span("LOC", 7, 8)}
TWO_LAYERS = """#FORMAT=WebAnno TSV 3.3
#T_SP=de.tudarmstadt.ukp.dkpro.core.api.lexmorph.type.pos.POS|PosValue
#T_SP=webanno.custom.Mention|link|kind

#Text=Kelp_Works left
1-1\t0-10\tKelp\\_Works\tNNP\tQ1[1]\tTRADE\\_NAME[1]\t
1-2\t11-15\tleft\tVBD\t_\t_\t

#Text=Orla
2-1\t16-20\tOrla\tNNP\t*\tPER\t
"""


def entities(path, **options):
    return [set(sentence.view("all")) for sentence in read(path, **options)]


@pytest.mark.parametrize("saved", [SAMPLE, SAMPLE.replace("\t\n", "\r\n").encode("utf-8-sig")])
def test_webanno(file, saved):
    assert entities(file("a.tsv", saved)) == [ENTITIES]


def test_a_custom_layer_with_two_features_needs_one_named(file):
    with pytest.raises(Problem, match=r"Mention\.link, Mention\.kind"):
        read(file("a.tsv", TWO_LAYERS))
    assert entities("a.tsv", tag_columns="Mention.kind") == [{Span("TRADE_NAME", 0, 1)}, {Span("PER", 0, 1)}]
    assert read("a.tsv", tag_columns="kind")[0].tokens == ("Kelp_Works", "left")


def test_filling_in_keeps_other_layers_and_nothing_of_the_entities(file):
    first, second = read(file("a.tsv", TWO_LAYERS), tag_columns="kind")
    write_like([first.with_spans([Span("A_B", 0, 2)]), second.blind()], "a.tsv", "out.tsv", tag_columns="kind")
    assert entities("out.tsv", tag_columns="kind") == [{Span("A_B", 0, 2)}, set()]
    assert "1-1\t0-10\tKelp\\_Works\tNNP\t*[2]\tA\\_B[2]\t\n" in Path("out.tsv").read_text()


def test_a_file_with_no_layer_gains_one(file):
    lines = ["\t".join(line.split("\t")[:3]) for line in SAMPLE.splitlines() if not line.startswith("#T_SP")]
    write_like(read(file("gold.tsv", SAMPLE)), file("blind.tsv", "\n".join(lines)), "out.tsv")
    assert (entities("blind.tsv"), entities("out.tsv")) == ([set()], [ENTITIES])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("\tLOC\t", "\t*\t", ":13: the entity '.' has no type"),
        ("\tLOC\t", "\tPER[1]\t", ":13: .* has a gap"),
        ("\tLOC\t", "\t_\t\n1-8.1\t41-44\tVel\tLOC\t", ":14: .* inside a token"),
        ("\tLOC\t", "", ":13: is not a row of WebAnno"),
    ],
)
def test_what_cannot_be_read_is_refused_at_its_line(file, old, new, message):
    with pytest.raises(Problem, match=message):
        read(file("a.tsv", SAMPLE.replace(old, new)))


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("The <e1>leak</e1> came from a <e2>valve</e2>.\tOther\n", "SemEval"),
        ('She met <ENAMEX TYPE="PERSON">Orla</ENAMEX> there.\n', "MUC"),
        ("<START:person> Orla Venn <END> left .\n", "OpenNLP"),
        ('c="night cough" 1:2 1:3||t="problem"\n', "i2b2"),
        ("T1\tPER 0 4\tOrla\n", "brat"),
        ('<?xml version="1.0"?>\n<collection>\n</collection>\n', "XML"),
        (" # webanno.custom.Mention | kind\n1-1\tOrla\tB-PER\n", "WebAnno"),
        ("<!DOCTYPE html>\n<html>\n", "web page"),
    ],
)
def test_a_layout_that_is_not_read_is_refused_by_name(file, text, name):
    with pytest.raises(Problem, match=f"{name}.* not read"):
        read(file("data.txt", text), raw=None)
    assert read("data.txt", raw=True)[0].tokens
