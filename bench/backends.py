"""The interfaces for other packages: Cython, numba, scikit-learn, and the import.

Large is 10⁶ × 16, or 10⁷ points at degree 3 for `PolynomialRidge`.
"""

import importlib
import os
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import ridgecore as rc
from ridgecore import polynomial

from . import data, ours, peers
from .harness import Contender, Row, contender, faster, measure, timed, within
from .report import seconds

N = 10**6
ROWS = (10, 100, 10_000)
CALLS = 1000  # Fits in one compiled loop, so that entering it from Python does not count.
IMPORTS = 5
EXAMPLE = Path(__file__).resolve().parents[1] / "examples" / "trends"
ALPHA = 1e-2
ALPHAS = np.geomspace(1e-4, 1e-1, 20)
PARAMETERS = {
    "LinearRegression": {},
    "Ridge": {"alpha": ALPHA},
    "RidgeCV": {"alphas": 1e4 * ALPHAS},
    "Lasso": {"alpha": ALPHA},
    "LassoCV": {"alphas": ALPHAS, "cv": 5},
    "ElasticNet": {"alpha": ALPHA, "l1_ratio": 0.5},
    "ElasticNetCV": {"alphas": ALPHAS, "cv": 5, "l1_ratio": 0.5},
    "PolynomialRidge": {"alpha": ALPHA, "degree": 3},
}
IMPORT_SCRIPT = """
import time, scipy.linalg
start = time.perf_counter()
import ridgecore
print(time.perf_counter() - start)
"""


def build_example():
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        project = shutil.copytree(EXAMPLE, Path(folder, "project"))
        options = "--quiet", "--no-build-isolation", "--no-deps", "--no-index", "--target", folder
        # Cython looks for capi.pxd on the path, which an editable install is not on.
        environment = os.environ | {"PYTHONPATH": str(Path(rc.__file__).parents[1])}
        command = [sys.executable, "-m", "pip", "install", *options, project]
        subprocess.run(command, env=environment, check=True, capture_output=True)
        sys.path.append(folder)
        return importlib.import_module("trends")


@contender("ridgecore", scale=1 / CALLS)
def cython_loop(x, y, degree):
    trends, Y = build_example(), np.tile(y, (CALLS, 1))
    yield lambda: peers.fitted(trends.fit_rows(x, Y, degree)[0][-1], x)


@contender("ridgecore", scale=1 / CALLS)
def numba_loop(x, y, degree):
    import numba

    from ridgecore import numba as backend

    @numba.njit
    def loop(x, y, degree):
        total = np.zeros(degree + 1)
        for _ in range(CALLS):
            total += backend.fit_polynomial(x, y, degree)[0]
        return total / CALLS

    loop(x, y, degree)
    yield lambda: peers.fitted(loop(x, y, degree), x)


def from_compiled(loop, points, degree, factor, bench):
    x, y = data.curve(points)
    us = measure(loop(x, y, degree))
    yield faster(us, measure(peers.numpy_polyfit(x, y, degree), us.answer), factor)


def fitting(name, model, X, y):
    def call():
        model.fit(X, y)
        getattr(model, "coef_", None)  # A pipeline has none.
        return lambda: model.predict(X[: peers.PROBE])

    return Contender(name, [call])


def our_estimator(name, X, y):
    import ridgecore.sklearn

    return fitting("ridgecore", getattr(ridgecore.sklearn, name)(**PARAMETERS[name]), X, y)


def our_function(name, X, y):
    """The call of `ridgecore` that does the estimator's work."""
    n = len(y)
    if name == "PolynomialRidge":
        return ours.polynomial(X[:, 0], y, **PARAMETERS[name])
    search = {"alpha": rc.Grid(n * ALPHAS), "cv": np.arange(n) * 5 // n}
    options = {
        "LinearRegression": {},
        "Ridge": {"alpha": ALPHA},
        "RidgeCV": {"alpha": rc.Grid(PARAMETERS["RidgeCV"]["alphas"]), "cv": "loo"},
        "Lasso": {"alpha": n * ALPHA, "penalty": "lasso"},
        "LassoCV": search | {"penalty": "lasso"},
        "ElasticNet": {"alpha": n * ALPHA, "penalty": rc.Penalty(l1_ratio=0.5)},
        "ElasticNetCV": search | {"penalty": rc.Penalty(l1_ratio=0.5)},
    }[name]
    return Contender("ridgecore", [lambda: ours.fitted(rc.fit_linear(X, y, **options), X)])


def sklearn_estimator(name, X, y):
    from sklearn import linear_model

    if name == "PolynomialRidge":
        return peers.sklearn_polynomial(X, y, **PARAMETERS[name])
    settings = {"tol": 1e-8} if name.startswith(("Lasso", "ElasticNet")) else {}
    model = getattr(linear_model, name)(**PARAMETERS[name], **settings)
    return fitting(f"scikit-learn {name}", model, X, y)


def large(name, bench):
    X, y = data.table(10 * N, 1) if name == "PolynomialRidge" else data.table(N, 16)
    us = measure(our_estimator(name, X, y))
    function = measure(our_function(name, X, y), us.answer)
    yield within(us, function._replace(name="our function"), 1.2)


def small(name, rows, bench):
    X, y = data.table(rows, 1 if name == "PolynomialRidge" else 5)
    yield from bench.faster(measure(our_estimator(name, X, y)), 1, sklearn_estimator(name, X, y))


def other_polyfit(points, bench):
    x, y = data.curve(points)
    us = timed(partial(polynomial.polyfit, x, y, 3))
    theirs = partial(np.polynomial.polynomial.polyfit, x, y, 3)
    yield from bench.faster(us, 1, Contender("NumPy", [theirs]))


def import_time(bench):
    command = [sys.executable, "-c", IMPORT_SCRIPT]
    # An installed package has its bytecode, whatever this shell says about writing it.
    with tempfile.TemporaryDirectory() as cache:
        env = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": cache}
        best = min(float(subprocess.check_output(command, env=env)) for _ in range(IMPORTS))
    yield Row(seconds(best), target="< 30 ms", met=best < 0.03)


CASES = {
    "from Cython, 100 points, degree 3": partial(from_compiled, cython_loop, 100, 3, 8),
    "from numba, 100 points, degree 3": partial(from_compiled, numba_loop, 100, 3, 8),
    "from numba, a line through 16 points": partial(from_compiled, numba_loop, 16, 1, 100),
    **{f"`{name}`, large": partial(large, name) for name in PARAMETERS},
    **{f"`{name}`, {n:,} rows": partial(small, name, n) for n in ROWS for name in PARAMETERS},
    **{f"`polynomial.polyfit`, {n:,} points": partial(other_polyfit, n) for n in (10, N)},
    "`import ridgecore` after `scipy.linalg`": import_time,
}
