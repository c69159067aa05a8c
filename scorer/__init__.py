"""Annotations, and all that can be said of them without a model."""

from scorer.corpus import Corpus, Layout, Sentence
from scorer.formats.reader import read
from scorer.formats.writer import write
from scorer.metric import Counts, Score, score
from scorer.problem import Problem
from scorer.spans import Span
from scorer.task import Task, load_task

__all__ = [
    "Corpus",
    "Counts",
    "Layout",
    "Problem",
    "Score",
    "Sentence",
    "Span",
    "Task",
    "load_task",
    "read",
    "score",
    "write",
]
