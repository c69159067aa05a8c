"""The encoder: a vector for every word of a sentence of any length."""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from math import ceil
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from systems.encoding.pretrained import text_config
from systems.encoding.subwords import SubwordSplitter, Window, Windows
from systems.runtime.hardware import autocast, sent
from systems.runtime.onednn import use_quickest_products
from systems.settings import Encoding

# Sub-words per call when one long sentence has many windows.
CALL_BUDGET = 16_384


class Encoder(nn.Module):
    """A word's vector is the model's first output at its first sub-word, or a mean over sub-words and layers."""

    def __init__(self, model: Any, tokenizer: Any, settings: Encoding, subwords: str = "running") -> None:
        super().__init__()
        use_quickest_products(model)
        self.model = model
        self.tokenizer = tokenizer
        self.width: int = text_config(model.config).hidden_size
        self.split = SubwordSplitter(
            tokenizer,
            min(settings.max_subwords, _max_subwords(model, tokenizer)),
            settings.normalise_arabic,
            subwords == "running",
        )
        self.pad_id: int = tokenizer.pad_token_id or 0
        self.pooled = settings.word_vector == "pooled"
        self.precision = "float32"
        self.faster_states: Callable[[Tensor, Tensor], Tensor] | None = None

    @property
    def device(self) -> torch.device:
        return self.model.device

    def forward(self, sentences: Sequence[Windows]) -> tuple[Tensor, Tensor]:
        """Return float32 vectors (batch, words, width), and the mask (batch, words) of the real words."""
        device, windows = self.device, [window for sentence in sentences for window in sentence]
        rows = max(1, CALL_BUDGET // max(len(window.ids) for window in windows))
        parts = [self._word_vectors(windows[at : at + rows], device) for at in range(0, len(windows), rows)]
        mask = _mask([sum(len(window.firsts) for window in sentence) for sentence in sentences])
        # A padded place repeats the word before it; the mask keeps it out of every result.
        vectors = (torch.cat(parts) if len(parts) > 1 else parts[0]).index_select(0, _sent(mask.cumsum() - 1, device))
        return vectors.view(*mask.shape, -1), _sent(mask, device)

    def _word_vectors(self, windows: Sequence[Window], device: torch.device) -> Tensor:
        """Return the vectors (words of all windows, width). NumPy finds the positions far quicker than torch."""
        ids, attention = self._padded([window.ids for window in windows])
        states = (self.faster_states or self.states)(_sent(ids, device), _sent(attention.astype(np.int64), device))
        own_firsts = _joined(window.firsts for window in windows)
        # Positions count through all the rows, one after the other.
        firsts = own_firsts + np.arange(0, ids.size, ids.shape[1]).repeat([len(window.firsts) for window in windows])
        if not self.pooled:
            return states.flatten(0, 1).index_select(0, _sent(firsts, device)).float()
        sizes = _joined(window.ends for window in windows) - own_firsts
        word_of = np.arange(len(sizes)).repeat(sizes)  # (sub-words of all words,)
        subwords_before = sizes.cumsum() - sizes  # (words,)
        places = (firsts - subwords_before)[word_of] + np.arange(len(word_of))
        pieces = states.flatten(0, 1).index_select(0, _sent(places, device)).float()
        sums = pieces.new_zeros(len(sizes), pieces.size(1)).index_add_(0, _sent(word_of, device), pieces)
        return sums / _sent(sizes[:, None].astype(np.float32), device)

    def padded(self, rows: Sequence[list[int]]) -> tuple[Tensor, Tensor]:
        """Return the ids (rows, sub-words) on the CPU, and the mask of the real ones."""
        ids, real = self._padded(rows)
        return torch.as_tensor(ids), torch.as_tensor(real)

    def _padded(self, rows: Sequence[list[int]]) -> tuple[np.ndarray, np.ndarray]:
        real = _mask([len(row) for row in rows])
        ids = np.full(real.shape, self.pad_id, np.int64)
        ids[real] = _joined(rows)
        return ids, real

    def states(self, ids: Tensor, attention: Tensor) -> Tensor:
        """Return the states (rows, sub-words, width) of the ids (rows, sub-words)."""
        model = self.model.get_encoder() if self.model.config.is_encoder_decoder else self.model
        with autocast(self.device, self.precision):
            return states_of(model, self.pooled, input_ids=ids, attention_mask=attention)


def states_of(model: Any, pooled: bool, **inputs: Tensor) -> Tensor:
    """Return the last layer's states or, if `pooled`, the mean of four evenly spaced layers.

    The top layers know the sentence's meaning, and the lower ones know more of a word's own shape.
    """
    if not pooled:
        return model(**inputs)[0]
    layers = model(**inputs, output_hidden_states=True).hidden_states
    chosen = [layers[ceil((len(layers) - 1) * quarter / 4)].float() for quarter in (1, 2, 3, 4)]
    width = text_config(model.config).hidden_size
    # Where a model normalises before each layer, its states grow with depth.
    return torch.stack([nn.functional.layer_norm(layer, (width,)) for layer in chosen]).mean(0)


def _mask(lengths: list[int]) -> np.ndarray:
    """Return which places (rows, longest row) are no padding."""
    return np.arange(max(lengths)) < np.array(lengths)[:, None]


def _joined(rows: Iterable[list[int]]) -> np.ndarray:
    return np.fromiter(chain.from_iterable(rows), np.int64)


def _sent(array: np.ndarray, device: torch.device) -> Tensor:
    return sent(torch.as_tensor(array), device)


def _max_subwords(model: Any, tokenizer: Any) -> int:
    """Return the most sub-words that the model takes. RoBERTa's positions start after its padding index."""
    positions = getattr(text_config(model.config), "max_position_embeddings", None) or 0
    table = getattr(getattr(model.base_model, "embeddings", None), "position_embeddings", None)
    if getattr(table, "padding_idx", None) is not None:
        positions -= model.config.pad_token_id + 1
    return min(positions, tokenizer.model_max_length) if positions > 0 else tokenizer.model_max_length
