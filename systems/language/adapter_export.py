"""Exporting a `lora` run: its adapter, and its base model too where the hub does not have that."""

import logging
import shutil
from pathlib import Path

import transformers

from systems.encoding import provenance
from systems.encoding.pretrained import load_pretrained, save_pretrained
from systems.language.files import ADAPTER_FILES
from systems.runs.training_step import ENCODER
from systems.system import Export, Usage

log = logging.getLogger(__name__)

# What transformers reads of a model and its tokenizer. Logs, notes and data that lie beside those are left behind.
BASE_MODEL_FILES = (
    *("model*.safetensors", "model.safetensors.index.json", "config.json", "generation_config.json"),
    *("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json"),
    *("*.model", "vocab.txt", "vocab.json", "merges.txt", "chat_template.jinja"),
)
PACKAGE = "The package writes its prompt and holds it to valid labels:"


def export_adapter(export: Export) -> Usage:
    export.run.require_files(ADAPTER_FILES)
    for name in ADAPTER_FILES:
        shutil.copyfile(export.run.folder / name, export.target.folder / name)
    encoder = export.manifest.settings[ENCODER]
    base_model = Path(provenance.located_from(encoder, export.run))
    if not base_model.is_dir() and not base_model.is_absolute():
        return Usage(f"This is a PEFT adapter, and needs the base model. {PACKAGE}", "peft")
    provenance.require_same_weights(str(base_model), export.run)
    copy = export.target.folder / base_model.resolve().name
    log.info("The base model %s is a folder on this machine, so the export includes it.", encoder)
    _copy_model(base_model, copy)
    export.manifest.settings[ENCODER] = copy.name
    export.manifest.record_encoder(provenance.weights_fingerprint(str(copy)))
    return Usage(f"This is a PEFT adapter, with its base model in the subfolder of that name. {PACKAGE}", "peft")


def _copy_model(source: Path, target: Path) -> None:
    target.mkdir()
    if any(source.glob("model*.safetensors")):
        for pattern in BASE_MODEL_FILES:
            for file in source.glob(pattern):
                shutil.copyfile(file, target / file.name)
    else:  # its weights are a pickle, which an export never holds
        model, tokenizer, _ = load_pretrained(str(source), transformers.AutoModelForCausalLM, dtype="auto")
        save_pretrained(target, tokenizer, model)
