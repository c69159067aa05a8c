"""Faster, inexact arithmetic for the encoder at prediction time. Heads always run in float32."""

from pathlib import Path

from scorer.problem import Problem, require_choice
from systems.encoding.encoder import Encoder
from systems.runtime import hardware

PRECISIONS = ("float32", "bf16", "fp16", "int8")


def set_precision(encoder: Encoder, precision: str, cache: Path | None = None, model: str = "") -> str:
    """Returns the precision in force. The int8 model is kept at `cache`, with the fingerprint `model`."""
    require_choice(precision, PRECISIONS, "a precision")
    if precision != "int8":
        encoder.precision = hardware.precision_on(encoder.device, precision, encoder.model.config.model_type)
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
