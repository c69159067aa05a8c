"""The tables of each result."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from harness.tables import paper
from harness.tables.inspection import inspection_tables, pair_tables
from harness.tables.render import Cell, Figure, Table, percent
from harness.tables.status import status_tables
from scorer import Counts, Score
from scorer.analysis.agreement import Agreement
from scorer.analysis.errors import NOTHING, ErrorAnalysis
from scorer.analysis.mistakes import class_name

if TYPE_CHECKING:
    from harness.project.verbs.tune import TunedMerge
    from scorer.analysis.significance import Leaderboard

COUNTS = ["TP", "FP", "FN", "Precision", "Recall", "F1"]
BLANK = Figure("")


def count_cells(counts: Counts) -> list[Cell]:
    return [counts.tp, counts.fp, counts.fn, percent(counts.precision), percent(counts.recall), percent(counts.f1)]


def score_tables(score: Score) -> list[Table]:
    """Return a table for the entities or given pairs, and one for the documents' relations. The ranked one is last."""
    if not score.views:
        return [score_table(score)]
    relations, strict = score.views["relations"], score.views["strict_relations"]
    if score.metric.rank_by == "strict_relations":
        related = score_table(strict, "Relations, with both entity types right", ("without types", relations))
    else:
        related = score_table(relations, "Relations", ("strict", strict))
    if "entities" not in score.views:
        return [related]
    tables = [score_table(score.views["entities"], "Entities"), related]
    return tables if score.metric.counts_relations else tables[::-1]


def score_table(score: Score, title: str = "Score", other_view: tuple[str, Score] | None = None) -> Table:
    """Return the counts and their F1. Any other metric gets a last column, and the last row, where the eye ends."""
    *parts, overall = ([group, name, *count_cells(counts)] for group, name, counts in score.rows())
    macro: list[Cell] = ["overall", "macro", *[BLANK] * 5, percent(score.macro_f1)]
    values: list[float | None] = [*score.value_by_type.values(), *score.value_by_domain.values()]
    if other_view:
        name, other = other_view
        parts.append([name, "micro", *count_cells(other.overall)])
        values.append(other.value)
    header, rows = ["Group", "Name", *COUNTS], [*parts, macro, overall]
    if score.metric.is_micro_f1 and score.metric.match in (None, "exact"):
        return Table(title, header, rows)
    rows = [[*row, percent(value)] for row, value in zip(rows, [*values, None, None], strict=True)]
    rows.append(["overall", score.metric.name, *[BLANK] * len(COUNTS), percent(score.value, bold=True)])
    return Table(title, [*header, "Score"], rows)


def leaderboard_tables(board: "Leaderboard") -> list[Table]:
    best, by_micro_f1 = board.systems[0], board.metric.is_micro_f1
    ranked, other = board.metric.title, "Macro-F1" if by_micro_f1 else "Micro-F1"
    tops = {domain: max(system.score_by_domain[domain] for system in board.systems) for domain in best.by_domain}
    metrics = {view: board.scores[best.name].views[view].metric for view in best.score_by_view}
    views = {view: metric for view, metric in metrics.items() if metric != board.metric}
    view_titles = [f"Entity {one.name}" if view == "entities" else one.title for view, one in views.items()]
    rows: list[list[Cell]] = [
        [
            system.name,
            percent(system.precision),
            percent(system.recall),
            percent(system.score, system.score == best.score),
            percent(system.ci_low),
            percent(system.ci_high),
            Figure("" if system.p_value is None else f"{max(system.p_value, 0.0001):.4f}"),
            percent(system.macro_f1 if by_micro_f1 else system.micro_f1),
            *(percent(system.score_by_view[view]) for view in views),
            *(percent(value, value == tops[domain]) for domain, value in system.score_by_domain.items()),
        ]
        for system in board.systems
    ]
    header = ["System", "Precision", "Recall", ranked, "95% low", "95% high", "p", other, *view_titles, *tops]
    return [Table("Leaderboard", header, rows)]


def error_tables(analysis: ErrorAnalysis) -> list[Table]:
    if not analysis.relations:
        return _error_tables(analysis, "By how the mentions were found")
    relations = analysis.relations
    related = _error_tables(relations, "By where the mentions stand")
    if not analysis.has_entities:
        return related
    lost = {
        "lost to a missed entity": analysis.lost_to_missed_entity,
        "right, but with a wrong entity type": relations.wrong_entity_type,
    }
    rows: list[list[Cell]] = [[name, count, percent(count / relations.overall.support)] for name, count in lost.items()]
    return [
        *_error_tables(analysis, ""),
        *(replace(table, title=f"Relations: {table.title[0].lower()}{table.title[1:]}") for table in related),
        Table("What the entities cost the relations", ["Gold relations", "Count", "%"], rows),
    ]


def class_table(analysis: ErrorAnalysis) -> Table:
    classes = {**analysis.classes, "total": analysis.overall}
    rows: list[list[Cell]] = [[class_name(name), counts.fp, counts.fn] for name, counts in classes.items()]
    return Table("Error classes", ["Class", "FP", "FN"], rows)


def _error_tables(analysis: ErrorAnalysis, placing_title: str) -> list[Table]:
    frequent: list[list[Cell]] = [
        [
            error.count,
            class_name(error.kind),
            f"{error.path}:{error.line}",
            *(text or "" for text in (error.gold_type, error.predicted_type, error.gold_text, error.predicted_text)),
        ]
        for error in analysis.most_frequent
    ]
    tables = [
        class_table(analysis),
        Table("Wojood-Fine classes", ["Class", "FN"], [[class_name(k), n] for k, n in analysis.fine_classes.items()]),
        confusion_table(analysis),
        _breakdown("Inner against outer entities", "Position", analysis.by_nesting),
        _breakdown("By span length", "Tokens", analysis.by_length),
        _breakdown(placing_title, "Mentions", analysis.by_placing),
        _breakdown("Seen against unseen in training", "Mention", analysis.by_seen),
        Table(
            "Most frequent errors",
            ["Times", "Class", "First at", "Gold", "Predicted", "Gold text", "Predicted text"],
            frequent,
        ),
    ]
    return [table for table in tables if table.rows]


def confusion_table(analysis: ErrorAnalysis) -> Table:
    """Return the confusions as a list of pairs, since a matrix of 21 types or more would not fit a page."""
    pairs = sorted(analysis.confusion.items(), key=lambda item: (-item[1], item[0]))
    rows: list[list[Cell]] = [[*pair, count] for pair, count in pairs if pair[0] != pair[1] and NOTHING not in pair]
    return Table("Type confusions", ["Gold", "Predicted", "Times"], rows)


def _breakdown(title: str, key: str, rows: Mapping[str, Counts]) -> Table:
    return Table(title, [key, *COUNTS], [[name, *count_cells(counts)] for name, counts in rows.items()])


def agreement_tables(agreement: Agreement) -> list[Table]:
    tables = [_agreement_table(agreement, "Agreement", "(exact spans)" if agreement.kappa is None else "(all labels)")]
    if agreement.relations:
        tables.append(_agreement_table(agreement.relations, "Agreement on relations", "(all relations)"))
    return tables[1:] if agreement.entities_given else tables


def _agreement_table(agreement: Agreement, title: str, whole: str) -> Table:
    def kappa(value: float | None) -> Figure:
        return Figure("" if value is None else f"{value:.4f}")

    rows: list[list[Cell]] = [
        [name, tag.both, tag.only_first, tag.only_second, kappa(tag.kappa), percent(tag.f1)]
        for name, tag in agreement.by_tag.items()
    ]
    spans = agreement.spans
    rows.append(["(mean over tags)", *[BLANK] * 3, kappa(agreement.macro_kappa), BLANK])
    rows.append([whole, spans.tp, spans.fp, spans.fn, kappa(agreement.kappa), percent(spans.f1)])
    return Table(title, ["Tag", "Both", "Only A", "Only B", "Kappa", "F1"], rows)


def tuning_tables(tuned: "TunedMerge") -> list[Table]:
    header = ["On the test set" if tuned.on_test else "On dev", *COUNTS]
    voted = [tuned.baseline.removeprefix("the "), *count_cells(tuned.voted)]
    merged = [f"tuned merge, cross-validated over {tuned.folds}", *count_cells(tuned.merged)]
    if tuned.metric not in ("F1", "relation F1"):
        header.append(tuned.metric)
        voted.append(percent(tuned.voted_score))
        merged.append(percent(tuned.merged_score))
    return [Table("Merge", header, [voted, merged])]


# By name, since importing some of these classes would slow the start of every command.
TABLES: dict[str, Callable[[Any], list[Table]]] = {
    "Score": score_tables,
    "Leaderboard": leaderboard_tables,
    "ErrorAnalysis": error_tables,
    "Agreement": agreement_tables,
    "TunedMerge": tuning_tables,
    "Inspection": inspection_tables,
    "PairInspection": pair_tables,
    "Breakdown": paper.breakdown_tables,
    "OverSeeds": paper.seed_tables,
    "RunSettings": paper.settings_tables,
    "Swept": paper.trial_tables,
    "Status": status_tables,
}


def tables_of(result: Any) -> list[Table] | None:
    """Return a result's tables, or None if it has none. Stale predictions come last, where the eye ends."""
    if not (tables := TABLES.get(type(result).__name__)):
        return None
    stale = list(getattr(result, "stale", {}).items())
    if stale:
        return [*tables(result), Table("Stale", ["Stale prediction", "Why"], stale)]
    return tables(result)
