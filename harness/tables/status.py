"""What `harness status` finds, and its tables."""

from dataclasses import asdict, dataclass, field
from typing import Any

from harness.tables.render import Cell, Figure, Table, percent, render


@dataclass
class RunRow:
    """`settings` are those in which it differs from the other runs or the defaults. `seconds` is training time.

    `dev_score` is under `metric`, by which the run chose its epoch.
    """

    name: str
    state: str
    why: str = ""
    refresh: str = ""
    system: str = ""
    encoder: str = ""
    settings: dict[str, Any] = field(default_factory=dict)
    learning_rate: float | None = None
    dev_f1: float | None = None
    seconds: float | None = None
    metric: str = ""
    dev_score: float | None = None


@dataclass
class FileRow:
    path: str
    state: str
    why: str = ""
    refresh: str = ""
    made_of: list[str] = field(default_factory=list)


@dataclass(repr=False)
class Status:
    runs: list[RunRow]
    predictions: list[FileRow]
    merges: list[FileRow]
    zips: list[FileRow]

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __repr__(self) -> str:
        return render(status_tables(self), "table")

    def _repr_html_(self) -> str:
        return render(status_tables(self), "html")


def status_tables(status: Status) -> list[Table]:
    metrics = {run.metric for run in status.runs if run.dev_score is not None} or {"F1"}

    def on_dev(run: RunRow) -> Figure:
        """Runs that were chosen by different metrics each name their own."""
        figure = percent(run.dev_score)
        return Figure(f"{run.metric} {figure.shown}") if figure.shown and len(metrics) > 1 else figure

    runs: list[list[Cell]] = [
        [
            run.name,
            run.system,
            run.encoder,
            " ".join(f"{name}={value}" for name, value in run.settings.items()),
            Figure("" if run.learning_rate is None else f"{run.learning_rate:.2g}"),
            on_dev(run),
            Figure("" if run.seconds is None else f"{run.seconds / 60:.1f}"),
            run.state,
            run.why,
        ]
        for run in status.runs
    ]
    kinds = {"prediction": status.predictions, "merge": status.merges, "zip": status.zips}
    files = [[row.path, kind, row.state, row.why] for kind, rows in kinds.items() for row in rows]
    dev = f"Dev {min(metrics)}" if len(metrics) == 1 else "Dev score"
    header = ["Run", "System", "Encoder", "Settings", "Learning rate", dev, "Minutes", "State", "Why"]
    return [Table("Runs", header, runs), Table("Files", ["File", "Kind", "State", "Why"], files)]
