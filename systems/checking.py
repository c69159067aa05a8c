"""Checking what a system has predicted, before it can reach a score or a file."""

import math
import operator
from collections.abc import Collection, Iterable, Mapping
from itertools import chain
from typing import Any

from scorer import Problem, Sentence, Span, Task
from scorer.problem import choices
from scorer.relations.pair import Pair, is_negative
from scorer.spans import Discontinuous, span_of


class WrongAnswer(Exception):
    """Says what is wrong with a prediction. Whoever knows the sentence turns it into a `Problem`."""

    def at(self, sentence: Sentence, method: str) -> Problem:
        message = f"the system predicted {self} Correct its `{method}`."
        return Problem(sentence.path or None, sentence.line(), message)


def checked_answer(question: Sentence, answer: Any, task: Task) -> Sentence:
    """Return the question with the answer's spans or label, in plain Python numbers."""
    try:
        if isinstance(question, Pair):
            return _checked_pair(question, answer, task)
        return question.with_spans(*checked_spans(answer.view("all"), answer.scores, len(question.tokens), task.labels))
    except WrongAnswer as wrong:
        raise wrong.at(question, "predict") from None


def checked_spans(
    spans: Iterable[Span], scores: Mapping[Span, Any], words: int, types: Collection[str]
) -> tuple[list[Span], dict[Span, float]]:
    """Return the spans and the probabilities of a sentence that is `words` long, or raise `WrongAnswer`."""
    spans = list(spans)
    if _need_no_change(spans, scores, words, types):
        return spans, dict(scores)
    return (
        [_checked_span(span, words, types) for span in spans],
        {_checked_span(span, words, types): _checked_probability(score, span) for span, score in scores.items()},
    )


def _need_no_change(spans: list[Span], scores: Mapping[Span, Any], words: int, types: Collection[str]) -> bool:
    """This is only quicker than checking and converting each span, and true of all that the built-in heads find."""
    for span in chain(spans, scores):
        if type(span) is not Span:
            return False
        kind, start, end = span
        if not (type(start) is type(end) is int and 0 <= start < end <= words and kind in types):
            return False
    return all(type(score) is float and 0 <= score <= 1 for score in scores.values())


def _checked_span(span: Span, words: int, types: Collection[str]) -> Span:
    if not isinstance(span, Span):
        raise WrongAnswer(f"{span!r}, which is not a scorer.Span.")
    if span.type not in types:
        raise WrongAnswer(f"{span}, of a type that the task lacks. {choices(str(span.type), types)}")
    if isinstance(span, Discontinuous):
        return span_of(span.type, [_checked_edges(span, start, end, words) for start, end in span.pieces])
    return Span(span.type, *_checked_edges(span, span.start, span.end, words))


def _checked_edges(span: Span, start: Any, end: Any, words: int) -> tuple[int, int]:
    try:
        start, end = operator.index(start), operator.index(end)
    except TypeError:
        raise WrongAnswer(f"{span}, whose start and end are not whole numbers.") from None
    if start == end:
        raise WrongAnswer(f"{span}, which is empty. A span's end is the position after its last token.")
    if start > end:
        raise WrongAnswer(f"{span}, which ends before it starts.")
    if start < 0 or end > words:
        raise WrongAnswer(f"{span}, which is not within the sentence's {words} tokens.")
    return start, end


def _checked_probability(value: Any, of: Span | str) -> float:
    try:
        if math.isfinite(value):
            return float(value)
    except (TypeError, ValueError):
        pass
    raise WrongAnswer(f"{of} with the probability {value!r}, which is not a finite number.")


def _checked_pair(question: Pair, answer: Pair, task: Task) -> Pair:
    known = task.labels
    for label in (answer.label, *answer.probabilities):
        if not isinstance(label, str) or not (label in known or is_negative(label, task.negative)):
            raise WrongAnswer(f"the label {label!r}, which the task lacks. {choices(str(label), known)}")
    probabilities = {label: _checked_probability(value, label) for label, value in answer.probabilities.items()}
    return question.with_label(answer.label, probabilities)
