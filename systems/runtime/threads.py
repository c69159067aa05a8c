"""Keeping torch's threads from starving each other on a busy machine.

The threads spin while they wait for each other. That is quickest on an idle machine, but on a busy one they hold the
very cores that the awaited thread needs. Torch reads how long to spin only once, as it is imported.
"""

import os
import sys

SHORT_SPIN = {"GOMP_SPINCOUNT": "1000", "KMP_BLOCKTIME": "0"}
WATCHED_SECONDS = 0.05
BUSY_PERCENT = 50  # of one core, used by others while this process sleeps


class BeforeTorch:
    """An import hook that finds no module, and only checks the load when torch is first looked for.

    A hook covers every way in, also a user's own system whose first line is `import torch`.
    """

    has_checked = False

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name == "torch" and not self.has_checked:
            self.has_checked = True
            shorten_spin_if_busy()


def check_load_before_torch() -> None:
    sys.meta_path.insert(0, BeforeTorch())


def shorten_spin_if_busy() -> None:
    """Watch the machine for a moment, unless the user has chosen how threads wait or there is only one thread."""
    if os.environ.keys() & {"OMP_WAIT_POLICY", *SHORT_SPIN} or os.environ.get("OMP_NUM_THREADS") == "1":
        return
    import psutil

    if sum(psutil.cpu_percent(WATCHED_SECONDS, percpu=True)) > BUSY_PERCENT:
        os.environ.update(SHORT_SPIN)
