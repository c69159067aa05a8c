"""What a system is: its own settings, a way to fit, and a way to load."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import tee
from pathlib import Path
from typing import Any, ClassVar, Protocol

from scorer import Corpus, Problem, Score, Sentence, Task, align
from scorer.metric.scoring import evaluate
from systems.runs.manifest import Epoch, Manifest, SeenText
from systems.runs.run import Run
from systems.runs.step import Input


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

    def dev_score(self, predictor: "Predictor", *, shared: bool = False) -> Score | None:
        """Return what predicting dev and scoring it by the task's metric would give."""
        if not self.dev:
            return None
        found = Corpus(list(tagged(predictor, self.dev_text or self.dev, shared=shared)))
        ours, gold = align(found, self.dev) if self.dev_text else (found, self.dev)
        return evaluate(ours, gold, self.task)


class Predictor(Protocol):
    def predict(self, sentences: Iterable[Sentence]) -> Iterable[Sentence]:
        """The same sentences in the same order, each `with_spans`; pairs, each `with_label`."""


class System:
    """A system has its own `Settings`, in which every field has a default, a `fit` and a `load`.

    A user's class needs only those three, and gets the rest from here.
    """

    Settings: Any
    kinds: ClassVar[tuple[str, ...]] = ("entities",)
    # A system on the shared loop is fitted by every process, and finds what it left in the run. Any other is fitted
    # by one process, into an empty folder.
    resumes: ClassVar[bool] = False
    # The names that it may write into a run. Without any, all that `fit` leaves there is the model's.
    model_files: ClassVar[tuple[str, ...]] = ()

    def fit(self, data: Data, run: Run) -> None:
        """Write the model into `run.folder`."""
        raise NotImplementedError

    def load(self, run: Run) -> Predictor:
        raise NotImplementedError

    def further_inputs(self, settings: Any, base: Path) -> list[Input]:
        """Return the files that these settings name, besides the encoder, for the run's step record."""
        return []

    def further_texts(self, settings: Any, base: Path) -> list[SeenText]:
        """Return the texts that reach the model through those files, for the search for leaks."""
        return []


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
