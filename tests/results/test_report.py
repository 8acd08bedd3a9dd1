"""What a fit shows to a person: its repr, its summary and its plot."""

import re

import checks
import numpy as np
import pytest
import samples
from checks import assert_close

import ridgecore as rc

ODD_NAMES = ["cost in $ or $", r"$\nocommand$", "two\nlines", "{0} %s", "\x1b[31mred", "größe"]


@pytest.fixture
def pyplot():
    pytest.importorskip("matplotlib").use("Agg")
    pyplot = pytest.importorskip("matplotlib.pyplot")
    yield pyplot
    pyplot.close("all")


def example(kind):
    """Return a fit and its data."""
    if kind == "polynomial":
        x, y = samples.curve(n=137)
        return rc.fit_polynomial(x, y, 3), x, y
    X, y = samples.table(137, 2)
    return rc.fit_linear(X, y) if kind == "linear" else rc.fit_surface(X, y, 2), X, y


def awkward(kind):
    x, y = samples.curve(n=20)
    if kind == "deficient":
        return checks.polynomial(np.round(x), y, 5)[0]
    x, y, degree, options = {
        "interpolating": (x[:3], y[:3], 2, {}),
        "constant_y": (x, 0 * y, 2, {}),
        "nan": (x, y * np.nan, 2, {"nan_policy": "propagate"}),
        "imprecise": (x + 1.7e9, y, 5, {}),
        "overflowing": (x * 1e-150, y, 4, {}),
        "batch": (x, np.tile(y, (5000, 1)).T, 2, {}),
        "groups": (x, y, 1, {"groups": np.arange(20) % 2}),
    }[kind]
    return rc.fit_polynomial(x, y, degree, **options)


def shows(text, value):
    """Say whether some number in the text is the value, to three digits."""
    numbers = re.findall(r"-?\d+\.?\d*(?:e[-+]?\d+)?", text)
    return any(float(number) == pytest.approx(value, rel=5e-3) for number in numbers)


def named_fit(name):
    X, y = samples.table(30, 1)
    frame = pytest.importorskip("pandas").DataFrame({name: X[:, 0]})
    return rc.fit_linear(frame, y), frame, y


def vertices(ax):
    """Return every point that a line or a collection holds."""
    parts = [line.get_xydata() for line in ax.lines]
    for collection in ax.collections:
        parts += [collection.get_offsets(), *(path.vertices for path in collection.get_paths())]
    return np.concatenate(parts)


@pytest.mark.parametrize("kind", ["polynomial", "linear", "surface"])
def test_summary_gives_each_term_its_coefficient_and_error(kind):
    fit, _, _ = example(kind)
    text = fit.summary()
    for term, coef, stderr in zip(fit.terms, fit.coef, fit.stderr, strict=True):
        rows = [line for line in text.splitlines() if term in line]
        assert any(shows(row, coef) and shows(row, stderr) for row in rows), term
    assert shows(text, 137)
    assert shows(text, fit.r2)


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_summary_keeps_the_digits_of_tiny_and_huge_coefficients(scale):
    x, y = samples.curve()
    fit = rc.fit_polynomial(x, y * scale, 1)
    numbers = np.array(re.findall(r"-?\d\.?\d*e[-+]\d+", fit.summary()), dtype=float)
    assert np.any(np.abs(numbers / fit.coef[1] - 1) < 5e-3)


@pytest.mark.parametrize("kind", ["deficient", "interpolating", "constant_y", "nan"])
def test_summary_copes_with_statistics_that_do_not_exist(kind):
    assert "x^2" in awkward(kind).summary()


@pytest.mark.parametrize("kind", ["polynomial", "linear", "surface"])
def test_repr_is_short_and_gives_the_number_of_rows(kind):
    text = repr(example(kind)[0])
    assert "137" in text
    assert len(text) < 300


@pytest.mark.parametrize(
    "kind",
    [
        "deficient",
        "interpolating",
        "constant_y",
        "nan",
        "imprecise",
        "overflowing",
        "batch",
        "groups",
    ],
)
def test_repr_never_warns_fails_or_grows(kind):
    assert 0 < len(repr(awkward(kind))) < 300


def test_repr_of_many_terms_is_short():
    assert len(repr(rc.fit_linear(*samples.table(10, 2000), 1.0))) < 300


@pytest.mark.parametrize("name", ODD_NAMES)
def test_a_column_name_cannot_break_the_summary(name):
    fit, plain = named_fit(name)[0], named_fit("plain")[0]
    lines = fit.summary().splitlines()
    assert fit.terms == ("1", name)
    assert len(lines) == len(plain.summary().splitlines())
    assert all(line.isprintable() for line in lines)
    assert not name.isprintable() or name in fit.summary()


@pytest.mark.parametrize("name", ODD_NAMES)
def test_a_column_name_stays_text_in_a_plot(pyplot, name):
    fit, frame, y = named_fit(name)
    ax = fit.plot(frame, y)
    ax.figure.canvas.draw()
    for text in ax.findobj(pyplot.Text):
        dollars = len(re.findall(r"(?<!\\)\$", text.get_text()))
        assert dollars < 2 or not text.get_parse_math()


@pytest.mark.parametrize("kind", ["uniform", "unix_time"])
def test_plot_draws_the_data_the_curve_and_a_band(pyplot, kind):
    x, y = samples.curve(kind, 50)
    fit, solution = checks.polynomial(x, y, 3)
    ax = fit.plot(x, y)
    assert set(zip(x, y, strict=True)) <= set(map(tuple, vertices(ax).tolist()))
    (curve,) = (line for line in ax.lines if line.get_linestyle() != "None")
    grid, values = curve.get_xydata().T
    assert_close([grid.min(), grid.max()], [x.min(), x.max()])
    assert_close(values, solution.predict(grid))
    assert ax.findobj(pytest.importorskip("matplotlib.collections").PolyCollection)


@pytest.mark.parametrize("kind", ["polynomial", "linear", "surface"])
def test_plot_uses_the_axes_it_is_given(pyplot, kind):
    fit, x, y = example(kind)
    figure, (ax, other) = pyplot.subplots(2)
    assert fit.plot(x, y, ax=ax) is ax
    assert ax.has_data()
    assert not other.has_data()
    assert pyplot.get_fignums() == [figure.number]


def test_plot_of_a_million_points_draws_a_bounded_number(pyplot):
    x, y = np.random.default_rng(0).random((2, 10**6))
    ax = rc.fit_polynomial(x, y, 2).plot(x, y)
    assert 0 < len(vertices(ax)) < 100_000


@pytest.mark.parametrize("kind", ["polynomial", "linear"])
def test_plot_marks_outliers_and_shows_weighted_residuals_below(pyplot, kind):
    _, x, y = example(kind)
    y[[3, 50]] += 1e6, -1e6
    weight = samples.weights("some_zero", len(y))
    weight[[3, 50]] = 1
    options = {"sample_weight": weight, "loss": rc.Clip(6, 8)}
    fit = rc.fit_linear(x, y, **options) if x.ndim > 1 else rc.fit_polynomial(x, y, 6, **options)
    for _ in range(2):
        ax = fit.plot(x, y, pyplot.gca(), sample_weight=weight, residuals=True)
        pyplot.sca(ax)
    _, panel = ax.figure.axes
    ax.figure.canvas.draw()
    assert panel.get_position().y1 < ax.get_position().y0
    assert np.ptp(ax.get_ylim()) < 100
    marked = {line.get_marker(): line.get_xdata() for line in ax.lines}
    across = fit.predict(x) if x.ndim > 1 else x
    assert_close([marked["^"], marked["v"]], across[[3, 50], None])
    is_shown = (weight > 0) & (abs(y) < 1e5)
    residuals = np.where(is_shown, np.sqrt(weight) * (y - fit.predict(x)), np.nan)
    assert_close(panel.lines[0].get_ydata(), residuals)
    limits = {line.get_ydata()[0] for line in panel.lines if line.get_linestyle() == "--"}
    assert limits == {-6 * fit.robust_sigma, 8 * fit.robust_sigma}


def test_plot_shows_dates_as_dates(pyplot):
    x = np.datetime64("2020-01-01") + np.arange(100).astype("m8[D]")
    y = samples.y(np.arange(100))
    ax = rc.fit_polynomial(x, y, 2).plot(x, y)
    left, right = pytest.importorskip("matplotlib.dates").num2date(ax.get_xlim())
    assert (left.year, right.year) in [(2019, 2020), (2020, 2020)]


def test_plot_leaves_out_missing_rows(pyplot):
    x, y = samples.curve()
    x, y = samples.with_gaps(x), np.ma.array(np.where(x > 0.9, 1e9, y), mask=x > 0.9)
    ax = rc.fit_polynomial(x, y, 3, nan_policy="omit").plot(x, y)
    assert np.all(np.abs([ax.get_xlim(), ax.get_ylim()]) < 5)


def test_a_second_fit_on_the_same_axes_is_in_view(pyplot):
    x, y = samples.curve()
    ax = rc.fit_polynomial(x, y, 1).plot(x, y)
    rc.fit_polynomial(x, y + 100, 2).plot(x, y + 100, ax)
    assert ax.get_ylim()[0] <= y.min() and ax.get_ylim()[1] >= y.max() + 100
    labels = [text.get_text() for text in ax.get_legend().get_texts()]
    assert len(labels) == len(set(labels)) == 4


def test_date_labels_do_not_overlap(pyplot):
    x, y = np.datetime64("2020-01-01") + np.arange(70).astype("m8[D]"), samples.y(np.arange(70))
    ax = rc.fit_polynomial(x, y, 1).plot(x, y)
    ax.figure.canvas.draw()
    boxes = [label.get_window_extent() for label in ax.get_xticklabels()]
    assert not any(a.overlaps(b) for a, b in zip(boxes, boxes[1:], strict=False))


def test_summary_gives_every_digit_of_dof_and_the_unit_of_times():
    x = np.arange(1_234_569).astype("M8[s]")
    text = rc.fit_polynomial(x, np.arange(len(x)) % 2, 1).summary()
    assert "dof 1234567 " in text
    assert "seconds since 1970" in text
