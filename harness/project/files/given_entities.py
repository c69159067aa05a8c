"""Where a run of relations gets its entities: from a text whose task gives them, or from a prediction."""

import logging
from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from harness.project.files import predictions
from harness.project.files.workspace import Workspace, WrongCall, required, scores_beside
from harness.project.lineage import leaks
from harness.project.lineage.inputs import ANSWER, RELEASED_MODEL, RUN, behind, given_input, text_input
from harness.project.lineage.notes import describe
from scorer import Problem, Sentence, Task
from scorer.corpus import documents_of
from scorer.relations.candidates import Candidates
from systems.runs.manifest import Manifest
from systems.runs.step import Input

log = logging.getLogger(__name__)


class Entities(NamedTuple):
    """The sentences of the file `path` with their entities, and the step's `inputs` that stand for them.

    `name` is what a refresh command calls the file, where a prediction has two and either may be edited.
    """

    path: str
    sentences: list[Sentence]
    inputs: list[Input]
    name: str | None = None


def candidates_for(space: Workspace, manifest: Manifest) -> Candidates | None:
    """Return a run's candidates. What the test set gives may change in the project's task without retraining."""
    candidates = manifest.relations.candidates
    stated = space.task if space.named_task or space.config.task else None
    if not candidates or not stated or set(stated.relations) != set(candidates.task.relations):
        return candidates
    if candidates.are_given and stated.given != "pairs":
        message = "has learnt only related pairs, and the task no longer gives those. Train it again."
        raise Problem(None, None, f"this {manifest.system} run {message}")
    return msgspec.structs.replace(candidates, task=stated)


def entities_in(space: Workspace, source: str | None, candidates: Candidates) -> Entities:
    """Read the entities whose relations are asked for, and refuse at once what cannot be answered."""
    task = candidates.task
    if not source and not task.given:
        message = (
            "This task does not give the entities, so a run of relations needs a prediction of them as its input: "
            "`harness predict --run crf`, and then `harness predict crf --run packed`. `harness run` does both."
        )
        raise WrongCall(message)
    name = space.data(required(source or space.config.test, "the input", "test"))
    prediction = predictions.find(space, name, scores=True).require_current()
    is_predicted = any(run for role in (RUN, RELEASED_MODEL) for run in behind(prediction.step, role))
    found = _given(space, prediction.path, task) if task.given and not is_predicted else _predicted(space, prediction)
    task.require_kind(found.sentences[0], "a run that has learnt from documents")
    _require_entities(found, task, may_be_empty=is_predicted)
    if not is_predicted and not task.given:
        _require_no_test_gold(space, found)
    if candidates.are_given and not any(sentence.relations for sentence in found.sentences):
        message = 'has no pairs, though the task gives them. Give a file that does, or state given = "entities".'
        raise Problem(found.path, None, message)
    for document in documents_of(found.sentences):
        candidates.require_within_limit(document)
    return found


def _given(space: Workspace, path: str, task: Task) -> Entities:
    sentences = list(map(task.posed, space.reader(path, task=task)))
    text = text_input(space, path, sentences)
    return Entities(path, sentences, [text, given_input(text, sentences, task)])


def _predicted(space: Workspace, prediction: predictions.Prediction) -> Entities:
    """An edit of the answer beside the probabilities changes what the prediction's name means, so both are inputs."""
    found = Entities(prediction.path, list(prediction.corpus), [prediction.record])
    output = prediction.step.arguments.get("output") if prediction.step else None
    if not output or not space.same(scores_beside(output), prediction.path) or prediction.record.edited:
        return found
    answer = describe(space.path(output), output)
    if answer.step != prediction.step or answer.edited:
        return found
    inputs = [prediction.record, Input(ANSWER, output, answer.fingerprint)]
    return found._replace(inputs=inputs, name=prediction.record.path.removesuffix(".jsonl"))


def _require_entities(found: Entities, task: Task, may_be_empty: bool) -> None:
    """A run's own prediction may be empty. Any other file without entities is a slip."""
    types = _types_in(found.sentences)
    if not types and not may_be_empty:
        message = "has no entities to relate. Predict them with a run of entities, and give that prediction."
        raise Problem(found.path, None, message)
    if types and types.isdisjoint(task.labels):
        message = f"has none of the entity types of {task.name}, but such as {min(types)}. Give this task's data."
        raise Problem(found.path, None, message)


def _require_no_test_gold(space: Workspace, found: Entities) -> None:
    test = space.config.test
    if test and space.path(test).exists() and leaks.has_labels_of(found.sentences, space.labelled(test)):
        message = (
            "has the test set's gold entities, which this task does not give. Give a prediction of them or, "
            'for a score with gold entities, state given = "entities" in the task file.'
        )
        raise Problem(found.path, None, message)
    message = (
        "No run here predicted the entities of %s. If they are gold, a score is with gold entities, not end to end."
    )
    log.warning(message, found.path)


def _types_in(sentences: Iterable[Sentence]) -> set[str]:
    return {span.type for sentence in sentences for span in sentence.view("all")}
