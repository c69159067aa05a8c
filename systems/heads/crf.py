"""A linear-chain CRF per type, all computed at once. The tests compare loss, gradients and paths with pytorch-crf."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from scorer import Sentence
from systems.heads.head import Found, HeadSpec
from systems.heads.scan import WORDS, joined, log_product, product, relative_log_product, relative_max_product, scan
from systems.heads.softmax import SoftmaxHead
from systems.heads.tags import BEGIN, INSIDE, OUTSIDE, Chain, found_spans, tag_tensor

# Finite, so that gradients stay finite; its exponential is exactly 0 in float32.
IMPOSSIBLE = -10_000.0


class Transitions(nn.Module):
    """One type's transition scores, which are named and initialised as in pytorch-crf."""

    def __init__(self) -> None:
        super().__init__()
        self.start_transitions = nn.Parameter(torch.empty(3).uniform_(-0.1, 0.1))
        self.end_transitions = nn.Parameter(torch.empty(3).uniform_(-0.1, 0.1))
        self.transitions = nn.Parameter(torch.empty(3, 3).uniform_(-0.1, 0.1))


class CrfHead(SoftmaxHead):
    """This head has three emission scores and a linear-chain CRF for each type."""

    takes_unknown_types = True

    def __init__(self, spec: HeadSpec) -> None:
        super().__init__(spec)
        self.crfs = nn.ModuleList(Transitions() for _ in self.labels)

    def potentials(self) -> tuple[Tensor, Tensor, Tensor]:
        """Return the start (types, 3), transition (types, from, to) and end (types, 3) scores. No entity opens at I."""
        start, transitions, end = (
            torch.stack([getattr(crf, name) for crf in self.crfs])
            for name in ("start_transitions", "transitions", "end_transitions")
        )
        start[:, INSIDE] = IMPOSSIBLE
        transitions[:, OUTSIDE, INSIDE] = IMPOSSIBLE
        return start, transitions, end

    def steps(self, words: Tensor, mask: Tensor) -> Tensor:
        """Return each tag's score after each tag, as (from, to, words, batch, types). A path's score is their sum.

        The first word's scores are the same after every tag. Padding can only be O, and scores 0.
        """
        start, transitions, end = (part.movedim(0, -1).contiguous()[..., None, None, :] for part in self.potentials())
        emissions = self.logits(words).permute(3, 1, 0, 2).contiguous()  # (3, words, batch, types)
        real = mask.T.contiguous().unsqueeze(2)  # (words, batch, 1)
        follows, is_followed = pad(real[1:], (0, 0, 0, 0, 1, 0)), pad(real[1:], (0, 0, 0, 0, 0, 1))
        padding = pad(emissions.new_full((2, 1, 1, 1), IMPOSSIBLE), (0, 0, 0, 0, 0, 0, 1, 0))
        emissions = torch.where(real, emissions + start * ~follows + end * ~is_followed, padding)
        return emissions + transitions * follows

    def losses(self, words: Tensor, mask: Tensor, gold: Sequence[Sentence]) -> Tensor:
        """Return the negative log-likelihood (batch, types) of each sentence's tags of each type."""
        steps = self.steps(words, mask)
        tags = tag_tensor([sentence.spans for sentence in gold], self.index, mask).transpose(0, 1)
        moves = 3 * pad(tags[:-1], (0, 0, 0, 0, 1, 0)) + tags  # (words, batch, types)
        gold_score = steps.flatten(0, 1).gather(0, moves.unsqueeze(0)).sum((0, 1))
        return joined(steps, log_product)[OUTSIDE].logsumexp(0) - gold_score

    def loss(self, words: Tensor, mask: Tensor, gold: Sequence[Sentence]) -> Tensor:
        return (self.losses(words, mask, gold) * self.type_weights(gold)).sum()

    def decode(self, words: Tensor, mask: Tensor) -> list[Found]:
        steps = self.steps(words, mask)
        return found_spans(viterbi(steps), posterior(steps), mask, self.labels)


def viterbi(steps: Tensor) -> Tensor:
    """Return the best paths (batch, words, types). A tie goes to the lower tag, from the last word backwards."""
    first, later = steps[:1, :, :1], steps[:, :, 1:]
    best = scan(first, later, relative_max_product)[0]  # (3, words, batch, types)
    came_from = _best_tag(best[:, None, :-1] + later)  # (to, words - 1, batch, types)
    last = _best_tag(best[:, None, -1:])
    backwards = scan(last, came_from.flip(WORDS), lambda tags, origins: origins.gather(0, tags))
    return backwards[0].flip(WORDS).transpose(0, 1)


def _best_tag(scores: Tensor) -> Tensor:
    """Return `scores.argmax(0)`, which is many times slower on a CPU."""
    outside, begin, inside = scores
    return torch.where(inside > torch.maximum(outside, begin), INSIDE, (begin > outside).long())


def posterior(steps: Tensor) -> Chain:
    """Return the tags' Markov chain given the sentence. Its steps give every span's exact marginal probability."""
    backwards = steps[:, :, 1:].transpose(0, 1).flip(WORDS)
    # The log weight (1, 3, words, batch, types) of all that follows each tag, up to a constant.
    future = scan(torch.zeros_like(steps[:1, :, :1]), backwards, relative_log_product).flip(WORDS)
    moves = (steps + future).softmax(1)  # (from, to, words, batch, types)
    marginals = scan(moves[:1, :, :1], moves[:, :, 1:], product)[0]
    goes_on = pad(moves[:, INSIDE, 1:], (0, 0, 0, 0, 0, 1))
    return Chain(*(part.transpose(0, 1) for part in (marginals[BEGIN], goes_on[BEGIN], goes_on[INSIDE])))
