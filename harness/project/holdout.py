"""Leave one domain out: how a system does on a domain that it has never seen, with no target data."""

import logging
import re
from dataclasses import replace
from typing import Any

import scorer
from harness.project.lineage import input_of, run_origin
from harness.project.notes import Origin
from harness.project.outputs import Output
from harness.project.plan import layers, offered_dev, plan, reading_for, training_data
from harness.project.train import to_replace, trained
from harness.project.workspace import RUNS, SUBMISSIONS, Workspace, run_name
from scorer import Corpus, Layout, Problem, Score, Sentence
from systems import processes
from systems.loading import load_run
from systems.manifest import Request
from systems.run import Run
from systems.system import tagged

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
    parts = training_data(space, [train] if train else [])
    data = Corpus([sentence for part in parts for sentence in part], parts[0].path, repair=space.repair)
    if len(data.domains) < 2 or not all(sentence.domain for sentence in data):
        message = "needs a domain for every sentence, and at least two. Give a folder of domain files, or Wojood's CSV."
        raise Problem(data.path, None, message)
    dev_data = offered_dev(space, request)
    if dev_data and not all(sentence.domain for sentence in dev_data):
        log.info(
            "%s has no domains, so it may hold the one that is left out. Each run keeps its last epoch.", dev_data.path
        )
        dev_data = None
    folder = f"{run_name(name or system)}.holdout"
    output = Output(space, str(SUBMISSIONS / f"{folder}.jsonl"), lambda origin: bool(origin.held_out), [train, dev])

    task = plan(space, request, ([data], None)).data.task  # so that `auto` gives every run the same types
    runs = {}
    for number, domain in enumerate(data.domains, 1):
        rest = dev_data and _without(dev_data, domain)
        planned = plan(space, request, ([_without(data, domain)], rest if rest and rest.types else None))
        planned.data.manifest.task = task
        runs[Run(space.path(RUNS / folder / (f"{number}-" + re.sub(r"\W", "-", domain)[:40])))] = planned
    replaced = to_replace(runs) if force else []
    found: dict[int, Sentence] = {}
    origins = []
    for number, (domain, (run, planned)) in enumerate(zip(data.domains, runs.items(), strict=True), 1):
        log.info("Leaving out %s (%d of %d).", domain, number, len(runs))
        trained(planned, run, force=run in replaced, reuse=True)
        predictor, manifest = load_run(run, system, base=space.folder)
        places = [at for at, sentence in enumerate(data) if sentence.domain == domain]
        found.update(zip(places, tagged(predictor, (data[at] for at in places), shared=True), strict=True))
        origins.append(run_origin(space, run, manifest))
    predicted = Corpus([found[at] for at in range(len(data))])
    if processes.is_first():
        options = {"system": system, "name": name, "train": train, "dev": dev, "set": given} | space.reading
        origin = Origin(options=options, input=input_of(space, data.path), held_out=origins)
        output.write(predicted, Layout("jsonl"), task, origin)
    return scorer.score(predicted, data, task=task)


def _without(corpus: Corpus, domain: str) -> Corpus:
    return replace(corpus, sentences=[sentence for sentence in corpus if sentence.domain != domain])
