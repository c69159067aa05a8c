"""The report: one HTML file that needs no network."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import jinja2

from harness.report import charts
from harness.report.sentences import browsable
from harness.tables.results import error_tables, leaderboard_tables
from scorer import Corpus, Task, align
from scorer.analysis.significance import RESAMPLES, SEED, Leaderboard, compare
from scorer.corpus import Nesting
from scorer.kinds import kind_of
from scorer.metric.rules import Rules
from scorer.metric.scoring import NO_DOMAIN
from scorer.task import task_for

SIGNIFICANT = 0.05


def report_page(
    predictions: Mapping[str, Corpus],
    gold: Corpus,
    task: Task | None = None,
    *,
    stale: Mapping[str, str] | None = None,
    curves: Mapping[str, charts.Curve] | None = None,
    resamples: int = RESAMPLES,
    seed: int = SEED,
    nesting: Nesting | None = None,
    ignore_tokens: bool = False,
) -> str:
    nesting = Rules.of(task, nesting=nesting).nesting
    *aligned, gold = align(*predictions.values(), gold.require_entities("gold"), ignore_tokens=ignore_tokens)
    predictions = dict(zip(predictions, aligned, strict=True))
    board = compare(
        predictions,
        gold,
        task=task,
        resamples=resamples,
        seed=seed,
        nesting=nesting,
        ignore_tokens=ignore_tokens,
    )
    names = [system.name for system in board.systems]
    # The error classes, the confusions and the browser show every exact span, whatever the task ranks by.
    types = sorted(gold.types.union(*(corpus.types for corpus in aligned)))
    subtypes = task_for(types, task).parents
    panels = []
    with charts.style():
        for name in names:
            analysis = kind_of(gold).analyse_errors(
                predictions[name], gold, task=task, nesting=nesting, ignore_tokens=ignore_tokens
            )
            score = board.scores[name]
            drawn = [charts.domain_by_type(name, score)] if score.domains else []
            drawn += [charts.by_type(name, score), charts.confusions(name, analysis)]
            panels.append({"classes": error_tables(analysis)[0], "charts": drawn})
        overview = [charts.intervals(board), *([charts.learning_curves(curves, board.metric.name)] if curves else [])]
    versions = zip(gold, *(predictions[name] for name in names), strict=True)
    environment = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "templates"), autoescape=True)
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    return environment.get_template("page.html").render(
        gold=Path(gold.path).name,
        leaderboard=leaderboard_tables(board)[0],
        stale=stale or {},
        signature=board.signature,
        metric=board.metric.name,
        counts_exact_spans=board.metric.match == "exact",
        overview=overview,
        verdicts=list(_verdicts(board)),
        unit=gold.items,
        panels=panels,
        names=names,
        types=types,
        domains=list(dict.fromkeys(sentence.domain or NO_DOMAIN for sentence in gold)) if gold.domains else [],
        classes=list(analysis.classes),
        sentences=[browsable(truth, predicted, nesting, subtypes) for truth, *predicted in versions],
    )


def is_report(path: Path) -> bool:
    with path.open("rb") as stream:
        opening = stream.read(1024)
    return opening.startswith(b"<!doctype html>") and b"<title>Report on " in opening


def _verdicts(board: Leaderboard) -> Iterator[str]:
    """Say what the paired test finds of the best system's lead over each other system."""
    best, *others = board.systems
    for other in others:
        lead, metric = f"{100 * (best.score - other.score):.2f}", board.metric.name
        if lead == "0.00":
            yield f"{best.name} and {other.name} tie in {metric}."
            continue
        p, low, high = other.p_value or 0, 100 * (other.gap_low or 0), 100 * (other.gap_high or 0)
        verdict = "is significant" if p < SIGNIFICANT else "is not significant, and could be chance"
        yield (
            f"{best.name} leads {other.name} by {lead} {metric} (95%: {low:+.2f} to {high:+.2f}). "
            f"That {verdict} (p = {max(p, 0.0001):.4f})."
        )
