"""Which device the user asked for. It needs no torch, and holds for one call, so two projects do not share it."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from scorer.problem import Problem, choices

DEVICES = ("cpu", "cuda", "mps")
asked: ContextVar[str | None] = ContextVar("device", default=None)


@contextmanager
def using(device: str | None) -> Iterator[None]:
    """None is the best one that works."""
    if device not in (None, *DEVICES):
        raise Problem(None, None, f"{device} is not a device. {choices(str(device), DEVICES)}")
    token = asked.set(device)
    try:
        yield
    finally:
        asked.reset(token)
