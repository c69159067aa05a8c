"""Judging predictions. A stale one is judged too, and marked as such in the result."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import scorer
from harness.project.files.outputs import ELSEWHERE, protect
from harness.project.files.predictions import Prediction, as_made, find, short_names
from harness.project.files.workspace import Workspace, WrongCall, required
from harness.project.lineage.inputs import RUN, behind, manifest_of
from scorer import Corpus, Metric, Problem, Score
from scorer.analysis import agreement
from scorer.analysis.errors import ErrorAnalysis, analyse_errors
from scorer.formats.atomic import whole_file
from scorer.metric.rules import ranked_metric
from scorer.problem import require_choice
from scorer.result import Result

log = logging.getLogger(__name__)
R = TypeVar("R", bound=Result)


def score(space: Workspace, prediction: str, gold: str | None, **view: Any) -> Score:
    found = _named(space := as_made(space, [prediction]), [prediction])
    truth = _gold(space, gold, found, "the gold")
    [corpus] = _corpora(found, truth, view).values()
    return _marked(scorer.score(corpus, truth, task=space.task, **view), found)


def compare(
    space: Workspace, names: Sequence[str], gold: str | None, by: str | None, test: Mapping[str, Any], **view: Any
) -> Result:
    """`test` holds the arguments of the paired test."""
    from scorer.analysis import breakdown, significance

    require_choice(by or "type", ("type", "domain", "seed"), "a way to break scores down")
    found = _named(space := as_made(space, names), names)
    truth = _gold(space, gold, found)
    corpora = _corpora(found, truth, view)
    if not by:
        return _marked(significance.compare(corpora, truth, task=space.task, **test, **view), found)
    scores = {name: scorer.score(corpus, truth, task=space.task, **view) for name, corpus in corpora.items()}
    return _marked(breakdown.over_seeds(scores) if by == "seed" else breakdown.breakdown(scores, by), found)


def errors(
    space: Workspace, prediction: str, gold: str | None, *, train: Sequence[str], top: int, **view: Any
) -> ErrorAnalysis:
    seen = [space.labelled(path).require_entities("training data") for path in train]
    found = _named(space := as_made(space, [prediction]), [prediction])
    truth = _gold(space, gold, found, "the gold")
    [corpus] = _corpora(found, truth, view).values()
    return _marked(analyse_errors(corpus, truth, seen, task=space.task, top=top, **view), found)


def agree(space: Workspace, first: str, second: str, **view: Any) -> agreement.Agreement:
    found = _named(space, [first, second])
    one, other = found.values()
    tags = space.task.labels if space.named_task and space.task else ()
    return _marked(agreement.agree(one.corpus, other.read(gold=True), tags, task=space.task, **view), found)


def report(space: Workspace, names: Sequence[str], gold: str | None, output: str, **method: Any) -> Path:
    from harness.report.page import is_report, report_page

    space = as_made(space, names)
    found, target = _named(space, names), space.path(output)
    truth = _gold(space, gold, found)
    protect(space, output, [truth.path, *(prediction.path for prediction in found.values())])
    if target.is_file() and target.stat().st_size and not is_report(target):
        raise Problem(target, None, f"is not a report, and would be lost. {ELSEWHERE}")
    page = report_page(
        _corpora(found, truth, method),
        truth,
        space.task,
        stale=_stale(found),
        warnings=list(_warnings(space, truth, Path(truth.path).name, found)),
        curves=_curves(found, ranked_metric(space.task)),
        subject_first=_subject_first(found),
        **method,
    )
    with whole_file(target) as stream:
        stream.write(page.encode(errors="replace"))
    log.info("Wrote %s. It holds the gold file's text: share it only as that licence allows.", output)
    return target.absolute()


def _named(space: Workspace, names: Sequence[str]) -> dict[str, Prediction]:
    if not names:
        raise WrongCall("Give at least one prediction.")
    return {short: find(space, name) for short, name in zip(short_names(names), names, strict=True)}


def _corpora(found: Mapping[str, Prediction], gold: Corpus, view: Mapping[str, Any]) -> dict[str, Corpus]:
    return {name: prediction.answering(gold, view.get("ignore_tokens", False)) for name, prediction in found.items()}


def _gold(space: Workspace, path: str | None, found: Mapping[str, Prediction], argument: str = "`gold=...`") -> Corpus:
    gold = space.gold(required(path or space.config.test, argument, "test"))
    for warning in _warnings(space, gold, gold.path, found):
        log.warning("%s", warning)
    return gold


def _warnings(space: Workspace, gold: Corpus, gold_name: str, found: Mapping[str, Prediction]) -> Iterator[str]:
    """Yield each reason why a score on this gold misleads."""
    if (task := space.task) and not task.test_has_negatives and not all(map(task.asks, gold)):
        yield f"{gold_name} has negative pairs, which runs for {task.name} never answer, and so get wrong."
    for name, prediction in found.items():
        if prediction.has_lineage:
            from harness.project.lineage import leaks

            if learnt := leaks.trained_on(leaks.of_result(space, prediction.record, held_out=False), gold):
                yield f"{learnt.by} was trained on {gold_name}, so this score flatters {name}."


def _subject_first(found: Mapping[str, Prediction]) -> bool | None:
    """Return whether the runs behind these predictions looked for a subject before its object, if they all agree."""
    runs = [run for prediction in found.values() for run in behind(prediction.step, RUN)]
    orders = {manifest_of(run).relations.subject_first for run in runs}
    return orders.pop() if len(orders) == 1 else None


def _curves(found: Mapping[str, Prediction], metric: Metric) -> dict[str, list[tuple[float, float | None]]]:
    """Return each epoch's loss and dev score, for each prediction that a run of several epochs has made.

    The scores of a run that was chosen by another metric are left out.
    """
    curves = {}
    for name, prediction in found.items():
        if (manifest := prediction.manifest) and len(manifest.epochs) > 1:
            is_comparable = manifest.metric.name == metric.name
            curves[name] = [(epoch.loss, epoch.score if is_comparable else None) for epoch in manifest.epochs]
    return curves


def _stale(found: Mapping[str, Prediction]) -> dict[str, str]:
    return {name: str(one.stale) for name, one in found.items() if one.is_unusable}


def _marked(result: R, found: Mapping[str, Prediction]) -> R:
    return replace(result, stale=_stale(found))
