"""What `harness status` finds, and its tables."""

from dataclasses import asdict, dataclass, field
from typing import Any

from harness.tables.render import Cell, Figure, Table, percent, render


@dataclass
class RunRow:
    """`settings` are those in which it differs from the other runs or the defaults. `seconds` is training time."""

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
    runs: list[list[Cell]] = [
        [
            run.name,
            run.system,
            run.encoder,
            " ".join(f"{name}={value}" for name, value in run.settings.items()),
            Figure("" if run.learning_rate is None else f"{run.learning_rate:.2g}"),
            percent(run.dev_f1),
            Figure("" if run.seconds is None else f"{run.seconds / 60:.1f}"),
            run.state,
            run.why,
        ]
        for run in status.runs
    ]
    kinds = {"prediction": status.predictions, "merge": status.merges, "zip": status.zips}
    files = [[row.path, kind, row.state, row.why] for kind, rows in kinds.items() for row in rows]
    return [
        Table(
            "Runs", ["Run", "System", "Encoder", "Settings", "Learning rate", "Dev F1", "Minutes", "State", "Why"], runs
        ),
        Table("Files", ["File", "Kind", "State", "Why"], files),
    ]
