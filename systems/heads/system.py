"""Any head, on any encoder, as a system. Torch is imported only to fit, load or export."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from systems.encoding.files import ENCODER_FILES
from systems.runs.run import Run
from systems.system import Data, Export, System, Usage

if TYPE_CHECKING:
    from systems.heads.tagger import Tagger


class HeadSystem(System):
    """The system of one head, which is given as a subclass of `Head` or as its `module:Class`."""

    resumes = True
    model_files = ENCODER_FILES

    def __init__(self, head: Any, settings: type[Any]) -> None:
        self.head = head
        self.Settings = settings

    def head_class(self) -> Any:
        return resolve_name(self.head) if isinstance(self.head, str) else self.head

    def fit(self, data: Data, run: Run) -> None:
        from systems.training.tagging import train_tagger

        train_tagger(self.head_class(), data, run)

    def load(self, run: Run) -> "Tagger":
        from systems.heads.tagger_files import load_tagger

        return load_tagger(self.head_class(), run, run.settings(self.Settings))

    def export(self, export: Export) -> Usage:
        from systems.heads.tagger_files import export_model

        return export_model(self.load(export.run), export)

    def takes_neighbours(self) -> bool:
        return self.head_class().takes_neighbours

    def takes_unknown_types(self) -> bool:
        """A head that replaces `loss` must say so anew, since what its parent said was about another loss."""
        if isinstance(self.head, str) and self.head.startswith(f"{__package__}."):  # whose module would import torch
            return True
        for head in self.head_class().__mro__:
            if "loss" in vars(head) or "takes_unknown_types" in vars(head):
                return bool(vars(head).get("takes_unknown_types"))
        return False

    def takes_stages(self) -> bool:
        return True
