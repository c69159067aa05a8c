"""brat's standoff: `X.txt` is a document, and `X.ann` has its entities in `T` lines and relations in `R` lines."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import Any

from msgspec import structs

from scorer.corpus import Document, Layout, Sentence
from scorer.declaration import Declaration
from scorer.formats import characters, limits
from scorer.formats.answers import Answers
from scorer.formats.counting import Counting, Entry, Ruler, Sample, settled, words_at
from scorer.formats.file import File
from scorer.formats.marks import Marks
from scorer.formats.options import Options
from scorer.formats.records.entries import type_name
from scorer.formats.records.relation_entries import RelationEntry
from scorer.formats.sources import Source
from scorer.problem import Problem, quoted
from scorer.relation import Relation
from scorer.spans import Span, span_of

ENTITY = re.compile(r"(T\S*)[\t ]+(\S+) +(\d{1,12} \d{1,12}(?:; ?\d{1,12} \d{1,12})*)(?:[\t ](.*))?")
OTHER_LINE = re.compile(r"(?:[REAMN#]\S*|\*)[\t ]|\s*$")
RELATION = re.compile(r"R\S*[\t ]+(\S+) +([^\s:]+):(\S+) +([^\s:]+):(\S+)\s*")
EVENT = re.compile(r"(?:E\d+|\*)[\t ]")
LAYOUT = Layout("jsonl", family="brat", reading="brat documents", declaration=Declaration(container="brat"))


class BratDocument(File):
    """Either half may be missing: a blind document has no `notes`, and a submitted one no `text`."""

    family = "brat"

    def __init__(self, text: Source | None, notes: Source | None, options: Options) -> None:
        source = notes or text
        assert source
        super().__init__(source, options)
        self.text_source, self.notes = text, notes
        self.layout = LAYOUT

    @property
    def answer_name(self) -> str:
        return f"{self.source.stem}.ann"

    @cached_property
    def text(self) -> str | None:
        if self.text_source:
            return self.text_source.text(self.options.encoding)
        # Offsets that are not plain characters can be read only beside their text.
        if Counting(**self._declared) != Counting():
            found = (texts.document(self.source.stem) for texts in self.options.known_texts)
            return next((document.text for document in found if document), None)
        return None

    @property
    def _declared(self) -> dict[str, Any]:
        return next((each.counting for each in self.options.declarations if each.container == "brat"), {})

    @cached_property
    def counting(self) -> Counting:
        """brat's ends are exclusive. Its files differ in how they count line ends and emoji."""
        samples = [Sample(self.text, self.entries)] if self.text and self.entries else []
        usual = {"ends": "exclusive"} | self._declared
        return Counting(**settled(self.source.name, samples, {}, usual, fixed=("ends", "first")))

    def sentences(self) -> Iterator[Sentence]:
        spans = list(map(self._entity, self.entries))
        lines = {span: entry.line or 1 for span, entry in zip(spans[::-1], self.entries[::-1], strict=True)}
        marks = self._marks(spans) if self.options.shows_entities else Marks()
        whole = Sentence((), text=self.text, path=self.source.name, lines=(1,), document=self.source.stem)
        if self.text is None:
            points = sorted({0, 1, *(point for entity in lines for piece in entity.pieces for point in piece)})
            if len(points) > limits.SENTENCE_TOKENS:
                raise limits.too_long(self.source.name, None)
            size = len(points) - 1
            wordless = structs.replace(whole, tokens=("",) * size, offsets=tuple(pairwise(points)), lines=(1,) * size)
            sentences = marks.related(characters.marked_up([wordless], lines))
        else:
            sentences = self.options.shown(marks.cut(whole))
        self._describe(has_words=bool(sentences))
        line_at = {entity.start: number for entity, number in lines.items()}
        for sentence in sentences:
            if sentence.spans:  # an entity's first token has its line in the .ann file
                numbers = list(sentence.lines)
                for _, start, _ in sentence.view("all"):
                    numbers[start] = line_at[sentence.start + sentence.offsets[start][0]]
                sentence = structs.replace(sentence, lines=numbers)
            yield sentence

    def _marks(self, spans: list[Span]) -> Marks:
        ids = {str(entry.id): span for entry, span in zip(self.entries, spans, strict=True)}
        marks = Marks(spans, ids=ids if self.options.keeps_ids else {})
        if self.relation_entries and not self.options.reads_relations:
            self._add_note("its relations are passed over")
        repeated = {entry.id for entry, span in zip(self.entries, spans, strict=True) if ids[str(entry.id)] != span}
        for label, head, tail, _, line in self.relation_entries if self.options.shows_pairs else ():
            if str(head).startswith("E") or str(tail).startswith("E"):
                self._add_note("its events and equivalences are passed over")
                continue
            for name in map(str, (head, tail)):
                if name not in ids or name in repeated:
                    fault = "several entities have" if name in repeated else "no entity of its document has"
                    message = f"this relation names the id {quoted(name)}, which {fault}. Correct the id."
                    raise Problem(self.source.name, line, message)
            marks.relations.append(Relation(label, ids[str(head)], ids[str(tail)]))
        return marks

    def _add_note(self, note: str) -> None:
        if note not in self.note:
            self.note = "; ".join(filter(None, [self.note, note]))

    def _describe(self, has_words: bool) -> None:
        unusual = {key: value for key, value in self.counting._asdict().items() if value != getattr(Counting(), key)}
        declaration = Declaration(container="brat", **unusual)
        self.layout = replace(LAYOUT, declaration=declaration, passed_over={} if has_words else {self.source.stem: 0})
        if unusual:
            self.note = "; ".join(filter(None, [f"offsets with {self.counting}", self.note]))

    @property
    def entries(self) -> list[Entry]:
        return self._parsed[0]

    @property
    def relation_entries(self) -> list[RelationEntry]:
        return self._parsed[1]

    @cached_property
    def _parsed(self) -> tuple[list[Entry], list[RelationEntry]]:
        entries: list[Entry] = []
        relations: list[RelationEntry] = []
        for number, line in enumerate(self.notes.lines(self.options.encoding) if self.notes else (), 1):
            try:
                if match := ENTITY.fullmatch(line):
                    points = list(map(int, re.findall(r"\d+", match[3])))
                    pieces = tuple(zip(points[::2], points[1::2], strict=True))
                    entries.append(Entry(type_name(match[2]), pieces, match[4] or None, line=number, id=match[1]))
                elif entries and _is_cut_short(entries[-1], line) and not (OTHER_LINE.match(line) and "\t" in line):
                    entries[-1] = entries[-1]._replace(quote=f"{entries[-1].quote}\n{line}")
                elif match := RELATION.fullmatch(line):
                    head, tail = (
                        (match[5], match[3]) if (match[2], match[4]) == ("Arg2", "Arg1") else (match[3], match[5])
                    )
                    relations.append(RelationEntry(type_name(match[1]), head, tail, line=number))
                elif re.match(r"R\d+[\t ]", line) and self.options.reads_relations:
                    raise ValueError("is no relation of brat's. One is like 'R1<tab>founded Arg1:T1 Arg2:T2'.")
                elif EVENT.match(line):
                    self._add_note("its events and equivalences are passed over")
                elif not OTHER_LINE.match(line):
                    raise ValueError("is no line of brat's. An entity is like 'T1<tab>PER 0 9<tab>Mira Holt'.")
            except ValueError as error:
                raise Problem(self.source.name, number, str(error)) from None
        return entries, relations

    @cached_property
    def ruler(self) -> Ruler:
        return Ruler(self.text or "", self.counting)

    def _entity(self, entry: Entry) -> Span:
        try:
            if self.text is not None:
                return characters.joined(span_of(entry.type, self.ruler.checked(entry)), self.text)
            if any(start >= end for start, end in entry.pieces):
                raise ValueError("this entity does not end after it starts. Correct its offsets.")
        except ValueError as error:
            raise Problem(self.source.name, entry.line, str(error)) from None
        return span_of(entry.type, entry.pieces)

    def filled(self, answers: Answers) -> Iterator[bytes]:
        """Yield a new `.ann` file. Of the old one, only the entities that the task gives are kept, with their ids."""
        text = self.text
        if text is None:
            raise Problem(self.source.name, None, f"has no {self.source.stem}.txt beside it. Add it.")
        asked = Document(list(self.sentences()))
        answer = answers.take_document(asked.sentences) if asked.sentences else asked
        if answers.task and answers.task.given:
            named = dict(sorted(asked.entity_ids().items(), key=lambda item: (len(item[0]), item[0])))
        else:
            named = {f"T{number}": entity for number, entity in enumerate(answer.entities(), 1)}
        lines = [self._entity_line(name, entity, text) for name, entity in named.items()]
        ids = {entity: name for name, entity in reversed(named.items())}
        held = [each for each in answer.relations() if each.label and each.head in ids and each.tail in ids]
        for number, (label, head, tail, _) in enumerate(held, 1):
            lines.append(f"R{number}\t{label.replace(' ', '_')} Arg1:{ids[head]} Arg2:{ids[tail]}")
        answers.relations_written += len(held)
        ended = [line + (self.notes.newline if self.notes else "\n") for line in lines]
        return self.notes.encoded(ended, self.options.encoding) if self.notes else (line.encode() for line in ended)

    def _entity_line(self, name: str, entity: Span, text: str) -> str:
        """brat cannot quote a line break, so it parts an entity there."""
        within = re.compile(r"[^\r\n]+").finditer
        parts = tuple(found.span() for piece in entity.pieces for found in within(text, *piece)) or entity.pieces
        places = ";".join(f"{start} {end}" for start, end in self.ruler.write(parts, None))
        return f"{name}\t{entity.type.replace(' ', '_')} {places}\t{words_at(text, parts)}"


def _is_cut_short(entry: Entry, line: str) -> bool:
    """Whether the entity is long enough for its quote to go on in this line, as it does after a line break."""
    size = sum(end - start for start, end in entry.pieces)
    return entry.quote is not None and len(entry.quote) + len(line) < size
