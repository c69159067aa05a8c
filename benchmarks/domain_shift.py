"""The recipe of `harness run`, part by part, against the winner's two-of-three vote, on any train, dev and test."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from transformers import AutoTokenizer

from benchmarks.shell import DATA, MINILM, WOJOOD, enter, harness, manifest, show
from harness.members import PLAIN, Member, default_members
from scorer import Corpus, Layout, read, write
from scorer.analysis.significance import gap_interval, sentence_counts
from scorer.merge.tuning import tune
from scorer.merge.vote import vote
from scorer.metric import micro

WNUT, DANPLUS = DATA / "wnut17", DATA / "danplus"

Members = dict[str, Corpus]


class Data(NamedTuple):
    """Without `dev`, training stops on the last tenth of train, and the test domains tune the merge in rotation."""

    train: Path
    dev: Path | None
    test: Path
    encoder: str
    epochs: int


PRESETS = {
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


def recipes(data: Data) -> dict[str, list[Member]]:
    """The members to compare. An uncased encoder learns the same with lowercasing, so it is not trained twice."""
    tokenizer, ours = AutoTokenizer.from_pretrained(data.encoder), default_members(read(data.train))
    same = ours == PLAIN or tokenizer.tokenize("Aa") == tokenizer.tokenize("aa")
    return {"": PLAIN} if same else {"": PLAIN, " with lowercasing": ours}


def predicted(members: list[Member], train: Path, dev: Path, test: Path, epochs: int) -> tuple[Members, Members]:
    """The members' predictions of dev and of test."""
    for name, system, flags in members:
        files = f"--train '{train}' --dev '{dev}'"
        harness(f"train --name {name} --system {system} {files} --epochs {epochs} {' '.join(flags)} --reuse")
        for path, part in ((dev, "dev"), (test, "test")):
            if not Path(f"submissions/{name}.{part}.jsonl").exists():
                harness(f"predict '{path}' --run {name} -o submissions/{name}.{part}.jsonl")
    names = [member.name for member in members]
    seconds = sum(epoch["seconds"] for name in names for epoch in manifest(name)["epochs"])
    print(f"{', '.join(names)}: {seconds / 60:.1f} minutes of training\n")
    on_dev, on_test = ({name: read(f"submissions/{name}.{part}.jsonl") for name in names} for part in ("dev", "test"))
    return on_dev, on_test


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
        error = None if name.startswith("vote") else 100 * calibration_error(prediction, gold)
        rows.append([name, 100 * counts.precision, 100 * counts.recall, 100 * counts.f1, gain, error])
    show([title, "P", "R", "F1", "Over the vote (paired 95% interval)", "Calibration error"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", help=f"{', '.join(PRESETS)}, or a name for your own files")
    for flag in ("--train", "--dev", "--test"):
        parser.add_argument(flag, type=lambda path: Path(path).resolve())
    parser.add_argument("--encoder", default=MINILM)
    parser.add_argument("--epochs", type=int, default=8)
    given = parser.parse_args()
    own = Data(given.train, given.dev, given.test, given.encoder, given.epochs)
    data = own if given.train else PRESETS.get(given.name)
    if not data or not data.test:
        parser.error(f"give --train and --test, or one of {', '.join(PRESETS)}")
    gold = read(data.test)
    if not data.dev and len(gold.domains) < 2:
        parser.error("give --dev, or a folder of domain files as --test")
    encoder = Path(data.encoder).resolve() if Path(data.encoder).is_dir() else data.encoder
    compared = recipes(data)
    enter(given.name, encoder=encoder, task="adaptner" if given.name == "wojood" else "auto")
    train, dev = (data.train, data.dev) if data.dev else last_tenth_apart(data.train)

    predictions = {}
    for suffix, recipe in compared.items():
        on_dev, members = predicted(recipe, train, dev, data.test, data.epochs)
        as_columns = [Corpus([s.with_spans(s.spans) for s in member]) for member in members.values()]
        predictions |= members | {f"vote{suffix}": vote(as_columns, 2)}
        predictions[f"merge{suffix}, tuned on {dev.name}"] = tune(on_dev, read(dev)).merge.apply([*members.values()])
        if not data.dev:
            predictions[f"merge{suffix}, tuned in rotation"] = rotated(members, gold)

    # DaN+ is trained on news, so that domain stands apart from the shifted ones.
    parts = {"twitter and arto": {"twitter", "arto"}, "news": {"news"}} if data is PRESETS["danplus"] else {}
    for title, wanted in (parts or {given.name: {sentence.domain for sentence in gold}}).items():
        report(title, {name: only(p, gold, wanted) for name, p in predictions.items()}, only(gold, gold, wanted))


if __name__ == "__main__":
    main()
