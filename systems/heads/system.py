"""Any head, on any encoder, as a system. Torch is imported only to fit or to load."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from systems import settings
from systems.runs.run import Run
from systems.system import Data

if TYPE_CHECKING:
    from systems.heads.head import Head
    from systems.heads.tagger import Tagger


@dataclass(frozen=True)
class HeadSystem:
    head: Callable[[], type["Head"]]
    Settings: type[settings.Settings] = settings.Settings
    resumes = True

    def fit(self, data: Data, run: Run) -> None:
        from systems.training.tagging import train_tagger

        train_tagger(self.head(), data, run)

    def load(self, run: Run) -> "Tagger":
        from systems.heads.tagger_files import load_tagger

        return load_tagger(self.head(), run, run.settings(self.Settings))
