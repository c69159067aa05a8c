"""Every page of the manual is followed in the demo's folder, with a tiny encoder in place of the MiniLM."""

import string
from pathlib import Path
from unittest.mock import patch

import pytest

from harness import Project
from harness.demo.folder import DATA
from tests.manual.pages import BLOCK, PAGES, ROOT, commands_of, copy_of_demo, differences, follow

GUIDES = [page for page in PAGES if "```console" in page.read_text("utf-8")]


@pytest.fixture(scope="module", autouse=True)
def high_learning_rate():
    """A random encoder has everything to learn."""
    with patch("systems.training.optimiser.SMALL_RATE", 1e-2):
        yield


@pytest.fixture(scope="module")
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


@pytest.fixture(scope="module")
def demo(tmp_path_factory, tiny):
    folder = tmp_path_factory.mktemp("demo")
    Project(folder).demo(encoder=tiny, epochs=2, device="cpu")
    return folder


@pytest.mark.parametrize("page", GUIDES, ids=lambda page: page.stem)
def test_a_guide_prints_what_it_shows(page, demo, tiny, tmp_path):
    faults = [
        f"$ {command.line}\n{fault}"
        for command, printed in follow(page.read_text("utf-8"), copy_of_demo(demo, tmp_path), tiny)
        for fault in differences(command.shown, printed, tiny)
    ]
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize(
    ("shown", "faults"),
    [
        (["Wrote 12 spans.", "F1  80.25"], []),
        (["F1 1", "..."], []),
        (["Wrote 12 spans."], ["not shown: F1 3.00"]),
        (["Wrote 12 entities.", "..."], ["not printed: Wrote 12 entities."]),
    ],
)
def test_only_figures_may_differ(shown, faults):
    assert differences(shown, ["Wrote 7 spans.", "F1 3.00"]) == faults


def test_a_command_that_fails_fails_its_page(tmp_path):
    with pytest.raises(AssertionError, match="is not a file"):
        list(follow("```console\n$ harness score nothing gold\n...\n```\n", tmp_path))
    assert Path.cwd() != tmp_path


def test_a_block_is_cut_into_commands():
    block = BLOCK.search("```console\n$ cd a\n$ harness \\\nrun\none\n\n$ harness step\ntwo\n$ ls\n```\n")
    assert [(each.line, each.shown) for each in commands_of(block)] == [
        ("cd a", []),
        ("harness run", ["one", "", "$ harness step", "two"]),
        ("ls", []),
    ]
