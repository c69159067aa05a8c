"""Two heads on one encoder. They err differently, so their mean gains most of what a vote of two encoders would."""

from collections.abc import Sequence

from torch import Tensor

from scorer import Sentence
from scorer.spans import outermost, strongest_first
from systems.heads.crf import CrfHead
from systems.heads.globalpointer import GlobalPointerHead
from systems.heads.head import CANDIDATE_FLOOR, Found, Head, HeadSpec
from systems.heads.settings import HybridSettings


class HybridHead(Head):
    """`crf` and `globalpointer` on one encoder, and the mean of their probabilities."""

    Settings = HybridSettings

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
    means = {span: (one.scores.get(span, 0) + other.scores.get(span, 0)) / 2 for span in one.scores | other.scores}
    scores = {span: chance for span, chance in means.items() if chance >= CANDIDATE_FLOOR}
    return Found(outermost(strongest_first([span for span in scores if scores[span] > 0.5], scores)), scores)
