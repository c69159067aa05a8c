"""One record's words and labels as sentences.

Positions count tokens where a record lists them as strings, and else the characters of its text.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

import msgspec
from msgspec.structs import replace

from scorer.corpus import NOTHING, Document, Sentence
from scorer.formats import bio, jsonl, limits
from scorer.formats.counting import Sample
from scorer.formats.decoder import Decoder
from scorer.formats.marks import UNMARKED
from scorer.formats.records.borrowing import as_text
from scorer.formats.records.declared import DeclaredFile
from scorer.formats.records.documents import Item, words_in, words_of
from scorer.formats.records.entries import is_skipped
from scorer.formats.records.fields import Record, get, without
from scorer.formats.records.marking import Marker
from scorer.formats.records.other_labels import with_emptied
from scorer.formats.records.own import BARE_KEYS, usual_parts
from scorer.formats.records.presets import named
from scorer.problem import Problem


@dataclass
class Cutter:
    """Serves one pass over a file. Its methods raise ValueError for a record that cannot be read."""

    file: DeclaredFile
    repairs: list[Problem] = field(default_factory=list)
    codes: dict[str, str] = field(default_factory=dict)

    @cached_property
    def marker(self) -> Marker:
        return Marker(self.file)

    def sentences(self, item: Item, source: Document | None, name: str | None) -> list[Sentence]:
        """Return none for a record without a word, or that annotators passed over. `source` has words that it lacks."""
        declared, options, record = self.file.declared, self.file.options, item.record
        if declared.skip and is_skipped(record, declared.skip):
            return []
        if self._is_usual and record.keys().isdisjoint(jsonl.RELATION_KEYS) and (parts := usual_parts(record)):
            tokens, spans, scores = parts
            if record.keys() <= BARE_KEYS and len(tokens) <= limits.SENTENCE_TOKENS:
                source_file, lines = self.file.source, (item.line,) * len(tokens)
                sentence = Sentence(tokens, domain=source_file.domain, path=source_file.name, lines=lines)
            else:
                [sentence] = self._cut_by_token(self._place(item, name, False), Sample(tokens, ()), record)
            self.marker.mention_count += len(spans)
            sentences = [sentence.with_spans(spans, scores) if spans or scores else sentence]
            return options.shown(sentences) if options.blind else sentences
        if source and self.file.counts_joined_tokens:
            source = as_text(source)
        words = words_in(source, declared) if source else words_of(record, declared)
        place = self._place_in(source, item, name) if source else self._place(item, name, isinstance(words.words, str))
        given = None if self.file.lists_entities else self._given(source, name)
        if isinstance(words.words, str):
            marks = self.marker.marks(item, words, given) if options.shows_entities else UNMARKED
            return options.shown(marks.cut(replace(place, text=words.words))) if marks else []
        sentences = self._moved(source, place) if source else self._cut_by_token(place, words, record)
        if declared.entities.listing == "tags":
            return self._tagged(sentences, self.file.tags(record), item.line)
        marks = self.marker.marks(item, words, given)
        if marks and marks is not UNMARKED:
            sentences = marks.on_tokens(sentences)
        if self.file.is_own and jsonl.has_own_relations(record) and options.reads_relations:
            sentences = [jsonl.with_own_relations(sentences[0], record)]
        return options.shown(sentences) if options.blind else sentences

    @cached_property
    def _is_usual(self) -> bool:
        """Whether the file is our own JSON Lines, with nothing in its declaration that `usual_parts` would miss."""
        file, entities = self.file, self.file.declared.entities
        is_plain = (entities.start, entities.end, entities.listing) == ("start", "end", "list")
        has_more = entities.part or entities.skip or entities.id or entities.score not in (None, "score")
        is_json = file.container.container == "json lines" and not self._has_sentences and not file.options.keeps_ids
        return file.is_own and is_plain and is_json and not has_more and not file.has_relations

    def _given(self, source: Document | None, name: str | None) -> Document | None:
        """Return the document that has the entities to which a file of relations refers."""
        table = self.file.entity_table
        if table and (listed := table.document(name)):
            return listed
        return source if source and self.file.options.given_entities and source.entities() else None

    def _place(self, item: Item, name: str | None, is_text: bool) -> Sentence:
        """Return a sentence that has all of a record but its words and entities."""
        file, record = self.file, item.record
        group = get(record, self._document_field) if self._document_field else None
        if not isinstance(group, str | int):
            is_document = is_text or self._has_sentences
            group = (name or item.number) if is_document else None
        domain = record.get("domain")
        if file.is_labelled_test:
            record = with_emptied(record, file.doubtful_fields(record))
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


def _offsets(record: Record, size: int, text: str | None) -> tuple[tuple[tuple[int, int], ...], int]:
    offsets = msgspec.convert(record["offsets"], tuple[tuple[int, int], ...], strict=False)
    if len(offsets) != size:
        raise ValueError(f"there are {size} tokens but {len(offsets)} offsets. Give one each.")
    points = [0, *(point for pair in offsets for point in pair), *([] if text is None else [len(text)])]
    if points != sorted(points) or any(start == end for start, end in offsets):
        raise ValueError("the offsets are not in order within the text. Give each token's start and exclusive end.")
    return offsets, msgspec.convert(record.get("text_start", 0), int, strict=False)
