"""Other Cython packages can build against the C API, and call it without the GIL."""

import importlib
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import exact
import numpy as np
import pytest
import samples
from checks import assert_close
from numpy.testing import assert_array_equal

import ridgecore as rc
from ridgecore import capi

ROOT = Path(__file__).resolve().parents[1]
EXAMPLE = ROOT / "examples" / "trends"
OK, RANK_DEFICIENT, EMPTY, HAS_NAN, INVALID, OUT_OF_RANGE = 0, 1, 2, 3, -1, -2
GUARD = 12345.0


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    """Run a build command on copies of the sources, and import the module that it makes."""
    pytest.importorskip("Cython")
    folder = tmp_path_factory.mktemp("consumers")
    shutil.copytree(EXAMPLE, folder / "project")
    shutil.copy(ROOT / "tests" / "probe.pyx", folder)
    # Cython looks for capi.pxd on the path, which an editable install is not on.
    environment = os.environ | {"PYTHONPATH": str(Path(rc.__file__).parents[1]), "CFLAGS": "-O0"}

    def run(name, *command):
        subprocess.run([sys.executable, "-m", *command], cwd=folder, env=environment, check=True)
        with pytest.MonkeyPatch.context() as patch:
            patch.syspath_prepend(folder)
            return importlib.import_module(name)

    return run


@pytest.fixture(scope="module")
def trends(build):
    options = "--no-build-isolation", "--no-deps", "--no-index", "--target=."
    return build("trends", "pip", "install", *options, "./project")


@pytest.fixture(scope="module")
def probe(build):
    return build("probe", "Cython.Build.Cythonize", "--inplace", "probe.pyx")


@pytest.fixture
def fit(probe):
    """A polynomial fit if there is a degree, else a linear one, in buffers with guarded ends."""

    def call(x, y, degree=None, alpha=0.0, weight=None):
        x, y = np.asarray(x, float), np.array(y, float)
        weight = None if weight is None else np.array(weight, float)
        coef = np.full(3 + (x.shape[1] if degree is None else max(degree, 0)), GUARD)
        rss = np.full(1, GUARD)
        rows = y.ctypes.data, 0 if weight is None else weight.ctypes.data, len(y)
        rest = alpha, coef[1:].ctypes.data, rss.ctypes.data
        if degree is None:
            steps = (stride // 8 for stride in x.strides)
            status = probe.fit_linear(x.ctypes.data, *steps, *rows, x.shape[1], *rest)
        else:
            status = probe.fit_polynomial(x.ctypes.data, *rows, degree, *rest)
        assert coef[0] == coef[-1] == GUARD
        return coef[1:-1], rss[0], status

    return call


def test_signatures_stay_as_consumers_compiled_them(probe):
    signatures = {name: repr(capsule).split('"')[1] for name, capsule in capi.__pyx_capi__.items()}
    assert signatures == {
        "fit_polynomial": "int (double const *, double const *, double const *, Py_ssize_t, int, "
        "double, double *, double *)",
        "fit_linear": "int (double const *, Py_ssize_t, Py_ssize_t, double const *, "
        "double const *, Py_ssize_t, Py_ssize_t, double, double *, double *)",
    }
    assert probe.STATUSES == {
        "OK": 0,
        "RANK_DEFICIENT": 1,
        "EMPTY": 2,
        "HAS_NAN": 3,
        "INVALID": -1,
        "OUT_OF_RANGE": -2,
        "OUT_OF_MEMORY": -3,
    }


@pytest.mark.parametrize("name", ["trends.pyx", "pyproject.toml"])
def test_the_manual_shows_the_example_that_is_built(name):
    page = (ROOT / "docs" / "backends.md").read_text(encoding="utf-8")
    assert (EXAMPLE / name).read_text(encoding="utf-8") in page


def test_threads_get_the_bits_of_a_single_caller(trends):
    x = samples.x("uniform", 500)
    blocks = np.random.default_rng(0).normal(size=(8, 300, 500))
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda Y: trends.fit_rows(x, Y, 5), blocks))
    for Y, (coef, status) in zip(blocks, results, strict=True):
        assert_array_equal(status, OK)
        assert_array_equal(coef, trends.fit_rows(x, Y, 5)[0])
        assert_close(coef, np.polynomial.polynomial.polyfit(x, Y.T, 5).T)


@pytest.mark.parametrize("n", [30, 700])
@pytest.mark.parametrize("alpha", [0.0, 0.5])
@pytest.mark.parametrize("weights", ["none", "some_zero"])
@pytest.mark.parametrize("kind", ["uniform", "unix_time", "outlier", "few_values"])
def test_polynomials_are_exact(fit, kind, weights, alpha, n):
    (x, y), weight = samples.curve(kind, n), samples.weights(weights, n)
    solution = exact.polynomial(x, y, 5, alpha, sample_weight=weight)
    coef, rss, status = fit(x, y, 5, alpha, weight)
    assert status == (OK if solution.determined else RANK_DEFICIENT)
    assert_close(coef, solution.coef, 1e-9)
    exact.assert_rss(rss, solution)


@pytest.mark.parametrize("shape", [(40, 1), (40, 4), (700, 4), (5, 9)])
@pytest.mark.parametrize("alpha", [0.0, 0.5])
@pytest.mark.parametrize("weights", ["none", "mild"])
def test_linear_fits_are_exact_in_any_layout(fit, weights, alpha, shape):
    (X, y), weight = samples.table(*shape), samples.weights(weights, shape[0])
    solution = exact.linear(X, y, alpha, sample_weight=weight)
    backwards, stepped = X[::-1, ::-1].copy()[::-1, ::-1], X.repeat(2, axis=1)[:, ::2]
    for view in (X, np.asfortranarray(X), backwards, stepped):
        coef, rss, status = fit(view, y, None, alpha, weight)
        assert status == (OK if solution.determined else RANK_DEFICIENT)
        assert_close(coef, solution.coef)
        exact.assert_rss(rss, solution)


def test_many_rows_give_the_bits_of_the_python_functions(fit):
    x, y = samples.curve("normal", 300_000)
    assert_array_equal(fit(x, y, 9)[0], rc.fit_polynomial(x, y, 9).coef)
    X, y = samples.table(100_000, 7)
    assert_array_equal(fit(X, y, None, 2.0)[0], rc.fit_linear(X, y, 2.0).coef)


@pytest.mark.parametrize("n", [10, 5000])
@pytest.mark.parametrize("degree", [2, None])
@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("x", np.nan, HAS_NAN),
        ("y", np.nan, HAS_NAN),
        ("x", np.inf, INVALID),
        ("y", -np.inf, INVALID),
        ("y", 1e200, OUT_OF_RANGE),
        ("weight", -1.0, INVALID),
        ("weight", np.nan, INVALID),
        ("weight", np.inf, INVALID),
    ],
)
def test_a_bad_value_gives_its_status_and_nan(fit, name, value, expected, degree, n):
    x, y = samples.curve(n=n) if degree else samples.table(n)
    data = {"x": x, "y": y, "weight": np.ones(n)}
    data[name][-3] = value
    coef, rss, status = fit(**data, degree=degree)
    assert status == expected
    assert np.isnan([*coef, rss]).all()


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (([], [], 2), EMPTY),
        ((np.empty((0, 3)), []), EMPTY),
        (([1, 2], [1, 2], 1, 0.0, [0, 0]), EMPTY),
        (([1, 2], [1, 2], 1, -1.0), INVALID),
        (([1, 2], [1, 2], 1, np.nan), INVALID),
        (([1, 2], [1, 2], 1, np.inf), INVALID),
        (([0, 1e-200, 2e-200], [1, 0, 1], 2), OUT_OF_RANGE),
    ],
)
def test_a_hopeless_call_gives_its_status_and_nan(fit, arguments, expected):
    coef, rss, status = fit(*arguments)
    assert status == expected
    assert np.isnan([*coef, rss]).all()


@pytest.mark.parametrize("arguments", [([1], [1], -1), ([1], [1], 101), (np.empty((1, 0)), [1])])
def test_coef_is_not_written_when_its_size_is_refused(fit, arguments):
    coef, rss, status = fit(*arguments)
    assert status == INVALID
    assert np.isnan(rss)
    assert_array_equal(coef, GUARD)


def test_missing_buffers_and_sizes_over_the_limits_are_refused(probe):
    values, out = np.ones(4), np.zeros(20_002)
    x, coef = values.ctypes.data, out.ctypes.data
    assert probe.fit_polynomial(x, x, 0, 4, 0, 0.0, coef, 0) == OK
    assert probe.fit_polynomial(0, x, 0, 4, 0, 0.0, coef, 0) == INVALID
    assert probe.fit_polynomial(x, 0, 0, 4, 0, 0.0, coef, 0) == INVALID
    assert probe.fit_polynomial(x, x, 0, 4, 0, 0.0, 0, 0) == INVALID
    assert probe.fit_polynomial(x, x, 0, -1, 0, 0.0, coef, 0) == INVALID
    assert probe.fit_polynomial(0, 0, 0, 0, 0, 0.0, coef, 0) == EMPTY
    assert probe.fit_linear(x, 0, 0, coef, 0, 20_001, 20_001, 1.0, coef, 0) == INVALID
