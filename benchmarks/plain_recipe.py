"""The baseline: the script that a team writes with transformers and pytorch-crf.

Batches are padded to their longest sentence, the CRFs run in a loop, GlobalPointer scores every pair of words, and
tags are decoded token by token. Heads, rates and starting biases are the harness's, so it learns the same thing.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torchcrf import CRF
from transformers import AutoModel, AutoTokenizer

from scorer import Sentence, Span
from systems.encoding.arabic import normalise
from systems.heads.globalpointer import KEY_SIZE, rotate
from systems.heads.head import Head
from systems.runtime import hardware


class PlainModel(nn.Module):
    def __init__(self, encoder: str, system: str, start: Head, precision: str = "float32") -> None:
        """`start` gives the head's first weights."""
        super().__init__()
        self.system, self.types = system, start.labels
        self.precision = precision
        self.scaler = torch.amp.GradScaler(hardware.device().type, enabled=precision == "fp16")
        self.tokenizer = AutoTokenizer.from_pretrained(encoder)
        self.encoder = AutoModel.from_pretrained(encoder)
        self.dropout = nn.Dropout(0.1)
        self.linear = start.projection if system == "globalpointer" else start.output
        self.bias = start.bias if system == "globalpointer" else None
        self.crfs = nn.ModuleList(CRF(3, batch_first=True) for _ in self.types) if system == "crf" else None

    def optimiser(self, encoder_rate: float, head_rate: float) -> torch.optim.AdamW:
        head = [parameter for name, parameter in self.named_parameters() if not name.startswith("encoder.")]
        return torch.optim.AdamW(
            [{"params": self.encoder.parameters()}, {"params": head, "lr": head_rate}], encoder_rate
        )

    def outputs(self, batch: Sequence[Sentence]) -> tuple[Tensor, Tensor]:
        """(batch, words, types, outputs per type), and the mask (batch, words)."""
        words = [[normalise(token) for token in sentence.tokens] for sentence in batch]
        inputs = self.tokenizer(words, is_split_into_words=True, padding=True, truncation=True, return_tensors="pt")
        longest = max(map(len, words))
        firsts = []
        for row in range(len(batch)):
            first = {word: at for at, word in reversed(list(enumerate(inputs.word_ids(row))))}
            firsts.append([first.get(word, 0) for word in range(longest)])
        with hardware.autocast(self.encoder.device, self.precision):
            states = self.encoder(**inputs.to(self.encoder.device)).last_hidden_state.float()
        vectors = states[torch.arange(len(batch)).unsqueeze(1), torch.tensor(firsts)]
        mask = torch.arange(longest) < torch.tensor([len(sentence) for sentence in words]).unsqueeze(1)
        return self.linear(self.dropout(vectors)).unflatten(2, (len(self.types), -1)), mask.to(states.device)

    def pair_scores(self, outputs: Tensor, mask: Tensor) -> Tensor:
        """(batch, types, start, last)"""
        queries, keys = (rotate(half) for half in outputs.transpose(1, 2).chunk(2, dim=3))
        scores = queries @ keys.transpose(2, 3) / KEY_SIZE**0.5 + self.bias[:, None, None]
        return scores.masked_fill(~(mask[:, None, :, None] & mask[:, None, None, :]).triu(), -1e12)

    def loss(self, batch: Sequence[Sentence]) -> Tensor:
        outputs, mask = self.outputs(batch)
        if self.system == "globalpointer":
            scores = self.pair_scores(outputs, mask)
            true = torch.zeros_like(scores, dtype=torch.bool)
            for row, sentence in enumerate(batch):
                for kind, start, end in sentence.view("all"):
                    true[row, self.types.index(kind), start, end - 1] = True
            sides = (-scores).masked_fill(~true, -1e12), scores.masked_fill(true, -1e12)
            return sum(nn.functional.pad(side.flatten(2), (0, 1)).logsumexp(2).sum() for side in sides) / mask.sum()
        tags = torch.zeros(outputs.shape[:3], dtype=torch.long, device=outputs.device)
        for row, sentence in enumerate(batch):
            for kind, start, end in sentence.spans:
                tags[row, start:end, self.types.index(kind)] = 2
                tags[row, start, self.types.index(kind)] = 1
        if self.system == "crf":
            return -sum(crf(outputs[:, :, at], tags[:, :, at], mask) for at, crf in enumerate(self.crfs)) / mask.sum()
        targets = nn.functional.one_hot(tags, 3)[..., 1:].float()
        return (
            nn.functional.binary_cross_entropy_with_logits(outputs[mask], targets[mask], reduction="sum") / mask.sum()
        )

    def step(self, batch: Sequence[Sentence], optimiser: torch.optim.Optimizer) -> float:
        loss = self.train().loss(batch)
        self.scaler.scale(loss).backward()
        self.scaler.unscale_(optimiser)
        nn.utils.clip_grad_norm_(self.parameters(), 1.0)
        self.scaler.step(optimiser)
        self.scaler.update()
        optimiser.zero_grad()
        return loss.item()

    @torch.no_grad()
    def predict(self, sentences: Sequence[Sentence], batch_size: int) -> list[Sentence]:
        self.eval()
        batches = [sentences[at : at + batch_size] for at in range(0, len(sentences), batch_size)]
        found = [spans for batch in batches for spans in self._spans(*self.outputs(batch))]
        return [sentence.with_spans(spans) for sentence, spans in zip(sentences, found, strict=True)]

    def _spans(self, outputs: Tensor, mask: Tensor) -> list[list[Span]]:
        found: list[list[Span]] = [[] for _ in mask]
        if self.system == "globalpointer":
            for row, kind, start, last in (self.pair_scores(outputs, mask) > 0).nonzero().tolist():
                found[row].append(Span(self.types[kind], start, last + 1))
            return found
        for at, kind in enumerate(self.types):
            if self.system == "crf":
                paths = self.crfs[at].decode(outputs[:, :, at], mask)
            else:
                rows = [row[real].tolist() for row, real in zip(outputs[:, :, at], mask, strict=True)]
                paths = [[0 if max(b, i) <= 0 else 1 if b >= i else 2 for b, i in row] for row in rows]
            for spans, path in zip(found, paths, strict=True):
                for position, tag in enumerate(path):
                    if tag == 2 and position and path[position - 1]:
                        spans[-1] = spans[-1]._replace(end=position + 1)
                    elif tag:
                        spans.append(Span(kind, position, position + 1))
        return found
