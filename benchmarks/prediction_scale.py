"""Prediction with the Wojood sample's trained runs: faster precisions, ten times the input, and one huge sentence."""

import time
from itertools import cycle, islice
from pathlib import Path

from benchmarks.shell import HARNESS, WOJOOD, cost, enter, show
from benchmarks.wojood_sample import RUNS, sample
from scorer import Layout, Sentence, read, write
from scorer.metric.scoring import evaluate
from systems import load
from systems.encoding.precision import set_precision
from systems.runtime import hardware


def precisions(run: Path) -> list[list[object]]:
    test, rows, exact = read(WOJOOD / "test.txt").sentences, [], []
    device = hardware.device()
    for precision in [
        "float32",
        *["bf16"] * hardware.has_bf16(device),
        *["fp16"] * (device.type != "cpu"),
        *["int8"] * (device.type == "cpu"),
    ]:
        tagger = load(run)
        set_precision(tagger.encoder, precision)
        list(tagger.predict(test[:20]))
        started = time.perf_counter()
        predicted = list(tagger.predict(test))
        speed = len(test) / (time.perf_counter() - started)
        exact = exact or predicted
        changed = evaluate(predicted, exact).overall
        rows.append(
            [run.name, precision, speed, 100 * evaluate(predicted, test).value, changed.support, changed.fn, changed.fp]
        )
    return rows


def main() -> None:
    project = sample()
    runs = {
        name: project.train(name=name, reuse=True, **RUNS[name]).folder
        for name in ("crf", "globalpointer", "crf-mbert")
    }
    enter("prediction")
    header = ["Run", "Precision", "Sentences /s", "Test F1", "Float32 spans", "Lost", "New"]
    show(header, precisions(runs["crf"]) + precisions(runs["crf-mbert"]))

    text = read(WOJOOD / "train.txt").sentences
    rows = []
    for size in (1500, 15_000):
        write(islice(cycle(text), size), "input.txt", Layout())
        seconds, megabytes, _ = cost([*HARNESS, "predict", "input.txt", "--run", runs["crf"]])
        rows.append([f"{size:,} sentences", "crf", seconds, round(megabytes)])
    for size in (20_000, 100_000):
        words = islice(cycle(token for sentence in text for token in sentence.tokens), size)
        write([Sentence(tuple(words))], "input.txt", Layout())
        for name in ("crf", "globalpointer"):
            seconds, megabytes, _ = cost([*HARNESS, "predict", "input.txt", "--run", runs[name]])
            rows.append([f"one sentence of {size:,} words", name, seconds, round(megabytes)])
    show(["Input", "Run", "Seconds", "Peak MB"], rows)


if __name__ == "__main__":
    main()
