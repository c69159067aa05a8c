"""Ordinary flat NER."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from scorer import Sentence, Span
from scorer.spans import outermost
from systems.heads.head import Found, Head, HeadSpec
from systems.heads.tags import (
    BEGIN,
    found_spans,
    independent_chain,
    likely_spans,
    one_tag_chain,
    tag_counts,
    tag_tensor,
)


class FlatHead(Head):
    """This head finds the outermost entities, with one softmax over O and each main type's B and I."""

    takes_neighbours = True
    takes_unknown_types = True

    def __init__(self, spec: HeadSpec, types: Sequence[str] = ()) -> None:
        super().__init__(spec)
        self.types = types or spec.task.types
        self.main = {kind: index for index, kind in enumerate(self.types)}
        self.output = nn.Linear(spec.width, 1 + 2 * len(self.types))
        # A kNN store sets this. It takes the real words' vectors and probabilities, and returns mixed probabilities.
        self.mix: Callable[[Tensor, Tensor], Tensor] | None = None

    def expressible(self, sentence: Sentence) -> list[Span]:
        """Return the outermost entities. Of two over the same words, the one that the file lists first is kept."""
        main = [span for span in sentence.spans if span.type in self.main and span.type not in sentence.unknown]
        return outermost(sorted(main, key=lambda span: -span.length), across_types=True)

    def classes(self, gold: Sequence[Sentence], mask: Tensor) -> Tensor:
        """Return each word's gold class (batch, words): 0 for O, then B and I of each type in turn."""
        tag, kind = tag_tensor([self.expressible(sentence) for sentence in gold], self.main, mask).max(2)
        return (2 * kind + tag) * (tag > 0)

    def start_at_prior(self, train: Sequence[Sentence]) -> None:
        words = sum(len(sentence.tokens) for sentence in train)
        spans = (span for sentence in train for span in self.expressible(sentence))
        entity_tags = tag_counts(spans, self.main, words)[:, BEGIN:].flatten()
        outside = (words - entity_tags.sum()).clamp(min=0.5).view(1)
        counts = torch.cat([outside, entity_tags])
        self.output.bias.data = (counts / counts.sum()).log()

    def loss(self, words: Tensor, mask: Tensor, gold: Sequence[Sentence]) -> Tensor:
        weights = torch.cat([words.new_ones(1), self.class_weights[: len(self.types)].repeat_interleave(2)])
        logits, classes = self.output(words), self.classes(gold, mask)
        if any(sentence.unknown for sentence in gold):
            logits = self._with_unknown_as_outside(logits, gold)
        logits, classes = logits.flatten(0, 1), classes.flatten()
        return (nn.functional.cross_entropy(logits, classes, weights, reduction="none") * mask.flatten()).sum()

    def _with_unknown_as_outside(self, logits: Tensor, gold: Sequence[Sentence]) -> Tensor:
        """Return logits (batch, words, classes) in which O also has the probability of the unknown types' tags.

        A word outside the annotated entities may have any of those tags, so its loss is that of their sum.
        """
        unknown = self.type_weights(gold)[:, : len(self.types)].eq(0).repeat_interleave(2, dim=1).unsqueeze(1)
        outside, entities = logits[..., :1], logits[..., 1:]
        possible = torch.cat([outside, entities.masked_fill(~unknown, -torch.inf)], dim=2)
        return torch.cat([possible.logsumexp(2, keepdim=True), entities.masked_fill(unknown, -torch.inf)], dim=2)

    def decode(self, words: Tensor, mask: Tensor) -> list[Found]:
        probabilities = self.output(words).softmax(2)
        if self.mix:
            probabilities[mask] = self.mix(words[mask], probabilities[mask])
        return self.decode_probabilities(probabilities, mask)

    def decode_probabilities(self, probabilities: Tensor, mask: Tensor) -> list[Found]:
        """Return each sentence's spans, given the probabilities (batch, words, classes)."""
        if self.spec.settings.decoding == "spans":
            return likely_spans(one_tag_chain(probabilities, mask), mask, self.types)
        chosen = nn.functional.one_hot(probabilities.argmax(2), probabilities.size(2))
        chain = independent_chain(probabilities[..., 1::2], probabilities[..., 2::2], mask)
        return found_spans(chosen[..., 1::2] + 2 * chosen[..., 2::2], chain, mask, self.types)
