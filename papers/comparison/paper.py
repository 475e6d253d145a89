"""A paper's figures and claims, from its paper.json, set beside our results."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Any

from report.results import ReportError, load
from report.units import rounded

from .measures import NotMeasured, Results

Entry = Mapping[str, Any]

# What a measured quantity is multiplied by.
_SCALES = {"M/s": 1e-6, "ms": 1e3, "times": 1.0, "keys": 1.0, "": 1.0}


class Verdict(Enum):
    HOLDS = "holds"
    FAILS = "does not hold"
    NOT_TESTED = "workload only, claim not tested"
    NO_GPU = "no verdict without a GPU"
    NOT_MEASURED = "no verdict, since a side was not measured"


@dataclass
class Figure:
    text: str
    published: list[str]  # One for each of its table's sources.
    ours: str


@dataclass
class Table:
    title: str
    sources: list[str]
    figures: list[Figure]


@dataclass
class Claim:
    text: str
    source: str
    test: str
    ours: str
    verdict: Verdict

    @property
    def is_judged(self) -> bool:
        return self.verdict in (Verdict.HOLDS, Verdict.FAILS)


@dataclass
class Comparison:
    folder: Path
    data: Entry
    results: Results
    claims: list[Claim]
    tables: list[Table]

    @property
    def name(self) -> str:
        return self.folder.name


def bounds(test: Entry) -> tuple[float, float]:
    """What passes: the published value, widened by the factor `tolerance` on the sides that the relation limits."""
    if test["tolerance"] < 1:
        raise ValueError("a tolerance is a factor of at least 1")
    low, high = test["published"] / test["tolerance"], test["published"] * test["tolerance"]
    return {"at least": (low, math.inf), "at most": (-math.inf, high), "about": (low, high)}[test["relation"]]


def _text(value: float, unit: str) -> str:
    if unit == "keys" and value in (0, math.inf):
        return "ahead at every batch size" if value else "behind from the smallest batch"
    return f"{rounded(float(f'{value:.2g}') if unit == 'keys' else value)} {unit}".strip()


def _test_text(test: Entry) -> str:
    low, high = bounds(test)
    if test["relation"] == "about":
        return f"{rounded(low)} to {_text(high, test['unit'])}"
    return f"{test['relation']} {_text(low if math.isfinite(low) else high, test['unit'])}"


def _measured(results: Results, expression: Any, unit: str) -> float | None:
    """Only a GPU's figures are set beside a paper's."""
    scale = _SCALES[unit]
    try:
        return results.value(expression) * scale if results.is_from_gpu and expression is not None else None
    except NotMeasured:
        return None


def judge(claim: Entry, data: Entry, results: Results) -> Claim:
    source = data["sources"][claim["source"]]
    if lacking := [side for side in claim["sides"] if data["here"][side] is None]:
        return Claim(claim["text"], source, f"needs {' and '.join(lacking)}", "", Verdict.NOT_TESTED)
    test = claim["test"]
    low, high = bounds(test)
    ours = _measured(results, test["ours"], test["unit"])
    if ours is None:
        verdict = Verdict.NOT_MEASURED if results.is_from_gpu else Verdict.NO_GPU
        return Claim(claim["text"], source, _test_text(test), "", verdict)
    verdict = Verdict.HOLDS if low <= ours <= high else Verdict.FAILS
    return Claim(claim["text"], source, _test_text(test), _text(ours, test["unit"]), verdict)


def _table(table: Entry, data: Entry, results: Results) -> Table:
    figures = []
    for row in table["rows"]:
        ours = _measured(results, row["ours"], table["unit"])
        published = ["" if value is None else f"{value:,}" for value in row["published"]]
        if len(published) != len(table["sources"]):
            raise ValueError(f"'{row['text']}' needs one published figure, or null, for each source")
        figures.append(Figure(row["text"], published, "" if ours is None else rounded(ours)))
    title = f"{table['title']}, {table['unit']}".removesuffix(", ")
    return Table(title, [data["sources"][source] for source in table["sources"]], figures)


def compare(folder: Path, measured: Path) -> Comparison:
    """`folder` is the paper's own, and `measured` holds its results."""
    against_cpu = measured / f"{folder.name}.cpu.json"
    results = Results(load(measured / f"{folder.name}.json"))
    if results.is_from_gpu and against_cpu.exists():
        results.cpu = load(against_cpu)
    file = folder / "paper.json"
    try:
        data = json.loads(file.read_text(encoding="utf-8"))
        claims = [judge(claim, data, results) for claim in data["claims"]]
        return Comparison(folder, data, results, claims, [_table(table, data, results) for table in data["tables"]])
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise ReportError(f"{file}: {type(error).__name__}: {error}") from error
