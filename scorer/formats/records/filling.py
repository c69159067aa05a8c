"""Answers as records: filled into a file's own, or made anew in a declared layout."""

from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise

import msgspec
from msgspec.structs import replace

from scorer.corpus import Corpus, Document, Sentence
from scorer.declaration import Declaration, Entities
from scorer.formats import jsonl
from scorer.formats.answers import Answers
from scorer.formats.counting import PART_BREAK, Sample
from scorer.formats.harmless import tell_emptied
from scorer.formats.records.documents import words_in
from scorer.formats.records.fields import Record, get, is_whole_number, nested, with_field
from scorer.formats.records.labels import Labels
from scorer.formats.records.other_labels import label_fields, with_emptied
from scorer.formats.records.presets import is_named
from scorer.formats.records.record import RecordFile
from scorer.problem import Problem
from scorer.relation import UNLABELLED


def filled_records(file: RecordFile, answers: Answers) -> Iterator[tuple[Record, Record]]:
    """Yield each record, and a copy with the prediction in which no label of the file's own is left.

    Entities that the task gives stay as they are.
    """
    declared = file.complete_declaration()
    entities, relations = declared.entities, declared.relations
    if file.has_numbered_labels and not file.names:
        message = f"{entities.field} takes numbers. Name them in order with `tag_names=...`."
        raise Problem(file.source.name, None, message)
    names = file.names if file.has_numbered_labels else ()
    keeps_entities = answers.task and answers.task.given and relations and not entities.under
    written = replace(declared, entities=Entities()) if keeps_entities else declared
    # A reader takes such a field for the prediction, so it must not stay empty.
    beside = [path for path in file.survey.lists if is_named("predicted", path) and not entities.under]
    doubtful: set[str] = set()
    for item, asked in file.documents():
        record = item.record
        answer = answers.take_document(asked) if asked else None
        values = Labels(written, answers, answer, Document(asked), record, names, file.scheme).values()
        if answer and file.is_own:
            values |= _own_relations(answer, answers)
        for path in beside:
            own = relations.field if is_named("relations", path) else entities.field
            if own in values:
                values[path] = values[str(own)]
        labels = file.other_labels(record)
        others = [path for path in file.doubtful_fields(record) if path not in labels and path not in values]
        doubtful.update(others)
        record = with_emptied(record, labels + others)
        for path, value in values.items():
            record = with_field(record, path, value)
        yield item.record, record
    tell_emptied(file.source.name, doubtful)


def _own_relations(answer: Document, answers: Answers) -> Record:
    """A record of our own JSON Lines is one sentence."""
    sentence = answer.sentences[0]
    answers.relations_written += sum(relation.label != UNLABELLED for relation in sentence.relations)
    return {"relations": msgspec.to_builtins(jsonl.relation_records(sentence))} if sentence.relations else {}


def new_records(declared: Declaration, asked: Corpus, answers: Answers, names: Sequence[str] = ()) -> list[Record]:
    """Return the records, or the rows, that answer a test set in this layout."""
    types = (*answers.task.labels, *answers.task.relations) if answers.task else ()
    records = []
    for document in (part for whole in asked.documents() for part in _by_record(whole, declared)):
        labels = Labels(declared, answers, answers.take_document(document.sentences), document, names=names)
        own = _document_fields(document, declared, types)
        if declared.by_rows:
            rows = (fields | own for _, fields in (labels.relations if declared.relations else labels.entities))
            records += [{path: row.get(path, "") for path in declared.row_fields} for row in rows]
        else:
            records.append(_record(declared, own | labels.values(), len(document.sentences)))
    # A document without a word was never predicted, but a scorer may insist on its record.
    for name, position in () if declared.by_rows else asked.layout.passed_over.items():
        own = {str(declared.id): _written_id(name, declared), **dict.fromkeys(declared.texts, "")}
        records.insert(position, _record(declared, own | Labels(declared, answers, None).values(), 0))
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
    own = declared.id, *declared.words, declared.entities.field, declared.relations.field
    order = dict.fromkeys([*declared.fields, *filter(None, own)])
    constants = declared.constants
    if declared.entities.listing == "by sentence":  # an empty list, such as that of relations, is one for each sentence
        constants = {path: [[]] * sentences if value == [] else value for path, value in constants.items()}
    values = constants | values
    if declared.container == "table":
        return {path: values.get(path, "") for path in order}
    return nested({path: values[path] for path in order if path in values})
