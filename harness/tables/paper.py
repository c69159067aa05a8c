"""The tables that a system paper needs besides the leaderboard."""

from typing import TYPE_CHECKING, Any

from harness.tables.render import Cell, Figure, Table, percent

if TYPE_CHECKING:
    from harness.project.training.run_settings import RunSettings
    from harness.project.verbs.sweep import Swept
    from scorer.analysis.breakdown import Breakdown, OverSeeds


def breakdown_tables(found: "Breakdown") -> list[Table]:
    rows: list[list[Cell]] = []
    for part in found.parts:
        best = max(value or 0 for value in part.score.values())
        rows.append([part.name, part.support, *(percent(value, value == best > 0) for value in part.score.values())])
    header = [found.by.capitalize(), "Gold", *found.parts[0].score]
    return [Table(f"{found.metric.title} by {found.by}", header, rows)]


def seed_tables(found: "OverSeeds") -> list[Table]:
    best = max(system.score for system in found.systems)
    rows: list[list[Cell]] = [
        [
            system.name,
            len(system.runs),
            *map(percent, (system.precision, system.recall)),
            percent(system.score, system.score == best),
            *map(percent, (system.deviation, system.lowest, system.highest)),
        ]
        for system in found.systems
    ]
    header = ["System", "Seeds", "Precision", "Recall", found.metric.title, "SD", "Lowest", "Highest"]
    return [Table("Over seeds", header, rows)]


def settings_tables(found: "RunSettings") -> list[Table]:
    """Return the runs' settings side by side, leaving out those that every run leaves unset."""
    names = dict.fromkeys(name for settings in found.runs.values() for name in settings)
    rows = [[name, *(_shown(settings.get(name)) for settings in found.runs.values())] for name in names]
    return [Table("Settings", ["Setting", *found.runs], [row for row in rows if any(row[1:])])]


def trial_tables(swept: "Swept") -> list[Table]:
    names = list(swept.trials[0].settings)
    rows: list[list[Cell]] = [
        [
            trial.number,
            *(_shown(trial.settings.get(name)) for name in names),
            percent(trial.dev_score, trial is swept.trials[0]),
            trial.epochs or Figure(""),
            trial.state,
            trial.run or "",
        ]
        for trial in swept.trials
    ]
    return [Table("Trials", ["Trial", *names, f"Dev {swept.metric}", "Epochs", "State", "Run"], rows)]


def _shown(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)
