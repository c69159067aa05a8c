"""The host's time in a whole `harness run` at Wojood's size, under several checkouts. A fast GPU would leave this time.

It is the process's CPU time, from Python's start, less the time in the calls that `benchmarks/metered.py` lists as
tensor arithmetic. The encoder is tiny and random, but has a real tokenizer. Give it one thread: OMP_NUM_THREADS=1.
"""

import argparse
import json
import shutil
import sys
from collections import Counter
from itertools import count, islice
from pathlib import Path

import torch
from msgspec.structs import replace
from transformers import AutoTokenizer, BertConfig, BertModel

from benchmarks.checkouts import measured
from benchmarks.shell import MINILM, ROOT, WOJOOD, WORK, code_fingerprint, enter, show
from scorer import Sentence, load_task, read, write

TRAIN_SENTENCES, TEST_TOKENS = 23_000, 50_000
LETTERS = "بتثجحخدذرزسشصضطظعغفقكلمنهو"


def copies(name: str, sentences: int) -> list[Sentence]:
    """Each copy has rare words of its own, so that no sentence repeats and the vocabulary grows as a real one does."""
    sample = read(WOJOOD / f"{name}.txt")
    once = [token for token, seen in Counter(t for s in sample for t in s.tokens).items() if seen == 1]
    rare = set(once[::2])

    def copied(sentence: Sentence, number: int) -> Sentence:
        ending = LETTERS[number % len(LETTERS)] * (1 + number // len(LETTERS))
        fresh = rare if rare.intersection(sentence.tokens) else {sentence.tokens[0]}
        return replace(sentence, tokens=tuple(token + ending if token in fresh else token for token in sentence.tokens))

    return list(islice((copied(sentence, number) for number in count() for sentence in sample), sentences))


def write_inputs(folder: Path, share: float) -> None:
    """Each split is made of the sample's own split, so that the search for leaks accepts them."""
    train, dev, test = (read(WOJOOD / f"{name}.txt") for name in ("train", "val", "test"))
    sizes = {
        "train": TRAIN_SENTENCES,
        "val": TRAIN_SENTENCES * len(dev) / len(train),
        "test": TEST_TOKENS * len(test) / sum(len(sentence.tokens) for sentence in test),
    }
    layout = load_task("adaptner").layout()
    for name, size in sizes.items():
        sentences = copies(name, round(size * share))
        write([s.with_spans([]) for s in sentences] if name == "test" else sentences, folder / f"{name}.txt", layout)
    tokenizer = AutoTokenizer.from_pretrained(MINILM)
    tokenizer.save_pretrained(folder / "encoder")
    torch.manual_seed(0)
    widths = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 64}
    config = BertConfig(vocab_size=len(tokenizer), pad_token_id=tokenizer.pad_token_id, **widths)
    BertModel(config).save_pretrained(folder / "encoder")


def times(checkout: Path, inputs: Path, epochs: int) -> list[float]:
    """Run it in a new folder, unless this code has been measured there, and return a row of the table."""
    files = {"train": inputs / "train.txt", "dev": inputs / "val.txt", "test": inputs / "test.txt"}
    work = WORK / code_fingerprint(checkout)
    enter(f"{inputs.name}-{epochs}", work, **files, encoder=inputs / "encoder", team="sample")
    with Path("harness.toml").open("a") as config:
        config.write(f"[training]\nepochs = {epochs}\npatience = {epochs}\nlearning_rate = 3e-3\n")
    if not (record := Path("times.json")).exists():
        for unfinished in ("runs", "submissions"):
            shutil.rmtree(unfinished, ignore_errors=True)
    whole = measured(checkout, "run", [sys.executable, "-P", ROOT / "benchmarks/metered.py", record, "run"])
    parts = json.loads(record.read_text())
    host = whole["seconds"] - parts["arithmetic"]
    once = host - parts["batches"] - parts["epochs"]
    return [host, parts["batches"], parts["epochs"], once, parts["arithmetic"], whole["megabytes"]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkouts", type=Path, nargs="*", default=[ROOT], help="such as ../release and .")
    parser.add_argument("--share", type=float, default=1.0, help="of Wojood's size")
    parser.add_argument("--epochs", type=int, default=8, help="of each of the three members")
    arguments = parser.parse_args()
    checkouts = [checkout.resolve() for checkout in arguments.checkouts]
    inputs = WORK / f"host-{arguments.share}"
    if not (inputs / "encoder/model.safetensors").exists():
        inputs.mkdir(parents=True, exist_ok=True)
        write_inputs(inputs, arguments.share)
    rows = [times(checkout, inputs, arguments.epochs) for checkout in checkouts]
    header = ["Checkout", "Ratio", "Host s", "Batches", "Rest of epochs", "Once", "Arithmetic s", "Peak MB"]
    show(header, [[checkout, row[0] / rows[0][0], *row] for checkout, row in zip(checkouts, rows, strict=True)])


if __name__ == "__main__":
    main()
