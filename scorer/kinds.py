"""The two kinds of task, and the steps in which they differ. Reading, scoring and lineage are the same for both."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from scorer import task_inference
from scorer.analysis import errors, inspection
from scorer.corpus import Corpus
from scorer.merge import tuned, vote
from scorer.merge.aim import Tuning
from scorer.relations import errors as relation_errors
from scorer.relations import inspection as relation_inspection
from scorer.relations import submission as relation_submission
from scorer.relations import task_inference as relation_task_inference
from scorer.relations import tuning as relation_tuning
from scorer.relations import vote as relation_vote
from scorer.result import Result
from scorer.task import Task, task_for
from scorer.upload import submission, validation

TaskOf = Callable[[Sequence[Corpus], Task | None], Task]


@dataclass(frozen=True)
class Kind:
    """`training_task` and `answer_task` take the data and the stated task, which may be of the other kind."""

    infer_task: Callable[[Sequence[Corpus], Corpus | None, str], Task]
    training_task: TaskOf
    answer_task: TaskOf
    set_aside: Callable[[Corpus, Task], tuple[Corpus, Corpus]]
    inspect: Callable[..., Result]
    analyse_errors: Callable[..., errors.ErrorAnalysis]
    vote: Callable[..., Corpus]
    tune: Callable[..., Tuning[Any]]
    validate: Callable[..., validation.Verdict]
    submission: Callable[..., submission.Submission]


def _tune_spans(members: Mapping[str, Corpus], gold: Corpus, task: Task | None, **options: Any) -> Tuning[Any]:
    from scorer.merge.tuning import tune  # NumPy would slow every other command

    return tune(members, gold, task, **options)


ENTITIES = Kind(
    task_inference.infer_task,
    lambda corpora, stated: stated if stated and not stated.of_relations else task_inference.auto_task_of(corpora),
    lambda corpora, stated: task_for({kind for corpus in corpora for kind in corpus.types}, stated),
    lambda corpus, task: task_inference.set_aside(corpus),
    inspection.inspect,
    errors.analyse_errors,
    vote.vote,
    _tune_spans,
    validation.validate,
    submission.submission,
)
RELATIONS = Kind(
    relation_task_inference.infer_task,
    relation_task_inference.task_of,
    relation_task_inference.task_of,
    relation_task_inference.set_aside,
    relation_inspection.inspect,
    relation_errors.analyse_errors,
    relation_vote.vote,
    relation_tuning.tune,
    relation_submission.validate,
    relation_submission.submission,
)
AnyMerge = tuned.Merge | relation_tuning.Merge
AnyMember = tuned.Member | relation_tuning.Member


def kind_of(thing: Corpus | Task | None) -> Kind:
    return RELATIONS if thing is not None and thing.kind == "relations" else ENTITIES


def merge_class(table: Mapping[str, Any]) -> type[AnyMerge]:
    """Of a merge file with these keys."""
    return relation_tuning.Merge if "negative_factor" in table else tuned.Merge
