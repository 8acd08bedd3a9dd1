"""Every function, on inputs that nothing was tuned for, from ten rows up, beside its best peer."""

import math
import pickle
import time
import warnings
from functools import partial
from itertools import pairwise

import numpy as np

import ridgecore as rc

from .harness import PAUSE, Row, clock
from .report import number, seconds

BUDGET = 0.1  # Seconds of repeats in each cell.
SLOWEST_PEER = 0.3  # Once a peer takes this many seconds, it sits out the larger sizes.
SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")


def curve(n, x_dtype="f8", y_dtype="f8"):
    rng = np.random.default_rng(0)
    x = rng.random(n, "f4" if x_dtype == "f4" else "f8")
    y = rng.random(n, "f4" if y_dtype == "f4" else "f8")
    y += x
    x *= 1000
    return x.astype(x_dtype, copy=False), y.astype(y_dtype, copy=False)


def table(n, columns, style="normal", dtype="f8", order="C"):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, columns))
    if style == "one-hot":
        X[:, 2:] = rng.integers(columns - 2, size=(n, 1)) == np.arange(columns - 2)
    elif style == "collinear":
        X = X[:, :1] + 1e-4 * X
    elif style == "ones":
        X[:, 0] = 1
    y = X[:, :3].sum(axis=1) + rng.standard_normal(n)
    return np.asarray(30 * X if dtype[0] == "i" else X, dtype, order), y


def polynomial(degree, n, change=lambda x: x, dtypes=(), **options):
    x, y = curve(n, *dtypes)
    x = change(x)
    plain = x.astype(np.int64) if getattr(x, "dtype", np.dtype("f8")).kind == "M" else x
    theirs = y.astype(np.float32) if y.dtype == np.float16 else y  # NumPy refuses float16.
    return (
        lambda: rc.fit_polynomial(x, y, degree, **options).coef,
        lambda: np.polyfit(plain, theirs, degree),
    )


def polyfit(degree, n, columns=0, weighted=False, **options):
    x, y = curve(n)
    options["w"] = y + 1 if weighted else None
    y = np.outer(y, np.arange(1, columns + 1)) if columns else y
    return tuple(partial(each.polyfit, x, y, degree, **options) for each in (rc, np))


def masked(n):
    x, y = curve(n)
    y = np.ma.array(y, mask=np.arange(n) % 7 == 3)
    return lambda: rc.fit_polynomial(x, y, 2).coef, lambda: np.ma.polyfit(x, y, 2)


def series(library, n):
    x, y = map(__import__(library).Series, curve(n))
    return lambda: rc.fit_polynomial(x, y, 2).coef, lambda: np.polyfit(x, y, 2)


def linear_peers(X, y, alpha=0.0, weight=None):
    from sklearn.linear_model import Ridge

    yield partial(Ridge(alpha, solver="cholesky").fit, X, y, weight)
    if not alpha and weight is None:
        terms = np.column_stack([np.ones(len(y)), X])
        yield partial(np.linalg.lstsq, terms, y)


def linear(shape, n, alpha=0.0, weighted=False, targets=0, frame=None, **options):
    X, y = table(n, *shape)
    weight = np.abs(y) if weighted else None
    y = np.outer(y, np.arange(1, targets + 1)) if targets else y
    if frame:
        X = __import__(frame).DataFrame({f"c{j}": X[:, j].copy() for j in range(X.shape[1])})
    return (
        lambda: rc.fit_linear(X, y, alpha, sample_weight=weight, **options).coef,
        *linear_peers(X, y, alpha, weight),
    )


def surface(columns, degree, n):
    from sklearn.linear_model import Ridge
    from sklearn.preprocessing import PolynomialFeatures

    X, y = table(n, columns)
    X += 3
    terms = PolynomialFeatures(degree, include_bias=False)
    return (
        lambda: rc.fit_surface(X, y, degree, 1.0).coef,
        lambda: Ridge(1.0).fit(terms.fit_transform(X), y),
    )


def predict_polynomial(n):
    x, y = curve(n)
    fit = rc.fit_polynomial(x[:1000], y[:1000], 4)
    return partial(fit.predict, x), partial(np.polyval, fit.coef[::-1], x)


def predict_linear(n):
    from sklearn.linear_model import Ridge

    X, y = table(n, 11)
    fit, model = rc.fit_linear(X[:1000], y[:1000], 1.0), Ridge().fit(X[:1000], y[:1000])
    return partial(fit.predict, X), partial(model.predict, X)


def statistics(n):
    import statsmodels.api as sm

    X, y = table(n, 5)
    terms = sm.add_constant(X)

    def ours():
        fit = rc.fit_linear(X, y)
        return fit.conf_int(), fit.interval(X)

    def theirs():
        fit = sm.OLS(y, terms).fit()
        return fit.conf_int(), fit.get_prediction(terms).conf_int()

    return ours, theirs


def batch(length, dtype, count, mask=False):
    x = np.arange(length)
    y = (100 * np.random.default_rng(0).random((length, count))).astype(dtype)
    y = np.ma.array(y, mask=y < 5) if mask else y
    return lambda: rc.fit_polynomial(x, y, 1).coef, lambda: np.polyfit(x, np.asarray(y), 1)


def groups(label_type, n):
    import polars as pl
    import polars_ds as pds

    x, y = curve(n)
    labels = np.random.default_rng(1).integers(1 + n // 37, size=n) * 1_000_003
    frame = pl.DataFrame({"x": x, "y": y, "g": labels}).cast({"g": getattr(pl, label_type)})
    query = pds.lin_reg("x", target="y", add_bias=True)
    return (
        lambda: rc.fit_polynomial(frame["x"], frame["y"], 1, groups=frame["g"]).coef,
        lambda: frame.group_by("g").agg(query),
    )


def search(peer, n, **options):
    from sklearn import linear_model

    X, y = table(n, 13)
    model = getattr(linear_model, peer)()
    alpha = {"RidgeCV": rc.Grid([0.1, 1, 10]), "LassoCV": "auto"}.get(peer, 0.05 * n)
    model.set_params(**{} if "CV" in peer else {"alpha": 0.05})
    return lambda: rc.fit_linear(X, y, alpha, **options).coef, partial(model.fit, X, y)


def stream(n):
    X, y = table(n, 7)

    def ours():
        total = rc.LinearAccumulator().update(X[: n // 2], y[: n // 2])
        return pickle.loads(pickle.dumps(total.update(X[n // 2 :], y[n // 2 :]))).solve(1.0).coef

    return ours, *linear_peers(X, y, 1.0)


def best(call):
    shortest, deadline = clock(call)[0], time.perf_counter() + BUDGET
    while True:
        shortest = min(shortest, clock(call)[0])
        if time.perf_counter() > deadline:
            return shortest


def sweep(build, largest, bench):
    """The size at which we do worst beside a peer, and the worst rise in the cost of a row."""
    times, ratios, peers_wanted = [], [], not bench.skip_peers
    for power in range(1, largest + 1):
        ours, *peers = build(10**power)
        warnings.simplefilter("ignore")  # Importing statsmodels turns some on again.
        times.append(best(ours))
        if peers_wanted:
            theirs = min(map(best, peers))
            ratios.append((theirs / times[-1], power, theirs))
            peers_wanted = theirs < SLOWEST_PEER
            time.sleep(PAUSE / 2)
    if ratios:
        ratio, power, theirs = min(ratios)
        sizes = f"the best peer at 10{str(power).translate(SUPERSCRIPTS)}, our worst size"
        fast = f"{number(ratio)}× as fast"
        yield Row(seconds(times[power - 1]), sizes, seconds(theirs), fast, "≥ 1×", ratio >= 1)
    rise = max((later / earlier / 10 for earlier, later in pairwise(times)), default=math.nan)
    sizes = f"the size before, up to 10{str(largest).translate(SUPERSCRIPTS)}"
    yield Row(seconds(times[-1]), sizes, "", f"{number(rise)}× a row at worst", "< 2×", rise < 2)


# The name, how to build the calls for a size, and the largest power of ten.
CELLS = [
    ("degree 1", partial(polynomial, 1), 8),
    ("degree 5, float32", partial(polynomial, 5, dtypes=("f4", "f4")), 8),
    ("degree 2, int16 and float16", partial(polynomial, 2, dtypes=("i2", "f2")), 7),
    ("degree 2, big-endian", partial(polynomial, 2, dtypes=(">f8", ">f4")), 7),
    ("degree 4, reversed", partial(polynomial, 4, change=np.flip), 7),
    ("degree 2, dates", partial(polynomial, 2, change=lambda x: (1e14 * x).astype("M8[ns]")), 7),
    ("degree 2, lists", partial(polynomial, 2, change=np.ndarray.tolist), 6),
    ("degree 7, heavy tails", partial(polynomial, 7, change=lambda x: np.tan(x)), 7),
    ("degree 6, four values of x", partial(polynomial, 6, change=lambda x: x // 250), 7),
    ("degree 8, ridge", partial(polynomial, 8, alpha=0.5), 7),
    ("degree 5, years, ridge", partial(polynomial, 5, change=lambda x: 2e3 + x / 40, alpha=1), 7),
    ("degree 3, no intercept", partial(polynomial, 3, fit_intercept=False), 7),
    ("degree 40", partial(polynomial, 40), 7),
    ("masked", masked, 7),
    ("pandas series", partial(series, "pandas"), 7),
    ("Polars series", partial(series, "polars"), 7),
    ("`polyfit`, degree 1", partial(polyfit, 1), 8),
    ("`polyfit`, degree 13", partial(polyfit, 13), 7),
    ("`polyfit`, `w` and `cov`", partial(polyfit, 2, weighted=True, cov=True), 7),
    ("`polyfit`, `full`", partial(polyfit, 2, full=True), 7),
    ("`polyfit`, three columns", partial(polyfit, 2, columns=3), 7),
    ("2 columns", partial(linear, (2,)), 8),
    ("7 columns, int32, F order", partial(linear, (7, "normal", "i4", "F")), 7),
    ("7 columns, int16", partial(linear, (7, "normal", "i2")), 7),
    ("23 columns, float32, weights", partial(linear, (23, "normal", "f4"), weighted=True), 6),
    ("12 columns, one-hot, ridge", partial(linear, (12, "one-hot"), alpha=1.0), 7),
    ("60 columns, one-hot, ridge", partial(linear, (60, "one-hot"), alpha=1.0), 6),
    ("30 columns, collinear, ridge", partial(linear, (30, "collinear"), alpha=1.0), 6),
    ("9 columns with own ones", partial(linear, (9, "ones"), fit_intercept=False), 7),
    ("150 columns, ridge", partial(linear, (150,), alpha=1.0), 5),
    ("10 columns, 5 targets", partial(linear, (10,), alpha=1.0, targets=5), 6),
    ("pandas frame", partial(linear, (6,), alpha=1.0, frame="pandas"), 7),
    ("Polars frame", partial(linear, (6,), alpha=1.0, frame="polars"), 7),
    ("surface, 3 columns, degree 4", partial(surface, 3, 4), 6),
    ("`predict`, polynomial", predict_polynomial, 8),
    ("`predict`, 11 columns", predict_linear, 7),
    ("`conf_int` and `interval`", statistics, 6),
    ("series of 30 points, int16", partial(batch, 30, "i2"), 6),
    ("series of 200 points, masked float32", partial(batch, 200, "f4", mask=True), 5),
    ("groups, sparse integers", partial(groups, "Int64"), 7),
    ("groups, text", partial(groups, "String"), 6),
    ("leave-one-out", partial(search, "RidgeCV", cv="loo"), 6),
    ("lasso", partial(search, "Lasso", penalty="lasso"), 6),
    ('lasso, `"auto"`', partial(search, "LassoCV", penalty="lasso"), 6),
    ("accumulator", stream, 7),
]
CASES = {name: partial(sweep, build, largest) for name, build, largest in CELLS}
