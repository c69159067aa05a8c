"""Batches of like length, so that the encoder spends its time on text and not on padding."""

import random
from collections.abc import Sequence
from math import ceil

# What one more call of the encoder costs on a CPU, in sub-words.
CALL_COST = 24


def training_batches(sizes: Sequence[int], batch_size: int, rng: random.Random) -> list[list[int]]:
    """Return an epoch's batches, shuffled, with `batch_size` sentences on average and about equally many sub-words.

    Equal sub-words keep a step of short sentences from weighing as much per sentence as a step of long ones.
    """
    order = sorted(range(len(sizes)), key=lambda index: sizes[index] * rng.uniform(0.95, 1.05))
    steps, total = ceil(len(sizes) / batch_size), sum(sizes)
    batches: list[list[int]] = [[] for _ in range(steps)]
    done = 0
    for index in order:
        batches[(done + sizes[index] // 2) * steps // total].append(index)
        done += sizes[index]
    rng.shuffle(batches)
    return [batch for batch in batches if batch]


def random_batches(sizes: Sequence[int], batch_size: int, rng: random.Random) -> list[list[int]]:
    order = rng.sample(range(len(sizes)), len(sizes))
    return [order[at : at + batch_size] for at in range(0, len(order), batch_size)]


def padded_batches(sizes: Sequence[int], budget: int, most_padding: int) -> list[list[int]]:
    """Return batches, longest first, of at most `budget` sub-words, of which at most `most_padding` are padding."""
    batches: list[list[int]] = []
    width = padding = 0
    for index in sorted(range(len(sizes)), key=lambda index: -sizes[index]):
        padding += width - sizes[index]
        if not batches or (len(batches[-1]) + 1) * width > budget or padding > most_padding:
            batches.append([])
            width, padding = sizes[index], 0
        batches[-1].append(index)
    return batches
