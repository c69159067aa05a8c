"""Training only the rows of the word embeddings that the data uses."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn


class SeenRows(nn.Module):
    """This layer stands in for a word-embedding table during training.

    AdamW never moves a row that has no gradient (embeddings are not decayed), so this learns what the whole table
    would. A 250,000-row table's gradient and moments would cost more per step than the rest of a small encoder.
    """

    table: Tensor
    ids: Tensor
    slot: Tensor

    def __init__(self, embedding: nn.Embedding, ids: Iterable[int]) -> None:
        super().__init__()
        seen = torch.tensor(sorted(set(ids) - {embedding.padding_idx}))
        slot = torch.full((embedding.num_embeddings,), -1)
        slot[seen] = torch.arange(len(seen))
        for name, tensor in (("table", embedding.weight.detach()), ("ids", seen), ("slot", slot)):
            self.register_buffer(name, tensor, persistent=False)
        self.rows = nn.Parameter(self.table[seen])

    def forward(self, ids: Tensor) -> Tensor:
        slots = self.slot[ids]
        trained = nn.functional.embedding(slots.clamp(min=0), self.rows)
        return torch.where((slots >= 0).unsqueeze(-1), trained, nn.functional.embedding(ids, self.table))


def train_seen_rows(model: nn.Module, embedding: nn.Module, ids: Iterable[int]) -> None:
    """Swap the table for its seen rows, unless it does more than look up or other layers share it."""
    names = [name for name, weight in model.named_parameters(remove_duplicate=False) if weight is embedding.weight]
    if type(embedding) is nn.Embedding and len(names) == 1:
        model.set_submodule(names[0].removesuffix(".weight"), SeenRows(embedding, ids))


def whole_weights(model: nn.Module) -> dict[str, Tensor]:
    """Return the state dict of the original model, with the trained rows back in their table."""
    weights = model.state_dict()
    for name, module in model.named_modules():
        if isinstance(module, SeenRows):
            rows = weights.pop(f"{name}.rows").cpu()  # on the CPU, since Apple's GPU may lack index_copy_
            weights[f"{name}.weight"] = module.table.cpu().index_copy_(0, module.ids.cpu(), rows)
    return weights
