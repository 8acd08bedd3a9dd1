"""Huber and Clip, against statsmodels and a NumPy loop of their definitions."""

import pickle

import numpy as np
import pytest
import samples
from checks import assert_close
from scipy.stats import norm

import ridgecore as rc

LOSSES = ["huber", "clip"]
QUARTILE = norm.ppf(0.75)


def spiked(y, share=0.1, size=3.0, seed=0):
    rng = np.random.default_rng([seed, 6])
    return y + size * rng.standard_cauchy(np.shape(y)) * (rng.random(np.shape(y)) < share)


def clipping_loop(A, y, weight=None, lower=3.0, upper=3.0):
    """The rows kept, the scale of their fit, and whether the sets cycled."""
    root = np.sqrt(np.ones(len(y)) if weight is None else weight)

    def within_limits(kept):
        coef = np.linalg.lstsq(A[kept] * root[kept, None], (y * root)[kept])[0]
        r = root * (y - A @ coef)
        s = np.median(abs(r[root > 0])) / QUARTILE
        return (-lower * s <= r) & (r <= upper * s) & (root > 0), s

    sets = [root > 0]
    while True:
        kept = within_limits(sets[-1])[0]
        for first, earlier in enumerate(sets):
            if (earlier == kept).all():
                common = np.logical_and.reduce(sets[first:])
                return common, within_limits(common)[1], first < len(sets) - 1
        sets.append(kept)


def assert_like_rlm(fit, A, y, weight=None, k=1.345):
    sm = pytest.importorskip("statsmodels.api")
    root = np.sqrt(np.ones(len(y)) if weight is None else weight)
    A, y = (A * root[:, None])[root > 0], (y * root)[root > 0]
    peer = sm.RLM(y, A, sm.robust.norms.HuberT(k)).fit(maxiter=2000, tol=1e-12, conv="coefs")
    np.testing.assert_allclose(fit.coef, peer.params, rtol=1e-6)
    np.testing.assert_allclose(fit.stderr, peer.bse, rtol=1e-6)
    assert fit.robust_sigma == pytest.approx(peer.scale, rel=1e-6)
    assert (fit.n_samples, fit.dof) == (peer.nobs, peer.df_resid)


def with_ones(X):
    return np.column_stack([np.ones(len(X)), X])


def test_huber_agrees_with_statsmodels_on_stack_loss():
    data = pytest.importorskip("statsmodels.api").datasets.stackloss.load()
    fit = rc.fit_linear(data.exog, data.endog, loss="huber")
    assert_like_rlm(fit, with_ones(data.exog), data.endog.to_numpy())


@pytest.mark.parametrize("weights", ["none", "mild", "some_zero"])
@pytest.mark.parametrize(("rows", "k"), [(30, 1.345), (301, 2.0), (5000, 0.9)])
def test_huber_agrees_with_statsmodels(rows, k, weights, instruction_set):
    X, y = samples.table(rows, 2)
    y, weight = spiked(y), samples.weights(weights, rows)
    options = {"loss": rc.Huber(k), "sample_weight": weight}
    a, b = X.T
    assert_like_rlm(rc.fit_linear(X, y, **options), with_ones(X), y, weight, k)
    assert_like_rlm(rc.fit_linear(X, y, fit_intercept=False, **options), X, y, weight, k)
    assert_like_rlm(rc.fit_polynomial(a, y, 3, **options), np.vander(a, 4, True), y, weight, k)
    products = with_ones(np.column_stack([a, b, a * a, a * b, b * b]))
    assert_like_rlm(rc.fit_surface(X, y, 2, **options), products, y, weight, k)


def test_clip_keeps_the_rows_of_a_numpy_loop(instruction_set):
    cycles = 0
    for seed in range(300):
        rows = [12, 25, 40, 101, 3000][seed % 5 if seed < 50 else seed % 4]
        x, y = samples.curve(n=rows, seed=seed)
        y = spiked(y, seed=seed)
        weight = samples.weights(["none", "mild", "some_zero"][seed % 3], rows, seed)
        limits = [(3.0, 3.0), (1.5, 4.0), (np.inf, 2.0), (2.0, 2.0)][seed // 5 % 4]
        kept, scale, cycled = clipping_loop(np.vander(x, 3), y, weight, *limits)
        fit = rc.fit_polynomial(x, y, 2, sample_weight=weight, loss=rc.Clip(*limits))
        plain = rc.fit_polynomial(x, y, 2, sample_weight=kept * (1 if weight is None else weight))
        assert fit.n_samples == kept.sum()
        for name in ("coef", "stderr", "rss", "r2"):
            assert_close(getattr(fit, name), getattr(plain, name))
        assert fit.robust_sigma == pytest.approx(scale, rel=1e-9)
        if not cycled:
            usable = True if weight is None else weight > 0
            assert (fit.outliers(x, y, sample_weight=weight) == (usable & ~kept)).all()
        cycles += cycled
    assert cycles >= 3


@pytest.mark.parametrize("rows", [2, 7, 8, 1001, 300_000])
@pytest.mark.parametrize("kind", ["normal", "ties", "two_sizes", "many_sizes"])
def test_the_scale_is_the_exact_median(kind, rows):
    rng = np.random.default_rng(0)
    y = rng.normal(size=rows) * {
        "normal": 1,
        "ties": 2,
        "two_sizes": np.where(np.arange(rows) % 2, 1e-50, 1e50),
        "many_sizes": 10 ** rng.uniform(-100, 100, rows),
    }[kind]  # fmt: skip
    y = np.round(y) + 0.5 if kind == "ties" else y
    keeps_all = rc.Clip(np.inf, np.inf)
    fit = rc.fit_polynomial(np.arange(rows), y, 0, fit_intercept=False, loss=keeps_all)
    assert fit.robust_sigma == pytest.approx(np.median(abs(y)) / QUARTILE, rel=1e-15, abs=0)


def test_clipping_gives_the_fit_without_the_spike():
    x = np.arange(10.0)
    y = x + 0.1 * (-1) ** x
    y[5] = 100
    fit = rc.fit_polynomial(x, y, 1, loss="clip")
    assert_close(fit.coef, np.polyfit(np.delete(x, 5), np.delete(y, 5), 1)[::-1])
    assert fit.n_samples == 9


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("line", [(0, 1), (0, 0), (7, 0), (1e6, 1 / 3), (-1e-200, 1e-201)])
@pytest.mark.parametrize("rows", [10, 3000])
def test_rounding_is_no_outlier(rows, line, dtype, loss):
    x = np.arange(rows)
    y = np.polynomial.polynomial.polyval(x, line).astype(dtype)
    clean = y.copy()
    y[5] += 95
    fit = rc.fit_polynomial(x, y, 1, loss=loss)
    assert np.flatnonzero(fit.outliers(x, y)).tolist() == [5]
    assert abs(fit.predict(x) - clean).max() <= 8 * np.finfo(dtype).eps * (abs(clean).max() or 95)
    assert fit.robust_sigma > 0


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("fill", [1e10, 9.97e36, -1e150])
def test_a_fill_value_counts_like_any_far_outlier(fill, loss):
    X, y = samples.table(400, 3)
    at = np.arange(400) == 17
    near = rc.fit_linear(X, np.where(at, np.copysign(100, fill), y), loss=loss)
    far = rc.fit_linear(X, np.where(at, fill, y), loss=loss)
    assert_close(far.coef, near.coef, 1e-8)
    assert_close(far.stderr, near.stderr, 1e-7)


@pytest.mark.parametrize("loss", LOSSES)
def test_the_answer_does_not_depend_on_where_the_data_sit(loss):
    seconds = np.random.default_rng(0).permutation(86400)[:3000]
    y = spiked(samples.y(seconds))
    centred = rc.fit_polynomial(seconds - 43200, y, 5, loss=loss)
    for x in (seconds + 1.7e9, np.datetime64("2026-03-01", "ns") + seconds.astype("m8[ns]")):
        fit = rc.fit_polynomial(x, y, 5, loss=loss)
        assert_close(fit.interval(x), centred.interval(seconds - 43200), 1e-9)
        assert (fit.outliers(x, y) == centred.outliers(seconds - 43200, y)).all()
    raised = rc.fit_polynomial(seconds, y + 1e9, 5, loss=loss)
    assert_close(raised.predict(seconds) - 1e9, centred.predict(seconds - 43200), 1e-6)


@pytest.mark.parametrize("loss", LOSSES)
def test_the_rounding_of_a_pin_neither_drops_it_nor_hides_outliers(loss):
    x, y = samples.curve(n=200, noise=0.01)
    y[7] += 5
    weight = np.where(np.arange(200) == 100, 1e32, 1)
    fit = rc.fit_polynomial(x, y, 6, sample_weight=weight, loss=loss)
    exact = rc.fit_polynomial(x, y, 6, constraints=rc.Through(x[100], y[100]), loss=loss)
    assert_close(fit.predict(x), exact.predict(x), 1e-8)


@pytest.mark.parametrize(
    "options",
    [
        {"alpha": 20.0},
        {"alpha": 20.0, "penalty": rc.Penalty(standardize=True)},
        {"alpha": 5.0, "penalty": rc.Penalty(0.5, standardize=True)},
        {"alpha": 5.0, "penalty": "lasso", "constraints": rc.Bounds(lb=0)},
        {"degree": [1, 3]},
        {"constraints": [rc.Through(0, 1), rc.Monotone()]},
    ],
)
def test_losses_combine_with_penalties_and_constraints(options):
    x, y = samples.curve("normal", 600)
    y, options = spiked(y), {"degree": 4} | options
    clip = rc.fit_polynomial(x, y, loss="clip", **options)
    kept = ~clip.outliers(x, y)
    assert 450 < kept.sum() == clip.n_samples < 600
    assert_close(clip.coef, rc.fit_polynomial(x[kept], y[kept], **options).coef)
    # At Huber's minimum, the gradient is that of squares for y moved to the limits.
    huber = rc.fit_polynomial(x, y, loss="huber", **options)
    r, limit = huber.residuals(x, y), 1.345 * huber.robust_sigma
    assert huber.robust_sigma == pytest.approx(np.median(abs(r)) / QUARTILE)
    moved = huber.predict(x) + r.clip(-limit, limit)
    assert_close(huber.coef, rc.fit_polynomial(x, moved, **options).coef, 1e-8)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("groups", ["none", "sorted", "shuffled"])
@pytest.mark.parametrize("axis", [0, 1])
def test_each_fit_of_a_batch_is_the_fit_of_its_own_rows(axis, groups, loss):
    rng = np.random.default_rng(0)
    x, w = rng.random((300, 4)), rng.random((300, 4)).astype(np.float32)
    gappy = samples.with_gaps(spiked(x + rng.normal(0, 0.1, x.shape)))
    y = np.ma.masked_array(gappy, rng.random(x.shape) < 0.1)
    labels = {"none": None, "sorted": np.arange(300) // 100, "shuffled": rng.integers(0, 3, 300)}
    labels = labels[groups]
    a, b, weight = (np.moveaxis(each, 0, axis).copy() for each in (x, y, w))
    options = {"sample_weight": weight, "groups": labels}
    batch = rc.fit_polynomial(a, b, 2, loss=loss, nan_policy="omit", axis=axis, **options)
    outliers = np.moveaxis(batch.outliers(a, b, **options), axis, 0)
    residuals = np.moveaxis(batch.residuals(a, b, groups=labels), axis, 0)
    usable = ~np.isnan(y.filled(np.nan))
    assert np.isnan(residuals[~usable]).all() and not outliers[~usable].any()
    for index in np.ndindex(batch.rss.shape):
        rows = (usable[:, index[-1]] & (labels is None or labels == index[0]), index[-1])
        one = rc.fit_polynomial(x[rows], gappy[rows], 2, sample_weight=w[rows], loss=loss)
        for name in ("coef", "stderr", "robust_sigma", "n_samples"):
            assert_close(getattr(batch[index], name), getattr(one, name), 1e-8)
        assert_close(residuals[rows], gappy[rows] - one.predict(x[rows]), 1e-8)
        assert (outliers[rows] == one.outliers(x[rows], gappy[rows], sample_weight=w[rows])).all()


@pytest.mark.parametrize("loss", LOSSES)
def test_one_bad_fit_spares_the_rest(loss):
    x, y = samples.curve(n=50)
    Y = np.ma.masked_array(np.tile(spiked(y), (4, 1)).T)
    Y[3, 1], Y[:, 2], Y[:, 3] = np.nan, np.ma.masked, 1.7e308 * (-1) ** np.arange(50)
    with pytest.warns(RuntimeWarning, match="1 of 4"):
        fit = rc.fit_polynomial(x, Y, 2, loss=loss, nan_policy="propagate")
    assert fit.status[:3].tolist() == [rc.Status.OK, rc.Status.NAN, rc.Status.EMPTY]
    assert np.isnan(fit.robust_sigma[1:3]).all()
    assert_close(fit.coef[0], rc.fit_polynomial(x, spiked(y), 2, loss=loss).coef, 1e-8)
    labels = np.where(x > 0, 1, np.nan)
    spoiled = rc.fit_polynomial(x, y, 1, loss=loss, groups=labels, nan_policy="propagate")
    assert np.isnan([spoiled.robust_sigma, spoiled.rss]).all()


def test_a_fit_that_does_not_settle_says_so():
    x, y = samples.curve(n=20)
    with pytest.raises(np.linalg.LinAlgError, match="Clip.*did not settle"):
        rc.fit_polynomial(x, y, 1, loss=rc.Clip(1e-9, 1e-9))
    # With nearly half the rows far out, each round gains almost nothing.
    y = np.where(np.arange(1000) < 333, 1e100, np.cos(np.arange(1000)))
    with pytest.warns(RuntimeWarning, match="1 UNFINISHED"):
        fit = rc.fit_polynomial(np.arange(1000), np.c_[y, np.cos(y)], 0, loss=rc.Huber(1.345))
    assert fit.status.tolist() == [rc.Status.UNFINISHED, rc.Status.OK]


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("groups", [False, True])
def test_the_bits_do_not_depend_on_the_workers(loss, groups):
    X, y = samples.table(150_000, 3)
    options = {"loss": loss, "groups": np.arange(len(y)) % 50 if groups else None}
    one, many = (rc.fit_linear(X, spiked(y), workers=workers, **options) for workers in (1, 3))
    assert np.array_equal(one.coef, many.coef)
    assert np.array_equal(one.stderr, many.stderr)


@pytest.mark.parametrize("loss", [rc.Huber(2), rc.Clip(2, np.inf)])
def test_a_saved_or_pickled_fit_keeps_its_loss(loss, tmp_path):
    x, y = samples.curve()
    Y = spiked(np.c_[y, -y])
    fit = rc.fit_polynomial(x, Y, 3, loss=loss)
    fit.save(tmp_path / "fit")
    for copy in (rc.load(tmp_path / "fit"), pickle.loads(pickle.dumps(fit))):
        assert np.array_equal(copy.outliers(x, Y), fit.outliers(x, Y))
        assert np.array_equal(copy.stderr, fit.stderr)
        assert copy[1].summary() == fit[1].summary()
    assert ("loss=Huber(2)" if loss == rc.Huber(2) else "loss=Clip(2, inf)") in fit.summary()
    assert f"robust_sigma {fit.robust_sigma[1]:.6g}" in fit[1].summary()


def test_residuals_match_y_by_its_labels():
    pd = pytest.importorskip("pandas")
    x, y = samples.curve(n=30)
    frame = pd.DataFrame({"a": y, "b": 2 - y})
    fit = rc.fit_polynomial(x, frame, 2)
    assert_close(fit.residuals(x, frame[["b", "a"]]), frame.to_numpy() - fit.predict(x))
    with pytest.raises(ValueError, match="index"):
        fit.residuals(pd.Series(x), frame[::-1])


def refusals():
    x, y = samples.curve(n=30)
    weighted = rc.fit_polynomial(x, y, 1, loss="huber", sample_weight=1 + x * x)
    plain, spoilt = rc.fit_polynomial(x, y, 1), np.where(np.arange(30) == 4, np.inf, y)
    total = rc.PolynomialAccumulator(1).update(x, y)
    return {
        "loss must be": lambda: rc.fit_polynomial(x, y, 1, loss="Huber"),
        "k counts deviations": lambda: rc.Huber(np.inf),
        "lower counts deviations": lambda: rc.Clip(-3, 3),
        "upper must be a number": lambda: rc.Clip(3, None),
        "loss does not work with a search": lambda: rc.fit_polynomial(x, y, 1, "auto", loss="clip"),
        "loss does not work with an accumulator": lambda: total.solve(loss="clip"),
        r"y\[4\] is inf": lambda: rc.fit_polynomial(x, spoilt, 1, loss="clip"),
        r"y\[4\] is inf. Infinite": lambda: plain.residuals(x, spoilt),
        r"y has shape \(29,\)": lambda: plain.residuals(x, y[1:]),
        "robust_sigma needs": lambda: plain.robust_sigma,
        "outliers needs": lambda: plain.outliers(x, y),
        "needs the sample_weight": lambda: weighted.outliers(x, y),
        "Huber estimates the errors": weighted.with_known_sigma,
    }


@pytest.mark.parametrize("message", list(refusals()))
def test_a_mistake_is_refused_by_name(message):
    with pytest.raises((ValueError, TypeError), match=message):
        refusals()[message]()


@pytest.mark.parametrize("option", [{"loss": "clip"}, {"cov_type": "HC1"}])
def test_dask_is_refused_by_name(option):
    x = pytest.importorskip("dask.array").arange(10.0)
    with pytest.raises(ValueError, match=f"{next(iter(option))} does not work with Dask"):
        rc.fit_polynomial(x, x, 1, **option)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("kind", ["uniform", "stray_zero", "cauchy", "few_values"])
@pytest.mark.parametrize("weights", ["none", "some_zero"])
def test_rows_that_are_held_between_rounds_give_the_same_fit(weights, kind, loss):
    """A batch holds them, and a small single fit reads them anew."""
    x, y = samples.curve(kind, 120)
    Y = spiked(np.tile(y, (40, 1)).T)
    Y[0, :3] = 1e20
    options = {"loss": loss, "sample_weight": samples.weights(weights, 120)}
    batch = rc.fit_polynomial(x, Y, 2, **options)
    singles = [rc.fit_polynomial(x, each, 2, **options) for each in Y.T]
    assert batch.n_samples.tolist() == [each.n_samples for each in singles]
    np.testing.assert_allclose(batch.sigma, [each.sigma for each in singles], rtol=1e-7)


@pytest.mark.parametrize("rows", [900, 20_000])
def test_huber_reaches_its_minimum_where_a_few_rows_decide_a_term(rows):
    X, y = samples.table(rows, 2)
    X, y = np.c_[X, np.arange(rows) < 3], spiked(y)
    y[0] += 1e4
    assert_like_rlm(rc.fit_linear(X, y, loss="huber"), with_ones(X), y)
