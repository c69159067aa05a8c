"""The report: one HTML file that needs no network."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import jinja2

from harness.report import charts
from harness.report.sentences import browsable_sentences
from harness.tables.results import class_table, leaderboard_tables
from scorer import Corpus, Score, Task, align
from scorer.analysis.errors import ErrorAnalysis, analyse_errors
from scorer.analysis.significance import RESAMPLES, SEED, Leaderboard, compare
from scorer.corpus import Nesting
from scorer.metric.definition import View
from scorer.metric.links import labels_in
from scorer.metric.rules import Rules, ranked_metric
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
    rank_by: View | None = None,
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
        rank_by=rank_by,
        nesting=nesting,
        ignore_tokens=ignore_tokens,
    )
    names = [system.name for system in board.systems]
    # The error classes, the confusions and the browser show every exact span, whatever the task ranks by.
    analyses = {
        name: analyse_errors(predictions[name], gold, task=task, nesting=nesting, ignore_tokens=ignore_tokens)
        for name in names
    }
    has_entities = all(analysis.has_entities for analysis in analyses.values())
    relations = analyses[names[0]].relations
    types = sorted({name for corpus in (gold, *aligned) for name in corpus.types}) if has_entities else []
    labels = []
    if relations or gold.kind == "relations":
        labels = sorted({label for corpus in (gold, *aligned) for label in labels_in(corpus)})
    every_class = [name for one in analyses.values() for part in (one, one.relations) if part for name in part.classes]
    with charts.style():
        panels = [_panel(name, board.scores[name], analyses[name]) for name in names]
        overview = [charts.intervals(board)]
        if curves:
            overview.append(charts.learning_curves(curves, ranked_metric(task).name))
    sentences = browsable_sentences(
        gold,
        [predictions[name] for name in names],
        Rules.of_exact_spans(task, nesting, ignore_tokens),
        task_for(types, task).parents,
    )
    environment = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "templates"), autoescape=True)
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    return environment.get_template("page.html").render(
        gold=Path(gold.path).name,
        leaderboard=leaderboard_tables(board)[0],
        stale=stale or {},
        signature=board.signature,
        metric=board.metric.name,
        counts_exact_spans=Rules.of(task).metric.match == "exact",
        overview=overview,
        verdicts=list(_verdicts(board)),
        unit=gold.items,
        panels=panels,
        names=names,
        types=list(dict.fromkeys([*types, *labels])),
        has_relations=bool(relations),
        domains=list(dict.fromkeys(sentence.domain or NO_DOMAIN for sentence in gold)) if gold.domains else [],
        classes=list(dict.fromkeys(every_class)),
        sentences=sentences,
    )


def _panel(name: str, score: Score, analysis: ErrorAnalysis) -> list[dict[str, Any]]:
    """Return one system's charts and error classes: a row for its entities, and a row for its relations."""
    rows = []
    if analysis.has_entities or not analysis.relations:
        rows.append((name, score.views.get("entities", score), analysis))
    if analysis.relations:
        view = score.ranked if score.metric.counts_relations else score.views["relations"]
        rows.append((f"{name}, relations", view, analysis.relations))
    panel = []
    for title, scored, errors in rows:
        drawn = [charts.domain_by_type(title, scored)] if scored.domains else []
        drawn += [charts.by_type(title, scored), charts.confusions(title, errors)]
        panel.append({"title": title, "classes": class_table(errors), "charts": drawn})
    return panel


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
