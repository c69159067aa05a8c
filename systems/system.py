"""What a system is: its own settings, a way to fit, and a way to load."""

from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from scorer import Corpus, Problem, Score, Sentence, Task, align
from scorer.metric.scoring import evaluate
from scorer.relations.pair import pairs_of
from systems.predictor import Predictor, tagged
from systems.runs.manifest import Epoch, Manifest, SeenText
from systems.runs.run import Run
from systems.runs.step import Input


class Watcher:
    """A watcher is told how a training in the shared loop goes. `step` counts from the start of the first epoch."""

    def start(self, step: int) -> None: ...

    def step(self, step: int, loss: float, rate: float) -> None: ...

    def epoch(self, step: int, epoch: Epoch) -> None: ...


@dataclass(frozen=True)
class Data:
    """What a system is fitted on. A relative path among its `settings` starts at `base`.

    A system that learns the relations of documents gets their candidate pairs as `train` and `dev`. `early` has the
    numbers of the sentences of `train` that belong to the early stage alone.
    """

    train: Sequence[Sentence]
    dev: Corpus | None
    settings: Any
    manifest: Manifest
    base: Path = Path()
    dev_text: Corpus | None = None  # for character offsets: dev as it is cut with no knowledge of its labels
    watchers: Sequence[Watcher] = ()
    dev_documents: Corpus | None = None  # those that the pairs of `dev` were made from
    early: Set[int] = frozenset()

    @property
    def own(self) -> Sequence[Sentence]:
        """The sentences that show what the task's data is like: those of other corpora only if there are no more."""
        return [each for at, each in enumerate(self.train) if not each.unknown and at not in self.early] or self.train

    @property
    def task(self) -> Task:
        return self.manifest.task

    def dev_score(self, predictor: "Predictor", *, shared: bool = False) -> Score | None:
        """Return what predicting dev and scoring it by the task's metric would give."""
        if not self.dev:
            return None
        found = Corpus(list(tagged(predictor, self.dev_text or self.dev, self.task, shared=shared)))
        if self.dev_text:
            ours, gold = align(found, self.dev)
            return evaluate(ours, gold, self.task)
        return self.score_of(found)

    def score_of(self, answers: Iterable[Sentence]) -> Score:
        """Score an answer to each item of `dev`. A document's relation that is no candidate counts as missed."""
        candidates, gold = self.manifest.relations.candidates, self.dev_documents
        if not candidates or not gold:
            return evaluate(answers, self.dev or (), self.task)
        found = gold.with_documents(candidates.answered(gold.documents(), pairs_of(answers)))
        return evaluate(found, gold, candidates.task, of="relations")


@dataclass(frozen=True)
class Export:
    """A run that is being exported to `target`. What a system changes in `manifest` goes into the export's manifest."""

    run: Run
    target: Run
    manifest: Manifest
    base: Path = Path()
    no_knn: bool = False


class Usage(NamedTuple):
    """What a system says on the card of its export.

    `instructions` is the Markdown that precedes this package's snippet. In it, `$folder` and `$sentence` become Python
    strings. `labels` are those that the model can predict, if it cannot predict all of its task's.
    """

    instructions: str = "Install nested-ner-harness, and give it this folder:"
    library: str = "nested-ner-harness"
    pipeline_tag: str | None = None
    labels: Sequence[str] = ()
    limits: Sequence[str] = ()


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
        """Return the model that `fit` wrote into `run.folder`."""
        raise NotImplementedError

    def export(self, export: Export) -> Usage:
        """Write the model into `export.target.folder`, so that `load` gives the run's answers from there, or refuse."""
        message = f"is a {export.manifest.system} run, which has no weights of its own that can be published."
        raise Problem(export.run.folder, None, message)

    def takes_neighbours(self) -> bool:
        """Return whether nearest neighbours can be added to its runs."""
        return False

    def takes_unknown_types(self) -> bool:
        """Return whether `fit` learns nothing from a sentence about the types in its `unknown`."""
        return False

    def takes_stages(self) -> bool:
        """Return whether `fit` learns the sentences in `Data.early` only in an early stage."""
        return False

    def further_inputs(self, settings: Any, base: Path) -> list[Input]:
        """Return the files that these settings name, besides the encoder, for the run's step record."""
        return []

    def further_texts(self, settings: Any, base: Path) -> list[SeenText]:
        """Return the texts that reach the model through those files, for the search for leaks."""
        return []
