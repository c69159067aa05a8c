"""mucAI's head for types with subtypes."""

from collections.abc import Sequence
from dataclasses import replace

from torch import Tensor

from scorer import Sentence, Task
from systems.heads.flat import FlatHead
from systems.heads.head import Found, HeadSpec
from systems.heads.sigmoid import SigmoidHead


class JointHead(FlatHead):
    """This head adds sigmoid outputs for the subtypes to the flat head, which it equals where there are none."""

    takes_unknown_types = True

    def __init__(self, spec: HeadSpec) -> None:
        super().__init__(spec)
        subtypes = tuple(spec.task.parents)
        self.subtypes = SigmoidHead(replace(spec, task=Task("subtypes", subtypes))) if subtypes else None

    def start_at_prior(self, train: Sequence[Sentence]) -> None:
        super().start_at_prior(train)
        if self.subtypes:
            self.subtypes.start_at_prior(train)

    def weigh_classes(self, train: Sequence[Sentence]) -> None:
        super().weigh_classes(train)
        if self.subtypes:
            self.subtypes.weigh_classes(train)

    def loss(self, words: Tensor, mask: Tensor, gold: Sequence[Sentence]) -> Tensor:
        loss = super().loss(words, mask, gold)
        if self.subtypes:
            loss = loss + self.subtypes.loss(words, mask, gold)
        return loss

    def decode(self, words: Tensor, mask: Tensor) -> list[Found]:
        main = super().decode(words, mask)
        if not self.subtypes:
            return main
        both = zip(main, self.subtypes.decode(words, mask), strict=True)
        return [Found(types.spans + subtypes.spans, types.scores | subtypes.scores) for types, subtypes in both]
