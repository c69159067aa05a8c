"""Training steps on an idle machine and beside busy processes, with a short spin and with torch's usual one."""

import argparse
import os
import subprocess
import sys
from contextlib import ExitStack
from statistics import median

from benchmarks.shell import MINILM, ROOT, show
from systems.runtime.threads import SHORT_SPIN

STEPS = f"""
import systems, time
from benchmarks.contenders import our_training
step = our_training("sigmoid", {MINILM!r}, 5)
step(-1)
print(flush=True)
while input():
    started = time.perf_counter()
    for turn in range(5):
        step(turn)
    print(time.perf_counter() - started, flush=True)
"""
# The second is what GNU OpenMP does when nothing is set.
THREADS = {"short spin": SHORT_SPIN, "spinning": {"GOMP_SPINCOUNT": "300000", "KMP_BLOCKTIME": "200"}}


def seconds(trainer: subprocess.Popen, busy: int) -> float:
    with ExitStack() as others:
        for _ in range(busy):
            loop = others.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
            others.callback(loop.kill)
        print("go", file=trainer.stdin, flush=True)
        return float(trainer.stdout.readline())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds, cores = parser.parse_args().rounds, os.cpu_count() or 1
    loads, times = (0, cores // 2, cores, 2 * cores), {}
    plain = {name: value for name, value in os.environ.items() if not name.startswith(("OMP_", "GOMP_", "KMP_"))}
    with ExitStack() as running:
        trainers = {}
        for name, settings in THREADS.items():
            options = {"env": plain | settings, "cwd": ROOT, "stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            trainers[name] = running.enter_context(
                subprocess.Popen([sys.executable, "-c", STEPS], text=True, **options)
            )
            running.callback(trainers[name].kill)
            trainers[name].stdout.readline()
        for busy in loads * rounds:
            for name, trainer in trainers.items():
                times.setdefault((name, busy), []).append(seconds(trainer, busy))
    idle = median(times["spinning", 0])
    rows = [[busy, (cores + busy) / cores, *(median(times[name, busy]) / idle for name in THREADS)] for busy in loads]
    print(f"Time over that of spinning threads on an idle machine, {idle:.1f} s.\n")
    show(["Busy processes", "Fair share", *THREADS], rows)


if __name__ == "__main__":
    main()
