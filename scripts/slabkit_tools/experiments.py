"""Installs what is missing, builds the harness, runs experiments, and writes results.json, results.csv, report.html
and figures/*.pdf. With no experiment named it runs the headline: the slab structures against the sorted-vector rebuild.

`experiments/run targets` runs the benchmarks that have speed targets, `experiments/run wide` the maps on other keys,
sizes and calls, and `experiments/run stress` the stress test. Google Benchmark's flags go to the harness.
"""

import argparse
import json
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from . import install
from .build import build, configure
from .gpu import Gpu, find_gpu, gpu_is_required
from .publish import draw, staged
from .workspace import UserError, commit, say

DEFAULT_KEY = "u32"
FILE_KEYS = ("u32", "u64", "f64")
KEYS = (*FILE_KEYS, "i32", "i64", "f32", "wide")
MAP_FOLDERS = ("harness", "keys", "maps")
WIDE_KEYS = ("u64", "wide")
WIDE_STRUCTURES = ("slab_map", "skip_list", "slab_multimap", "skip_list_multimap")


def add_common_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--backend", choices=("gpu", "cpu"), help="default: gpu, or cpu if there is no usable GPU")
    parser.add_argument("--harness", type=Path, metavar="PROGRAM", help="run this harness, and build nothing")


def choose_gpu(backend: str | None) -> Gpu | None:
    """The GPU to run on, or None for the cpu backend."""
    if backend == "cpu":
        return None
    gpu = find_gpu()
    if not gpu.problem:
        return gpu
    if backend == "gpu" or gpu_is_required():
        raise UserError(f"cannot use the gpu backend: {gpu.problem}")
    say(f"{gpu.problem}, so this runs on the cpu backend, at small sizes")
    return None


@dataclass(frozen=True)
class Parts:
    """What to compile into the harness. No structures means all, and so does no folders."""

    keys: Sequence[str] = (DEFAULT_KEY,)
    structures: Sequence[str] = ()
    folders: Sequence[str] = ()


def build_program(name: str, gpu: Gpu | None, parts: Parts) -> Path:
    """Builds `experiments`, `stress` or another program. What was compiled before is kept for next time."""
    backend = "gpu" if gpu else "cpu"
    settings = {
        "SLABKIT_BACKENDS": backend,
        "SLABKIT_EXPERIMENT_KEYS": ";".join(parts.keys),
        "SLABKIT_EXPERIMENT_STRUCTURES": ";".join(parts.structures),
        "SLABKIT_EXPERIMENT_FOLDERS": ";".join(parts.folders),
    }
    install.system_packages(*install.HARNESS_PACKAGES)
    with configure("release", gpu, settings) as folder:
        registered = (folder / "registered/names.txt").read_text().split()
        if parts.folders and (unknown := [each for each in parts.structures if each not in registered]):
            raise UserError(f"no map is registered as {', '.join(unknown)}; there are {', '.join(registered)}")
        build(folder, [f"{name}-{backend}"])
    return folder / "bin" / f"{name}-{backend}"


def parts_needed(arguments: Sequence[str]) -> Parts:
    """Reads the harness's arguments just far enough to build no more than they need."""
    parser = argparse.ArgumentParser(prog="experiments/run", usage=argparse.SUPPRESS, allow_abbrev=False)
    _add_harness_options(parser)
    options = parser.parse_known_intermixed_args(arguments)[0]
    if options.keys is not None and not os.path.exists(options.keys):
        raise UserError(f"{options.keys}: no such file")

    named = (re.findall(r"(?:^key=|/key:)([^/]*)", request.lower()) for request in options.axis + options.requests)
    keys = {key.strip() for lists in named for values in lists for key in values.split(",")}
    keys.update(FILE_KEYS if options.keys else [DEFAULT_KEY])
    is_headline = options.requests in ([], ["headline"]) and not options.list
    structures = [name for names in options.structures for name in names.split(",")]
    requested = [re.match(r"[^/]+/([^/:]+)(/|$)", request) for request in options.requests]
    if not structures and all(requested):
        structures = [match[1] for match in requested if match]
    if "wide" in options.requests and not options.keys:
        keys.update(WIDE_KEYS)
    if not structures and options.requests == ["wide"]:
        structures = list(WIDE_STRUCTURES)
    if not structures and options.requests and all(each.split("/")[0] == "equal_keys" for each in options.requests):
        structures = [name for name in WIDE_STRUCTURES if name.endswith("multimap")]
    only_maps = is_headline or options.requests == ["wide"]
    return Parts([key for key in KEYS if key in keys], structures, MAP_FOLDERS if only_maps else ())


def measure(harness: Path, arguments: Sequence[str], file: Path, command: str) -> None:
    """Runs the harness into `file`, and records the commit and the user's command there."""
    flags = [f"--benchmark_out={file}", "--benchmark_out_format=json"]
    if status := subprocess.run([harness.absolute(), *arguments, *flags], check=False).returncode:
        how = f"was killed by signal {-status}" if status < 0 else "failed"
        raise UserError(f"the run {how}, so no results were written")
    try:
        results = json.loads(file.read_text(errors="replace"))
    except (OSError, ValueError) as error:
        raise UserError(f"{harness} ran no benchmark, so no results were written") from error
    results["context"] |= {"commit": commit(), "command": command}
    file.write_text(json.dumps(results, indent=1) + "\n")


def _draw_or_rescue(results: Path) -> None:
    try:
        draw(["--", results.parent, results])
    except (UserError, KeyboardInterrupt):
        rescued = shutil.copy(results, tempfile.mkdtemp(prefix="slabkit-"))
        say(f"the measurements are complete, and experiments/plot can draw them from {rescued}")
        raise


def _add_harness_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("for the harness")
    group.add_argument("requests", nargs="*", metavar="EXPERIMENT", help="or a preset, or insert/slab_map/log2_n:20,22")
    group.add_argument("--list", action="store_true", help="show the experiments, structures, axes and presets")
    group.add_argument("--structures", action="append", default=[], metavar="A,B", help="only these")
    group.add_argument("--axis", action="append", default=[], metavar="NAME=V1,V2", help="sweep it; may be repeated")
    group.add_argument("--keys", metavar="FILE", help="SOSD binary, one number a line, or CSV")
    group.add_argument("--column", metavar="NAME", help="the CSV column that holds the keys")
    group.add_argument("--seed", metavar="N", help="seeds every random choice")
    group.add_argument("--repetitions", metavar="N", help="samples for each benchmark")


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="experiments/run", description=__doc__, allow_abbrev=False, add_help=False)
    parser.add_argument("--out", type=Path, metavar="DIR", help="where to write (default: results/DATE-TIME)")
    add_common_options(parser)
    options, rest = parser.parse_known_args(arguments)

    def program(name: str, parts: Parts) -> Path:
        found: Path = options.harness or build_program(name, choose_gpu(options.backend), parts)
        return found.absolute()

    if rest[:1] == ["stress"]:
        stress = str(program("stress", Parts()))
        os.execv(stress, [stress, *rest[1:]])
    if "-h" in rest or "--help" in rest:
        _add_harness_options(parser)
        parser.print_help()
        return
    if any(argument.startswith("--benchmark_out") for argument in rest):
        raise UserError("the results go to results.json; choose its folder with --out")
    parts = parts_needed(rest)
    if "--list" in rest:
        harness = str(program("experiments", parts))
        os.execv(harness, [harness, *rest])
    with staged(options.out) as folder:
        install.python_with("report")
        results = folder / "results.json"
        measure(program("experiments", parts), rest, results, shlex.join(["experiments/run", *arguments]))
        _draw_or_rescue(results)
