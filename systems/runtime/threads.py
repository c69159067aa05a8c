"""Torch's threads spin while they wait for each other. That is quickest on an idle machine, but on a busy one they
hold the very cores that the awaited thread needs."""

import os

import psutil

SHORT_SPIN = {"GOMP_SPINCOUNT": "1000", "KMP_BLOCKTIME": "0"}


def suit_the_load() -> None:
    """Torch reads these once, as it loads."""
    if os.environ.keys() & {"OMP_WAIT_POLICY", *SHORT_SPIN} or os.environ.get("OMP_NUM_THREADS") == "1":
        return
    if sum(psutil.cpu_percent(0.05, percpu=True)) > 50:  # half a core, while this process sleeps
        os.environ.update(SHORT_SPIN)
