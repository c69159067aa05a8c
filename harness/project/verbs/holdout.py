"""Leave one domain out: how a system does on a domain that it has never seen, with no target data."""

import logging

import scorer
from harness.project.files.workspace import Workspace
from harness.project.training.folds import CrossValidation
from harness.project.training.plan import corpora_of, layers, offered_dev, reading_for
from harness.project.training.request import Request
from harness.project.training.type_check import TypeCheck
from harness.project.verbs.train import to_replace
from scorer import Problem, Score
from scorer.metric.definition import View

log = logging.getLogger(__name__)


def holdout(space: Workspace, request: Request, *, force: bool) -> Score:
    space = reading_for(space, request, layers(space, request))
    corpora = corpora_of(space, request)
    TypeCheck(corpora).require_fit()
    files = corpora.own_files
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
    crossed = CrossValidation(space, request.run_name, request, data, folds, dev_data, force=force)
    predicted = crossed.predict("holdout", request.arguments, files, to_replace(crossed.runs) if force else [])
    ranked: View | None = "entities" if crossed.target == "entities" and crossed.task.relations else None
    return scorer.score(predicted, data, task=crossed.task, rank_by=ranked)
