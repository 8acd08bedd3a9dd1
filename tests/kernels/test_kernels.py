"""Every instruction set, at the sizes where vectors, tiles, blocks and stripes end.

No test knows those sizes: they sweep all small ones and both sides of each power of two.
"""

import functools

import checks
import exact
import numpy as np
import pytest
import samples
from checks import assert_close
from numpy.testing import assert_array_equal

import ridgecore as rc
from ridgecore._kernels import dispatch

pytestmark = pytest.mark.usefixtures("instruction_set")

# Fits of up to 256 rows are refined, which could hide a kernel's mistake: sweep past them too.
SMALL = [*range(8, 72), *range(255, 322)]
EDGES = [2**k + step for k in range(9, 20) for step in (-1, 0, 1)] + [3 * 2**15 + 5, 700_001]
PERIOD = 61


def stepped(values):
    return np.repeat(values, 2, axis=-1)[..., ::2]


LAYOUTS = {
    "C": np.ascontiguousarray,
    "Fortran": np.asfortranarray,
    "float32": lambda values: values.astype(np.float32),
    "Fortran_float32": lambda values: values.astype(np.float32, order="F"),
    "stepped": stepped,
    "reversed": lambda values: np.flip(np.flip(values).copy()),
    "padded": lambda values: np.pad(values, 1, constant_values=np.nan)[
        (slice(1, -1),) * values.ndim
    ],
}
VECTOR_LAYOUTS = [name for name in LAYOUTS if "Fortran" not in name]


@functools.cache
def problem(kind, n, size, weighted=False, gaps=False):
    """Return x, y, weights and the exact solution for n rows that repeat with a prime period.

    `kind` is "linear" with `size` columns, "surface" of degree `size`, or a spread of x with
    degree `size`. Every value fits in float32, so that all layouts share one solution.
    """
    if kind == "linear":
        x, y = samples.table(PERIOD if size < 30 else 3 * PERIOD + 8, size)
        oracle = exact.linear
    elif kind == "surface":
        x, y = samples.table(PERIOD, 2)
        oracle = functools.partial(exact.surface, degree=size)
    else:
        x, y = samples.curve(kind, PERIOD)
        oracle = functools.partial(exact.polynomial, degree=size)
    x, y = (values.astype(np.float32).astype(float) for values in (x, y))
    w = samples.weights("counts", len(y)) if weighted else None
    if gaps:
        y[2::9] = np.nan
    repeats = n // len(y) + (np.arange(len(y)) < n % len(y))
    return x, y, w, oracle(x, y, sample_weight=w, repeats=repeats)


def assert_accurate(kind, n, size, layout="C", weighted=False, gaps=False):
    *arrays, solution = problem(kind, n, size, weighted, gaps)
    x, y, w = (
        None if values is None else LAYOUTS[layout](np.resize(values, (n, *values.shape[1:])))
        for values in arrays
    )
    options = {"sample_weight": w, "nan_policy": "omit" if gaps else "raise"}
    if kind == "linear":
        fit = rc.fit_linear(x, y, **options)
    else:
        fit = (rc.fit_surface if kind == "surface" else rc.fit_polynomial)(x, y, size, **options)
    try:
        checks.assert_matches(fit, solution)
        assert_close(fit.predict(x)[~np.isnan(y)], np.resize(solution.fitted, solution.n_samples))
    except AssertionError as error:
        error.add_note(f"with {n} rows and size {size}")
        raise


def test_the_chosen_instruction_set_is_in_use(instruction_set):
    assert dispatch.current() == instruction_set
    assert "baseline" in dispatch.available()


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("layout", VECTOR_LAYOUTS)
@pytest.mark.parametrize("kind", ["uniform", "outlier"])
def test_polynomials_of_every_short_length(kind, layout, weighted):
    for n in SMALL:
        assert_accurate(kind, n, 4, layout, weighted)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("kind", "size"), [("linear", 5), ("surface", 2)])
def test_tables_of_every_short_length(kind, size, layout):
    for n in SMALL:
        assert_accurate(kind, n, size, layout, weighted=n % 3 == 0)


@pytest.mark.parametrize(("kind", "size"), [("uniform", 3), ("outlier", 3), ("linear", 3)])
def test_gaps_at_every_short_length(kind, size):
    for n in SMALL:
        assert_accurate(kind, n, size, weighted=n % 3 == 0, gaps=True)


@pytest.mark.parametrize(
    ("kind", "size", "options"),
    [
        ("uniform", 5, {}),
        ("uniform", 2, {"layout": "float32", "weighted": True, "gaps": True}),
        ("outlier", 5, {}),
        ("linear", 3, {}),
        ("linear", 2, {"layout": "Fortran_float32", "weighted": True, "gaps": True}),
        ("surface", 2, {}),
    ],
)
def test_no_row_is_lost_or_repeated_at_the_edge_of_a_block(kind, size, options):
    for n in EDGES:
        assert_accurate(kind, n, size, **options)


@pytest.mark.parametrize(
    ("kind", "weighted"), [("uniform", False), ("uniform", True), ("outlier", True)]
)
def test_every_degree(kind, weighted):
    for degree in range(21):
        assert_accurate(kind, 1003, degree, weighted=weighted)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("layout", ["C", "Fortran", "float32"])
def test_every_number_of_columns(layout, weighted):
    for columns in [*range(1, 27), 31, 32, 33, 47, 64, 65]:
        assert_accurate("linear", 1003, columns, layout, weighted)


@pytest.mark.parametrize("layout", ["C", "Fortran", "float32", "Fortran_float32"])
def test_few_columns_in_many_blocks(layout):
    for columns in range(2, 14):
        assert_accurate("linear", 4099, columns, layout)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_many_columns_in_many_blocks(layout):
    for columns in [*range(14, 27), 31, 32, 33, 34, 35, 47, 64, 65]:
        assert_accurate("linear", 4099, columns, layout)


@pytest.mark.parametrize("dtype", ["?", "u1", "i2", "i8", "f2", ">f8"])
def test_rows_of_other_dtypes(dtype):
    rng = np.random.default_rng(0)
    for n, columns in [(3001, 2), (3001, 3), (3001, 7), (600, 37), (1500, 256), (1500, 257)]:
        X, y = rng.integers(-2, 9, (n, columns)).clip(0).astype(dtype), rng.normal(size=n)
        assert_close(rc.fit_linear(X, y).coef, least_squares(X, y, np.ones(n)))


def least_squares(X, y, weight):
    """By NumPy, where there are too many columns for exact arithmetic."""
    rows = np.column_stack([np.ones(len(y)), X, y]) * np.sqrt(weight)[:, None]
    return np.linalg.lstsq(rows[:, :-1], rows[:, -1], rcond=None)[0]


@pytest.mark.parametrize("weighted", [False, True])
def test_every_width_of_the_last_panel(weighted):
    rng = np.random.default_rng(0)
    for columns in [*range(77, 89), 103, 130]:
        X, y = np.split(rng.normal(5, 1, (811, columns + 1)).astype(np.float32) * 1.0, [-1], axis=1)
        X, y, weight = X.astype(float), y[:, 0].astype(float), rng.integers(3, size=811) * 1.0
        expected = least_squares(X, y, weight if weighted else np.ones(811))
        for arrange in LAYOUTS.values():
            fit = rc.fit_linear(arrange(X), arrange(y), sample_weight=weight if weighted else None)
            assert_close(fit.coef, expected)


@pytest.mark.parametrize("layout", ["C", "float32", "Fortran_float32"])
@pytest.mark.parametrize("columns", [5, 90])
@pytest.mark.parametrize("gap", ["weight", "y"])
def test_rows_that_do_not_count_may_hold_nan_but_no_infinity(gap, columns, layout):
    rng = np.random.default_rng(0)
    X, y = rng.integers(99, size=(6000, columns)) * 1.0, rng.integers(99, size=6000) * 1.0
    counts = np.arange(6000) % 50 > 0
    expected = least_squares(X, y, counts * 1.0)
    options = {"sample_weight": counts * 1.0} if gap == "weight" else {"nan_policy": "omit"}
    X, y = LAYOUTS[layout](X), LAYOUTS[layout](np.where(counts | (gap == "weight"), y, np.nan))
    assert_close(rc.fit_linear(X, y, **options).coef, expected)
    X[4500, 2] = np.nan
    assert_close(rc.fit_linear(X, y, **options).coef, expected)
    X[4500, 2] = np.inf
    with pytest.raises(ValueError, match=r"\[4500, 2\] is inf"):
        rc.fit_linear(X, y, **options)


@pytest.mark.parametrize("layout", ["C", "Fortran", "float32", "padded"])
@pytest.mark.parametrize("columns", [8, 13, 35, 90])
def test_many_columns_in_shuffled_groups(columns, layout):
    X, y = (LAYOUTS[layout](values) for values in samples.table(9000, columns))
    groups = np.random.default_rng(0).integers(3, size=len(y))
    fits = rc.fit_linear(X, y, groups=groups)
    for group, coef in enumerate(fits.coef):
        rows = np.column_stack([np.ones(len(y)), X, y])[groups == group]
        assert_close(coef, np.linalg.lstsq(rows[:, :-1], rows[:, -1], rcond=None)[0])


@pytest.mark.parametrize("columns", [2, 4, 5, 6, 13, 35])
@pytest.mark.parametrize("order", ["C", "F"])
def test_a_bad_value_is_found_in_every_column_of_a_late_block(order, columns):
    table = np.asarray(np.column_stack(samples.table(5000, columns)), order=order)
    for column in range(columns + 1):
        spoiled, row = table.copy(order), 3001 + 5 * column
        spoiled[row, column] = np.nan
        fit = rc.fit_linear(spoiled[:, :-1], spoiled[:, -1], nan_policy="omit")
        kept = np.delete(np.column_stack([np.ones(5000), table]), row, axis=0)
        assert_close(fit.coef, np.linalg.lstsq(kept[:, :-1], kept[:, -1], rcond=None)[0])
        spoiled[row, column] = np.inf
        with pytest.raises(ValueError, match=rf"\[{row}.* is inf"):
            rc.fit_linear(spoiled[:, :-1], spoiled[:, -1])


def test_predict_at_every_length_and_alignment():
    x, y = samples.curve(n=90)
    fit, solution = checks.polynomial(x, y, 6)
    for n in range(1, 80):
        rows = slice(n % 9, n % 9 + n)
        assert_close(fit.predict(x[rows]), solution.fitted[rows])


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("name", ["x", "y"])
def test_a_bad_value_is_found_in_every_lane(name, value):
    for index in range(260, 335):
        arrays = dict(zip("xy", samples.curve(n=335), strict=True))
        arrays[name][index] = value
        with pytest.raises(ValueError, match=rf"{name}\[{index}\] is {value}"):
            rc.fit_polynomial(degree=3, **arrays)


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("order", ["C", "F"])
def test_every_number_of_series(order, gaps):
    x = samples.x("uniform", 37)
    Y = np.column_stack([samples.y(x, seed=seed) for seed in range(35)])
    Y = samples.with_gaps(Y) if gaps else Y
    solutions = [exact.polynomial(x, y, 3) for y in Y.T]
    for count in range(1, 36):
        fit = rc.fit_polynomial(x, Y[:, :count].copy(order), 3, nan_policy="omit")
        assert_close(fit.coef, [solution.coef for solution in solutions[:count]])
        assert_array_equal(fit.n_samples, [solution.n_samples for solution in solutions[:count]])
        for rss, solution in zip(fit.rss, solutions[:count], strict=True):
            exact.assert_rss(rss, solution)
