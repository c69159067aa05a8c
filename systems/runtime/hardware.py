"""Computing on the chosen device: moving tensors to it, half precision, and running out of memory."""

import logging
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import torch
from torch import Tensor

from scorer.problem import Problem
from systems.runtime import onednn, processes
from systems.runtime.device_choice import device_kind, is_out_of_memory

log = logging.getLogger(__name__)

HALF_TYPES = {"bf16": torch.bfloat16, "fp16": torch.float16}

onednn.bound_kernel_caches()


def device() -> torch.device:
    """Return the device that this process computes on. Each of several processes has its own GPU."""
    kind = device_kind()
    return processes.state().device if processes.count() > 1 else torch.device(kind)


def announce(work: str, device: torch.device, precision: str) -> None:
    """Tell the user where the work, such as "Training", is about to run."""
    if device.type == "cpu":
        threads = torch.get_num_threads()
        detail = "1 thread" if threads == 1 else f"{threads} threads"
    elif device.type == "mps":
        detail = "Apple's GPU"
    else:
        detail = torch.cuda.get_device_name(device)
    if processes.count() > 1:
        detail += f", {processes.count()} processes"
    log.info("%s on %s (%s) in %s.", work, device.type, detail, precision)


def has_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    if device.type != "cpu" or not torch.backends.mkldnn.is_available():  # only oneDNN uses the instructions
        return False
    return torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()


def autocast(device: torch.device, precision: str) -> AbstractContextManager[Any]:
    return torch.autocast(device.type, HALF_TYPES[precision]) if precision in HALF_TYPES else nullcontext()


def seed(device: torch.device, number: int) -> None:
    """Seed the CPU and this device. `torch.manual_seed` also records a traceback for each kind of GPU not in use."""
    torch.default_generator.manual_seed(number)
    if device.type != "cpu":
        getattr(torch, device.type).manual_seed(number)


def sent(tensor: Tensor, device: torch.device) -> Tensor:
    """Return the tensor on the device. A plain `to` would make the host wait for all that a CUDA GPU has queued."""
    return tensor.to(device, non_blocking=device.type == "cuda")


@contextmanager
def memory_advice(remedy: str) -> Iterator[None]:
    """Turn running out of memory into a `Problem` that gives this remedy."""
    try:
        yield
    except (MemoryError, RuntimeError, OSError) as error:
        if is_out_of_memory(error):
            raise Problem(None, None, f"out of memory. {remedy}") from None
        raise
