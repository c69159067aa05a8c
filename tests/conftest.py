import os
import shlex
import string
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

# Before torch loads. The tests need no network and no GPU, and a tiny model is quickest on one thread.
os.environ.update(HF_HUB_OFFLINE="1", OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", CUDA_VISIBLE_DEVICES="")
os.environ["ACCELERATE_USE_CPU"] = "true"
settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("seeded")

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def nested():
    return ROOT / "tests/data/nested.txt"


@pytest.fixture(scope="session")
def fine():
    return ROOT / "tests/data/wojood-fine.txt"


@pytest.fixture(scope="session")
def public():
    folder = ROOT.parent / "shared/data"
    if not folder.is_dir():
        pytest.skip("the public corpora are not at ../shared/data")
    return folder


@pytest.fixture
def file(tmp_path, monkeypatch):
    """Writes a file into a fresh working folder."""
    monkeypatch.chdir(tmp_path)

    def write(name, content):
        path = Path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def harness(file):
    """Runs a command line in that folder, and checks its exit code. A traceback fails the test."""
    from harness.cli import main

    def run(line, code=0, stdin=None):
        result = CliRunner().invoke(main, shlex.split(line), input=stdin, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return run


@pytest.fixture(scope="session")
def encoder(tmp_path_factory, nested, fine):
    """A tiny random BERT. It knows the test data's words whole, and spells out the rest."""
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    words = {line.split()[0] for path in (nested, fine) for line in path.read_text("utf-8").splitlines() if line}
    letters = sorted({*"".join(words), *string.ascii_letters, *string.digits, *string.punctuation})
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *sorted({*words, *letters})]
    vocabulary += ["##" + letter for letter in letters]
    folder = tmp_path_factory.mktemp("encoder")
    BertTokenizer({piece: at for at, piece in enumerate(vocabulary)}, do_lower_case=False).save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 64}
    BertModel(BertConfig(vocab_size=len(vocabulary), max_position_embeddings=40, **sizes)).save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def quick(encoder):
    """Settings with which the tiny encoder learns a tiny set by heart."""
    from systems.settings import Settings

    return Settings(str(encoder), epochs=12, patience=12, batch_size=1, learning_rate=1e-2, head_learning_rate=3e-2)


@pytest.fixture
def project(file, encoder, nested):
    """A working folder whose harness.toml makes `harness train --system S` a whole command."""
    sentences = nested.read_text("utf-8").strip().split("\n\n")
    for name, part in (("Art", sentences[:3]), ("Sport", sentences[3:])):
        file(f"gold/{name}.txt", "\n\n".join(part) + "\n")
        rows = [[row.split()[0] + " O" * 21 for row in sentence.split("\n")] for sentence in part]
        file(f"blind/{name}.txt", "\r\n\r\n".join(map("\r\n".join, rows)) + "\r\n")
    settings = "epochs = 12\npatience = 12\nbatch_size = 1\nlearning_rate = 1e-2\nhead_learning_rate = 3e-2\n"
    paths = f"train = '{nested}'\ndev = 'gold'\ntest = 'blind'\nencoder = '{encoder}'\n"
    file("harness.toml", f"{paths}team = 'Team'\n[training]\n{settings}")
