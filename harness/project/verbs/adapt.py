"""Adapting an encoder to unlabelled text."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from harness.project.files.workspace import ENCODERS, Workspace, WrongCall, listed, run_name
from harness.project.lineage import leakage
from harness.project.training.plan import layers
from scorer import Corpus
from scorer.fingerprint import DataFile
from scorer.problem import Problem, choices
from systems.runs.manifest import Reading, Request
from systems.settings import Settings, updated

# Of `[training]`, only what concerns the text and the machine carries over: the rest is chosen for entities.
SHARED_SETTINGS = (
    "encoder", "seed", "batch_size", "max_subwords", "normalise_arabic", "precision", "gradient_accumulation",
    "checkpoint_minutes",
)  # fmt: skip
OWN_SETTINGS = (*SHARED_SETTINGS, "epochs", "learning_rate")


def adapt(
    space: Workspace,
    *texts: str | Sequence[str],
    name: str = "adapted",
    raw: bool | None = None,
    settings: dict[str, Any] | None = None,
    **more_settings: Any,
) -> Path:
    """Continue an encoder's masked-language training, or resume that. Returns the folder encoders/NAME."""
    if not listed(*texts):
        raise WrongCall("Give the text to adapt to.")
    given = (settings or {}) | {key: value for key, value in more_settings.items() if value is not None}
    for key in given:
        if key not in OWN_SETTINGS:
            raise Problem(None, None, f"{key} is not a setting of `adapt`. {choices(key, OWN_SETTINGS)}")
    usual = layers(space, Request()).applied_to(Settings)
    chosen = updated(Settings(epochs=3), {key: getattr(usual, key) for key in SHARED_SETTINGS} | given)
    folder, test = space.path(ENCODERS / run_name(name)), space.test_text
    corpora = [Corpus(list(space.reader(path, raw)), space.relative(path)) for path in map(space.data, listed(*texts))]
    readings = [Reading("adaptation", "unseen", DataFile.of(corpus, test, labels=False)) for corpus in corpora]
    leakage.require_no_leak([leakage.Read(str(folder), reading, None) for reading in readings], allowed=False)

    from systems.training.adaptation import adapt as adapt_encoder

    adapt_encoder(folder, corpora, chosen, test=test, base=space.path("."))
    return folder.absolute()
