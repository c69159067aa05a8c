"""Recognising the negative label, which says that two mentions have no relation and earns nothing."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache

# Where nobody names the negative label, a label of one of these names is it. Capitals and punctuation do not count.
USUAL_NAMES = re.compile(r"no(rel|relations?|relationship)|(un|not|non)related|other|o|none|noneoftheabove|nota|na")
# These names often mean the same, but may also be real relations.
DOUBTFUL_NAMES = re.compile(r"(no|non|not)([\W_].*)?|neg|negative|false|nil|null|others|unknown|0|-1?|_", re.I)
# "None" and "no relation" in some other languages.
FOREIGN_NAMES = re.compile(
    r"(aucune?|keine?|ningun[ao]?|nessun[ao]?|nenhuma?|geen|sin|sans|sem|ohne|senza|нет|без|لا|بدون)([\W_].*)?"
    r"|[无無](关系|關係)?|其[他它]|なし|없음|관계_?없음",
    re.I,
)
# Labels such as Cause-Effect(e1,e2), per:title and /people/person/nationality.
STRUCTURED = re.compile(r"\w[(:./]\w")
MANY_LABELS = 5
# How pairs are spread over the labels is evidence only among this many.
MANY_PAIRS = 50


def is_negative(label: str, negative: str | None) -> bool:
    """`negative` is the stated negative label: "" if there is none, and None if nobody has said."""
    if negative is None:
        return _has_usual_name(label)
    return bool(label) and label == negative


def possible_negative(labels: Sequence[str]) -> str | None:
    """Return a label that may be the negative one, by its name or because it alone is built unlike the others."""
    for label in labels:
        if DOUBTFUL_NAMES.fullmatch(label) or FOREIGN_NAMES.fullmatch(label):
            return label
    bare = [label for label in labels if not STRUCTURED.search(label)]
    return bare[0] if len(bare) == 1 and len(labels) >= MANY_LABELS else None


def used_like_a_negative(uses: Mapping[str, Counter[tuple[str | None, str | None]]]) -> str | None:
    """Return a label that is used as a negative one is, given how often each label joins each two entity types.

    Most pairs of a text are unrelated, and unrelated mentions are of any types, while a relation suits only a few.
    """
    ranked = sorted(uses, key=lambda label: -uses[label].total())
    if len(ranked) < 2 or (total := sum(own.total() for own in uses.values())) < MANY_PAIRS:
        return None
    first, second = (uses[label].total() for label in ranked[:2])
    widest, next_widest = sorted(uses, key=lambda label: -len(uses[label]))[:2]
    combinations = set().union(*uses.values())
    found = None
    if len(uses[widest]) >= max(4, 0.9 * len(combinations), 2 * len(uses[next_widest])):
        found = widest
    elif 2 * first >= total and first >= 3 * second:
        found = ranked[0]
    return None if found is None or STRUCTURED.search(found) else found


def look_alike(stated: str, labels: Sequence[str]) -> str | None:
    """Return the label that was probably meant by a stated negative label which is not among `labels`."""
    respelled = [label for label in labels if _letters(label) == _letters(stated)]
    usual = [label for label in labels if _has_usual_name(label)]
    return next(iter(respelled + usual), None) or possible_negative(labels)


@lru_cache(maxsize=4096)
def _has_usual_name(label: str) -> bool:
    return bool(USUAL_NAMES.fullmatch(_letters(label)))


def _letters(label: str) -> str:
    return re.sub(r"[\W_]", "", label).casefold()
