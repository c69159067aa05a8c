"""brat's standoff: `X.txt` is a document, and each `T` line of `X.ann` an entity by character."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import Any

from msgspec import structs

from scorer.corpus import Layout, Sentence
from scorer.declaration import Declaration
from scorer.formats import characters, limits
from scorer.formats.answers import Answers
from scorer.formats.counting import Counting, Entry, Ruler, Sample, settled, words_at
from scorer.formats.file import File
from scorer.formats.options import Options
from scorer.formats.records.entries import type_name
from scorer.formats.sources import Source
from scorer.problem import Problem
from scorer.spans import Span, span_of

ENTITY = re.compile(r"T\S*[\t ]+(\S+) +(\d{1,12} \d{1,12}(?:; ?\d{1,12} \d{1,12})*)(?:[\t ](.*))?")
OTHER_LINE = re.compile(r"(?:[REAMN#]\S*|\*)[\t ]|\s*$")
RELATION = re.compile(r"(?:[RE]\d+|\*)[\t ]")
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
        lines = {self._entity(entry): entry.line or 1 for entry in reversed(self.entries)}
        whole = Sentence((), text=self.text, path=self.source.name, lines=(1,), document=self.source.stem)
        if self.text is None:
            points = sorted({0, 1, *(point for entity in lines for piece in entity.pieces for point in piece)})
            if len(points) > limits.SENTENCE_TOKENS:
                raise limits.too_long(self.source.name, None)
            size = len(points) - 1
            wordless = structs.replace(whole, tokens=("",) * size, offsets=tuple(pairwise(points)), lines=(1,) * size)
            sentences = characters.marked_up([wordless], lines)
        else:
            sentences = characters.cut(whole, lines, blind=self.options.blind)
        self._describe(has_words=bool(sentences))
        line_at = {entity.start: number for entity, number in lines.items()}
        for sentence in sentences:
            if sentence.spans:  # an entity's first token has its line in the .ann file
                numbers = list(sentence.lines)
                for _, start, _ in sentence.view("all"):
                    numbers[start] = line_at[sentence.start + sentence.offsets[start][0]]
                sentence = structs.replace(sentence, lines=numbers)
            yield sentence

    def _describe(self, has_words: bool) -> None:
        unusual = {key: value for key, value in self.counting._asdict().items() if value != getattr(Counting(), key)}
        declaration = Declaration(container="brat", **unusual)
        self.layout = replace(LAYOUT, declaration=declaration, passed_over={} if has_words else {self.source.stem: 0})
        if unusual:
            self.note = "; ".join(filter(None, [f"offsets with {self.counting}", self.note]))

    @cached_property
    def entries(self) -> list[Entry]:
        entries: list[Entry] = []
        for number, line in enumerate(self.notes.lines(self.options.encoding) if self.notes else (), 1):
            try:
                if match := ENTITY.fullmatch(line):
                    points = list(map(int, re.findall(r"\d+", match[2])))
                    pieces = tuple(zip(points[::2], points[1::2], strict=True))
                    entries.append(Entry(type_name(match[1]), pieces, match[3] or None, line=number))
                elif entries and _is_cut_short(entries[-1], line) and not (OTHER_LINE.match(line) and "\t" in line):
                    entries[-1] = entries[-1]._replace(quote=f"{entries[-1].quote}\n{line}")
                elif RELATION.match(line):
                    self.note = "its relations are passed over"
                elif not OTHER_LINE.match(line):
                    raise ValueError("is no line of brat's. An entity is like 'T1<tab>PER 0 9<tab>Mira Holt'.")
            except ValueError as error:
                raise Problem(self.source.name, number, str(error)) from None
        return entries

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
        """Yield a new `.ann` file. Nothing of the old one is kept, since each of its lines is a label."""
        text = self.text
        if text is None:
            raise Problem(self.source.name, None, f"has no {self.source.stem}.txt beside it. Add it.")
        asked, lines = list(self.sentences()), []
        newline = self.notes.newline if self.notes else "\n"
        for number, entity in enumerate(answers.take_document(asked).entities() if asked else (), 1):
            # brat cannot quote a line break, so it parts an entity there.
            within = re.compile(r"[^\r\n]+").finditer
            parts = tuple(found.span() for piece in entity.pieces for found in within(text, *piece)) or entity.pieces
            places = ";".join(f"{start} {end}" for start, end in self.ruler.write(parts, None))
            lines.append(f"T{number}\t{entity.type.replace(' ', '_')} {places}\t{words_at(text, parts)}{newline}")
        return self.notes.encoded(lines, self.options.encoding) if self.notes else (line.encode() for line in lines)


def _is_cut_short(entry: Entry, line: str) -> bool:
    """Whether the entity is long enough for its quote to go on in this line, as it does after a line break."""
    size = sum(end - start for start, end in entry.pieces)
    return entry.quote is not None and len(entry.quote) + len(line) < size
