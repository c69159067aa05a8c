"""Safetensors files, written whole or not at all."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from scorer.formats.atomic import whole_path
from scorer.problem import Problem


def save_tensors(path: Path, tensors: Mapping[str, Tensor], **metadata: str) -> None:
    with whole_path(path) as part:
        write_tensors(part, tensors, **metadata)


def write_tensors(part: Path, tensors: Mapping[str, Tensor], **metadata: str) -> None:
    """Write the tensors straight into `part`, which the caller has from `whole_path`."""
    # Tied weights are one tensor under several names; the model ties them again when it loads.
    first_names = {(tensor.data_ptr(), tensor.shape): name for name, tensor in reversed(list(tensors.items()))}
    distinct = {name: tensors[name].detach().cpu().contiguous() for name in first_names.values()}
    part.touch()
    mode = part.stat().st_mode
    try:
        save_file(distinct, part, metadata or None)
    except SafetensorError as error:
        raise OSError(str(error).rpartition(": ")[2]) from None
    part.chmod(mode)  # the library makes its files private, whatever the umask


@contextmanager
def open_tensors(path: Path, remedy: str) -> Iterator[Any]:
    try:
        with safe_open(path, framework="pt") as file:
            yield file
    except (SafetensorError, OSError) as error:
        raise Problem(path, None, f"is missing or damaged ({error}). {remedy}") from None
