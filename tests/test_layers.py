"""The source keeps to the layers that docs/architecture.md lists."""

import posixpath
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PACKAGE = ROOT / "ridgecore"
SOURCES = {
    path.relative_to(PACKAGE).as_posix(): path.read_text(encoding="utf-8")
    for path in sorted(PACKAGE.rglob("*"))
    if path.suffix in (".py", ".pyx", ".pxd", ".pxi")
}

# Python's own parser cannot read Cython.
IMPORT = re.compile(r"^ *(?:from +([\w.]+) +)?c?import +(\([^)]*\)|.*)", re.M)
NEVER_RUN = re.compile(r'""".*?"""|#[^\n]*|^if TYPE_CHECKING:\n(?: [^\n]*\n|\n)*', re.M | re.S)


def imports(source, text):
    """The full dotted name of everything that a file imports or cimports."""
    found = set()
    for module, names in IMPORT.findall(NEVER_RUN.sub("", text)):
        parts = module.lstrip(".").split(".")
        if dots := len(module) - len(module.lstrip(".")):
            parts = ["ridgecore", *source.split("/")][:-dots] + parts
        for name in re.findall(r"([\w.*]+)(?: +as +\w+)?", names):
            found.add(".".join(filter(None, [*parts, name])))
    return found


def importers(pattern):
    return {
        source
        for source, text in SOURCES.items()
        if any(re.match(pattern, name) for name in imports(source, text))
    }


def module_of(source):
    return re.split(r"[./]", source)[0]


@pytest.fixture(scope="module")
def depth():
    """The layer of each module, counted from the top."""
    page = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    section = page.split("## Layers")[1].split("\n## ")[0]
    cells = re.findall(r"^\|[^|]+\| (`[^|]+)\|", section, re.M)
    return {name: row for row, cell in enumerate(cells) for name in re.findall(r"\w+", cell)}


def test_every_form_of_import_is_seen():
    text = (
        "import a.b as c, d\n"
        "if TYPE_CHECKING:\n    import unseen\n\n"
        "from ridgecore._linalg cimport (\n    e,  # Not (this).\n    f as g,\n)\n"
        'def h():\n    """\n    import unseen\n    """\n    from .. import i\n'
        "from .j cimport *\n"
    )
    ours = {f"ridgecore.{name}" for name in ("_linalg.e", "_linalg.f", "i", "_engine.j.*")}
    assert imports("_engine/k.pyx", text) == {"a.b", "d"} | ours


def test_every_module_has_a_layer(depth):
    assert set(map(module_of, SOURCES)) - set(depth) == set(), "Add it to docs/architecture.md."


def test_each_layer_imports_only_downward(depth):
    upward = [
        (source, name)
        for source, text in SOURCES.items()
        for name in imports(source, text)
        for package, module, *_ in [f"{name}.".split(".")]
        if package == "ridgecore"
        # A name that is no module comes from __init__.
        if depth.get(module, depth["__init__"]) < depth.get(module_of(source), 0)
    ]
    assert upward == []


def test_textual_includes_reach_only_downward(depth):
    included = [
        (module_of(source), module_of(posixpath.normpath(f"{source}/../{name}")))
        for source, text in SOURCES.items()
        for name in re.findall(r'^ *include +"(.*)"', text, re.M)
    ]
    assert included
    assert [pair for pair in included if depth[pair[1]] < depth[pair[0]]] == []


def test_one_file_knows_scipys_lapack():
    assert importers(r"scipy\.linalg") == {"_numerics/lapack.pyx"}


def test_instruction_sets_are_reached_only_through_dispatch():
    assert importers(r"ridgecore\._kernels\.dispatch")
    assert importers(r"ridgecore\._kernels\.(avx2|avx512|baseline)") == set()
