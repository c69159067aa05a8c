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
from systems.runs.tensor_files import fill, open_tensors
from systems.runtime import hardware
from systems.settings import Encoding
from systems.system import Export, Usage

HEAD = "harness_head."
HEAD_FILE = "head.safetensors"  # in an export whose weights are those of a transformers model
# Transformers would give a run's encoder a random classifier, and tag with it. Weights that fit none make it refuse.
NO_CLASSIFIER = ("classifier.weight", "classifier.out_proj.weight", "score.weight")
H = TypeVar("H", bound=nn.Module)


def save_tagger(tagger: Any, encoder_weights: dict[str, Tensor], run: Run) -> None:
    """Of any model with an `encoder` and a `head`."""
    head_weights = {HEAD + name: tensor for name, tensor in tagger.head.state_dict().items()}
    head_weights |= {name: torch.zeros(1) for name in NO_CLASSIFIER}
    with whole_path(run.weights_path) as part:
        fill(part, encoder_weights | head_weights, format="pt")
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


def load_tagger(kind: type[Head], run: Run, settings: HeadSettings) -> Tagger:
    manifest = run.manifest()
    parts = load_parts(
        lambda width: kind(HeadSpec(width, manifest.task, manifest.longest_entity, settings)), run, settings
    )
    return Tagger(*parts).to(hardware.device()).eval()


def load_parts(new_head: Callable[[int], H], run: Run, settings: Encoding) -> tuple[Encoder, H]:
    manifest = run.manifest()
    run.require_files(NEEDED_FILES)
    with open_tensors(run.weights_path, COPY_AGAIN) as file:
        names = [name for name in file.keys() if name.startswith(HEAD)]  # noqa: SIM118 (not a dict)
        weights = {name.removeprefix(HEAD): file.get_tensor(name) for name in names}
    weights = weights or (load_file(run.folder / HEAD_FILE) if HEAD_FILE in manifest.files else {})
    model, tokenizer, missing = load_pretrained(str(run.folder), AutoModel, subwords=manifest.subwords)
    encoder = Encoder(model, tokenizer, settings, manifest.subwords)
    head = new_head(encoder.width)
    shapes = [{name: tensor.shape for name, tensor in part.items()} for part in (weights, head.state_dict())]
    if any("pooler" not in name for name in missing) or shapes[0] != shapes[1]:
        raise Problem(run.weights_path, None, f"does not fit the manifest's system and task. {COPY_AGAIN}")
    head.load_state_dict(weights)
    # Without checksums, a copy that broke off still shows: it leaves whole layers at zero.
    if not manifest.files and any(isinstance(m, nn.Linear) and not m.weight.any() for m in model.modules()):
        raise Problem(run.weights_path, None, f"is damaged: a layer is all zeros. {COPY_AGAIN}")
    return encoder, head
