"""AdamW, its learning rates and their schedule."""

from typing import Any

import torch

from systems.encoding.pretrained import text_config
from systems.settings import Fitting
from systems.training.embeddings import SeenRows

# The rate that suits a 12-layer, 384-wide encoder. In inverse proportion to the layers' size, it becomes the usual
# 5e-5 for a base encoder and 1.4e-5 for a large one.
SMALL_RATE = 2e-4
SMALL_SIZE = 12 * 384**2


def encoder_rate(config: Any, asked: float | None) -> float:
    """Return the learning rate that was asked for, or else one that suits the encoder's size."""
    if asked:
        return asked
    sizes = text_config(config)
    size = getattr(sizes, "num_hidden_layers", 12) * sizes.hidden_size**2
    return SMALL_RATE * min(1, SMALL_SIZE / size)


def adamw(model: Any, rate: float, settings: Fitting) -> torch.optim.AdamW:
    """`rate` is for `model.encoder`. Biases, norms and embeddings are not decayed."""
    tables = (torch.nn.Embedding, SeenRows)
    embeddings = {id(p) for module in model.modules() if isinstance(module, tables) for p in module.parameters()}
    groups = []
    for part in model.children():
        peak = rate if part is model.encoder else settings.head_learning_rate
        trained = [p for p in part.parameters() if p.requires_grad]
        matrices = [p for p in trained if p.dim() > 1 and id(p) not in embeddings]
        others = [p for p in trained if p.dim() <= 1 or id(p) in embeddings]
        groups.append({"params": matrices, "peak": peak, "weight_decay": settings.weight_decay})
        groups.append({"params": others, "peak": peak, "weight_decay": 0.0})
    return torch.optim.AdamW(groups, fused=True)


def rate_factor(settings: Fitting, epoch: int, step: int, steps: int) -> float:
    """Return the share of the peak learning rate at a step. Epochs and steps count from 0."""
    progress = (epoch + (step + 0.5) / steps) / settings.epochs
    if progress < settings.warmup:
        return progress / settings.warmup
    if settings.schedule == "linear":
        return (1 - progress) / (1 - settings.warmup)
    return settings.decay**epoch if settings.schedule == "exponential" else 1.0
