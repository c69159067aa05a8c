"""An encoder and a head: the model that is trained, saved and asked for spans."""

from collections.abc import Iterable, Iterator, Sequence
from zlib import crc32

import msgspec
import torch
from accelerate.utils import gather_object
from torch import Tensor, nn

from scorer import Problem, Sentence, Task
from systems.checking import WrongAnswer, checked_spans
from systems.encoding.batching import CALL_COST, padded_batches
from systems.encoding.encoder import Encoder
from systems.encoding.subwords import Windows, subword_count
from systems.heads.head import Found, Head
from systems.heads.stretches import stretches_of
from systems.predictor import EncoderPredictor, ParallelPredictor
from systems.runtime import hardware, processes

# Words that are read, sorted by length and tagged together. It bounds memory, whatever the input's size.
CHUNK_WORDS = 50_000
# Sub-words per batch. A CPU is quickest while a batch's activations fit its cache.
BATCH_SUBWORDS = {"cpu": 1024, "cuda": 16_384, "mps": 4096}


class Tagger(nn.Module, EncoderPredictor, ParallelPredictor):
    def __init__(self, encoder: Encoder, head: Head, dropout: float = 0.0) -> None:
        super().__init__()
        self.encoder = encoder
        self.dropout = nn.Dropout(dropout)
        self.head = head

    @property
    def task(self) -> Task:
        return self.head.spec.task

    def forward(self, windows: Sequence[Windows], gold: Sequence[Sentence]) -> Tensor:
        """Return the batch's summed loss."""
        words, mask = self.encoder(windows)
        return self.head.loss(self.dropout(words), mask, gold)

    def predict(self, sentences: Iterable[Sentence], *, shared: bool = False) -> Iterator[Sentence]:
        """Yield the same sentences in the same order, with their predicted spans.

        With `shared`, all processes are given the same text, and each does a part of the work.
        """
        chunk: list[Sentence] = []
        words = 0
        for sentence in sentences:
            chunk.append(sentence)
            words += len(sentence.tokens) + 1
            if words >= CHUNK_WORDS:
                yield from self._predict_chunk(chunk, shared)
                chunk, words = [], 0
        yield from self._predict_chunk(chunk, shared)

    def encoded(self, sentences: Sequence[Sentence]) -> Iterator[tuple[list[int], Tensor, Tensor]]:
        """Yield, for each batch, the sentences' indices, their word vectors and the mask."""
        windows = self.encoder.split([sentence.tokens for sentence in sentences])
        for batch in self._batches(windows):
            with torch.inference_mode():
                words, mask = self.encoder([windows[index] for index in batch])
            yield batch, words, mask

    def _batches(self, windows: Sequence[Windows]) -> list[list[int]]:
        self.eval()
        device = self.encoder.device.type
        budget = self.batch_subwords or BATCH_SUBWORDS.get(device, BATCH_SUBWORDS["cpu"])
        sizes = [subword_count(sentence) for sentence in windows]
        batches = padded_batches(sizes, budget, CALL_COST if device == "cpu" else budget // 4)
        without_empty_sentences = [[index for index in batch if sizes[index]] for batch in batches]
        return [batch for batch in without_empty_sentences if batch]

    def _predict_chunk(self, sentences: Sequence[Sentence], shared: bool) -> list[Sentence]:
        shared = shared and processes.count() > 1
        stretches = [
            stretch
            for index, sentence in enumerate(sentences)
            for stretch in stretches_of(index, sentence, self.head.spec.longest_entity)
        ]
        windows = self.encoder.split([stretch.tokens for stretch in stretches])
        batches = self._batches(windows)
        if shared:
            batches = batches[_own_batches(sentences)]
        decoded: list[tuple[int, Found]] = []
        with (
            hardware.memory_advice("Even one sentence does not fit: free some, or use the CPU."),
            torch.inference_mode(),
        ):
            for batch in batches:
                decoded += zip(batch, self._decoded([windows[index] for index in batch]), strict=True)
        if shared:
            decoded = gather_object(decoded)
        found, types = [Found([], {}) for _ in sentences], dict.fromkeys(self.task.labels)
        for index, part in sorted(decoded, key=lambda pair: pair[0]):
            stretch = stretches[index]
            try:
                part = Found(*checked_spans(part.spans, part.scores, len(stretch.tokens), types))
            except WrongAnswer as wrong:
                raise wrong.at(sentences[stretch.sentence], "decode") from None
            stretch.add(part, found[stretch.sentence])
        return [sentence.with_spans(*whole) for sentence, whole in zip(sentences, found, strict=True)]

    def _decoded(self, batch: Sequence[Windows]) -> list[Found]:
        """Decode a batch, in halves if it does not fit in memory."""
        try:
            words, mask = self.encoder(batch)
            if self.encoder.precision == "fp16" and not words.isfinite().all():
                raise Problem(None, None, "this encoder overflows in fp16. Use float32 as the precision.")
            return self.head.decode(words, mask)
        except (MemoryError, RuntimeError) as error:
            if not hardware.is_out_of_memory(error) or len(batch) == 1:
                raise
        return self._decoded(batch[: len(batch) // 2]) + self._decoded(batch[len(batch) // 2 :])


def _own_batches(sentences: Sequence[Sentence]) -> slice:
    """Return this process's share of the batches. All make the same batches, so their number changes no result."""
    world = processes.state()
    text = crc32(msgspec.json.encode([sentence.tokens for sentence in sentences]))
    if len(set(gather_object([text]))) > 1:
        raise Problem(None, None, "the processes have read different texts. Give them one file, and no pipe.")
    return slice(world.process_index, None, world.num_processes)
