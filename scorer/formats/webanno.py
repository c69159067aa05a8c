"""WebAnno TSV 3, as WebAnno and INCEpTION export it: a row per token, and a column per feature of each layer.

A cell holds `_`, or the labels of the spans that cover the token, such as `ORG[2]|LOC[3]`. The number in brackets ties
the tokens of one span together.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count, groupby
from typing import NamedTuple

from scorer.corpus import Layout, Sentence
from scorer.formats import limits
from scorer.formats.answers import Answers
from scorer.formats.file import File
from scorer.formats.options import Options
from scorer.formats.sources import Source
from scorer.problem import Problem, quoted
from scorer.spans import Span, reading_order

FORMAT = "#FORMAT=WebAnno TSV 3"
ENTITY_LAYER = "de.tudarmstadt.ukp.dkpro.core.api.ner.type.NamedEntity"
LAYER = re.compile(r"#T_(SP|CH|RL)=([^|]+)\|?(.*)")
ROW_ID = re.compile(r"(\d+)-\d+(\.\d+)?")
# A row starts with its id, its offsets and its token.
TOKEN_COLUMN = 2
FIRST_FEATURE_COLUMN = 3
LABEL = re.compile(r"((?:\\.|[^\\|\[])+)(?:\[(\d{1,12})\])?")
SPAN_NUMBER = re.compile(r"\[(\d{1,12})\]")
RESERVED = re.compile(r"[\\\[\]|_;*]|->")
ESCAPED = re.compile(r"\\([\\\[\]|_;*]|->)")
EMPTY, UNLABELLED = "_", "*"


class Feature(NamedTuple):
    """One column. Its layer holds spans (SP), chains (CH) or relations (RL)."""

    column: int
    holds: str
    layer: str
    name: str

    @property
    def full_name(self) -> str:
        return f"{self.layer.rpartition('.')[2]}.{self.name}"


class Row(NamedTuple):
    line: int
    sentence: str
    is_part_of_token: bool
    cells: list[str]


def is_webanno(opening: Sequence[str]) -> bool:
    return next((line for line in opening if line.strip()), "").lstrip().startswith(FORMAT)


class WebAnnoFile(File):
    family = "columns"

    def __init__(self, source: Source, options: Options, opening: Sequence[str]) -> None:
        super().__init__(source, options)
        self.features = _features(opening)
        self.entities = self._entity_feature()
        self.note = "WebAnno TSV with " + (f"entities in {self.entities.full_name}" if self.entities else "no entities")
        chosen = (self.entities.full_name,) if self.entities and options.named.tags else ()
        self.layout = Layout("jsonl", family=self.family, tag_columns=chosen, reading=self.note)

    def _entity_feature(self) -> Feature | None:
        """Return the feature that the user named, or else the named entities' value, or else the only custom one."""
        of_spans = [feature for feature in self.features if feature.holds == "SP"]
        named = self.options.named.tags
        candidates = (
            [one for one in of_spans if {one.column + 1, one.name, one.full_name}.intersection(named)]
            or [one for one in of_spans if (one.layer, one.name) == (ENTITY_LAYER, "value")]
            or [one for one in of_spans if ".dkpro." not in one.layer]
        )
        if len(candidates) > 1:
            names = ", ".join(feature.full_name for feature in candidates)
            message = f"has several features that could hold the entities: {names}."
            remedy = f"Choose one, as in `tag_columns='{candidates[0].full_name}'`."
            raise Problem(self.source.name, None, f"{message} {remedy}")
        return candidates[0] if candidates else None

    def _rows(self) -> Iterator[Row]:
        width = FIRST_FEATURE_COLUMN + len(self.features)
        for number, line in enumerate(self.source.lines(self.options.encoding), 1):
            if not line.strip() or line.startswith("#"):
                continue
            cells = [cell.strip(" ") for cell in line.rstrip(" \t").split("\t")]
            row_id = ROW_ID.fullmatch(cells[0])
            if not row_id or len(cells) != width:
                message = f"is not a row of WebAnno TSV, which here has an id like 1-2 and {width} cells between tabs."
                raise Problem(self.source.name, number, f"{message} Export the file again.")
            if not cells[TOKEN_COLUMN]:
                raise Problem(self.source.name, number, "this row has no token. Export the file again.")
            yield Row(number, row_id[1], bool(row_id[2]), cells)

    def sentences(self) -> Iterator[Sentence]:
        source = self.source
        earlier_numbers: set[str] = set()
        for _, group in groupby(self._rows(), lambda row: row.sentence):
            rows = self._whole_tokens(group)
            tokens = tuple(_unescaped(row.cells[TOKEN_COLUMN]) for row in rows)
            sentence = Sentence(tokens, domain=source.domain, path=source.name, lines=[row.line for row in rows])
            yield sentence.with_spans(self._spans(rows, earlier_numbers))

    def _whole_tokens(self, rows: Iterator[Row]) -> list[Row]:
        """Return a sentence's rows without those for parts of tokens, which must hold no entity."""
        kept = []
        for row in rows:
            if not row.is_part_of_token:
                kept.append(row)
            elif self._labels(row):
                message = "this entity starts or ends inside a token. Extend it to whole tokens, or split the token."
                raise Problem(self.source.name, row.line, message)
            if len(kept) > limits.SENTENCE_TOKENS:
                raise limits.too_long(self.source.name, row.line)
        return kept

    def _labels(self, row: Row) -> list[tuple[str, str]]:
        """Return the type and the number of each entity on a row. An entity of one token may have no number."""
        cell = row.cells[self.entities.column] if self.entities else EMPTY
        if cell == EMPTY:
            return []
        labels = LABEL.findall(cell)
        if not labels or any(kind == UNLABELLED for kind, _ in labels):
            raise Problem(self.source.name, row.line, f"the entity {quoted(cell)} has no type. Label it, or remove it.")
        return [(_unescaped(kind), number) for kind, number in labels]

    def _spans(self, rows: Sequence[Row], earlier_numbers: set[str]) -> list[Span]:
        """Return a sentence's entities, and add their numbers to `earlier_numbers`."""
        single: list[Span] = []
        numbered: dict[str, Span] = {}
        for at, row in enumerate(rows):
            for kind, number in self._labels(row):
                if not number:
                    single.append(Span(kind, at, at + 1))
                    continue
                so_far = numbered.get(number, Span(kind, at, at))
                if number in earlier_numbers or (so_far.type, so_far.end) != (kind, at):
                    message = f"the entity [{number}] has a gap, a second type or a sentence break in it. Split it."
                    raise Problem(self.source.name, row.line, message)
                numbered[number] = Span(kind, so_far.start, at + 1)
        earlier_numbers.update(numbered)
        return [*single, *numbered.values()]

    def filled(self, answers: Answers) -> Iterator[bytes]:
        if any(feature.holds == "RL" and ".dkpro." not in feature.layer for feature in self.features):
            message = "has relations between its entities, which a prediction would break. Export it without them."
            raise Problem(self.source.name, None, message)
        return self.source.encoded(self._filled_lines(answers), self.options.encoding)

    def _filled_lines(self, answers: Answers) -> Iterator[str]:
        """A file with no layer of entities gains one, ahead of its other layers."""
        taken = (int(number) for row in self._rows() for number in SPAN_NUMBER.findall("\t".join(row.cells)))
        numbers = count(max(taken, default=0) + 1)
        labels: dict[int, list[tuple[str, int]]] = defaultdict(list)
        for sentence in self.sentences():
            for span in sorted(answers.take(sentence).view("all"), key=reading_order):
                label = _escaped(span.type), next(numbers)
                for line_number in sentence.lines[span.start : span.end]:
                    labels[line_number].append(label)
        for line_number, line in enumerate(self.source.whole_lines(self.options.encoding), 1):
            if line.lstrip().startswith(FORMAT) and not self.entities:
                yield f"{line}#T_SP={ENTITY_LAYER}|value{self.source.newline}"
            elif not line.strip() or line.startswith("#"):
                yield line
            else:
                yield self._filled_row(line, labels.get(line_number, []))

    def _filled_row(self, line: str, labels: Sequence[tuple[str, int]]) -> str:
        """The layer's other features lose their values, which described the file's own entities."""
        row = line.rstrip(" \t\r\n")
        cells = row.split("\t")
        typed = "|".join(f"{kind}[{number}]" for kind, number in labels) or EMPTY
        untyped = "|".join(f"{UNLABELLED}[{number}]" for _, number in labels) or EMPTY
        if self.entities:
            for feature in self.features:
                if feature.layer == self.entities.layer:
                    cells[feature.column] = typed if feature == self.entities else untyped
        else:
            cells.insert(FIRST_FEATURE_COLUMN, typed)
        return "\t".join(cells) + line[len(row) :]


def _features(opening: Sequence[str]) -> list[Feature]:
    """Read the header. A layer with no features still has one column."""
    features: list[Feature] = []
    for line in opening:
        if layer := LAYER.fullmatch(line.strip()):
            for name in layer[3].split("|"):
                features.append(Feature(FIRST_FEATURE_COLUMN + len(features), layer[1], layer[2], name))
    return features


def _escaped(text: str) -> str:
    return RESERVED.sub(r"\\\g<0>", text)


def _unescaped(text: str) -> str:
    return ESCAPED.sub(r"\1", text)
