"""`harness tune` as members, domains and sentences grow: whole processes, on simulated members of the Wojood sample."""

import random
from collections.abc import Sequence
from itertools import cycle, islice
from statistics import median

from msgspec.structs import replace

from benchmarks.shell import HARNESS, WOJOOD, cost, enter, show
from scorer import Sentence, Span, read, write

TYPES = ["ORG", "GPE", "PERS", "DATE", "OCC", "NORP"]
# Name: members, sentences of 17 tokens on average, domains, and how many sentences they are joined into.
CASES = {
    "3 members": (3, 2950, 0, 0),
    "30 members": (30, 2950, 0, 0),
    "100 domains": (3, 2950, 100, 0),
    "150,000 tokens": (3, 8850, 0, 0),
    "the same in 5 sentences": (3, 8850, 0, 5),
}


def guessed(sentence: Sentence, rng: random.Random) -> Sentence:
    """A member lists most true spans, near misses of them, and a span of its own at every eighth word."""
    scores = {span: rng.betavariate(5, 1.5) for span in sentence.spans if rng.random() < 0.9}
    scores |= {Span(s.type, s.end - 1, s.end): rng.betavariate(1, 5) for s in sentence.spans if s.length > 1}
    starts = (at for at in range(len(sentence.tokens)) if rng.random() < 1 / 8)
    scores = {Span(rng.choice(TYPES), at, at + 1): rng.betavariate(1, 6) for at in starts} | scores
    return sentence.with_spans([span for span, score in scores.items() if score > 0.5], scores)


def joined(sentences: Sequence[Sentence]) -> Sentence:
    tokens: list[str] = []
    spans = []
    for sentence in sentences:
        spans += [Span(kind, start + len(tokens), end + len(tokens)) for kind, start, end in sentence.spans]
        tokens += sentence.tokens
    return Sentence(tuple(tokens), tuple(spans))


def main() -> None:
    enter("tune")
    commands = {}
    for case, (name, (members, size, domains, pieces)) in enumerate(CASES.items()):
        gold = list(islice(cycle(read(WOJOOD / "train.txt")), size))
        gold = [replace(s, domain=f"d{at * domains // size}") for at, s in enumerate(gold)] if domains else gold
        gold = [joined(gold[at : at + size // pieces]) for at in range(0, size, size // pieces)] if pieces else gold
        write(gold, f"{case}/gold.jsonl", "jsonl")
        files = [f"{case}/{member}.jsonl" for member in range(members)]
        for file in files:
            rng = random.Random(file)
            write((guessed(sentence, rng) for sentence in gold), file, "jsonl")
        commands[name] = [*HARNESS, "tune", *files, "--gold", f"{case}/gold.jsonl", "-o", f"{case}/merge.toml"]
    rounds = [[cost(command) for command in commands.values()] for _ in range(3)]
    seconds = [median(run.seconds for run in runs) for runs in zip(*rounds, strict=True)]
    rows = zip(commands, seconds, rounds[0], strict=True)
    show(
        ["Input", "Seconds", "Over the first", "Peak MB"],
        [[n, s, s / seconds[0], round(c.megabytes)] for n, s, c in rows],
    )


if __name__ == "__main__":
    main()
