"""`harness score` against seqeval, whole process against whole process, on copies of the Wojood sample."""

import argparse
import json
import math
import random
import sys
from collections import Counter
from statistics import median

from msgspec.structs import replace

from benchmarks.shell import HARNESS, ROOT, WOJOOD, Cost, cost, enter, show
from scorer import Sentence, Span, load_task, read, write

BASELINES = ("seqeval report", "seqeval lean")
COPIES = {"small": 0, "1m": 37, "10m": 370}


def degraded(sentence: Sentence, rng: random.Random) -> Sentence:
    """A stand-in for a prediction: it misses a tenth of the spans, and cuts a tenth to their last word."""
    kept = [span for span in sentence.spans if rng.random() > 0.1]
    return sentence.with_spans(Span(s.type, s.end - 1, s.end) if rng.random() < 0.1 else s for s in kept)


def copy_of(sample: list[Sentence], number: int, rare: set[str]) -> list[Sentence]:
    """Each copy has rare words of its own, so that the vocabulary grows to the size of a real corpus's."""
    return [replace(s, tokens=tuple(f"{t}{number}" if t in rare else t for t in s.tokens)) for s in sample]


def write_files() -> None:
    sample = [sentence for name in ("train", "val", "test") for sentence in read(WOJOOD / f"{name}.txt")]
    once = [token for token, count in Counter(t for s in sample for t in s.tokens).items() if count == 1]
    rare = set(once[::2])
    layout = load_task("adaptner").layout()
    for size, copies in COPIES.items():
        gold = [sentence for number in range(copies) for sentence in copy_of(sample, number, rare)] or sample[:100]
        write(gold, f"gold-{size}.txt", layout)
        for member in "abc" if size == "1m" else "a":
            rng = random.Random(member)
            write((degraded(sentence, rng) for sentence in gold), f"{member}-{size}.txt", layout)
    print(f"1m is {COPIES['1m'] * sum(len(sentence.tokens) for sentence in sample):,} tokens.\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--slow-rounds", type=int, default=1, help="of seqeval and of ten million tokens")
    arguments = parser.parse_args()
    enter("scorer")
    write_files()
    commands = {
        "score": [*HARNESS, "score", "a-1m.txt", "gold-1m.txt", "--format", "json"],
        "vote": [*HARNESS, "ensemble", "a-1m.txt", "b-1m.txt", "c-1m.txt", "-o", "vote.txt"],
        "score, small": [*HARNESS, "score", "a-small.txt", "gold-small.txt"],
        "--help": [*HARNESS, "--help"],
        "import pandas": [sys.executable, "-c", "import pandas"],
        "score, 10m": [*HARNESS, "score", "a-10m.txt", "gold-10m.txt"],
        **{
            name: [sys.executable, ROOT / "benchmarks/seqeval_scorer.py", name.split()[1], "a-1m.txt", "gold-1m.txt"]
            for name in BASELINES
        },
    }
    runs: dict[str, list[Cost]] = {name: [] for name in commands}
    for turn in range(arguments.rounds):
        for name, command in commands.items():
            if turn < arguments.slow_rounds or name not in (*BASELINES, "score, 10m"):
                runs[name].append(cost(command))
    ours = json.loads(runs["score"][0].output)["overall"]["f1"]
    if not all(math.isclose(ours, float(runs[name][0].output)) for name in BASELINES):
        sys.exit("The two scorers disagree.")
    seconds = {name: median(run.seconds for run in costs) for name, costs in runs.items()}
    memory = {name: median(run.megabytes for run in costs) for name, costs in runs.items()}
    show(["Command", "Seconds", "Peak MB"], [[name, seconds[name], round(memory[name])] for name in commands])
    pairs = [(name, "score") for name in (*BASELINES, "score, 10m", "vote")]
    pairs += [("score, small", "import pandas"), ("--help", "import pandas")]
    show(
        ["Ratio", "Time", "Memory"], [[f"{a} / {b}", seconds[a] / seconds[b], memory[a] / memory[b]] for a, b in pairs]
    )


if __name__ == "__main__":
    main()
