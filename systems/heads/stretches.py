"""An endless sentence is tagged in overlapping stretches, so that memory does not grow with it."""

from collections.abc import Iterator
from typing import NamedTuple

from scorer import Sentence, Span
from scorer.spans import shifted
from systems.heads.head import Found

STRETCH_WORDS = 2048
MARGIN_WORDS = 128


class Stretch(NamedTuple):
    """A stretch has a sentence's `tokens` from `offset` on, and answers for the spans that start in `own`."""

    sentence: int
    tokens: tuple[str, ...]
    offset: int
    own: range

    def add(self, part: Found, whole: Found) -> None:
        """Add what was found in this stretch to what was found in the whole sentence."""
        if not self.offset and len(self.tokens) <= len(self.own):  # the stretch is the whole sentence
            whole.spans.extend(part.spans)
            whole.scores.update(part.scores)
            return
        for span in part.spans:
            if span.start + self.offset in self.own:
                whole.spans.append(self._in_sentence(span))
        for span, score in part.scores.items():
            if span.start + self.offset in self.own:
                whole.scores[self._in_sentence(span)] = score

    def _in_sentence(self, span: Span) -> Span:
        return shifted(span, self.offset) if self.offset else span


def stretches_of(index: int, sentence: Sentence, longest_entity: int) -> Iterator[Stretch]:
    margin = MARGIN_WORDS + longest_entity
    for start in range(0, len(sentence.tokens), STRETCH_WORDS):
        offset, end = max(0, start - margin), start + STRETCH_WORDS
        yield Stretch(index, sentence.tokens[offset : end + margin], offset, range(start, end))
