"""A tagger in a run's folder. The encoder's weights keep their own names, so it is a Hugging Face encoder too."""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from transformers import AutoModel

from scorer import Problem
from scorer.formats.atomic import whole_path
from systems.encoding.encoder import Encoder
from systems.encoding.files import NEEDED_FILES
from systems.encoding.pretrained import load_pretrained, save_pretrained
from systems.heads.head import Head, HeadSpec
from systems.heads.settings import HeadSettings
from systems.heads.tagger import Tagger
from systems.runs.run import COPY_AGAIN, Run
from systems.runs.tensor_files import open_tensors, write_tensors
from systems.runtime import hardware
from systems.settings import Encoding
from systems.system import Export, Usage

HEAD_PREFIX = "harness_head."
HEAD_FILE = "head.safetensors"  # in an export whose weights are those of a transformers model
# Transformers would give a run's encoder a random classifier, and tag with it. Weights that fit none make it refuse.
NO_CLASSIFIER = ("classifier.weight", "classifier.out_proj.weight", "score.weight")
H = TypeVar("H", bound=nn.Module)


def save_tagger(tagger: Any, encoder_weights: dict[str, Tensor], run: Run) -> None:
    """Save any model that has an `encoder` and a `head`. The config and the tokenizer are written only once."""
    head_weights = {HEAD_PREFIX + name: tensor for name, tensor in tagger.head.state_dict().items()}
    head_weights |= {name: torch.zeros(1) for name in NO_CLASSIFIER}
    with whole_path(run.weights_path) as part:
        write_tensors(part, encoder_weights | head_weights, format="pt")
        if not run.manifest_path.exists():
            with TemporaryDirectory(dir=run.folder, prefix=".", suffix=".part") as scratch:
                tagger.encoder.model.config.architectures = None  # which a pipeline would fall back on
                save_pretrained(Path(scratch), tagger.encoder.tokenizer, tagger.encoder.model.config)
                for file in Path(scratch).iterdir():
                    file.replace(run.folder / file.name)


def export_model(model: Any, export: Export) -> Usage:
    """Export any loaded model that has an `encoder` and a `head`, in the files that a run has."""
    model.cpu()
    save_tagger(model, model.encoder.model.state_dict(), export.target)
    return Usage("Transformers cannot express this model's head. Install nested-ner-harness, and give it this folder:")


def load_tagger(head_class: type[Head], run: Run, settings: HeadSettings) -> Tagger:
    manifest = run.manifest()

    def new_head(width: int) -> Head:
        return head_class(HeadSpec(width, manifest.task, manifest.longest_entity, settings))

    encoder, head = load_parts(new_head, run, settings)
    return Tagger(encoder, head).to(hardware.device()).eval()


def load_parts(new_head: Callable[[int], H], run: Run, settings: Encoding) -> tuple[Encoder, H]:
    """Load a run's encoder, and its head into what `new_head` builds for the width of the encoder's vectors."""
    manifest = run.manifest()
    run.require_files(NEEDED_FILES)
    with open_tensors(run.weights_path, COPY_AGAIN) as file:
        names = [name for name in file.keys() if name.startswith(HEAD_PREFIX)]  # noqa: SIM118 (not a dict)
        weights = {name.removeprefix(HEAD_PREFIX): file.get_tensor(name) for name in names}
    if not weights and HEAD_FILE in manifest.files:
        weights = load_file(run.folder / HEAD_FILE)
    model, tokenizer, missing = load_pretrained(str(run.folder), AutoModel, subwords=manifest.subwords)
    encoder = Encoder(model, tokenizer, settings, manifest.subwords)
    head = new_head(encoder.width)
    if any("pooler" not in name for name in missing) or _shapes(weights) != _shapes(head.state_dict()):
        raise Problem(run.weights_path, None, f"does not fit the manifest's system and task. {COPY_AGAIN}")
    head.load_state_dict(weights)
    # Without checksums, a copy that broke off still shows: it leaves whole layers at zero.
    layers = [module for module in model.modules() if isinstance(module, nn.Linear)]
    if not manifest.files and not all(layer.weight.any() for layer in layers):
        raise Problem(run.weights_path, None, f"is damaged: a layer is all zeros. {COPY_AGAIN}")
    return encoder, head


def _shapes(weights: dict[str, Tensor]) -> dict[str, torch.Size]:
    return {name: tensor.shape for name, tensor in weights.items()}
