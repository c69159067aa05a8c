import gc
import logging
import os
import shlex
import shutil
import string
from contextlib import suppress
from itertools import count
from pathlib import Path
from unittest.mock import patch

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

from harness import Project

# Before torch loads. The tests need no network, use a GPU only where they ask for it, and are quickest on one thread.
os.environ.update(HF_HUB_OFFLINE="1", OMP_NUM_THREADS="1", MKL_NUM_THREADS="1")
os.environ["ACCELERATE_USE_CPU"] = "true"
settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("seeded")
# Hypothesis would also draw the constants of whichever modules a worker has loaded, and so other examples in each run.
providers._get_local_constants = providers.Constants

# As on the command line. With torch loaded, each full search for cycles takes a good part of a second.
gc.set_threshold(1_000_000)

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session", autouse=True)
def no_waiting_for_the_disk():
    """No test cuts the power, and the tests write many thousands of small files."""
    with patch("os.fsync", lambda descriptor: None):
        yield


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
        result = CliRunner().invoke(main, shlex.split(line.replace(os.sep, "/")), input=stdin, catch_exceptions=False)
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
def language_model(encoder, tmp_path_factory):
    import torch
    from transformers import AutoModelForMaskedLM, AutoTokenizer

    folder = tmp_path_factory.mktemp("language-model")
    torch.manual_seed(0)
    AutoModelForMaskedLM.from_pretrained(encoder).save_pretrained(folder)
    AutoTokenizer.from_pretrained(encoder).save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def quick(encoder):
    """Settings with which the tiny encoder learns a tiny set by heart."""
    from systems.heads.settings import HeadSettings

    return HeadSettings(str(encoder), epochs=12, patience=12, batch_size=1, learning_rate=1e-2, head_learning_rate=3e-2)


@pytest.fixture(scope="session")
def describe():
    """Describes a training of a system, which adds the defaults of its own to the given settings."""
    from systems import registry
    from systems.runs import describing
    from systems.settings import as_stored, updated

    def described(name, data, dev, task, settings):
        system = registry.find(name)
        return describing.describe(name, system, [data], dev, task, updated(system.Settings(), as_stored(settings)))

    return described


@pytest.fixture(scope="session")
def train(describe):
    """Fits a system into a folder, below the project's checks: these tests may score on what they train on."""
    from systems import registry
    from systems.runs import fitting
    from systems.runs.run import Run

    def fit(folder, system, data, dev, task, settings, force=False):
        described = describe(system, data, dev, task, settings)
        return fitting.fit(Run(folder), registry.find(system), described, force=force)

    return fit


@pytest.fixture(scope="session")
def lay_out(encoder, nested):
    """Fills a working folder. Its dev and test name train's entities, in sentences that train does not have."""
    sentences = [sentence.split("\n") for sentence in nested.read_text("utf-8").strip().split("\n\n")]

    def fill(folder):
        settings = "epochs = 12\npatience = 12\nbatch_size = 1\nlearning_rate = 1e-2\nhead_learning_rate = 3e-2\n"
        paths = f"train = 'train.txt'\ndev = 'dev'\ntest = 'blind'\nencoder = '{encoder}'\n"
        files = {
            "harness.toml": f"{paths}team = 'Team'\n[training]\n{settings}",
            "train.txt": nested.read_text("utf-8"),
        }
        for name, part in (("Art", sentences[:3]), ("Sport", sentences[3:])):
            dev, test = ([[*rows, *[". O"] * stops] for rows in part] for stops in (1, 2))
            blind = [[row.split()[0] + " O" * 21 for row in rows] for rows in test]
            for split, rows, newline in (("dev", dev, "\n"), ("gold", test, "\n"), ("blind", blind, "\r\n")):
                files[f"{split}/{name}.txt"] = (2 * newline).join(map(newline.join, rows)) + newline
        for name, text in files.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_bytes(text.encode())
        return Path(folder)

    return fill


@pytest.fixture
def project(file, lay_out):
    """The current folder, whose harness.toml makes `harness train --system S` a whole command."""
    return Project(lay_out("."))


@pytest.fixture(scope="session")
def finished(lay_out, tmp_path_factory):
    """A folder in which `run` has finished, with the plain members, which it then keeps. Tests take copies."""
    from harness.project.training import members

    folder = lay_out(tmp_path_factory.mktemp("finished"))
    with patch.object(members, "default_members", return_value=members.PLAIN):
        Project(folder).run()
    return folder


@pytest.fixture
def week(file, finished):
    """The current folder, with three runs, their predictions of dev and test, a merge and a zip."""
    shutil.copytree(finished, ".", dirs_exist_ok=True)
    return Project()


@pytest.fixture(autouse=True)
def plain_logging():
    """The command line takes over the packages' loggers."""
    for name in ("harness", "systems", "scorer"):
        logging.getLogger(name).handlers, logging.getLogger(name).propagate = [], True


@pytest.fixture
def stopped_at():
    """Ctrl-C just before the `at`-th rename, or call of another method. Returns whether the action got that far."""

    def stop(at, action, owner=Path, method="replace"):
        calls, original = count(), getattr(owner, method)

        def failing(*arguments):
            if next(calls) == at:
                raise KeyboardInterrupt
            return original(*arguments)

        with patch.object(owner, method, failing), suppress(KeyboardInterrupt):
            action()
            return False
        return True

    return stop


@pytest.fixture(scope="session")
def guessing(lay_out):
    """Fills a folder with a task of entities or of relations, and the members a, b and c, which need no torch."""
    from tests.relations import conftest as relations

    def fill(folder, kind="entities"):
        if kind == "entities":
            lay_out(folder)
        else:
            relations.lay_out(folder, Path("unused"))
        shutil.copy(ROOT / "tests/harness/guesser.py", folder)
        with Path(folder, "harness.toml").open("a") as config:
            config.writelines(f"[members.{name}]\nsystem = 'guesser:Guesser'\nseed = {ord(name)}\n" for name in "abc")
        return Project(folder)

    return fill
