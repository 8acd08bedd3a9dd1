"""Format measurements as Markdown."""

import math
import os
import platform
import re
from importlib import metadata
from pathlib import Path

import scipy.linalg  # noqa: F401  Loads the BLAS of NumPy and of SciPy, for `blas` to find.
from threadpoolctl import threadpool_info

import ridgecore as rc

DOCS = Path(__file__).resolve().parent.parent / "docs"
MB = 10**6
COLUMNS = ("work", "ridgecore", "beside", "its time", "ratio", "target", "result")
PACKAGES = (
    "numpy scipy scikit-learn scikit-learn-intelex statsmodels polars polars-ds numba xarray dask"
)


def number(value):
    """Three significant digits, with no exponent for large values."""
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"


def seconds(value):
    if value < 1e-3:
        return f"{number(value * 1e6)} µs"
    return f"{number(value * 1e3)} ms" if value < 1 else f"{number(value)} s"


def megabytes(size):
    if math.isnan(size):
        return "not measured"
    return f"{size / MB:,.{0 if size >= 10 * MB else 1}f} MB"


def line(*cells):
    """A table row, in which True and False are the verdict on a target."""
    verdicts = {True: "met", False: "**missed**", None: ""}
    return "| " + " | ".join(verdicts.get(cell, cell) for cell in cells) + " |"


def header(*names):
    return line(*names) + "\n" + "|---" * len(names) + "|"


def processor():
    info = Path("/proc/cpuinfo")
    text = info.read_text() if info.exists() else ""
    model = re.search(r"model name\s*: (.*)", text)
    vectors = "AVX-512" if " avx512f" in text else "AVX2" if " avx2" in text else platform.machine()
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return f"{model[1] if model else platform.processor()} ({vectors}), {cores} cores"


def blas():
    """Each BLAS in use, with the kernels that it chose for this processor."""
    libraries = [each for each in threadpool_info() if each["user_api"] == "blas"]
    names = {
        f"{each['internal_api']} with {each.get('architecture')} kernels"
        f" on {each['num_threads']} threads"
        for each in libraries
    }
    return " and ".join(sorted(names)) or "the system's BLAS"


def machine():
    """The hardware and the versions, in one line."""
    versions = [f"Python {platform.python_version()}", f"ridgecore {rc.__version__}"]
    for name in PACKAGES.split():
        versions += [f"{name} {found.version}" for found in metadata.distributions(name=name)][:1]
    return f"{processor()}, {platform.system()}, {blas()}. {', '.join(versions)}."
