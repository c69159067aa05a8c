"""Layouts that are recognised but not read. They are refused by name, since they would pass for unlabelled text."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from scorer.formats.sources import Source
from scorer.problem import Problem

CHARACTERS_PER_LINE = 2_000
CONVERT_ENTITIES = "Convert it to a token and its tag on each line, or to JSON Lines with `text` and `spans`."
CONVERT_RELATIONS = "Convert it to JSON Lines with `triple_id`, `sentence`, `subject`, `object` and `relation`."
DOWNLOAD = "Download the data file itself."


class UnreadLayout(NamedTuple):
    """`pattern` is searched for in a file's opening lines."""

    name: str
    pattern: str
    remedy: str


LAYOUTS = (
    UnreadLayout(
        "WebAnno TSV older than version 3",
        r"\A\s*(#FORMAT=WebAnno TSV [12]|# ?(de\.tudarmstadt|webanno\.custom)\.\S+ \|)",
        "Export it as WebAnno TSV 3.",
    ),
    UnreadLayout("text with <e1> and <e2> in another layout than SemEval's", r"<e1>[^<\n]+</e1>", CONVERT_RELATIONS),
    UnreadLayout("text with MUC's inline ENAMEX tags", r"(?i)<(ENAMEX|TIMEX|NUMEX) TYPE=", CONVERT_ENTITIES),
    UnreadLayout("text with OpenNLP's inline tags", r"<START(:\S+)?> [^<\n]+ <END>", CONVERT_ENTITIES),
    UnreadLayout("i2b2's layout of concepts", r'\A\s*c=".*" \d+:\d+ \d+:\d+\|\|', CONVERT_ENTITIES),
    UnreadLayout(
        "brat's standoff under another ending than .ann",
        r"\A\s*T\d+\t\S+ \d+ \d+[\t;]",
        "Name it X.ann, beside its text in X.txt.",
    ),
    UnreadLayout(
        "entities as Python prints them",
        r"\A[][,\s]*\[\{'\w+': ",
        "Write each line with json.dumps(entities, default=float).",
    ),
    UnreadLayout("a web page", r"(?i)\A\s*<(!DOCTYPE html|html[^>\n]*>\s*<)", DOWNLOAD),
    UnreadLayout("XML", r"\A\s*<\?xml version=", CONVERT_ENTITIES),
    UnreadLayout("a Git LFS pointer", r"\Aversion \S+git-lfs", DOWNLOAD),
    UnreadLayout("Rich Text Format", r"\A\{\\rtf", "Save it as plain text."),
)


def refuse_unread_layout(source: Source, opening: Sequence[str]) -> None:
    text = "\n".join(line[:CHARACTERS_PER_LINE] for line in opening)
    for layout in LAYOUTS:
        if found := re.search(layout.pattern, text):
            line = text.count("\n", 0, found.end()) + 1
            raise Problem(source.name, line, f"is {layout.name}, which is not read. {layout.remedy}")
