"""Where a prediction of relations loses its points."""

from collections.abc import Iterable

from scorer.alignment import align
from scorer.analysis.errors import NOTHING, ErrorAnalysis, RepeatedError
from scorer.analysis.mistakes import MISSED, SPURIOUS, WRONG_TYPE, mistakes
from scorer.corpus import Corpus, Nesting
from scorer.metric.counts import Counts
from scorer.metric.rules import Rules
from scorer.metric.scoring import score_aligned
from scorer.relations.mentions import CASES, placed
from scorer.relations.pair import Pair, pairs_of
from scorer.task import Task

PLAIN = "found once"


def analyse_errors(
    prediction: Corpus,
    gold: Corpus,
    train: Iterable[Corpus] = (),
    *,
    task: Task | None = None,
    top: int = 20,
    nesting: Nesting | None = None,
    ignore_tokens: bool = False,
) -> ErrorAnalysis:
    """Class the wrong labels. A pair is seen if its two mentions are a pair in `train`."""
    prediction, gold = align(prediction, gold.require_entities("gold"), ignore_tokens=ignore_tokens)
    scored = score_aligned(prediction, gold, Rules.of_exact_spans(task, nesting, ignore_tokens))
    seen = {_mentions(pair) for corpus in train for pair in pairs_of(corpus)}
    analysis = ErrorAnalysis(
        scored.overall,
        top,
        classes=dict.fromkeys((WRONG_TYPE, MISSED, SPURIOUS), Counts()),
        by_nesting={},
        by_length={},
        by_seen=dict.fromkeys(("seen", "unseen") if seen else (), Counts()),
        by_placing=dict.fromkeys((PLAIN, *CASES) if gold.has_words else (), Counts()),
        signature=scored.signature,
    )
    for ours, theirs in zip(pairs_of(prediction), pairs_of(gold), strict=True):
        predicted, true = ours.view("all"), theirs.view("all")
        counts = Counts.of(predicted, true)
        if predicted or true:
            analysis.confusion[true[0].type if true else NOTHING, predicted[0].type if predicted else NOTHING] += 1
        if theirs.text:
            analysis.by_placing[min(placed(theirs).cases, key=CASES[::-1].index, default=PLAIN)] += counts
        if seen:
            analysis.by_seen["seen" if _mentions(theirs) in seen else "unseen"] += counts
        for kind, *_ in mistakes(predicted, true):
            analysis.classes[kind] += counts
            text = " → ".join(_mentions(theirs)) if theirs.text else None
            error = RepeatedError(kind, theirs.label, text, ours.label, None, theirs.path, theirs.line())
            analysis.repeated.setdefault((theirs.label, ours.label, text), error).count += 1
    return analysis


def _mentions(pair: Pair) -> tuple[str, str]:
    return pair.subject.text, pair.object.text
