"""Rolling fits. Contenders answer with the last coefficient of each window that all of them fit.

Columns are independent, and uneven x has exponential steps. Groups have 5,000 rows each. Thirty
columns have 250,000 rows, and a shortest window of 60.
"""

from functools import partial

import numpy as np

import ridgecore as rc

from .harness import contender, cost, extra_memory, faster, measure, under, within

ROWS = 10**6
SIZE = 250
PANEL = (5000, 3000)
SAMPLED = 30  # NumPy fits one series in this many, and its time is scaled up.
WORKSPACE = 16  # Megabytes allowed beyond the results.


def table(columns, *shape):
    rng = np.random.default_rng(0)
    rows, *series = shape or (ROWS,)
    X = rng.normal(size=(rows, columns))
    return X, X @ rng.normal(size=(columns, *series)) + rng.normal(size=(rows, *series))


def uneven(rows):
    return np.cumsum(np.random.default_rng(1).exponential(size=rows))


def frame_of(X, y):
    import polars as pl

    columns = {f"x{j}": np.ascontiguousarray(column) for j, column in enumerate(X.T)}
    return pl.DataFrame(columns | {"y": y}), list(columns)


@contender("ridgecore")
def ours(X, y, **options):
    yield lambda: rc.rolling_linear(X, y, SIZE, **options).coef[SIZE:, ..., -1]


@contender("polars-ds")
def polars_ds(X, y):
    from polars_ds import rolling_lin_reg

    frame, names = frame_of(X, y)
    query = rolling_lin_reg(*names, target="y", window_size=SIZE, add_bias=True)

    def call():
        fits = frame.select(query).to_series()
        return lambda: fits.struct.field("coeffs").list.get(len(names) - 1).to_numpy()[SIZE:]

    yield call


@contender("polars_ols")
def polars_ols(X, y):
    import polars as pl
    import polars_ols  # noqa: F401  (It adds `least_squares` to expressions.)

    frame, names = frame_of(X, y)

    def call(use_woodbury):
        query = pl.col("y").least_squares.rolling_ols(
            *names,
            window_size=SIZE,
            add_intercept=True,
            mode="coefficients",
            use_woodbury=use_woodbury,
        )
        fits = frame.select(query).to_series()
        return lambda: fits.struct.field(names[-1]).to_numpy()[SIZE:]

    yield partial(call, False)
    yield partial(call, True)


@contender("Polars' `rolling_cov / rolling_var`")
def polars_ratio(X, y):
    import polars as pl

    frame, _ = frame_of(X, y)
    query = pl.rolling_cov("x0", "y", window_size=SIZE) / pl.col("x0").rolling_var(SIZE)
    yield lambda: frame.select(query).to_series()[SIZE:].to_numpy()


@contender(f"running sums in NumPy (1/{SAMPLED} of it, scaled)", scale=SAMPLED)
def running_sums(X, y):
    terms = np.column_stack([np.ones(len(X)), X])
    products = terms[:, :, None] * terms[:, None, :]

    def in_windows(values):
        sums = np.cumsum(values, axis=0)
        return sums[SIZE:] - sums[:-SIZE]

    def slopes(series):
        used = ~np.isnan(series)
        gram = in_windows(products * used[:, None, None])
        side = in_windows(terms * np.where(used, series, 0)[:, None])
        return np.linalg.solve(gram, side[..., None])[:, -1, 0]

    sample = y.T[::SAMPLED].copy()
    yield lambda: np.transpose([slopes(series) for series in sample])


def four_columns(bench):
    X, y = table(4)
    yield from bench.faster(measure(ours(X, y)), 50, polars_ds(X, y), polars_ols(X, y))


def one_column(bench):
    X, y = table(1)
    yield from bench.faster(measure(ours(X, y)), 1, polars_ratio(X, y))


def panel(bench):
    X, y = table(4, *PANEL)
    y[np.random.default_rng(1).random(PANEL) < 0.05] = np.nan
    us = measure(ours(X, y, nan_policy="omit"))
    yield from bench.faster(us._replace(answer=us.answer[:, ::SAMPLED]), 5, running_sums(X, y))


def smoothing(size, factor, bench):
    from scipy.signal import savgol_filter

    x, y, window = uneven(ROWS), table(1)[1], rc.Window(size, center=True)
    us = cost("ridgecore", lambda: rc.rolling_polynomial(x, y, 3, window))
    even = cost("`savgol_filter`, for even x", lambda: savgol_filter(y, size, 3))
    yield faster(us, even, factor)


def variations(columns, bench):
    rows = ROWS if columns < 10 else ROWS // 4
    X, y = table(columns, rows)
    times = np.datetime64("2026-01-01", "ns") + (1e9 * uneven(rows)).astype("m8[ns]")

    def timed(name, window, **options):
        return cost(name, lambda: rc.rolling_linear(X, y, window, **options))

    sizes = (max(10, 2 * columns), SIZE, 3000, 10**5)
    by_size = [timed(f"{size:,} rows", rc.Window(size, min_samples=sizes[0])) for size in sizes]
    quickest, *_, slowest = sorted(by_size, key=lambda timing: timing.seconds)
    others = [
        slowest._replace(name=f"{slowest.name}, the slowest"),
        timed("a span", rc.Window(np.timedelta64(SIZE, "s"), by=times, min_samples=sizes[0])),
        timed("sorted groups", SIZE, groups=np.arange(rows) // 5000),
        timed("interleaved groups", SIZE, groups=np.arange(rows) % (rows // 5000)),
    ]
    for us, plain in zip(others, [quickest] + 3 * [by_size[1]], strict=True):
        row = within(us, plain._replace(name=f"windows of {plain.name}"), 2)
        yield row._replace(ours=f"{row.ours} ({us.name})")


def ours_on_many_rows():
    return ours(*table(4, 5 * ROWS))


def memory(bench):
    usage = extra_memory(ours_on_many_rows)
    results = 5 * ROWS * (5 * 8 + 8 + 8 + 1)
    yield under(usage._replace(bytes=max(usage.bytes - results, 0)), WORKSPACE)


CASES = {
    f"10⁶ × 4, window {SIZE}": four_columns,
    f"10⁶ × 1, window {SIZE}": one_column,
    "3000 series × 5000 rows on 4 columns, 5% gaps": panel,
    "10⁶ uneven points, degree 3, centred 31": partial(smoothing, 31, 0.5),
    "10⁶ uneven points, degree 3, centred 301": partial(smoothing, 301, 4),
    **{f"Kinds of window, {count} column(s)": partial(variations, count) for count in (1, 4, 30)},
    "5·10⁶ × 4, memory beyond the results": memory,
}
