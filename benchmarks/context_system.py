"""`globalpointer` on an encoder that also reads the sentence before and the sentence after, within a document.

It is the system that `benchmarks.documents` tries. It holds its whole input in memory, so it is for trials only.
"""

import random
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import torch

from scorer import Sentence
from scorer.corpus import documents_of
from systems.encoding.subwords import SubwordSplitter, Window, Windows, subword_count
from systems.heads.globalpointer import GlobalPointerHead
from systems.heads.head import Found
from systems.heads.settings import PointerSettings
from systems.heads.system import HeadSystem
from systems.heads.tagger import Tagger
from systems.runs.run import Run
from systems.system import Data
from systems.training.starting import fit
from systems.training.tagging import Tagging


def in_context(split: SubwordSplitter, sentences: Sequence[Sentence]) -> list[Windows]:
    """Return a window for each sentence, which holds its neighbours too but answers only for its own words."""
    windows = []
    for document in documents_of(sentences):
        pieces = split.pieces(document.tokens)
        ids = [[], *(list(chain.from_iterable(map(pieces.__getitem__, s.tokens))) for s in document.sentences), []]
        for at, sentence in enumerate(document.sentences):
            [[own]] = split([sentence.tokens])
            before, after = ids[at], ids[at + 2]
            row = before + ids[at + 1] + after
            if len(row) > split.room:
                raise ValueError(f"{sentence.place()} and its neighbours do not fit one window.")
            firsts, ends = ([place + len(before) for place in places] for places in (own.firsts, own.ends))
            windows.append([Window(split.prefix + row + split.suffix, firsts, ends)])
    return windows


class ContextTagger(Tagger):
    def predict(self, sentences: Iterable[Sentence], *, shared: bool = False) -> Iterator[Sentence]:
        text = list(sentences)
        windows = in_context(self.encoder.split, text)
        found: dict[int, Found] = {}
        with torch.inference_mode():
            for batch in self._batches(windows):
                found.update(zip(batch, self._decoded([windows[at] for at in batch]), strict=True))
        return (sentence.with_spans(*found[at]) for at, sentence in enumerate(text))


class ContextTagging(Tagging):
    def __init__(self, data: Data, run: Run) -> None:
        super().__init__(GlobalPointerHead, data, run)
        self.model = ContextTagger(self.model.encoder, self.model.head, data.settings.dropout)

    def epoch(self, rng: random.Random) -> tuple[Sequence[tuple[Windows, Sentence]], list[int]]:
        sentences = self.augmenter.epoch(rng)
        windows = in_context(self.model.encoder.split, sentences)
        return list(zip(windows, sentences, strict=True)), list(map(subword_count, windows))


class WithContext(HeadSystem):
    Settings = PointerSettings

    def __init__(self) -> None:
        super().__init__(GlobalPointerHead, PointerSettings)

    def fit(self, data: Data, run: Run) -> None:
        fit(lambda: ContextTagging(data, run), data, run)

    def load(self, run: Run) -> Tagger:
        plain = super().load(run)
        return ContextTagger(plain.encoder, plain.head).eval()
