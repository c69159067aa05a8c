"""Every training word's vector and tag, searched exactly by cosine."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import torch
from torch import Tensor
from torch.nn.functional import normalize

from scorer import Sentence
from systems.heads.head import Found
from systems.runs.manifest import KnnChoice
from systems.runs.run import BUILD_AGAIN
from systems.runs.tensor_files import open_tensors, write_tensors

# The similarities held at once are QUERY_BLOCK by ENTRY_BLOCK, 64 MB, whatever the sizes of store and input.
QUERY_BLOCK = 1024
ENTRY_BLOCK = 16_384
TEMPERATURE = 1.0


class MixingHead(Protocol):
    """A head with one softmax over the tags of its `main` types, into which the neighbours' votes can be mixed."""

    main: Mapping[str, int]
    output: Callable[[Tensor], Tensor]
    mix: Callable[[Tensor, Tensor], Tensor] | None

    def classes(self, gold: Sequence[Sentence], mask: Tensor) -> Tensor: ...

    def decode(self, words: Tensor, mask: Tensor) -> list[Found]: ...

    def decode_probabilities(self, probabilities: Tensor, mask: Tensor) -> list[Found]: ...


@dataclass(frozen=True)
class Store:
    vectors: Tensor  # (entries, width), of length 1
    classes: Tensor  # (entries,)

    @classmethod
    def load(cls, path: Path, device: torch.device) -> "Store":
        with open_tensors(path, BUILD_AGAIN) as file:
            # They are copied, so that the file is not kept mapped into memory and can be replaced.
            return cls(*(file.get_tensor(name).to(device, copy=True) for name in ("vectors", "classes")))

    def write(self, path: Path) -> None:
        write_tensors(path, {"vectors": self.vectors, "classes": self.classes})

    def search(self, queries: Tensor, k: int) -> tuple[Tensor, Tensor]:
        """Return the cosines and the indices of the nearest entries, each (queries, k), nearest first."""
        blocks = [self._search_block(block, k) for block in normalize(queries, dim=1).split(QUERY_BLOCK)]
        return torch.cat([cosines for cosines, _ in blocks]), torch.cat([indices for _, indices in blocks])

    def _search_block(self, queries: Tensor, k: int) -> tuple[Tensor, Tensor]:
        best = queries.new_empty(len(queries), 0)
        nearest = best.long()
        for start in range(0, len(self.vectors), ENTRY_BLOCK):
            entries = self.vectors[start : start + ENTRY_BLOCK]
            cosines, indices = (queries @ entries.T).topk(min(k, len(entries)), sorted=False)
            cosines, indices = torch.cat([best, cosines], dim=1), torch.cat([nearest, indices + start], dim=1)
            best, kept = cosines.topk(min(k, cosines.size(1)))
            nearest = indices.gather(1, kept)
        return best, nearest

    def vote(self, cosines: Tensor, indices: Tensor, classes: int) -> Tensor:
        """Return each tag's share of the votes, as (queries, classes). A neighbour weighs exp(cosine / temperature)."""
        weights = (cosines / TEMPERATURE).softmax(1)
        return weights.new_zeros(len(weights), classes).scatter_add_(1, self.classes[indices], weights)

    def mixer(self, k: int, model_weight: float) -> Callable[[Tensor, Tensor], Tensor] | None:
        """Return the function for a head's `mix`, or None where the neighbours have no say."""

        def mix(vectors: Tensor, probabilities: Tensor) -> Tensor:
            return self.vote(*self.search(vectors, k), probabilities.size(1)).lerp(probabilities, model_weight)

        return mix if model_weight < 1 else None


def attach(tagger: Any, path: Path, choice: KnnChoice) -> None:
    """Let a tagger with a `MixingHead` consult the store at `path`."""
    tagger.head.mix = Store.load(path, tagger.encoder.device).mixer(choice.k, choice.model_weight)
