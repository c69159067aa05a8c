"""Any head, on any encoder, as a system. Torch is imported only to fit or to load."""

from pkgutil import resolve_name
from typing import Any

from systems.encoding.files import ENCODER_FILES
from systems.runs.run import Run
from systems.system import Data, Predictor, System


class HeadSystem(System):
    """`head` is a subclass of `Head`, or its `module:Class`, which is imported when it is needed."""

    resumes = True
    model_files = ENCODER_FILES

    def __init__(self, head: Any, settings: type[Any]) -> None:
        self.head, self.Settings = head, settings

    def head_class(self) -> Any:
        return resolve_name(self.head) if isinstance(self.head, str) else self.head

    def fit(self, data: Data, run: Run) -> None:
        from systems.training.tagging import train_tagger

        train_tagger(self.head_class(), data, run)

    def load(self, run: Run) -> Predictor:
        from systems.heads.tagger_files import load_tagger

        return load_tagger(self.head_class(), run, run.settings(self.Settings))
