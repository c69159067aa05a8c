"""`marker`: an encoder that reads the sentence with marks around the two mentions."""

from typing import TYPE_CHECKING, Annotated

import msgspec

from systems import settings
from systems.runs.run import Run
from systems.system import Data

if TYPE_CHECKING:
    from systems.relations.classifier import Classifier


class Marker:
    kinds = ("relations",)
    resumes = True

    class Settings(settings.Encoding, frozen=True):
        epochs: settings.Count = 4
        head_learning_rate: settings.Rate = 1e-3
        max_subwords: Annotated[int, msgspec.Meta(ge=32)] = 256
        types_from: str | None = None
        type_penalty: Annotated[float, msgspec.Meta(ge=0, le=1000)] | None = None

    def fit(self, data: Data, run: Run) -> None:
        from systems.relations.labelling import Labelling
        from systems.training.starting import teach

        teach(lambda: Labelling(data, run), data, run)

    def load(self, run: Run) -> "Classifier":
        from systems.relations.classifier import load_classifier

        return load_classifier(run, run.settings(self.Settings))
