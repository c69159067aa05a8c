"""Several processes under `accelerate launch` or `torchrun`. A process that is alone needs no torch for this."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from accelerate import PartialState


def is_first() -> bool:
    """Return whether this is the first process, which is the only one that prints and writes."""
    return os.environ.get("RANK", "0") == "0"


def count() -> int:
    return int(os.environ.get("WORLD_SIZE", "1"))


def share_the_cpu() -> bool:
    """Return whether there are several processes on the CPU, which is what Accelerate takes as `cpu`.

    Accelerate's choice lasts as long as the process. So a process that is alone says no, and places its model itself.
    """
    from systems.runtime.device_choice import device_kind

    return count() > 1 and device_kind() == "cpu"


def state() -> "PartialState":
    """Return Accelerate's view of the processes. The first call connects them."""
    cpu = share_the_cpu()
    from accelerate import PartialState

    return PartialState(cpu=cpu)


def wait_for_all() -> None:
    if count() > 1:
        state().wait_for_everyone()


@contextmanager
def first_goes_first() -> Iterator[None]:
    """Let the other processes enter only once the first has left, so that they find its work done."""
    if not is_first():
        wait_for_all()
    yield
    if is_first():
        wait_for_all()
