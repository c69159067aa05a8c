"""Sentences per second and peak memory against the plain recipe and the floor, on the Wojood sample.

The contenders take turns, so that a change in the machine's speed reaches them all.
"""

import argparse
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from multiprocessing import get_context

from benchmarks import contenders
from benchmarks.contenders import Contender
from benchmarks.shell import MBERT, MINILM, show


def race(makers: list[Callable], system: str, encoder: str, turns: int, precision: str) -> list[tuple[float, int]]:
    """Each contender's sentences per second and peak MB."""
    with ExitStack() as stack:
        workers = [stack.enter_context(ProcessPoolExecutor(1, get_context("spawn"))) for _ in makers]
        pairs = zip(workers, makers, strict=True)
        for ready in [
            worker.submit(Contender.prepare, make, system, encoder, turns, precision) for worker, make in pairs
        ]:
            ready.result()
        laps = [[worker.submit(Contender.turn, turn).result() for worker in workers] for turn in range(turns)]
    columns = [list(zip(*own, strict=True)) for own in zip(*laps, strict=True)]
    return [(sum(sentences) / sum(seconds), round(max(peaks))) for sentences, seconds, peaks in columns]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--encoders", nargs="+", default=[MINILM, MBERT])
    parser.add_argument("--systems", nargs="+", default=["crf", "globalpointer", "sigmoid"])
    parser.add_argument("--steps", type=int, default=7, help="training steps of each contender; 69 is an epoch")
    parser.add_argument("--passes", type=int, default=1, help="predictions of the test set by each contender")
    parser.add_argument(
        "--precision",
        choices=["auto", "float32", "fp16", "bf16"],
        default="auto",
        help="of all contenders; with auto, our training takes its default and all else is in float32",
    )
    arguments = parser.parse_args()
    for encoder in arguments.encoders:
        training, prediction = [], []
        for system in arguments.systems:
            if arguments.steps:
                makers = [contenders.plain_training, contenders.our_training]
                plain, ours = race(makers, system, encoder, arguments.steps, arguments.precision)
                training.append([system, plain[0], ours[0], ours[0] / plain[0], plain[1], ours[1]])
            if arguments.passes:
                makers = [contenders.plain_prediction, contenders.our_prediction, contenders.floor]
                plain, ours, floor = race(makers, system, encoder, arguments.passes, arguments.precision)
                speeds = [plain[0], ours[0], ours[0] / plain[0]]
                prediction.append([system, *speeds, plain[1], ours[1], floor[0], floor[0] / ours[0]])
        print(encoder, "\n")
        header = ["Plain /s", "Ours /s", "Ratio", "Plain MB", "Ours MB"]
        show(["Training", *header], training)
        show(["Prediction", *header, "Floor /s", "Time over floor"], prediction)


if __name__ == "__main__":
    main()
