"""What `run` refuses before it trains anything."""

import logging
from collections.abc import Iterable, Sequence
from itertools import product

from harness.project.files.config import CONFIG
from harness.project.files.predictions import Prediction
from harness.project.files.workspace import ANSWER_SUFFIXES, MERGE, SUBMISSIONS, Workspace
from harness.project.lineage import leaks
from harness.project.training.folds import prediction_path
from harness.project.training.request import Request
from harness.project.verbs.run.stages import Stage
from scorer import Problem
from scorer.fingerprint import DataFile
from systems.runs.manifest import SeenText

log = logging.getLogger(__name__)


def _outputs(stage: Stage, requests: Sequence[Request], parts: Iterable[str], vote: bool) -> list[str]:
    """Return every file that `run` might write or read for these members, besides the zip."""
    suffixes = (*ANSWER_SUFFIXES.values(), "", ".jsonl")
    paths = [
        (SUBMISSIONS / (request.run_name + part + suffix)).as_posix()
        for request, part, suffix in product(requests, parts, suffixes)
    ]
    paths += [prediction_path(request.run_name) for request in requests if request.folds]
    paths.append(stage.ensembles[""])
    return paths if vote else [*paths, stage.merge]


def require_no_edits(
    space: Workspace, stage: Stage, requests: Sequence[Request], parts: Iterable[str], vote: bool
) -> None:
    """This comes before any training, since these files would be replaced or passed over."""
    paths = _outputs(stage, requests, parts, vote)
    records = [Prediction(space, path).record for path in paths if space.path(path).exists()]
    if edited := [record.path for record in records if record.edited]:
        message = "edited by hand, and `run` neither ignores nor replaces an edit. Rename or delete it."
        raise Problem(", ".join(edited), None, f"was {message}" if len(edited) == 1 else f"were {message}")
    if unknown := [record.path for record in records if not record.step and record.path != MERGE]:
        log.warning("No note says what made %s. Each must equal its new version, or be moved away.", ", ".join(unknown))


def require_dev(space: Workspace, allow_test_labels: bool) -> None:
    if not space.path(str(space.config.dev)).exists():
        return
    dev = space.labelled(str(space.config.dev))
    train = [space.labelled(file) for file in space.config.train_files if space.path(file).exists()]
    learnt = [leaks.exposure_to(part, "", SeenText("train", "learnt", DataFile.of(part))) for part in train]
    if leaks.spoils_dev([exposure.against(space.test_text) for exposure in learnt], dev):
        message = "has a `dev` that is also trained on, so nothing can be tuned on it. Use `folds=5` or `vote=True`."
        raise Problem(space.path(CONFIG), None, message)
    exposure = leaks.exposure_to(dev, "", SeenText("dev", "chosen on", DataFile.of(dev))).against(space.test_text)
    if exposure.leaks and not allow_test_labels:
        leaks.require_no_leak([exposure], allowed=False)
