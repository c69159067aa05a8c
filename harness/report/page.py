"""The report: one HTML file that needs no network."""

import unicodedata
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2

from harness.report import charts
from harness.tables.results import error_tables, leaderboard_tables
from scorer import Corpus, Sentence, Task, align
from scorer.analysis.errors import analyse_errors
from scorer.analysis.mistakes import CLASSES, mistakes
from scorer.analysis.significance import RESAMPLES, SEED, compare
from scorer.corpus import Nesting
from scorer.metric import NO_DOMAIN
from scorer.rules import Rules
from scorer.task import task_for


def report_page(
    predictions: Mapping[str, Corpus],
    gold: Corpus,
    task: Task | None = None,
    *,
    stale: Mapping[str, str] | None = None,
    resamples: int = RESAMPLES,
    seed: int = SEED,
    nesting: Nesting | None = None,
    ignore_tokens: bool = False,
) -> str:
    nesting = Rules.of(task, nesting).nesting
    *aligned, gold = align(*predictions.values(), gold.require_entities("gold"), ignore_tokens=ignore_tokens)
    predictions = dict(zip(predictions, aligned, strict=True))
    # The error classes and the browser show exact spans, whatever the task ranks by.
    board = compare(
        predictions,
        gold,
        task=task,
        match="exact",
        resamples=resamples,
        seed=seed,
        nesting=nesting,
        ignore_tokens=ignore_tokens,
    )
    names = [system.name for system in board.systems]
    types = sorted({kind for score in board.scores.values() for kind in score.by_type})
    subtypes = task_for(types, task).parents
    panels = []
    with charts.style():
        for name in names:
            analysis = analyse_errors(predictions[name], gold, task=task, nesting=nesting, ignore_tokens=ignore_tokens)
            score = board.scores[name]
            panels.append(
                {
                    "classes": error_tables(analysis)[0],
                    "heat_map": charts.domain_by_type(score),
                    "support": charts.support_against_f1(score),
                    "confusions": charts.confusions(score, analysis.confusion),
                }
            )
        intervals = charts.intervals(board)
    versions = zip(gold, *(predictions[name] for name in names), strict=True)
    environment = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "templates"), autoescape=True)
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    return environment.get_template("page.html").render(
        gold=Path(gold.path).name,
        leaderboard=leaderboard_tables(board)[0],
        stale=stale or {},
        signature=board.signature,
        intervals=intervals,
        panels=panels,
        names=names,
        types=types,
        domains=board.scores[names[0]].domains,
        classes=CLASSES,
        sentences=[_browsable(truth, predicted, nesting, subtypes) for truth, *predicted in versions],
    )


def is_report(path: Path) -> bool:
    with path.open("rb") as stream:
        opening = stream.read(1024)
    return opening.startswith(b"<!doctype html>") and b"<title>Report on " in opening


def _browsable(
    gold: Sentence, predictions: Sequence[Sentence], nesting: Nesting, subtypes: Collection[str]
) -> dict[str, Any]:
    """For each system, the gold and the predicted spans as [type, start, end, class]."""
    systems = []
    for prediction in predictions:
        found = mistakes(prediction.view(nesting), gold.view(nesting), subtypes)
        classes = {span: mistake.kind for mistake in found for span in (mistake.gold, mistake.predicted)}
        systems.append(
            [[[*span, classes.get(span, "right")] for span in side.view(nesting)] for side in (gold, prediction)]
        )
    return {
        "tokens": gold.tokens,
        "domain": gold.domain or NO_DOMAIN,
        "place": f"{Path(gold.path).name}:{gold.line()}",
        "rtl": _right_to_left(gold.tokens),
        "systems": systems,
    }


def _right_to_left(tokens: Sequence[str]) -> bool:
    """By most words, not the first: an Arabic sentence may open with a Latin name."""
    directions = [unicodedata.bidirectional(token[0]) for token in tokens]
    return directions.count("AL") + directions.count("R") >= max(directions.count("L"), 1)
