"""Standard errors under unequal or correlated noise, against statsmodels and their formulas."""

import numpy as np
import pytest
import samples
from checks import assert_close
from scipy.linalg import null_space
from scipy.stats import norm

import ridgecore as rc

KINDS = ["HC0", "HC1", "HC2", "HC3", "cluster", "HAC"]
LAGS = 5


def problem(rows, columns=3):
    """X, a y with unequal and correlated noise, and shuffled labels."""
    X, y = samples.table(rows, columns, noise=0)
    rng = np.random.default_rng(1)
    labels = rng.integers(-4, rows // 8, rows) * 7
    noise = np.convolve(rng.normal(size=rows), np.ones(3), "same") * (1 + abs(X[:, 0]))
    return X, y + noise + np.sin(labels), labels


def ours(kind, labels, lags=LAGS):
    return {"cluster": rc.Clustered(labels), "HAC": rc.NeweyWest(lags)}.get(kind, kind)


def theirs(kind, A, y, labels, weight=None, lags=LAGS):
    sm = pytest.importorskip("statsmodels.api")
    weight = np.ones(len(y)) if weight is None else weight
    used = weight > 0
    options = {"cluster": {"groups": np.unique(labels[used], return_inverse=True)[1]}}
    options = (options | {"HAC": {"maxlags": lags}}).get(kind)
    return sm.WLS(y[used], A[used], weight[used]).fit(cov_type=kind, cov_kwds=options, use_t=True)


def with_ones(X):
    return np.column_stack([np.ones(len(X)), X])


@pytest.mark.parametrize("weights", ["none", "mild", "some_zero"])
@pytest.mark.parametrize("rows", [37, 3001])
@pytest.mark.parametrize("kind", KINDS)
def test_errors_agree_with_statsmodels(kind, rows, weights, instruction_set):
    (X, y, labels), weight = problem(rows, 2), samples.weights(weights, rows)
    options = {"cov_type": ours(kind, labels), "sample_weight": weight}
    a, b = X.T
    for fit, x, A in [
        (rc.fit_linear(X, y, **options), X, with_ones(X)),
        (rc.fit_linear(X, y, fit_intercept=False, **options), X, X),
        (rc.fit_polynomial(a, y, 3, **options), a, np.vander(a, 4, True)),
        (rc.fit_surface(X, y, 2, **options), X, with_ones(np.c_[a, b, a * a, a * b, b * b])),
    ]:
        peer = theirs(kind, A, y, labels, weight)
        np.testing.assert_allclose(fit.stderr, peer.bse, rtol=1e-8)
        np.testing.assert_allclose(fit.tvalues, peer.tvalues, rtol=1e-8)
        np.testing.assert_allclose(fit.pvalues, peer.pvalues, rtol=1e-6, atol=1e-200)
        assert_close(fit.cov, peer.cov_params(), 1e-8)
        assert_close(fit.conf_int(0.9), peer.conf_int(0.1), 1e-8)
        assert_close(np.transpose(fit.interval(x[:9])), peer.t_test(A[:9]).conf_int(), 1e-8)


@pytest.mark.parametrize(("rows", "columns"), [(100_000, 5), (600, 90)])
@pytest.mark.parametrize("kind", ["HC3", "cluster", "HAC"])
def test_large_fits_agree_and_have_the_same_bits_for_any_workers(kind, rows, columns):
    X, y, labels = problem(rows, columns)
    for each in (labels, labels % 100) if kind == "cluster" else (labels,):
        one, many = (rc.fit_linear(X, y, cov_type=ours(kind, each), workers=n) for n in (1, 3))
        assert np.array_equal(one.stderr, many.stderr)
        np.testing.assert_allclose(one.stderr, theirs(kind, with_ones(X), y, each).bse, rtol=1e-8)


@pytest.mark.parametrize("lags", [0, 1, 255, 256, 699])
def test_any_number_of_lags_agrees(lags):
    X, y, labels = problem(700)
    fit = rc.fit_linear(X, y, cov_type=rc.NeweyWest(lags))
    assert_close(fit.cov, theirs("HAC", with_ones(X), y, labels, lags=lags).cov_params(), 1e-8)


@pytest.mark.parametrize("kind", KINDS)
def test_errors_do_not_depend_on_the_place_or_the_condition_of_the_terms(kind):
    _, y, labels = problem(500)
    x, cov_type = np.arange(-250, 250), ours(kind, labels)
    centred = rc.fit_polynomial(x, y, 6, cov_type=cov_type).interval(x)
    assert_close(rc.fit_polynomial(x + 1.7e9, y, 6, cov_type=cov_type).interval(x + 1.7e9), centred)
    huge = rc.fit_polynomial(x * 1e40, y * 1e140, 6, cov_type=cov_type)
    assert_close(np.divide(huge.interval(x * 1e40), 1e140), centred)
    light = np.full(500, 1e-10)
    tiny = rc.fit_polynomial(x, y * 1e-300, 6, sample_weight=light, cov_type=cov_type)
    assert_close(np.multiply(tiny.interval(x), 1e300), centred)
    apart = np.c_[x, x % 7]
    parallel = apart @ [[1, 1], [0, 2**-15]]
    expected = rc.fit_linear(apart, y, cov_type=cov_type).interval(apart)
    assert_close(rc.fit_linear(parallel, y, cov_type=cov_type).interval(parallel), expected, 1e-8)


@pytest.mark.parametrize("kind", ["HC0", "HC3"])
@pytest.mark.parametrize("alpha", [0.0, 4.0, "auto"])
def test_errors_under_a_penalty_and_constraints_are_those_of_the_linear_map(alpha, kind):
    X, y, _ = problem(60)
    x, through = X[:, 0], rc.Through(1, 2)
    fit = rc.fit_polynomial(x, y, [0, 1, 3], alpha, constraints=through, cov_type=kind)
    A, free = np.vander(x, 4, True), null_space([[1, 1, 1, 1], [0, 0, 1, 0]])
    hessian = A.T @ A + fit.alpha * np.diag([0, 1, 1, 1])
    linear_map = free @ np.linalg.solve(free.T @ hessian @ free, free.T @ A.T)
    errors = fit.residuals(x, y) / (1 - np.diag(A @ linear_map) * (kind == "HC3"))
    assert_close(fit.cov, (linear_map * errors**2) @ linear_map.T, 1e-8)


@pytest.mark.parametrize("kind", KINDS)
def test_dependent_terms_leave_the_errors_of_the_others(kind):
    X, y, labels = problem(100)
    with pytest.warns(rc.RankWarning):
        fit = rc.fit_linear(np.c_[X, 2 * X[:, -1]], y, cov_type=ours(kind, labels))
    assert_close(fit.stderr[:3], theirs(kind, with_ones(X), y, labels).bse[:3], 1e-8)
    assert np.isnan(fit.stderr[3:]).all()


@pytest.mark.parametrize("kind", ["HC0", "HC2", "HC3"])
def test_a_row_that_is_fitted_exactly_adds_nothing(kind):
    X, y, labels = problem(100)
    fit = rc.fit_linear(np.c_[X, np.arange(100) == 0], y, cov_type=kind)
    assert_close(fit.stderr[:4], theirs(kind, with_ones(X[1:]), y[1:], labels[1:]).bse, 1e-8)


@pytest.mark.parametrize("loss", [None, "clip"])
@pytest.mark.parametrize("groups", ["none", "sorted", "shuffled"])
@pytest.mark.parametrize("kind", ["HC2", "cluster", "HAC"])
def test_each_fit_of_a_batch_has_the_errors_of_the_rows_that_it_used(kind, groups, loss):
    X, y, labels = problem(600)
    Y = np.c_[y, -y, samples.with_gaps(y)]
    Y[::50] += 100
    shuffled = np.random.default_rng(2).integers(0, 3, 600)
    groups = {"none": None, "sorted": np.arange(600) // 200, "shuffled": shuffled}[groups]
    options = {"groups": groups, "loss": loss, "nan_policy": "omit"}
    batch = rc.fit_linear(X, Y, cov_type=ours(kind, labels.astype(str)), **options)
    used = ~np.isnan(Y) & ~(batch.outliers(X, Y, groups=groups) if loss else np.False_)
    for index in np.ndindex(batch.rss.shape):
        rows = used[:, index[-1]] & (groups is None or groups == index[0])
        peer = theirs(kind, with_ones(X), Y[:, index[-1]], labels, rows * 1.0)
        assert_close(batch.conf_int()[index], peer.conf_int(), 1e-8)
        assert_close(batch[index].stderr, peer.bse, 1e-8)


def test_a_missing_cluster_label_follows_nan_policy():
    X, y, labels = problem(100)
    gappy = rc.Clustered(np.where(np.arange(100) == 3, np.nan, labels))
    peer = theirs("cluster", with_ones(X), y, labels, 1.0 * (np.arange(100) != 3))
    with pytest.raises(ValueError, match=r"labels\[3\] is missing. Pass nan_policy"):
        rc.fit_linear(X, y, cov_type=gappy)
    masked = rc.Clustered(np.ma.masked_invalid(gappy.labels))
    for cov_type, policy in (gappy, "omit"), (masked, "raise"), (masked, "propagate"):
        fit = rc.fit_linear(X, y, cov_type=cov_type, nan_policy=policy)
        assert_close(fit.conf_int(), peer.conf_int(), 1e-8)
    halves = rc.fit_linear(X, y, cov_type=gappy, nan_policy="propagate", groups=np.arange(100) > 50)
    assert halves.status.tolist() == [rc.Status.NAN, rc.Status.OK]


def test_one_cluster_is_an_error_but_spares_a_batch():
    X, y, _ = problem(40)
    labels = np.arange(40) // 10
    with pytest.raises(ValueError, match="at least 2 clusters"):
        rc.fit_linear(X, y, cov_type=rc.Clustered(0 * labels))
    with pytest.raises(ValueError, match="at least 2 clusters"):
        rc.fit_linear(X, y, cov_type=rc.Clustered(labels), sample_weight=labels == 1)
    fit = rc.fit_linear(X, y, cov_type=rc.Clustered(labels), groups=labels > 0)
    assert np.isnan(fit.pvalues).tolist() == [[True] * 4, [False] * 4]


@pytest.mark.parametrize("kind", ["HC1", "cluster", "HAC"])
def test_a_saved_fit_keeps_its_errors_and_names_them(kind, tmp_path):
    X, y, labels = problem(100)
    fit = rc.fit_linear(X, y, "auto", cov_type=ours(kind, labels))
    fit.save(tmp_path / "fit")
    copy = rc.load(tmp_path / "fit")
    assert np.array_equal(copy.interval(X), fit.interval(X))
    assert copy.summary() == fit.summary()
    names = {"cluster": f"Clustered   clusters {len(set(labels))}", "HAC": "NeweyWest(lags=5)"}
    assert f"cov_type {names.get(kind, kind)}" in fit.summary()


def test_plain_tests_agree_with_statsmodels_and_known_errors_are_normal():
    X, y, labels = problem(30)
    fit, peer = rc.fit_linear(X, np.c_[y, -y]), theirs("nonrobust", with_ones(X), y, labels)
    assert_close(fit.tvalues, [peer.tvalues, -peer.tvalues])
    assert_close(fit.pvalues, [peer.pvalues] * 2)
    known = fit.with_known_sigma(3.0)
    assert_close(known.pvalues, 2 * norm.sf(abs(known.coef / known.stderr)))


def refusals():
    X, y, labels = problem(30)
    total = rc.LinearAccumulator().update(X, y)
    return {
        "cov_type must be": lambda: rc.fit_linear(X, y, cov_type="HAC"),
        "lags must be an integer": lambda: rc.NeweyWest(2.5),
        "lags must not be negative": lambda: rc.NeweyWest(-1),
        "only 30 samples": lambda: rc.fit_linear(X, y, cov_type=rc.NeweyWest(10**30)),
        r"labels has shape \(29,\)": lambda: rc.fit_linear(X, y, cov_type=rc.Clustered(labels[1:])),
        "with Huber": lambda: rc.fit_linear(X, y, cov_type="HC1", loss="huber"),
        "with the lasso": lambda: rc.fit_linear(X, y, 1.0, cov_type="HC1", penalty="lasso"),
        "with an accumulator": lambda: total.solve(cov_type="HC1"),
        "HC1 estimates": lambda: rc.fit_linear(X, y, cov_type="HC1").with_known_sigma(),
    }


@pytest.mark.parametrize("message", list(refusals()))
def test_a_mistake_is_refused_by_name(message):
    with pytest.raises((ValueError, TypeError), match=message):
        refusals()[message]()


def test_labels_must_have_the_index_of_the_rows():
    pd = pytest.importorskip("pandas")
    X, y, labels = problem(30)
    with pytest.raises(ValueError, match="Clustered's labels"):
        rc.fit_linear(X, pd.Series(y), cov_type=rc.Clustered(pd.Series(labels)[::-1]))


def test_lags_must_be_fewer_than_each_fit_has_usable_rows(tmp_path):
    x, y = np.arange(40.0), np.random.default_rng(0).normal(size=(40, 2))
    y[LAGS:, 1] = np.nan
    options = {"nan_policy": "omit", "cov_type": rc.NeweyWest(LAGS)}
    rc.fit_polynomial(x, y, 1, **options).save(tmp_path / "fit.npz")
    fit = rc.load(tmp_path / "fit.npz")
    assert np.isnan(fit.pvalues).tolist() == [[False, False], [True, True]]
    assert np.isfinite(fit.coef).all()
    with pytest.raises(ValueError, match="5 lags, but there are only 5 samples"):
        rc.fit_polynomial(x, y[:, 1], 1, **options)


@pytest.mark.parametrize("dated", ["index", "periods", "coordinate", "x", "own x", "column"])
def test_lags_need_dated_rows_in_their_order(dated):
    pd, xr = pytest.importorskip("pandas"), pytest.importorskip("xarray")
    days = pd.date_range("2020", periods=40, tz="UTC" if dated == "index" else None)
    x, y = np.arange(40.0), problem(40)[1]

    def pvalue(rows, **options):
        data = {
            "index": lambda: (x[rows], pd.Series(y[rows], days[rows])),
            "periods": lambda: (pd.Series(x[rows], days.to_period("D")[rows]), y[rows]),
            "coordinate": lambda: (x[rows], xr.DataArray(y[rows], {"time": days[rows]})),
            "x": lambda: (days[rows], y[rows]),
            "own x": lambda: (np.c_[days[rows], days[rows]], np.c_[y[rows], y[rows]]),
            "column": lambda: (pd.DataFrame({"day": days[rows]}), y[rows]),
        }[dated]()
        fitter = rc.fit_surface if dated == "column" else rc.fit_polynomial
        return fitter(*data, 1, cov_type=rc.NeweyWest(LAGS), **options).pvalues.flat[-1]

    rows = np.arange(40)
    expected = theirs("HAC", np.vander(x, 2, True), y, rows).pvalues[1]
    assert pvalue(rows) == pytest.approx(expected) == pvalue(rows[::-1])
    assert pvalue(np.tile(rows, 2), groups=np.repeat([1, 0], 40)) == pytest.approx(expected)
    with pytest.raises(ValueError, match="out of order at row 33"):
        pvalue(np.roll(rows, 33))


def test_lags_need_the_dates_of_a_panel_in_their_order():
    pd = pytest.importorskip("pandas")
    X, y, _ = problem(40)
    index = pd.MultiIndex.from_product([["a", "b"], pd.date_range("2020", periods=20)])
    series, options = pd.Series(y, index), {"cov_type": rc.NeweyWest(LAGS)}
    expected = rc.fit_linear(X, y, **options).stderr
    np.testing.assert_array_equal(rc.fit_linear(X, series, **options).stderr, expected)
    with pytest.raises(ValueError, match="index of y are out of order"):
        rc.fit_linear(X, series.sample(frac=1, random_state=0), **options)


def test_the_order_of_dates_is_followed_across_missing_ones():
    days = np.arange(300_000).astype("M8[m]")
    days[1000:-1] = np.datetime64("NaT")
    options = {"cov_type": rc.NeweyWest(LAGS), "nan_policy": "omit"}
    assert rc.fit_polynomial(days, np.sin(np.arange(len(days))), 1, **options).n_samples == 1001
    days[-1] = days[5]
    with pytest.raises(ValueError, match="x are out of order at row 299999"):
        rc.fit_polynomial(days, np.ones(len(days)), 1, **options)


@pytest.mark.parametrize("kind", KINDS)
def test_a_row_that_has_a_term_to_itself_gets_an_interval_of_no_width(kind):
    X, y, labels = problem(40)
    X[:, 2] = np.arange(40) == 7
    fit = rc.fit_linear(X, y, cov_type=ours(kind, labels))
    lower, upper = fit.interval(X[7:8])
    assert upper - lower < 1e-10 * fit.sigma


def test_two_columns_of_clusters_are_not_taken_for_their_combinations():
    pd = pytest.importorskip("pandas")
    X, y, labels = problem(80)
    with pytest.raises(ValueError, match="one way only"):
        rc.fit_linear(X, y, cov_type=rc.Clustered(pd.DataFrame({"a": labels, "b": labels % 3})))
