"""The model of `marker`: a pass for each pair, with marks in the text, and the two mentions' vectors classified."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import torch
from torch import Tensor, nn

from scorer.relations.pair import Pair
from systems.encoding.subwords import Windows, subword_count
from systems.relations.classifier import Classifier
from systems.relations.marks import GAP, Marked, marked
from systems.runtime import hardware


class MarkedRow(NamedTuple):
    """Pair number `pair`, as the model reads it."""

    pair: int
    windows: Windows
    marked: Marked

    @property
    def size(self) -> int:
        return subword_count(self.windows)

    @property
    def pairs(self) -> list[int]:
        return [self.pair]


class MarkerHead(nn.Module):
    def __init__(self, width: int, labels: int, dropout: float) -> None:
        super().__init__()
        layers = nn.Dropout(dropout), nn.Linear(4 * width, width), nn.GELU(), nn.Dropout(dropout)
        self.layers = nn.Sequential(*layers, nn.Linear(width, labels))

    def forward(self, words: Tensor, rows: Sequence[MarkedRow]) -> Tensor:
        """Map (batch, words, width) to logits (batch, labels), from each mention's opening mark and its words' mean."""
        weights = torch.zeros(len(rows), 4, words.size(1))
        for at, row in enumerate(rows):
            for role, (first, last) in enumerate((row.marked.subject, row.marked.object)):
                weights[at, role, first] = 1
                weights[at, 2 + role, first + 1 : last] = 1 / max(last - first - 1, 1)
        return self.layers((hardware.sent(weights, words.device) @ words).flatten(1))


class MarkerClassifier(Classifier[MarkedRow]):
    def rows(self, pairs: Sequence[Pair]) -> list[MarkedRow]:
        split, learnt = self.encoder.split, self.manifest.relations
        texts = [marked(pair, learnt.typed, learnt.subject_first) for pair in pairs]
        words = chain([GAP], *(text.words for text in texts))
        sizes = {word: len(ids) for word, ids in split.pieces(words).items()}
        texts = [text.within(split.room, sizes) for text in texts]
        return list(map(MarkedRow, range(len(texts)), split([text.words for text in texts]), texts))

    def row_logits(self, rows: Sequence[MarkedRow]) -> Tensor:
        return self.head(self.encoder([row.windows for row in rows])[0], rows)
