"""`marker`, which reads a text once for each pair, and `packed`, which reads it once for many."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import msgspec

from systems import settings
from systems.encoding.files import ENCODER_FILES
from systems.relations import entity_types
from systems.runs.manifest import SeenText
from systems.runs.run import Run
from systems.runs.step import Input
from systems.system import Data, Export, System, Usage

if TYPE_CHECKING:
    from systems.relations.classifier import Classifier


class Marker(System):
    """An encoder reads the sentence with marks around the two mentions."""

    kinds = ("relations",)
    resumes = True
    model_files = (*ENCODER_FILES, entity_types.TYPES_TABLE, entity_types.TYPES_RUN)
    packs: ClassVar[bool] = False

    class Settings(settings.Encoding, frozen=True):
        epochs: settings.Count = 4
        head_learning_rate: settings.Rate = 1e-3
        max_subwords: Annotated[int, msgspec.Meta(ge=32)] = 256
        types_from: str | None = None
        """An entity run such as `runs/crf`, or an entity corpus, which gives types to the mentions that have none. A
        corpus is joined by the text of its sentences, so it must have the test sentences too. The new run keeps a copy
        of the entity run, or the corpus's hashes and offsets."""
        type_penalty: Annotated[float, msgspec.Meta(ge=0, le=1000)] | None = None
        """This is subtracted from the logit of each label that does not fit the mentions' types, by the task's `schema`
        or else by train. If it is not set, dev chooses among 0, 1, 2, 3, 5 and 8, and without dev it is 3."""

    def fit(self, data: Data, run: Run) -> None:
        from systems.relations.labelling import Labelling
        from systems.training.starting import fit

        fit(lambda: Labelling(data, run, self.packs), data, run)

    def load(self, run: Run) -> "Classifier[Any]":
        from systems.relations.building import load_classifier

        return load_classifier(run, run.settings(self.Settings))

    def export(self, export: Export) -> Usage:
        from systems.heads.tagger_files import export_model

        if not export.manifest.settings.get("types_from"):
            return export_model(self.load(export.run), export)
        entity_types.export_source(export)
        usage = export_model(self.load(export.run), export)
        return usage._replace(limits=["Where a record lacks those types, the entity model in `types/` supplies them."])

    def further_inputs(self, settings: Settings, base: Path) -> list[Input]:
        source = settings.types_from
        return [Input("source of types", source, entity_types.types_fingerprint(base / source))] if source else []

    def further_texts(self, settings: Settings, base: Path) -> list[SeenText]:
        return entity_types.seen_texts(settings.types_from, base) if settings.types_from else []


class Packed(Marker):
    """An encoder reads the plain text, and markers that share its positions stand for all of its pairs at once."""

    packs = True

    class Settings(Marker.Settings, frozen=True):
        epochs: settings.Count = 8
        batch_size: settings.Count = 8
