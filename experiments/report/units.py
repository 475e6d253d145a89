"""How quantities and axes are named and written."""

import math
from dataclasses import dataclass

from .results import Axes, Point

_SUPERSCRIPTS = str.maketrans("0123456789-", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻")
LARGEST_PLAIN_POWER = 4096
_AXIS_TITLES = {"n": "resident pairs", "batch": "batch size", "key": "key type"}


@dataclass(frozen=True)
class Metric:
    counter: str
    title: str
    unit: str
    scale: float = 1.0
    higher_is_better: bool = True

    def text(self, value: float) -> str:
        return rounded(value * self.scale)


ITEMS = Metric("items_per_second", "throughput", "M/s", 1e-6)
BYTES = Metric("bytes_per_second", "bandwidth", "GB/s", 1e-9)
MEMORY = Metric("bytes_per_pair", "memory", "bytes a pair", higher_is_better=False)
TIME = Metric("seconds", "time", "µs", 1e6, higher_is_better=False)
OVERLAP = Metric("overlap", "overlap", "kernels at once")


def main_metric(point: Point) -> Metric:
    return next(metric for metric in (ITEMS, BYTES, MEMORY, TIME) if metric.counter in point.counters)


def rounded(value: float) -> str:
    """At least three significant digits, and no exponent."""
    decimals = max(0, 2 - math.floor(math.log10(abs(value)))) if value else 0
    return f"{value:,.{decimals}f}"


def axis_title(axis: str) -> str:
    return _AXIS_TITLES.get(axis, axis.replace("_", " "))


def power_of_two(exponent: int) -> str:
    return f"2{str(exponent).translate(_SUPERSCRIPTS)}"


def axis_text(value: str, largest: float = 0) -> str:
    """Powers of two are written as such when they are large, or stand beside a `largest` that is."""
    if not value.isdecimal():
        return value
    count = int(value)
    is_power = count.bit_count() == 1 and max(count, largest) > LARGEST_PLAIN_POWER
    return power_of_two(count.bit_length() - 1) if is_power else f"{count:,}"


def describe(axes: Axes) -> str:
    return ", ".join(f"{axis_title(axis)} {axis_text(value)}" for axis, value in axes)
