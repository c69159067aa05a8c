"""The two kinds of task, and the steps in which they differ. Reading, scoring and lineage are the same for both."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from scorer import task_inference
from scorer.corpus import Corpus
from scorer.relations import submission as relation_submission
from scorer.relations import task_inference as relation_task_inference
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
    validate: Callable[..., validation.Verdict]
    submission: Callable[..., submission.Submission]


ENTITIES = Kind(
    task_inference.infer_task,
    lambda corpora, stated: stated if stated and not stated.of_relations else task_inference.auto_task_of(corpora),
    lambda corpora, stated: task_for({kind for corpus in corpora for kind in corpus.types}, stated),
    lambda corpus, task: task_inference.set_aside(corpus),
    validation.validate,
    submission.submission,
)
RELATIONS = Kind(
    relation_task_inference.infer_task,
    relation_task_inference.task_of,
    relation_task_inference.task_of,
    relation_task_inference.set_aside,
    relation_submission.validate,
    relation_submission.submission,
)


def kind_of(thing: Corpus | Task | None) -> Kind:
    return RELATIONS if thing is not None and thing.kind == "relations" else ENTITIES
