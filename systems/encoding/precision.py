"""The precision in which an encoder or a language model computes. Heads always run in float32."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from scorer.problem import Problem, require_choice
from systems.encoding.encoder import Encoder
from systems.encoding.pretrained import text_config
from systems.runs.manifest import Manifest
from systems.runtime import hardware

log = logging.getLogger(__name__)

PRECISIONS = ("float32", "bf16", "fp16", "int8")
# These model types were pretrained in bf16, and have activations past fp16's range.
OVERFLOW_FP16 = (
    *("t5", "mt5", "umt5"),
    *("gemma2", "gemma3", "gemma3_text", "gemma3n", "gemma3n_text"),
    "glm4",
)
# On a CPU, a narrower model loses more time to casting than its products gain.
NARROWEST_FOR_BF16 = 128


def precision_on(device: torch.device, asked: str, model_type: str) -> str:
    """Return the precision to compute in on this device. `auto` means half precision on CUDA, and float32 elsewhere.

    Emulated bf16 is far slower than float32, so it is never used.
    """
    if asked == "bf16" and not hardware.has_bf16(device):
        instead = precision_on(device, "auto", model_type)
        log.warning("This %s has no bf16 instructions: using %s.", device.type, instead)
        return instead
    if asked != "auto":
        return asked
    if device.type != "cuda":
        return "float32"
    if hardware.has_bf16(device):
        return "bf16"
    return "float32" if model_type in OVERFLOW_FP16 else "fp16"


def training_precision(device: torch.device, asked: str, config: Any, begun: Manifest | None) -> str:
    """Return the precision to train in. Here `auto` also means bf16 on a CPU, wherever that is quicker.

    `begun` is the manifest of a training that has already started. On a CPU it goes on in the precision that it had.
    """
    if asked == "auto" and device.type == "cpu":
        if begun:
            takes_bf16 = (begun.device, begun.precision) == ("cpu", "bf16")
        else:
            takes_bf16 = hardware.has_bf16(device) and text_config(config).hidden_size >= NARROWEST_FOR_BF16
        asked = "bf16" if takes_bf16 else "float32"
    return precision_on(device, asked, config.model_type)


@contextmanager
def scoring_precision(encoder: Any, asked: str) -> Iterator[None]:
    """Let an encoder that `auto` trains in bf16 on a CPU score dev in float32, so that `predict` gives that score."""
    trained_in = encoder.precision
    if asked == "auto" and isinstance(encoder, Encoder) and encoder.device.type == "cpu":
        encoder.precision = "float32"
    try:
        yield
    finally:
        encoder.precision = trained_in


def set_precision(encoder: Encoder, precision: str, cache: Path | None = None, model: str = "") -> str:
    """Set the precision for prediction, and return the one in force.

    The int8 model is kept at `cache`, with the fingerprint `model`.
    """
    require_choice(precision, PRECISIONS, "a precision")
    if precision != "int8":
        encoder.precision = precision_on(encoder.device, precision, encoder.model.config.model_type)
        return encoder.precision
    if encoder.device.type != "cpu":
        raise Problem(None, None, "int8 is for a CPU. Add `device='cpu'`, or use `precision='fp16'` on this GPU.")
    try:
        from systems.encoding.int8 import int8_states
    except ImportError as error:
        message = (
            f"int8 needs ONNX Runtime ({error}). Install the extra from the project's folder: pip install '.[int8]'"
        )
        raise Problem(None, None, message) from None
    encoder.faster_states = int8_states(encoder, cache, model)
    return "int8"
