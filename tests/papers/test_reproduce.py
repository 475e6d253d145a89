import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from comparison.paper import Verdict, compare
from slabkit_tools.reproduce import PAPERS, read_papers

HARNESS = Path(os.environ["SLABKIT_BIN"], "experiments-cpu")


def shell(*command):
    return subprocess.run([str(word) for word in command], capture_output=True, text=True, check=False)


def test_with_no_gpu_every_paper_runs_small_and_gets_no_verdict(tmp_path):
    done = shell(PAPERS / "reproduce", "--harness", HARNESS, "--out", tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    report = (tmp_path / "report.html").read_text()
    assert not re.search(r">(holds|does not hold)<", report) and "workload only, claim not tested" in report
    assert len(read_papers([])) >= 6
    for name in read_papers([]):
        paper = compare(PAPERS / name, tmp_path)
        assert f'id="{name}"' in report and paper.results.main.points and not paper.results.main.skipped
        assert {claim.verdict for claim in paper.claims} <= {Verdict.NO_GPU, Verdict.NOT_TESTED}


def plan(steps, file, backend):
    """Saves made-up results under the names that the harness would give them."""
    requests = [request.replace("/cuda_malloc/", "/malloc/") for step in steps for request in step["requests"]]
    listed = shell(HARNESS, *requests, "--benchmark_list_tests=true")
    assert listed.returncode == 0, listed.stderr
    counters = {"real_time": 1, "time_unit": "s", "items_per_second": 1, "bytes_per_pair": 1}
    counters |= {f"{kind}_seconds": 1 for kind in ("insert", "erase", "hit", "miss")}
    rows = [counters | {"name": name.replace("/malloc/", "/cuda_malloc/")} for name in listed.stdout.split()]
    file.write_text(json.dumps({"context": {"backend": backend}, "benchmarks": rows}))


@pytest.mark.parametrize("name", read_papers([]))
def test_the_full_run_measures_all_that_the_claims_and_tables_ask_for(name, tmp_path):
    data = read_papers([name])[name]
    plan(data["gpu"], tmp_path / f"{name}.json", "gpu")
    if "cpu" in data:
        plan(data["cpu"], tmp_path / f"{name}.cpu.json", "cpu")
    paper = compare(PAPERS / name, tmp_path)
    assert all(claim.is_judged or claim.verdict == Verdict.NOT_TESTED for claim in paper.claims)
    wanted = [row["ours"] is not None for table in data["tables"] for row in table["rows"]]
    assert [figure.ours != "" for table in paper.tables for figure in table.figures] == wanted


def test_an_unknown_paper_or_a_folder_without_results_is_refused(tmp_path):
    for arguments, message in ((["lsm"], "there are allocators"), (["--from", tmp_path], "holds no results")):
        done = shell(PAPERS / "reproduce", *arguments, "--out", tmp_path / "out")
        assert done.returncode == 1 and message in done.stderr and not (tmp_path / "out").exists()
