"""An endless sentence is tagged in overlapping stretches, so that memory does not grow with it."""

from collections.abc import Iterator
from typing import NamedTuple

from scorer import Sentence, Span
from systems.heads.head import Found

STRETCH_WORDS = 2048
MARGIN_WORDS = 128


class Stretch(NamedTuple):
    """The `tokens` of a sentence from `offset` on. It answers for the spans that start in `own`."""

    sentence: int
    tokens: tuple[str, ...]
    offset: int
    own: range

    def add(self, part: Found, whole: Found) -> None:
        def moved(span: Span) -> Span:
            return Span(span.type, span.start + self.offset, span.end + self.offset) if self.offset else span

        whole.spans.extend(moved(span) for span in part.spans if span.start + self.offset in self.own)
        whole.scores.update((moved(s), score) for s, score in part.scores.items() if s.start + self.offset in self.own)


def stretches_of(index: int, sentence: Sentence, longest_entity: int) -> Iterator[Stretch]:
    margin = MARGIN_WORDS + longest_entity
    for start in range(0, len(sentence.tokens), STRETCH_WORDS):
        offset, end = max(0, start - margin), start + STRETCH_WORDS
        yield Stretch(index, sentence.tokens[offset : end + margin], offset, range(start, end))
