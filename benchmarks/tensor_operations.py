"""The tensor operations that the host sends for one training step, and for decoding one batch, with 21 types.

A GPU waits for each, whatever its size, so the encoder has 12 layers but is narrow. To count for another checkout, put
that on PYTHONPATH and run this file by its path.
"""

import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from transformers import BertConfig, BertModel, BertTokenizer

import systems
from benchmarks.shell import show
from harness import Project
from scorer import Sentence, Span, load_task, write
from systems.training.steps import Stepper

SYSTEMS = ("sigmoid", "crf", "softmax", "flat", "globalpointer", "hybrid")
WORDS = [f"w{number}" for number in range(100)]


class Counting(TorchDispatchMode):
    """Views of a tensor are left out, because they send the device nothing."""

    operations = 0

    def __torch_dispatch__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if not function.is_view:
            self.operations += 1
        return function(*args, **(kwargs or {}))


def operations(function: Callable[..., object], *arguments: object) -> int:
    with Counting() as counting:
        function(*arguments)
    return counting.operations


@contextmanager
def counted_steps() -> Iterator[list[int]]:
    counts, step = [], Stepper.step

    def counted(*arguments: Any) -> torch.Tensor:
        with Counting() as counting:
            loss = step(*arguments)
        counts.append(counting.operations)
        return loss

    with patch.object(Stepper, "step", counted):
        yield counts


def lay_out(folder: Path) -> Project:
    """Fill a working folder with an encoder, and two batches of sentences of 80 words."""
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
    BertTokenizer({piece: at for at, piece in enumerate(vocabulary)}).save_pretrained(folder / "encoder")
    sizes = {"hidden_size": 8, "num_hidden_layers": 12, "num_attention_heads": 1, "intermediate_size": 8}
    BertModel(BertConfig(vocab_size=len(vocabulary), **sizes)).save_pretrained(folder / "encoder")
    task, rng = load_task("adaptner"), random.Random(0)
    spans = tuple(Span(kind, 3 * at, 3 * at + 2) for at, kind in enumerate(task.types))
    write([Sentence(tuple(rng.choices(WORDS, k=80)), spans) for _ in range(4)], folder / "train.txt", task.layout())
    (folder / "harness.toml").write_text("train = 'train.txt'\n[training]\nepochs = 1\nbatch_size = 2\n")
    return Project(folder)


def step_operations(project: Project, folder: Path, system: str) -> int:
    """Count the last step, because the first also makes the optimiser's state."""
    with counted_steps() as counts:
        project.train(system=system, encoder=str(folder / "encoder"), precision="float32")
    return counts[-1]


def main() -> None:
    with TemporaryDirectory() as name:
        folder, rows = Path(name), []
        project = lay_out(folder)
        for system in SYSTEMS:
            step = step_operations(project, folder, system)
            head = systems.load(folder / "runs" / system).head
            batches = [(torch.zeros(2, words, 8), torch.ones(2, words, dtype=torch.bool)) for words in (80, 1280)]
            with torch.no_grad():
                decoding = [operations(head.decode, *batch) for batch in batches]
            rows.append([system, step, step / rows[0][1] if rows else 1.0, *decoding])
    show(["System", "Step, 80 words", "Over sigmoid", "Decoding, 80 words", "Decoding, 1,280 words"], rows)


if __name__ == "__main__":
    main()
