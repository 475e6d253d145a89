import csv
import re

import pytest
from conftest import around, rows, sweep

from report import figures, findings
from report.charts import charts_of
from report.page import write_report
from report.results import ReportError, Samples, assign_layers, load, select
from report.table import as_text


def points_of(*files):
    runs = [load(file) for file in files]
    assign_layers(runs)
    return select(runs, ())


def test_repetitions_are_the_samples_and_aggregates_are_not(saved):
    (point,) = points_of(saved(rows("insert/map/log2_n:10/distribution:zipf:0.8", [1, 4, 2])))
    assert (point.experiment, point.structure) == ("insert", "map")
    assert point.axes == (("n", "1024"), ("distribution", "zipf:0.8"))
    assert point.counters["items_per_second"].values == [1e6, 4e6, 2e6]


def test_a_file_of_aggregates_alone_gives_its_medians(saved):
    row = {"run_name": "BM_copy/64", "time_unit": "ms"}
    file = saved([row | {"aggregate_name": name, "real_time": time} for name, time in [("mean", 9), ("median", 2)]])
    (point,) = points_of(file)
    assert (point.axes, point.counters["seconds"].values) == ((("argument1", "64"),), [0.002])


@pytest.mark.parametrize("text", ["", '{"benchmarks": [', "[]", "{}", '{"benchmarks": [{"name": "a"}]}', "\xff\0"])
def test_a_broken_file_is_named_in_the_error(tmp_path, text):
    (tmp_path / "broken.json").write_text(text)
    with pytest.raises(ReportError, match=r"broken\.json: not"):
        load(tmp_path / "broken.json")


def test_sizes_that_are_not_powers_of_two_share_the_line(saved):
    (chart,) = charts_of(points_of(saved(sweep("find/map", [1, 2]) + rows("find/map/batch:100", [3]))))
    assert [chart.size(point) for point in chart.lines["map", 0]] == [64, 100, 256]


def test_the_batch_runs_along_the_plot_unless_another_axis_is_chosen(saved):
    points = points_of(saved([row for n in range(16, 20) for row in sweep(f"find/map/log2_n:{n}", [1, 2, 3])]))
    assert [chart.x for chart in charts_of(points)] == ["batch"] * 4
    assert [chart.x for chart in charts_of(points, "log2_n")] == ["n"] * 3
    with pytest.raises(ReportError, match="no axis size; they have n, batch"):
        charts_of(points, "size")


def test_structures_with_one_size_each_get_bars(saved):
    (chart,) = charts_of(points_of(saved(rows("free/pool/threads:512", [9]) + rows("free/malloc/threads:8", [1]))))
    assert chart.x is None and len(chart.points) == 2


def test_every_point_is_in_a_chart_with_a_file_name_of_its_own(saved):
    lone = rows("a/map/key:u32", [1]) + rows("a/map/key:u64", [1]) + rows("b/map", [1])
    points = points_of(saved(lone + sweep("c/map/mix:9+1", [1, 2]) + sweep("c/map/mix:9*1", [1, 2])))
    charts = charts_of(points)
    assert [point for chart in charts for point in chart.points] == points
    assert len({chart.file_name for chart in charts}) == len(charts) == 4


@pytest.mark.parametrize(
    ("rebuild", "verdict"),
    [
        ([1, 5, 20, 40], "from about 510"),
        ([20, 5, 5, 20], "up to about 130 and from about 2,000 (≈2¹¹)"),
        ([1, 2, 3, 4], "at no size measured"),
        ([11, 12, 13, 14], "at every size measured"),
        ([10, 10, 13, 14], "at some sizes, and level at the rest"),
        ([9.99, 10.01, 9.99, 10.01], "level, within the noise"),
    ],
)
def test_the_rebuild_overtakes_where_the_lines_cross(saved, rebuild, verdict):
    (chart,) = charts_of(points_of(saved(sweep("insert/map", [10] * 4) + sweep("insert/sorted_vector", rebuild))))
    assert [found.verdict for found in findings.rebuild_crossovers(chart)] == [verdict]


def test_noisy_samples_that_are_far_apart_still_decide_the_lead(saved):
    noisy = rows("insert/map/log2_batch:6", [5, 10, 40]) + rows("insert/map/log2_batch:8", [5, 10, 40])
    (chart,) = charts_of(points_of(saved(noisy + sweep("insert/sorted_vector", [1, 100]))))
    assert [found.verdict for found in findings.rebuild_crossovers(chart)] == ["from about 130"]


def test_a_kernel_overtakes_the_cpu_where_its_time_is_the_shorter(saved):
    times = {"kernels": [8, 8], "cpu_loop": [4, 16]}
    benchmarks = [
        {"name": f"moments/{structure}/rows:{size}", "real_time": time, "time_unit": "us"}
        for structure in times
        for size, time in zip([10, 1000], times[structure], strict=True)
    ]
    (chart,) = charts_of(points_of(saved(benchmarks)))
    assert [found.verdict for found in findings.gpu_crossovers(chart)] == ["from about 100"]


@pytest.mark.parametrize(
    ("after", "expected"),
    [([119, 120, 121], True), ([100, 101, 102], False), ([102, 110, 140], False), ([200, 201], None)],
)
def test_a_difference_must_exceed_both_runs_noise(after, expected):
    assert findings.exceeds_noise(Samples([99, 100, 101]), Samples(after)) is expected


def test_runs_of_the_same_benchmarks_are_compared_and_others_merged(saved):
    before, after = saved(sweep("find/map", [10, 10]), "before"), saved(sweep("find/map", [10, 5]), "after")
    other = saved(sweep("find/list", [1, 1]), "other")
    assert assign_layers([load(before), load(after), load(other)]) == ["before + other", "after"]
    changes = findings.changes(points_of(before, after, other))
    assert [(change.ratio, change.verdict) for change in changes] == [(-0.5, "worse"), (0, "within the noise")]


def test_runs_on_different_cards_are_never_rivals(saved):
    first = saved(sweep("insert/map", [5, 5]), "first", device="A")
    (chart,) = charts_of(points_of(first, saved(sweep("insert/sorted_vector", [1, 9]), "second", device="B")))
    assert findings.rebuild_crossovers(chart) == []


def test_a_quiet_axis_is_matched_by_its_label(saved):
    default = saved(rows("find/map", around(1), label="key:u32"), "default")
    swept = saved([row for key in ("u32", "u64") for row in rows(f"find/map/key:{key}", around(2))], "swept")
    assert [change.after.name for change in findings.changes(points_of(default, swept))] == ["find/map/key:u32"]


def test_no_two_structures_look_alike():
    style = figures.Style.of(f"structure{i}" for i in range(40))
    assert len({(style.colour(name), style.marker(name)) for name in style.structures}) == len(style.structures)


def test_text_stays_text_in_a_spreadsheet():
    assert [as_text(cell) for cell in ["=1+1", "@a", "95-5", "+a"]] == ["'=1+1", "'@a", "'95-5", "'+a"]
    assert [as_text(cell) for cell in ["-1.5", "64", "zipf:0.8", ""]] == ["-1.5", "64", "zipf:0.8", ""]


def test_the_report_is_complete_escaped_and_self_contained(saved, tmp_path):
    benchmarks = sweep("insert/<i>$_$", [10, 10]) + sweep("insert/sorted_vector", [5, 20])
    benchmarks += rows("mixed/map/streams:8", around(7), overlap=6.5, label="streams:8/samples:3")
    benchmarks.append({"name": "erase/map", "error_occurred": True, "error_message": "a key was lost"})
    context = {"device": "<script>", "dropped_repeats": "4321", "skipped/range/hash": "it has no order"}
    write_report([load(saved(benchmarks, **context))], tmp_path)

    page = (tmp_path / "report.html").read_text()
    for text in ["&lt;script&gt;", "&lt;i&gt;", "4321", "it has no order", "a key was lost", "from about 130", "6.50"]:
        assert text in page
    assert "<script" not in page and "<i>" not in page
    assert re.findall(r'src="(\w+)', page) == ["data"] * 3
    pdfs = sorted(re.findall(r'href="(figures/[^"]*)"', page))
    assert pdfs == ["figures/insert.pdf", "figures/mixed-overlap.pdf", "figures/mixed.pdf"]
    assert all(b"/MediaBox [ 0 0 239.76 " in (tmp_path / pdf).read_bytes() for pdf in pdfs)

    table = list(csv.DictReader((tmp_path / "results.csv").open()))
    assert [row["batch"] for row in table] == ["64", "256", "64", "256", ""]
    assert (table[4]["streams"], table[4]["axis_samples"], float(table[4]["median"])) == ("8", "3", 7e6)
