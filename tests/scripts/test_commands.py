import json
import os
import signal
import subprocess
import sys

import pytest
from conftest import ROOT, rows, shell, sweep

from slabkit_tools import install
from slabkit_tools.experiments import MAP_FOLDERS, Parts, parts_needed
from slabkit_tools.gpu import find_gpu
from slabkit_tools.workspace import UserError

RUN, PLOT = ROOT / "experiments/run", ROOT / "experiments/plot"


@pytest.fixture
def harness(tmp_path, saved):
    """A stand-in that writes the given results and then runs `ending`."""

    def make(benchmarks, ending="exit 0"):
        file = tmp_path / "harness"
        copy = f'for word; do case $word in --benchmark_out=*) cp "{saved(benchmarks)}" "${{word#*=}}";; esac; done'
        file.write_text(f'#!/bin/sh\n{copy}\necho "$@"\n{ending}\n')
        file.chmod(0o755)
        return file

    return make


def contents(folder):
    return {str(file.relative_to(folder)): file.is_file() and file.read_bytes() for file in folder.rglob("*")}


def test_a_run_writes_its_report_and_a_later_one_replaces_only_that(harness, tmp_path):
    out = tmp_path / "my results"
    done = shell(RUN, "--harness", harness(rows("find/map", [1])), "--seed", "7", "--out", out)
    assert done.returncode == 0 and done.stdout.startswith("--seed 7 --benchmark_out"), done.stderr
    assert "--seed 7" in json.loads((out / "results.json").read_text())["context"]["command"]

    (out / "figures/mine.pdf").write_text("a figure of the user's")
    assert shell(RUN, "--harness", harness(rows("erase/map", [1])), "--out", out).returncode == 0
    assert set(contents(out)) == {
        *("results.json", "results.csv", "report.html"),
        *("figures", "figures/erase.pdf", "figures/mine.pdf"),
    }


@pytest.mark.parametrize("ending", ["exit 1", "kill -KILL $$"])
def test_a_failed_run_leaves_nothing_and_keeps_earlier_results(harness, tmp_path, ending):
    (tmp_path / "old").mkdir()
    (tmp_path / "old/results.json").write_text("earlier")
    failing = harness(rows("find/map", [1]), ending)
    before = contents(tmp_path)
    for out in (["--out", "old"], ["--out", "new/deep"], []):
        done = shell(RUN, "--harness", failing, *out, cwd=tmp_path)
        assert done.returncode == 1 and "no results were written" in done.stderr
    assert contents(tmp_path) == before


def test_an_interrupted_run_leaves_nothing(harness, tmp_path):
    command = [RUN, "--harness", harness(rows("find/map", [1]), "exec sleep 60"), "--out", tmp_path / "out"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as running:
        running.stdout.readline()
        running.send_signal(signal.SIGTERM)
    assert running.returncode == 130 and not (tmp_path / "out").exists()


def test_stress_gets_its_own_arguments(harness):
    assert shell(RUN, "stress", "--seconds", "3", "--harness", harness([])).stdout == "--seconds 3\n"


def test_plot_marks_the_differences_beyond_the_noise(saved, tmp_path):
    files = [saved(sweep("find/map", [10, rate]), name) for name, rate in [("before", 10), ("after", 15)]]
    done = shell(PLOT, *files, cwd=tmp_path)
    assert "find/map/log2_batch:8: +50.0% throughput, better" in done.stdout, done.stderr
    assert "1 of 2 differences exceed the noise" in (tmp_path / "plots/latest/report.html").read_text()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ([PLOT, "absent.json"], "absent.json: No such file"),
        ([PLOT, "run.json", "--structures", "mop"], "no structure mop; they have map"),
        ([PLOT, "run.json", "--out", "run.json"], "cannot write results to run.json"),
        ([RUN, "--keys", "absent.csv"], "absent.csv: no such file"),
    ],
)
def test_a_mistake_gets_a_message_and_writes_nothing(saved, tmp_path, command, message):
    saved(rows("find/map", [1]))
    done = shell(*command, cwd=tmp_path)
    assert done.returncode == 1 and message in done.stderr and "Traceback" not in done.stderr
    assert list(contents(tmp_path)) == ["run.json"]


@pytest.mark.parametrize(
    ("arguments", "parts"),
    [
        (["--seed", "3"], Parts(["u32"], [], MAP_FOLDERS)),
        (["targets", "--structures", "a,b"], Parts(["u32"], ["a", "b"], ())),
        (["--axis", "key=u64,WIDE", "find/a/key:f64/n:3"], Parts(["u32", "u64", "f64", "wide"], ["a"], ())),
        (["wide", "--structures", "a"], Parts(["u32", "u64", "wide"], ["a"], MAP_FOLDERS)),
        (["equal_keys/n:3"], Parts(["u32"], ["slab_multimap", "skip_list_multimap"], ())),
        (["find/a", "erase/n:3"], Parts(["u32"], [], ())),
        ([f"--keys={__file__}"], Parts(["u32", "u64", "f64"], [], MAP_FOLDERS)),
    ],
)
def test_only_the_parts_that_a_command_needs_are_built(arguments, parts):
    assert parts_needed(arguments) == parts


@pytest.mark.parametrize(("required", "status"), [("0", 77), ("1", 1)])
def test_with_no_gpu_a_gpu_test_is_skipped_unless_one_is_required(required, status):
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": "", "SLABKIT_REQUIRE_GPU": required}
    assert shell(ROOT / "scripts/launch-test", "gpu", "/bin/true", env=environment).returncode == status


@pytest.mark.parametrize(
    ("driver", "major", "architecture", "problem"),
    [(13000, 9, 90, ""), (13000, 7, 0, "the GPU is sm_70"), (12080, 9, 0, "the driver is for CUDA 12")],
)
def test_a_gpu_is_used_only_if_cuda_13_supports_it(tmp_path, driver, major, architecture, problem):
    source = f"""extern "C" {{
      int cuInit(int) {{ return 0; }}
      int cuDriverGetVersion(int* out) {{ *out = {driver}; return 0; }}
      int cuDeviceGet(int*, int) {{ return 0; }}
      int cuDeviceGetAttribute(int* out, int which, int) {{ *out = which == 75 ? {major} : 0; return 0; }}
    }}"""
    shell(install.compiler(), "-xc++", "-shared", "-fPIC", "-", "-o", tmp_path / "driver.so", input=source)
    gpu = find_gpu(str(tmp_path / "driver.so"))
    assert gpu.architecture == architecture and gpu.problem.startswith(problem)


def test_without_root_the_one_command_is_printed(monkeypatch, tmp_path):
    (tmp_path / "apt-get").touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CXX", sys.executable)
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    with pytest.raises(UserError, match=r"sudo sh -c 'apt-get update && apt-get install .* git'"):
        install.system_packages(install.GIT)


def fake_nvcc(folder, release):
    (folder / "nvcc").write_text(f"#!/bin/sh\necho 'Cuda compilation tools, release {release}'\n")
    (folder / "nvcc").chmod(0o755)
    return folder / "nvcc"


@pytest.mark.parametrize(("release", "is_taken"), [("13.3", False), ("13.4", True), ("14.0", True)])
def test_the_systems_nvcc_is_taken_only_if_it_takes_gcc_16(monkeypatch, tmp_path, release, is_taken):
    nvcc = fake_nvcc(tmp_path, release)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDACXX", raising=False)
    monkeypatch.delenv("CCCL_ROOT", raising=False)
    monkeypatch.setattr(install, "_from_wheels", lambda requirements: tmp_path / "wheels")
    assert (install.cccl_root() == nvcc.parents[1]) == is_taken


def test_cudacxx_may_name_any_nvcc_of_cuda_13(monkeypatch, tmp_path):
    monkeypatch.setenv("CUDACXX", str(fake_nvcc(tmp_path, "13.0")))
    assert install.nvcc() == tmp_path / "nvcc"
    fake_nvcc(tmp_path, "12.9")
    with pytest.raises(UserError, match="not an nvcc of CUDA 13"):
        install.nvcc()


def test_with_everything_present_nothing_is_installed(monkeypatch):
    monkeypatch.setattr(install, "run", pytest.fail)
    install.system_packages(install.DOCTEST, *install.HARNESS_PACKAGES)
    install.build_tools()
    assert str(install.python_with("report", "test")) == sys.executable
