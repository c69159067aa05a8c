"""Choosing the kind of device to compute on, and explaining why a GPU that is present cannot be used."""

import logging
import os
import platform
import shutil
import subprocess
import warnings
from contextlib import suppress
from functools import cache

import torch
from accelerate.utils import parse_flag_from_env

from scorer.problem import Problem
from systems.runtime import devices

log = logging.getLogger(__name__)

# Only CUDA has an exception of its own. These are the words of Linux, macOS, Windows, Apple's GPU and cuBLAS.
NO_MEMORY = ("out of memory", "allocate memory", "not enough memory", "bad allocation", "paging file", "alloc_failed")
OTHER_TORCH = "Install the build for your GPU and driver, as pytorch.org/get-started shows"


def device_kind() -> str:
    """Return the kind of device that was asked for, or else the best kind that works."""
    kind = devices.asked.get()
    if kind is None:
        kind = "cpu" if parse_flag_from_env("ACCELERATE_USE_CPU") else _best_kind()
    if kind != "cpu" and _why_unusable(kind):
        raise Problem(None, None, f"{kind} cannot be used: {_why_unusable(kind)}, or give `device='cpu'`.")
    return kind


def is_out_of_memory(error: BaseException) -> bool:
    return isinstance(error, MemoryError) or any(words in str(error).lower() for words in NO_MEMORY)


@cache
def _best_kind() -> str:
    for kind in ("cuda", "mps"):
        reason = _why_unusable(kind)
        if reason is None:
            return kind
        name = _gpu_present(kind)
        if name:
            log.warning("%s is present but cannot be used, so this runs on the CPU: %s.", name, reason)
    return "cpu"


@cache
def _why_unusable(kind: str) -> str | None:
    """Return why torch cannot compute on this kind of GPU, with the remedy, or None if it can."""
    if kind == "mps":
        if torch.backends.mps.is_available():
            return None
        return "it needs Apple silicon. Use a recent macOS and an arm64 Python"
    with warnings.catch_warnings(record=True) as complaints:
        warnings.simplefilter("always")
        try:
            if torch.cuda.is_available():
                # A GPU that is too old for this torch counts as available, and fails only when it computes.
                torch.ones(1, device=f"cuda:{os.environ.get('LOCAL_RANK', 0)}").add(1).item()
                return None
        except RuntimeError as error:
            return None if is_out_of_memory(error) else f"{str(error).splitlines()[0]}. {OTHER_TORCH}"
    if not torch.version.cuda:
        return f"torch {torch.__version__} was built without CUDA. {OTHER_TORCH}"
    reason = str(complaints[0].message).partition(". ")[0] if complaints else "torch sees no GPU"
    return f"{reason}. This torch needs a driver for CUDA {torch.version.cuda}. {OTHER_TORCH}"


def _gpu_present(kind: str) -> str | None:
    """Return the name of the machine's GPU of this kind, whether or not torch can use it."""
    if kind == "mps":
        return "Apple's GPU" if platform.system() == "Darwin" and "ARM64" in platform.version().upper() else None
    tool = shutil.which("nvidia-smi")
    if tool and os.environ.get("CUDA_VISIBLE_DEVICES") not in ("", "-1"):
        with suppress(OSError, subprocess.SubprocessError):
            listed = subprocess.run([tool, "-L"], capture_output=True, text=True, timeout=20, check=True).stdout
            return listed.partition(" (UUID")[0].strip()
    return None
