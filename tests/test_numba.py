"""Fits inside numba: the core's answers, a status for bad data, prange and the cache."""

import os
import subprocess
import sys
from pathlib import Path

import exact
import numpy as np
import published
import pytest
import samples
from checks import assert_close
from numpy.testing import assert_array_equal

import ridgecore as rc

numba = pytest.importorskip("numba")

from ridgecore import numba as backend  # noqa: E402

CONSUMER = """
import numba
import numpy as np
from ridgecore import numba as backend

@numba.njit(parallel=True, cache=True)
def fit_rows(x, X, Y, coef):
    for i in numba.prange(len(Y)):
        # Temporaries, which must outlive the call that reads them by address.
        curve = backend.fit_polynomial(x.copy(), Y[i].copy(), 2)[0]
        plane = backend.fit_linear(X.copy(), Y[i].copy())[0]
        for k in range(3):  # Assigning slices takes seconds to compile.
            coef[i, 0, k], coef[i, 1, k] = curve[k], plane[k]

x, Y = np.linspace(-1, 1, 50), np.random.default_rng(0).normal(size=(2000, 50))
expected = np.polynomial.polynomial.polyfit(x, Y.T, 2).T[:, None]
coef = np.zeros((len(Y), 2, 3))
fit_rows(x, np.column_stack([x, x * x]), Y, coef)
assert np.abs(coef - expected).max() < 1e-12
print(len(fit_rows.stats.cache_hits) if hasattr(fit_rows, "stats") else "interpreted")
"""


@pytest.fixture
def run_consumer(tmp_path):
    """In a new process, which also keeps numba's threads away from the tests that fork."""
    script = tmp_path / "consumer.py"
    script.write_text(CONSUMER)
    environment = os.environ | {
        "PYTHONPATH": str(Path(rc.__file__).parents[1]),
        "NUMBA_CACHE_DIR": str(tmp_path),
        "NUMBA_NUM_THREADS": "3",
    }
    command = [sys.executable, script]
    return lambda **more: subprocess.check_output(command, env=environment | more, text=True)


def test_parallel_callers_are_cached_across_processes(run_consumer):
    assert [run_consumer(), run_consumer()] == ["0\n", "1\n"]


def test_callers_can_be_debugged_with_the_compiler_off(run_consumer):
    assert run_consumer(NUMBA_DISABLE_JIT="1") == "interpreted\n"


@pytest.mark.parametrize("alpha", [0.0, 0.5])
@pytest.mark.parametrize("n", [4, 100, 700])
@pytest.mark.parametrize("kind", ["uniform", "years", "table"])
def test_fits_are_exact(kind, n, alpha):
    if kind == "table":
        data = samples.table(n)
        solution, result = exact.linear(*data, alpha), backend.fit_linear(*data, alpha)
    else:
        data = *samples.curve(kind, n), 4
        solution, result = exact.polynomial(*data, alpha), backend.fit_polynomial(*data, alpha)
    coef, rss, status = result
    assert status == (backend.OK if solution.determined else backend.RANK_DEFICIENT)
    assert_close(coef, solution.coef, 1e-9)
    exact.assert_rss(rss, solution)


@pytest.mark.parametrize("dtype", ["f4", "?", "i1", "i8", "u2", "u8"])
def test_other_dtypes_and_views_give_the_fit_of_their_values(dtype):
    X = np.random.default_rng(0).integers(0, 6, (120, 8)).astype(dtype)
    X.flags.writeable = False
    X, y = X[::-2, 1::2], X[:60, 0]
    expected = exact.linear(X.astype(float), y.astype(float)).coef
    assert_close(backend.fit_linear(X, y)[0], expected)


@pytest.mark.parametrize(
    ("x", "y", "degree", "alpha", "expected"),
    [
        ([0, 1, np.nan], [1, 2, 3], 1, 0.0, backend.HAS_NAN),
        ([0, 1, 2], [1, np.inf, 3], 1, 0.0, backend.INVALID),
        ([], [], 1, 0.0, backend.EMPTY),
        ([0, 1, 2], [1, 2], 1, 0.0, backend.INVALID),
        ([0, 1], [1, 2, 3], 1, 0.0, backend.INVALID),
        ([0, 1, 2], [1, 2, 3], 1, -1.0, backend.INVALID),
        ([0, 1, 2], [1, 2, 3], 1, np.nan, backend.INVALID),
        ([0, 1e-200, 2e-200], [1, 0, 1], 2, 0.0, backend.OUT_OF_RANGE),
    ],
)
def test_bad_data_give_a_status_and_nan(x, y, degree, alpha, expected):
    coef, rss, status = backend.fit_polynomial(
        np.array(x, float), np.array(y, float), degree, alpha
    )
    assert status == expected
    assert_array_equal([*coef, rss], np.full(degree + 2, np.nan))


@pytest.mark.parametrize("degree", [-1, 101, 2**62, 1.5, np.nan, np.inf])
def test_a_bad_degree_gives_a_status_and_no_coefficients(degree):
    coef, rss, status = backend.fit_polynomial(np.arange(3.0), np.arange(3.0), degree, 0.0)
    assert (len(coef), status) == (0, backend.INVALID)
    assert np.isnan(rss)


def test_a_table_without_columns_is_invalid():
    assert backend.fit_linear(np.empty((3, 0)), np.arange(3.0), 0.0)[2] == backend.INVALID


@pytest.mark.parametrize(
    ("X", "y", "name"),
    [(np.ones(3), np.ones(3), "X"), (np.ones((3, 2)), np.ones(3, complex), "y")],
)
def test_wrong_types_are_refused_by_name_when_compiling(X, y, name):
    with pytest.raises(numba.TypingError, match=f"{name} must be a real array"):
        backend.fit_linear(X, y)


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize("alpha", [0.0, 0.5])
@pytest.mark.parametrize("n", [5, 16, 31, 128])
@pytest.mark.parametrize("terms", [2, 3, 4])
def test_tiny_fits_of_any_layout_are_exact(terms, n, alpha):
    X, y = samples.table(n, terms - 1)
    x = np.round(1000 * X[:, 0])
    solution = exact.polynomial(x, y, terms - 1, alpha)
    for given in (x, np.repeat(x, 2)[::2]):
        coef, rss, _ = backend.fit_polynomial(given, y, terms - 1, alpha)
        np.testing.assert_allclose(coef, solution.coef, rtol=1e-11)
        exact.assert_rss(rss, solution)
    assert_close(backend.fit_linear(X, y, alpha)[0], exact.linear(X, y, alpha).coef, 1e-12)


@pytest.mark.parametrize("name", ["Norris", "Pontius"])
def test_tiny_fits_give_nists_digits(data, name):
    case = published.nist(data, name)
    coef, _, _ = backend.fit_polynomial(case.x, case.y, len(case.coef) - 1)
    np.testing.assert_allclose(coef, case.coef, rtol=1e-13)
