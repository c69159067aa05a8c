"""One record's words and entities as sentences.

Positions count tokens where a record lists them as strings, and else the characters of its text.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

import msgspec
from msgspec.structs import replace

from scorer.corpus import NOTHING, Document, Sentence
from scorer.formats import bio, characters, jsonl, limits
from scorer.formats.counting import Entry, Ruler, Sample
from scorer.formats.decoder import Decoder
from scorer.formats.records.declared import DeclaredFile
from scorer.formats.records.documents import Item, words_in, words_of
from scorer.formats.records.entries import entries_of, is_skipped
from scorer.formats.records.fields import Record, get, without
from scorer.formats.records.presets import named
from scorer.problem import Problem
from scorer.spans import Span, span_of


@dataclass
class Cutter:
    """Serves one pass over a file. Its methods raise ValueError for a record that cannot be read.

    `misquoted` are those of gold's `entity_count` entities whose quote is not what their offsets say.
    """

    file: DeclaredFile
    repairs: list[Problem] = field(default_factory=list)
    misquoted: list[Problem] = field(default_factory=list)
    entity_count: int = 0
    codes: dict[str, str] = field(default_factory=dict)

    def sentences(self, item: Item, source: Document | None, name: str | None) -> list[Sentence]:
        """Return none for a record without a word, or that annotators passed over. `source` has words that it lacks."""
        declared, record = self.file.declared, item.record
        if declared.skip and is_skipped(record, declared.skip):
            return []
        words = words_in(source, declared) if source else words_of(record, declared)
        place = self._place_in(source, item, name) if source else self._place(item, name, words)
        if isinstance(words.words, str):
            found = ([], {}) if self.file.options.blind else self._spans(item, words)
            return characters.cut(replace(place, text=words.words), *found) if found else []
        sentences = self._moved(source, place) if source else self._cut_by_token(place, words, record)
        if declared.entities.listing == "tags":
            return self._tagged(sentences, self.file.tags(record), item.line)
        spans, scores = self._spans(item, words) or ([], {})
        if spans or scores:
            sentences = characters.marked_by_token(sentences, spans, scores)
        if self.file.is_own and self.file.options.reads_relations and jsonl.has_own_relations(record):
            return [jsonl.with_own_relations(sentences[0], record)]
        return sentences

    def _place(self, item: Item, name: str | None, words: Sample) -> Sentence:
        """Return a sentence that has all of a record but its words and entities."""
        file, record = self.file, item.record
        group = get(record, self._document_field) if self._document_field else None
        if not isinstance(group, str | int):
            is_document = isinstance(words.words, str) or self._has_sentences
            group = (name or item.number) if is_document else None
        domain = record.get("domain")
        return Sentence(
            ("",),
            domain=file.source.domain if domain in (None, "") else str(domain),
            path=file.source.name,
            lines=(item.line,),
            document=None if group is None else str(group),
            extra=without(record, file.withheld) or NOTHING,
            id=name,
        )

    def _place_in(self, source: Document, item: Item, name: str | None) -> Sentence:
        first, path = source.sentences[0].blind(), self.file.source.name
        return replace(first, tokens=("",), offsets=(), path=path, lines=(item.line,), id=first.id or name)

    @cached_property
    def _has_sentences(self) -> bool:
        return self.file.survey.is_nested(self.file.declared.tokens)

    @cached_property
    def _document_field(self) -> str | None:
        """A field that groups several records into a document."""
        usual = named("document", [path for path in self.file.survey.columns if "." not in path])
        return next((path for path in usual if path not in self.file.declared.words), None)

    def _moved(self, source: Document, place: Sentence) -> list[Sentence]:
        lines = tuple(place.lines)
        return [replace(each.blind(), path=place.path, lines=lines * len(each.tokens)) for each in source.sentences]

    def _cut_by_token(self, place: Sentence, words: Sample, record: Record) -> list[Sentence]:
        tokens, lines = tuple(words.words), tuple(place.lines)
        if len(tokens) > limits.SENTENCE_TOKENS:
            raise limits.too_long(place.path, lines[0])
        if self._has_sentences:
            bounds = pairwise([*words.starts, len(tokens)])
            return [replace(place, tokens=tokens[start:end], lines=lines * (end - start)) for start, end in bounds]
        text = record["text"] if isinstance(record.get("text"), str) else None
        offsets, start = _offsets(record, len(tokens), text) if record.get("offsets") else ((), 0)
        return [replace(place, tokens=tokens, text=text, offsets=offsets, start=start, lines=lines * len(tokens))]

    @cached_property
    def _decoder(self) -> Decoder:
        return Decoder(self.file.scheme or bio.Scheme(), self.file.options.repair == "discard")

    def _tagged(self, sentences: list[Sentence], tags: Sequence[str], line: int) -> list[Sentence]:
        if not tags:
            return sentences
        if len(tags) != (size := sum([len(sentence.tokens) for sentence in sentences])):
            raise ValueError(f"there are {size} tokens but {len(tags)} tags. Give each token its tag.")
        for tag in set(tags).difference(self.codes):
            self.codes[tag] = self._decoder.code((tag,))
        codes, start, tagged = "".join(map(self.codes.__getitem__, tags)), 0, []
        for sentence in sentences:
            spans, inner, faults = self._decoder.decode(codes[start : start + len(sentence.tokens)])
            start += len(sentence.tokens)
            self.repairs += [Problem(sentence.path, line, fault) for _, fault in faults]
            tagged.append(sentence.with_official(spans, inner, NOTHING))
        return tagged

    def _spans(self, item: Item, words: Sample) -> tuple[list[Span], dict[Span, float]] | None:
        """Return the entities and the scores, also of rejected candidates. Return None if nobody has annotated it."""
        entries = self.file.entries(item)
        if entries is None:
            return None
        candidates = self._candidates(item.record)
        spans: list[Span] = []
        scores: dict[Span, float] = {}
        if not entries and not candidates:
            return spans, scores
        ruler = Ruler(words.words, self.file.counting, words.gap, words.starts)
        self.entity_count += len(entries)
        for entry in candidates + entries:
            spans.append(span := self._span(entry, ruler, item.line))
            if entry.score is not None and entry.score == entry.score:  # NaN would make the ranking arbitrary
                scores[span] = entry.score
            elif scores:  # an entity that was added by hand outranks its own rejected candidate
                scores.pop(span, None)
        return spans[len(candidates) :], scores

    def _candidates(self, record: Record) -> list[Entry]:
        candidates, declared = record.get("candidates"), self.file.declared.entities
        if declared.field != "spans" or not isinstance(candidates, list):
            return []
        return [entry for each in candidates for entry in entries_of(each, declared)]

    @cached_property
    def _only_type(self) -> str | None:
        """The type of untyped spans, in a task that has just one."""
        task = self.file.options.task
        return task.labels[0] if task and len(task.labels) == 1 and not self.file.declared.entities.type else None

    def _span(self, entry: Entry, ruler: Ruler, line: int) -> Span:
        try:
            pieces = ruler.checked(entry)
        except ValueError as error:
            problem = Problem(self.file.source.name, entry.line or line, str(error))
            if not self.file.options.gold or not (pieces := ruler.read(entry) or ()):
                raise problem from None
            self.misquoted.append(problem)
        kind = self._only_type or entry.type
        if len(pieces) == 1:
            return Span(kind, *pieces[0])
        span = span_of(kind, pieces)
        return characters.joined(span, ruler.words) if isinstance(ruler.words, str) else span


def _offsets(record: Record, size: int, text: str | None) -> tuple[tuple[tuple[int, int], ...], int]:
    offsets = msgspec.convert(record["offsets"], tuple[tuple[int, int], ...], strict=False)
    if len(offsets) != size:
        raise ValueError(f"there are {size} tokens but {len(offsets)} offsets. Give one each.")
    points = [0, *(point for pair in offsets for point in pair), *([] if text is None else [len(text)])]
    if points != sorted(points) or any(start == end for start, end in offsets):
        raise ValueError("the offsets are not in order within the text. Give each token's start and exclusive end.")
    return offsets, msgspec.convert(record.get("text_start", 0), int, strict=False)
