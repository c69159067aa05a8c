"""The nested head of NAMAA's released checkpoint."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from scorer import Sentence
from systems.heads.head import Found, Head, HeadSpec
from systems.heads.tags import (
    BEGIN,
    INSIDE,
    found_spans,
    independent_chain,
    likely_spans,
    tag_counts,
    tag_tensor,
    well_formed_chain,
)


class SigmoidHead(Head):
    """This head has an independent B and I output for each type, and no output for O."""

    takes_unknown_types = True

    def __init__(self, spec: HeadSpec) -> None:
        super().__init__(spec)
        self.output = nn.Linear(spec.width, len(self.labels) * 2)

    def logits(self, words: Tensor) -> Tensor:
        """Return the logits (batch, words, types, 2)."""
        return self.output(words).unflatten(2, (-1, 2))

    def start_at_prior(self, train: Sequence[Sentence]) -> None:
        words = sum(len(sentence.tokens) for sentence in train)
        counts = tag_counts((span for sentence in train for span in sentence.spans), self.index, words)
        self.output.bias.data = (counts[:, BEGIN:] / counts.sum(1, keepdim=True)).logit().flatten()

    def loss(self, words: Tensor, mask: Tensor, gold: Sequence[Sentence]) -> Tensor:
        tags = tag_tensor([sentence.spans for sentence in gold], self.index, mask)
        targets = torch.stack([tags == BEGIN, tags == INSIDE], dim=3).float()
        losses = nn.functional.binary_cross_entropy_with_logits(self.logits(words), targets, reduction="none")
        return (losses.sum(3) * mask.unsqueeze(2) * self.type_weights(gold).unsqueeze(1)).sum()

    def decode(self, words: Tensor, mask: Tensor) -> list[Found]:
        logits = self.logits(words)
        if self.spec.settings.decoding == "spans":
            begin, inside = logits.unbind(3)
            return likely_spans(well_formed_chain(begin, inside, mask), mask, self.labels)
        best, likelier = logits.max(3)
        probabilities = logits.sigmoid()
        # B and I exclude each other, so where they claim more than certainty together they share it.
        probabilities = probabilities / probabilities.sum(3, keepdim=True).clamp(min=1)
        chain = independent_chain(probabilities[..., 0], probabilities[..., 1], mask)
        return found_spans((likelier + BEGIN) * (best > 0), chain, mask, self.labels)
