"""What a run records about itself."""

from hashlib import sha256
from importlib.metadata import version
from itertools import chain, repeat
from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from scorer import Corpus, Metric, Score, Task
from scorer.fingerprint import DataFile
from scorer.metric.rules import Target, metric_of
from scorer.relations.candidates import Candidates
from systems.runs.migration import migrated
from systems.runs.step import Step
from systems.runs.training_step import ENCODER
from systems.runs.treatment import Treatment, early_epochs

FORMAT_VERSION = 2
TYPES = "types"  # the role of what typed a relation run's mentions
LIBRARIES = ("nested-ner-harness", "torch", "transformers", "tokenizers", "accelerate")
# A final fit, or another seed, is still the same recipe.
NOT_OF_THE_RECIPE = {"seed", "epochs", "patience", "precision"}


class SeenText(msgspec.Struct, frozen=True):
    """One text that went into a result. Its labels were learnt, or chosen on, or never seen."""

    role: str
    labels: Literal["learnt", "chosen on", "unseen"]
    data: DataFile


class Adaptation(msgspec.Struct, frozen=True):
    """One round of masked-language training of `encoder` on unlabelled text."""

    encoder: str
    texts: list[DataFile]
    epochs: int
    learning_rate: float


class Epoch(msgspec.Struct, frozen=True):
    epoch: int
    loss: float
    seconds: float
    dev: dict[str, float] | None = None

    @property
    def score(self) -> float | None:
        """The figure on dev under the task's metric. Earlier releases had no metric but F1."""
        return self.dev.get("score", self.dev["f1"]) if self.dev else None


def dev_figures(score: Score | None) -> dict[str, float] | None:
    """Return what an epoch records of its score on dev."""
    return score.overall.as_dict() | {"score": score.value} if score else None


class KnnScores(msgspec.Struct, frozen=True):
    """The figures on dev under the metric of this name, with the neighbours and without them."""

    metric: str
    score: float
    score_without: float


class KnnChoice(msgspec.Struct, frozen=True):
    k: int
    model_weight: float
    dev_f1: float
    dev_f1_without: float
    read: list[SeenText] = []
    sha256: str | None = None  # of the store
    scores: KnnScores | msgspec.UnsetType = msgspec.UNSET  # earlier releases had no metric but F1

    @property
    def on_dev(self) -> KnnScores:
        return self.scores or KnnScores("F1", self.dev_f1, self.dev_f1_without)


class Relations(msgspec.Struct, omit_defaults=True):
    """What a run of relations has taken from its data. It answers only `labels`."""

    labels: list[str] = []
    subject_first: bool = False
    typed: bool = False
    schema: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {}  # where the task has none
    type_penalty: float = 0.0
    packed: bool = False  # whether the pairs of a text share a pass
    mention_types: list[str] = []  # those that a packed model has vectors for
    candidates: Candidates | None = None  # where it has learnt from documents, and not from a file of pairs


class Manifest(msgspec.Struct, kw_only=True):
    """The contents of manifest.json. What an earlier release did not record is None or empty, and counts as unknown."""

    format_version: int = FORMAT_VERSION
    trained_in_format: int = FORMAT_VERSION  # which stays when an old manifest is saved again or exported
    system: str
    task: Task
    settings: dict[str, Any]
    step: Step  # its arguments are empty for a run from before they were recorded
    earlier_defaults: dict[str, Any] = {}  # those that it began with, where a later release has others
    longest_entity: int
    train: list[DataFile]
    dev: DataFile | None
    treatments: list[Treatment] = []  # one for each file of `train`, or none where all are learnt as they stand
    self_training: DataFile | None = None  # the model-labelled sentences, named after their predictions
    adaptations: list[Adaptation] = []
    inherited: list[SeenText] = []  # through an encoder that is a run, or the runs behind those predictions
    relations: Relations = msgspec.field(default_factory=Relations)
    learning_rate: float | None = None  # the encoder's, as really used
    device: str | None = None
    precision: str | None = None
    # Whether the tokenizer is given each word as it stands in running text, or as a separate word.
    subwords: Literal["separate", "running"] = "running"
    versions: dict[str, str] = msgspec.field(default_factory=lambda: {name: version(name) for name in LIBRARIES})
    epochs: list[Epoch] = []
    best_epoch: int | None = None
    finished: bool = False
    file_names: list[str] = []  # what its system may write
    files: dict[str, str] = {}  # the SHA-256 of each of the finished model's files
    replaces: list[str] = []  # the models that this folder held before
    knn: KnnChoice | None = None

    @classmethod
    def of(cls, table: Any) -> "Manifest":
        """Convert decoded JSON of any format version. Raises `msgspec.ValidationError` if it is damaged."""
        return msgspec.convert(migrated(msgspec.convert(table, dict[str, Any])), cls)

    @property
    def stated_task(self) -> Task:
        """The task of the user's files. Where those are documents, a relation system's own `task` is to label pairs."""
        return self.relations.candidates.task if self.relations.candidates else self.task

    @property
    def target(self) -> Target:
        """What the run is judged by, which is "relations" only for those of documents."""
        return "relations" if self.relations.candidates else "entities"

    def data_file(self, corpus: Corpus) -> DataFile:
        """Return the record of labelled data, whose fingerprint covers what this run learns."""
        return DataFile.of(corpus, relations=self.target == "relations")

    @property
    def dev_f1(self) -> float | None:
        """The dev micro-F1 of the epoch that was kept."""
        return next((epoch.dev["f1"] for epoch in self.epochs if epoch.dev and epoch.epoch == self.best_epoch), None)

    @property
    def metric(self) -> Metric:
        """The metric by which the epoch was chosen."""
        return metric_of(self.stated_task, self.target)

    @property
    def dev_score(self) -> float | None:
        """The figure on dev of the epoch that was kept, under that metric."""
        return next((epoch.score for epoch in self.epochs if epoch.epoch == self.best_epoch), None)

    @property
    def treated(self) -> list[tuple[DataFile, Treatment]]:
        """Each training file with its treatment."""
        return list(zip(self.train, chain(self.treatments, repeat(Treatment())), strict=False))

    @property
    def early_epochs(self) -> int:
        """The number of epochs in which some file is learnt that the later ones leave out."""
        has_stages = any(treatment.stage == "early" for treatment in self.treatments)
        return early_epochs(self.settings["epochs"]) if has_stages else 0

    @property
    def schema_task(self) -> Task:
        return msgspec.structs.replace(self.task, schema=self.task.schema or self.relations.schema)

    @property
    def model(self) -> str:
        """The model's fingerprint. Without checksums, the losses and times of its epochs tell it from any other."""
        return sha256(msgspec.json.encode(self.files or self.epochs, order="sorted")).hexdigest()

    @property
    def encoder_sha256(self) -> str | None:
        """The fingerprint of the weights that the training started from."""
        encoder = self.step.input_as(ENCODER)
        return encoder.fingerprint if encoder else None

    def record_encoder(self, weights: str | None) -> None:
        """Record the encoder's fingerprint, which one from the hub has only once it has been downloaded."""
        inputs = [replace(given, fingerprint=weights) if given.role == ENCODER else given for given in self.step.inputs]
        self.step = replace(self.step, inputs=inputs)

    @property
    def deciding_settings(self) -> dict[str, Any]:
        """The settings without those that only fit the work to a machine."""
        return {name: value for name, value in self.settings.items() if name in (ENCODER, *self.step.settings)}

    @property
    def recipe(self) -> dict[str, str]:
        kept = {name: str(value) for name, value in self.deciding_settings.items() if name not in NOT_OF_THE_RECIPE}
        return {"system": self.system, **kept}

    @property
    def seen_texts(self) -> list[SeenText]:
        """The texts that the model has read, not counting those of its nearest neighbours."""
        texts = [SeenText("train", "learnt", file) for file in self.train]
        if self.dev:
            texts.append(SeenText("dev", "chosen on", self.dev))
        if self.self_training:
            texts.append(SeenText("self-training", "unseen", self.self_training))
        for adaptation in self.adaptations:
            texts += [SeenText("adaptation", "unseen", text) for text in adaptation.texts]
        return texts + self.inherited
