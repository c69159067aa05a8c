"""What a system is: its own settings, a way to fit, and a way to load."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import tee
from pathlib import Path
from typing import Any, Protocol

import msgspec

from scorer import Corpus, Counts, Problem, Sentence, Task, align
from scorer.metric.scoring import micro
from systems.runs.manifest import Epoch, Manifest
from systems.runs.run import Run


class Watcher:
    """Is told how a training on the one loop goes. `step` counts from its very start."""

    def start(self, step: int) -> None: ...

    def step(self, step: int, loss: float, rate: float) -> None: ...

    def epoch(self, step: int, epoch: Epoch) -> None: ...


@dataclass(frozen=True)
class Data:
    """What a system is fitted on. A relative path among its `settings` starts at `base`."""

    train: Sequence[Sentence]
    dev: Corpus | None
    settings: Any
    manifest: Manifest
    base: Path = Path()
    dev_text: Corpus | None = None  # for character offsets: dev as it is cut with no knowledge of its labels
    watchers: Sequence[Watcher] = ()

    @property
    def task(self) -> Task:
        return self.manifest.task

    def dev_counts(self, predictor: "Predictor", *, shared: bool = False) -> Counts | None:
        """As predicting and scoring dev would give them."""
        if not self.dev:
            return None
        found = Corpus(list(tagged(predictor, self.dev_text or self.dev, shared=shared)))
        ours, gold = align(found, self.dev) if self.dev_text else (found, self.dev)
        return micro(ours, gold, self.task)


class Predictor(Protocol):
    def predict(self, sentences: Iterable[Sentence]) -> Iterable[Sentence]:
        """The same sentences in the same order, each `with_spans`; pairs, each `with_label`."""


class System(Protocol):
    """A system that trains on the shared loop also sets `resumes = True`. It is then fitted by every process, and
    finds what it left in `run`. Any other is fitted by one process, into an empty folder.

    One for relations sets `kinds = ("relations",)`.
    """

    @property
    def Settings(self) -> type[msgspec.Struct]:
        """Every field has a default."""

    def fit(self, data: Data, run: Run) -> None:
        """Write the model into `run.folder`."""

    def load(self, run: Run) -> Predictor: ...


def is_tagger(predictor: Predictor) -> bool:
    """Whether it is a head on an encoder. No other system should have to import torch for this."""
    return "systems.heads.tagger" in sys.modules and isinstance(predictor, sys.modules["systems.heads.tagger"].Tagger)


def has_encoder(predictor: Any) -> bool:
    module = sys.modules.get("systems.encoding.encoder")
    return bool(module and isinstance(getattr(predictor, "encoder", None), module.Encoder))


def tagged(predictor: Any, sentences: Iterable[Sentence], *, shared: bool = False) -> Iterator[Sentence]:
    """A system never sees the input's labels, and cannot change its text. `shared` is as for `Tagger.predict`."""
    if is_tagger(predictor):
        yield from predictor.predict(sentences, shared=shared)
        return
    texts, given = tee(sentence.blind() for sentence in sentences)
    answers = iter(predictor.predict(given))
    for text in texts:
        if (answer := next(answers, None)) is None or (answer.tokens, answer.identity) != (text.tokens, text.identity):
            raise Problem(text.path, text.line(), "the system skipped or changed this sentence. Correct its `predict`.")
        yield text.answered_as(answer)
    next(answers, None)  # so that it can say what it has counted
