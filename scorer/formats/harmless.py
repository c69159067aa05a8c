"""What stays of a labelled test set when it is answered.

A label of a whole text, such as its topic, can have any name and any value. So only what is known to be none stays.
"""

import logging
import re
from collections.abc import Iterable

from scorer.formats.options import Options

log = logging.getLogger(__name__)
# The names of ids, words, positions and a text's origin.
HARMLESS = re.compile(
    r"((global|new)[ _.-]?)?((doc(ument)?|sent(ence)?|par|text|file|token|word|segment)[ _.-]?)?"
    r"(id|key|idx|index|no|num(ber)?|position|#|)|unnamed: \d+|uid|guid|uuid|pmid|tokens?|words?|form|title"
    r"|start|end|offsets?|head|feats|misc|lang(uage)?|source|url|date|domain|sub_corpus|split|dataset|version|licen[cs]e"
    r"|global\.columns",
    re.I,
)
# What may stand before such a name, as in `meta.source` and `hipe2022:language`.
PREFIX = re.compile(r"\A((meta(data)?|data|info)\.|\w+:)", re.I)


def is_harmless(name: str, options: Options) -> bool:
    """Whether a field, a column or a comment of this name holds no label, as its name or its task says."""
    kept = options.task.keep_fields if options.task else ()
    if any(name == each or name.startswith(f"{each}.") for each in kept):
        return True
    return bool(HARMLESS.fullmatch(PREFIX.sub("", name)))


def tell_emptied(path: str, names: Iterable[str]) -> None:
    if listed := ", ".join(sorted(names)):
        message = "%s is labelled, so these fields may be labels too, and are emptied in the answer: %s."
        log.info(f"{message} To keep one, list it in keep_fields in the task file.", path, listed)
