"""What a system loads, and how it is asked. Nothing here imports torch."""

from collections.abc import Iterable, Iterator
from itertools import tee
from typing import Any, Protocol, cast

from scorer import Problem, Sentence, Task
from scorer.corpus import documents_of
from scorer.relations.candidates import Candidates
from scorer.relations.pair import Pair
from systems.checking import checked_answer


class Predictor(Protocol):
    def predict(self, sentences: Iterable[Sentence]) -> Iterable[Sentence]:
        """Yield the same sentences in the same order, each `with_spans`, or the same pairs, each `with_label`."""


class EncoderPredictor:
    """A predictor on an `Encoder`, whose precision and batch size can be fitted to the machine."""

    encoder: Any
    batch_subwords: int | None = None


class ParallelPredictor:
    """A predictor that can divide one text between the processes. It ignores the labels, and checks its own answers."""

    def predict(self, sentences: Iterable[Sentence], *, shared: bool = False) -> Iterator[Sentence]:
        raise NotImplementedError


def tagged(
    predictor: Predictor, sentences: Iterable[Sentence], task: Task, *, shared: bool = False
) -> Iterator[Sentence]:
    """Yield each sentence with all that the system finds in it, which `Task.answer` may narrow afterwards.

    A system never sees the input's labels, and cannot change its text. `shared` says that all processes are given the
    same text.
    """
    if isinstance(predictor, ParallelPredictor):
        yield from predictor.predict(sentences, shared=shared)
        return
    questions, given = tee(sentence.blind() for sentence in sentences)
    answers = iter(predictor.predict(given))
    for question in questions:
        answer = next(answers, None)
        if not isinstance(answer, Sentence) or not _has_same_text(answer, question):
            message = "the system skipped or changed this sentence. Correct its `predict`."
            raise Problem(question.path, question.line(), message)
        yield checked_answer(question, answer, task)
    next(answers, None)  # lets the system finish, and report what it has counted


def _has_same_text(answer: Sentence, question: Sentence) -> bool:
    """The first test is only quicker: `identity` reads a long text again for each of its many pairs."""
    if (answer.tokens, answer.question) == (question.tokens, question.question):
        return True
    return (answer.tokens, answer.identity) == (question.tokens, question.identity)


def related(predictor: Predictor, sentences: Iterable[Sentence], candidates: Candidates) -> Iterator[Sentence]:
    """Yield each sentence with its own entities, and with the relations that a system of pairs finds between them."""
    asked, documents = tee(documents_of(sentences))
    questions = (pair for document in asked for pair in candidates.questions(document))
    answers = cast(Iterator[Pair], tagged(predictor, questions, candidates.pair_task))
    for document in candidates.answered(documents, answers):
        yield from document.sentences
