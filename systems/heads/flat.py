"""Ordinary flat NER."""

from collections.abc import Callable, Sequence
from typing import ClassVar

import torch
from torch import Tensor, nn

from scorer import Sentence, Span
from scorer.spans import outermost
from systems.heads.head import Found, Head, HeadSpec
from systems.heads.settings import TagSettings
from systems.heads.tags import BEGIN, found_spans, independent_chain, likely_spans, tag_counts, tag_tensor


class FlatHead(Head):
    """One softmax over O and each main type's B and I, for the outermost entities."""

    Settings: ClassVar[type[TagSettings]] = TagSettings
    takes_neighbours = True

    def __init__(self, spec: HeadSpec, types: Sequence[str] = ()) -> None:
        super().__init__(spec)
        self.types = types or spec.task.types
        self.main = {kind: index for index, kind in enumerate(self.types)}
        self.output = nn.Linear(spec.width, 1 + 2 * len(self.types))
        # Set by a kNN store: takes the real words' vectors and the model's probabilities, returns the mixed ones.
        self.mix: Callable[[Tensor, Tensor], Tensor] | None = None

    def expressible(self, sentence: Sentence) -> list[Span]:
        """The outermost entities. Of two over the same words, the one that the file lists first."""
        main = sorted((span for span in sentence.spans if span.type in self.main), key=lambda span: -span.length)
        return outermost(main, across_types=True)

    def classes(self, gold: Sequence[Sentence], mask: Tensor) -> Tensor:
        """(batch, words): 0 for O, then B and I of each type in turn."""
        tag, kind = tag_tensor([self.expressible(sentence) for sentence in gold], self.main, mask).max(2)
        return (2 * kind + tag) * (tag > 0)

    def start_at_prior(self, train: Sequence[Sentence]) -> None:
        words = sum(len(sentence.tokens) for sentence in train)
        inside = tag_counts((span for s in train for span in self.expressible(s)), self.main, words)[
            :, BEGIN:
        ].flatten()
        counts = torch.cat([(words - inside.sum()).clamp(min=0.5).view(1), inside])
        self.output.bias.data = (counts / counts.sum()).log()

    def loss(self, words: Tensor, mask: Tensor, gold: Sequence[Sentence]) -> Tensor:
        weights = torch.cat([words.new_ones(1), self.class_weights[: len(self.types)].repeat_interleave(2)])
        logits, classes = self.output(words).flatten(0, 1), self.classes(gold, mask).flatten()
        return (nn.functional.cross_entropy(logits, classes, weights, reduction="none") * mask.flatten()).sum()

    def decode(self, words: Tensor, mask: Tensor) -> list[Found]:
        chances = self.output(words).softmax(2)
        if self.mix:
            chances[mask] = self.mix(words[mask], chances[mask])
        return self.decode_chances(chances, mask)

    def decode_chances(self, chances: Tensor, mask: Tensor) -> list[Found]:
        """`chances` is (batch, words, classes)."""
        if self.spec.settings.decoding == "spans":
            weights = chances.clamp(min=1e-30).log()  # neighbours may rule out every well-formed reading
            return likely_spans(weights[..., :1], weights[..., 1::2], weights[..., 2::2], mask, self.types)
        chosen = nn.functional.one_hot(chances.argmax(2), chances.size(2))
        chain = independent_chain(chances[..., 1::2], chances[..., 2::2], mask)
        return found_spans(chosen[..., 1::2] + 2 * chosen[..., 2::2], chain, mask, self.types)
