"""Weights in 4 bits, through bitsandbytes."""

import logging
import sys
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import torch
import transformers
from torch import nn

from systems.runtime.extras import require_extra


def import_bitsandbytes_offline() -> None:
    """Import bitsandbytes if it is installed, before PEFT or transformers do.

    On a CPU with AVX512-BF16 its import downloads a kernel from the hub and runs it, unless `kernels` is missing.
    """
    if "bitsandbytes" in sys.modules or not find_spec("bitsandbytes"):
        return
    logging.getLogger("bitsandbytes.backends.cpu.ops").setLevel(logging.ERROR)  # it would advise installing `kernels`
    modules: dict[str, Any] = sys.modules
    kernels = modules.get("kernels")
    modules["kernels"] = None  # which makes its import fail
    try:
        import_module("bitsandbytes")
    finally:
        del modules["kernels"]
        if kernels:
            modules["kernels"] = kernels


def four_bit_loading(dtype: torch.dtype, device: torch.device) -> dict[str, Any]:
    """Return the arguments with which `from_pretrained` loads a model in 4 bits."""
    require_extra("4bit", "bitsandbytes")
    config = transformers.BitsAndBytesConfig(load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype=dtype)
    return {"quantization_config": config, "device_map": {"": device}}


def keep_differentiable(model: nn.Module) -> None:
    """On a CPU with AVX512-BF16, a layer in eval mode repacks its weights for good, for a kernel with no gradient."""
    layer: Any
    for layer in model.modules():
        if hasattr(layer, "support_avx512bf16_for_cpu"):
            layer.support_avx512bf16_for_cpu = False
