"""Loading from the Hugging Face hub or a folder, without ever running a checkpoint's code."""

import logging
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import torch
import transformers

from scorer.problem import Problem
from systems.encoding.kept_tokenizers import kept_tokenizer
from systems.runtime import hardware

# The keys of the encoder's dropout rates, whatever a family calls them. The excluded ones belong to its own heads.
DROPOUT = re.compile(r"(?!.*(class|summary|pooler|qa_|cls_)).*(dropout|pdrop)(_prob|_rate)?")
# Windows cannot replace or move a file that is mapped into memory.
CAN_MAP = os.name != "nt"


def load_pretrained(
    name: str, auto_class: Any, dropout: float | None = None, subwords: str = "running", **loading: Any
) -> tuple[Any, Any, set[str]]:
    """Return the model, by default in float32, its fast tokenizer, and the names of the weights that it lacked."""
    logging.getLogger(__name__).info("Loading %s.", name)
    config = load_config(name)
    config._attn_implementation = None  # a config can name an attention kernel to download, which is code
    if dropout is not None:
        _set_dropout(name, text_config(config), dropout)
    with _quietly_or_problem(name, "tokenizer"):
        spacing = {"add_prefix_space": True} if subwords == "separate" else {}
        load = partial(transformers.AutoTokenizer.from_pretrained, name, trust_remote_code=False, **spacing)
        tokenizer = kept_tokenizer(name, subwords, load)
    if not tokenizer.is_fast or len(tokenizer) <= len(tokenizer.all_special_ids):
        raise Problem(name, None, "has no fast tokenizer. Save its tokenizer.json beside it, or choose another model.")
    with _quietly_or_problem(name, "weights"):
        # On a GPU, `use_kernels` would download code from the hub, even for a run that is meant to load offline.
        model, report = auto_class.from_pretrained(
            name,
            config=config,
            trust_remote_code=False,
            use_kernels=False,
            output_loading_info=True,
            **{"dtype": torch.float32} | loading,
        )
    if auto_class is transformers.AutoModel and not hasattr(config, "hidden_size"):
        model = _text_model(name, model)
    if not CAN_MAP:
        for tensor in (*model.parameters(), *model.buffers()):
            tensor.data = tensor.data.clone()
    return model, tokenizer, {*report["missing_keys"], *(name for name, *_ in report["mismatched_keys"])}


def text_config(config: Any) -> Any:
    """Return the config that holds the sizes. A model that also reads images, such as Gemma 3, keeps it inside."""
    return config if hasattr(config, "hidden_size") else getattr(config, "text_config", config)


def _text_model(name: str, model: Any) -> Any:
    """Return the part of a model of several parts that reads text. A run then holds that part alone."""
    if not hasattr(model, "language_model"):
        raise Problem(name, None, f"is a {model.config.model_type} model, which is no text encoder. Choose another.")
    return model.language_model


def _set_dropout(name: str, config: Any, dropout: float) -> None:
    keys = [key for key, rate in config.to_dict().items() if DROPOUT.fullmatch(key) and isinstance(rate, int | float)]
    if not keys:
        raise Problem(name, None, "has no dropout in its config. Leave encoder_dropout unset.")
    config.update(dict.fromkeys(keys, dropout))


def load_config(name: str) -> Any:
    with _quietly_or_problem(name, "config"):
        return transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)


def save_pretrained(folder: Path, *parts: Any) -> None:
    try:
        for part in parts:
            part.save_pretrained(folder)
    except Exception as error:  # safetensors and tokenizers each raise their own for a full disk
        raise Problem(folder, None, f"cannot be written: {error}. Free some space.") from None
    for weights in folder.glob("*.safetensors"):  # the library makes them private, whatever the umask
        shutil.copymode(folder / "config.json", weights)


@contextmanager
def _quietly_or_problem(name: str, part: str) -> Iterator[None]:
    """The libraries would report every retry, and every unused weight, which here is expected: heads are ours."""
    levels = {logger: logger.level for logger in map(logging.getLogger, ("transformers", "huggingface_hub"))}
    for logger in levels:
        logger.setLevel(logging.ERROR)
    transformers.logging.disable_progress_bar()
    try:
        yield
    except Exception as error:  # the hub, the network, JSON and safetensors each raise their own
        raise Problem(name, None, _explained(name, part, error)) from None
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)


def _explained(name: str, part: str, error: Exception) -> str:
    reason = " ".join(str(error).split())[:400] or type(error).__name__
    if hardware.is_out_of_memory(error):
        return "does not fit in memory. Close other programs, or choose a smaller model."
    if "trust_remote_code" in str(error):
        return "needs code of its own, which is never run. Choose a model that transformers supports."
    if "Unrecognized configuration class" in reason:
        return f"is not the kind of model that this command needs: {reason.partition(' Model type')[0]} Choose another."
    if "tiktoken" in reason:  # which transformers tries last, after any failure with a SentencePiece model
        return "has a SentencePiece model that cannot be read. Copy it again, or `pip install sentencepiece protobuf`."
    if isinstance(error, OSError) and part == "config" and not Path(name).is_dir():
        return (
            f"could not be downloaded, and is not a folder: {reason}\nCheck the name and the network, or save the "
            "model with save_pretrained on another machine and name that folder, as in `encoder='FOLDER'`."
        )
    remedy = (
        "Install what it names." if isinstance(error, ImportError) else "Download or copy it again, or choose another."
    )
    return f"its {part} cannot be loaded: {reason} {remedy}"
