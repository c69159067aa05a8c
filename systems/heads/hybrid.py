"""Two heads on one encoder. They err differently, so their mean gains most of what a vote of two encoders would."""

from collections.abc import Sequence

from torch import Tensor

from scorer import Sentence
from scorer.spans import any_overlap, outermost, reading_order, strongest_first
from systems.heads.crf import CrfHead
from systems.heads.globalpointer import GlobalPointerHead
from systems.heads.head import CANDIDATE_FLOOR, Found, Head, HeadSpec
from systems.heads.settings import HybridPlugInSettings


class HybridHead(Head):
    """This head trains a CRF and a GlobalPointer on the same word vectors, and averages their probabilities."""

    Settings = HybridPlugInSettings
    takes_unknown_types = True

    def __init__(self, spec: HeadSpec) -> None:
        super().__init__(spec)
        self.crf, self.pointer = CrfHead(spec), GlobalPointerHead(spec)

    def start_at_prior(self, train: Sequence[Sentence]) -> None:
        self.crf.start_at_prior(train)
        self.pointer.start_at_prior(train)

    def weigh_classes(self, train: Sequence[Sentence]) -> None:
        super().weigh_classes(train)
        self.crf.weigh_classes(train)
        self.pointer.weigh_classes(train)

    def loss(self, words: Tensor, mask: Tensor, gold: Sequence[Sentence]) -> Tensor:
        return self.crf.loss(words, mask, gold) + self.pointer.loss(words, mask, gold)

    def decode(self, words: Tensor, mask: Tensor) -> list[Found]:
        return list(map(_mean, self.crf.decode(words, mask), self.pointer.decode(words, mask)))


def _mean(one: Found, other: Found) -> Found:
    """Average the two heads' probabilities, and choose the spans whose mean is above a half."""
    sums = one.scores | {span: one.scores.get(span, 0) + score for span, score in other.scores.items()}
    scores = {span: total / 2 for span, total in sums.items() if total >= 2 * CANDIDATE_FLOOR}
    likely = sorted((span for span, probability in scores.items() if probability > 0.5), key=reading_order)
    return Found(outermost(strongest_first(likely, scores)) if any_overlap(likely) else likely, scores)
