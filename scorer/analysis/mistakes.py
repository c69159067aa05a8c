"""Pairing one sentence's false positives with its false negatives, so that each is in exactly one class."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from scorer.spans import Span, Stray, reading_order

CLASSES = WRONG_TYPE, WRONG_BOUNDARY, BOTH, MISSED, SPURIOUS = (
    "wrong_type",
    "wrong_boundary",
    "both",
    "missed",
    "spurious",
)
FINE_CLASSES = "wrong_tag", "no_prediction", "missing_subtype", "missing_parent", "ordinal_cardinal", "other"


def class_name(kind: str) -> str:
    """Return a class of errors as a table shows it. JSON has the key itself."""
    return "wrong type and boundary" if kind == BOTH else kind.replace("_", " ")


class Mistake(NamedTuple):
    """A false negative (`gold`), a false positive (`predicted`), or one of each that overlap."""

    kind: str
    gold: Span | None
    predicted: Span | None


def mistakes(predicted: Collection[Span], gold: Collection[Span], subtypes: Collection[str] = ()) -> list[Mistake]:
    """Return one sentence's mistakes. A subtype pairs only with a subtype.

    Pairs form in the order wrong type, wrong boundary, both. Within a class, the greater overlap pairs first.
    """
    false_positives, false_negatives = set(predicted).difference(gold), set(gold).difference(predicted)
    missing_at = defaultdict(list)
    for span in false_negatives:
        for position in range(span.start, span.end):
            missing_at[position, span.type in subtypes].append(span)
    pairs = {
        (theirs, ours)
        for ours in false_positives
        for position in range(ours.start, ours.end)
        for theirs in missing_at.get((position, ours.type in subtypes), ())
    }
    found = []
    for theirs, ours in sorted(pairs, key=lambda pair: (CLASSES.index(_class_of(*pair)), -_overlap(*pair), pair)):
        if theirs in false_negatives and ours in false_positives:
            false_negatives.remove(theirs)
            false_positives.remove(ours)
            found.append(Mistake(_class_of(theirs, ours), theirs, ours))
    found += [Mistake(MISSED, span, None) for span in sorted(false_negatives, key=reading_order)]
    return found + [Mistake(SPURIOUS, None, span) for span in sorted(false_positives, key=reading_order)]


def fine_class(gold: Span, paired: Span | None, predicted: Sequence[Span], subtypes: Collection[str]) -> str:
    """Return a false negative's class in the Wojood-Fine paper, or `other` for an error of boundaries."""
    if paired and _class_of(gold, paired) == WRONG_TYPE:
        return "ordinal_cardinal" if {gold.type, paired.type} == {"ORDINAL", "CARDINAL"} else "wrong_tag"
    same_words = {span.type in subtypes for span in predicted if span.pieces == gold.pieces}
    if gold.type in subtypes and same_words:
        return "missing_subtype"
    if same_words == {True}:
        return "missing_parent"
    return "other" if any(_overlap(gold, span) > 0 for span in predicted) else "no_prediction"


def _class_of(gold: Span, predicted: Span) -> str:
    if gold.pieces == predicted.pieces and not isinstance(predicted, Stray):
        return WRONG_TYPE
    return WRONG_BOUNDARY if gold.type == predicted.type else BOTH


def _overlap(one: Span, other: Span) -> float:
    """Return the intersection over union of two spans, which is not positive if they are apart."""
    shared = min(one.end, other.end) - max(one.start, other.start)
    return shared / (max(one.end, other.end) - min(one.start, other.start))
