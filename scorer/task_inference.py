"""What a new project needs to know, learnt from the organisers' files."""

import logging
import random
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import combinations, groupby, islice
from operator import itemgetter
from typing import Literal

import msgspec
import tomlkit
from tomlkit.items import Array

from scorer.corpus import Corpus, Layout, Sentence
from scorer.formats.levels import depth_of
from scorer.problem import Problem
from scorer.task import AUTO, Task, auto_task, built_in_tasks, pair_task_of, task_for

log = logging.getLogger(__name__)
SAMPLE_TOKENS = 50_000
ENGLISH = frozenset({"the", "of", "and", "to", "that", "with", "this", "you", "from", "it", "is", "by", "he", "his"})
# Letters of Persian, Urdu and Kurdish that Arabic does not use.
NOT_ARABIC = frozenset("پچژگکیےہںۆێ")
# With no documents, this many sentences in a row stay together: neighbours share their names.
RUN_SENTENCES = 20

# What each key of a task file means, in the order in which it is written.
COMMENTS = {
    "name": "",
    "types": "",
    "subtypes": "",
    "relations": "The relations between the entities. Remove the key if the organisers ask for entities alone.",
    "given": 'What the test set gives: its "entities", or also the "pairs" whose labels are asked for.',
    "negative": "The label that earns nothing. If the test set has no such pairs, add test_has_negatives = false.",
    "levels": "How deep entities nest. With 1, every answer is flat.",
    "nesting": '"all" counts a type nested in itself; "outer" does not.',
    "match": "",
    "official": "",
    "token_column": "Where the organisers' files have the tokens and the tags.",
    "tag_columns": "",
    "gold_column": "",
    "predicted_column": "",
    "tag_names": "The tags that the numbers from 0 stand for.",
    "scheme": "How tags are written into a test file that has none.",
    "spelling": "",
    "inner_first": "",
    "domains": "The test set's files.",
    "form": 'What is uploaded: "test" is the test file filled in, "tags" its tags alone, "brat" .ann files.',
    "file_marker": "",
    "file_name": "",
    "per_domain": "",
    "zip": "",
    "layouts": "Where the files keep their ids, texts and labels, and how their offsets count.",
}
ALWAYS_WRITTEN = "name", "types", "nesting", "form"
RELATIONS_FORM = "A task of relations: each line of the upload is an id, a tab and a label."
HINT = 'If the organisers ask for it: file_name = "predictions.txt", per_domain = true, zip = false.'
METRIC_HINT = 'The score is micro-F1. For another metric, end this file with [metric] and keys like average = "macro".'


def infer_task(labelled: Sequence[Corpus], test: Corpus | None = None, name: str = "task") -> Task:
    """The task of these training and dev sets. Of the labels that `test` may have, only given ones count."""
    for corpus in labelled:
        corpus.require_entities("training or dev data")
    if labelled[0].kind == "relations":
        return _named_pair_task(labelled, name)
    sentences = [sentence for corpus in labelled for sentence in corpus]
    types, layout = _outer_first(sentences), labelled[0].layout
    for task in built_in_tasks().values():
        if task.form == "columns" and task.fits(types) and (test or labelled[0]).layout.columns == task.labels:
            return task
    by_type = (
        layout.form == "columns" and set(layout.columns) == set(types) and len(types) > 2 and not layout.tag_columns
    )
    # Organisers who give offsets count every span of an upload, also one that lies within another of its type.
    declared = layout.declaration
    has_offsets = bool(declared and declared.entities.listing != "tags" and (not declared.tokens or layout.tag_columns))
    relations = sorted({label for corpus in labelled for label in corpus.relation_labels})
    given = _given_by(test) if relations and test else None
    if given and test:
        types += sorted(test.types.difference(types))
    return Task(
        name,
        layout.columns if by_type else tuple(types),
        relations=tuple(relations),
        given=given,
        domains=tuple(test.domains) if test and len(test.domains) > 1 else (),
        form="columns" if by_type else "brat" if layout.family == "brat" else "test",
        file_marker="",
        levels=_levels(sentences, layout),
        nesting="all" if has_offsets or any(sentence.inner for sentence in sentences) else "outer",
        token_column=layout.token_column,
        tag_columns=() if layout.declaration else layout.tag_columns,
        tag_names=layout.tag_names,
        scheme=layout.scheme,
        spelling=layout.spelling,
        inner_first=layout.inner_first,
    )


def _named_pair_task(labelled: Sequence[Corpus], name: str) -> Task:
    task = pair_task_of(labelled)
    if not task.negative:
        log.warning("No label is taken as negative, so each earns points. If one is negative, give `negative=...`.")
    return msgspec.structs.replace(task, name=name) if task.name == AUTO else task


def _given_by(test: Corpus) -> Literal["entities", "pairs"] | None:
    """A test set that has the labels of its relations is gold, and shows nothing of what the real one gives."""
    if test.relation_labels:
        return None
    if test.has_bare_pairs:
        return "pairs"
    return "entities" if test.types else None


def training_task(labelled: Sequence[Corpus], stated: Task | None) -> Task:
    """Return the stated task, unless it is of another kind than the data. Then the data gives the task."""
    if labelled[0].kind == "relations":
        return pair_task_of(labelled, stated)
    return stated if stated and not stated.of_relations else auto_task_of(labelled)


def answer_task(answers: Sequence[Corpus], stated: Task | None) -> Task:
    """Return the task in whose form these answers are written: the stated one if it has their labels."""
    if answers[0].kind == "relations":
        return pair_task_of(answers, stated)
    return task_for({kind for corpus in answers for kind in corpus.types}, stated)


def auto_task_of(labelled: Sequence[Corpus], more_types: Iterable[str] = ()) -> Task:
    """`auto`, with what the data shows of how to answer. It is scored by the usual rules."""
    sentences, layout = [sentence for corpus in labelled for sentence in corpus], labelled[0].layout
    return msgspec.structs.replace(
        auto_task({*more_types, *(kind for corpus in labelled for kind in corpus.types)}),
        levels=_levels(sentences, layout),
        scheme=layout.scheme,
        spelling=layout.spelling,
        inner_first=layout.inner_first,
    )


def _levels(sentences: Sequence[Sentence], layout: Layout) -> int:
    return max(len(layout.columns) if layout.form == "levels" else 1, *map(depth_of, sentences))


def _outer_first(sentences: Sequence[Sentence]) -> list[str]:
    """By name, but a type that the files put inside another over the same words comes after it."""
    outer, inner, extent = Counter[str](), Counter[str](), itemgetter(1, 2)
    for sentence in sentences:
        for _, same in groupby(sorted(sentence.spans, key=extent), extent):
            for first, second in combinations(same, 2):
                outer[first.type] += 1
                inner[second.type] += 1
    types = {span.type for sentence in sentences for span in sentence.view("all")}
    return sorted(types, key=lambda kind: (inner[kind] / max(inner[kind] + outer[kind], 1), kind))


def task_toml(task: Task) -> str:
    """Return a short task file, with only what differs from the defaults."""
    usual, document = Task(task.name, task.types), tomlkit.document()
    always = ("name", "types") if task.of_relations else ALWAYS_WRITTEN
    values = {key: getattr(task, key) for key in (*COMMENTS, *Task.__struct_fields__)}
    written = {
        key: msgspec.to_builtins(value)
        for key, value in values.items()
        if key in always or value != getattr(usual, key)
    }
    tables = {key: written.pop(key) for key, value in list(written.items()) if isinstance(value, dict)}
    for key, value in written.items():
        _comment(document, RELATIONS_FORM if key == "form" and task.of_relations else COMMENTS.get(key, ""))
        item = tomlkit.item(value)
        if isinstance(item, Array) and len(item.as_string()) > 100:
            item.multiline(True)
        document[key] = item
    if not task.file_name and not task.per_domain and task.zip:
        document.add(tomlkit.comment(HINT))
    if task.metric == usual.metric:
        document.add(tomlkit.comment(METRIC_HINT))
    for key, table in tables.items():
        _comment(document, COMMENTS.get(key, ""))
        document[key] = table
    return tomlkit.dumps(document)


def _comment(document: tomlkit.TOMLDocument, text: str) -> None:
    if text:
        document.add(tomlkit.nl()).add(tomlkit.comment(text))


def language_of(sentences: Iterable[Sentence]) -> str:
    """For choosing an encoder: "arabic", "english", or else a script, such as "latin", "cjk" or "arabic-script".

    It is "mixed" where no script has most of the letters.
    """
    tokens = Counter(islice((token for sentence in sentences for token in sentence.tokens), SAMPLE_TOKENS))
    letters, scripts = Counter[str](), Counter[str]()
    for token, count in tokens.items():
        for letter in filter(str.isalpha, token):
            letters[letter] += count
    for letter, count in letters.items():
        scripts[unicodedata.name(letter, "unknown").split()[0].lower()] += count
    script, count = max(scripts.items(), key=lambda item: item[1], default=("", 0))
    if 3 * count <= 2 * scripts.total():
        return "mixed"
    if script == "arabic" and 50 * sum(letters[letter] for letter in NOT_ARABIC) > count:
        return "arabic-script"
    is_english = 20 * sum(count for token, count in tokens.items() if token.lower() in ENGLISH) > tokens.total()
    return "english" if script == "latin" and is_english else script


def set_aside(corpus: Corpus, share: float = 0.1, seed: int = 1) -> tuple[Corpus, Corpus]:
    """A training and a dev set, each in the corpus's order and with entities. No document, or unit, is in both."""
    units = corpus.units()
    if corpus.kind == "entities" and not corpus.has_documents and len(units) == len(corpus):
        run = max(1, min(RUN_SENTENCES, int(len(corpus) * share / 5)))
        units = [list(range(start, min(start + run, len(corpus)))) for start in range(0, len(corpus), run)]
    random.Random(seed).shuffle(units)
    labelled = [unit for unit in units if any(corpus[at].types for at in unit)]
    if len(labelled) < 2:
        raise Problem(
            corpus.path, None, f"has too few sentences or documents with {corpus.kind} to spare any. Give `dev=...`."
        )
    wanted = share * len(corpus)
    kept = max(labelled, key=len)
    first = next((unit for unit in labelled if unit is not kept and len(unit) <= 1.5 * wanted), None)
    dev = set(first or min((unit for unit in labelled if unit is not kept), key=len))
    for unit in units:
        if unit is not kept and len(dev) + len(unit) / 2 <= wanted:
            dev.update(unit)
    train, held = ([s for at, s in enumerate(corpus) if (at in dev) == side] for side in (False, True))
    return replace(corpus, sentences=train, repairs=()), replace(corpus, sentences=held, repairs=())
