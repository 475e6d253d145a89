import json
import math

import pytest

from comparison.measures import NotMeasured, Results
from comparison.pages import write_pages
from comparison.paper import Verdict, compare
from report.results import ReportError, load

H100 = {"backend": "gpu", "device": "a card", "cuda": "13.0"}
RATIO = {"ratio": ["insert/fast/log2_batch:10", "insert/slow/log2_batch:10"]}
RATES = {
    "insert/fast/log2_batch:10": 30,
    "insert/fast/log2_batch:12": 40,
    "insert/fast/log2_batch:14": 60,
    "insert/slow/log2_batch:10": 10,
    "insert/slow/log2_batch:12": 20,
    "insert/slow/log2_batch:14": 120,
}


def save(file, rates, context):
    """Three repetitions of each, whose median is the given rate in M/s."""
    rows = [
        {"run_name": name, "time_unit": "ms", "real_time": 1 / sample, "items_per_second": sample * 1e6}
        for name, rate in rates.items()
        for sample in (rate * 0.99, rate, rate * 1.2)
    ]
    file.write_text(json.dumps({"context": context, "benchmarks": rows}))
    return file


@pytest.fixture
def paper(tmp_path):
    """A paper with one claim, whose test has the given fields."""

    def make(sides=("fast", "slow"), context=H100, **fields):
        test = {"ours": RATIO, "relation": "about", "published": 3, "unit": "times", "tolerance": 1.1} | fields
        rows = [{"text": "Fast", "published": [1234.5], "ours": "insert/fast/log2_batch:12"}]
        data = {
            "sources": {"abstract": "The abstract"},
            "here": {"fast": "ours", "slow": "ours too", "theirs": None},
            "claims": [{"text": "It is faster.", "source": "abstract", "sides": sides, "test": test}],
            "tables": [{"title": "Inserts", "unit": "M/s", "sources": ["abstract"], "rows": rows}],
        }
        (tmp_path / "mine").mkdir(exist_ok=True)
        (tmp_path / "mine/paper.json").write_text(json.dumps(data))
        save(tmp_path / "mine.json", RATES, context)
        return compare(tmp_path / "mine", tmp_path)

    return make


@pytest.fixture
def results(tmp_path):
    halved = {name: rate / 2 for name, rate in RATES.items()}
    return Results(load(save(tmp_path / "gpu.json", RATES, H100)), load(save(tmp_path / "cpu.json", halved, {})))


@pytest.mark.parametrize(
    ("relation", "published", "tolerance", "holds"),
    [
        ("at least", 3, 1, True),
        ("at least", 3.1, 1, False),
        ("at least", 3.7, 1.25, True),
        ("at least", 3.8, 1.25, False),
        ("at least", 0.1, 1, True),
        ("at most", 2.5, 1.25, True),
        ("at most", 2.3, 1.25, False),
        ("at most", 100, 1, True),
        ("about", 5.9, 2, True),
        ("about", 6.1, 2, False),
        ("about", 1.6, 2, True),
        ("about", 1.4, 2, False),
    ],
)
def test_a_measured_ratio_of_three_is_judged_by_the_relation_and_the_tolerance(
    paper, relation, published, tolerance, holds
):
    (claim,) = paper(relation=relation, published=published, tolerance=tolerance).claims
    assert claim.verdict == (Verdict.HOLDS if holds else Verdict.FAILS) and claim.ours == "3.00 times"


def test_a_claim_gets_no_verdict_without_both_sides_a_gpu_and_its_measurements(paper):
    assert paper(sides=["fast", "theirs"]).claims[0].verdict.value == "workload only, claim not tested"
    assert paper(ours="insert/absent").claims[0].verdict == Verdict.NOT_MEASURED
    assert paper(ours="cpu:insert/fast/log2_batch:10").claims[0].verdict == Verdict.NOT_MEASURED
    on_cpu = paper(context={"backend": "cpu"})
    assert on_cpu.claims[0].verdict == Verdict.NO_GPU and on_cpu.tables[0].figures[0].ours == ""


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("insert/fast/batch:4096", 40e6),
        ("insert/fast/log2_batch:12#seconds", 1e-3 / 40),
        ({"harmonic_mean": "insert/fast"}, 40e6),
        ({"min": "insert/slow/log2_batch:12,14"}, 20e6),
        ({"max": {"ratio": ["insert/fast", "insert/slow"]}}, 3),
        ({"min": {"ratio": ["insert/fast", "cpu:insert/fast"]}}, 2),
        ({"ratio": [80e6, "insert/fast/log2_batch:12"]}, 2),
        ({"crossover": ["insert/fast", "insert/slow"]}, 2**13),
        ({"crossover": ["insert/slow", "insert/fast"]}, 0),
        ({"crossover": ["insert/fast/log2_batch:10,12", "insert/slow"]}, math.inf),
    ],
)
def test_expressions_are_computed_from_medians(results, expression, expected):
    assert results.value(expression) == pytest.approx(expected)


@pytest.mark.parametrize(
    "expression",
    [{"max": "insert/fast/log2_batch:10,16"}, {"max": {"ratio": ["insert/fast", "insert/slow/log2_batch:10,12"]}}],
)
def test_part_of_a_sweep_does_not_pass_for_the_whole(results, expression):
    with pytest.raises(NotMeasured):
        results.value(expression)


@pytest.mark.parametrize(
    "fault", [{"relation": "near"}, {"tolerance": 0.25}, {"unit": "ns"}, {"ours": "insert/fast"}, {"ours": {"sum": 1}}]
)
def test_a_fault_in_the_data_is_an_error_that_names_the_file(paper, fault):
    with pytest.raises(ReportError, match=r"mine/paper\.json"):
        paper(**fault)


def test_a_page_gets_its_results_and_keeps_its_text(paper, tmp_path):
    measured = paper(published=9)
    page = tmp_path / "mine/README.md"
    page.write_text("Before.\n<!-- results -->\nStale.\n<!-- end of results -->\nAfter.\n")
    write_pages([measured])
    text = page.read_text()
    assert text.startswith("Before.\n") and text.endswith("\nAfter.\n") and "Stale" not in text
    assert "| 3.00 times | **does not hold** |" in text and "| Fast | 1,234.5 | 40.0 |" in text

    with pytest.raises(ReportError, match="GPU"):
        write_pages([paper(), paper(context={"backend": "cpu"})])
    assert page.read_text() == text
