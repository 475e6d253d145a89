"""`python -m comparison FOLDER PAPER... [--pages]`, as papers/reproduce calls it. FOLDER holds the results."""

import argparse
import sys
from pathlib import Path

from report.results import ReportError

from .pages import write_pages, write_report
from .paper import compare

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path)
parser.add_argument("papers", nargs="+")
parser.add_argument("--pages", action="store_true")
options = parser.parse_args()

try:
    comparisons = [compare(Path(__file__).parents[1] / name, options.folder) for name in options.papers]
    write_report(comparisons, options.folder)
    if options.pages:
        write_pages(comparisons)
except ReportError as error:
    print(f"slabkit: {error}", file=sys.stderr)
    sys.exit(2)

for each in comparisons:
    for claim in each.claims:
        ours = f" (here {claim.ours})" if claim.is_judged else ""
        print(f"{each.name}: {claim.text}\n    {claim.verdict.value}{ours}")
