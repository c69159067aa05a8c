"""`metered.py RECORD ARGUMENTS...` runs the `harness` on PYTHONPATH, and writes where its CPU time went to RECORD.

Arithmetic is the encoder's layers, the heads' losses and scores, Viterbi and the marginals, the backward pass, clipping
and the optimiser's step. All else is the host's: also imports, building a batch and its tags, and listing the spans.
"""

import json
import runpy
import sys
import time
from collections import Counter
from collections.abc import Callable
from functools import reduce, wraps
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import Any

ARITHMETIC = {
    "systems.encoding.encoder": ["Encoder.states"],
    "systems.heads.crf": ["CrfHead.loss", "viterbi", "posterior"],
    "systems.heads.globalpointer": ["GlobalPointerHead.loss", "GlobalPointerHead.scores"],
    "torch": ["Tensor.backward", "nn.utils.clip_grad_norm_", "nn.functional.dropout", "amp.GradScaler.step"],
}
# The host's work inside a forward pass, and the rest of its work that grows with the number of epochs.
BATCHES = {"systems.encoding.encoder": ["Encoder.forward"], "systems.heads.tags": ["tag_tensor"]}
EPOCHS = {"systems.training.loop": ["Loop.fit"]}

seconds: Counter[str] = Counter()
accounts = ["host"]
last_reading = 0.0


def settle() -> None:
    """Charge the time since the last reading to the innermost metered call."""
    global last_reading
    now = time.process_time()
    seconds[accounts[-1]] += now - last_reading
    last_reading = now


def metered(function: Callable[..., Any], account: str) -> Callable[..., Any]:
    @wraps(function)
    def call(*arguments: Any, **options: Any) -> Any:
        settle()
        accounts.append(account)
        try:
            return function(*arguments, **options)
        finally:
            settle()
            accounts.pop()

    return call


class Meters(MetaPathFinder):
    """This meters a module's calls once the harness imports it, so that the harness imports in its own way."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        tables = {"arithmetic": ARITHMETIC, "batches": BATCHES, "epochs": EPOCHS}
        calls = [(call, account) for account, table in tables.items() for call in table.get(name, ())]
        spec: Any = PathFinder.find_spec(name, path) if calls else None
        if spec:
            execute = spec.loader.exec_module

            def execute_and_meter(module: Any) -> None:
                execute(module)
                for call, account in calls:
                    *owners, attribute = call.split(".")
                    owner = reduce(getattr, owners, module)
                    setattr(owner, attribute, metered(getattr(owner, attribute), account))

            spec.loader.exec_module = execute_and_meter
        return spec


if __name__ == "__main__":
    record = Path(sys.argv.pop(1))
    sys.meta_path.insert(0, Meters())
    try:
        runpy.run_module("harness", run_name="__main__")
    except SystemExit as stop:
        if stop.code:
            raise
    settle()
    record.write_text(json.dumps(seconds))
