"""What a system is: its own settings, a way to fit, and a way to load."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import msgspec

from scorer import Corpus, Sentence, Task
from systems.manifest import Manifest
from systems.run import Run


@dataclass(frozen=True)
class Data:
    """What a system is fitted on. A relative path among its `settings` starts at `base`."""

    train: Sequence[Sentence]
    dev: Corpus | None
    settings: Any
    manifest: Manifest
    base: Path = Path()

    @property
    def task(self) -> Task:
        return self.manifest.task


class Predictor(Protocol):
    def predict(self, sentences: Iterable[Sentence]) -> Iterable[Sentence]:
        """The same sentences in the same order, each `with_spans`."""


class System(Protocol):
    """A system that trains on the shared loop also sets `resumes = True`. It is then fitted by every process, and
    finds what it left in `run`. Any other is fitted by one process, into an empty folder."""

    @property
    def Settings(self) -> type[msgspec.Struct]:
        """Every field has a default."""

    def fit(self, data: Data, run: Run) -> None:
        """Write the model into `run.folder`."""

    def load(self, run: Run) -> Predictor: ...
