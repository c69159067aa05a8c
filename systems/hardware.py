"""The device, its precision and its memory. Accelerate finds the device and the other processes."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from accelerate import PartialState
from accelerate.utils import parse_flag_from_env

from scorer.problem import Problem

log = logging.getLogger(__name__)


def cpu_only() -> bool:
    asked = parse_flag_from_env("ACCELERATE_USE_CPU")
    return asked or not (torch.cuda.is_available() or torch.backends.mps.is_available())


def processes() -> PartialState:
    """This process's device and rank, alone or under `accelerate launch` or `torchrun`."""
    return PartialState(cpu=cpu_only())


def has_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and (torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported())


def use_bf16(precision: str, device: torch.device) -> bool:
    """Emulated bf16 is far slower than float32, so it is used only where the hardware has it."""
    if precision == "bf16" and not has_bf16(device):
        log.warning("This %s has no bf16 instructions: using float32.", device.type)
    return has_bf16(device) and (precision == "bf16" or (precision == "auto" and device.type == "cuda"))


@contextmanager
def memory_advice(remedy: str) -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        # Only CUDA has an exception of its own; the CPU's and Apple's allocators raise a plain RuntimeError.
        if isinstance(error, MemoryError) or "out of memory" in str(error) or "allocate memory" in str(error):
            raise Problem(None, None, f"out of memory. {remedy}") from None
        raise
