"""Untokenised text: a line is a sentence, and punctuation is split off as in Wojood."""

from collections.abc import Iterable, Iterator

import regex
from msgspec.structs import replace

from scorer.corpus import Sentence
from scorer.formats import limits
from scorer.formats.columns import too_long
from scorer.formats.sources import Source

# A word keeps its clitics and diacritics. Any other visible character stands alone, as in Wojood even inside a number.
TOKEN = regex.compile(r"[\p{L}\p{N}][\p{L}\p{N}\p{M}\u200c\u200d]*|(?![\s\p{Cf}\p{Cc}])\X")


def tokenise(text: str) -> Sentence:
    offsets = tuple(match.span() for match in TOKEN.finditer(text))
    return Sentence(tuple(text[start:end] for start, end in offsets), text=text, offsets=offsets)


def sentences(source: Source, lines: Iterable[str]) -> Iterator[Sentence]:
    for number, line in enumerate(lines, 1):
        sentence = tokenise(line)
        if len(sentence.tokens) > limits.SENTENCE_TOKENS:
            raise too_long(source, number)
        if sentence.tokens:
            yield replace(sentence, domain=source.domain, path=source.name, lines=(number,) * len(sentence.tokens))
