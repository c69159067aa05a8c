"""brat's standoff: `X.txt` is a document, and each `T` line of `X.ann` an entity by character."""

import re
from collections.abc import Iterator
from itertools import pairwise

from msgspec.structs import replace

from scorer.corpus import Layout, Sentence
from scorer.formats import characters, limits
from scorer.formats.answers import Answers
from scorer.formats.file import File
from scorer.formats.options import Options
from scorer.formats.records.labels import type_name
from scorer.formats.sources import Source
from scorer.problem import Problem
from scorer.spans import Span

ENTITY = re.compile(r"T\S*[\t ]+(\S+) +(\d{1,12}) (\d{1,12})((?:; ?\d{1,12} \d{1,12})*)(?:[\t ](.*))?")
OTHER_LINE = re.compile(r"(?:[REAMN#]\S*|\*)[\t ]|\s*$")
LAYOUT = Layout("jsonl", family="brat", reading="brat documents")


class BratDocument(File):
    """Either half may be missing: a blind document has no `notes`, and a submitted one no `text`."""

    family = "brat"

    def __init__(self, text: Source | None, notes: Source | None, options: Options) -> None:
        source = notes or text
        assert source
        super().__init__(source, options)
        self.text, self.notes = text, notes
        self.layout = LAYOUT

    @property
    def answer_name(self) -> str:
        return f"{self.source.stem}.ann"

    def sentences(self) -> Iterator[Sentence]:
        text = self.text.text(self.options.encoding) if self.text else None
        lines = {entity: number for number, entity in reversed(self._entities(text).items())}
        whole = Sentence((), text=text, path=self.source.name, lines=(1,), document=self.source.stem)
        if text is None:
            points = sorted({0, 1, *(point for entity in lines for point in entity[1:])})
            if len(points) > limits.SENTENCE_TOKENS:
                raise limits.too_long(self.source.name, None)
            size = len(points) - 1
            wordless = replace(whole, tokens=("",) * size, offsets=tuple(pairwise(points)), lines=(1,) * size)
            sentences = characters.marked_up([wordless], lines)
        else:
            sentences = characters.cut(whole, lines, blind=self.options.blind)
        line_at = {entity.start: number for entity, number in lines.items()}
        for sentence in sentences:
            if sentence.spans:  # an entity's first token has its line in the .ann file
                numbers = list(sentence.lines)
                for _, start, _ in sentence.view("all"):
                    numbers[start] = line_at[sentence.start + sentence.offsets[start][0]]
                sentence = replace(sentence, lines=numbers)
            yield sentence

    def _entities(self, text: str | None) -> dict[int, Span]:
        """By line."""
        found = {}
        for number, line in enumerate(self.notes.lines(self.options.encoding) if self.notes else (), 1):
            try:
                if match := ENTITY.fullmatch(line):
                    found[number] = self._entity(match, text)
                elif not OTHER_LINE.match(line):
                    raise ValueError("is no line of brat's. An entity is like 'T1<tab>PER 0 9<tab>Mira Holt'.")
            except ValueError as error:
                raise Problem(self.source.name, number, str(error)) from None
        return found

    def _entity(self, match: re.Match[str], text: str | None) -> Span:
        kind, start, end, further, quotation = match.groups()
        entity = Span(type_name(kind), int(start), int(end))
        if further:
            points = [*entity[1:], *map(int, re.findall(r"\d+", further))]
            entity, quotation = Span(entity.type, min(points), max(points)), ""
            self.note = "a discontinuous entity counts from its first character to its last"
        if text is not None:
            characters.require_within(entity, text, quotation or None)
        elif entity.start >= entity.end:
            raise ValueError("this entity does not end after it starts. Correct its offsets.")
        return entity

    def filled(self, answers: Answers) -> Iterator[bytes]:
        """Lines about entities that were not predicted go with them."""
        if not self.text:
            raise Problem(self.source.name, None, f"has no {self.source.stem}.txt beside it. Add it.")
        text = self.text.text(self.options.encoding)
        wanted, present = answers.take_text(list(self.sentences())), self._entities(text)
        kept = set(wanted)
        lines = list(self.notes.whole_lines(self.options.encoding)) if self.notes else []
        ids = [line.split(maxsplit=1)[0] if line.strip() else "" for line in lines]
        gone = {ids[number - 1] for number in present if present[number] not in kept}
        while more := {ids[at] for at, line in enumerate(lines) if not gone.isdisjoint(_mentioned(line))} - gone:
            gone |= more
        lines = [line for name, line in zip(ids, lines, strict=True) if name not in gone]
        taken = [int(name[1:]) for name in ids if re.fullmatch(r"T\d{1,12}", name) and name not in gone]
        newline, known = self.notes.newline if self.notes else "\n", set(present.values())
        new = [entity for entity in wanted if entity not in known]
        if new and lines and not lines[-1].endswith("\n"):
            lines.append(newline)
        for number, (kind, start, end) in enumerate(new, max(taken, default=0) + 1):
            # brat cannot quote a line break, so it parts an entity there.
            parts = [(start + m.start(), start + m.end()) for m in re.finditer(r"[^\r\n]+", text[start:end])]
            places = ";".join(f"{first} {last}" for first, last in parts or [(start, end)])
            words = " ".join(text[first:last] for first, last in parts)
            lines.append(f"T{number}\t{kind.replace(' ', '_')} {places}\t{words}{newline}")
        return self.notes.encoded(lines, self.options.encoding) if self.notes else (line.encode() for line in lines)


def _mentioned(line: str) -> list[str]:
    """The ids that a relation, an event or a note is about."""
    return [] if line.startswith("T") else re.split(r"[ :]", [*line.rstrip().split("\t"), ""][1])
