"""A pytorch-crf CRF per type, all computed at once. The tests hold loss, gradients and paths equal to the library's."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torchcrf import CRF

from scorer import Sentence
from systems.heads.head import Found, HeadSpec
from systems.heads.softmax import SoftmaxHead
from systems.heads.tags import BEGIN, INSIDE, OUTSIDE, Chain, found_spans, tag_tensor

# Finite, so that gradients stay finite; its exponential is exactly 0 in float32.
IMPOSSIBLE = -10_000.0


class CrfHead(SoftmaxHead):
    """This head has three emission scores and a linear-chain CRF for each type."""

    def __init__(self, spec: HeadSpec) -> None:
        super().__init__(spec)
        self.crfs = nn.ModuleList(CRF(3, batch_first=True) for _ in self.labels)

    def potentials(self) -> tuple[Tensor, Tensor, Tensor]:
        """Return the start (types, 3), transition (types, from, to) and end (types, 3) scores. No entity opens at I."""
        start, transitions, end = (
            torch.stack([getattr(crf, name) for crf in self.crfs])
            for name in ("start_transitions", "transitions", "end_transitions")
        )
        start[:, INSIDE] = IMPOSSIBLE
        transitions[:, OUTSIDE, INSIDE] = IMPOSSIBLE
        return start, transitions, end

    def loss(self, words: Tensor, mask: Tensor, gold: Sequence[Sentence]) -> Tensor:
        emissions = self.logits(words)  # (batch, words, types, 3)
        start, transitions, end = self.potentials()
        tags = tag_tensor([sentence.spans for sentence in gold], self.index, mask)
        tags = (nn.functional.one_hot(tags, 3) * mask[..., None, None]).to(emissions.dtype)
        last = tags[torch.arange(len(tags), device=tags.device), mask.sum(1) - 1]
        gold_score = (
            (tags[:, 0] * start + last * end).sum(2)
            + (tags * emissions).sum((1, 3))
            + (torch.einsum("bnti,bntj->btij", tags[:, :-1], tags[:, 1:]) * transitions).sum((2, 3))
        )
        steps = emissions.unbind(1)
        forward = start + steps[0]  # (batch, types, 3)
        for emission, real in zip(steps[1:], mask.unbind(1)[1:], strict=True):
            forward = torch.where(
                real[:, None, None], (forward.unsqueeze(3) + transitions).logsumexp(2) + emission, forward
            )
        return (((forward + end).logsumexp(2) - gold_score) * self.class_weights).sum()

    def decode(self, words: Tensor, mask: Tensor) -> list[Found]:
        # Tags lead and batch and types trail, so each step is a few operations on long contiguous rows.
        emissions = self.logits(words).permute(1, 3, 0, 2).contiguous()  # (words, 3, batch, types)
        start, transitions, end = (part.movedim(0, -1).unsqueeze(-2) for part in self.potentials())
        real = mask.T.unsqueeze(2)  # (words, batch, 1)
        paths = viterbi(emissions, real, start, transitions, end)
        return found_spans(paths, posterior(emissions, real, start, transitions, end), mask, self.labels)


def viterbi(emissions: Tensor, real: Tensor, start: Tensor, transitions: Tensor, end: Tensor) -> Tensor:
    """Return the best paths (batch, words, types).

    `start` and `end` are (3, 1, types), and `transitions` is (from, to, 1, types).
    """
    best = start + emissions[0]
    came_from = []
    for emission, is_real in zip(emissions[1:], real[1:], strict=True):
        scores, origin = (best.unsqueeze(1) + transitions).max(0)
        best = torch.where(is_real, scores + emission, best)
        came_from.append(origin)
    path = [(best + end).argmax(0)]
    for origin, is_real in zip(reversed(came_from), real[1:].flip(0), strict=True):
        path.append(torch.where(is_real, origin.gather(0, path[-1].unsqueeze(0)).squeeze(0), path[-1]))
    return torch.stack(path[::-1], dim=1)


def posterior(emissions: Tensor, real: Tensor, start: Tensor, transitions: Tensor, end: Tensor) -> Chain:
    """Return the tags' Markov chain given the sentence. Its steps give every span's exact marginal probability."""
    future = end.expand_as(emissions[0])  # (3, batch, types): the log weight of all that follows, up to a constant
    steps = []
    for emission, is_real in zip(emissions[1:].flip(0), real[1:].flip(0), strict=True):
        joint = transitions + (emission + future)  # (from, to, batch, types)
        total = joint.logsumexp(1)
        steps.append((joint - total.unsqueeze(1)).exp())
        future = torch.where(is_real, total - total.amax(0), future)
    steps.reverse()
    marginals = [(start + emissions[0] + future).softmax(0)]
    for step in steps:
        marginals.append((marginals[-1].unsqueeze(1) * step).sum(0))
    goes_on = torch.stack([*(step[:, INSIDE] for step in steps), torch.zeros_like(future)], dim=2)
    return Chain(torch.stack(marginals, dim=2)[BEGIN], goes_on[BEGIN], goes_on[INSIDE])
