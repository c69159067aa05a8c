"""Loading from the Hugging Face hub or a folder, without ever running a checkpoint's code."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers

from scorer.problem import Problem

DROPOUT_KEYS = ("hidden_dropout_prob", "attention_probs_dropout_prob", "dropout", "attention_dropout", "dropout_rate")


def load_pretrained(name: str, auto_class: Any, dropout: float | None = None) -> tuple[Any, Any, set[str]]:
    """The model in float32, its fast tokenizer, and the names of the weights that the checkpoint lacks."""
    logging.getLogger(__name__).info("Loading %s.", name)
    config = load_config(name)
    with _quietly_or_problem(name):
        # A config can name an attention kernel to download, which is code.
        config._attn_implementation = None
        if dropout is not None:
            config.update({key: dropout for key in DROPOUT_KEYS if hasattr(config, key)})
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False, add_prefix_space=True)
        model, report = auto_class.from_pretrained(
            name, config=config, trust_remote_code=False, dtype=torch.float32, output_loading_info=True
        )
    if not tokenizer.is_fast or len(tokenizer) <= len(tokenizer.all_special_ids):
        raise Problem(name, None, "has no fast tokenizer. Save its tokenizer.json beside it, or choose another model.")
    return model, tokenizer, set(report["missing_keys"])


def load_config(name: str) -> Any:
    with _quietly_or_problem(name):
        return transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)


def save_pretrained(folder: Path, *parts: Any) -> None:
    try:
        for part in parts:
            part.save_pretrained(folder)
    except Exception as error:  # safetensors and tokenizers each raise their own for a full disk
        raise Problem(folder, None, f"cannot be written: {error}. Free some space.") from None


@contextmanager
def _quietly_or_problem(name: str) -> Iterator[None]:
    """The libraries would report every retry, and every unused weight, which here is expected: heads are ours."""
    levels = {logger: logger.level for logger in map(logging.getLogger, ("transformers", "huggingface_hub"))}
    for logger in levels:
        logger.setLevel(logging.ERROR)
    transformers.logging.disable_progress_bar()
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:  # the hub, the network, JSON and safetensors each raise their own
        reason = (str(error).strip().splitlines() or [type(error).__name__])[0]
        if "trust_remote_code" in str(error):
            message = "needs code of its own, which is never run. Choose a model that transformers supports."
        elif "Unrecognized configuration class" in str(error):
            message = f"is not the kind of model that this command needs: {reason} Choose another."
        elif Path(name).is_dir():
            message = f"cannot be loaded: {reason} It needs a whole config, tokenizer and weights."
        else:
            message = (
                f"could not be downloaded, and is not a folder: {reason}\nCheck the name and the network, or save the "
                "model with save_pretrained on another machine and name that folder, as in `encoder='FOLDER'`."
            )
        raise Problem(name, None, message) from None
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)
