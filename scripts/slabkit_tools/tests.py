"""Installs what is missing, then builds and runs the tests. Options not listed here go to CTest, as in `-R queue`.

With no usable GPU the gpu tests are compiled and reported as skipped; SLABKIT_REQUIRE_GPU=1 makes that a failure.
"""

import argparse
import json
import os
from collections.abc import Sequence
from pathlib import Path

from . import install
from .build import build, configure
from .gpu import find_gpu, gpu_is_required
from .workspace import CORES, UserError, output, run, say

BACKENDS = ("gpu", "cpu", "simulated")


def _parse(arguments: Sequence[str]) -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(prog="tests/run", description=__doc__, allow_abbrev=False)
    parser.add_argument("--backend", action="append", choices=BACKENDS, help="build only this one; may be repeated")
    parser.add_argument("--sanitizer", choices=("tsan", "asan"), help="run a subset of the cpu tests under it")
    parser.add_argument("--exhaustive", action="store_true", help="every key type, and every header on every GPU")
    return parser.parse_known_args(arguments)


def _install_simulator() -> None:
    try:
        install.system_packages(install.BOOST_CONTEXT)
    except UserError as error:
        if os.environ.get("CI"):
            raise
        say(f"{error}\nWithout Boost.Context the simulator's tests are skipped.")


def _targets(folder: Path, selection: Sequence[str]) -> list[str]:
    """The targets that the selected tests need. Every test has a target of its own name."""
    listing = output(["ctest", "--test-dir", folder, "--show-only=json-v1", *selection])
    names = [test["name"] for test in json.loads(listing)["tests"]] if listing else []
    if not names:
        raise UserError(f"CTest selects no test with: {' '.join(selection)}")
    return names


def main(arguments: Sequence[str]) -> None:
    options, selection = _parse(arguments)
    backends = ["cpu"] if options.sanitizer else options.backend or BACKENDS
    gpu = find_gpu() if "gpu" in backends else None
    if gpu and gpu.problem:
        if gpu_is_required():
            raise UserError(f"SLABKIT_REQUIRE_GPU is set, and {gpu.problem}")
        say(f"{gpu.problem}, so the gpu tests are compiled and skipped; `--backend cpu` leaves them out")

    install.system_packages(install.DOCTEST, *install.HARNESS_PACKAGES)
    if "simulated" in backends:
        _install_simulator()
    settings = {
        "SLABKIT_BACKENDS": ";".join(backends),
        "SLABKIT_EXHAUSTIVE": str(options.exhaustive),
        "CMAKE_COMPILE_WARNING_AS_ERROR": str(bool(os.environ.get("CI"))),
        "Python3_EXECUTABLE": str(install.python_with("report", "test")),
    }
    if gpu and gpu.problem:
        settings["CMAKE_CUDA_FLAGS_RELEASE"] = "-O0 -Ofc=max"  # Code that will not run need not be optimised.
    if options.sanitizer:
        selection += ["-L", "^sanitize$"]
    with configure(options.sanitizer or "tests", gpu, settings) as folder:
        build(folder, _targets(folder, selection) if selection else ["all"])
        run(["ctest", "--test-dir", folder, "--output-on-failure", "--parallel", str(CORES), *selection])
