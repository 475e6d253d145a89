"""Reads saved results."""

import json
import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Axes = tuple[tuple[str, str], ...]

_SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0}
_NAME_SUFFIXES = {"manual_time", "real_time", "process_time", "iterations", "repeats", "min_time", "min_warmup_time"}
_NOT_COUNTERS = {
    "cpu_time",
    "family_index",
    "iterations",
    "per_family_instance_index",
    "real_time",
    "repetition_index",
    "repetitions",
    "threads",
}


class ReportError(Exception):
    """Input that cannot be reported, with a message for the user."""


@dataclass
class Samples:
    """One quantity's value in each repetition."""

    values: list[float] = field(default_factory=list)

    @property
    def median(self) -> float:
        return statistics.median(self.values)

    @property
    def low(self) -> float:
        return min(self.values)

    @property
    def high(self) -> float:
        return max(self.values)

    @property
    def deviation(self) -> float:
        return statistics.stdev(self.values) if len(self.values) > 1 else 0.0

    @property
    def spread(self) -> float:
        """The standard deviation as a share of the median."""
        return self.deviation / abs(self.median) if self.median else 0.0


@dataclass(eq=False)
class Point:
    """One benchmark of one run.

    `axes` are those of its name, and `quiet` those that the harness left at their defaults and gave only in its label.
    `log2_n:10` is read as `n:1024`. Its counters include `seconds`, the time of an iteration.
    """

    name: str
    experiment: str
    structure: str
    axes: Axes
    quiet: Axes = ()
    counters: dict[str, Samples] = field(default_factory=dict)
    layer: int = 0

    @property
    def identity(self) -> tuple[str, str, frozenset[tuple[str, str]]]:
        return self.experiment, self.structure, frozenset(self.axes)


@dataclass
class Run:
    """One results file. `skipped` and `failed` give the reason for each name."""

    label: str
    context: dict[str, Any]
    points: list[Point]
    skipped: dict[str, str]
    failed: dict[str, str]
    layer: int = 0

    def notes(self, prefix: str) -> dict[str, str]:
        """The context entries named PREFIX/..., without the prefix."""
        start = f"{prefix}/"
        return {key.removeprefix(start): str(value) for key, value in self.context.items() if key.startswith(start)}


def number(text: str) -> float | None:
    try:
        value = float(text)
    except ValueError:
        return None
    return value if math.isfinite(value) and "_" not in text else None


def _axis(part: str, place: int) -> tuple[str, str]:
    """A part that names no axis is named by its place, so that any Google Benchmark file can be drawn."""
    axis, colon, value = part.partition(":")
    if axis.startswith("log2_") and value.isdecimal() and int(value) < 128:
        return axis.removeprefix("log2_"), str(2 ** int(value))
    return (axis, value) if colon else (f"argument{place}", part)


def parse_name(name: str, label: str = "") -> Point:
    experiment, *parts = name.split("/")
    parts = [part for part in parts if part.partition(":")[0] not in _NAME_SUFFIXES]
    name = "/".join([experiment, *parts])
    has_structure = parts and ":" not in parts[0] and number(parts[0]) is None
    structure = parts.pop(0) if has_structure else experiment
    axes = dict(_axis(part, place) for place, part in enumerate(parts, 1))
    labelled = (_axis(part, 0) for part in label.split("/") if ":" in part)
    return Point(name, experiment, structure, tuple(axes.items()), tuple(p for p in labelled if p[0] not in axes))


def _counters(row: dict[str, Any]) -> dict[str, float]:
    counters = {key: value for key, value in row.items() if key not in _NOT_COUNTERS and type(value) in (int, float)}
    counters["seconds"] = row["real_time"] * _SECONDS[row["time_unit"]]
    return {key: float(value) for key, value in counters.items() if math.isfinite(value)}


def _parse(label: str, document: dict[str, Any]) -> Run:
    run = Run(label, dict(document.get("context", {})), [], {}, {})
    run.skipped = run.notes("skipped")
    rows = [(row.get("run_name") or row["name"], row) for row in document["benchmarks"]]
    has_repetitions = {name for name, row in rows if "aggregate_name" not in row}
    points: dict[str, Point] = {}
    for name, row in rows:
        point = parse_name(name, row.get("label", ""))
        if row.get("error_occurred"):
            run.failed[point.name] = str(row.get("error_message", ""))
        elif row.get("skipped"):
            run.skipped[point.name] = str(row.get("skip_message", ""))
        elif row.get("aggregate_name") == (None if name in has_repetitions else "median"):
            counters = points.setdefault(point.name, point).counters
            for counter, value in _counters(row).items():
                counters.setdefault(counter, Samples()).values.append(value)
    run.points = [point for name, point in points.items() if name not in run.failed and "seconds" in point.counters]
    return run


def load(path: Path) -> Run:
    """Reads a results.json, or the one in a folder."""
    file = path / "results.json" if path.is_dir() else path
    label = file.resolve().parent.name if file.name == "results.json" else file.stem
    try:
        return _parse(label, json.loads(file.read_text(encoding="utf-8-sig", errors="replace")))
    except OSError as error:
        raise ReportError(f"{file}: {error.strerror}") from error
    except json.JSONDecodeError as error:
        raise ReportError(f"{file}: not complete JSON: {error}") from error
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise ReportError(f"{file}: not in Google Benchmark's format ({type(error).__name__}: {error})") from error


def _can_merge(first: Run, second: Run) -> bool:
    same_conditions = all(first.context.get(key) == second.context.get(key) for key in ("backend", "device", "keys"))
    measured = {point.identity for point in first.points}
    return same_conditions and measured.isdisjoint(point.identity for point in second.points)


def _promote_quiet_axes(points: Sequence[Point]) -> None:
    """An axis that one benchmark of an experiment names is an axis of the others too, at its default."""
    named = {(point.experiment, axis) for point in points for axis, _ in point.axes}
    for point in points:
        point.axes += tuple(pair for pair in point.quiet if (point.experiment, pair[0]) in named)
        point.quiet = tuple(pair for pair in point.quiet if pair not in point.axes)


def assign_layers(runs: Sequence[Run]) -> list[str]:
    """Runs of different benchmarks under the same conditions merge into one layer, and layers are compared.

    Returns each layer's label.
    """
    _promote_quiet_axes([point for run in runs for point in run.points])
    layers: list[list[Run]] = []
    for run in runs:
        fitting = (index for index, layer in enumerate(layers) if all(_can_merge(run, other) for other in layer))
        run.layer = next(fitting, len(layers))
        if run.layer == len(layers):
            layers.append([])
        layers[run.layer].append(run)
        for point in run.points:
            point.layer = run.layer
    labels = [" + ".join(run.label for run in layer) for layer in layers]
    return labels if len(set(labels)) == len(labels) else [f"{label} ({n})" for n, label in enumerate(labels, 1)]


def distinct(values: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(values))


def select(runs: Sequence[Run], structures: Sequence[str]) -> list[Point]:
    """The points of the named structures, or of all."""
    points = [point for run in runs for point in run.points]
    known = distinct(point.structure for point in points)
    if not points:
        reasons = (f"\n  {name}: {why}" for run in runs for name, why in (run.failed | run.skipped).items())
        raise ReportError(f"the results hold no measurement{''.join(reasons)}")
    if unknown := [name for name in structures if name not in known]:
        raise ReportError(f"the results have no structure {', '.join(unknown)}; they have {', '.join(known)}")
    return [point for point in points if not structures or point.structure in structures]
