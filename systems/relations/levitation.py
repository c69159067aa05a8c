"""Levitated markers: further inputs that share the position of a sub-word, and that the text does not attend to."""

import random

import torch
from torch import Tensor

from systems.encoding.encoder import Encoder, states_of
from systems.runtime.hardware import autocast, is_out_of_memory, sent

# A marker that copies a sub-word may differ from it by this share of the largest state. Rounding gives about 1e-6.
TOLERANCE = 1e-4
# The text of that check is as long as the encoder is ever given, up to this many sub-words.
LONGEST_PROBE = 1024


def levitated_states(encoder: Encoder, embedded: Tensor, positions: Tensor, allowed: Tensor) -> Tensor:
    """Return the float32 states (rows, inputs, width) of the embedded inputs (rows, inputs, embedding width).

    `positions` (rows, inputs) count from 0. `allowed` (rows, inputs, inputs) says what each input may attend to.
    """
    model = encoder.model
    table = getattr(getattr(model, "embeddings", None), "position_embeddings", None)
    if getattr(table, "padding_idx", None) is not None:  # RoBERTa's positions start after its padding index
        positions = positions + model.config.pad_token_id + 1
    mask = allowed.unsqueeze(1)
    if model.config._attn_implementation == "eager":  # which adds the mask to its scores
        mask = torch.where(mask, 0.0, -torch.inf)
    with autocast(encoder.device, encoder.precision):
        return states_of(
            model, encoder.pooled, inputs_embeds=embedded, position_ids=positions, attention_mask=mask
        ).float()


def takes_markers(encoder: Encoder) -> bool:
    """Return whether this encoder obeys given positions and a given mask, which many accept and then ignore.

    Copies of some sub-words are put after a long text, each at its original's position, and everything
    attends to the text alone. Every state must then be the one that its sub-word has in a plain pass over the text.
    """
    split, was_training = encoder.split, encoder.training
    ordinary = sorted(set(split.tokenizer.get_vocab().values()) - set(split.tokenizer.all_special_ids))
    text = random.Random(0).choices(ordinary, k=min(split.room, LONGEST_PROBE))
    ids = torch.tensor([split.prefix + text + split.suffix])
    length = ids.size(1)
    positions = torch.cat([torch.arange(length), torch.arange(0, length, 3).flip(0)])
    allowed = (torch.arange(len(positions)) < length).expand(1, len(positions), -1)
    ids, positions, allowed = (sent(part, encoder.device) for part in (ids, positions, allowed))
    encoder.eval()
    with torch.no_grad():
        expected = encoder.states(ids, torch.ones_like(ids))[:, positions]
        embedded = encoder.model.get_input_embeddings()(ids[:, positions])
        try:
            found = levitated_states(encoder, embedded, positions.unsqueeze(0), allowed)
        except (RuntimeError, TypeError, ValueError, IndexError) as error:  # each family refuses in its own way
            if is_out_of_memory(error):
                raise
            found = None
    encoder.train(was_training)
    if found is None or found.shape != expected.shape:
        return False
    return bool((found - expected).abs().max() <= TOLERANCE * expected.abs().max())
