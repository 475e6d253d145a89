"""results.csv: a row for each benchmark, a column for each axis, and the median of each counter."""

from collections.abc import Sequence
from pathlib import Path

import pandas

from .results import Point, distinct, number
from .units import main_metric


def as_text(cell: str) -> str:
    """A leading apostrophe keeps a spreadsheet from reading text as a formula, a date or a time."""
    is_risky = number(cell) is None and cell[:1] in tuple("=+-@\t\r0123456789")
    return f"'{cell}" if is_risky else cell


def write_csv(points: Sequence[Point], layers: Sequence[str], file: Path) -> None:
    names, measures = [], []
    for point in points:
        metric = main_metric(point)
        samples = point.counters[metric.counter]
        run = {"run": layers[point.layer]} if len(layers) > 1 else {}
        names.append(run | {"name": point.name, "experiment": point.experiment, "structure": point.structure})
        measures.append(
            {"metric": metric.counter, "median": samples.median, "min": samples.low, "max": samples.high}
            | {"spread": samples.spread, "samples": len(samples.values)}
            | {counter: each.median for counter, each in point.counters.items()}
        )
    named, measured = pandas.DataFrame(names), pandas.DataFrame(measures)
    axes = pandas.DataFrame(
        {
            f"axis_{axis}" if axis in named or axis in measured else axis: [
                dict(point.axes + point.quiet).get(axis, "") for point in points
            ]
            for axis in distinct(axis for point in points for axis, _ in point.axes + point.quiet)
        }
    )
    texts = pandas.concat([named, axes], axis="columns").apply(lambda column: column.map(as_text))
    table = pandas.concat([texts, measured], axis="columns").rename(columns=as_text)
    table.to_csv(file, index=False, float_format="%.6g")
