"""Recurrences over a sentence's words in logarithmic depth.

A loop over words sends a few small operations for each word, and a GPU waits for every one of them. Here each word is
a step, such as a matrix (from, to, words, batch, types). Neighbouring steps are joined in pairs, all at once, which
halves their number. Time and memory stay linear in the words. The tags lead, so that each operation runs on long rows.
"""

from collections.abc import Callable
from functools import reduce

import torch
from torch import Tensor

WORDS = -3

# Joins earlier steps, or states, with the steps that follow them. It must be associative.
Join = Callable[[Tensor, Tensor], Tensor]


def joined(steps: Tensor, join: Join) -> Tensor:
    """Return all the steps joined into one, without the dimension of words."""
    while (count := steps.size(WORDS)) > 1:
        pairs, odd_one = steps.split([count - 1, 1], WORDS) if count % 2 else (steps, None)
        steps = join(*pairs.unflatten(WORDS, (-1, 2)).unbind(WORDS))
        if odd_one is not None:
            steps = torch.cat([steps, odd_one], WORDS)
    return steps.squeeze(WORDS)


def scan(first: Tensor, steps: Tensor, join: Join) -> Tensor:
    """Return the state `first`, which has one word, followed by the state after each step."""
    count = steps.size(WORDS)
    if count <= 1:
        return torch.cat([first, join(first, steps)], WORDS) if count else first
    even = scan(first, join(steps[..., :-1:2, :, :], steps[..., 1::2, :, :]), join)
    states = first.new_empty(*first.shape[:WORDS], count + 1, *first.shape[WORDS + 1 :])
    states[..., ::2, :, :] = even
    states[..., 1::2, :, :] = join(even[..., : (count + 1) // 2, :, :], steps[..., ::2, :, :])
    return states


def product(left: Tensor, right: Tensor) -> Tensor:
    """Multiply matrices of probabilities. A state is a matrix of one row."""
    return (left.unsqueeze(2) * right).sum(1)


def log_product(left: Tensor, right: Tensor) -> Tensor:
    """Multiply matrices of log weights."""
    return (left.unsqueeze(2) + right).logsumexp(1)


def relative_log_product(left: Tensor, right: Tensor) -> Tensor:
    """Multiply matrices of log weights, up to a constant. Without gradients, `logaddexp` is the quicker way."""
    return _relative(reduce(torch.logaddexp, (left.unsqueeze(2) + right).unbind(1)))


def relative_max_product(left: Tensor, right: Tensor) -> Tensor:
    """Return the score of the best path from each tag to each tag, up to a constant."""
    return _relative((left.unsqueeze(2) + right).amax(1))


def _relative(scores: Tensor) -> Tensor:
    """Keep the scores near 0, where float32 is as precise after thousands of words as after one."""
    return scores.sub_(scores.amax((0, 1)))
