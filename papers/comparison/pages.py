"""report.html, and the results on each paper's own page."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from report.charts import charts_of
from report.figures import Style
from report.page import picture, render
from report.results import ReportError, assign_layers, select

from .paper import Comparison

_RESULTS = re.compile(r"(?<=<!-- results -->\n).*(?=<!-- end of results -->)", re.DOTALL)


def _section(paper: Comparison, out: Path) -> dict[str, Any]:
    runs = [run for run in (paper.results.main, paper.results.cpu) if run]
    for run in runs:
        run.label = run.context.get("backend", run.label)
    layers = assign_layers(runs)
    points = select(runs, ())
    style = Style.of((point.structure for point in points), layers)
    charts = [chart for chart in charts_of(points) if len(chart.points) > 1]
    for chart in charts:
        chart.file_name = f"{paper.name}-{chart.file_name}"
    pictures = [picture(chart, style, out) for chart in charts]
    return {"paper": paper, "runs": runs, "points": points, "style": style, "pictures": pictures}


def write_report(papers: Sequence[Comparison], out: Path) -> None:
    sections = [_section(paper, out) for paper in papers]
    render(Path(__file__).with_name("report.html.j2"), out / "report.html", sections=sections)


def _markdown_table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(cells)} |" for cells in (heading, *rows)]
    return "\n".join([lines[0], "|---" * len(heading) + "|", *lines[1:]])


def results_in_markdown(paper: Comparison) -> str:
    context = paper.results.main.context
    machine = f"{context['device']} with CUDA {context['cuda']}"
    if cpu := paper.results.cpu:
        machine += f", against {cpu.context['cpu_threads']} threads of {cpu.context['device']}"
    claims = [
        (claim.text, claim.test, claim.ours, f"**{claim.verdict.value}**" if claim.is_judged else claim.verdict.value)
        for claim in paper.claims
    ]
    tables = (
        _markdown_table(
            [table.title, *table.sources, "Here"], ([row.text, *row.published, row.ours] for row in table.figures)
        )
        for table in paper.tables
    )
    opening = f"From `papers/reproduce {paper.name}` on {machine}."
    return "\n\n".join([opening, _markdown_table(["Claim", "Test", "Here", "Verdict"], claims), *tables]) + "\n"


def _rewritten(paper: Comparison) -> tuple[Path, str]:
    page = paper.folder / "README.md"
    if not paper.results.is_from_gpu:
        raise ReportError(f"the pages give a GPU's results, and those of {paper.name} are not")
    text, count = _RESULTS.subn(lambda _: results_in_markdown(paper), page.read_text(encoding="utf-8"))
    if count != 1:
        raise ReportError(f"{page} lacks the lines <!-- results --> and <!-- end of results -->")
    return page, text


def write_pages(papers: Sequence[Comparison]) -> None:
    """All of them, or none."""
    for page, text in [_rewritten(paper) for paper in papers]:
        page.write_text(text, encoding="utf-8")
