"""The report's charts. Each is an SVG image, inside which no name can become markup or script."""

import base64
import io
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import matplotlib
import msgspec
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from harness.tables.render import Cell, Table, percent
from harness.tables.render import Figure as Number
from harness.tables.results import score_table
from scorer import Counts, Score
from scorer.analysis.errors import NOTHING, ErrorAnalysis
from scorer.analysis.significance import Leaderboard

INK = "#2458a6"
# Past this many types or domains a chart is unreadable, and keeps the most frequent.
MOST = 60
LONGEST_LABEL = 40
GOLD_COUNTS = "Gold counts are in brackets."
# In inches. Margins are worked out from these, since a layout engine would measure every cell's text.
LETTER, TITLE, NOTE, AXIS = 0.078, 0.4, 0.19, 0.55

# Each epoch's loss, and its score on dev if there is one.
Curve = Sequence[tuple[float, float | None]]


class Chart(NamedTuple):
    """`table` has the figures that it shows."""

    title: str
    image: str
    table: Table | None = None


@contextmanager
def style() -> Iterator[None]:
    """The browser draws the text, so it shapes Arabic and has the fonts; a `$` in a name is not mathematics."""
    settings = {"svg.fonttype": "none", "text.parse_math": False, "font.size": 9, "svg.hashsalt": "report"}
    with matplotlib.rc_context(settings), warnings.catch_warnings():  # type: ignore[arg-type, unused-ignore]
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        yield


def intervals(board: Leaderboard) -> Chart:
    names = labels([system.name for system in board.systems])
    title = f"{board.metric.full_name[0].upper()}{board.metric.full_name[1:]}"
    axes = _axes(title, ["Lines are 95% confidence intervals."], 2.1, 0.3 * len(names), left=_width(names))
    for row, system in enumerate(board.systems):
        axes.plot([100 * system.ci_low, 100 * system.ci_high], [row, row], color=INK)
        axes.plot(100 * system.score, row, "o", color=INK)
    axes.set_yticks(range(len(names)), names)
    axes.xaxis.set_major_locator(MaxNLocator(5))
    axes.set(xlabel=board.metric.title, ylim=(len(names) - 0.5, -0.5))
    return Chart(title, _image(axes))


def learning_curves(curves: Mapping[str, Curve], metric: str) -> list[Chart]:
    """Draw the score on dev of the runs that have one, and the training loss of the others in a second chart."""
    scored = {name: curve for name, curve in curves.items() if all(score is not None for _, score in curve)}
    unscored = {name: curve for name, curve in curves.items() if name not in scored}
    return [_curves(some, metric, on_dev) for some, on_dev in ((scored, True), (unscored, False)) if some]


def _curves(curves: Mapping[str, Curve], metric: str, on_dev: bool) -> Chart:
    measure, names = f"Dev {metric}" if on_dev else "Training loss", labels(list(curves))
    title, notes = f"{measure} by epoch", [] if on_dev else [f"These runs have no {metric} on dev."]
    axes = _axes(title, notes, 2.6, max(1.7, 0.2 * len(names)), right=0.6 + _width(names))
    lines = []
    for number, curve in enumerate(curves.values()):
        values = [100 * (score or 0) if on_dev else loss for loss, score in curve]
        lines += axes.plot(range(1, len(curve) + 1), values, marker="os^Dv"[number % 5], markersize=4)
    axes.legend(lines, names, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    axes.xaxis.set_major_locator(MaxNLocator(8, integer=True))
    axes.set(xlabel="Epoch", ylabel=measure)
    rows: list[list[Cell]] = [
        [name, epoch, Number(f"{loss:.4f}"), percent(score)]
        for name, curve in curves.items()
        for epoch, (loss, score) in enumerate(curve, 1)
    ]
    return Chart(title, _image(axes), Table(title, ["System", "Epoch", "Loss", f"Dev {metric}"], rows))


def by_type(system: str, score: Score) -> Chart:
    counts, values, types = score.by_type, score.value_by_type, _frequent_types(score)
    measure = _measure_of_one_type(score)
    names = [f"{name} ({counts[kind].support:,})" for name, kind in zip(labels(types), types, strict=True)]
    title, notes = f"{system}: {measure} by type", [GOLD_COUNTS, *_left_out(len(counts), "types")]
    axes = _axes(title, notes, 2.0, 0.2 * len(types) + 0.1, left=_width(names))
    axes.barh(range(len(types)), [100 * values[kind] for kind in types], color=INK)
    for row, kind in enumerate(types):
        # The figure stands near the name, where a narrow screen shows it.
        value = 100 * values[kind]
        left, colour = (2, "white") if value > 20 else (value + 2, "black")
        axes.text(left, row, f"{value:.1f}", va="center_baseline", color=colour, size=8)
    axes.set_yticks(range(len(types)), names)
    axes.set(xlabel=measure, xlim=(0, 100), ylim=(len(types) - 0.5, -0.5))
    return Chart(title, _image(axes), score_table(score))


def domain_by_type(system: str, score: Score) -> Chart:
    """Draw a heat map. A cell without gold entities has no score to shade, so it shows its false positives."""
    types, by_domain = _frequent_types(score), score.by_domain
    domains = sorted(sorted(by_domain, key=lambda domain: -by_domain[domain].support)[:MOST], key=list(by_domain).index)
    measure = _measure_of_one_type(score)

    def value(counts: Counts) -> float:
        return score.metric.measured(counts.tp, counts.fp, counts.fn)

    def text(counts: Counts) -> str:
        if counts.support:
            return f"{100 * value(counts):.0f}\n({counts.support})"
        return f"{counts.fp} FP" if counts.fp else ""

    cells = [[score.cells.get((domain, kind), Counts()) for kind in types] for domain in domains]
    shades = np.array([[100 * value(counts) if counts.support else np.nan for counts in row] for row in cells])
    texts = [list(map(text, row)) for row in cells]
    title = f"{system}: {measure} by domain and type"
    notes = [GOLD_COUNTS, *_left_out(len(score.by_type), "types"), *_left_out(len(by_domain), "domains")]
    rows: list[list[Cell]] = [
        [domain, kind, counts.support, counts.fp, percent(value(counts) if counts.support else None)]
        for (domain, kind), counts in score.cells.items()
    ]
    image = _heat_map(title, notes, shades, texts, domains, types, 0.46, measure, empty="#e9e9e9")
    return Chart(title, image, Table(title, ["Domain", "Type", "Gold", "FP", measure], rows))


def confusions(system: str, analysis: ErrorAnalysis) -> Chart:
    in_gold: Counter[str] = Counter()
    for (gold, _), times in analysis.confusion.items():
        in_gold[gold] += times
    used = sorted({name for pair in analysis.confusion for name in pair} - {NOTHING})
    types = [*sorted(used, key=lambda name: -in_gold[name])[:MOST], NOTHING]
    title = f"{system}: confusion matrix"
    notes = ["Rows are gold, and columns are predicted.", *_left_out(len(used), "types")]
    counts = np.array([[analysis.confusion[gold, predicted] for predicted in types] for gold in types])
    shades = np.where(counts, 100 * counts / counts.sum(1, keepdims=True).clip(min=1), np.nan)
    texts = [[str(count or "") for count in row] for row in counts]
    cell = max(0.27, 0.07 * len(str(counts.max())) + 0.05)
    image = _heat_map(title, notes, shades, texts, types, types, cell, "% of the row")
    pairs = sorted(analysis.confusion.items(), key=lambda item: (-item[1], item[0]))
    rows: list[list[Cell]] = [[*pair, times] for pair, times in pairs]
    return Chart(title, image, Table(title, ["Gold", "Predicted", "Times"], rows))


def _left_out(count: int, things: str) -> list[str]:
    """Return a note for a chart that cannot show all of its types or domains."""
    return [f"Only the {MOST} most frequent of {count} {things} are shown."] if count > MOST else []


def _heat_map(
    title: str,
    notes: Sequence[str],
    shades: np.ndarray,
    texts: Sequence[Sequence[str]],
    rows: Sequence[str],
    columns: Sequence[str],
    cell: float,
    scale: str,
    empty: str = "white",
) -> str:
    rows, columns, cell = labels(rows), labels(columns), max(cell, min(0.6, 2.4 / len(columns)))
    width, height, slant = cell * len(columns), max(min(cell, 0.38) * len(rows), 1.0), 0.72 * _width(columns)
    axes = _axes(title, notes, width, height, left=max(_width(rows), slant), right=0.9, bottom=slant + 0.1)
    mesh = axes.pcolormesh(shades, cmap="Blues", vmin=0, vmax=100)
    axes.set_facecolor(empty)
    for row, column in np.argwhere(np.array(texts) != ""):
        colour = "white" if shades[row, column] > 55 else "black"
        axes.text(column + 0.5, row + 0.5, texts[row][column], ha="center", va="center", color=colour, size=8)
    axes.set_xticks(np.arange(len(columns)) + 0.5, columns, rotation=45, ha="right", rotation_mode="anchor")
    axes.set_yticks(np.arange(len(rows)) + 0.5, rows)
    axes.set_ylim(len(rows), 0)
    tall = min(1, 2 / height)
    bar = axes.figure.colorbar(
        mesh, axes.inset_axes((1 + 0.1 / width, 1 - tall, 0.12 / width, tall)), ticks=[0, 50, 100], label=scale
    )
    if bar.solids:
        bar.solids.set_rasterized(True)
    return _image(axes)


def _measure_of_one_type(score: Score) -> str:
    """Return the metric's name without its view and its average, such as "F1 by token"."""
    return msgspec.structs.replace(score.metric, average="micro", rank_by=None).name


def _frequent_types(score: Score) -> list[str]:
    counts = score.by_type
    return sorted(counts, key=lambda kind: -counts[kind].support)[:MOST]


def labels(names: Sequence[str]) -> list[str]:
    """Without the control characters that XML forbids, and cut in the middle unless two would then be equal."""
    whole = ["".join(filter(str.isprintable, name)) for name in names]
    half = LONGEST_LABEL // 2
    short = [name if len(name) <= LONGEST_LABEL else f"{name[: half - 1]}…{name[-half:]}" for name in whole]
    times = Counter(short)
    return [label if times[label] == 1 else name[:200] for label, name in zip(short, whole, strict=True)]


def _width(names: Sequence[str]) -> float:
    return 0.25 + LETTER * max(len(name) + 0.25 * sum(map(str.isupper, name)) for name in names)


def _axes(
    title: str,
    notes: Sequence[str],
    width: float,
    height: float,
    left: float = AXIS + 0.1,
    right: float = 0.25,
    bottom: float = AXIS,
) -> Axes:
    """`width` and `height` are those of the plot itself. Each note is a line under the title."""
    title = "".join(filter(str.isprintable, title))
    top = TITLE + NOTE * len(notes)
    size = max(left + width + right, 1.15 * _width([title]), 0.85 * _width(["", *notes])), bottom + height + top
    figure = FigureCanvasAgg(Figure(size)).figure
    figure.text(0.1 / size[0], 1 - 0.25 / size[1], title, size=10, weight="bold")
    for line, note in enumerate(notes, 1):
        figure.text(0.1 / size[0], 1 - (0.25 + NOTE * line) / size[1], note, size=8, color="#555555")
    axes = figure.add_axes((left / size[0], bottom / size[1], width / size[0], height / size[1]))
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _image(axes: Axes) -> str:
    svg = io.BytesIO()
    axes.get_figure(root=True).savefig(svg, format="svg", metadata={"Date": None})  # type: ignore[union-attr]
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
