"""What the numbers say: where one structure overtakes another, and which changes exceed the noise."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from .charts import Chart, Line
from .results import Point, Samples
from .units import Metric, main_metric, power_of_two

REBUILD = "sorted_vector"
CPU_PREFIX = "cpu_"

FEWEST_SAMPLES = 3
DEVIATIONS = 3.0
SMALLEST_CHANGE = 0.01


def are_apart(first: Samples, second: Samples) -> bool:
    return first.low > second.high or second.low > first.high


def exceeds_noise(first: Samples, second: Samples) -> bool | None:
    """None if there are too few samples to tell."""
    if min(len(first.values), len(second.values)) < FEWEST_SAMPLES:
        return None
    noise = max(DEVIATIONS * math.hypot(first.deviation, second.deviation), SMALLEST_CHANGE * abs(first.median))
    return are_apart(first, second) and abs(first.median - second.median) > noise


@dataclass
class Crossover:
    """Where `challenger` leads `holder` along a chart. The lead changes hands at each of `turns`."""

    chart: Chart
    challenger: Line
    holder: Line
    leads_at_first: bool | None  # None if the two are level, within the noise, at every size.
    turns: list[float]
    has_ties: bool

    @property
    def verdict(self) -> str:
        if self.leads_at_first is None:
            return "level, within the noise"
        if not self.turns:
            always = "at some sizes, and level at the rest" if self.has_ties else "at every size measured"
            return always if self.leads_at_first else "at no size measured"
        words = ("up to", "from") if self.leads_at_first else ("from", "up to")
        steps = [f"{words[index % 2]} about {_size_text(size)}" for index, size in enumerate(self.turns)]
        return " ".join(
            step if index == 0 or step.startswith("up") else f"and {step}" for index, step in enumerate(steps)
        )


def _size_text(size: float) -> str:
    """Two digits, since it is interpolated."""
    text = f"{float(f'{size:.2g}'):,.12g}"
    return text if size < 1000 else f"{text} (≈{power_of_two(round(math.log2(size)))})"


def crossover(chart: Chart, challenger: Line, holder: Line) -> Crossover | None:
    held = {chart.size(point): point.counters[chart.metric.counter] for point in chart.lines[holder]}
    pairs = [
        (size, point.counters[chart.metric.counter], held[size])
        for point in chart.lines[challenger]
        if (size := chart.size(point)) in held and size > 0
    ]
    if len(pairs) < 2:
        return None
    sign = 1 if chart.metric.higher_is_better else -1
    leads = [
        (math.log(size), sign * math.log(ours.median / theirs.median))
        for size, ours, theirs in pairs
        if min(ours.median, theirs.median) > 0 and are_apart(ours, theirs)
    ]
    turns = [
        math.exp(left + (right - left) * before / (before - after))
        for (left, before), (right, after) in pairwise(leads)
        if (before > 0) != (after > 0)
    ]
    return Crossover(chart, challenger, holder, leads[0][1] > 0 if leads else None, turns, len(leads) < len(pairs))


def _crossovers(chart: Chart, are_rivals: Callable[[str, str], bool]) -> Iterator[Crossover]:
    if chart.x is None or chart.metric != main_metric(chart.points[0]):
        return
    for challenger in chart.lines:
        for holder in chart.lines:
            is_contest = challenger[1] == holder[1] and are_rivals(challenger[0], holder[0])
            if is_contest and (found := crossover(chart, challenger, holder)):
                yield found


def rebuild_crossovers(chart: Chart) -> list[Crossover]:
    """The batch sizes at which the sorted-vector rebuild leads each other structure."""
    if "batch" not in (chart.x or ""):
        return []
    return list(_crossovers(chart, lambda challenger, holder: challenger == REBUILD != holder))


def gpu_crossovers(chart: Chart) -> list[Crossover]:
    """The sizes at which each structure leads those that run on the CPU."""
    return list(
        _crossovers(chart, lambda ours, theirs: theirs.startswith(CPU_PREFIX) and not ours.startswith(CPU_PREFIX))
    )


@dataclass
class Change:
    """A benchmark in a later layer, against the first layer that has it."""

    before: Point
    after: Point
    metric: Metric

    @property
    def samples(self) -> tuple[Samples, Samples]:
        return self.before.counters[self.metric.counter], self.after.counters[self.metric.counter]

    @property
    def ratio(self) -> float:
        before, after = self.samples
        return after.median / before.median - 1

    @property
    def is_real(self) -> bool:
        return bool(exceeds_noise(*self.samples))

    @property
    def verdict(self) -> str:
        if not self.is_real:
            return "too few samples" if exceeds_noise(*self.samples) is None else "within the noise"
        return "better" if (self.ratio > 0) == self.metric.higher_is_better else "worse"


def changes(points: Sequence[Point]) -> list[Change]:
    """The largest come first."""
    first: dict[object, Point] = {}
    found = []
    for point in sorted(points, key=lambda point: point.layer):
        before = first.setdefault(point.identity, point)
        metric = main_metric(before)
        if before is not point and metric.counter in point.counters and before.counters[metric.counter].median:
            found.append(Change(before, point, metric))
    return sorted(found, key=lambda change: -abs(change.ratio))
