"""Installs what is missing, builds the harness, runs the papers' workloads, and writes report.html: each published
figure beside ours, and a verdict on each claim. With no GPU they run small, and there are no verdicts.
"""

import argparse
import json
import shlex
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from . import install
from .experiments import MAP_FOLDERS, Parts, add_common_options, build_program, choose_gpu, measure
from .publish import draw, staged
from .workspace import ROOT, UserError, commit, say

PAPERS = ROOT / "papers"
Paper = Mapping[str, Any]
Step = Mapping[str, Any]


def read_papers(names: Sequence[str]) -> dict[str, Paper]:
    """The named papers' data, or with no names every paper's."""
    files = {file.parent.name: file for file in sorted(PAPERS.glob("*/paper.json"))}
    if unknown := [name for name in names if name not in files]:
        raise UserError(f"there is no paper {', '.join(unknown)}; there are {', '.join(files)}")
    papers = {}
    for name in names or files:
        try:
            papers[name] = json.loads(files[name].read_text(encoding="utf-8"))
        except ValueError as error:
            raise UserError(f"{files[name]}: {error}") from error
    return papers


def parts_for(papers: Sequence[Paper]) -> Parts:
    def listed(kind: str) -> list[str]:
        return sorted({name for paper in papers for name in paper["build"].get(kind, [])})

    return Parts(structures=listed("structures"), folders=[*MAP_FOLDERS, "papers", *listed("folders")])


def steps_of(paper: Paper, on_gpu: bool) -> dict[str, list[Step]]:
    """The harness's runs, by the entry of paper.json that asks for them."""
    if not on_gpu:
        return {"small": [{"requests": paper["small"], "repetitions": 1}]}
    return {side: paper[side] for side in ("gpu", "cpu") if side in paper}


def _harnesses(options: argparse.Namespace, papers: Sequence[Paper]) -> dict[str, Path]:
    """The program for each entry of `steps_of`."""
    given: Path | None = options.harness
    gpu = choose_gpu(options.backend or ("cpu" if given and given.name.endswith("-cpu") else None))
    main = given or build_program("experiments", gpu, parts_for(papers))
    if gpu is None:
        return {"small": main}
    if not (against_cpu := [paper for paper in papers if "cpu" in paper]):
        return {"gpu": main}
    if given is None:
        return {"gpu": main, "cpu": build_program("experiments", None, parts_for(against_cpu))}
    if (beside := given.with_name("experiments-cpu")).exists():
        return {"gpu": main, "cpu": beside}
    say(f"there is no {beside}, so nothing is compared with the CPU")
    return {"gpu": main}


def _measure_all(harness: Path, steps: Sequence[Step], file: Path, command: str) -> None:
    """Each step has its own number of repetitions, and so is a run of its own. Their results are joined."""
    joined: dict[str, Any] = {"context": {}, "benchmarks": []}
    with tempfile.TemporaryDirectory() as scratch:
        for number, step in enumerate(steps):
            part = Path(scratch, f"{number}.json")
            measure(harness, [*step["requests"], f"--repetitions={step['repetitions']}"], part, command)
            results = json.loads(part.read_text())
            joined["context"] |= results["context"]
            joined["benchmarks"] += results["benchmarks"]
    file.write_text(json.dumps(joined, indent=1) + "\n")


def _results_file(folder: Path, name: str, side: str = "gpu") -> Path:
    return folder / (f"{name}.cpu.json" if side == "cpu" else f"{name}.json")


def _run(options: argparse.Namespace, papers: Mapping[str, Paper], out: Path, command: str) -> None:
    install.python_with("report")
    harnesses = _harnesses(options, list(papers.values()))
    for name, paper in papers.items():
        for side, steps in steps_of(paper, "gpu" in harnesses).items():
            if side in harnesses:
                say(f"running {name} ({side})")
                _measure_all(harnesses[side], steps, _results_file(out, name, side), command)


def _copy_saved(saved: Path, names: Sequence[str], out: Path) -> None:
    for name in names:
        shutil.copy(_results_file(saved, name), out)
        if (against_cpu := _results_file(saved, name, "cpu")).exists():
            shutil.copy(against_cpu, out)


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="papers/reproduce", description=__doc__, allow_abbrev=False)
    parser.add_argument("papers", nargs="*", metavar="PAPER", help=f"of {', '.join(read_papers([]))} (default: all)")
    parser.add_argument("--out", type=Path, metavar="DIR", help="where to write (default: results/DATE-TIME)")
    add_common_options(parser)
    parser.add_argument("--from", dest="saved", type=Path, metavar="DIR", help="judge saved results, and run nothing")
    parser.add_argument("--pages", action="store_true", help="also rewrite the results in papers/*/README.md")
    options = parser.parse_intermixed_args(arguments)
    if options.pages and commit().startswith("package"):
        raise UserError("--pages is for a checkout; an installed package is never written to")

    papers = read_papers([Path(name).name for name in options.papers])
    names = list(papers)
    if options.saved and not options.papers:
        names = [name for name in papers if _results_file(options.saved, name).exists()]
        if not names:
            raise UserError(f"{options.saved} holds no results of papers/reproduce")
    with staged(options.out) as out:
        if options.saved:
            _copy_saved(options.saved, names, out)
        else:
            _run(options, papers, out, shlex.join(["papers/reproduce", *arguments]))
        draw([*(["--pages"] if options.pages else []), "--", out, *names], "comparison", PAPERS)
