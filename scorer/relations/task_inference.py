"""A relation task and its dev set, from the organisers' files."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import msgspec

from scorer import task_inference
from scorer.corpus import Corpus
from scorer.relations.pair import negative_of
from scorer.task import AUTO, Task, built_in_tasks

log = logging.getLogger(__name__)


def task_of(corpora: Sequence[Corpus], stated: Task | None = None) -> Task:
    """Return the stated task if it is one of relations, or else a built-in task with these labels, or a new one."""
    if stated and stated.of_relations:
        return stated
    labels, negative = {label for corpus in corpora for label in corpus.types}, negative_of(*corpora)
    for task in built_in_tasks().values():
        if task.of_relations and labels and task.fits(labels) and negative in (None, task.negative):
            return task
    return Task(
        AUTO, tuple(sorted(labels)), form="labels", file_name="predictions.txt", file_marker="", negative=negative or ""
    )


def infer_task(labelled: Sequence[Corpus], test: Corpus | None = None, name: str = "task") -> Task:
    task = task_of([corpus.require_entities("training or dev data") for corpus in labelled])
    if not task.negative:
        log.warning("No label is taken as negative, so each earns points. If one is negative, give `negative=...`.")
    return msgspec.structs.replace(task, name=name) if task.name == AUTO else task


def set_aside(corpus: Corpus, task: Task) -> tuple[Corpus, Corpus]:
    """Dev stands for the test set, so it has no negative pairs where that has none."""
    train, dev = task_inference.set_aside(corpus, units=corpus.units())
    return train, replace(dev, sentences=[pair for pair in dev if task.asks(pair)])
