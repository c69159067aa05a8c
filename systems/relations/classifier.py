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
    windows: Windows
    marked: Marked


class PairHead(nn.Module):
    def __init__(self, width: int, labels: int, dropout: float) -> None:
        super().__init__()
        layers = nn.Dropout(dropout), nn.Linear(4 * width, width), nn.GELU(), nn.Dropout(dropout)
        self.layers = nn.Sequential(*layers, nn.Linear(width, labels))

    def forward(self, words: Tensor, rows: Sequence[Row]) -> Tensor:
        """(batch, words, width) to (batch, labels), from each mention's opening mark and the mean over its words."""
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
        """The batch's summed loss."""
        logits = self._logits(rows)
        labels = hardware.sent(torch.tensor(gold), logits.device)
        return nn.functional.cross_entropy(logits, labels, reduction="sum")

    def rows(self, pairs: Sequence[Pair]) -> list[Row]:
        split, learnt = self.encoder.split, self.manifest.relations
        texts = [marked(pair, learnt.typed, learnt.subject_first) for pair in pairs]
        sizes = {word: len(ids) for word, ids in split.pieces(chain([GAP], *(t.words for t in texts))).items()}
        texts = [text.within(split.room, sizes) for text in texts]
        return list(map(Row, split([text.words for text in texts]), texts))

    def logits(self, rows: Sequence[Row]) -> Tensor:
        """(pairs, labels), on the CPU"""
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
        """(pairs, labels): 1 where the label does not suit the mentions' types."""
        task, labels = self.manifest.schema_task, self.manifest.relations.labels
        types = [(pair.subject.type, pair.object.type) for pair in pairs]
        rows = {two: [not task.suits(label, *two) for label in labels] for two in set(types)}
        return torch.tensor([rows[two] for two in types], dtype=torch.float32)

    def answered(self, pairs: Sequence[Pair], logits: Tensor) -> Iterator[Pair]:
        for pair, chances in zip(pairs, logits.softmax(1).tolist(), strict=True):
            yield pair.with_likeliest(dict(zip(self.manifest.relations.labels, chances, strict=True)))

    def predict(self, sentences: Iterable[Sentence]) -> Iterator[Pair]:
        stream, learnt = iter(sentences), self.manifest.relations
        while given := pairs_of(islice(stream, CHUNK)):
            tell_placing(given)
            pairs = entity_types.typed(given, self.types)
            if learnt.typed and 2 * (untyped := sum(not entity_types.is_typed(p) for p in pairs)) > len(pairs):
                log.warning("This run learnt with types, and %d of %d pairs lack them.", untyped, len(pairs))
            yield from self.answered(given, self.logits(self.rows(pairs)) - learnt.type_penalty * self.misfits(pairs))

    def _logits(self, rows: Sequence[Row]) -> Tensor:
        return self.head(self.encoder([row.windows for row in rows])[0], rows)


def load_classifier(run: Run, settings: Any) -> Classifier:
    manifest = run.manifest()
    encoder, head = load_parts(
        lambda width: PairHead(width, len(manifest.relations.labels), settings.dropout), run, settings
    )
    types = entity_types.kept_source(run) if settings.types_from else None
    return Classifier(encoder, head, manifest, types).to(hardware.device()).eval()
