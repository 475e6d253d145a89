"""`python -m report OUT RESULTS... [--x AXIS] [--structures A,B]`, as experiments/run and experiments/plot call it."""

import argparse
import sys
from pathlib import Path

from .page import write_report
from .results import ReportError, load

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("out", type=Path)
parser.add_argument("results", nargs="+", type=Path)
parser.add_argument("--x")
parser.add_argument("--structures", type=lambda text: text.split(","), default=[])
options = parser.parse_args()

try:
    for line in write_report([load(path) for path in options.results], options.out, options.x, options.structures):
        print(line)
except ReportError as error:
    print(f"slabkit: {error}", file=sys.stderr)
    sys.exit(2)
