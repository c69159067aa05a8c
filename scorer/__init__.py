"""Annotations, and all that can be said of them without a model."""

from scorer import analysis, merge
from scorer.alignment import align
from scorer.corpus import Corpus, Document, Layout, Sentence
from scorer.formats.like import write_like
from scorer.formats.reader import read
from scorer.formats.writer import write
from scorer.metric.counts import Counts
from scorer.metric.definition import Metric
from scorer.metric.scoring import Score, score
from scorer.problem import Problem
from scorer.relation import Relation
from scorer.spans import Span
from scorer.task import Task, load_task

__all__ = [
    "Corpus",
    "Counts",
    "Document",
    "Layout",
    "Metric",
    "Problem",
    "Relation",
    "Score",
    "Sentence",
    "Span",
    "Task",
    "align",
    "analysis",
    "load_task",
    "merge",
    "read",
    "score",
    "write",
    "write_like",
]
