"""The ways in which a random problem can reach ridgecore. Each gives a single `Fit`."""

import pickle
import tempfile
import warnings
from pathlib import Path
from typing import NamedTuple

import dask
import dask.array as da
import exact_rank
import numpy as np
import pandas as pd
import polars as pl
from fuzz_problems import pick

import ridgecore as rc


class Rows(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    weight: np.ndarray | None
    folds: np.ndarray | None

    def map(self, function):
        return Rows(*(None if each is None else function(each) for each in self))

    def twice(self):
        return self.map(lambda values: np.repeat(values, 2, axis=0))


def _degree(problem):
    return () if problem.kind == "linear" else (problem.degree,)


def _options(problem):
    return {"penalty": rc.Penalty(**problem.penalty), "fit_intercept": problem.fit_intercept}


def _fit(problem, rows, **more):
    more.update(sample_weight=rows.weight, cv=problem.cv if rows.folds is None else rows.folds)
    fitter = getattr(rc, f"fit_{problem.kind}")
    return fitter(rows.x, rows.y, *_degree(problem), problem.alpha, **_options(problem), **more)


def _accumulate(problem, parts):
    total = getattr(rc, f"{problem.kind.title()}Accumulator")(*_degree(problem))
    for part in parts:
        total.update(part.x, part.y, sample_weight=part.weight)
    return total


def _solve(total, problem):
    return total.solve(problem.alpha, cv=problem.cv, **_options(problem))


def _cuts(rows, rng):
    return np.split(np.arange(len(rows.y)), np.sort(rng.integers(len(rows.y), size=5)))


def pieces(rows, rng):
    return [rows.map(lambda values, cut=cut: values[cut]) for cut in _cuts(rows, rng)]


def _stored(value, rng):
    if rng.random() < 0.5:
        return pickle.loads(pickle.dumps(value))
    with tempfile.TemporaryDirectory() as folder:
        value.save(Path(folder, "saved.npz"))
        return rc.load(Path(folder, "saved.npz"))


def single(problem, rows, rng):
    return _fit(problem, rows)


def layout(problem, rows, rng):
    x = np.asfortranarray(rows.twice().x)[::2]
    return _fit(problem, rows._replace(x=x, y=rows.y.astype(">f8")))


def shared(problem, rows, rng):
    batch = np.outer(rows.y, rng.choice([0.5, -1.0], pick(rng, [2, 16])))
    batch[:, 1] = rows.y
    return _fit(problem, rows._replace(y=np.asarray(batch, order=pick(rng, "CF"))))[1]


def gaps(problem, rows, rng):
    rows = rows.twice()
    rows.y[::2] = np.nan
    y = np.ma.masked_invalid(rows.y) if rng.random() < 0.5 else rows.y
    return _fit(problem, rows._replace(y=y), nan_policy="omit")


def groups(problem, rows, rng):
    return _fit(problem, rows.twice(), groups=np.tile([7, 3], len(rows.y))).group(7)


def chunks(problem, rows, rng):
    return _solve(_accumulate(problem, pieces(rows, rng)), problem)


def series(problem, rows, rng):
    """Each series of a batch has its own weights and, for a polynomial, its own x."""
    count, axis, order = pick(rng, [2, 17]), pick(rng, [0, 1]), pick(rng, "CF")

    def batch(values):
        others = [rng.permutation(values) for _ in range(count - 1)]
        return np.asarray(np.stack([*others, values], axis=1 - axis), order=order)

    own = rows.map(batch)._replace(folds=rows.folds)
    return _fit(problem, own if rows.x.ndim == 1 else own._replace(x=rows.x), axis=axis)[-1]


def lanes(problem, rows, rng):
    """One of many small groups, beside some that are easy, empty, constant or extreme."""
    count, n = int(rng.integers(8, 20)), len(rows.y)
    sizes = rng.integers(1, 2 * min(n, 100) + 2, count)
    place = rng.integers(count)
    sizes[place] = n
    labels = np.repeat(np.arange(count), sizes)
    is_ours = labels == place
    spread = rng.choice([1, 1, 1, 0, 1e-30, 1e30], count)[labels]
    x = (spread * rng.normal(size=(*rows.x.shape[1:], len(labels)))).T.astype(rows.x.dtype)
    y = np.where(labels == (place + 1) % count, np.nan, rng.normal(size=len(labels)))
    weight = None if rows.weight is None else np.ones(len(labels))
    for whole, ours in zip((x, y, weight), rows, strict=False):
        if whole is not None:
            whole[is_ours] = ours
    order = pick(rng, [np.arange, rng.permutation])(len(labels))
    batch = Rows(x, y, weight, None).map(lambda values: values[order])
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"\d+ of \d+ fits failed")
        fit = _fit(problem, batch, groups=labels[order], nan_policy="omit").group(place)
    if fit.status == rc.Status.UNFINISHED:
        raise np.linalg.LinAlgError("UNFINISHED")
    return fit


def frames(problem, rows, rng):
    def in_pandas(values):
        table = pd.Series(values) if values.ndim == 1 else pd.DataFrame(values)
        return table.astype(pick(rng, [values.dtype.name, values.dtype.name.title()]))

    def in_polars(values):
        table = pl.Series(values) if values.ndim == 1 else pl.from_numpy(values, orient="row")
        return pl.concat([table[:1], table[1:]], rechunk=False)

    return _fit(problem, rows.map(pick(rng, [in_pandas, in_polars])))


def dtypes(problem, rows, rng):
    """Each array comes in some other dtype that holds its values. That of x keeps its rounding."""

    def converted(values, codes=("g", ">f8", *"?bBhHiIqQef", ">f4", ">i4")):
        with np.errstate(all="ignore"):
            kinds = [values.astype(code) for code in codes]
        return pick(rng, [each for each in kinds if (each == values).all()])

    alike = ["g", *"?bBhHiIqQ", ">i4"] * (problem.dtype == "float64")
    x = converted(rows.x, [rows.x.dtype, rows.x.dtype.newbyteorder(), *alike])
    return _fit(problem, rows.map(converted)._replace(x=x))


class _Timed(NamedTuple):
    fit: rc.Fit
    origin: np.generic

    def predict(self, seconds):
        return self.fit.predict(self.origin + seconds.astype("m8[s]"))

    def __getattr__(self, name):
        return getattr(self.fit, name)


def times(problem, rows, rng):
    """For a polynomial in whole seconds."""
    origin = pick(rng, [np.datetime64, np.timedelta64])(0, pick(rng, ["s", "ms", "us", "ns"]))
    x = pick(rng, [np.asarray, pd.Series])(origin + rows.x.astype("m8[s]"))
    return _Timed(_fit(problem, rows._replace(x=x)), origin)


def lazy(problem, rows, rng):
    sizes = tuple(map(len, _cuts(rows, rng)))
    rows = rows.map(lambda values: da.from_array(values, (sizes, *values.shape[1:])))
    with dask.config.set(scheduler="synchronous"):
        return _fit(problem, rows)


def saved(problem, rows, rng):
    return _stored(_fit(problem, rows), rng)


def sums(problem, rows, rng):
    """Accumulators are added in a random tree, and one of them is stored on the way."""
    totals = [_accumulate(problem, [part]) for part in pieces(rows, rng)]
    while len(totals) > 2:
        totals.append(totals.pop(rng.integers(len(totals))) + totals.pop(0))
    return _solve(totals[0] + _stored(totals[1], rng), problem)


OTHER_INTERFACES = (series, frames, dtypes, times, lazy, saved, sums)
INTERFACES = {
    each.__name__: each
    for each in (single, layout, shared, gaps, groups, chunks) + OTHER_INTERFACES + (lanes,)
}


def rows_of(problem, rng):
    order = np.repeat(np.arange(len(problem.y)), problem.repeats)
    # A number of folds deals the rows out in their order.
    is_dealt = isinstance(problem.cv, int) or (problem.cv is None and problem.is_lasso_search)
    if rng.random() < 0.6 and not is_dealt:
        order = rng.permutation(order)
    folds = problem.cv if isinstance(problem.cv, np.ndarray) else None
    rows = Rows(problem.x.astype(problem.dtype), problem.y, problem.weight, folds)
    return rows.map(lambda values: values[order])


def fit_through_interface(problem, rng):
    return INTERFACES[problem.interface](problem, rows_of(problem, rng), rng)


def rounded(problem, rng):
    """The problem on values that fit a narrow dtype."""

    def narrow(values, dtype):
        if dtype == "float64":
            return _whole(values, pick(rng, [1, 127, 3e4, 2e9]))
        return (values / (np.abs(values).max() or 1)).astype(dtype).astype(float)

    of_x, of_y, of_weight = rng.choice(["float64", "float64", "float32", "float16"], 3).tolist()
    x, y = narrow(problem.x, of_x), narrow(problem.y, of_y)
    weight = None if problem.weight is None else narrow(problem.weight, of_weight)
    if x.ndim == 1:  # A run of neighbouring floats has no clear number of distinct values.
        x = exact_rank.join_twins(x, np.inf, float(np.finfo(of_x).eps))
    return problem._replace(x=x, y=y, weight=weight, dtype=of_x)


def _whole(values, most):
    return np.round(values / (np.abs(values).max() or 1) * most)


def through(problem, interface, rng):
    """The nearest problem that this interface can carry."""
    if interface == "dtypes":
        problem = rounded(problem, rng)
    elif interface == "times" and problem.kind == "polynomial":
        problem = problem._replace(x=_whole(problem.x, pick(rng, [1e3, 1.7e9])))
    elif interface == "times":
        interface = "frames"
    return problem._replace(interface=interface)
