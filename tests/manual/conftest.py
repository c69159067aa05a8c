import os
import string
import sys
from pathlib import Path
from unittest.mock import patch

import pytest

from harness import Project
from harness.demo.folder import DATA
from tests.manual.pages import ROOT, copy_of_demo


def high_learning_rate():
    """A random encoder has everything to learn."""
    return patch("systems.training.optimiser.SMALL_RATE", 1e-2)


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """A random BERT that knows the words of the demo and the examples whole, so that it learns them in one epoch."""
    import torch
    from transformers import BertConfig, BertForMaskedLM, BertTokenizer

    files = [*DATA.rglob("*.txt"), *(path for path in ROOT.glob("examples/*/*") if path.is_file())]
    split = BertTokenizer(do_lower_case=False).backend_tokenizer.pre_tokenizer.pre_tokenize_str
    words = {word for path in files for word, _ in split(path.read_text("utf-8"))}
    letters = {*"".join(words), *string.printable.strip()}
    special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    vocabulary = [*special, *sorted(words | letters | {f"##{letter}" for letter in letters})]
    folder = tmp_path_factory.mktemp("tiny-encoder")
    BertTokenizer({piece: at for at, piece in enumerate(vocabulary)}, do_lower_case=False).save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
    BertForMaskedLM(BertConfig(vocab_size=len(vocabulary), **sizes)).save_pretrained(folder)
    return folder.as_posix()


@pytest.fixture(scope="session")
def finished_demo(tmp_path_factory, tiny):
    folder = tmp_path_factory.mktemp("demo")
    with high_learning_rate():
        Project(folder).demo(encoder=tiny, epochs=2)
    return folder


@pytest.fixture
def demo(finished_demo, tmp_path, monkeypatch):
    """The reader's folder after `make demo`, with the virtual environment activated."""
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    with high_learning_rate():
        yield copy_of_demo(finished_demo, tmp_path)
