"""One data set gives one answer, whatever holds it and in whatever order."""

import subprocess
import sys
import tracemalloc
from typing import NamedTuple

import astropy.units as u
import dask.dataframe as dd
import exact
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from astropy.utils.masked import Masked
from checks import assert_close
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import ridgecore as rc
from ridgecore.sklearn import Ridge


class Table(NamedTuple):
    """Named columns, to be held in some order."""

    columns: dict[str, np.ndarray]
    dimension: str
    order: list[str]
    transposed: bool

    def reordered(self):
        return {name: self.columns[name] for name in self.order}

    def array(self):
        """A container without names has to keep the order."""
        return np.column_stack(list(self.columns.values()))

    def named_array(self):
        values = np.column_stack(list(self.reordered().values()))
        array = xr.DataArray(values, {self.dimension: self.order}, ("row", self.dimension))
        return array.T if self.transposed else array


def in_two_chunks(table):
    whole = pa.table(table.reordered())
    return pa.concat_tables([whole[:3], whole[3:]])


NAMED = {
    "pandas": lambda table: pd.DataFrame(table.reordered()),
    "nullable": lambda table: pd.DataFrame(table.reordered()).convert_dtypes(),
    "arrow_in_pandas": lambda table: in_two_chunks(table).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": lambda table: pl.DataFrame(table.reordered()),
    "arrow": in_two_chunks,
    "record_batch": lambda table: pa.record_batch(table.reordered()),
    "xarray": Table.named_array,
}
UNNAMED = {
    "array": Table.array,
    "fortran": lambda table: np.asfortranarray(table.array().astype(">f8")),
    "lists": lambda table: table.array().tolist(),
    "masked_rows": lambda table: list(np.ma.array(table.array())),
    "astropy": lambda table: Masked(table.array() * u.one),
}
LAZY = {
    "dask_frame": lambda table: dd.from_pandas(pd.DataFrame(table.reordered()), npartitions=2),
    "dask_in_xarray": lambda table: table.named_array().chunk(row=5),
}
IN_MEMORY = NAMED | UNNAMED


class Problem:
    """Three variables of different dtypes, two targets, and a weight and an alpha for each."""

    def __init__(self, draw):
        self.draw = draw
        rng = np.random.default_rng(draw(st.integers(0, 99)))
        rows = draw(st.sampled_from([8, 9, 300]))
        self.X = {
            "a": rng.normal(size=rows),
            "b": rng.integers(-50, 50, rows),
            "c": rng.normal(size=rows).astype("f4"),
        }
        self.Y = {name: rng.normal(size=rows) for name in "pq"}
        self.W = {name: rng.uniform(1, 9, rows) for name in "pq"}
        self.alphas = {"p": 0.5, "q": 20.0}

    def hold(self, container, columns, rows=slice(None), reorder=True):
        order = self.draw(st.permutations(list(columns))) if reorder else list(columns)
        dimension = "variable" if columns is self.X else "target"
        part = {name: values[rows] for name, values in columns.items()}
        return container(Table(part, dimension, order, reorder and self.draw(st.booleans())))

    def fitted(self, weighted=True):
        X = np.column_stack(list(self.X.values()))
        solutions = (
            exact.linear(X, y, self.alphas[name], sample_weight=self.W[name] if weighted else None)
            for name, y in self.Y.items()
        )
        return np.column_stack([solution.predict(X) for solution in solutions])


def quickly(test):
    seeded = settings(max_examples=10, deadline=None, derandomize=True, phases=[Phase.generate])
    return seeded(given(data=st.data())(test))


def other_than(data, name):
    """A container to predict from. Only names can undo an order that a fit took from names."""
    containers = UNNAMED if name in UNNAMED else NAMED
    return containers[data.draw(st.sampled_from(list(containers)))]


@pytest.mark.parametrize("name", IN_MEMORY | LAZY)
@quickly
def test_fits_and_their_predictions(name, data):
    problem, container = Problem(data.draw), (IN_MEMORY | LAZY)[name]
    alpha = [0.5, 20] if name in UNNAMED else pd.Series(problem.alphas)[::-1]
    fit = rc.fit_linear(
        problem.hold(container, problem.X),
        problem.hold(container, problem.Y, reorder=False),
        alpha,
        sample_weight=problem.hold(container, problem.W),
    )
    for source in (container, other_than(data, name)):
        predicted = fit.predict(problem.hold(source, problem.X))
        assert_close(np.asarray(predicted), problem.fitted())


@pytest.mark.parametrize("name", IN_MEMORY)
@quickly
def test_accumulators(name, data):
    problem, total = Problem(data.draw), rc.LinearAccumulator()
    for rows, container in ((slice(4), IN_MEMORY[name]), (slice(4, None), other_than(data, name))):
        total.update(
            problem.hold(container, problem.X, rows),
            problem.hold(container, problem.Y, rows, reorder=rows.start is not None),
            sample_weight=problem.hold(container, problem.W, rows),
        )
    predicted = total.solve([0.5, 20]).predict(problem.hold(other_than(data, name), problem.X))
    assert_close(predicted, problem.fitted())


@pytest.mark.parametrize("name", IN_MEMORY)
@quickly
def test_estimators(name, data):
    problem, container = Problem(data.draw), IN_MEMORY[name]
    X = problem.hold(container, problem.X)
    model = Ridge([0.5, 20]).fit(X, problem.hold(container, problem.Y, reorder=False))
    assert_close(model.predict(X), problem.fitted(weighted=False))
    reordered = problem.hold(container, problem.X)
    # scikit-learn's rule is that a frame keeps its order.
    recorded = list(getattr(model, "feature_names_in_", []))
    if not recorded or recorded == pl.DataFrame(reordered).columns:
        assert_close(model.predict(reordered), problem.fitted(weighted=False))
    else:
        with pytest.raises(ValueError, match="same order"):
            model.predict(reordered)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table, pa.record_batch])
def test_large_columns_are_read_in_place(frame):
    rng = np.random.default_rng(0)
    columns = {name: rng.integers(99, size=400_000).astype(name) for name in ("f8", "f4", "i8")}
    table = frame(columns | {"t": columns["i8"].astype("M8[us]")[::-1].copy()})
    rc.fit_linear(table[:99], columns["f8"][:99])
    tracemalloc.start()
    try:
        fit = rc.fit_linear(table, table["f4"])
        assert tracemalloc.get_traced_memory()[1] < columns["f4"].nbytes / 2
    finally:
        tracemalloc.stop()
    assert_close(fit.coef[1:4], [0, 1, 0])


@pytest.mark.parametrize("blocks", [1, 2])
def test_a_large_pandas_frame_of_one_dtype_is_read_in_place(blocks):
    X = np.random.default_rng(0).normal(size=(200_000, 4))
    parts = np.split(X, blocks, axis=1)
    table = pd.concat(map(pd.DataFrame, parts), axis=1, ignore_index=True)
    rc.fit_linear(table[:99], X[:99, 1])
    tracemalloc.start()
    try:
        fit = rc.fit_linear(table, X[:, 1])
        assert tracemalloc.get_traced_memory()[1] < X.nbytes / 8
    finally:
        tracemalloc.stop()
    assert_close(fit.coef, [0, 0, 1, 0, 0])


def test_narwhals_is_imported_with_the_first_frame():
    script = """
import sys, pandas, ridgecore
series = pandas.Series([1.0, 2.0, 4.0])
ridgecore.fit_polynomial(series, series, 1).predict(series)
print("narwhals" in sys.modules)
ridgecore.fit_linear(series.to_frame(), series)
print("narwhals" in sys.modules)
"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed.split() == ["False", "True"]
