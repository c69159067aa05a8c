"""Which device the user asked for. It needs no torch, and holds for one call, so two projects do not share it."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from scorer.problem import require_choice

DEVICES = ("cpu", "cuda", "mps")
asked: ContextVar[str | None] = ContextVar("device", default=None)


@contextmanager
def using(device: str | None) -> Iterator[None]:
    """Compute on this device within the block. None chooses the best device that works."""
    if device is not None:
        require_choice(device, DEVICES, "a device")
    token = asked.set(device)
    try:
        yield
    finally:
        asked.reset(token)
