"""Leave one domain out: how a system does on a domain that it has never seen, with no target data."""

import logging
import re
from dataclasses import replace
from pathlib import Path

from scorer import Corpus, Problem, Sentence, Task
from systems.run import Run
from systems.settings import Settings
from systems.training.train import plan, train

log = logging.getLogger(__name__)


def held_out_predictions(
    folder: Path,
    system: str,
    data: Corpus,
    dev: Corpus | None,
    task: Task | None,
    settings: Settings,
    *,
    force: bool = False,
) -> Corpus:
    """`data`, each domain tagged by a run in `folder` that saw it neither in training nor in dev."""
    if len(data.domains) < 2 or not all(sentence.domain for sentence in data):
        message = "needs a domain for every sentence, and at least two. Give a folder of domain files, or Wojood's CSV."
        raise Problem(data.path, None, message)
    task = plan(system, [data], dev, task, settings).task  # so that `auto` gives every run the same types
    tagged: dict[int, Sentence] = {}
    for number, domain in enumerate(data.domains, 1):
        log.info("Leaving out %s (%d of %d).", domain, number, len(data.domains))
        run = Run(folder / (f"{number}-" + re.sub(r"\W", "-", domain)[:40]))
        train(
            run,
            system,
            [_without(data, domain)],
            dev and _without(dev, domain),
            task,
            settings,
            force=force,
            reuse=True,
        )
        places = [at for at, sentence in enumerate(data) if sentence.domain == domain]
        tagged.update(zip(places, run.load(system).predict(data.sentences[at] for at in places), strict=True))
    return Corpus([tagged[at] for at in range(len(data))])


def _without(corpus: Corpus, domain: str) -> Corpus:
    return replace(corpus, sentences=[sentence for sentence in corpus if sentence.domain != domain])
