"""Decides which points share a plot, and which axis runs along it."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from .results import Axes, Point, ReportError, distinct, number
from .units import LARGEST_PLAIN_POWER, MEMORY, OVERLAP, Metric, describe, main_metric

Line = tuple[str, int]  # A structure, and the layer that it was measured in.


@dataclass
class Chart:
    """Lines against the numeric axis `x`, or with no `x` a bar for each point. `fixed` is the same for all points."""

    experiment: str
    metric: Metric
    x: str | None
    fixed: Axes
    points: list[Point]
    file_name: str = ""

    def size(self, point: Point) -> float:
        return float(dict(point.axes)[self.x or ""])

    def case(self, point: Point) -> Axes:
        """The axes that tell this point from the others of its line."""
        return tuple(pair for pair in point.axes if pair not in self.fixed)

    @property
    def caption(self) -> str:
        return describe(self.fixed)

    @property
    def lines(self) -> dict[Line, list[Point]]:
        lines: dict[Line, list[Point]] = defaultdict(list)
        for point in self.points:
            lines[point.structure, point.layer].append(point)
        return {line: sorted(points, key=self.size) if self.x else points for line, points in lines.items()}


def _values(points: Sequence[Point], axis: str) -> list[str]:
    return distinct(dict(point.axes)[axis] for point in points)


def _sweep_length(points: Sequence[Point], axis: str) -> int:
    """The most values that one structure has: a rival that ran at a size of its own makes no line."""
    structures = distinct(point.structure for point in points)
    return max(len(_values([point for point in points if point.structure == name], axis)) for name in structures)


def _is_numeric(points: Sequence[Point], axis: str) -> bool:
    return all(number(value) is not None for value in _values(points, axis))


def _panels(points: Sequence[Point], x: str | None) -> list[list[Point]]:
    panels: dict[frozenset[tuple[str, str]], list[Point]] = defaultdict(list)
    for point in points:
        panels[frozenset(pair for pair in point.axes if pair[0] != x)].append(point)
    return list(panels.values())


def _best_x(points: Sequence[Point]) -> str | None:
    """The batch size if it is swept, and otherwise the numeric axis with the longest sweep."""
    sweeps = {
        axis: max(_sweep_length(panel, axis) for panel in _panels(points, axis))
        for axis, _ in points[0].axes
        if _is_numeric(points, axis)
    }
    swept = [axis for axis, length in sweeps.items() if length > 1]
    return max(swept, key=lambda axis: ("batch" in axis and sweeps[axis] > 2, sweeps[axis]), default=None)


def _chart(points: list[Point], metric: Metric, x: str | None) -> Chart:
    fixed = tuple(pair for pair in points[0].axes if all(pair in point.axes for point in points))
    is_sweep = x is not None and _is_numeric(points, x) and _sweep_length(points, x) > 1
    return Chart(points[0].experiment, metric, x if is_sweep else None, fixed, points)


def _split(points: list[Point], metric: Metric, wanted_x: str | None) -> list[Chart]:
    x = wanted_x if wanted_x in dict(points[0].axes) else _best_x(points)
    if x is None:
        return [_chart(points, metric, None)]
    panels = _panels(points, x)
    sweeps = [panel for panel in panels if _sweep_length(panel, x) > 1]
    lone = [point for panel in panels if _sweep_length(panel, x) == 1 for point in panel]
    return [_chart(panel, metric, x) for panel in sweeps] + ([_chart(lone, metric, None)] if lone else [])


def _file_word(axis: str, value: str) -> str:
    is_power = value.isdecimal() and int(value).bit_count() == 1 and int(value) > LARGEST_PLAIN_POWER
    return f"log2_{axis}_{int(value).bit_length() - 1}" if is_power else f"{axis}_{value}"


def _name_files(charts: Sequence[Chart]) -> None:
    taken: set[str] = set()
    for chart in charts:
        siblings = [other for other in charts if other.experiment == chart.experiment]
        parts = [chart.experiment]
        if any(other.metric != chart.metric for other in siblings) and chart.metric != main_metric(chart.points[0]):
            parts.append(chart.metric.counter)
        parts += [_file_word(*pair) for pair in chart.fixed if any(pair not in other.fixed for other in siblings)]
        name = stem = re.sub(r"[^\w-]+", "_", "-".join(parts), flags=re.ASCII)[:150]
        while name in taken:
            name = f"{stem}-{len(taken)}" if name == stem else f"{name}_"
        taken.add(name)
        chart.file_name = f"{name}.pdf"


def charts_of(points: Sequence[Point], x: str | None = None) -> list[Chart]:
    """One chart for each experiment, metric and setting of the other axes. `x` applies wherever it is an axis."""
    known = distinct(axis for point in points for axis, _ in point.axes)
    x = x if x is None or x in known else x.removeprefix("log2_")
    if x is not None and x not in known:
        raise ReportError(f"the results have no axis {x}; they have {', '.join(known) or 'none'}")
    groups: dict[tuple[str, Metric, frozenset[str]], list[Point]] = defaultdict(list)
    for point in points:
        for metric in dict.fromkeys([main_metric(point), MEMORY, OVERLAP]):
            if metric.counter in point.counters:
                groups[point.experiment, metric, frozenset(dict(point.axes))].append(point)
    charts = [chart for (_, metric, _), group in groups.items() for chart in _split(group, metric, x)]
    _name_files(charts)
    return charts
