"""What `marker` and `packed` share: a model that lays pairs out in rows of encoder input, and labels them."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, Generic, Protocol, TypeVar

import torch
from torch import Tensor, nn

from scorer import Problem, Sentence
from scorer.relations.pair import Pair, pairs_of
from systems.encoding.batching import CALL_COST, padded_batches
from systems.encoding.encoder import Encoder
from systems.heads.tagger import BATCH_SUBWORDS
from systems.predictor import EncoderPredictor
from systems.relations import entity_types
from systems.relations.marks import tell_placing
from systems.runs.manifest import Manifest
from systems.runtime import hardware

log = logging.getLogger(__name__)
# Pairs that are read, sorted by length and labelled together.
CHUNK = 20_000


class Row(Protocol):
    """One row of encoder input."""

    @property
    def size(self) -> int:
        """The row's length in sub-words."""

    @property
    def pairs(self) -> list[int]:
        """The numbers of the pairs that the row answers."""


R = TypeVar("R", bound=Row)


class Classifier(nn.Module, EncoderPredictor, Generic[R]):
    def __init__(self, encoder: Encoder, head: Any, manifest: Manifest, types: entity_types.Lookup | None) -> None:
        super().__init__()
        self.encoder = encoder
        self.head = head
        self.manifest = manifest
        self.types = types

    def rows(self, pairs: Sequence[Pair]) -> list[R]:
        """Return rows that answer each of the pairs once."""
        raise NotImplementedError

    def row_logits(self, rows: Sequence[R]) -> Tensor:
        """Return the logits (pairs, labels) of one batch, in the order in which its rows list their pairs."""
        raise NotImplementedError

    def forward(self, rows: Sequence[R], gold: Sequence[Sequence[int]]) -> Tensor:
        """Return the batch's summed loss. `gold` has the labels of each row's pairs."""
        logits = self.row_logits(rows)
        labels = hardware.sent(torch.tensor([label for row in gold for label in row]), logits.device)
        return nn.functional.cross_entropy(logits, labels, reduction="sum")

    def logits(self, rows: Sequence[R]) -> Tensor:
        """Return the logits (pairs, labels) on the CPU, in the order of the pairs that the rows were made from."""
        self.eval()
        device = self.encoder.device.type
        budget = self.batch_subwords or BATCH_SUBWORDS.get(device, BATCH_SUBWORDS["cpu"])
        sizes = [row.size for row in rows]
        found = torch.empty(sum(len(row.pairs) for row in rows), len(self.manifest.relations.labels))
        with hardware.memory_advice("Lower `batch_subwords=...`, or use the CPU."), torch.no_grad():
            for numbers in padded_batches(sizes, budget, CALL_COST if device == "cpu" else budget // 4):
                batch = [rows[at] for at in numbers]
                found[[pair for row in batch for pair in row.pairs]] = self.row_logits(batch).cpu()
        if not found.isfinite().all():
            raise Problem(None, None, "this encoder's numbers overflow. Use float32 as the precision.")
        return found

    def misfits(self, pairs: Sequence[Pair]) -> Tensor:
        """Return (pairs, labels), which is 1 where the label does not suit the mentions' types and 0 elsewhere."""
        task, labels = self.manifest.schema_task, self.manifest.relations.labels
        types = [(pair.subject.type, pair.object.type) for pair in pairs]
        rows = {both: [not task.suits(label, *both) for label in labels] for both in set(types)}
        return torch.tensor([rows[both] for both in types], dtype=torch.float32)

    def answered(self, pairs: Sequence[Pair], logits: Tensor) -> Iterator[Pair]:
        for pair, probabilities in zip(pairs, logits.softmax(1).tolist(), strict=True):
            yield pair.with_likeliest(dict(zip(self.manifest.relations.labels, probabilities, strict=True)))

    def predict(self, sentences: Iterable[Sentence]) -> Iterator[Pair]:
        stream, learnt = iter(sentences), self.manifest.relations
        while given := pairs_of(islice(stream, CHUNK)):
            tell_placing(given)
            pairs = entity_types.typed(given, self.types)
            untyped = sum(not entity_types.is_typed(pair) for pair in pairs)
            if learnt.typed and untyped > len(pairs) / 2:
                log.warning("This run learnt with types, and %d of %d pairs lack them.", untyped, len(pairs))
            logits = self.logits(self.rows(pairs)) - learnt.type_penalty * self.misfits(pairs)
            yield from self.answered(given, logits)
