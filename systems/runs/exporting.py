"""A run's model as a folder to publish: no training text, and no path of this machine."""

import logging
import shutil
from pathlib import Path, PureWindowsPath
from typing import Any

import msgspec
import torch
import transformers

from scorer import Problem
from scorer.formats.splitting import Splitting
from systems.encoding.pretrained import save_pretrained
from systems.heads.flat import FlatHead
from systems.heads.sigmoid import SigmoidHead
from systems.heads.tagger_files import HEAD_FILE, save_tagger
from systems.language.files import ADAPTER_FILES
from systems.runs.checksums import checksums
from systems.runs.loading import load_run
from systems.runs.manifest import Manifest
from systems.runs.run import Run
from systems.runs.tensor_files import save_tensors
from systems.system import has_encoder

log = logging.getLogger(__name__)


def export_model(run: Run, target: Run, system: str | None = None, base: Path = Path()) -> str:
    """Returns what loads it besides this package: "pipeline", "sigmoid" (transformers' model), "peft", or ""."""
    manifest, loader = run.manifest(), ""
    if manifest.system == "lora":
        run.require_intact(manifest)
        for name in ADAPTER_FILES:
            shutil.copyfile(run.folder / name, target.folder / name)
        loader = "peft"
    else:
        model: Any = load_run(run, system, knn=False, base=base).predictor
        if not has_encoder(model) or manifest.system == "released":
            message = f"is a {manifest.system} run, which has no weights of its own that can be published."
            raise Problem(run.folder, None, message)
        model.cpu()
        if whole := _as_transformers_model(model):
            save_pretrained(target.folder, model.encoder.tokenizer, whole)
            save_tensors(target.folder / HEAD_FILE, model.head.state_dict())
            loader = "pipeline" if type(model.head) is FlatHead else "sigmoid"
        else:
            save_tagger(model, model.encoder.model.state_dict(), target)
    for name in ("config.json", "tokenizer_config.json", ADAPTER_FILES[1]):
        if (file := target.folder / name).exists():
            table = {k: v for k, v in msgspec.json.decode(file.read_bytes()).items() if not k.endswith("_file")}
            file.write_bytes(msgspec.json.format(msgspec.json.encode(_without_paths(table, base))))
    if not manifest.task.of_relations:
        target.save_splitting(Splitting(run.splitting().habits))  # its words are the training data's
    target.save_manifest(_public(manifest, target, base))
    return loader


def _as_transformers_model(tagger: Any) -> Any:
    """None unless the head is one linear layer on first sub-words, and transformers then gives the same logits."""
    head, encoder = tagger.head, tagger.encoder
    if type(head) not in (FlatHead, SigmoidHead) or encoder.pooled or encoder.model.config.is_encoder_decoder:
        return None
    flat = type(head) is FlatHead
    tags = ["O"] * flat + [f"{prefix}-{kind}" for kind in (head.types if flat else head.labels) for prefix in "BI"]
    config = encoder.model.config.from_dict(encoder.model.config.to_dict())
    config.id2label, config.label2id = dict(enumerate(tags)), {tag: at for at, tag in enumerate(tags)}
    try:
        whole = transformers.AutoModelForTokenClassification.from_config(config).eval()
        whole.base_model.load_state_dict(encoder.model.state_dict(), strict=False)
        whole.classifier.load_state_dict(head.output.state_dict())
    except (ValueError, AttributeError, RuntimeError):  # this family has no such model, or one of another shape
        return None
    probe = encoder.tokenizer("a b c", return_tensors="pt")
    with torch.no_grad():
        ours = head.output(encoder.states(probe["input_ids"], probe["attention_mask"]))
        return whole if torch.allclose(ours, whole(**probe).logits, atol=1e-4) else None


def _public(manifest: Manifest, target: Run, base: Path) -> Manifest:
    """Neighbours and a source of types are left out: they are the training data in another form."""
    if manifest.knn:
        log.warning("The nearest neighbours are not exported, and the card's scores are without them.")
    if manifest.settings.get("types_from"):
        log.warning("The source of types is not exported. The model needs subject_type and object_type in its records.")
        manifest.settings["types_from"] = None
    manifest.step, manifest.knn, manifest.replaces = msgspec.structs.replace(manifest.step, arguments={}), None, []
    public = msgspec.convert(_without_paths(msgspec.to_builtins(manifest), base), Manifest)
    public.files = checksums(target.folder, [path.name for path in target.folder.iterdir()])
    return public


def _without_paths(value: Any, base: Path, key: str = "", parent: str = "") -> Any:
    """A path becomes its last part. An encoder's name on the hub stays, and so does a label such as `/person`."""
    if isinstance(value, dict):
        return {name: _without_paths(inner, base, name, key) for name, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_without_paths(inner, base, key, parent) for inner in value]
    if not isinstance(value, str):
        return value
    if key == "path":
        return " + ".join(PureWindowsPath(part).name for part in value.split(" + "))
    names_model = key == "encoder" or key.endswith("name_or_path")
    is_local = names_model and (value.count("/") != 1 or value.startswith(".") or (base / value).exists())
    is_absolute = (names_model or parent == "settings") and PureWindowsPath(value).root
    return PureWindowsPath(value).name if is_absolute or is_local else value
