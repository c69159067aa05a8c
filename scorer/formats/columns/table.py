"""A file with a row per token, read by its model."""

import re
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from scorer.corpus import NOTHING, Layout, Sentence
from scorer.formats import bio
from scorer.formats.columns import sentence_flags
from scorer.formats.columns.evidence import Evidence
from scorer.formats.columns.inference import Inference
from scorer.formats.columns.model import label
from scorer.formats.columns.parser import Parser
from scorer.formats.columns.rows import DOCSTART, Block, Rows
from scorer.formats.columns.survey import Survey
from scorer.formats.file import File
from scorer.problem import Problem

NEW_DOCUMENT = re.compile(rf"{DOCSTART}|#\s*(?:newdoc|begin document|(?:\w+:)?doc(?:ument)?_id)\b(?:[^=]*=(.*))?")
# The released forms that have a header.
KNOWN_HEADER = re.compile(r"global_sentence_id|predicted tags?", re.I)

# The last fields of a sentence. Given outright, they save making an empty mapping for each.
REST: tuple[Any, ...] = 0, NOTHING, None, (), NOTHING, NOTHING, NOTHING


class Table(File):
    """A subclass finds the header and the blocks, and knows where a line's cells stand."""

    rows: Rows
    names: tuple[str, ...] = ()
    header_line = 0
    held: list[Block] | None = None

    @abstractmethod
    def blocks(self) -> Iterator[Block]: ...

    @abstractmethod
    def places(self, line: str) -> tuple[list[tuple[int, int]], str]:
        """Return where each cell of a line starts and ends, and the separator to put before a new cell."""

    def understand(self, hold: bool) -> None:
        """Survey the whole file and settle its model. With `hold`, its rows stay in memory, so it is read only once."""
        held: list[Block] = []
        self.survey = Survey(self.rows, _recorded(self.blocks(), held) if hold else self.blocks())
        self.held = held if hold else None
        self.inference = Inference(self.source.name, self.survey, self.names, self.options)
        self.model = model = Evidence(self.inference, self._blocks).model()
        self.has_sentence_flags = sentence_flags.has_flags(self.survey, model.token)
        if self.has_sentence_flags:
            self.model = model = replace(model, remarks=(*model.remarks, sentence_flags.READING))
        plain = model.stacked or (model.is_plain and not model.settled)
        self.layout = Layout(
            model.form,
            model.types,
            " " if self.rows.separator == " " else "\t",
            self.source.newline,
            family=self.family,
            scheme=model.scheme.name,
            spelling=model.scheme.spelling,
            inner_first=model.inner_first,
            token_column=None if plain or model.token is None else label(self.names, model.token),
            tag_columns=() if plain or model.sides else tuple(label(self.names, at) for at in model.tags),
            tag_names=model.scheme.names,
            has_sides=bool(model.sides),
            reading=str(model),
        )
        told = model.settled or any(map(KNOWN_HEADER.fullmatch, self.names))
        inferred = not plain or model.token is None or self.names or self.family == "csv"
        unusual = model.scheme != bio.Scheme() or model.inner_first or model.prefix or model.remarks
        self.note = self.layout.reading if unusual or (inferred and not told) else ""

    def _blocks(self) -> Iterable[Block]:
        return self.blocks() if self.held is None else self.held

    def sentences(self) -> Iterator[Sentence]:
        name = self.source.name
        parser = Parser(name, self.survey, self.model, self.options.repair == "discard")
        document, documents, comments = None, 0, 0
        for block in self._blocks():
            tokens, codes, lines, asides = parser.parse(block)
            for aside in asides:
                if aside != self.rows.header:
                    comments += 1
                if start := NEW_DOCUMENT.match(aside):
                    documents += 1
                    document = (start[1] or "").strip() or f"{self.source.domain or 'document'} {documents}"
            if not tokens:
                continue
            spans, inner, faults = parser.decoder.decode(codes)
            for position, fault in faults:
                self.repairs.append(Problem(name, lines[position], fault))
            domain, named = block[3] or self.source.domain, block[4] or document
            sentence = Sentence(tokens, spans, inner, NOTHING, domain, None, (), name, lines, named, *REST)
            if self.has_sentence_flags:
                yield from sentence_flags.split_at_flags(sentence, block)
            else:
                yield sentence
        self.layout = replace(self.layout, comments=comments)
        if comments and not self.model.settled:
            self.note = f"{self.layout.reading}; comments and document starts are no tokens"

    def quoted(self, cell: str) -> str:
        return cell


def _recorded(blocks: Iterable[Block], held: list[Block]) -> Iterator[Block]:
    for block in blocks:
        held.append(block)
        yield block
