"""A fit per label, with the rows in any order."""

import pickle

import checks
import exact
import numpy as np
import pytest
import samples
from checks import assert_close
from numpy.testing import assert_array_equal

import ridgecore as rc

NAN = np.nan
# Three straight lines, interleaved. The line of code c is y = c + (c + 1) x.
CODES = np.array([2, 0, 1, 1, 2, 0, 0, 2, 1])
X = np.arange(9.0)
Y = CODES + (CODES + 1) * X
COEF = np.array([[0, 1], [1, 2], [2, 3]])

LABELS = {
    "integers": np.array([-7, 0, 3]),
    "far_apart": np.array([-(2**63), 2**62, 2**62 + 1]),
    "unsigned": np.array([1, 2**63, 2**64 - 1], dtype=np.uint64),
    "bytes_wide": np.array([-128, 5, 127], dtype=np.int8),
    "big_endian": np.array([1, 256, 257], dtype=">i4"),
    "floats": np.array([-0.5, 0.25, 1e300]),
    "text": np.array(["Zoo", "ant", "ant "]),
    "bytes": np.array([b"a", b"ab", b"b"]),
    "objects": np.array(["a", "b", "c"], dtype=object),
    "dates": np.array(["1960-01-01", "2020-01-01", "2020-01-02"], dtype="M8[D]"),
}


def column(form, values):
    if form == "list":
        return values
    library, dtype = form.split(".")
    module = pytest.importorskip(library)
    return module.Series(values, dtype=getattr(module, dtype) if library == "polars" else dtype)


FORMS = ["list", "pandas.string", "pandas.category", "polars.String", "polars.Categorical"]


@pytest.mark.parametrize("labels", LABELS.values(), ids=LABELS)
def test_labels_of_any_sortable_type_give_fits_in_sorted_order(labels):
    fit = rc.fit_polynomial(X, Y, 1, groups=labels[CODES])
    assert_array_equal(fit.groups, labels)
    assert_close(fit.coef, COEF)
    assert_close(fit.predict(X, groups=labels[CODES]), Y)
    for label, coef in zip(labels, COEF, strict=True):
        assert_close(fit.group(label).coef, coef)


@pytest.mark.parametrize("form", FORMS)
def test_labels_may_come_from_a_list_or_a_data_frame(form):
    groups = column(form, ["abc"[code] for code in CODES])
    fit = rc.fit_polynomial(X, Y, 1, groups=groups)
    assert list(fit.groups) == ["a", "b", "c"]
    assert_close(fit.coef, COEF)
    assert_close(fit.predict(X, groups=groups), Y)


def test_an_item_is_by_position_and_a_group_by_label():
    fit = pickle.loads(pickle.dumps(rc.fit_polynomial(X, Y, 1, groups=CODES + 1)))
    assert_close(fit[1].coef, COEF[1])
    assert_close(fit.group(1).coef, COEF[0])
    assert_close(fit.group(3).predict([10.0]), [32])


@pytest.mark.parametrize("alpha", [0.0, 0.5])
@pytest.mark.parametrize("order", ["sorted", "descending", "shuffled"])
def test_every_group_is_accurate_however_its_own_x_is_spread(order, alpha):
    sizes = [9, 700, 33, 64, 257, 20, 300, 41, 1030, 17, 12]
    curves = [samples.curve(*pair) for pair in zip(samples.X_KINDS, sizes, strict=True)]
    x, y = np.concatenate(curves, axis=1)
    groups, rows = np.repeat(np.arange(len(sizes)), sizes), np.arange(len(x))
    rows = {"sorted": rows, "descending": rows[::-1]}.get(order)
    if rows is None:
        rows = np.random.default_rng(0).permutation(len(x))
    fit = rc.fit_polynomial(x[rows], y[rows], 4, alpha, groups=groups[rows])
    predicted = fit.predict(x, groups=groups)
    for k, curve in enumerate(curves):
        solution = exact.polynomial(*curve, 4, alpha)
        checks.assert_matches(fit[k], solution)
        exact.assert_fitted(predicted[groups == k], solution)


@pytest.mark.parametrize("kind", ["polynomial", "linear", "surface"])
def test_every_kind_of_fit_takes_groups_with_weights_gaps_and_an_alpha_each(kind):
    table, y = samples.table(600, 2)
    x, y = table[:, 0] if kind == "polynomial" else table, samples.with_gaps(y)
    degree, alphas = () if kind == "linear" else (2,), [0.0, 1.0, 0.0, 30.0]
    w, groups = samples.weights("some_zero", 600), np.random.default_rng(0).integers(4, size=600)
    fit = getattr(rc, f"fit_{kind}")(
        x, y, *degree, alphas, sample_weight=w, groups=groups, nan_policy="omit"
    )
    predicted = fit.predict(x, groups=groups)
    for k, alpha in enumerate(alphas):
        solution = getattr(exact, kind)(x, y, *degree, alpha, sample_weight=w * (groups == k))
        checks.assert_matches(fit[k], solution)
        assert_close(predicted[groups == k], solution.predict(x[groups == k]))
        for name in ("coef", "r2", "dof", "sigma", "cov", "stderr"):
            assert_close(getattr(fit, name)[k], getattr(solution, name), 1e-9)


@pytest.mark.parametrize("shuffled", [False, True])
def test_many_groups_keep_their_own_rows(shuffled):
    rng = np.random.default_rng(0)
    coef, sizes = rng.normal(size=(20_011, 2)), rng.integers(4, 20, 20_011)
    codes = np.repeat(np.arange(len(sizes)), sizes)
    codes, x = rng.permutation(codes) if shuffled else codes, rng.normal(size=len(codes))
    y = coef[codes, 0] + coef[codes, 1] * x
    fit = rc.fit_polynomial(x, y, 1, groups=7 * codes - 1000)
    assert_array_equal(fit.n_samples, sizes)
    assert_close(fit.coef, coef)
    assert_close(fit.predict(x, groups=7 * codes - 1000), y)


def test_one_group_is_still_a_batch():
    assert_close(rc.fit_polynomial(X, 1 + 2 * X, 1, groups=np.zeros(9)).coef, [[1, 2]])


def test_empty_and_degenerate_groups_stop_no_other():
    x, y, groups = np.r_[X, 1, 2, 3, 4], np.r_[Y, NAN, NAN, 5, 6], np.r_[CODES, 3, 3, 4, 5]
    with pytest.warns(rc.RankWarning) as caught:
        fit = rc.fit_polynomial(x, y, 1, groups=groups, nan_policy="omit")
    assert len(caught) == 1
    assert_close(fit.coef, [*COEF, [NAN, NAN], [5, 0], [6, 0]])
    assert_array_equal(fit.status[2:5], [rc.Status.OK, rc.Status.EMPTY, rc.Status.RANK_DEFICIENT])


def test_nan_propagates_to_its_own_group_only():
    fit = rc.fit_polynomial(X, np.where(X == 2, NAN, Y), 1, groups=CODES, nan_policy="propagate")
    assert_close(fit.coef, [COEF[0], [NAN, NAN], COEF[2]])
    assert_array_equal(fit.status, [rc.Status.OK, rc.Status.NAN, rc.Status.OK])


def test_an_error_gives_the_row_in_the_callers_order():
    with pytest.raises(ValueError, match=r"y\[4\] is nan"):
        rc.fit_polynomial(X, np.where((X == 4) | (X == 6), NAN, Y), 1, groups=CODES)


@pytest.mark.parametrize("form", [*FORMS, "floats", "dates"])
def test_missing_labels_follow_nan_policy(form):
    if form in LABELS:
        groups = LABELS[form][CODES]
        groups[4] = NAN if form == "floats" else np.datetime64("NaT", "D")
    else:
        groups = column(form, [None if i == 4 else "abc"[c] for i, c in enumerate(CODES)])
    with pytest.raises(ValueError, match=r"groups\[4\]"):
        rc.fit_polynomial(X, Y, 1, groups=groups)
    fit = rc.fit_polynomial(X, np.where(X == 4, 99, Y), 1, groups=groups, nan_policy="omit")
    assert_close(fit.coef, COEF)
    assert_array_equal(fit.n_samples, [3, 3, 2])


def test_masked_labels_are_left_out():
    groups = np.ma.array(np.where(X == 4, 77, CODES), mask=X == 4)
    fit = rc.fit_polynomial(X, Y, 1, groups=groups)
    assert_array_equal(fit.groups, [0, 1, 2])
    assert_array_equal(fit.n_samples, [3, 3, 2])


@pytest.mark.parametrize("label", [-5, 15, 10.5, 99])
def test_an_unseen_label_is_refused_by_value(label):
    fit = rc.fit_polynomial(X, Y, 1, groups=10 * CODES)
    with pytest.raises((KeyError, ValueError), match=str(label)):
        fit.group(label)
    with pytest.raises((KeyError, ValueError), match=str(label)):
        fit.predict([1.0, 2.0], groups=[10, label])


def test_labels_of_the_wrong_length_are_refused_by_name():
    with pytest.raises(ValueError, match="groups"):
        rc.fit_polynomial(X, Y, 1, groups=CODES[:-1])
    with pytest.raises(ValueError, match="groups"):
        rc.fit_polynomial(X, Y, 1, groups=CODES).predict(X, groups=CODES[:-1])


def test_labels_with_another_pandas_index_are_refused():
    pd = pytest.importorskip("pandas")
    with pytest.raises(ValueError, match="index"):
        rc.fit_polynomial(pd.Series(X), pd.Series(Y), 1, groups=pd.Series(CODES).sort_values())


def test_a_missing_label_propagates_to_every_group():
    fits = rc.fit_polynomial(
        range(5), [1, 2, 3, 4, 5], 1, groups=[1, 1, 2, 2, np.nan], nan_policy="propagate"
    )
    assert (fits.status == rc.Status.NAN).all()
    assert np.isnan(fits.coef).all()


def test_predict_takes_one_label_for_all_rows():
    fits = rc.fit_polynomial(range(4), [0, 1, 4, 6], 1, groups=list("aabb"))
    np.testing.assert_allclose(fits.predict([5, 6], groups="b"), [10, 12])


LABEL_KINDS = {
    "dense": lambda codes: codes - 7,
    "sparse": lambda codes: codes * 2**50 - 2**56,
    "int8": lambda codes: (codes - 100).astype("i1"),
    "uint8": lambda codes: (codes + 50).astype("u1"),
    "uint64": lambda codes: codes.astype("u8") + np.uint64(2**63 - 100),
    "float32": lambda codes: (
        (codes - 100).astype("f4") * np.where(np.arange(len(codes)) % 2, 1, -1)
    ),
    "float16": lambda codes: (codes - 100).astype("f2"),
    "swapped": lambda codes: (codes - 100).astype(">f8"),
    "strided": lambda codes: np.repeat(codes, 2)[::2],
    "dates": lambda codes: codes.astype("M8[D]"),
}


@pytest.mark.parametrize("is_sorted", [False, True])
@pytest.mark.parametrize("kind", LABEL_KINDS)
def test_many_rows_find_their_groups_on_any_number_of_threads(kind, is_sorted):
    rng = np.random.default_rng(0)
    rows = 1_200_000 if kind == "dense" else 140_000
    labels = LABEL_KINDS[kind](rng.integers(200, size=rows))
    labels = np.sort(labels) if is_sorted else labels
    known, codes = np.unique(labels, return_inverse=True)
    x = rng.random(rows)
    y = codes * (1 + x)
    one, many = (rc.fit_polynomial(x, y, 1, groups=labels, workers=n) for n in (1, 3))
    assert_array_equal(many.groups, known)
    assert_array_equal(many.n_samples, np.bincount(codes))
    assert_array_equal(many.coef, one.coef)
    np.testing.assert_allclose(many.predict(x, groups=labels), y, atol=1e-10)


@pytest.mark.parametrize("unknown", [-1, 3, 9, 2**40])
@pytest.mark.parametrize("dtype", ["i8", "f8"])
def test_an_unknown_label_among_shuffled_rows_is_named(unknown, dtype):
    labels = np.tile([4, 0, 2, 1], 5)
    fit = rc.fit_polynomial(np.arange(20), np.arange(20), 1, groups=labels)
    labels[7] = unknown
    with pytest.raises(ValueError, match=rf"the label {unknown}(\.0)?, which no fit has"):
        fit.predict(np.arange(20), groups=labels.astype(dtype))


@pytest.mark.parametrize("is_sorted", [False, True])
def test_short_groups_predict_from_their_own_origins_and_keep_gaps(is_sorted):
    rng = np.random.default_rng(0)
    labels, steps = rng.integers(20, size=300), rng.integers(50, size=300)
    labels = np.sort(labels) if is_sorted else labels
    times = np.datetime64("2026-03-01", "ns") + (labels * 10**16 + 100 * steps).astype("m8[ns]")
    fit = rc.fit_polynomial(times, steps**2, 2, groups=labels)
    times[3] = np.datetime64("NaT", "ns")
    values = fit.predict(np.ma.array(times, mask=np.arange(300) == 5), groups=labels)
    expected = np.where(np.isin(np.arange(300), [3, 5]), np.nan, steps**2)
    np.testing.assert_allclose(values, expected, atol=1e-8)
    plain = rc.fit_polynomial(steps, steps, 1, groups=labels)
    with pytest.raises(ValueError, match=r"x\[9\] is inf"):
        plain.predict(np.where(np.arange(300) == 9, np.inf, steps), groups=labels)
