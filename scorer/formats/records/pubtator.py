"""PubTator: a line each for an article's title and abstract, then one for each entity and each relation.

A relation usually joins two concepts, and is passed over. It is read where each of its ids belongs to one mention.
"""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from scorer.declaration import Declaration
from scorer.formats.options import Options
from scorer.formats.records.detection import PUBTATOR_TEXT
from scorer.formats.records.fields import Record
from scorer.formats.records.presets import known
from scorer.formats.records.record import RecordFile
from scorer.formats.sources import Source
from scorer.problem import Problem

TEXTS = {"t": "title", "a": "abstract"}


class PubTatorFile(RecordFile):
    family = "table"

    def __init__(self, source: Source, options: Options) -> None:
        super().__init__(source, options, Declaration(container="pubtator"))
        stated = next((hint for hint in self.hints if hint.container == "pubtator"), Declaration())
        fixed = replace(known().fixed["pubtator"], **stated.counting)
        self.hints = [
            replace(fixed, entities=stated.entities, relations=stated.relations) if stated.relations else fixed
        ]

    def records(self) -> Iterator[tuple[int, Record]]:
        articles: dict[str, tuple[int, Record]] = {}
        for number, line in enumerate(self.source.lines(self.options.encoding), 1):
            cells = line.split("\t")
            if text := PUBTATOR_TEXT.fullmatch(line):
                new: Record = {"id": text[1], "title": "", "abstract": "", "entities": [], "relations": []}
                articles.setdefault(text[1], (number, new))[1][TEXTS[text[2]]] = text[3]
            elif cells[0] in articles and len(cells) >= 5 and cells[1].isdecimal():
                articles[cells[0]][1]["entities"].append(cells[1:6])
            elif cells[0] in articles and len(cells) >= 4 and not cells[1].isdecimal():
                articles[cells[0]][1]["relations"].append(cells[1:4])
            elif line.strip():
                message = "is no line of PubTator's, or comes before its article's title."
                raise Problem(self.source.name, number, f"{message} An entity has id, start, end, words and type.")
        yield from articles.values()


def written(records: Iterable[Record], declared: Declaration) -> Iterator[bytes]:
    """Yield a new file. No concept is predicted, so that column holds a dash, or the id that relations use."""
    for record in records:
        lines = [f"{record['id']}|{mark}|{record.get(field, '')}" for mark, field in TEXTS.items()]
        for start, end, words, kind, *name in record["entities"]:
            lines.append("\t".join(map(str, (record["id"], start, end, " ".join(words.split()), kind, *(name or "-")))))
        lines += ["\t".join(map(str, (record["id"], *relation))) for relation in record.get("relations", ())]
        yield ("\n".join(lines) + "\n\n").encode()
