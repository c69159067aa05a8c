"""The device, its precision and its memory. Accelerate finds the other processes."""

import logging
import os
import platform
import shutil
import subprocess
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import cache
from typing import Any

import torch
from accelerate import PartialState
from accelerate.utils import parse_flag_from_env
from torch import Tensor

from scorer.problem import Problem
from systems.runtime import devices
from systems.runtime.processes import count

log = logging.getLogger(__name__)

HALF_TYPES = {"bf16": torch.bfloat16, "fp16": torch.float16}
# Pretrained in bf16, with activations past fp16's range.
OVERFLOW_FP16 = ("t5", "mt5", "umt5")
# Only CUDA has an exception of its own. These are the words of Linux, macOS, Windows, Apple's GPU and cuBLAS.
NO_MEMORY = ("out of memory", "allocate memory", "not enough memory", "bad allocation", "paging file", "alloc_failed")
OTHER_TORCH = "Install the build for your GPU and driver, as pytorch.org/get-started shows"


def device() -> torch.device:
    """The one that was asked for, else the best one that works. Each of several processes has its own GPU."""
    kind = _kind()
    return processes().device if count() > 1 else torch.device(kind)


def processes() -> PartialState:
    return PartialState(cpu=accelerate_on_cpu())


def accelerate_on_cpu() -> bool:
    """Accelerate's state lasts as long as the process. So one that is alone places its model itself."""
    return count() > 1 and _kind() == "cpu"


def _kind() -> str:
    kind = devices.asked.get() or ("cpu" if parse_flag_from_env("ACCELERATE_USE_CPU") else _best())
    if kind != "cpu" and (fault := _fault(kind)):
        raise Problem(None, None, f"{kind} cannot be used: {fault}, or give `device='cpu'`.")
    return kind


@cache
def _best() -> str:
    for kind in ("cuda", "mps"):
        if not (fault := _fault(kind)):
            return kind
        if name := _gpu_present(kind):
            log.warning("%s is present but cannot be used, so this runs on the CPU: %s.", name, fault)
    return "cpu"


@cache
def _fault(kind: str) -> str | None:
    """Why torch cannot compute there, and the remedy."""
    if kind == "mps":
        return (
            None
            if torch.backends.mps.is_available()
            else "it needs Apple silicon. Use a recent macOS and an arm64 Python"
        )
    with warnings.catch_warnings(record=True) as complaints:
        warnings.simplefilter("always")
        try:
            if torch.cuda.is_available():
                torch.ones(1, device=f"cuda:{os.environ.get('LOCAL_RANK', 0)}").add(
                    1
                ).item()  # an old GPU fails only here
                return None
        except RuntimeError as error:
            return None if is_out_of_memory(error) else f"{str(error).splitlines()[0]}. {OTHER_TORCH}"
    if not torch.version.cuda:
        return f"torch {torch.__version__} was built without CUDA. {OTHER_TORCH}"
    reason = str(complaints[0].message).partition(". ")[0] if complaints else "torch sees no GPU"
    return f"{reason}. This torch needs a driver for CUDA {torch.version.cuda}. {OTHER_TORCH}"


def _gpu_present(kind: str) -> str | None:
    if kind == "mps":
        return "Apple's GPU" if platform.system() == "Darwin" and "ARM64" in platform.version().upper() else None
    if os.environ.get("CUDA_VISIBLE_DEVICES") not in ("", "-1") and (tool := shutil.which("nvidia-smi")):
        with suppress(OSError, subprocess.SubprocessError):
            listed = subprocess.run([tool, "-L"], capture_output=True, text=True, timeout=20, check=True).stdout
            return listed.partition(" (UUID")[0].strip()
    return None


def announce(work: str, place: torch.device, precision: str) -> None:
    threads = torch.get_num_threads()
    detail = {"cpu": f"{threads} thread{'s' * (threads > 1)}", "mps": "Apple's GPU"}.get(place.type)
    several = f", {count()} processes" * (count() > 1)
    log.info(
        "%s on %s (%s%s) in %s.", work, place.type, detail or torch.cuda.get_device_name(place), several, precision
    )


def has_bf16(place: torch.device) -> bool:
    if place.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return place.type == "cpu" and (torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported())


def precision_on(place: torch.device, asked: str, model_type: str) -> str:
    """`auto` is half precision on CUDA. Emulated bf16 is far slower than float32, so it is never used."""
    if asked == "auto" and place.type == "cuda":
        return "bf16" if has_bf16(place) else "float32" if model_type in OVERFLOW_FP16 else "fp16"
    if asked == "bf16" and not has_bf16(place):
        instead = precision_on(place, "auto", model_type)
        log.warning("This %s has no bf16 instructions: using %s.", place.type, instead)
        return instead
    return "float32" if asked == "auto" else asked


def autocast(place: torch.device, precision: str) -> AbstractContextManager[Any]:
    return torch.autocast(place.type, HALF_TYPES[precision]) if precision in HALF_TYPES else nullcontext()


def sent(tensor: Tensor, place: torch.device) -> Tensor:
    """A copy on the device. A plain `to` would make the host wait for all that a CUDA GPU has queued."""
    return tensor.to(place, non_blocking=place.type == "cuda")


def is_out_of_memory(error: BaseException) -> bool:
    return isinstance(error, MemoryError) or any(words in str(error).lower() for words in NO_MEMORY)


@contextmanager
def memory_advice(remedy: str) -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError, OSError) as error:
        if is_out_of_memory(error):
            raise Problem(None, None, f"out of memory. {remedy}") from None
        raise
