"""Leave one domain out: how a system does on a domain that it has never seen, with no target data."""

import logging
from typing import Any

import scorer
from harness.project.files.workspace import Workspace, run_name
from harness.project.training.folds import CrossValidation
from harness.project.training.plan import layers, offered_dev, reading_for, training_files
from harness.project.verbs.train import to_replace
from scorer import Problem, Score
from systems.runs.manifest import Request

log = logging.getLogger(__name__)


def holdout(
    space: Workspace,
    system: str,
    *,
    train: str | None = None,
    dev: str | None = None,
    name: str | None = None,
    force: bool = False,
    allow_test_labels: bool = False,
    settings: dict[str, Any] | None = None,
    **more_settings: Any,
) -> Score:
    """Score each training domain with a run that never saw it. The predictions go to submissions/NAME.holdout.jsonl."""
    given = (settings or {}) | more_settings
    request = Request(
        member=name or system,
        system=system,
        dev=dev,
        settings=given,
        reading=space.reading,
        allow_test_labels=allow_test_labels,
    )
    space = reading_for(space, request, layers(space, request))
    files = [train] if train else training_files(space, request)
    data = space.joined(files)
    if len(data.domains) < 2 or not all(sentence.domain for sentence in data):
        message = "needs a domain for every sentence, and at least two. Give a folder of domain files, or Wojood's CSV."
        raise Problem(data.path, None, message)
    dev_data = offered_dev(space, request)
    if dev_data and not all(sentence.domain for sentence in dev_data):
        log.info(
            "%s has no domains, so it may hold the one that is left out. Each run keeps its last epoch.", dev_data.path
        )
        dev_data = None
    folds = {domain: [at for at, s in enumerate(data) if s.domain == domain] for domain in data.domains}
    crossed = CrossValidation(space, run_name(name or system), request, data, folds, dev_data, force=force)
    options = {"system": system, "name": name, "train": train, "dev": dev, "set": given}
    predicted = crossed.predict(files, options, to_replace(crossed.runs) if force else [])
    return scorer.score(predicted, data, task=crossed.task)
