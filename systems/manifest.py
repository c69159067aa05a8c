"""What a run records about itself."""

from hashlib import sha256
from importlib.metadata import version
from typing import Any

import msgspec

from scorer import Corpus, Task
from systems.settings import RESOURCE_SETTINGS, Settings

FORMAT_VERSION = 1
LIBRARIES = ("nested-ner-harness", "torch", "transformers", "tokenizers", "pytorch-crf", "accelerate")


class DataFile(msgspec.Struct, frozen=True):
    """`sha256` covers tokens and spans, so it ignores line ends and the file's form."""

    path: str
    sentences: int
    sha256: str

    @classmethod
    def of(cls, corpus: Corpus) -> "DataFile":
        content = msgspec.json.encode([(sentence.tokens, sorted(sentence.view("all"))) for sentence in corpus])
        return cls(corpus.path, len(corpus), sha256(content).hexdigest())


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


class Manifest(msgspec.Struct, kw_only=True):
    format_version: int = FORMAT_VERSION
    system: str
    task: Task
    settings: Settings
    longest_entity: int
    train: list[DataFile]
    dev: DataFile | None
    self_training: DataFile | None = None  # the model-labelled sentences, named after their predictions
    adaptations: list[Adaptation] = []
    bf16: bool = False
    versions: dict[str, str] = msgspec.field(default_factory=lambda: {name: version(name) for name in LIBRARIES})
    epochs: list[Epoch] = []
    best_epoch: int | None = None
    finished: bool = False
    knn: KnnChoice | None = None

    @property
    def dev_f1(self) -> float | None:
        """Of the epoch that was kept."""
        return next((epoch.dev["f1"] for epoch in self.epochs if epoch.dev and epoch.epoch == self.best_epoch), None)

    def changes_since(self, earlier: "Manifest") -> list[str]:
        """What makes this another training than `earlier`, in words."""
        then, now = earlier._identity(), self._identity()
        return [
            f"{name} has other content" if name.endswith((" task", " data"))
            else f"{name} was {then[name]} and is now {now[name]}"
            for name in now
            if then[name] != now[name]
        ]  # fmt: skip

    def _identity(self) -> dict[str, Any]:
        settings = msgspec.structs.asdict(self.settings)
        return {
            "the system": self.system,
            "the task": (self.task.types, self.task.subtypes),
            "the training data": [file.sha256 for file in self.train],
            "the self-training data": self.self_training and self.self_training.sha256,
            "the encoder's adaptation data": [[text.sha256 for text in a.texts] for a in self.adaptations],
            "the dev data": self.dev and self.dev.sha256,
            **{name: value for name, value in settings.items() if name not in RESOURCE_SETTINGS},
        }
