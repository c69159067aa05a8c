"""What a run records about itself."""

from hashlib import sha256
from importlib.metadata import version
from typing import Any, Literal

import msgspec

from scorer import Task
from scorer.fingerprint import DataFile
from systems.settings import RESOURCE_SETTINGS, Settings, defaults_of

FORMAT_VERSION = 1
TYPES = "types"  # the role of what typed a relation run's mentions
LIBRARIES = ("nested-ner-harness", "torch", "transformers", "tokenizers", "pytorch-crf", "accelerate")
# A final fit, or another seed, is still the same recipe.
NOT_OF_THE_RECIPE = RESOURCE_SETTINGS | {"seed", "epochs", "patience", "precision"}


class Reading(msgspec.Struct, frozen=True):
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


class KnnChoice(msgspec.Struct, frozen=True):
    k: int
    model_weight: float
    dev_f1: float
    dev_f1_without: float
    read: list[Reading] = []
    sha256: str | None = None  # of the store


class Relations(msgspec.Struct, omit_defaults=True):
    """What a run of relations has taken from its data. It answers only `labels`."""

    labels: list[str] = []
    subject_first: bool = False
    typed: bool = False
    types_sha256: str | None = None
    schema: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {}  # where the task has none
    type_penalty: float = 0.0


class Request(msgspec.Struct, frozen=True, omit_defaults=True):
    """What was asked for besides the working folder's configuration, so that the same can be asked again."""

    member: str | None = None
    system: str | None = None
    recipe: str | None = None
    train: list[str] = []
    dev: str | None = None
    no_dev: bool = False
    folds: int | None = None
    self_train: list[str] = []
    settings: dict[str, Any] = {}
    reading: dict[str, Any] = {}
    allow_test_labels: bool = False


class Manifest(msgspec.Struct, kw_only=True):
    """Where a field is None or empty because an earlier release did not record it, it is unknown and accepted."""

    format_version: int = FORMAT_VERSION
    system: str
    task: Task
    settings: dict[str, Any]
    longest_entity: int
    train: list[DataFile]
    dev: DataFile | None
    self_training: DataFile | None = None  # the model-labelled sentences, named after their predictions
    adaptations: list[Adaptation] = []
    inherited: list[Reading] = []  # through an encoder that is a run, or the runs behind those predictions
    encoder_sha256: str | None = None
    relations: Relations = msgspec.field(default_factory=Relations)
    request: Request | None = None
    learning_rate: float | None = None  # the encoder's, as really used
    device: str | None = None
    precision: str | None = None
    # Before the tokenizer was given each word as it stands in running text, it was given them as separate words.
    subwords: Literal["separate", "running"] = "separate"
    versions: dict[str, str] = msgspec.field(default_factory=lambda: {name: version(name) for name in LIBRARIES})
    epochs: list[Epoch] = []
    best_epoch: int | None = None
    finished: bool = False
    files: dict[str, str] = {}  # the SHA-256 of each of the finished model's files
    replaces: list[str] = []  # the models that this folder held before
    knn: KnnChoice | None = None

    @property
    def dev_f1(self) -> float | None:
        """Of the epoch that was kept."""
        return next((epoch.dev["f1"] for epoch in self.epochs if epoch.dev and epoch.epoch == self.best_epoch), None)

    @property
    def schema_task(self) -> Task:
        return msgspec.structs.replace(self.task, schema=self.task.schema or self.relations.schema)

    @property
    def model(self) -> str:
        """The model's fingerprint. Without its files', the losses and times of its epochs tell it from any other."""
        return sha256(msgspec.json.encode(self.files or self.epochs, order="sorted")).hexdigest()

    @property
    def recipe(self) -> dict[str, str]:
        kept = {name: str(value) for name, value in self.settings.items() if name not in NOT_OF_THE_RECIPE}
        return {"system": self.system, **kept}

    @property
    def readings(self) -> list[Reading]:
        """All that the model has read, without its nearest neighbours."""
        return [
            *(Reading("train", "learnt", file) for file in self.train),
            *(Reading("dev", "chosen on", file) for file in [self.dev] if file),
            *(Reading("self-training", "unseen", file) for file in [self.self_training] if file),
            *(Reading("adaptation", "unseen", text) for step in self.adaptations for text in step.texts),
            *self.inherited,
        ]

    def changes_since(self, earlier: "Manifest") -> list[str]:
        """What makes this another training than `earlier`, in words."""
        if self.system != earlier.system:
            return [f"the system was {earlier.system} and is now {self.system}"]
        then, now = earlier._contents(), self._contents()
        changes = [f"{name} has other content" for name in now if then[name] != now[name]]
        weights = {self.encoder_sha256, earlier.encoder_sha256}
        # A setting that came later than a run had its default there.
        before = msgspec.structs.asdict(Settings()) | defaults_of(earlier.settings) | earlier.settings
        for name, value in self.settings.items():
            moved = name == "encoder" and len(weights) == 1 and None not in weights
            if before.get(name, value) != value and name not in RESOURCE_SETTINGS and not moved:
                changes.append(f"{name} was {before[name]} and is now {value}")
            elif name == "encoder" and len(weights - {None}) == 2:
                changes.append(f"the encoder {value} has other weights")
        return changes

    def _contents(self) -> dict[str, Any]:
        return {
            "the task": (self.task.types, self.task.subtypes, self.task.negative, self.task.schema),
            "the source of the types": self.relations.types_sha256,
            "the training data": [file.sha256 for file in self.train],
            "the self-training data": self.self_training and self.self_training.sha256,
            "the encoder's adaptation data": [[text.sha256 for text in a.texts] for a in self.adaptations],
            "the dev data": self.dev and self.dev.sha256,
        }
