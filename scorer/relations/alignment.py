"""Answers are matched to pairs by `triple_id`, whatever their order."""

from collections.abc import Sequence
from dataclasses import replace

from scorer.corpus import Corpus
from scorer.problem import Problem, quoted
from scorer.relations.files import unknown_label
from scorer.relations.pair import Pair, negative_of, pairs_of
from scorer.task import pair_tasks


def align(predictions: Sequence[Corpus], gold: Corpus, ignore_tokens: bool = False) -> list[Corpus]:
    """Return each prediction as the gold's pairs with the predicted labels, and then the gold."""
    aligned = [answers_to(gold, prediction, ignore_tokens) for prediction in predictions]
    negative_of(gold, *predictions)
    if labels := gold.types:
        task = next((task for task in pair_tasks() if task.fits(labels)), None)
        known, whose = (set(task.labels), task.name) if task else (labels, gold.path)
        for pair in (pair for one in predictions if one.path and not one.vetted for pair in pairs_of(one)):
            if pair.label not in known and not pair.is_negative:
                raise unknown_label(pair, str(pair.label), sorted(known), whose)
    return [*aligned, gold]


def answers_to(questions: Corpus, prediction: Corpus, ignore_tokens: bool = False) -> Corpus:
    asked, given = _by_id(questions), _by_id(prediction)
    for name, pair in given.items():
        if name not in asked:
            message = f"the id {quoted(name)} is not in {questions.path}. Is this a prediction of another file?"
            raise Problem(pair.path, pair.line(), message)
        if not pair.is_answered:
            raise Problem(pair.path, pair.line(), f"the id {quoted(name)} has no label. Give every pair one.")
        if pair.text and asked[name].text and not ignore_tokens and pair.identity != asked[name].identity:
            message = f"the id {quoted(name)} has another sentence or other mentions at {asked[name].place()}."
            raise Problem(pair.path, pair.line(), f"{message} Is this a prediction of another file?")
    if missing := [pair for name, pair in asked.items() if name not in given]:
        more = f", and {len(missing) - 1:,} more" if len(missing) > 1 else ""
        message = f"lacks the id {quoted(missing[0].triple_id)} of {missing[0].place()}{more}. Give every pair a label."
        raise Problem(prediction.path, None, message)
    return replace(prediction, sentences=[pair.answered_as(given[name]) for name, pair in asked.items()])


def _by_id(corpus: Corpus) -> dict[str, Pair]:
    """Index the pairs by id. The reader has checked each file, but an id may recur in another file of a folder."""
    found: dict[str, Pair] = {}
    for pair in pairs_of(corpus):
        if (first := found.setdefault(pair.triple_id, pair)) is not pair:
            message = f"the id {quoted(pair.triple_id)} is at {first.place()} too. Give each pair its own."
            raise Problem(pair.path, pair.line(), message)
    return found
