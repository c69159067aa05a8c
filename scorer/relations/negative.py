"""Recognising the negative label, which says that two mentions have no relation and earns nothing."""

import re
from collections.abc import Sequence
from functools import lru_cache

# Where nobody names the negative label, a label of one of these names is it. Capitals and punctuation do not count.
USUAL_NAMES = re.compile(r"no(rel|relations?|relationship)|(un|not|non)related|other|o|none|noneoftheabove|nota|na")
# These names often mean the same, but may also be real relations.
DOUBTFUL_NAMES = re.compile(r"(no|non|not)([\W_].*)?|neg|negative|false|nil|null|others|unknown|0|-1?|_", re.I)
# Labels such as Cause-Effect(e1,e2), per:title and /people/person/nationality.
STRUCTURED = re.compile(r"\w[(:./]\w")
MANY_LABELS = 5


def is_negative(label: str, negative: str | None) -> bool:
    """`negative` is the stated negative label: "" if there is none, and None if nobody has said."""
    if negative is None:
        return _has_usual_name(label)
    return bool(label) and label == negative


def possible_negative(labels: Sequence[str]) -> str | None:
    """Return a label that may be the negative one, by its name or because it alone is built unlike the others."""
    for label in labels:
        if DOUBTFUL_NAMES.fullmatch(label):
            return label
    bare = [label for label in labels if not STRUCTURED.search(label)]
    return bare[0] if len(bare) == 1 and len(labels) >= MANY_LABELS else None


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
