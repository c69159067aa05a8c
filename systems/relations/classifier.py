"""The model of `marker`: the vectors of the two mentions, classified."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from scorer import Problem, Sentence
from scorer.relations.pair import Pair, pairs_of
from systems.encoding.batching import CALL_COST, padded_batches
from systems.encoding.encoder import Encoder
from systems.encoding.subwords import Windows, subword_count
from systems.heads.tagger import BATCH_SUBWORDS
from systems.heads.tagger_files import load_parts
from systems.predictor import EncoderPredictor
from systems.relations import entity_types
from systems.relations.marks import GAP, Marked, marked, tell_placing
from systems.runs.manifest import Manifest
from systems.runs.run import Run
from systems.runtime import hardware

log = logging.getLogger(__name__)
# Pairs that are read, sorted by length and labelled together.
CHUNK = 20_000


class Row(NamedTuple):
    """One pair as the model reads it."""

    windows: Windows
    marked: Marked


class PairHead(nn.Module):
    def __init__(self, width: int, labels: int, dropout: float) -> None:
        super().__init__()
        layers = nn.Dropout(dropout), nn.Linear(4 * width, width), nn.GELU(), nn.Dropout(dropout)
        self.layers = nn.Sequential(*layers, nn.Linear(width, labels))

    def forward(self, words: Tensor, rows: Sequence[Row]) -> Tensor:
        """Map (batch, words, width) to logits (batch, labels), from each mention's opening mark and its words' mean."""
        weights = torch.zeros(len(rows), 4, words.size(1))
        for at, row in enumerate(rows):
            for role, (first, last) in enumerate((row.marked.subject, row.marked.object)):
                weights[at, role, first] = 1
                weights[at, 2 + role, first + 1 : last] = 1 / max(last - first - 1, 1)
        return self.layers((hardware.sent(weights, words.device) @ words).flatten(1))


class Classifier(nn.Module, EncoderPredictor):
    def __init__(self, encoder: Encoder, head: PairHead, manifest: Manifest, types: entity_types.Lookup | None) -> None:
        super().__init__()
        self.encoder = encoder
        self.head = head
        self.manifest = manifest
        self.types = types

    def forward(self, rows: Sequence[Row], gold: Sequence[int]) -> Tensor:
        """Return the batch's summed loss."""
        logits = self._logits(rows)
        labels = hardware.sent(torch.tensor(gold), logits.device)
        return nn.functional.cross_entropy(logits, labels, reduction="sum")

    def rows(self, pairs: Sequence[Pair]) -> list[Row]:
        split, learnt = self.encoder.split, self.manifest.relations
        texts = [marked(pair, learnt.typed, learnt.subject_first) for pair in pairs]
        words = chain([GAP], *(text.words for text in texts))
        sizes = {word: len(ids) for word, ids in split.pieces(words).items()}
        texts = [text.within(split.room, sizes) for text in texts]
        return list(map(Row, split([text.words for text in texts]), texts))

    def logits(self, rows: Sequence[Row]) -> Tensor:
        """Return the logits (pairs, labels), on the CPU."""
        self.eval()
        device = self.encoder.device.type
        budget = self.batch_subwords or BATCH_SUBWORDS.get(device, BATCH_SUBWORDS["cpu"])
        sizes = [subword_count(row.windows) for row in rows]
        found = torch.empty(len(rows), len(self.manifest.relations.labels))
        with hardware.memory_advice("Lower `batch_subwords=...`, or use the CPU."), torch.no_grad():
            for batch in padded_batches(sizes, budget, CALL_COST if device == "cpu" else budget // 4):
                found[batch] = self._logits([rows[at] for at in batch]).cpu()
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

    def _logits(self, rows: Sequence[Row]) -> Tensor:
        return self.head(self.encoder([row.windows for row in rows])[0], rows)


def load_classifier(run: Run, settings: Any) -> Classifier:
    manifest = run.manifest()
    encoder, head = load_parts(
        lambda width: PairHead(width, len(manifest.relations.labels), settings.dropout), run, settings
    )
    types = entity_types.kept_source(run) if settings.types_from else None
    return Classifier(encoder, head, manifest, types).to(hardware.device()).eval()
