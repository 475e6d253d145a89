"""report.html, and the rest of a report beside it."""

import base64
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2

from . import figures, findings, units
from .charts import Chart, charts_of
from .results import Point, Run, assign_layers, distinct, select
from .table import write_csv

# The context entries that head the page. The others are listed at its end.
FACTS = {
    "device": "Device",
    "backend": "Backend",
    "keys": "Keys",
    "distinct_keys": "Distinct keys",
    "dropped_repeats": "Repeated keys dropped",
    "empty_cells": "Empty cells passed over",
    "seed": "Seed",
    "date": "Date",
    "commit": "Commit",
    "command": "Command",
}
NOISY_SPREAD = 0.05


@dataclass
class Picture:
    """A chart as an image that needs no other file."""

    chart: Chart
    uri: str


def picture(chart: Chart, style: figures.Style, out: Path, changes: Sequence[findings.Change] = ()) -> Picture:
    """Also writes the chart's PDF to out/figures."""
    svg = figures.save(figures.draw(chart, style, changes), out / "figures" / chart.file_name)
    return Picture(chart, f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}")


def render(template: Path, file: Path, **values: Any) -> None:
    """Everything is escaped. A template may extend base.html.j2 and import parts.html.j2 from any folder."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([template.parent, Path(__file__).parent]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(units=units, findings=findings, FACTS=FACTS, NOISY_SPREAD=NOISY_SPREAD)
    environment.filters["main_counter"] = lambda point: units.main_metric(point).counter
    environment.filters["percent"] = lambda share, sign="": f"{share:{sign}.1%}".replace("-", "−")
    file.write_text(environment.get_template(template.name).render(values), encoding="utf-8")


def _spreads(points: Sequence[Point]) -> dict[str, float] | None:
    samples = (point.counters[units.main_metric(point).counter] for point in points)
    spreads = [each.spread for each in samples if len(each.values) > 1]
    if not spreads:
        return None
    noisy = sum(spread > NOISY_SPREAD for spread in spreads)
    return {"median": statistics.median(spreads), "worst": max(spreads), "noisy": noisy, "count": len(spreads)}


def write_report(runs: Sequence[Run], out: Path, x: str | None = None, structures: Sequence[str] = ()) -> list[str]:
    """Writes results.csv, report.html and figures/*.pdf, and returns the main findings as lines of text."""
    layers = assign_layers(runs)
    points = select(runs, structures)
    style = figures.Style.of((point.structure for run in runs for point in run.points), layers)
    changes = findings.changes(points)
    pictures = [picture(chart, style, out, changes) for chart in charts_of(points, x)]
    sweeps = charts_of(points)  # The findings do not depend on how the user chose to draw them.
    rebuild = [found for chart in sweeps for found in findings.rebuild_crossovers(chart)]
    gpu = [found for chart in sweeps for found in findings.gpu_crossovers(chart)]

    write_csv(points, layers, out / "results.csv")
    render(
        Path(__file__).with_name("report.html.j2"),
        out / "report.html",
        runs=runs,
        style=style,
        points=points,
        pictures=pictures,
        experiments=distinct(point.experiment for point in points),
        about={name: text for run in runs for name, text in run.notes("about").items()},
        rebuild=rebuild,
        gpu=gpu,
        changes=changes,
        spreads=_spreads(points),
    )

    real = [change for change in changes if change.is_real]
    lines = [f"{change.after.name}: {change.ratio:+.1%} {change.metric.title}, {change.verdict}" for change in real]
    return [*lines, f"{len(real)} of {len(changes)} differences exceed the noise"] if changes else []
