"""The tuned merge against the winner's two-of-three vote of the same members, on any train, dev and test files."""

import argparse
import json
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.shell import DATA, MINILM, WOJOOD, enter, harness, show, train_once
from scorer import Corpus, Layout, read, write
from scorer.analysis.significance import gap_interval, sentence_counts
from scorer.merge.tuning import tune
from scorer.merge.vote import vote
from scorer.metric import micro

MEMBERS = ["crf", "globalpointer", "sigmoid"]
WNUT, DANPLUS = DATA / "wnut17", DATA / "danplus"
PRESETS = {
    "wojood": (WOJOOD / "train.txt", WOJOOD / "val.txt", WOJOOD / "test.txt", MINILM, 8),
    "wnut": (
        WNUT / "train.conll",
        WNUT / "dev.conll",
        WNUT / "test.conll",
        "sentence-transformers/all-MiniLM-L6-v2",
        4,
    ),
    "danplus": (DANPLUS / "train.tsv", None, DANPLUS / "dev", MINILM, 2),
}


def predictions(path: Path, part: str) -> dict[str, Corpus]:
    for name in MEMBERS:
        if not Path(f"submissions/{name}.{part}.jsonl").exists():
            harness(f"predict '{path}' --run {name} -o submissions/{name}.{part}.jsonl")
    return {name: read(f"submissions/{name}.{part}.jsonl") for name in MEMBERS}


def only(corpus: Corpus, gold: Corpus, domains: set[str]) -> Corpus:
    return replace(
        corpus, sentences=[ours for ours, truth in zip(corpus, gold, strict=True) if truth.domain in domains]
    )


def rotated(members: dict[str, Corpus], gold: Corpus) -> Corpus:
    """Each domain, merged as tuned on the others."""
    merged = []
    for domain in gold.domains:
        others = set(gold.domains) - {domain}
        merge = tune({name: only(m, gold, others) for name, m in members.items()}, only(gold, gold, others)).merge
        merged += merge.apply([only(member, gold, {domain}) for member in members.values()])
    return Corpus(merged)


def calibration_error(prediction: Corpus, gold: Corpus) -> float:
    """Over the listed spans in ten bins: the mean gap between stated probability and share of right spans."""
    pairs = zip(prediction, gold, strict=True)
    chances, right = np.array([(p, span in g.view("all")) for s, g in pairs for span, p in s.scores.items()]).T
    return float(np.abs(np.bincount(np.minimum(chances * 10, 9).astype(int), chances - right)).sum() / len(chances))


def report(title: str, members: dict[str, Corpus], merged: Corpus, gold: Corpus) -> None:
    as_columns = [Corpus([s.with_spans(s.spans) for s in member]) for member in members.values()]
    voted = vote(as_columns, 2)
    rows = []
    for name, prediction in {**members, "vote": voted, "tuned merge": merged}.items():
        counts, error = micro(prediction, gold), None if name == "vote" else calibration_error(prediction, gold)
        rows.append([name, 100 * counts.precision, 100 * counts.recall, 100 * counts.f1, error and 100 * error])
    show([title, "P", "R", "F1", "Calibration error"], rows)
    low, high = gap_interval(sentence_counts(merged, gold), sentence_counts(voted, gold), 10_000, 1)
    print(f"Gain {rows[-1][3] - rows[-2][3]:+.2f}, paired 95% interval {100 * low:+.2f} to {100 * high:+.2f}\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", help=f"{', '.join(PRESETS)}, or a name for your own files")
    for flag in ("--train", "--dev", "--test"):
        parser.add_argument(flag, type=lambda path: Path(path).resolve())
    parser.add_argument("--encoder", default=MINILM)
    parser.add_argument("--epochs", type=int, default=8)
    given = parser.parse_args()
    own = given.train, given.dev, given.test, given.encoder, given.epochs
    train, dev, test, encoder, epochs = own if given.train else PRESETS[given.name]
    enter(given.name, encoder=encoder, task="adaptner" if given.name == "wojood" else "auto")
    stop_on = dev
    if not dev:  # stop early on the last tenth of train, and tune on the test domains in rotation
        sentences, train, stop_on = read(train).sentences, "most.txt", "tenth.txt"
        write(sentences[: -(len(sentences) // 10)], train, Layout())
        write(sentences[-(len(sentences) // 10) :], stop_on, Layout())
    for name in MEMBERS:
        train_once(name, f"--system {name} --train '{train}' --dev '{stop_on}' --epochs {epochs}")
    members, gold = predictions(test, "test"), read(test)
    if dev:
        tuned = tune(predictions(dev, "dev"), read(dev))
        print(json.dumps({"dev vote": tuned.voted.f1, "dev merge, cross-validated": tuned.merged.f1}))
        report(given.name, members, tuned.merge.apply(list(members.values())), gold)
        return
    merged = rotated(members, gold)
    for domains in filter(None, (set(gold.domains) - {"news"}, set(gold.domains) & {"news"})):
        part = {name: only(member, gold, domains) for name, member in members.items()}
        report(" + ".join(sorted(domains)), part, only(merged, gold, domains), only(gold, gold, domains))


if __name__ == "__main__":
    main()
