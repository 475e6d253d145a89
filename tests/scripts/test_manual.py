"""The manual shows only code that is compiled, and links only to what exists."""

import re

import pytest
from conftest import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def lines_of(text):
    return "".join(f"\n{line.strip()}" for line in text.splitlines() if line.strip()) + "\n"


def sources(*patterns):
    return [lines_of(file.read_text()) for pattern in patterns for file in ROOT.glob(pattern)]


COMPILED = sources("examples/**/*.cu", "examples/**/*.cuh", "tests/**/*.cu")


def is_cut_from(snippet, source):
    """Whether its lines stand in a row there, whatever their indentation. A line `// ...` stands for any others."""
    return re.search(".*".join(re.escape(part) for part in lines_of(snippet).split("\n// ...")), source, re.DOTALL)


def test_a_snippet_must_match_whole_lines_in_order():
    source = lines_of("a();\n\n  b();\n  c();\nd();")
    assert is_cut_from("a();\nb();", source) and is_cut_from("a();\n  // ...\nd();", source)
    assert not any(is_cut_from(wrong, source) for wrong in ("a();\nc();", "();", "b(", "d();\n// ...\na();"))


@each_page
def test_every_cpp_snippet_is_cut_from_a_source_that_the_tests_build(page):
    blocks = re.findall(r"^ *```(\S*)\n(.*?)^ *```$", page.read_text(), re.DOTALL | re.MULTILINE)
    assert {language for language, _ in blocks} <= {"", "cmake", "cpp", "sh"}
    for snippet in (text for language, text in blocks if language == "cpp"):
        assert any(is_cut_from(snippet, source) for source in COMPILED), snippet


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
