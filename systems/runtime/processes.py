"""Several processes under `accelerate launch` or `torchrun`. A process that is alone needs no torch for this."""

import os
from collections.abc import Iterator
from contextlib import contextmanager


def is_first() -> bool:
    """Only the first process prints and writes."""
    return os.environ.get("RANK", "0") == "0"


def count() -> int:
    return int(os.environ.get("WORLD_SIZE", "1"))


def wait_for_all() -> None:
    if count() > 1:
        from systems.runtime import hardware

        hardware.processes().wait_for_everyone()


@contextmanager
def first_goes_first() -> Iterator[None]:
    """The others enter once the first has left, and find its work done."""
    if not is_first():
        wait_for_all()
    yield
    if is_first():
        wait_for_all()
