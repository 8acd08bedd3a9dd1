"""Each `polyfit` does what NumPy's does, apart from the three stated differences."""

import itertools
import tracemalloc
import warnings

import checks
import exact
import numpy as np
import pandas as pd
import pytest
import samples
from numpy.linalg import LinAlgError

import ridgecore as rc
from ridgecore import polynomial

EPS = np.finfo(float).eps
x, y = samples.curve("normal", 30)
Y = np.column_stack([y, y**2, np.cos(x)])
w = samples.weights("mild", 30)
OUTPUTS = [{}, {"full": True}, {"cov": True}, {"cov": "unscaled"}, {"full": True, "cov": True}]


def put(values, at, value):
    values = values.copy()
    values[at] = value
    return values


def outcome(function, *arguments, **options):
    """The results, as a list, and whether there was a RankWarning."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", np.exceptions.RankWarning)
        results = function(*arguments, **options)
    return list(results) if isinstance(results, tuple) else [results], len(caught)


def assert_like(ours, theirs):
    assert (len(ours[0]), ours[1]) == (len(theirs[0]), theirs[1])
    for mine, expected in zip(ours[0][:4], theirs[0], strict=False):  # Not the default rcond.
        assert mine.dtype == expected.dtype
        checks.assert_close(mine, expected, 1e-9)


def assert_like_numpy(*arguments, **options):
    ours, theirs = (outcome(each.polyfit, *arguments, **options) for each in (rc, np))
    assert_like(ours, theirs)


@pytest.mark.parametrize("output", OUTPUTS, ids=str)
@pytest.mark.parametrize("target", [y, Y, Y[:, :1], Y[:, :0]], ids=lambda each: str(each.shape))
@pytest.mark.parametrize("weights", [None, w, put(w, 3, -2)], ids=["plain", "w", "negative_w"])
def test_results_have_numpys_order_shapes_and_values(output, target, weights):
    for degree in (0, 1, 5):
        assert_like_numpy(x, target, degree, w=weights, **output)


def test_w_multiplies_the_residual_before_it_is_squared():
    assert rc.polyfit([0, 1], [0, 10], 0, w=[1, 3]) == pytest.approx([9], rel=1e-15)


@pytest.mark.parametrize("output", OUTPUTS[:2], ids=str)
@pytest.mark.parametrize(
    "arguments",
    [
        (x[:4], y[:4], 3),
        (x[:3], y[:3], 5),
        (x[:3], Y[:3], 5),
        (x[:1], y[:1], 1),
        (np.full(30, 2.0), y, 2),
        (np.arange(30) % 2, Y, 3),
        (np.zeros(30), y, 0),
        (x, 0 * y, 3),
    ],
    ids=["square", "few", "few_2d", "one_row", "one_x", "two_x", "zero_x", "zero_y"],
)
def test_degenerate_data_give_numpys_rank_and_minimum_norm(arguments, output):
    assert_like_numpy(*arguments, rcond=1e-14, **output)


@pytest.mark.parametrize("rcond", [1e-12, 0.02, 0.3, 0, -1, 2])
@pytest.mark.parametrize("target", [y, Y], ids=["1d", "2d"])
def test_rcond_drops_the_directions_that_numpy_drops(rcond, target):
    assert_like_numpy(x + 1, target, 5, rcond, w=w)
    assert_like_numpy(x + 1, target, 5, rcond, True)
    assert rc.polyfit(x, target, 5, rcond, True)[4] == rcond


def test_more_rows_do_not_lower_the_rank():
    years, values = samples.curve("years", 20_000)
    _, _, rank, _, rcond = rc.polyfit(years, values, 5, full=True)
    assert (rank, rcond) == (6, EPS)
    assert np.polyfit(years, values, 5, full=True)[2] < 6


def test_the_warning_points_at_the_caller():
    with pytest.warns(rc.RankWarning, match="poorly conditioned") as caught:
        rc.polyfit([1, 2], [1, 2], 3)
    assert [each.filename for each in caught] == [__file__]


@pytest.mark.parametrize(
    "arguments",
    [
        (x.astype(np.float32), y.astype(np.float32), 2),
        (np.arange(30, dtype=np.int32) * 1000, y, 4),
        (x > 0, y > 1, 1),
        (x.tolist(), tuple(y), np.int8(2)),
        (range(30), y.astype(">f8")[::-1], 2.7),
        (pd.Series(x), pd.DataFrame(Y), True),
    ],
)
def test_arguments_are_read_as_numpy_reads_them(arguments):
    assert_like_numpy(*arguments)


def test_complex_input_and_high_degrees_go_to_numpy():
    assert np.array_equal(rc.polyfit(x, y + 1j * x, 2), np.polyfit(x, y + 1j * x, 2))
    assert_like_numpy(np.sin(x), y, 101)


@pytest.mark.parametrize(
    ("arguments", "options"),
    [
        ((x, y, -1), {}),
        (([], [], 1), {}),
        ((Y, y, 1), {}),
        ((x[:, None], y, 1), {}),
        ((1.0, y, 1), {}),
        ((x, Y[:, :, None], 1), {}),
        ((x, y[:5], 1), {}),
        ((x, y, 1), {"w": Y}),
        ((x, y, 1), {"w": w[:5]}),
        ((x[:3], y[:3], 2), {"cov": True}),
    ],
)
def test_errors_have_numpys_type_and_start_with_its_words(arguments, options):
    with pytest.raises((TypeError, ValueError)) as theirs:
        np.polyfit(*arguments, **options)
    with pytest.raises(theirs.type) as ours:
        rc.polyfit(*arguments, **options)
    assert str(ours.value).startswith(str(theirs.value))


@pytest.mark.parametrize(
    ("points", "weights"),
    [
        (put(x, 3, np.nan), None),
        (put(x, 3, np.inf), None),
        (0 * x, None),
        (1e200 * x, None),
        (x, put(w, 3, np.nan)),
        (x, 0 * w),
    ],
)
def test_unusable_x_or_w_raises_as_in_numpy(points, weights):
    with pytest.raises(LinAlgError, match="SVD did not converge"):
        rc.polyfit(points, y, 2, w=weights)


@pytest.mark.parametrize("output", OUTPUTS, ids=str)
def test_nan_goes_as_far_as_in_numpy(output):
    assert_like_numpy(x, put(y, 3, np.nan), 2, **output)
    assert_like_numpy(x, put(Y, (3, 1), np.nan), 2, w=w, **output)
    assert_like_numpy(put(x, 3, np.nan), y, 0, **output)


@pytest.mark.parametrize("output", OUTPUTS, ids=str)
@pytest.mark.parametrize("masked", range(3), ids=["x", "y", "w"])
def test_masked_rows_are_left_out(masked, output):
    hidden, data = np.arange(30) % 4 == 1, [x, y, w]
    theirs = outcome(np.polyfit, x[~hidden], y[~hidden], 3, w=w[~hidden], **output)
    data[masked] = np.ma.array(put(data[masked], hidden, np.nan), mask=hidden)
    assert_like(outcome(rc.polyfit, *data[:2], 3, w=data[2], **output), theirs)


def test_masks_can_leave_too_few_rows_for_a_residual():
    ours = outcome(rc.polyfit, x, np.ma.array(y, mask=np.arange(30) > 2), 2, full=True)
    assert_like(ours, outcome(np.polyfit, x[:3], y[:3], 2, full=True))


def test_each_column_has_its_own_mask():
    gappy = np.ma.masked_invalid(samples.with_gaps(Y, 0.2))
    coef, cov = rc.polyfit(x, gappy, 2, cov=True)
    for k, seen in enumerate(~gappy.mask.T):
        theirs = outcome(np.polyfit, x[seen], Y[seen, k], 2, cov=True)
        assert_like(([coef[:, k], cov[:, :, k]], 0), theirs)


def test_rows_of_zero_weight_do_not_count_in_cov():
    ours = outcome(rc.polyfit, x, y, 2, w=put(w, slice(10), 0), cov=True)
    assert_like(ours, outcome(np.polyfit, x[10:], y[10:], 2, w=w[10:], cov=True))


def test_cov_is_right_where_x_is_far_from_zero():
    years, values = samples.curve("years", 50)
    expected = exact.polynomial(years, values, 3).cov[::-1, ::-1]
    np.testing.assert_allclose(rc.polyfit(years, values, 3, cov=True)[1], expected, rtol=1e-6)


def assert_residual_near_numpys(x, y, degree, weights, ours=None):
    def misfit(coef):
        return np.linalg.norm((y - np.polyval(coef, x)) * (1 if weights is None else weights))

    ours = outcome(rc.polyfit, x, y, degree, w=weights)[0][0] if ours is None else ours
    theirs = np.polyfit(x, y, degree, full=True, w=weights)[0]
    assert misfit(ours) <= (1.1 if len(x) >= 30 else 3) * misfit(theirs) + 1e-10 * misfit([0])


@pytest.mark.parametrize("kind", samples.X_KINDS)
def test_the_residual_through_polyval_is_near_numpys(kind):
    rng = np.random.default_rng(list(kind.encode()))
    cases = itertools.product([3, 5, 10, 30, 300, 5000], [1, 2, 3, 4, 5, 7, 9, 15], [0, 100])
    for seed, (rows, degree, offset) in enumerate(cases):
        points = samples.x(kind, rows, seed)
        cubic = np.polyval(rng.normal(size=4), (points - np.median(points)) / np.ptp(points))
        weights = samples.weights(rng.choice(["none", "none", "mild", "wide"]), rows, seed)
        for values in (cubic, samples.y(points, seed=seed)):
            assert_residual_near_numpys(points + offset, values, degree, weights)


@pytest.mark.parametrize("rows", [200, 6000])
def test_rounding_is_kept_down_for_each_masked_column(rows):
    points = samples.x("uniform", rows)
    values = np.polyval(np.random.default_rng(0).normal(size=(5, 12)), points[:, None])
    hidden = np.zeros(values.shape, bool)
    hidden[::7, ::2] = True
    coef = rc.polyfit(points + 100, np.ma.array(put(values, hidden, np.nan), mask=hidden), 4)
    for k, seen in enumerate(~hidden.T):
        assert_residual_near_numpys(points[seen] + 100, values[seen, k], 4, None, coef[:, k])


@pytest.mark.parametrize("offset", [0, 100])
def test_memory_does_not_grow_with_the_rows(offset):
    points = np.linspace(-1, 1, 3_000_000)
    values, points = points**4, points + offset
    tracemalloc.start()
    try:
        rc.polyfit(points, values, 4)
        assert tracemalloc.get_traced_memory()[1] < 16e6
    finally:
        tracemalloc.stop()


def assert_like_numpys_other(*arguments, **options):
    def flat(function, full):
        found, warned = outcome(function, *arguments, full=full, **options)
        return [found[0], *found[1]] if full else found, warned

    for full in (False, True):
        assert_like(flat(polynomial.polyfit, full), flat(np.polynomial.polynomial.polyfit, full))


@pytest.mark.parametrize("degree", [0, np.int8(4), [2, 0, 1], [3, 1], [0, 2, 6], [2]], ids=str)
@pytest.mark.parametrize("target", [y, Y, Y[:, :1], Y[:, :0]], ids=lambda each: str(each.shape))
@pytest.mark.parametrize("weights", [None, put(w, 3, -2)], ids=["plain", "w"])
def test_the_other_polyfit_has_numpys_order_shapes_and_values(degree, target, weights):
    assert_like_numpys_other(x, target, degree, w=weights)


@pytest.mark.parametrize(
    "arguments",
    [
        (x[:2], Y[:2], 4),
        (x[:2], Y[:2], [0, 2, 5]),
        (x[:2], y[:2], [1, 3]),
        (np.resize([-0.3, 0.3], 30), y, [0, 2]),
        (np.resize([-1.7, 0, 1.7], 30), y, [1, 3, 5]),
        (0 * x, y, [0, 2]),
        (0 * x, Y, 2),
        (x + 3, Y, [0, 2, 3], 0.1),
        (x, y, [1, 1]),
        (x / 9, y, [0, 101]),
    ],
)
def test_the_other_polyfit_drops_and_accepts_what_numpys_does(arguments):
    assert_like_numpys_other(*arguments)


@pytest.mark.parametrize("degree", [2, [1, 2]], ids=str)
@pytest.mark.parametrize("target", [y, Y], ids=["1d", "2d"])
def test_the_other_polyfit_gives_zeros_without_weight(target, degree):
    assert_like_numpys_other(x, target, degree, w=0 * w)


@pytest.mark.parametrize("degree", [1, [1, 2]], ids=str)
def test_the_other_polyfit_takes_complex_points(degree):
    points = np.exp(0.5j * np.pi * np.arange(4))
    np.testing.assert_allclose(
        polynomial.polyfit(points, 2j * points, degree)[:2], [0, 2j], 0, 1e-14
    )


def test_listed_powers_are_solved_exactly():
    years = np.arange(1990.0, 2020.0)
    wanted = [5, 0, 3, 0, 1]
    values = np.polynomial.polynomial.polyval(years, wanted)  # Integers that float64 holds.
    np.testing.assert_allclose(polynomial.polyfit(years, values, [0, 2, 4])[2:], wanted[2:], 1e-6)


@pytest.mark.parametrize("degree", [2, [0, 3]], ids=str)
def test_the_other_polyfit_spares_the_rest_from_masks_and_nan(degree):
    gaps = np.ma.array(put(Y, (7, 2), np.nan), mask=put(np.zeros(Y.shape, bool), (3, 1), True))
    found, theirs = polynomial.polyfit(x, gaps, degree), np.polynomial.polynomial.polyfit
    checks.assert_close(found[:, 0], theirs(x, y, degree))
    checks.assert_close(found[:, 1], theirs(np.delete(x, 3), np.delete(Y[:, 1], 3), degree))
    assert np.isnan(found[:, 2]).all()
    with pytest.raises(LinAlgError):
        polynomial.polyfit(put(x, 0, np.nan), y, degree)


@pytest.mark.parametrize("degree", [-1, [2, -1], [], 1.0, [[1]], True], ids=str)
def test_the_other_polyfit_refuses_the_degrees_that_numpys_does(degree):
    with pytest.raises((TypeError, ValueError)) as theirs:
        np.polynomial.polynomial.polyfit(x, y, degree)
    with pytest.raises(theirs.type, match="deg"):
        polynomial.polyfit(x, y, degree)
