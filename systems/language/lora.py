"""`lora`: a causal language model whose adapter learns to write a pair's label."""

from typing import TYPE_CHECKING, Annotated

import msgspec

from systems import settings
from systems.language.files import ADAPTER_FILES
from systems.runs.run import Run
from systems.runtime.extras import require_extra
from systems.system import Data, Export, System, Usage

if TYPE_CHECKING:
    from systems.language.adapter import AdaptedModel


class Lora(System):
    kinds = ("relations",)
    resumes = True
    model_files = ADAPTER_FILES

    class Settings(settings.Fitting, frozen=True):
        encoder: str = "Qwen/Qwen3-8B"
        """The causal language model to adapt: a Hugging Face name or folder."""
        epochs: settings.Count = 3
        learning_rate: settings.Rate = 2e-4
        """The adapter's learning rate."""
        dropout: Annotated[float, msgspec.Meta(ge=0, lt=1)] = 0.05
        max_subwords: Annotated[int, msgspec.Meta(ge=32)] = 384
        rank: Annotated[int, msgspec.Meta(ge=1, le=1024)] = 16
        """The rank of the adapter, which is added to every linear layer."""
        alpha: Annotated[float, msgspec.Meta(gt=0, le=10_000)] = 32.0
        """LoRA's scaling factor."""
        four_bit: bool = False
        """The base model is loaded in 4 bits, for a small GPU. This needs the extra `4bit`."""

    def fit(self, data: Data, run: Run) -> None:
        require_extra("lora", "peft")
        from systems.language.adapter import AdapterObjective
        from systems.training.starting import fit

        fit(lambda: AdapterObjective(data, run), data, run)

    def load(self, run: Run) -> "AdaptedModel":
        require_extra("lora", "peft")
        from systems.language.adapter import load_adapted

        return load_adapted(run, run.settings(self.Settings))

    def export(self, export: Export) -> Usage:
        from systems.language.adapter_export import export_adapter

        return export_adapter(export)
