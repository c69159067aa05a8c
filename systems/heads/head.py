"""A head: a map from word vectors to a loss and to scored spans."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from scorer import Sentence, Span, Task
from systems.heads.settings import HeadSettings, PlugInSettings
from systems.runtime.hardware import sent

# Rejected spans at least this probable are kept as candidates for a merge.
CANDIDATE_FLOOR = 0.01


@dataclass(frozen=True)
class HeadSpec:
    """What a head is built for. `width` is the size of a word vector, and `longest_entity` counts words."""

    width: int
    task: Task
    longest_entity: int
    settings: Any  # an instance of the head's `Settings`


class Found(NamedTuple):
    """One sentence's predicted spans, and the probabilities of those and of rejected candidates."""

    spans: list[Span]
    scores: dict[Span, float]


class Head(nn.Module, ABC):
    """A head sees whole sentences: `words` is (batch, words, width) in float32, `mask` is (batch, words)."""

    # A user's head extends these with its own. The built-in systems have only those that they read: see `built_in`.
    Settings: ClassVar[type[HeadSettings]] = PlugInSettings
    # Nearest neighbours need one softmax over the tags of a word: see `systems.knn.store.MixingHead`.
    takes_neighbours: ClassVar[bool] = False
    # Whether `loss` leaves out each sentence's `unknown` types, as it does if it multiplies by `type_weights`.
    takes_unknown_types: ClassVar[bool] = False
    class_weights: Tensor  # (labels,), all ones unless the loss is class-weighted

    def __init__(self, spec: HeadSpec) -> None:
        super().__init__()
        self.spec = spec
        self.labels = spec.task.labels
        self.index = {label: index for index, label in enumerate(self.labels)}
        self.register_buffer("class_weights", torch.ones(len(self.labels)), persistent=False)

    @abstractmethod
    def loss(self, words: Tensor, mask: Tensor, gold: Sequence[Sentence]) -> Tensor:
        """Return the loss summed over the batch. A sum, unlike a mean, can be split over passes and devices."""

    @abstractmethod
    def decode(self, words: Tensor, mask: Tensor) -> list[Found]:
        """Return the predicted spans of each sentence."""

    def type_weights(self, gold: Sequence[Sentence]) -> Tensor:
        """Return the weight of each type in each sentence's loss (batch, labels). It is 0 where the type is unknown."""
        if not any(sentence.unknown for sentence in gold):
            return self.class_weights.expand(len(gold), -1)
        known = torch.tensor([[label not in sentence.unknown for label in self.labels] for sentence in gold])
        return self.class_weights * sent(known, self.class_weights.device)

    def start_at_prior(self, train: Sequence[Sentence]) -> None:
        """Set the output biases from the training set, so that no epoch is spent on learning that most words are O."""

    def weigh_classes(self, train: Sequence[Sentence]) -> None:
        """Weigh each type by the inverse square root of its frequency, such that the mean entity weighs 1."""
        seen = Counter(span.type for sentence in train for span in sentence.spans)
        counts = torch.tensor([max(seen[label], 1) for label in self.labels], dtype=torch.float32)
        self.class_weights.copy_(counts.rsqrt() * counts.sum() / counts.sqrt().sum())
