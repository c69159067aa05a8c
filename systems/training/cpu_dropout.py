"""Dropout that draws 16 random bits per value. Torch's CPU dropout draws 64, and takes a sixth of a step."""

from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, AttentionMaskInterface

ATTENTION = "cpu_dropout"
# Models whose attention is known to be plain scaled dot products under a padding mask.
PLAIN_ATTENTION = ("bert", "roberta", "xlm-roberta")
LEVELS = 2**16


def dropout(values: Tensor, rate: float) -> Tensor:
    dropped = min(round(rate * LEVELS), LEVELS - 1)
    bits = torch.empty((values.numel() + 3) // 4, dtype=torch.int64).random_(-(2**63), None).view(torch.int16)
    # In place, the mask stays in 16 bits. Torch is several times slower to make booleans, and to cast them.
    kept = bits[: values.numel()].view(values.shape).ge_(dropped - LEVELS // 2)
    return values * kept.to(values.dtype).mul_(LEVELS / (LEVELS - dropped))


class Dropout(nn.Dropout):
    def forward(self, input: Tensor) -> Tensor:
        return dropout(input, self.p) if self.training and self.p else input


def attention(module: nn.Module, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, **options: Any) -> Any:
    """Compute attention with the quicker dropout.

    Queries, keys and values are (rows, heads, sub-words, size), and `mask` is True where attention is allowed.
    """
    if not options.get("dropout"):
        return AttentionInterface()["sdpa"](module, query, key, value, mask, **options)
    scores = (query * (options.get("scaling") or query.size(-1) ** -0.5)) @ key.transpose(2, 3)
    if mask is not None:
        scores = scores + torch.where(mask, 0.0, -torch.inf)
    return (dropout(scores.softmax(3), options["dropout"]) @ value).transpose(1, 2).contiguous(), None


def use_cpu_dropout(model: Any) -> None:
    for name, module in list(model.named_modules()):
        if type(module) is nn.Dropout:
            model.set_submodule(name, Dropout(module.p))
    if model.config.model_type in PLAIN_ATTENTION and not getattr(model.config, "is_decoder", False):
        AttentionInterface.register(ATTENTION, attention)
        AttentionMaskInterface.register(ATTENTION, AttentionMaskInterface()["sdpa"])
        model.set_attn_implementation(ATTENTION)
