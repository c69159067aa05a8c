"""Prediction with the Wojood sample's trained runs: faster precisions, ten times the input, and one huge sentence."""

import argparse
from contextlib import nullcontext
from itertools import cycle, islice
from pathlib import Path
from unittest.mock import patch

from benchmarks.shell import HARNESS, WOJOOD, clock, cost, enter, show
from benchmarks.wojood_sample import RUNS, sample
from scorer import Layout, Sentence, read, write
from scorer.metric.scoring import evaluate
from systems import load
from systems.encoding.precision import set_precision
from systems.runtime import hardware, onednn

MKL = "float32 through MKL"
HEADER = ["Run", "Precision", "Sentences /s", "Test F1", "Lost / new beside float32", "Lost / new when alone"]


def precisions(run: Path) -> list[list[object]]:
    """For each precision: its speed, its spans beside float32's, and its answers to sentences that come alone."""
    test, rows, exact = read(WOJOOD / "test.txt").sentences, [], []
    device = hardware.device()
    names = ["float32", MKL] if device.type == "cpu" and onednn.beats_mkl() else ["float32"]
    if hardware.has_bf16(device):
        names.append("bf16")
    for name in [*names, "int8" if device.type == "cpu" else "fp16"]:
        with patch.object(onednn, "beats_mkl", return_value=False) if name == MKL else nullcontext():
            tagger = load(run)
        set_precision(tagger.encoder, "float32" if name == MKL else name)
        list(tagger.predict(test[:20]))
        started = clock()
        predicted = list(tagger.predict(test))
        speed = len(test) / (clock() - started)
        exact = exact or predicted
        alone = [answer for sentence in test for answer in tagger.predict([sentence])]
        f1 = 100 * evaluate(predicted, test).value
        rows.append([run.name, name, speed, f1, difference(predicted, exact), difference(alone, predicted)])
    return rows


def difference(ours: list[Sentence], theirs: list[Sentence]) -> str:
    """Return the spans lost and new, and the largest change in the probability of a span that both have scored."""
    counts = evaluate(ours, theirs).overall
    both = [(one.scores or {}, other.scores or {}) for one, other in zip(ours, theirs, strict=True)]
    gap = max(abs(one[span] - other[span]) for one, other in both for span in one.keys() & other.keys())
    return f"{counts.fn} / {counts.fp} of {counts.support}, by {gap:.0e}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--run", type=Path, help="compare only the precisions, with this run on the Wojood sample")
    if given := parser.parse_args().run:
        show(HEADER, precisions(given))
        return
    project = sample()
    runs = {
        name: project.train(name=name, reuse=True, **RUNS[name]).folder
        for name in ("crf", "globalpointer", "crf-mbert")
    }
    enter("prediction")
    show(HEADER, precisions(runs["crf"]) + precisions(runs["crf-mbert"]))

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
