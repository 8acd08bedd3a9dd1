"""One adapter for each rival at a single fit. Each yields a call for every setting worth trying.

Polynomial adapters answer with the fitted values of the first `PROBE` rows, and linear ones with
the coefficients, intercept first. Rivals are imported on use.
"""

from functools import cache, partial

import numpy as np
from numpy.polynomial import Polynomial

from .harness import contender

PROBE = 2000


def fitted(coef, x):
    return lambda: np.polynomial.polynomial.polyval(x[:PROBE], coef)


def coefficients(model):
    return np.append(model.intercept_, model.coef_)


@contender("numpy.polyfit")
def numpy_polyfit(x, y, degree):
    yield lambda: fitted(np.polyfit(x, y, degree)[::-1], x)


@contender("Polynomial.fit")
def numpy_polynomial(x, y, degree):
    yield lambda: partial(Polynomial.fit(x, y, degree), x[:PROBE])


@contender("PolynomialFeatures + Ridge")
def sklearn_polynomial(x, y, degree, alpha=0.0):
    from sklearn.linear_model import Ridge
    from sklearn.preprocessing import PolynomialFeatures

    X = x.reshape(len(x), -1)

    def call():
        # Fortran order is the quicker to fill, and the expanded terms are ours to overwrite.
        terms = PolynomialFeatures(degree, include_bias=False, order="F")
        model = Ridge(alpha, solver="cholesky", copy_X=False).fit(terms.fit_transform(X), y)
        return lambda: model.predict(terms.transform(X[:PROBE]))

    yield call


def polars_queries(terms, alpha=0.0, solvers=("cholesky", "qr")):
    """Regressions of the column y on `terms`, with no gate that gives up on hard ones."""
    import polars_ds

    options = {"add_bias": True, "l2_reg": alpha, "null_policy": "ignore", "singular_x_tol": 0.0}
    for solver in solvers:
        yield polars_ds.lin_reg(*terms, target="y", solver=solver, **options).alias("coef")


def polars_powers(degree):
    """x, x², ... as products of lower powers, which Polars computes once each."""
    import polars as pl

    powers = [pl.col("x")]
    for k in range(2, degree + 1):
        powers.append(powers[k // 2 - 1] * powers[k - k // 2 - 1])
    return [power.alias(f"x{k}") for k, power in enumerate(powers, 1)]


def polars_coefficients(frame, query):
    return np.roll(frame.lazy().select(query).collect().item().to_numpy(), 1)


@contender("polars-ds")
def polars_polynomial(x, y, degree):
    import polars as pl

    frame = pl.DataFrame({"x": x, "y": y})
    for query in polars_queries(polars_powers(degree)):
        yield lambda query=query: fitted(polars_coefficients(frame, query), x)


@cache
def compile_power_sums(degree):
    """Σxᵏ and Σxᵏy. The loop is written out, since numba vectorises only scalar accumulators."""
    import numba

    sums = [f"s{k}" for k in range(2 * degree + 1)]
    products = [f"b{k}" for k in range(degree + 1)]
    source = ["def power_sums(x, y):"]
    source += [f"    {name} = 0.0" for name in sums + products]
    source += ["    for i in prange(len(x)):", "        p0 = 1.0", "        s0 += p0"]
    source += [f"        p{k} = p{k - 1} * x[i]" for k in range(1, degree + 1)]
    source += [f"        s{k} += p{k // 2} * p{k - k // 2}" for k in range(1, len(sums))]
    source += [f"        b{k} += p{k} * y[i]" for k in range(degree + 1)]
    source += [f"    return ({', '.join(sums)},), ({', '.join(products)},)"]
    scope = {"prange": numba.prange}
    exec("\n".join(source), scope)
    return numba.njit("(f8[::1], f8[::1])", parallel=True, fastmath=True)(scope["power_sums"])


@contender("numba power sums")
def numba_power_sums(x, y, degree):
    power_sums = compile_power_sums(degree)
    exponents = np.add.outer(np.arange(degree + 1), np.arange(degree + 1))

    def call():
        sums, products = power_sums(x, y)
        return fitted(np.linalg.solve(np.array(sums)[exponents], products), x)

    yield call


@contender("scikit-learn Ridge")
def sklearn_ridge(X, y, alpha):
    from sklearn.linear_model import Ridge

    # Conjugate gradients can only win where a pass is much cheaper than XᵀX.
    for solver in ("cholesky", "sparse_cg") if X.shape[1] > 500 else ("cholesky",):
        yield in_place(Ridge(alpha, solver=solver, tol=1e-7, copy_X=False), X.copy("K"), y)


def in_place(model, scratch, y):
    """A fit that may centre its own copy of X, which costs the same again on every repeat."""
    return lambda: coefficients(model.fit(scratch, y))


@contender("daal4py")
def daal_ridge(X, y, alpha):
    import daal4py

    def call():
        ridge = daal4py.ridge_regression_training(
            ridgeParameters=np.array([[alpha]]), interceptFlag=True
        )
        return ridge.compute(X, y[:, None]).model.Beta[0].copy()

    yield call


@contender("polars-ds")
def polars_ridge(X, y, alpha):
    import polars as pl

    columns = {f"x{j}": np.ascontiguousarray(column) for j, column in enumerate(X.T)}
    frame = pl.DataFrame(columns | {"y": y})
    for query in polars_queries(columns, alpha, solvers=["cholesky"]):
        yield partial(polars_coefficients, frame, query)


@contender("numpy.linalg.lstsq")
def numpy_lstsq(X, y):
    terms = np.column_stack([np.ones(len(X)), X])
    yield lambda: np.linalg.lstsq(terms, y, rcond=None)[0]
