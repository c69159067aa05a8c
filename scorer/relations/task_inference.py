"""The task that files of pairs belong to."""

import logging
from collections.abc import Sequence

import msgspec

from scorer.corpus import Corpus
from scorer.relations.pair import negative_of
from scorer.task import AUTO, Task, pair_tasks

log = logging.getLogger(__name__)


def task_of(corpora: Sequence[Corpus], stated: Task | None = None) -> Task:
    """Return the stated task if it is one of relations, or else a built-in task with these labels, or a new one."""
    if stated and stated.of_relations:
        return stated
    labels, negative = {label for corpus in corpora for label in corpus.types}, negative_of(*corpora)
    for task in pair_tasks():
        if labels and task.fits(labels) and negative in (None, task.negative):
            return task
    return Task(
        AUTO, tuple(sorted(labels)), form="labels", file_name="predictions.txt", file_marker="", negative=negative or ""
    )


def named_task_of(labelled: Sequence[Corpus], name: str) -> Task:
    task = task_of(labelled)
    if not task.negative:
        log.warning("No label is taken as negative, so each earns points. If one is negative, give `negative=...`.")
    return msgspec.structs.replace(task, name=name) if task.name == AUTO else task
