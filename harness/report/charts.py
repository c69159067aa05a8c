"""The report's charts. Each is an SVG image, inside which no name can become markup or script."""

import base64
import io
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

from scorer import Score
from scorer.analysis.errors import NOTHING
from scorer.analysis.significance import Leaderboard
from scorer.metric import NO_DOMAIN

INK = "#2458a6"
# Past this many types or domains a chart is unreadable, and keeps the most frequent.
MOST = 60
LABEL_SIDES = (
    (4, -3, "left", "bottom"),
    (-4, -3, "right", "bottom"),
    (0, 3, "center", "bottom"),
    (0, -4, "center", "top"),
)


@contextmanager
def style() -> Iterator[None]:
    """The browser draws the text, so it shapes Arabic and has the fonts; a `$` in a name is not mathematics."""
    settings = {"svg.fonttype": "none", "text.parse_math": False, "font.size": 9, "svg.hashsalt": "report"}
    with matplotlib.rc_context(settings), warnings.catch_warnings():  # type: ignore[arg-type, unused-ignore]
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        yield


def intervals(board: Leaderboard) -> str:
    axes = _axes(6, 0.8 + 0.35 * len(board.systems))
    for row, system in enumerate(board.systems):
        axes.plot([100 * system.ci_low, 100 * system.ci_high], [row, row], color=INK)
        axes.plot(100 * system.f1, row, "o", color=INK)
    axes.set_yticks(range(len(board.systems)), _labels([system.name for system in board.systems]))
    axes.set(xlabel="Micro-F1, with its 95% interval", ylim=(len(board.systems) - 0.5, -0.5))
    return _image(axes)


def domain_by_type(score: Score) -> str:
    types, domains = _frequent_types(score), (score.domains or (NO_DOMAIN,))[:MOST]
    cells = [[score.cells.get((domain, kind)) for kind in types] for domain in domains]
    values = np.array([[100 * counts.f1 if counts else np.nan for counts in row] for row in cells])
    return _heat_map(values, values / 100, domains if score.domains else ["all"], types)


def support_against_f1(score: Score) -> str:
    axes = _axes(5.5, 4.6)
    by_type = score.by_type
    points: dict[tuple[int, float], list[str]] = {}
    for kind in _frequent_types(score):
        points.setdefault((by_type[kind].support, 100 * by_type[kind].f1), []).append(kind)
    axes.set_xscale("symlog", linthresh=1)
    axes.set_xticks([0, *(step * 10**power for power in range(7) for step in (1, 3))])
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.set(xlabel="Gold entities", ylabel="F1", ylim=(-4, 106), xlim=(min(points)[0] / 2 - 0.1, 2 * max(points)[0]))
    axes.plot(*zip(*points, strict=True), "o", color=INK, markersize=4)
    _label_points(axes, points)
    return _image(axes)


def _label_points(axes: Axes, points: dict[tuple[int, float], list[str]]) -> None:
    """Each label takes the first side of its point that is free."""
    taken = [Bbox([at, at]).padded(3) for at in axes.transData.transform(list(points))]
    for point, kinds in points.items():
        label = axes.annotate("\n".join(_labels(kinds)), point, (0, 0), textcoords="offset points", fontsize=7)
        for x, y, side, level in LABEL_SIDES:
            label.set(position=(x, y), ha=side, va=level)
            if not (box := label.get_window_extent()).count_overlaps(taken):
                break
        taken.append(box)


def confusions(score: Score, confusion: Counter[tuple[str, str]]) -> str:
    types = [*_frequent_types(score), NOTHING]
    values = np.array([[confusion[gold, predicted] or np.nan for predicted in types] for gold in types])
    shades = values / np.nansum(values, axis=1, keepdims=True).clip(min=1)
    return _heat_map(values, shades, types, types, cell=0.27, titles=("Predicted", "Gold"))


def _heat_map(
    values: np.ndarray,
    shades: np.ndarray,
    rows: Sequence[str],
    columns: Sequence[str],
    cell: float = 0.42,
    titles: tuple[str, str] = ("", ""),
) -> str:
    cell = max(cell, min(0.6, 3.3 / len(columns)))
    axes = _axes(1.5 + cell * len(columns), 1.2 + min(cell, 0.45) * len(rows))
    axes.pcolormesh(shades, cmap="Blues", vmin=-0.1, vmax=1, edgecolors="white", linewidth=0.5)
    for row, column in np.argwhere(~np.isnan(values)):
        colour = "white" if shades[row, column] > 0.55 else "black"
        axes.text(
            column + 0.5, row + 0.5, f"{values[row, column]:.0f}", ha="center", va="center", color=colour, size=7.5
        )
    axes.set_xticks(np.arange(len(columns)) + 0.5, _labels(columns), rotation=45, ha="right", rotation_mode="anchor")
    axes.set_yticks(np.arange(len(rows)) + 0.5, _labels(rows))
    axes.set(xlabel=titles[0], ylabel=titles[1], ylim=(len(rows), 0))
    return _image(axes)


def _frequent_types(score: Score) -> list[str]:
    by_type = score.by_type
    return sorted(by_type, key=lambda kind: -by_type[kind].support)[:MOST]


def _labels(names: Sequence[str]) -> list[str]:
    """Short, and without the control characters that XML forbids."""
    printable = ("".join(filter(str.isprintable, name)) for name in names)
    return [name if len(name) <= 28 else "…" + name[-27:] for name in printable]


def _axes(width: float, height: float) -> Axes:
    axes = FigureCanvasAgg(Figure((width, height), layout="constrained")).figure.subplots()
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _image(axes: Axes) -> str:
    svg = io.BytesIO()
    axes.get_figure(root=True).savefig(svg, format="svg", metadata={"Date": None})  # type: ignore[union-attr]
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
