"""The manual's examples run and print what it shows, and its links lead somewhere."""

import doctest
import importlib
import inspect
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import ridgecore as rc

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

FENCE = re.compile(r"^```.*?^```$", re.M | re.S)
EXAMPLE = re.compile(r"^```python\n(.*?)^```$(?:\s*^```output\n(.*?)^```$)?", re.M | re.S)


def read(path):
    return path.read_text(encoding="utf-8")


def prose(page):
    return FENCE.sub("", read(page))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def links(page):
    """Yield the file and the anchor of each relative link."""
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", re.sub(r"`[^`]*`", "", prose(page))):
        name, _, anchor = link.partition("#")
        yield (page.parent / name).resolve() if name else page, anchor


def each(paths):
    return pytest.mark.parametrize("path", list(paths), ids=lambda path: path.name)


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """A folder for the files that examples write, and no window for their plots."""
    monkeypatch.chdir(tmp_path)
    pytest.importorskip("matplotlib").use("Agg")
    yield
    importlib.import_module("matplotlib.pyplot").close("all")


@each(page for page in PAGES if "```python" in read(page))
def test_examples_run_and_print_what_the_page_shows(path, scratch, capsys):
    text, namespace = read(path), {"__name__": "__main__"}
    examples = list(EXAMPLE.finditer(text))
    assert len(examples) == text.count("```python"), "A block is indented or not closed."
    for example in examples:
        code, shown = example.groups()
        # The padding makes tracebacks give the page's own line numbers.
        padding = "\n" * text.count("\n", 0, example.start(1))
        exec(compile(padding + code, str(path), "exec"), namespace)
        printed = capsys.readouterr().out
        assert shown is None or printed.split() == shown.split()


@each(source for source in sorted(ROOT.glob("ridgecore/**/*.py")) if ">>>" in read(source))
def test_docstring_examples_give_what_they_show(path, scratch):
    name = ".".join(path.relative_to(ROOT).with_suffix("").parts)
    failed, attempted = doctest.testmod(importlib.import_module(name), verbose=False)
    assert attempted > 0
    assert failed == 0


@each([*PAGES, ROOT / "CHANGELOG.md"])
def test_relative_links_resolve(path):
    broken = [
        (target, anchor)
        for target, anchor in links(path)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_readme_lists_every_page():
    assert set(PAGES[1:]) <= {target for target, _ in links(PAGES[0])}


def test_the_reference_has_every_public_name_and_argument():
    names = set(rc.__all__) | {status.name for status in rc.Status}
    functions = [rc.fit_polynomial, rc.fit_linear, rc.fit_surface, rc.polyfit, rc.Penalty]
    functions += [rc.rolling_linear, rc.rolling_polynomial, rc.Window]
    for owner in (rc.Fit, rc.RollingFit, rc.Selection, rc.PolynomialAccumulator):
        members = {name for name in dir(owner) if not name.startswith("_")}
        names |= members
        functions += filter(inspect.isfunction, (getattr(owner, name) for name in members))
    for function in functions:
        names |= set(inspect.signature(function).parameters) - {"self"}
    code = " ".join(re.findall(r"`([^`]*)`", prose(ROOT / "docs/api.md")))
    assert names - set(re.findall(r"\w+", code)) == set()


def test_the_benchmarks_page_has_a_place_for_each_table():
    pytest.importorskip("matplotlib")
    pytest.importorskip("threadpoolctl")
    # Importing `bench` changes the environment, so it gets a process of its own.
    script = "from bench import page; print(*page.RACES, sep=',', end='')"
    tables = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True)
    places = re.findall(r"<!-- table: (.+) -->", read(ROOT / "docs/benchmarks.md"))
    assert places == ["Machine", "Picture", "Side by side", *tables.split(","), "Memory"]


def test_the_demo_finds_its_cubic_without_optional_packages():
    hidden = ["dask", "matplotlib", "numba", "pandas", "polars", "sklearn"]
    script = f"import sys; sys.modules.update(dict.fromkeys({hidden})); import bench.demo as d"
    command = [sys.executable, "-W", "error", "-c", script + "; d.main()"]
    printed = subprocess.check_output(command, cwd=ROOT, text=True)
    coef = re.findall(r"^(?:1|x|x\^\d) +(\S+)", printed, re.M)
    assert "n_samples 10000000" in printed
    np.testing.assert_allclose(np.array(coef, float), [1, -2, 0.5, 3], atol=2e-3)
