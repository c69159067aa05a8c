"""The built-in heads as systems, each with the settings that it reads."""

import msgspec

from scorer import Problem
from systems.encoding.provenance import located
from systems.heads.settings import HeadSettings, HybridSettings, PointerSettings, TagSettings
from systems.heads.system import HeadSystem
from systems.predictor import Predictor
from systems.runs.run import Run
from systems.system import Data, Export, System, Usage


class FlatSystem(HeadSystem):
    def export(self, export: Export) -> Usage:
        from systems.heads.transformers_export import export_one_softmax

        return export_one_softmax(self.load(export.run), export)


class SigmoidSystem(HeadSystem):
    def export(self, export: Export) -> Usage:
        from systems.heads.transformers_export import export_sigmoids

        return export_sigmoids(self.load(export.run), export)


crf = HeadSystem("systems.heads.crf:CrfHead", HeadSettings)
globalpointer = HeadSystem("systems.heads.globalpointer:GlobalPointerHead", PointerSettings)
hybrid = HeadSystem("systems.heads.hybrid:HybridHead", HybridSettings)
sigmoid = SigmoidSystem("systems.heads.sigmoid:SigmoidHead", TagSettings)
softmax = HeadSystem("systems.heads.softmax:SoftmaxHead", TagSettings)
flat = FlatSystem("systems.heads.flat:FlatHead", TagSettings)
joint = HeadSystem("systems.heads.joint:JointHead", TagSettings)


class Released(System):
    """Fitting copies a released model into the run, which then loads offline and is a member like any other."""

    class Settings(msgspec.Struct, frozen=True):
        encoder: str = ""
        """The released token-classification model: a Hugging Face name or folder."""
        normalise_arabic: bool = False
        """The model was trained on Arabic without diacritics and tatweel, so it is given such text."""

    def fit(self, data: Data, run: Run) -> None:
        from systems.encoding.pretrained import save_pretrained
        from systems.heads.released import load_released

        if not data.settings.encoder:
            raise Problem(None, None, "name the released model, as `encoder=...`.")
        encoder = load_released(located(data.settings.encoder, data.base), data.task, strict=True).encoder
        save_pretrained(run.folder, encoder.tokenizer, encoder.model)
        data.manifest.subwords = "separate"

    def takes_unknown_types(self) -> bool:
        return True  # it learns nothing from any file

    def takes_stages(self) -> bool:
        return True

    def load(self, run: Run) -> Predictor:
        from systems.heads.released import load_released

        normalise = run.settings(self.Settings).normalise_arabic
        return load_released(str(run.folder), run.manifest().task, normalise_arabic=normalise)
