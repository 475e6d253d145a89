"""Draws a chart at the width of a paper's column."""

import io
import math
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import matplotlib
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from .charts import Chart, Line
from .findings import REBUILD, Change, gpu_crossovers, rebuild_crossovers
from .results import Point, distinct
from .units import axis_text, axis_title, describe

COLUMN_INCHES = 3.33
CREATOR = "slabkit report"

# After Okabe and Ito, and Tol: distinct under the common kinds of colour blindness.
_COLOURS = (
    "#0072b2",
    "#d55e00",
    "#009e73",
    "#cc79a7",
    "#e69f00",
    "#56b4e9",
    "#332288",
    "#882255",
    "#777777",
    "#999933",
)
_MARKERS = ("o", "s", "^", "D", "v", "P", "X", "<", ">", "p", "h")
_DASHES = ("-", "--", ":", "-.")
_ALWAYS_FIRST = ("slab_map", REBUILD, "skip_list", "linked_list")
_LOG_SCALE_RATIO = 20

matplotlib.rcParams.update(
    {
        "axes.axisbelow": True,
        "axes.linewidth": 0.6,
        "axes.spines.right": False,
        "axes.spines.top": False,
        "axes.titlesize": 8,
        "font.size": 8,
        "grid.color": "#e3e3e3",
        "grid.linewidth": 0.5,
        "legend.fontsize": 7,
        "legend.frameon": False,
        "pdf.fonttype": 42,  # Publishers refuse Type 3 fonts.
        "svg.hashsalt": "slabkit",
        "text.parse_math": False,
        "xtick.labelsize": 7.5,
        "ytick.labelsize": 7.5,
    }
)


@dataclass(frozen=True)
class Style:
    """What the figures of one report share: a colour and marker for each structure, and a dash for each layer."""

    structures: Sequence[str]
    layers: Sequence[str] = ()

    @staticmethod
    def of(structures: Iterable[str], layers: Sequence[str] = ()) -> "Style":
        return Style(distinct([*_ALWAYS_FIRST, *structures]), layers)

    def colour(self, structure: str) -> str:
        return _COLOURS[self.structures.index(structure) % len(_COLOURS)]

    def marker(self, structure: str) -> str:
        return _MARKERS[self.structures.index(structure) % len(_MARKERS)]

    def dash(self, layer: int) -> str:
        return _DASHES[layer % len(_DASHES)]

    def label(self, line: Line) -> str:
        structure, layer = line
        return f"{structure} ({self.layers[layer]})" if len(self.layers) > 1 else structure


def _medians_and_errors(chart: Chart, points: Sequence[Point]) -> tuple[list[float], list[list[float]]]:
    scale = chart.metric.scale
    samples = [point.counters[chart.metric.counter] for point in points]
    below = [(each.median - each.low) * scale for each in samples]
    above = [(each.high - each.median) * scale for each in samples]
    return [each.median * scale for each in samples], [below, above]


def _needs_log_scale(values: Sequence[float], ratio: float = _LOG_SCALE_RATIO) -> bool:
    return min(values) > 0 and max(values) >= ratio * min(values)


def _label_values(axis: Axis, chart: Chart) -> None:
    axis.set_label_text(f"{chart.metric.title} ({chart.metric.unit})")
    axis.set_major_formatter(ticker.FuncFormatter(lambda value, _: f"{value:,.10g}"))
    axis.set_minor_formatter(ticker.NullFormatter())
    axis.grid(True)


def _label_sizes(plot: Axes, chart: Chart, x: str) -> None:
    values = {chart.size(point): dict(point.axes)[x] for point in chart.points}
    sizes = sorted(values)
    labels = {size: axis_text(value, sizes[-1]) for size, value in values.items()}
    is_log = _needs_log_scale(sizes, 8)
    if is_log:
        plot.set_xscale("log", base=2)
    places = [math.log(size) for size in sizes] if is_log else sizes
    gap = (places[-1] - places[0]) * (max(map(len, labels.values())) + 1) / 42
    ticks, last = [], -math.inf
    for size, place in zip(sizes, places, strict=True):
        if place - last >= gap:
            ticks.append(size)
            last = place
    plot.set_xticks(ticks, [labels[size] for size in ticks])
    plot.xaxis.set_minor_locator(ticker.NullLocator())
    plot.set_xlabel(axis_title(x))


def _draw_lines(plot: Axes, chart: Chart, style: Style, changed: Sequence[Point]) -> None:
    for (structure, layer), points in chart.lines.items():
        medians, errors = _medians_and_errors(chart, points)
        colour = style.colour(structure)
        plot.errorbar(
            [chart.size(point) for point in points],
            medians,
            yerr=errors,
            color=colour,
            marker=style.marker(structure),
            markerfacecolor="white" if layer else colour,
            linestyle=style.dash(layer),
            markersize=3.5,
            markeredgewidth=0.7,
            linewidth=1.1,
            elinewidth=0.7,
            capsize=2,
        )
    if changed:
        sizes = [chart.size(point) for point in changed]
        plot.plot(sizes, _medians_and_errors(chart, changed)[0], "ko", fillstyle="none", markersize=8, mew=0.6)
    for crossover in rebuild_crossovers(chart) + gpu_crossovers(chart):
        structure = (crossover.holder if crossover.challenger[0] == REBUILD else crossover.challenger)[0]
        for size in crossover.turns:
            plot.axvline(size, color=style.colour(structure), linestyle=":", linewidth=0.7, zorder=1)

    medians = _medians_and_errors(chart, chart.points)[0]
    if _needs_log_scale(medians):
        plot.set_yscale("log")
        plot.yaxis.set_major_locator(ticker.LogLocator(subs=(1,) if _needs_log_scale(medians, 300) else (1, 3)))
    else:
        plot.set_ylim(0, plot.get_ylim()[1] * 1.05)
    _label_values(plot.yaxis, chart)
    _label_sizes(plot, chart, chart.x or "")


def _draw_bars(plot: Axes, chart: Chart, style: Style, changed: Sequence[Point]) -> None:
    cases = distinct(describe(chart.case(point)) for point in chart.points)
    medians = _medians_and_errors(chart, chart.points)[0]
    is_log = _needs_log_scale(medians)
    row, middles = 0.0, []
    for case in cases:
        points = [point for point in chart.points if describe(chart.case(point)) == case]
        middles.append(row + (len(points) - 1) / 2)
        for point in points:
            (median,), errors = _medians_and_errors(chart, [point])
            colour, marker = style.colour(point.structure), style.marker(point.structure)
            plot.barh(row, median, 0.75, color=colour, alpha=0.2 if point.layer else 0.45, linewidth=0)
            face = "white" if point.layer else colour
            plot.errorbar(median, row, xerr=errors, color=colour, marker=marker, mfc=face, ms=3.5, lw=0.7, capsize=2)
            text = chart.metric.text(median / chart.metric.scale) + (" *" if point in changed else "")
            plot.annotate(text, (median + errors[1][0], row), (5, 0), textcoords="offset points", va="center", size=7)
            row += 1
        row += 0.6
    plot.set_yticks(middles, [case.replace(", ", "\n") for case in cases], size=7)
    plot.tick_params(axis="y", length=0)
    plot.set_ylim(row - 0.8, -0.8)
    highest = max(point.counters[chart.metric.counter].high for point in chart.points) * chart.metric.scale
    if is_log:
        plot.set_xscale("log")
        plot.set_xlim(min(medians) / 3, highest * (3 * highest / min(medians)) ** 0.3)
        plot.xaxis.set_major_locator(ticker.LogLocator(numticks=5))
    else:
        plot.set_xlim(0, highest * 1.3 or 1)
        plot.xaxis.set_major_locator(ticker.MaxNLocator(4))
    _label_values(plot.xaxis, chart)


def _legend(chart: Chart, style: Style, has_changes: bool) -> dict[str, Line2D]:
    entries = {
        structure: Line2D([], [], color=style.colour(structure), marker=style.marker(structure), ms=3.5, lw=1.1)
        for structure in style.structures
        if any(point.structure == structure for point in chart.points)
    }
    if len(style.layers) > 1:
        for layer in sorted({layer for _, layer in chart.lines}):
            face = "white" if layer else "black"
            key = Line2D([], [], color="black", ls=style.dash(layer), lw=0.8, marker="o", ms=3.5, mfc=face, mew=0.7)
            entries[f"run {textwrap.shorten(style.layers[layer], 45)}"] = key
    if has_changes:
        ring = Line2D([], [], color="black", ls="", marker="o" if chart.x else "", fillstyle="none", ms=7, mew=0.6)
        entries["beyond the noise" if chart.x else "* beyond the noise"] = ring
    return entries


def draw(chart: Chart, style: Style, changes: Sequence[Change] = ()) -> Figure:
    """Markers are medians, and error bars run from the least sample to the greatest."""
    real = [change.after for change in changes if change.is_real and change.metric == chart.metric]
    changed = [point for point in chart.points if point in real]
    legend = _legend(chart, style, bool(changed))
    columns = max(1, min(3, 60 // (max(map(len, legend)) + 7)))
    if len(legend) == 4:
        columns = min(columns, 2)
    unbroken = chart.caption.replace(" ", "\N{NO-BREAK SPACE}").replace(",\N{NO-BREAK SPACE}", ", ")
    title = textwrap.fill(": ".join(filter(None, [chart.experiment, unbroken])), 54)

    rows = max(len(chart.points) * 0.16, *(len(chart.case(point)) * 0.13 for point in chart.points))
    cases = len({chart.case(point) for point in chart.points})
    plot_inches = 2.05 if chart.x else 0.6 + rows + 0.12 * cases
    legend_inches = 0.05 + 0.145 * math.ceil(len(legend) / columns)
    height = plot_inches + legend_inches + 0.15 * (1 + title.count("\n"))

    figure = Figure(figsize=(COLUMN_INCHES, height))
    below = legend_inches / height
    figure.set_layout_engine("constrained", rect=(0, below, 1, 1 - below))
    figure.suptitle(title, fontsize=8)
    (_draw_lines if chart.x else _draw_bars)(figure.add_subplot(), chart, style, changed)
    figure.legend(
        list(legend.values()), list(legend), loc="lower center", ncols=columns, borderaxespad=0, columnspacing=1.2
    )
    return figure


def save(figure: Figure, pdf: Path) -> bytes:
    """Writes the PDF, and returns the same figure as SVG for the page."""
    pdf.parent.mkdir(exist_ok=True)
    figure.savefig(pdf, metadata={"Creator": CREATOR, "CreationDate": None})
    figure.set_layout_engine("none")
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", metadata={"Date": None})
    return svg.getvalue()
