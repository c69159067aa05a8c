"""The `[layouts]` of a new task: how train is written, where the test set differs, and what an upload looks like."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from pathlib import PurePath

from msgspec.structs import replace

from scorer.corpus import Corpus
from scorer.declaration import NO_RELATIONS, Declaration, Role
from scorer.formats import bio
from scorer.formats.counting import least_faults, settled
from scorer.formats.file import File
from scorer.formats.reader import Reader
from scorer.formats.records.fields import get
from scorer.formats.records.hook import python_layout
from scorer.formats.records.inference.shapes import holds_relations, is_constant
from scorer.formats.records.presets import is_named
from scorer.formats.records.record import RecordFile
from scorer.formats.sources import is_zip
from scorer.problem import Problem
from scorer.task import Task

log = logging.getLogger(__name__)
# An example's offsets are evidence only if they fit the texts of its ids this well. They may be made up.
REAL_OFFSETS = 0.5


def layouts_of(labelled: Sequence[Corpus], test: Corpus | None = None, hook: bool = False) -> dict[Role, Declaration]:
    """Return the layouts that these files show. Files with a row per token, and our own JSON Lines, need none."""
    declared = [corpus.layout.declaration for corpus in labelled if corpus.layout.declaration]
    asked = test.layout.declaration if test else None
    layouts: dict[Role, Declaration] = {}
    if train := labelled[0].layout.declaration:
        # Only dev may have the emoji or the line end that shows how those count.
        train = replace(train, **{key: value for each in reversed(declared) for key, value in each.counting.items()})
        # Only dev may have a relation to go by.
        related = (corpus.layout.declaration for corpus in labelled if corpus.relation_labels)
        if not labelled[0].relation_labels and (model := next(related, None)):
            train = replace(train, entities=model.entities, relations=model.relations)
        is_own = (train.tokens, train.entities.field, train.entities.type) == ("tokens", "spans", "type")
        if not is_own and (train.container != "brat" or train.counting):
            layouts["train"] = replace(train, fields=())
    if train and asked and asked.container != "brat" and (asked.words, asked.id) != (train.words, train.id):
        layouts["test"] = Declaration(id=asked.id, text=asked.text, tokens=asked.tokens)
    if hook:
        suffix = next((each.suffix for each in (train, asked) if each and each.suffix), ".txt")
        layouts["upload"] = replace(
            python_layout(["text"] if train and not train.tokens else ["tokens"]), suffix=suffix
        )
    elif train and train.container != "brat" and _cannot_be_filled(labelled[0], test):
        layouts["upload"] = replace(train, fields=train.fields if train.by_rows else ())
    return layouts if any(corpus.relation_labels for corpus in labelled) else _without_relations(layouts)


def _without_relations(layouts: dict[Role, Declaration]) -> dict[Role, Declaration]:
    return {role: replace(declared, relations=NO_RELATIONS) for role, declared in layouts.items()}


def _cannot_be_filled(train: Corpus, test: Corpus | None) -> bool:
    declared = train.layout.declaration
    if declared and (not declared.words or declared.by_rows):
        return True
    needs_records = declared and (not declared.tokens or train.relation_labels)
    return bool(needs_records and test and test.layout.family != train.layout.family)


def with_example(task: Task, example: Reader, test: Corpus | None) -> Task:
    """Return the task whose upload is like this one. A type that only the example has joins it.

    If the example has no place for relations, the task asks for entities alone.
    """
    file = next(iter(example.files()))
    if task.relations and not _has_relations(file, example):
        log.info("%s has no relations, so the task asks for entities alone and passes relations over.", example.path)
        task = replace(task, relations=(), given=None, layouts=_without_relations(task.layouts))
    if isinstance(file, RecordFile):
        upload = _upload_like(file, task, test)
        is_typed = upload.entities.type or upload.entities.listing == "tags"
        types = file.types - {bio.UNTYPED} if is_typed else set()
        task = replace(task, form="test", layouts=task.layouts | {"upload": upload})
        if file.scheme and file.scheme != bio.Scheme():
            task = replace(task, scheme=file.scheme.name, spelling=file.scheme.spelling)
    else:
        corpus = example.corpus()
        types, task = corpus.types, _with_form_of(corpus, task, test)
    if new := sorted(types.difference(task.labels)):
        log.info("These types are only in %s, and join the task: %s.", example.path, ", ".join(new))
    if is_zip(example.path) and len(example.sources) == 1:
        task = replace(task, file_name=PurePath(example.sources[0].name).name)
    return replace(task, types=(*task.types, *new))


def _has_relations(file: File, example: Reader) -> bool:
    if isinstance(file, RecordFile) and not file.is_own:
        declared = file.declared.relations
        is_empty_field = (
            file.opening and declared.field != file.declared.entities.field and declared.field in file.survey.lists
        )
        return bool(declared.listing == "rows" or is_empty_field or (file.opening and file.inference.listed_relations))
    return bool(example.corpus().relation_labels)


def _with_form_of(example: Corpus, task: Task, test: Corpus | None) -> Task:
    layout = example.layout
    if task.of_relations or (example.has_words and (not test or test.layout.family == layout.family)):
        return task
    task = replace(task, layouts={role: each for role, each in task.layouts.items() if role != "upload"})
    if layout.family == "brat":
        return replace(task, form="brat")
    task = replace(task, scheme=layout.scheme, spelling=layout.spelling)
    return replace(task, form="tags" if not example.has_words else "flat" if layout.form == "flat" else "stacked")


def _upload_like(file: RecordFile, task: Task, test: Corpus | None) -> Declaration:
    if not file.opening and not file.declared.row_fields:
        raise Problem(file.source.name, None, "has no record to go by. Give an example with at least one.")
    declared, train = file.declared, task.layouts.get("train", Declaration())
    if not task.relations:
        declared = replace(declared, relations=NO_RELATIONS)
    if file.lists_entities and not declared.entities.is_complete:  # the example predicts nothing
        if not train.entities.field:
            raise Problem(file.source.name, None, "has no entity to go by. Give an example with at least one.")
        declared = replace(declared, entities=replace(train.entities, field=declared.entities.field))
    if declared.entities.listing != "tags":
        declared = replace(declared, **_counting(file, train))
    if declared.by_rows:
        return replace(declared, fields=declared.row_fields)
    return _with_other_fields(declared, file, test)


def _counting(file: RecordFile, train: Declaration) -> dict[str, object]:
    """An upload counts as train does, unless its quotes, or the texts of its ids, show another way."""
    entities = file.declared.entities
    if entities.length or entities.listing == "characters":
        return train.counting | {"ends": "exclusive"}
    usual = {"ends": "exclusive"} | (train.counting or file.inference.usual_counting)
    with suppress(Problem):
        samples = file.samples(file.texts)
        if samples and least_faults(samples) <= REAL_OFFSETS:
            return usual | settled(file.source.name, samples, {}, usual)
    entries = [entry for item in file.items() for entry in file.entries(item) or () if entry.quote]
    longer = [len(str(entry.quote)) - (entry.pieces[-1][1] - entry.pieces[0][0]) for entry in entries]
    for ends, extra in (("exclusive", 0), ("inclusive", 1)):
        if not train.tokens and longer.count(extra) > 0.8 * len(longer):
            return usual | {"ends": ends}
    return usual


def _with_other_fields(declared: Declaration, file: RecordFile, test: Corpus | None) -> Declaration:
    """A further field is copied from the test set, or keeps its one value. Relations that are not asked stay empty."""
    own = declared.id, *declared.words, declared.entities.field, declared.relations.field
    given = dict(test[0].extra) if test else {}
    fields, lacking = [], []
    constants: dict[str, object] = {}
    for path, values in file.survey.columns.items():
        if path not in own and get(given, path) is None:
            if isinstance(values[0], list) and (is_named("relations", path) or holds_relations(path, values[0])):
                constants[path] = []
            elif is_constant(values):
                constants[path] = values[0]
            else:
                lacking.append(path)
        if path not in lacking or declared.container == "table":
            fields.append(path)
    if lacking:
        log.warning("%s also has %s, which the upload will not fill in.", file.source.name, " and ".join(lacking))
    return replace(declared, fields=tuple(fields), constants=constants)
