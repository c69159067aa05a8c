"""Answers as records: filled into a file's own, or made anew in a declared layout."""

from bisect import bisect_left
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from scorer.corpus import Corpus, Document, Sentence
from scorer.declaration import Declaration
from scorer.formats import bio
from scorer.formats.answers import Answers
from scorer.formats.counting import PART_BREAK, Counting, Entry, Ruler, Sample, words_at
from scorer.formats.records import tags
from scorer.formats.records.documents import words_in
from scorer.formats.records.entries import fields_of, holds_pieces, value_of
from scorer.formats.records.fields import Record, get, is_whole_number, nested, with_field
from scorer.formats.records.other_labels import emptied, label_fields
from scorer.formats.records.presets import is_named
from scorer.formats.records.record import RecordFile
from scorer.problem import Problem
from scorer.spans import continuous


@dataclass
class Labels:
    """Writes the entities of answered documents as `declared` says. `names` are what numbers stand for."""

    declared: Declaration
    answers: Answers
    names: Sequence[str] = ()
    scheme: bio.Scheme | None = None

    def value(self, document: Document | None, record: Record | None = None) -> Any:
        """Return the value of the field of entities. A document that is None has no words."""
        entities, sentences = self.declared.entities, document.sentences if document else ()
        if entities.listing == "tags":
            rows = [tags.written(each, self.answers, self.scheme, self.names) for each in sentences]
            return rows if entities.restart_by_sentence else [tag for row in rows for tag in row]
        return value_of(self.entities(document, record or {}) if document else [], entities, len(sentences))

    def entities(self, document: Document, record: Record) -> list[tuple[Entry, Record]]:
        """Return each entity that the layout can hold, with its fields."""
        declared, entities = self.declared, self.declared.entities
        words = words_in(document, declared)
        ruler = Ruler(words.words, Counting(**declared.counting), words.gap, words.starts)
        counted = document if isinstance(words.words, str) else document.by_token()
        spans, scores = counted.entities(), counted.scores() if entities.score else {}
        held = spans if holds_pieces(entities) else continuous(spans)
        self.answers.dropped += len(spans) - len(held)
        written = []
        for number, span in enumerate(held, 1):
            part = ruler.part_of(span.start)
            pieces = ruler.write(span.pieces, part if entities.part or entities.restart_by_sentence else None)
            entry = Entry(span.type, pieces, words_at(words.words, span.pieces), part, scores.get(span))
            try:
                written.append((entry, fields_of(entry, entities, number, self.names, self._tokens(entry, record))))
            except ValueError as error:
                raise Problem(document.sentences[0].path, document.sentences[0].line(), str(error)) from None
        return written

    def _tokens(self, entry: Entry, record: Record) -> Record:
        """Prodigy also gives an entity's first and last token, among the tokens of its record."""
        entities, tokens = self.declared.entities, record.get("tokens")
        if not entities.first_token or not entities.last_token or not isinstance(tokens, list):
            return {}
        starts = [get(token, "start") for token in tokens]
        if set(map(type, starts)) != {int}:
            return {}
        start, end = entry.pieces[0][0], entry.pieces[-1][1]
        return {
            entities.first_token: bisect_left(starts, start + 1) - 1,
            entities.last_token: bisect_left(starts, end) - 1,
        }


def filled_records(file: RecordFile, answers: Answers) -> Iterator[tuple[Record, Record]]:
    """Yield each record, and a copy with the predicted entities in which no label of the file's own is left."""
    declared = file.complete_declaration()
    field = str(declared.entities.field)
    if file.has_numbered_labels and not file.names:
        raise Problem(file.source.name, None, f"{field} takes numbers. Name them in order with `tag_names=...`.")
    labels = Labels(declared, answers, file.names if file.has_numbered_labels else (), file.scheme)
    beside = [path for path in file.survey.lists if is_named("predicted", path) and not is_named("relations", path)]
    for item, asked in file.documents():
        record = item.record
        value = labels.value(answers.take_document(asked) if asked else None, record)
        for path in file.other_labels(record):
            record = with_field(record, path, emptied(get(record, path)))
        # A reader takes such a field for the prediction, so it must not stay empty.
        for path in [field, *([] if declared.entities.under else beside)]:
            record = with_field(record, path, value)
        yield item.record, record


def new_records(declared: Declaration, asked: Corpus, answers: Answers, names: Sequence[str] = ()) -> list[Record]:
    """Return the records, or the rows, that answer a test set in this layout."""
    labels, field = Labels(declared, answers, names), str(declared.entities.field)
    types = answers.task.labels if answers.task else ()
    are_rows, records = declared.entities.listing == "rows", []
    for document in (part for whole in asked.documents() for part in _by_record(whole, declared)):
        answered = answers.take_document(document.sentences)
        own = _document_fields(document, declared, types)
        if are_rows:
            rows = (fields | own for _, fields in labels.entities(answered, {}))
            records += [{path: row.get(path, "") for path in declared.entities.fields} for row in rows]
        else:
            records.append(_record(declared, own | {field: labels.value(answered)}, len(document.sentences)))
    # A document without a word was never predicted, but a scorer may insist on its record.
    for name, position in () if are_rows else asked.layout.passed_over.items():
        own = {str(declared.id): _written_id(name, declared), **dict.fromkeys(declared.texts, "")}
        records.insert(position, _record(declared, own | {field: labels.value(None)}, 0))
    return records


def _by_record(document: Document, declared: Declaration) -> list[Document]:
    """Where the sentences of a document were records with ids of their own, they are so again."""
    first, last = document.sentences[0], document.sentences[-1]
    if first.id == last.id or declared.entities.listing == "by sentence":
        return [document]
    return [Document([sentence]) for sentence in document.sentences]


def _document_fields(document: Document, declared: Declaration, types: Collection[str]) -> Record:
    """Return the id, the words, and those other fields of the test set that the layout has and that hold no label."""
    first = document.sentences[0]
    copied = {path: get(dict(first.extra), path) for path in declared.fields}
    copied = {path: value for path, value in copied.items() if value is not None}
    own = {path: value for path, value in copied.items() if not label_fields({path: value}, (), types, False)}
    if declared.id:
        if document.id is None:
            message = f"has no ids, but the upload needs them for {declared.id}."
            raise Problem(first.path, None, f"{message} Set `id` under [layouts.test] in the task file.")
        own[declared.id] = _written_id(document.id, declared)
    return own | _words(words_in(document, declared), declared, document.sentences)


def _written_id(name: str, declared: Declaration) -> str | int:
    return (
        int(name) if declared.id_is_number and is_whole_number(name) and name.isdecimal() else name + declared.id_suffix
    )


def _words(words: Sample, declared: Declaration, sentences: Sequence[Sentence]) -> Record:
    if declared.tokens and (declared.entities.listing == "by sentence" or declared.entities.restart_by_sentence):
        return {declared.tokens: [list(words.words[a:b]) for a, b in pairwise([*words.starts, len(words.words)])]}
    if declared.tokens:
        return {declared.tokens: list(words.words)}
    text = words.words if isinstance(words.words, str) else sentences[0].text or " ".join(words.words)
    return dict(zip(declared.texts, text.split(PART_BREAK) if len(declared.texts) > 1 else [text], strict=False))


def _record(declared: Declaration, values: Record, sentences: int) -> Record:
    order = dict.fromkeys([*declared.fields, *filter(None, (declared.id, *declared.words, declared.entities.field))])
    constants = declared.constants
    if declared.entities.listing == "by sentence":  # an empty list, such as that of relations, is one for each sentence
        constants = {path: [[]] * sentences if value == [] else value for path, value in constants.items()}
    values = constants | values
    if declared.container == "table":
        return {path: values.get(path, "") for path in order}
    return nested({path: values[path] for path in order if path in values})
