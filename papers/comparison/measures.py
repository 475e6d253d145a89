"""Computes the quantities that paper.json asks for. papers/README.md describes the expressions."""

import math
import statistics
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from report.charts import Chart
from report.findings import crossover
from report.results import Point, Run, parse_name
from report.units import ITEMS

# Medians, by the axes that tell them apart. A single number has none.
Series = dict[frozenset[tuple[str, str]], float]
ALONE: frozenset[tuple[str, str]] = frozenset()

_REDUCTIONS: Mapping[str, Callable[[Iterable[float]], float]] = {
    "min": min,
    "max": max,
    "harmonic_mean": statistics.harmonic_mean,
}


class NotMeasured(Exception):
    """The results lack a benchmark that an expression names."""


@dataclass
class Results:
    """One paper's. `cpu` is the other side of a comparison between the GPU and the CPU."""

    main: Run
    cpu: Run | None = None

    @property
    def is_from_gpu(self) -> bool:
        return self.main.context.get("backend") == "gpu"

    def value(self, expression: Any) -> float:
        series = self._series(expression)
        if len(series) != 1:
            raise ValueError(f"{expression} is {len(series)} numbers, and not one")
        return next(iter(series.values()))

    def _series(self, expression: Any) -> Series:
        if isinstance(expression, int | float):
            return {ALONE: expression}
        if isinstance(expression, str):
            return self._medians(expression)
        ((operation, operand),) = expression.items()
        if operation == "ratio":
            return _ratio(*map(self._series, operand))
        if operation == "crossover":
            return {ALONE: _lead_ends_at(*map(self._points, operand))}
        return {ALONE: _REDUCTIONS[operation](self._series(operand).values())}

    def _points(self, selector: str) -> list[Point]:
        run = self.cpu if selector.startswith("cpu:") else self.main
        experiment, structure, *parts = selector.removeprefix("cpu:").split("/")
        points = [
            point
            for point in (run.points if run else [])
            if (point.experiment, point.structure) == (experiment, structure)
        ]
        for axis, _, values in (part.partition(":") for part in parts):
            wanted = {parse_name(f"{experiment}/{axis}:{value}").axes[0] for value in values.split(",")}
            points = [point for point in points if wanted.intersection(point.axes + point.quiet)]
            if wanted.difference(pair for point in points for pair in point.axes + point.quiet):
                raise NotMeasured(selector)
        if not points:
            raise NotMeasured(selector)
        return points

    def _medians(self, text: str) -> Series:
        selector, _, counter = text.partition("#")
        points = self._points(selector)
        settings = [frozenset(point.axes + point.quiet) for point in points]
        shared = frozenset.intersection(*settings)
        return {
            setting - shared: point.counters[counter or ITEMS.counter].median
            for setting, point in zip(settings, points, strict=True)
        }


def _ratio(top: Series, bottom: Series) -> Series:
    if top.keys() != bottom.keys():
        raise NotMeasured("the two sides of a ratio were not measured at the same settings")
    return {setting: top[setting] / bottom[setting] for setting in top}


def _lead_ends_at(first: list[Point], second: list[Point]) -> float:
    """The batch size up to which `first` is faster: zero if it starts behind, and infinity if it stays ahead."""
    chart = Chart(first[0].experiment, ITEMS, "batch", (), first + second)
    found = crossover(chart, *chart.lines)
    if found is None:
        raise NotMeasured("a crossover needs two batch sizes")
    if not found.leads_at_first:
        return 0.0
    return found.turns[0] if found.turns else math.inf
