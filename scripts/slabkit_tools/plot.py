"""Redraws saved results. Runs of different benchmarks are merged, and runs of the same ones are compared."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from .publish import draw, staged


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="experiments/plot", description=__doc__)
    parser.add_argument("results", nargs="+", type=Path, metavar="RESULTS", help="a results.json, or its folder")
    parser.add_argument("--x", metavar="AXIS", help="the axis to plot along, wherever an experiment has it")
    parser.add_argument("--structures", metavar="A,B", help="only these")
    parser.add_argument("--out", type=Path, metavar="DIR", help="where to write (default: plots/DATE-TIME)")
    options = parser.parse_args(arguments)
    choices = [f"--{name}={value}" for name in ("x", "structures") if (value := getattr(options, name))]
    with staged(options.out, Path("plots")) as folder:
        draw([*choices, "--", folder, *options.results])
