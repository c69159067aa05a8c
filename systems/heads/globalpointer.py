"""GlobalPointer (Su et al., 2022), over a band of lengths so that memory is linear in the sentence."""

from collections import Counter
from collections.abc import Sequence
from math import log

import numpy as np
import torch
from torch import Tensor, nn

from scorer import Sentence, Span
from systems.heads.head import CANDIDATE_FLOOR, Found, Head, HeadSpec
from systems.runtime.hardware import sent

KEY_SIZE = 32
LEAST_BAND = 16


class GlobalPointerHead(Head):
    """This head scores each type, start and end by the product of a query and a key with rotary positions."""

    takes_unknown_types = True

    def __init__(self, spec: HeadSpec) -> None:
        super().__init__(spec)
        self.band = max(spec.longest_entity, LEAST_BAND)
        self.projection = nn.Linear(spec.width, 2 * len(self.labels) * KEY_SIZE)
        self.bias = nn.Parameter(torch.zeros(len(self.labels)))
        self.word_terms = nn.Linear(spec.width, 3 * len(self.labels), bias=False) if spec.settings.word_terms else None

    def start_at_prior(self, train: Sequence[Sentence]) -> None:
        seen = Counter(span.type for sentence in train for span in sentence.view("all"))
        lengths = [len(sentence.tokens) for sentence in train]
        candidates = sum(min(length - start, self.band) for length in lengths for start in range(length))
        self.bias.data = torch.tensor([log((seen[label] + 0.5) / (candidates + 1)) for label in self.labels])

    def scores(self, words: Tensor, mask: Tensor) -> Tensor:
        """Return the logits (batch, types, start, length - 1), with -inf for spans that run past their sentence."""
        size = words.size(1)
        band = min(self.band, size)
        projected = self.projection(words).unflatten(2, (2, -1, KEY_SIZE)).permute(2, 0, 3, 1, 4)
        queries, keys = rotate(projected)  # each (batch, types, words, key)
        products = banded_products(queries, keys, band) / KEY_SIZE**0.5 + self.bias[:, None, None]
        if self.word_terms:
            products = products + summed_terms(self.word_terms(words), band)
        last = torch.arange(size, device=mask.device).unsqueeze(1) + torch.arange(band, device=mask.device)
        return products.masked_fill(last >= mask.sum(1).view(-1, 1, 1, 1), -torch.inf)

    def loss(self, words: Tensor, mask: Tensor, gold: Sequence[Sentence]) -> Tensor:
        scores = self.scores(words, mask)
        cells = np.zeros(scores.shape, np.bool_)
        for row, sentence in enumerate(gold):
            for span in sentence.view("all"):
                if span.length <= self.band:  # swapping entities cannot pass it, but a caller's own data might
                    cells[row, self.index[span.type], span.start, span.length - 1] = True
        is_gold = sent(torch.as_tensor(cells), scores.device)
        missed = log_one_plus_sum_exp((-scores).masked_fill(~is_gold, -torch.inf))
        spurious = log_one_plus_sum_exp(scores.masked_fill(is_gold, -torch.inf))
        return ((missed + spurious) * self.type_weights(gold)).sum()

    def decode(self, words: Tensor, mask: Tensor) -> list[Found]:
        scores = self.scores(words, mask)
        flat = scores.flatten()
        likely = (flat >= log(CANDIDATE_FLOOR / (1 - CANDIDATE_FLOOR))).nonzero().squeeze(1)
        found = [Found([], {}) for _ in range(len(words))]
        probabilities = flat[likely].sigmoid().tolist()
        places = (part.tolist() for part in np.unravel_index(likely.numpy(force=True), scores.shape))
        for row, kind, start, extra, probability in zip(*places, probabilities, strict=True):
            span = Span(self.labels[kind], start, start + extra + 1)
            found[row].scores[span] = probability
            if probability > 0.5:
                found[row].spans.append(span)
        return found


def rotate(vectors: Tensor) -> Tensor:
    """Apply rotary positions to (..., words, key), so that a product of two vectors depends only on their distance."""
    half = vectors.size(-1) // 2
    speeds = 10_000 ** (-torch.arange(half, dtype=torch.float64) / half)
    angles = torch.arange(vectors.size(-2)).unsqueeze(1) * speeds
    cos, sin = (sent(wave.to(vectors.dtype), vectors.device) for wave in (angles.cos(), angles.sin()))
    left, right = vectors.chunk(2, dim=-1)
    return torch.cat([left * cos - right * sin, left * sin + right * cos], dim=-1)


def banded_products(queries: Tensor, keys: Tensor, band: int) -> Tensor:
    """Return query i times keys i to i + band - 1, as (..., words, band). They are computed in blocks of queries."""
    size = queries.size(-2)
    spare = -size % band
    blocks = nn.functional.pad(queries, (0, 0, 0, spare)).unflatten(-2, (-1, band))  # (..., blocks, band, key)
    reach = nn.functional.pad(keys, (0, 0, 0, spare + band - 1)).unfold(-2, 2 * band - 1, band)
    products = (blocks @ reach).flatten(-2)  # (..., blocks, band * (2 * band - 1))
    # Reading the rows back one longer than they were written moves row i left by i.
    skewed = nn.functional.pad(products, (0, band)).unflatten(-1, (band, 2 * band))[..., :band]
    return skewed.flatten(-3, -2)[..., :size, :]


def summed_terms(terms: Tensor, band: int) -> Tensor:
    """Return, for each span, the sum of a term for its first word, one for its last word, and one for each word.

    It maps (batch, words, 3 * types) to (batch, types, start, length - 1). Without these terms, the model learns
    nothing about a name from the same words inside a longer name.
    """
    first, last, each = terms.transpose(1, 2).chunk(3, dim=1)
    last, each = (nn.functional.pad(term, (0, band - 1)).unfold(2, band, 1) for term in (last, each))
    return first.unsqueeze(3) + last + each.cumsum(3)


def log_one_plus_sum_exp(scores: Tensor) -> Tensor:
    """Reduce (batch, types, start, length) to (batch, types)."""
    return nn.functional.pad(scores.flatten(2), (0, 1)).logsumexp(2)
