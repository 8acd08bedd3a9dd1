"""The cells of the corner sweep. Each builds our call and its peers' for a number of rows."""

import pickle
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

import ridgecore as rc


class Cell(NamedTuple):
    name: str
    build: Callable
    largest: int  # The power of ten.
    grows: str = ""  # What takes memory for each row, if anything may.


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


def surface(columns, degree, n, style="normal"):
    from sklearn.linear_model import Ridge
    from sklearn.preprocessing import PolynomialFeatures

    X, y = table(n, columns, style)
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
    if isinstance(options.get("cv"), int):
        model.set_params(cv=options["cv"])
    return lambda: rc.fit_linear(X, y, alpha, **options).coef, partial(model.fit, X, y)


def stream(n):
    X, y = table(n, 7)

    def ours():
        total = rc.LinearAccumulator().update(X[: n // 2], y[: n // 2])
        return pickle.loads(pickle.dumps(total.update(X[n // 2 :], y[n // 2 :]))).solve(1.0).coef

    return ours, *linear_peers(X, y, 1.0)


def weighted(n, gaps=False):
    x, y = curve(n)
    if not gaps:
        weight, root = y + 1, np.sqrt(y + 1)
        return (
            lambda: rc.fit_polynomial(x, y, 4, sample_weight=weight).coef,
            lambda: np.polyfit(x, y, 4, w=root),
        )
    y[::9] = np.nan

    def theirs():
        seen = ~np.isnan(y)
        return np.polyfit(x[seen], y[seen], 4)

    return lambda: rc.fit_polynomial(x, y, 4, nan_policy="omit").coef, theirs


def nullable(n):
    import pandas as pd

    X, y = table(n, 4)
    frame = pd.DataFrame(X, columns=list("abcd")).convert_dtypes()
    return lambda: rc.fit_linear(frame, y, 1.0).coef, *linear_peers(frame, y, 1.0)


def wide(n):
    X, y = table(30, 3 * n)
    return lambda: rc.fit_linear(X, y, 1.0).coef, *linear_peers(X, y, 1.0)


def degree_search(n):
    x, y = curve(n)
    grid = rc.Grid(range(7))
    return (
        lambda: rc.fit_polynomial(x, y, grid).coef,
        lambda: [np.polyfit(x, y, degree, full=True) for degree in range(7)],
    )


def polynomial_lasso(n):
    from sklearn.linear_model import Lasso

    x, y = curve(n)
    x /= 1000
    return (
        lambda: rc.fit_polynomial(x, y, 6, 1e-3 * n, penalty="lasso").coef,
        lambda: Lasso(1e-3, precompute=True).fit(np.vander(x, 7)[:, :-1], y),
    )


def own_x(count):
    x, y = (each.reshape(count, 17) for each in curve(17 * count))

    def theirs():
        terms = np.polynomial.polynomial.polyvander(x, 2)
        return np.linalg.solve(terms.mT @ terms, terms.mT @ y[:, :, None])

    return lambda: rc.fit_polynomial(x, y, 2, axis=1).coef, theirs


def image_stack(count):
    import xarray as xr

    y = np.random.default_rng(0).random((24, 5, count // 5), "f4")
    y[y < 0.02] = np.nan
    x = np.arange(24.0)
    stack = xr.DataArray(y, {"t": x}, ("t", "a", "b"))
    return (
        lambda: rc.fit_polynomial(x, y, 2, nan_policy="omit").coef,
        partial(stack.polyfit, "t", 2, skipna=True),
    )


def linear_groups(n):
    import pandas as pd
    import polars as pl
    import polars_ds as pds

    X, y = table(n, 3)
    labels = np.random.default_rng(1).integers(min(7, 1 + n // 20), size=n)
    ours, categories = pd.DataFrame(X, columns=list("abc")), pd.Series(labels, dtype="category")
    theirs = pl.DataFrame(dict(zip("abcyg", [*X.T.copy(), y, labels], strict=True)))
    query = pds.lin_reg(*"abc", target="y", add_bias=True, l2_reg=1.0)
    return (
        lambda: rc.fit_linear(ours, y, 1.0, groups=categories).coef,
        lambda: theirs.group_by("g").agg(query),
    )


def predict_surface(n):
    from sklearn.preprocessing import PolynomialFeatures

    X, y = table(n, 3, dtype="f4")
    fit, terms = rc.fit_surface(X[:1000], y[:1000], 3, 1.0), PolynomialFeatures(3).fit(X)
    coef = fit.coef
    return partial(fit.predict, X), lambda: terms.transform(X) @ coef


def predict_batch(count):
    x = np.arange(40.0)
    fits = rc.fit_polynomial(x, np.random.default_rng(0).random((40, count)), 3)
    coef = fits.coef.T
    return partial(fits.predict, x), partial(np.polynomial.polynomial.polyval, x, coef)


def predict_groups(n):
    x, y = curve(n)
    labels = np.arange(n) % (1 + n // 50)
    fits = rc.fit_polynomial(x, y, 2, groups=labels)
    known, coef = fits.groups, fits.coef.T
    return (
        partial(fits.predict, x, groups=labels),
        lambda: np.polynomial.polynomial.polyval(x, coef[:, known.searchsorted(labels)], False),
    )


def summary(n):
    import statsmodels.api as sm

    X, y = table(n, 5)
    terms = sm.add_constant(X)
    return lambda: rc.fit_linear(X, y).summary(), lambda: str(sm.OLS(y, terms).fit().summary())


def polynomial_stream(n):
    chunks = list(zip(*(np.split(each, 5) for each in curve(n)), strict=True))

    def ours():
        total = rc.PolynomialAccumulator(4)
        for x, y in chunks:
            total.update(x, y)
        return total.solve().coef

    return ours, lambda: np.polyfit(*map(np.concatenate, zip(*chunks, strict=True)), 4)


def estimator(name, n):
    from sklearn import linear_model

    import ridgecore.sklearn

    X, y = table(n, 9, dtype="f4")
    models = (getattr(each, name)(alpha=0.05) for each in (ridgecore.sklearn, linear_model))
    return tuple(partial(model.fit, X, y) for model in models)


def dask_arrays(n):
    import dask.array as da

    X, y = table(n, 5)
    X, y = (da.from_array(each, (n // 2, -1)[: each.ndim], name=False) for each in (X, y))
    return lambda: rc.fit_linear(X, y).coef, lambda: da.linalg.lstsq(X, y)[0].compute()


def from_numba(n):
    import numba

    from ridgecore import numba as backend

    x, y = curve(n, "i4", "f4")
    fit = numba.njit(lambda x, y: backend.fit_polynomial(x, y, 2, 0.0))
    return partial(fit, x, y), partial(np.polyfit, x, y, 2)


CELLS = [
    Cell("degree 1", partial(polynomial, 1), 8),
    Cell("degree 5, float32", partial(polynomial, 5, dtypes=("f4", "f4")), 8),
    Cell("degree 2, int16 and float16", partial(polynomial, 2, dtypes=("i2", "f2")), 7),
    Cell("degree 2, big-endian", partial(polynomial, 2, dtypes=(">f8", ">f4")), 7),
    Cell("degree 4, reversed", partial(polynomial, 4, change=np.flip), 7),
    Cell(
        "degree 2, dates", partial(polynomial, 2, change=lambda x: (1e14 * x).astype("M8[ns]")), 7
    ),
    Cell(
        "degree 2, lists", partial(polynomial, 2, change=np.ndarray.tolist), 6, "the copy of a list"
    ),
    Cell("degree 7, heavy tails", partial(polynomial, 7, change=lambda x: np.tan(x)), 7),
    Cell("degree 6, four values of x", partial(polynomial, 6, change=lambda x: x // 250), 7),
    Cell("degree 8, ridge", partial(polynomial, 8, alpha=0.5), 7),
    Cell(
        "degree 5, years, ridge", partial(polynomial, 5, change=lambda x: 2e3 + x / 40, alpha=1), 7
    ),
    Cell("degree 3, no intercept", partial(polynomial, 3, fit_intercept=False), 7),
    Cell("degree 40", partial(polynomial, 40), 7),
    Cell("masked", masked, 7),
    Cell("pandas series", partial(series, "pandas"), 7),
    Cell("Polars series", partial(series, "polars"), 7),
    Cell("`polyfit`, degree 1", partial(polyfit, 1), 8),
    Cell("`polyfit`, degree 13", partial(polyfit, 13), 7),
    Cell("`polyfit`, `w` and `cov`", partial(polyfit, 2, weighted=True, cov=True), 7),
    Cell("`polyfit`, `full`", partial(polyfit, 2, full=True), 7),
    Cell("`polyfit`, three columns", partial(polyfit, 2, columns=3), 7),
    Cell("2 columns", partial(linear, (2,)), 8),
    Cell("7 columns, int32, F order", partial(linear, (7, "normal", "i4", "F")), 7),
    Cell("7 columns, int16", partial(linear, (7, "normal", "i2")), 7),
    Cell("23 columns, float32, weights", partial(linear, (23, "normal", "f4"), weighted=True), 6),
    Cell("12 columns, one-hot, ridge", partial(linear, (12, "one-hot"), alpha=1.0), 7),
    Cell("60 columns, one-hot, ridge", partial(linear, (60, "one-hot"), alpha=1.0), 6),
    Cell("30 columns, collinear, ridge", partial(linear, (30, "collinear"), alpha=1.0), 6),
    Cell("9 columns with own ones", partial(linear, (9, "ones"), fit_intercept=False), 7),
    Cell("150 columns, ridge", partial(linear, (150,), alpha=1.0), 5),
    Cell("10 columns, 5 targets", partial(linear, (10,), alpha=1.0, targets=5), 6),
    Cell("pandas frame", partial(linear, (6,), alpha=1.0, frame="pandas"), 7),
    Cell("Polars frame", partial(linear, (6,), alpha=1.0, frame="polars"), 7),
    Cell("surface, 3 columns, degree 4", partial(surface, 3, 4), 6),
    Cell("`predict`, polynomial", predict_polynomial, 8, "results"),
    Cell("`predict`, 11 columns", predict_linear, 7, "results"),
    Cell("`conf_int` and `interval`", statistics, 6, "results"),
    Cell("series of 30 points, int16", partial(batch, 30, "i2"), 6, "results"),
    Cell(
        "series of 200 points, masked float32", partial(batch, 200, "f4", mask=True), 5, "results"
    ),
    Cell("groups, sparse integers", partial(groups, "Int64"), 7, "results and the index"),
    Cell("groups, text", partial(groups, "String"), 6, "results and the index"),
    Cell("leave-one-out", partial(search, "RidgeCV", cv="loo"), 6),
    Cell("lasso", partial(search, "Lasso", penalty="lasso"), 6),
    Cell('lasso, `"auto"`', partial(search, "LassoCV", penalty="lasso"), 6),
    Cell("accumulator", stream, 7),
    Cell("degree 4, weights", weighted, 7),
    Cell("degree 4, NaN omitted", partial(weighted, gaps=True), 7),
    Cell("400 columns, ridge", partial(linear, (400,), alpha=1.0), 5),
    Cell("30 rows of 3n columns, ridge", wide, 5, "R and the results"),
    Cell("nullable pandas frame", nullable, 6, "the copy of a nullable column"),
    Cell("surface, binary columns", partial(surface, 6, 2, style="one-hot"), 6),
    Cell("5-fold ridge", partial(search, "RidgeCV", cv=5), 6),
    Cell("elastic net", partial(search, "ElasticNet", penalty=rc.Penalty(0.5)), 6),
    Cell("lasso, degree 6", polynomial_lasso, 7),
    Cell("degrees 0 to 6", degree_search, 7),
    Cell("series of 17 points, own x", own_x, 5, "results"),
    Cell("image stack with NaN, float32", image_stack, 6, "results"),
    Cell("groups, categories of a frame", linear_groups, 7, "the index"),
    Cell("`predict`, surface, float32", predict_surface, 7, "results"),
    Cell("`predict`, series of 40 points", predict_batch, 5, "results"),
    Cell("`predict`, groups", predict_groups, 7, "results and the index"),
    Cell("`summary`", summary, 6),
    Cell("polynomial accumulator, 5 chunks", polynomial_stream, 7),
    Cell("`Ridge` estimator, float32", partial(estimator, "Ridge"), 7),
    Cell("`ElasticNet` estimator, float32", partial(estimator, "ElasticNet"), 7),
    Cell("Dask arrays", dask_arrays, 7),
    Cell("from numba, int32 and float32", from_numba, 8),
]
