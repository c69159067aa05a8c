"""A file of records, read into documents as its declaration says.

Positions count tokens where a record lists them as strings, and else the characters of its text.
"""

import logging
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

import msgspec

from scorer.corpus import NOTHING, Document, Sentence
from scorer.declaration import KEY, VALUE, Declaration
from scorer.formats import bio, characters, limits
from scorer.formats.answers import Answers
from scorer.formats.counting import Counting, Entry, Ruler, Sample, sampled, settled
from scorer.formats.decoder import Decoder
from scorer.formats.file import File
from scorer.formats.options import Options
from scorer.formats.records import tags
from scorer.formats.records.documents import id_of, words_in, words_of
from scorer.formats.records.entries import entries_of, is_skipped, listed
from scorer.formats.records.fields import Record, get, without
from scorer.formats.records.inference import Inference
from scorer.formats.records.other_labels import holds_relations, label_fields
from scorer.formats.records.presets import is_named, named
from scorer.formats.sources import Source
from scorer.formats.texts import Texts, texts_for
from scorer.problem import Problem, quoted
from scorer.spans import Span, span_of

log = logging.getLogger(__name__)
OWN_KEYS = "tokens", "spans", "candidates", "domain", "text", "offsets", "text_start"
# The declaration and the tag scheme are learnt from this many records.
OPENING_RECORDS = 1_000
# Real gold has a few entities whose quote is not what their offsets say. More than this share is another text.
MISQUOTED_SHARE = 0.02


class Item(NamedTuple):
    """A document as the file has it. Where a row is one entity, `record` is its first row and `rows` are all."""

    line: int
    record: Record
    rows: Sequence[tuple[int, Record]] = ()


class RecordFile(File):
    def __init__(self, source: Source, options: Options, container: Declaration) -> None:
        super().__init__(source, options)
        self.container = msgspec.structs.replace(container, suffix=source.suffix)
        self.hints = options.declarations
        self.codes: dict[str, str] = {}
        self.passed_over: list[str] = []
        self.misquoted: list[Problem] = []
        self.entity_count = 0

    @abstractmethod
    def records(self) -> Iterator[tuple[int, Record]]:
        """Yield each record with its line."""

    def class_names(self, field: str) -> tuple[str, ...]:
        """Return the names that the file itself gives to the numbers in this field."""
        return ()

    def filled(self, answers: Answers) -> Iterator[bytes]:
        raise Problem(self.source.name, None, "cannot be filled in among other files. Give it alone.")

    @property
    def new_layout(self) -> Declaration | None:
        declared = self.declared
        if declared.entities.listing == "rows" or declared.container in ("pubtator", "python"):
            return self.complete_declaration()
        return None

    @contextmanager
    def at(self, line: int | None) -> Iterator[None]:
        try:
            yield
        except (ValueError, msgspec.ValidationError) as error:
            raise Problem(self.source.name, line, str(error)) from None

    # What the file is like.

    @cached_property
    def opening(self) -> list[tuple[int, Record]]:
        return list(islice(self.records(), OPENING_RECORDS))

    @cached_property
    def inference(self) -> Inference:
        records = [record for _, record in self.opening]
        inference = Inference(records, self.container, self.options, self.hints)
        with self.at(self.opening[0][0]):
            if len(records) < OPENING_RECORDS or inference.items:
                return inference
        # The first entity may come late.
        fields = (
            {*inference.lists} - {inference.field} - {path for path in inference.lists if not inference.lists[path]}
        )
        rest = (record for _, record in islice(self.records(), OPENING_RECORDS, None))
        late = (r for r in rest if any(v and isinstance(v, list) and key not in fields for key, v in r.items()))
        return Inference([*records, *islice(late, OPENING_RECORDS)], self.container, self.options, self.hints)

    @cached_property
    def declared(self) -> Declaration:
        """The declaration, but for how offsets count."""
        if not self.opening:
            return next((hint for hint in self.hints if hint.entities.listing == "rows"), self.container)
        inference = self.inference
        with self.at(self.opening[0][0]):
            return inference.declaration

    @cached_property
    def has_entities(self) -> bool:
        return bool(self.opening and self.inference.items)

    @cached_property
    def counted(self) -> dict[str, Any]:
        """How the offsets count, as far as that is known."""
        entities = self.declared.entities
        if not self.opening or entities.listing == "tags":
            return {}
        inference = self.inference
        if self.is_own:
            return {"ends": "exclusive"}
        fixed = ["ends", "first"] if entities.length or entities.listing == "characters" else []
        samples = self.samples(self.texts) if self.has_entities else []
        return settled(self.source.name, samples, inference.stated, inference.usual, fixed)

    @cached_property
    def counting(self) -> Counting:
        return Counting(**self.counted)

    def complete_declaration(self) -> Declaration:
        """Return the declaration with all that it takes to write records like these."""
        fields = tuple(self.inference.columns) if self.opening else self.declared.fields
        return msgspec.structs.replace(self.declared, fields=fields, **self.counted)

    @cached_property
    def is_own(self) -> bool:
        return (
            self.declared.tokens == "tokens"
            and self.declared.entities.field == "spans"
            and not self.inference.hint.ends
        )

    @cached_property
    def names(self) -> tuple[str, ...]:
        entities = self.declared.entities
        return self.options.names or self.class_names(".".join(filter(None, [entities.field, entities.type])))

    @cached_property
    def has_numbered_labels(self) -> bool:
        entities = self.declared.entities
        return entities.type_by_number or (entities.listing == "tags" and not self.has_entities and bool(self.names))

    @cached_property
    def scheme(self) -> bio.Scheme | None:
        if self.declared.entities.listing != "tags" or not self.has_entities:
            return None
        rows = []
        for line, record in self.opening:
            with self.at(line):
                rows.append(self._tags(record))
        return tags.scheme_of(rows)

    @cached_property
    def decoder(self) -> Decoder:
        return Decoder(self.scheme or bio.Scheme(), self.options.repair == "discard")

    @cached_property
    def read_fields(self) -> list[str]:
        declared = self.declared
        rows = declared.entities.fields if declared.entities.listing == "rows" else ()
        return [*declared.words, str(declared.entities.field), *(path for path in rows if path != declared.id)]

    @cached_property
    def types(self) -> set[str]:
        """The task's types, and those of the file's first entities."""
        found = set(self.options.task.labels if self.options.task else ())
        for item in islice(self.items(), OPENING_RECORDS if self.has_entities else 0):
            with suppress(ValueError, Problem):
                if self.declared.entities.listing == "tags":
                    found |= {tag[2:] for tag in set(self._tags(item.record)) if tag[1:2] == "-"}
                else:
                    found |= {entry.type for entry in self.entries(item) or ()}
        return found

    def other_labels(self, record: Record) -> list[str]:
        """Return the fields of a record that hold labels, beside the one that is read."""
        read = [*self.read_fields, str(self.declared.id)]
        if record.keys() <= set(read):
            return []
        return label_fields(record, read, self.types, self.has_entities and bool(self.types))

    @cached_property
    def withheld(self) -> set[str]:
        """The fields that are not handed on to a prediction: those that are read, and all that hold labels."""
        fields = {*OWN_KEYS, KEY, VALUE, *self.read_fields}
        if self.opening:
            fields |= {
                path for path in self.inference.lists if is_named("entities", path) or is_named("predicted", path)
            }
        for _, record in self.opening[:200]:
            fields.update(self.other_labels(without(record, fields)))
        return fields

    # Its documents.

    def items(self) -> Iterator[Item]:
        declared = self.declared
        if declared.entities.listing != "rows":
            yield from (Item(line, record) for line, record in self.records())
            return
        rows: dict[object, list[tuple[int, Record]]] = {}
        for line, record in self.records():
            name = id_of(record, declared) or (get(record, declared.texts[0]) if declared.texts else None)
            if name is None:
                raise Problem(self.source.name, line, "this row does not name its document. Give it the id.")
            rows.setdefault(name, []).append((line, record))
        yield from (Item(*own[0], own) for own in rows.values())

    @cached_property
    def texts(self) -> Texts | None:
        """Where the words are, if the file lacks them."""
        if self.declared.words:
            return None
        ids = [id_of(item.record, self.declared) for item in self.items()]
        return texts_for(self.source.name, ids, self.options.known_texts, self.samples)

    def _with_words(self, texts: Texts | None) -> Iterator[tuple[Item, Document | None]]:
        """Yield each item, with the document that has its words if it lacks them."""
        seen = Counter[str | None]()
        for at, item in enumerate(self.items()):
            if not texts:
                yield item, None
                continue
            name = id_of(item.record, self.declared) or (texts.order[at] if at < len(texts.order) else None)
            yield item, texts.document(name, seen[name])
            seen[name] += 1

    def samples(self, texts: Texts | None) -> list[Sample]:
        def documents() -> Iterator[Sample]:
            for item, document in self._with_words(texts):
                with suppress(ValueError, Problem):  # refused later, at its line
                    if document and self.declared.entities.listing == "tags":
                        size = len(self._tags(item.record))  # as one entity, which fits only as many tokens
                        fits = size == len(document.tokens)
                        yield Sample(("word",), [Entry("", ((0, 1) if fits else (9, 9),))])
                    elif document or not texts:
                        words = words_in(document, self.declared) if document else words_of(item.record, self.declared)
                        yield words._replace(entries=self.entries(item) or ())

        return sampled(documents())

    def documents(self) -> Iterator[tuple[Item, list[Sentence]]]:
        """Yield each item with its sentences. It has none if it has no word, or if its annotators passed it over."""
        self.passed_over, self.misquoted, self.entity_count, self.repairs = [], [], 0, []
        declared, texts = self.declared, self.texts
        for number, (item, document) in enumerate(self._with_words(texts), 1):
            name = id_of(item.record, declared)
            try:
                if texts and not document and name not in texts.passed_over:
                    raise ValueError(f"the document {quoted(str(name))} has a record already. Give it only one.")
                sentences = self._sentences(item, document, name, number) if document or not texts else []
            except (ValueError, msgspec.ValidationError) as error:
                raise Problem(self.source.name, item.line, str(error)) from None
            if not sentences and name is not None:
                self.passed_over.append(name)
            yield item, sentences

    def sentences(self) -> Iterator[Sentence]:
        if not self.opening and self.declared.entities.listing != "rows":
            return
        self._describe()
        if self.declared.entities.listing == "rows" and self.texts and self.texts.is_split:
            yield from self._whole_split(self.texts)
        else:
            for _, sentences in self.documents():
                yield from sentences
        self._report_misquotes()
        self._describe()

    def _whole_split(self, texts: Texts) -> Iterator[Sentence]:
        """A table has no row for a document without entities."""
        found = {id_of(item.record, self.declared): sentences for item, sentences in self.documents()}
        for number, name in enumerate(dict.fromkeys(texts.order), 1):
            empty = Item(1, {}), texts.document(name), name, number
            yield from found[name] if name in found else self._sentences(*empty)
        self.passed_over = list(texts.passed_over)

    def _report_misquotes(self) -> None:
        if not self.misquoted:
            return
        first = self.misquoted[0]
        if len(self.misquoted) > MISQUOTED_SHARE * self.entity_count:
            raise first
        log.warning(
            "%s Entities that are kept as their offsets say, unlike their quote: %d.", first, len(self.misquoted)
        )

    def _sentences(self, item: Item, document: Document | None, name: str | None, number: int) -> list[Sentence]:
        declared, record = self.declared, item.record
        if declared.skip and is_skipped(record, declared.skip):
            return []
        words = words_in(document, declared) if document else words_of(record, declared)
        place = self._place(item, document, name, number, words)
        if isinstance(words.words, str) and self.options.blind:
            return characters.pieces(place, ())
        if isinstance(words.words, str):
            found = self._spans(item, words)
            return characters.cut(place, *found) if found else []
        sentences = self._cut_by_token(place, words, document, record)
        if declared.entities.listing == "tags":
            return self._tagged(sentences, self._tags(record), item.line)
        spans, scores = self._spans(item, words) or ([], {})
        return characters.marked_by_token(sentences, spans, scores) if spans or scores else sentences

    def _place(self, item: Item, document: Document | None, name: str | None, number: int, words: Sample) -> Sentence:
        """Return a sentence that has all of a document but its tokens and entities."""
        text = words.words if isinstance(words.words, str) else None
        if document:
            first = document.sentences[0]
            domain, group, extra, name = first.domain, first.document, first.extra, first.id or name
        else:
            record = item.record
            extra = (
                without(record, self.withheld)
                if self.has_nested_fields
                else {key: value for key, value in record.items() if key not in self.withheld}
            )
            group = get(record, self.document_field) if self.document_field else None
            group = str(group) if isinstance(group, str | int) else None
            if group is None and (text is not None or self.has_sentences):
                group = name or str(item.line if self.container.container == "json lines" else number)
            domain = str(record["domain"]) if record.get("domain") not in (None, "") else self.source.domain
        lines = (item.line,)
        return Sentence(
            ("",), (), (), NOTHING, domain, text, (), self.source.name, lines, group, 0, extra or NOTHING, name
        )

    @cached_property
    def has_nested_fields(self) -> bool:
        return any("." in path for path in self.withheld)

    @cached_property
    def has_sentences(self) -> bool:
        return self.inference.has_sentences(self.declared)

    @cached_property
    def document_field(self) -> str | None:
        """A field that groups several records into a document."""
        usual = named("document", [path for path in self.inference.columns if "." not in path])
        return next((path for path in usual if path not in self.declared.words), None)

    def _cut_by_token(
        self, place: Sentence, words: Sample, document: Document | None, record: Record
    ) -> list[Sentence]:
        if document:
            own = [(sentence.blind(), place.lines[:1]) for sentence in document.sentences]
            return [msgspec.structs.replace(s, path=place.path, lines=tuple(line) * len(s.tokens)) for s, line in own]
        tokens, line = tuple(words.words), place.lines[0]
        if len(tokens) > limits.SENTENCE_TOKENS:
            raise limits.too_long(self.source.name, line)
        if self.has_sentences:
            bounds = zip(words.starts, [*words.starts[1:], len(tokens)], strict=True)
            return [msgspec.structs.replace(place, tokens=tokens[a:b], lines=(line,) * (b - a)) for a, b in bounds]
        text = record["text"] if isinstance(record.get("text"), str) else None
        offsets, start = _offsets(record, len(tokens), text) if record.get("offsets") else ((), 0)
        lines = (line,) * len(tokens)
        return [msgspec.structs.replace(place, tokens=tokens, text=text, offsets=offsets, start=start, lines=lines)]

    def _tags(self, record: Record) -> list[str]:
        field = str(self.declared.entities.field)
        return tags.by_name(get(record, field) or [], field, self.names)

    def _tagged(self, sentences: list[Sentence], row: list[str], line: int) -> list[Sentence]:
        size = sum(len(sentence.tokens) for sentence in sentences)
        if not row:
            return sentences
        if len(row) != size:
            raise ValueError(f"there are {size} tokens but {len(row)} tags. Give each token its tag.")
        for tag in set(row).difference(self.codes):
            self.codes[tag] = self.decoder.code((tag,))
        codes, tagged = "".join(map(self.codes.__getitem__, row)), []
        for sentence in sentences:
            spans, inner, faults = self.decoder.decode(codes[: len(sentence.tokens)])
            codes = codes[len(sentence.tokens) :]
            self.repairs += [Problem(self.source.name, line, fault) for _, fault in faults]
            tagged.append(sentence.with_official(spans, inner, NOTHING))
        return tagged

    def entries(self, item: Item) -> list[Entry] | None:
        """Return a document's entities as they are written, or None if nobody has annotated it."""
        entities = self.declared.entities
        names = self.names if entities.type_by_number or self.options.tag_names else ()
        if entities.listing == "rows":
            entries = []
            for line, row in item.rows:
                with self.at(line):
                    if get(row, str(entities.start or entities.span)) not in (None, ""):
                        entries += entries_of(row, entities, names, line)
            return entries
        items = listed(get(item.record, str(entities.field)), entities) if self.has_entities else []
        return None if items is None else [entry for each in items for entry in entries_of(each, entities, names)]

    def _spans(self, item: Item, words: Sample) -> tuple[list[Span], dict[Span, float]] | None:
        entries = self.entries(item)
        if entries is None:
            return None
        candidates = self._candidates(item.record)
        spans, scores = [], {}
        ruler = Ruler(words.words, self.counting, words.gap, words.starts)
        self.entity_count += len(entries)
        for entry in candidates + entries:
            spans.append(self._span(entry, ruler, item.line))
            if entry.score is not None and entry.score == entry.score:  # NaN would make the ranking arbitrary
                scores[spans[-1]] = entry.score
            elif scores:  # an entity that was added by hand outranks its own rejected candidate
                scores.pop(spans[-1], None)
        return spans[len(candidates) :], scores

    def _candidates(self, record: Record) -> list[Entry]:
        candidates = record.get("candidates")
        if self.declared.entities.field != "spans" or not isinstance(candidates, list):
            return []
        return [entry for each in candidates for entry in entries_of(each, self.declared.entities)]

    @cached_property
    def only_type(self) -> str | None:
        """The type of untyped spans, in a task that has just one."""
        task = self.options.task
        return task.labels[0] if task and len(task.labels) == 1 and not self.declared.entities.type else None

    def _span(self, entry: Entry, ruler: Ruler, line: int) -> Span:
        try:
            pieces = ruler.checked(entry)
        except ValueError as error:
            problem = Problem(self.source.name, entry.line or line, str(error))
            if not self.options.gold or not (pieces := ruler.read(entry) or ()):
                raise problem from None
            self.misquoted.append(problem)
        kind = self.only_type or entry.type
        if len(pieces) == 1:
            return Span(kind, *pieces[0])
        span = span_of(kind, pieces)
        return characters.joined(span, ruler.words) if isinstance(ruler.words, str) else span

    def _describe(self) -> None:
        declared, entities, scheme = self.declared, self.declared.entities, self.scheme
        field = self.inference.field if self.opening else None
        if self.texts:
            words = f"texts in {self.texts.path}"
        else:
            words = f"tokens in {declared.tokens}" if declared.tokens else f"texts in {' and '.join(declared.texts)}"
        if scheme:
            labels = f"{scheme.name} tags in {field}"
        elif field or entities.listing == "rows":
            labels = f"entities in {field}" if field else "an entity in each row"
            labels += ", by token" if declared.tokens else "" if self.texts else ", by character"
            if not self.options.blind and self.counting != Counting():
                labels += f", with {self.counting}"
        else:
            labels = "no labels"
        is_own = declared.tokens == "tokens" and field in ("spans", None)
        notes = [*([] if is_own else [words, labels]), *self._left_out]
        if self.passed_over and not self.texts:
            notes.append(f"records that are empty, rejected or not annotated are left out: {len(self.passed_over)}")
        self.note = "" if self.options.blind and self.has_entities else "; ".join(notes)
        self.layout = replace(
            self.layout,
            newline=self.source.newline,
            scheme=scheme.name if scheme else "BIO",
            spelling=scheme.spelling if scheme else "B-X",
            tag_columns=(field,) if field and not is_own else (),
            tag_names=self.names if self.has_entities and self.has_numbered_labels else (),
            reading=f"{words}; {labels}",
            declaration=declared if self.options.blind else self.complete_declaration(),
            passed_over=tuple(self.passed_over),
        )

    @cached_property
    def _left_out(self) -> list[str]:
        if not self.opening:
            return []
        lists, entities = self.inference.lists, self.declared.entities
        relations = [
            path for path, values in lists.items() if any(holds_relations(path, value) for value in values[:50])
        ]
        notes = [f"the relations in {path} are passed over" for path in relations if path != entities.field]
        if entities.under:
            versions = [version for value in lists.get(str(entities.field), ()) for version in value]
            if any(
                get(result, "type") == "relation"
                for version in versions
                for result in get(version, entities.under) or ()
            ):
                notes.append("its relations are passed over")
            if len(versions) > len(lists.get(str(entities.field), ())):
                notes.append("of several annotations, the ground truth counts, or else the first")
        return notes


def _offsets(record: Record, size: int, text: str | None) -> tuple[tuple[tuple[int, int], ...], int]:
    offsets = msgspec.convert(record["offsets"], tuple[tuple[int, int], ...], strict=False)
    if len(offsets) != size:
        raise ValueError(f"there are {size} tokens but {len(offsets)} offsets. Give one each.")
    points = [0, *(point for pair in offsets for point in pair), *([] if text is None else [len(text)])]
    if points != sorted(points) or any(start == end for start, end in offsets):
        raise ValueError("the offsets are not in order within the text. Give each token's start and exclusive end.")
    return offsets, msgspec.convert(record.get("text_start", 0), int, strict=False)
