"""Cross-validation: each part of the labelled data is tagged by a run that has learnt all the others."""

import logging
import re
from collections import Counter
from collections.abc import Mapping, Sequence, Set
from dataclasses import replace
from itertools import chain
from typing import Any

from harness.project.files.outputs import Output
from harness.project.files.workspace import RUNS, SUBMISSIONS, Workspace, WrongCall
from harness.project.lineage.inputs import is_held_out, run_input, text_input
from harness.project.lineage.leaks import would_learn
from harness.project.lineage.staleness import holds
from harness.project.training.plan import Plan, corpora_of, plan
from harness.project.training.request import Request
from scorer import Corpus, Layout, Problem, Sentence
from systems.predictor import related, tagged
from systems.runs import fitting
from systems.runs.loading import load_run
from systems.runs.run import Run
from systems.runs.step import Step
from systems.runtime import processes

log = logging.getLogger(__name__)
MOST_FOLDS = 50

# Each fold's name, and the numbers of its sentences.
Folds = Mapping[str, Sequence[int]]


def divided(data: Corpus, count: int) -> Folds:
    """Put whole domains, the largest first, into the smallest fold. Data without domains is cut between documents."""
    if not 2 <= count <= MOST_FOLDS:
        raise WrongCall(f"Give `folds=...` from 2 to {MOST_FOLDS}.")
    sizes = Counter(sentence.domain for sentence in data if sentence.domain)
    if len(sizes) < 2 or 2 * sizes.total() < len(data):
        sizes.clear()
    elif len(sizes) < count:
        log.info("There are only %d domains, and so as many folds.", count := len(sizes))
    units = data.units()
    if len(units) < count:
        raise Problem(data.path, None, f"has too few sentences for {count} folds. Give fewer `folds=...`.")
    groups: list[list[str | None]] = [[] for _ in range(count)]
    for domain, _ in sizes.most_common():
        min(groups, key=lambda group: sum(sizes[str(member)] for member in group)).append(domain)
    rest = [unit for unit in units if data[unit[0]].domain not in sizes]
    folds = {}
    for number, group in enumerate(groups):
        whole = [unit for unit in units if data[unit[0]].domain in group]
        part = rest[number * len(rest) // count : (number + 1) * len(rest) // count]
        folds[", ".join(map(str, group)) or f"part {number + 1} of {count}"] = sorted(chain(*whole, *part))
    return folds


def prediction_path(name: str) -> str:
    return (SUBMISSIONS / f"{name}.holdout.jsonl").as_posix()


def _require_whole_documents(data: Corpus) -> None:
    if not data.has_documents and any(relation.reach for sentence in data for relation in sentence.relations):
        raise Problem(data.path, None, "is one document whose relations cross sentences, so it cannot be cut in folds.")


def _outside(other: Corpus, domains: Set[str | None]) -> list[Sentence]:
    """Return the sentences of another corpus that are not from these domains."""
    return [sentence for sentence in other if not sentence.domain or sentence.domain not in domains]


class CrossValidation:
    """The runs are under runs/NAME.holdout. Each gets `dev` and other corpora without the domains that it leaves out.

    `data` is the task's own. Other corpora are never held out, since a score on them would not be the task's.
    """

    def __init__(
        self,
        space: Workspace,
        name: str,
        request: Request,
        data: Corpus,
        folds: Folds,
        dev: Corpus | None = None,
        *,
        force: bool = False,
    ) -> None:
        self.space, self.data, self.folds, self.path = space, data, folds, prediction_path(name)
        self.dev_path = request.dev
        corpora = corpora_of(space, request)
        others = list(map(space.labelled, corpora.other_files))
        for other in others:
            if would_learn([other], data):
                message = f"has text of {data.path}, so a run would learn what it holds out. Remove those sentences."
                raise Problem(other.path, None, message)
        whole = plan(space, request, ([data, *others], None), corpora=corpora).data.manifest
        self.task, self.target = whole.stated_task, whole.target  # so that `auto` gives every run the same types
        if self.target == "relations":
            _require_whole_documents(data)
            if not self.task.given:
                log.info("Each part's relations are looked for between its gold entities.")
        self.runs: dict[Run, Plan] = {}
        for number, (fold, places) in enumerate(folds.items(), 1):
            left_out, domains = set(places), {data[at].domain for at in places}
            train = replace(data, sentences=[s for at, s in enumerate(data) if at not in left_out])
            rest = dev and replace(dev, sentences=[s for s in dev if s.domain not in domains])
            run = Run(space.path(RUNS / f"{name}.holdout" / (f"{number}-" + re.sub(r"\W", "-", fold)[:40])))
            more = [replace(other, sentences=_outside(other, domains)) for other in others]
            parts = [train, *(other for other in more if other.types)], rest if rest and rest.types else None
            self.runs[run] = plan(space, request, parts, None if force else run, self.task, corpora)

    def step(self, verb: str, arguments: dict[str, Any], files: Sequence[str]) -> Step:
        """Return the record of predicting the data, which is `files`, with the runs as they are now."""
        runs = [run_input(self.space.relative(run.folder), run.manifest()) for run in self.runs]
        return Step(verb, arguments, inputs=[*runs, *(text_input(self.space, file) for file in files)])

    def is_current(self, verb: str, files: Sequence[str]) -> bool:
        if not all(fitting.is_trained(run, planned.data) and planned.reuse(run) for run, planned in self.runs.items()):
            return False
        return holds(self.space, self.path, self.step(verb, {}, files))

    def predict(self, verb: str, arguments: dict[str, Any], files: Sequence[str], replaced: Sequence[Run]) -> Corpus:
        """Train each run that is not trained or is to be `replaced`, and write the prediction of the data."""
        output = Output(self.space, self.path, is_held_out, [*files, self.dev_path])
        found: dict[int, Sentence] = {}
        for number, (fold, (run, planned)) in enumerate(zip(self.folds, self.runs.items(), strict=True), 1):
            log.info("Leaving out %s (%d of %d).", fold, number, len(self.runs))
            manifest = planned.complete(run, force=run in replaced)
            predictor, places = load_run(run, manifest.system, base=self.space.folder).predictor, self.folds[fold]
            left_out = (self.data[at] for at in places)
            if candidates := manifest.relations.candidates:
                answers = related(predictor, left_out, candidates)
            else:
                answers = tagged(predictor, left_out, manifest.task, shared=True)
            found.update(zip(places, answers, strict=True))
        predicted = Corpus([found[at] for at in range(len(self.data))])
        if processes.is_first():
            output.write(predicted, Layout("jsonl"), self.task, self.step(verb, arguments, files))
        processes.wait_for_all()
        return predicted
