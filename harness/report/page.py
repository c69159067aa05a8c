"""The report: one HTML file that needs no network."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2

from harness.report import charts
from harness.report.classes import MEANINGS, explained_classes
from harness.report.sentences import browsable_pairs, browsable_sentences, labels_of
from harness.tables.render import Table
from harness.tables.results import leaderboard_tables
from scorer import Corpus, Score, Task, align
from scorer.analysis.errors import ErrorAnalysis, analyse_errors
from scorer.analysis.mistakes import class_name
from scorer.analysis.significance import RESAMPLES, SEED, Leaderboard, compare
from scorer.corpus import Nesting
from scorer.metric.definition import View
from scorer.metric.rules import Rules, ranked_metric
from scorer.metric.scoring import NO_DOMAIN
from scorer.relations.mentions import has_subject_first
from scorer.relations.pair import pairs_of
from scorer.task import task_for

SIGNIFICANT = 0.05


def report_page(
    predictions: Mapping[str, Corpus],
    gold: Corpus,
    task: Task | None = None,
    *,
    stale: Mapping[str, str] | None = None,
    warnings: Sequence[str] = (),
    curves: Mapping[str, charts.Curve] | None = None,
    subject_first: bool | None = None,
    resamples: int = RESAMPLES,
    seed: int = SEED,
    rank_by: View | None = None,
    nesting: Nesting | None = None,
    ignore_tokens: bool = False,
) -> str:
    """`subject_first` is how the models placed the mentions of given pairs. By default the gold decides."""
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
    with charts.style():
        panels = [_panel(name, board.scores[name], analyses[name]) for name in names]
        overview = [charts.intervals(board), *charts.learning_curves(curves or {}, ranked_metric(task).name)]
    ranked, rules = [predictions[name] for name in names], Rules.of_exact_spans(task, nesting, ignore_tokens)
    if gold.kind == "relations":
        if subject_first is None:
            subject_first = has_subject_first(pairs_of(gold))
        sentences = browsable_pairs(gold, ranked, rules, subject_first)
    else:
        entity_types = sorted({name for corpus in (gold, *aligned) for name in corpus.types})
        sentences = browsable_sentences(gold, ranked, rules, task_for(entity_types, task).parents)
    classes = [kind for one in analyses.values() for part in (one, one.relations) if part for kind in part.classes]
    environment = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "templates"), autoescape=True)
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    return environment.get_template("page.html").render(
        gold=Path(gold.path).name,
        leaderboard=_leaderboard(board),
        verdicts=list(_verdicts(board)),
        stale=stale or {},
        warnings=warnings,
        signature=board.signature,
        metric=board.metric,
        counts_exact_spans=Rules.of(task).metric.match == "exact",
        overview=overview,
        panels=panels,
        names=names,
        unit=gold.items,
        labels={kind: labels for kind in ("entities", "relations") if (labels := labels_of(sentences, kind))},
        domains=list(dict.fromkeys(sentence.domain or NO_DOMAIN for sentence in gold)) if gold.domains else [],
        documents=list(dict.fromkeys(sentence["document"] for sentence in sentences if "document" in sentence)),
        classes=[(kind, class_name(kind), MEANINGS[kind]) for kind in dict.fromkeys(classes)],
        sentences=sentences,
    )


def _leaderboard(board: Leaderboard) -> Table:
    """Return the table of `compare` with the ranked figure next to the name, where a narrow screen shows it."""
    [table] = leaderboard_tables(board)
    late = [table.header.index("Precision"), table.header.index("Recall")]
    p_value = table.header.index("p")
    order = [at for at in range(p_value) if at not in late]
    if len(board.systems) > 1:
        order.append(p_value)
    order += [*late, *range(p_value + 1, len(table.header))]
    header, *rows = ([row[at] for at in order] for row in (table.header, *table.rows))
    return Table(table.title, list(map(str, header)), rows)


def _panel(name: str, score: Score, analysis: ErrorAnalysis) -> list[dict[str, Any]]:
    """Return one system's charts and error classes: a part for its entities, and a part for its relations."""
    parts = []
    if analysis.has_entities or not analysis.relations:
        title = f"{name} (entities)" if analysis.relations else name
        parts.append((title, score.views.get("entities", score), analysis))
    if analysis.relations:
        view = score.ranked if score.metric.counts_relations else score.views["relations"]
        parts.append((f"{name} (relations)", view, analysis.relations))
    panel = []
    for title, scored, errors in parts:
        drawn = [charts.domain_by_type(title, scored)] if scored.domains else []
        drawn += [charts.by_type(title, scored), charts.confusions(title, errors)]
        panel.append({"title": title, "classes": explained_classes(errors), "charts": drawn})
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
            f"{best.name} leads {other.name} by {lead} {metric} (95% confidence interval {low:+.2f} to {high:+.2f}). "
            f"That {verdict} (p = {max(p, 0.0001):.4f})."
        )
