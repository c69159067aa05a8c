"""Do batches of like length and cheaper dropout cost dev F1? The plain recipe against our seeds, with `sigmoid`."""

import argparse
import random
import time

from transformers import get_linear_schedule_with_warmup

from benchmarks.contenders import PREDICTION_BATCH, TRAIN, plain_model
from benchmarks.shell import MINILM, WOJOOD, enter, show
from scorer import read
from scorer.metric.scoring import evaluate
from systems.settings import Encoding
from systems.training.optimiser import SMALL_RATE


def plain_run(epochs: int, seed: int) -> tuple[float, float]:
    """The best epoch's dev F1, and the seconds spent on training steps."""
    settings, dev, rng = Encoding(), read(WOJOOD / "val.txt").sentences, random.Random(seed)
    model = plain_model("sigmoid", MINILM, seed)
    optimiser = model.optimiser(SMALL_RATE, settings.head_learning_rate)
    starts = range(0, len(TRAIN), settings.batch_size)
    schedule = get_linear_schedule_with_warmup(optimiser, settings.warmup * epochs * len(starts), epochs * len(starts))
    best = seconds = 0.0
    for _ in range(epochs):
        order, started = rng.sample(TRAIN.sentences, len(TRAIN)), time.perf_counter()
        for start in starts:
            model.step(order[start : start + settings.batch_size], optimiser)
            schedule.step()
        seconds += time.perf_counter() - started
        best = max(best, evaluate(model.predict(dev, PREDICTION_BATCH), dev).value)
    return best, seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--plain-seeds", type=int, nargs="*", default=[1])
    arguments = parser.parse_args()
    project = enter("same-quality", train=WOJOOD / "train.txt", dev=WOJOOD / "val.txt", encoder=MINILM)
    rows = []
    for name, batching in (("sigmoid", "length"), ("random", "random")):
        for run in project.train(
            "sigmoid", name=name, epochs=arguments.epochs, seeds=[1, 2, 3], batching=batching, decoding="argmax"
        ):
            seconds = sum(epoch.seconds for epoch in run.manifest.epochs)
            rows.append([f"ours, {batching} batches", run.manifest.settings["seed"], 100 * run.dev_f1, seconds])
    for seed in arguments.plain_seeds:
        f1, seconds = plain_run(arguments.epochs, seed)
        rows.append(["plain", seed, 100 * f1, seconds])
    show(["Loop", "Seed", "Val F1", "Seconds"], rows)


if __name__ == "__main__":
    main()
