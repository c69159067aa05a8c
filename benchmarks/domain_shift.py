"""The recipe of `harness run`, part by part, against the winner's two-of-three vote, on any train, dev and test."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.shell import DATA, MINILM, WOJOOD, enter, show
from harness.project.run import Outcome
from scorer import Corpus, Layout, read, write
from scorer.analysis.significance import gap_interval, sentence_counts
from scorer.merge.tuned import has_probabilities
from scorer.merge.tuning import tune
from scorer.metric import micro

WNUT, DANPLUS, ARABIC = DATA / "wnut17", DATA / "danplus", DATA / "arabic-shift"

Members = dict[str, Corpus]


class Data(NamedTuple):
    """Without `dev`, training stops on the last tenth of train, and the test domains tune the merge in rotation."""

    train: Path
    dev: Path | None
    test: Path
    encoder: str
    epochs: int


PRESETS = {
    "arabic": Data(ARABIC / "train-third.txt", ARABIC / "val.txt", ARABIC / "dev", MINILM, 4),
    "wojood": Data(WOJOOD / "train.txt", WOJOOD / "val.txt", WOJOOD / "test.txt", MINILM, 8),
    "wnut": Data(
        WNUT / "train.conll", WNUT / "dev.conll", WNUT / "test.conll", "sentence-transformers/all-MiniLM-L6-v2", 4
    ),
    "danplus": Data(DANPLUS / "train.tsv", None, DANPLUS / "dev", MINILM, 3),
}


def last_tenth_apart(train: Path) -> tuple[Path, Path]:
    sentences, most, tenth = read(train).sentences, Path("most.txt"), Path("tenth.txt")
    write(sentences[: -(len(sentences) // 10)], most, Layout())
    write(sentences[-(len(sentences) // 10) :], tenth, Layout())
    return most, tenth


def read_members(outcome: Outcome, suffix: str) -> Members:
    seconds = sum(epoch.seconds for run in outcome.members for epoch in run.manifest.epochs)
    print(f"{', '.join(run.folder.name for run in outcome.members)}: {seconds / 60:.1f} minutes of training\n")
    return {run.folder.name: read(f"submissions/{run.folder.name}{suffix}") for run in outcome.members}


def only(corpus: Corpus, gold: Corpus, domains: set[str | None]) -> Corpus:
    return replace(corpus, sentences=[ours for ours, true in zip(corpus, gold, strict=True) if true.domain in domains])


def rotated(members: Members, gold: Corpus) -> Corpus:
    """Each domain, merged as tuned on the others."""
    merged = {}
    for domain in gold.domains:
        others = set(gold.domains) - {domain}
        merge = tune({name: only(m, gold, others) for name, m in members.items()}, only(gold, gold, others)).merge
        merged[domain] = iter(merge.apply([only(member, gold, {domain}) for member in members.values()]))
    return Corpus([next(merged[sentence.domain]) for sentence in gold])


def calibration_error(prediction: Corpus, gold: Corpus) -> float:
    """Over the listed spans in ten bins: the mean gap between stated probability and share of right spans."""
    pairs = zip(prediction, gold, strict=True)
    chances, right = np.array([(p, span in g.view("all")) for s, g in pairs for span, p in s.scores.items()]).T
    return float(np.abs(np.bincount(np.minimum(chances * 10, 9).astype(int), chances - right)).sum() / len(chances))


def report(title: str, predictions: dict[str, Corpus], gold: Corpus) -> None:
    baseline, rows = predictions["vote"], []
    for name, prediction in predictions.items():
        counts = micro(prediction, gold)
        low, high = gap_interval(sentence_counts(prediction, gold), sentence_counts(baseline, gold), 10_000, 1)
        gain = f"{100 * (counts.f1 - micro(baseline, gold).f1):+.2f} ({100 * low:+.2f} to {100 * high:+.2f})"
        error = 100 * calibration_error(prediction, gold) if has_probabilities(prediction) else None
        rows.append([name, 100 * counts.precision, 100 * counts.recall, 100 * counts.f1, gain, error])
    show([title, "P", "R", "F1", "Over the vote (paired 95% interval)", "Calibration error"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", help=f"{', '.join(PRESETS)}, or a name for your own files")
    for flag in ("--train", "--dev", "--test"):
        parser.add_argument(flag, type=lambda path: Path(path).resolve())
    parser.add_argument("--encoder", default=MINILM)
    parser.add_argument("--epochs", type=int, default=8)
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    own = Data(given.train, given.dev, given.test, given.encoder, given.epochs)
    data = own if given.train else PRESETS.get(given.name)
    if not data or not data.test:
        parser.error(f"give --train and --test, or one of {', '.join(PRESETS)}")
    gold = read(data.test)
    if not data.dev and len(gold.domains) < 2:
        parser.error("give --dev, or a folder of domain files as --test")
    encoder = Path(data.encoder).resolve() if Path(data.encoder).is_dir() else data.encoder
    enter(given.name)
    train, dev = (data.train, data.dev) if data.dev else last_tenth_apart(data.train)
    task = "adaptner" if given.name == "wojood" else "auto"
    project = enter(given.name, train=train, dev=dev, test=data.test, encoder=encoder, task=task, team="benchmark")
    with Path("harness.toml").open("a") as config:
        config.write(f"[training]\nepochs = {data.epochs}\nseed = {given.seed}\n")

    baseline = project.run(vote=True)
    predictions = {"vote": read(baseline.prediction)} | read_members(baseline, ".jsonl")
    ours = project.run()
    members = read_members(ours, ".jsonl")
    predictions |= members | {"vote of the recipe's members": read(project.ensemble([*members], output="vote.txt"))}
    predictions[f"the recipe, which packs the {ours.method}"] = read(ours.prediction)
    merged = project.ensemble([*members], merge=ours.tuning, output="merged.jsonl")
    predictions[f"merge, tuned on {dev.name}"] = read(merged)
    if not data.dev:
        predictions["merge, tuned in rotation"] = rotated(members, gold)

    # DaN+ is trained on news, so that domain stands apart from the shifted ones.
    parts = {"twitter and arto": {"twitter", "arto"}, "news": {"news"}} if data is PRESETS["danplus"] else {}
    for title, wanted in (parts or {given.name: {sentence.domain for sentence in gold}}).items():
        report(title, {name: only(p, gold, wanted) for name, p in predictions.items()}, only(gold, gold, wanted))


if __name__ == "__main__":
    main()
