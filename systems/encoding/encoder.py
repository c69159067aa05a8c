"""The encoder: a vector for every word of a sentence of any length."""

from collections.abc import Callable, Sequence
from math import ceil
from typing import Any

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
        self.pooled = settings.word_vector == "pooled"
        self.precision = "float32"
        self.faster_states: Callable[[Tensor, Tensor], Tensor] | None = None

    @property
    def device(self) -> torch.device:
        return self.model.device

    def forward(self, sentences: Sequence[Windows]) -> tuple[Tensor, Tensor]:
        """Return float32 vectors (batch, words, width), and the mask (batch, words) of the real words."""
        windows = [window for sentence in sentences for window in sentence]
        rows = max(1, CALL_BUDGET // max(len(window.ids) for window in windows))
        vectors = torch.cat([self._word_vectors(windows[at : at + rows]) for at in range(0, len(windows), rows)])
        lengths = [sum(len(window.firsts) for window in sentence) for sentence in sentences]
        mask = torch.arange(max(lengths)) < torch.tensor(lengths).unsqueeze(1)
        # A padded place repeats the word before it; the mask keeps it out of every result.
        source = sent(mask.flatten().cumsum(0) - 1, self.device)
        return vectors.index_select(0, source).unflatten(0, mask.shape), sent(mask, self.device)

    def _word_vectors(self, windows: Sequence[Window]) -> Tensor:
        """Return the vectors (words of all windows, width)."""
        ids, attention = self.padded([window.ids for window in windows])
        states = (self.faster_states or self.states)(sent(ids, self.device), sent(attention.long(), self.device))
        # Positions count through all the rows, one after the other.
        row_length = ids.shape[1]
        firsts = torch.tensor([row * row_length + at for row, window in enumerate(windows) for at in window.firsts])
        if not self.pooled:
            return states.flatten(0, 1).index_select(0, sent(firsts, self.device)).float()
        sizes = torch.tensor([end - first for w in windows for first, end in zip(w.firsts, w.ends, strict=True)])
        word_of = torch.repeat_interleave(sizes)  # (sub-words of all words,)
        subwords_before = sizes.cumsum(0) - sizes  # (words,)
        places = firsts[word_of] + torch.arange(len(word_of)) - subwords_before[word_of]
        places, word_of, sizes = (sent(part, self.device) for part in (places, word_of, sizes))
        pieces = states.flatten(0, 1).index_select(0, places).float()
        return pieces.new_zeros(len(sizes), pieces.size(1)).index_add(0, word_of, pieces) / sizes.unsqueeze(1)

    def padded(self, rows: Sequence[list[int]]) -> tuple[Tensor, Tensor]:
        """Return the ids (rows, sub-words) on the CPU, and the mask of the real ones."""
        longest = max(map(len, rows))
        pad = [self.tokenizer.pad_token_id or 0]
        ids = torch.tensor([row + pad * (longest - len(row)) for row in rows])
        return ids, torch.arange(longest) < torch.tensor([len(row) for row in rows]).unsqueeze(1)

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


def _max_subwords(model: Any, tokenizer: Any) -> int:
    """Return the most sub-words that the model takes. RoBERTa's positions start after its padding index."""
    positions = getattr(text_config(model.config), "max_position_embeddings", None) or 0
    table = getattr(getattr(model.base_model, "embeddings", None), "position_embeddings", None)
    if getattr(table, "padding_idx", None) is not None:
        positions -= model.config.pad_token_id + 1
    return min(positions, tokenizer.model_max_length) if positions > 0 else tokenizer.model_max_length
