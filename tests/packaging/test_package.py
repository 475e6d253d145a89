"""Uses the CPack package as its users do, outside the checkout. CMakeLists.txt passes the compilers."""

import csv
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from slabkit_tools.workspace import CORES, ROOT

HERE = Path(__file__).parent
HAS_SIMULATOR = os.environ.get("SLABKIT_HAS_SIMULATOR") == "1"
IS_EXHAUSTIVE = os.environ.get("SLABKIT_EXHAUSTIVE") == "1"


def succeed(*command, **options):
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def build(project, folder, *settings):
    source = shutil.copytree(project, folder / "source")
    succeed("cmake", "-S", source, "-B", folder / "build", "-GNinja", *settings)
    succeed("cmake", "--build", folder / "build", "--parallel", CORES)
    return folder / "build"


def build_tutorial(prefix, folder, backends):
    few = [f"-DSLABKIT_BACKENDS={';'.join(backends)}", "-DSLABKIT_EXPERIMENT_KEYS=u32"]
    few += ["-DSLABKIT_EXPERIMENT_STRUCTURES=chain_map", "-DCMAKE_COMPILE_WARNING_AS_ERROR=ON"]
    return build(prefix / "share/slabkit/examples/tutorial", folder, f"-DCMAKE_PREFIX_PATH={prefix}", *few)


def measured(results):
    assert "data:image/svg+xml" in (results / "report.html").read_text() and list(results.glob("figures/*.pdf"))
    with (results / "results.csv").open() as file:
        return {(row["experiment"], row["structure"]) for row in csv.DictReader(file)}


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    succeed("cmake", "-S", ROOT, "-B", folder, "--preset", "package", "-GNinja")
    succeed("cpack", cwd=folder)
    (archive,) = folder.glob("*.tar.gz")
    installed = tmp_path_factory.mktemp("installed here")
    succeed("tar", "-xf", archive, "-C", installed, "--strip-components=1")
    return installed


@pytest.fixture(scope="module")
def repository(prefix, tmp_path_factory):
    if not shutil.which("git"):
        pytest.skip("there is no git")
    folder = shutil.copytree(prefix / "share/slabkit", tmp_path_factory.mktemp("git") / "slabkit", symlinks=True)
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgsign=false"]
    for command in (["init", "--initial-branch=main"], ["add", "."], ["commit", "--no-verify", "-m", "slabkit"]):
        succeed(*git, *command)
    return folder.as_uri()


@pytest.fixture
def environment(tmp_path, monkeypatch):
    """A user with an empty cache, and a Python that can draw reports."""
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    monkeypatch.delenv("SLABKIT_WORK_DIR", raising=False)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("language", ["CXX", "CUDA"])
@pytest.mark.parametrize("way", ["installed", "fetched"])
def test_a_project_links_slabkit_and_nothing_else(request, prefix, tmp_path, way, language):
    if language == "CUDA" and not os.environ.get("CUDACXX"):
        pytest.skip("the gpu backend is not built")
    where = (
        f"CMAKE_PREFIX_PATH={prefix}" if way == "installed" else f"REPOSITORY={request.getfixturevalue('repository')}"
    )
    folder = build(HERE / "consumer", tmp_path, f"-DLANGUAGE={language}", f"-D{where}")

    cache = (folder / "CMakeCache.txt").read_text()
    assert not [name for name in ("doctest", "benchmark", "Boost", "CLI11") if f"\n{name}_DIR" in cache]
    if language == "CXX":
        assert "CMAKE_CUDA_COMPILER:" not in cache
        succeed(folder / "consumer")


@pytest.mark.usefixtures("environment")
def test_the_installed_package_runs_the_headline_and_is_not_written_to(prefix, tmp_path, monkeypatch):
    unoptimised = tmp_path / "c++"  # Halves the build; nothing here reads the timings.
    unoptimised.write_text(f'#!/bin/sh\nexec "{os.environ.get("CXX", "g++")}" "$@" -O0\n')
    unoptimised.chmod(0o755)
    monkeypatch.setenv("CXX", str(unoptimised))
    before = set(prefix.rglob("*"))

    small = ["--structures=slab_map,sorted_vector", "--axis=log2_n=10", "--axis=log2_batch=6,8", "--repetitions=2"]
    succeed(prefix / "bin/slabkit-experiments", "--backend=cpu", *small)
    assert measured(tmp_path / "results/latest") >= {("insert", "sorted_vector"), ("mixed", "slab_map")}
    assert "slab_hash" in succeed(prefix / "bin/slabkit-reproduce", "--help")
    assert set(prefix.rglob("*")) == before


@pytest.mark.usefixtures("environment")
def test_the_tutorial_adds_a_structure_and_an_experiment_from_a_separate_project(prefix, tmp_path, monkeypatch):
    backends = ["cpu", "simulated"] if HAS_SIMULATOR else ["cpu"]
    folder = build_tutorial(prefix, tmp_path, backends)

    monkeypatch.setenv("SLABKIT_SCHEDULES", "200")
    tested = succeed("ctest", "--test-dir", folder, "--output-on-failure", "--parallel", CORES)
    expected = {f"test-chain_map-u32-{backend}" for backend in backends}
    expected |= {"test-racy_map-u32-simulated", "test-same_key-simulated"} if HAS_SIMULATOR else set()
    assert set(re.findall(r"(test-\S+) \.+ +Passed", tested)) == expected

    harness = [prefix / "bin/slabkit-experiments", "--harness", folder / "bin/experiments-cpu", "--repetitions=2"]
    experiments = ["load", "insert", "erase", "find", "mixed", "ascending", "ascending_ref", "memory", "toggle"]
    succeed(*harness, *experiments, "range", "--axis=log2_n=10", "--axis=log2_batch=6,8", "--out=out")
    assert measured(tmp_path / "out") == {(experiment, "chain_map") for experiment in experiments}
    assert all(list(tmp_path.glob(f"out/figures/{experiment}*.pdf")) for experiment in experiments)


@pytest.mark.skipif(not IS_EXHAUSTIVE, reason="nvcc takes minutes on it, so only --exhaustive builds it")
@pytest.mark.skipif(not os.environ.get("CUDACXX"), reason="the gpu backend is not built")
@pytest.mark.usefixtures("environment")
def test_the_tutorial_builds_unchanged_for_the_gpu_and_passes_there(prefix, tmp_path):
    folder = build_tutorial(prefix, tmp_path, ["gpu"])
    assert (folder / "bin/experiments-gpu").is_file()

    tested = succeed("ctest", "--test-dir", folder, "--output-on-failure")
    if re.search(r"test-chain_map-u32-gpu \.+\*+Skipped", tested):
        pytest.skip("it builds, and there is no GPU to run it on")
    assert re.search(r"test-chain_map-u32-gpu \.+ +Passed", tested)
