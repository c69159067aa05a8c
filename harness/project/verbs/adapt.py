"""Adapting an encoder to unlabelled text."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from harness.project.files.workspace import ENCODERS, Workspace, WrongCall, run_name
from harness.project.lineage import leaks
from harness.project.training.plan import layers
from harness.project.training.request import Request
from scorer import Corpus
from scorer.fingerprint import DataFile
from scorer.problem import Problem, choices
from systems.runs.manifest import SeenText
from systems.settings import Encoding, updated
from systems.system import System

# Of `[training]`, only what concerns the text and the machine carries over: the rest is chosen for entities.
SHARED_SETTINGS = (
    "encoder", "seed", "batch_size", "max_subwords", "normalise_arabic", "precision", "gradient_accumulation",
    "checkpoint_minutes",
)  # fmt: skip
OWN_SETTINGS = (*SHARED_SETTINGS, "epochs", "learning_rate")


class Adaptation(System):
    Settings = Encoding


def adapt(space: Workspace, texts: Sequence[str], given: dict[str, Any], *, name: str, raw: bool | None) -> Path:
    if not texts:
        raise WrongCall("Give the text to adapt to.")
    for key in given:
        if key not in OWN_SETTINGS:
            raise Problem(None, None, f"{key} is not a setting of `adapt`. {choices(key, OWN_SETTINGS)}")
    usual = layers(space, Request()).applied_to(Adaptation())
    chosen = updated(Encoding(epochs=3), {key: getattr(usual, key) for key in SHARED_SETTINGS} | given)
    folder, test = space.path(ENCODERS / run_name(name)), space.test_text
    corpora = [Corpus(list(space.reader(path, raw)), space.relative(path)) for path in map(space.data, texts)]
    seen = [SeenText("adaptation", "unseen", DataFile.of(corpus, test, labels=False)) for corpus in corpora]
    leaks.require_no_leak([leaks.Exposure(str(folder), text, None) for text in seen], allowed=False)

    from systems.training.adaptation import adapt as adapt_encoder

    adapt_encoder(folder, corpora, chosen, test=test, base=space.path("."))
    return folder.absolute()
