"""The organisers' baseline."""

from collections.abc import Sequence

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


class SoftmaxHead(Head):
    """This head has a three-way softmax over O, B and I for each type."""

    takes_unknown_types = True

    def __init__(self, spec: HeadSpec) -> None:
        super().__init__(spec)
        self.output = nn.Linear(spec.width, len(self.labels) * 3)

    def logits(self, words: Tensor) -> Tensor:
        """Return the logits (batch, words, types, 3)."""
        return self.output(words).unflatten(2, (-1, 3))

    def start_at_prior(self, train: Sequence[Sentence]) -> None:
        words = sum(len(sentence.tokens) for sentence in train)
        counts = tag_counts((span for sentence in train for span in sentence.spans), self.index, words)
        self.output.bias.data = (counts / counts.sum(1, keepdim=True)).log().flatten()

    def loss(self, words: Tensor, mask: Tensor, gold: Sequence[Sentence]) -> Tensor:
        tags = tag_tensor([sentence.spans for sentence in gold], self.index, mask)
        likelihood = self.logits(words).log_softmax(3).gather(3, tags.unsqueeze(3)).squeeze(3)
        return -(likelihood * mask.unsqueeze(2) * self.type_weights(gold).unsqueeze(1)).sum()

    def decode(self, words: Tensor, mask: Tensor) -> list[Found]:
        logits = self.logits(words)
        if self.spec.settings.decoding == "spans":
            outside, begin, inside = logits.unbind(3)
            return likely_spans(well_formed_chain(begin - outside, inside - outside, mask), mask, self.labels)
        probabilities = logits.softmax(3)
        chain = independent_chain(probabilities[..., BEGIN], probabilities[..., INSIDE], mask)
        return found_spans(probabilities.argmax(3), chain, mask, self.labels)
