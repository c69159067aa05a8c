"""A run, or all that stands behind a prediction or an upload, as a folder that is ready for the Hugging Face hub."""

import logging
from collections.abc import Sequence
from pathlib import Path

from harness.project.files.workspace import Workspace, WrongCall
from harness.project.verbs.export.ensemble import export_ensemble
from harness.project.verbs.export.placing import CARD
from harness.project.verbs.export.run import export_one_run
from harness.project.verbs.export.subject import subject_named
from systems.runs.run import Run

log = logging.getLogger(__name__)


def export(
    space: Workspace,
    name: str,
    *,
    gold: Sequence[str],
    output: str | None,
    system: str | Sequence[str] | None,
    no_knn: bool,
) -> Path:
    """The members in harness.toml count as named by `system` too, since `run` imports their code in the same way."""
    named = [system] if isinstance(system, str) else list(system or ())
    named += [str(table["system"]) for table in space.config.members.values() if "system" in table]
    saved = Run(space.run_folder(name))
    if saved.exists() or not (subject := subject_named(space, name)):
        target = export_one_run(space, saved, gold, output, named, no_knn)
    elif no_knn:
        raise WrongCall("`no_knn=True` is for one run. For a merge, give it to `predict` and merge those predictions.")
    else:
        target = export_ensemble(space, subject, gold, output, named)
    log.info("Nothing was uploaded. Add a licence to its %s, then publish it with `hf upload`.", CARD)
    return target.absolute()
