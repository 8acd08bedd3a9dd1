"""Ordinary arrays give the fit of their float64 values; anything else gives a clear error."""

import checks
import exact
import numpy as np
import pytest
import samples
from checks import assert_close
from numpy.testing import assert_array_equal

import ridgecore as rc

DTYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "g"]
DTYPES += [">i2", ">i4", ">u8", ">f2", ">f4", ">f8"]
DAYS = np.datetime64("2021-03-01") + 20 * np.arange(50).astype("m8[D]")
SECONDS = DAYS.astype("M8[s]").astype(float)
REFUSED = (ValueError, TypeError)


def read_only(values):
    values = values.copy()
    values.flags.writeable = False
    return values


def unaligned(values):
    records = np.zeros(values.shape, dtype=[("flag", "u1"), ("value", "f8")])
    records["value"] = values
    return records["value"]


def frame_or_series(library, values):
    module = pytest.importorskip(library)
    return module.Series(values) if values.ndim == 1 else module.DataFrame(values)


CONTAINERS = {
    "list": np.ndarray.tolist,
    "tuple": lambda values: tuple(values.tolist()),
    "read_only": read_only,
    "reversed": lambda values: values[::-1].copy()[::-1],
    "stepped": lambda values: np.repeat(values, 3, axis=0)[::3],
    "unaligned": unaligned,
    "nothing_masked": np.ma.array,
    "pandas": lambda values: frame_or_series("pandas", values),
    "polars": lambda values: frame_or_series("polars", values),
}


@pytest.fixture(params=["polynomial", "linear", "surface"])
def model(request):
    """Each kind of fit as a function of 1-D x, for the rules that all of them share."""

    def fit(x, y, **options):
        if request.param == "polynomial":
            return rc.fit_polynomial(x, y, 1, **options)
        X = np.asanyarray(x)[:, None]
        if request.param == "linear":
            return rc.fit_linear(X, y, **options)
        return rc.fit_surface(X, y, 1, **options)

    return fit


@pytest.mark.parametrize("n", [40, 3000])
@pytest.mark.parametrize("dtype", DTYPES)
def test_any_real_dtype_gives_the_fit_of_its_values(dtype, n):
    low = 0 if np.dtype(dtype).kind in "ub" else -100
    values = np.random.default_rng(0).uniform(low, 100, (4, n))
    x, other, y, w = (values > 50 if dtype == "?" else values).astype(dtype)
    w = np.abs(w).astype(dtype)
    fit, solution = checks.polynomial(x, y, 1, sample_weight=w)
    assert_close(fit.predict(x), solution.predict(x))
    assert fit.predict(x).dtype == np.float64
    X = np.c_[x, other].astype(dtype)
    fit, solution = checks.linear(X, y, sample_weight=w)
    assert_close(fit.predict(X), solution.predict(X))


@pytest.mark.parametrize("dtype", ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"])
def test_the_extremes_of_each_integer_type_keep_their_value(dtype):
    info = np.iinfo(dtype)
    x = np.array([info.min, info.max // 3, info.max // 2, info.max - 1, info.max], dtype)
    checks.polynomial(x, x[::-1], 2)


def test_subnormal_half_precision_keeps_its_value():
    x = (np.arange(-20, 20) * 2.0**-24).astype(np.float16)
    checks.polynomial(x, np.abs(x), 2)


@pytest.mark.parametrize("n", [40, 3000])
@pytest.mark.parametrize("wrap", CONTAINERS.values(), ids=CONTAINERS)
def test_any_container_gives_the_fit_of_its_values(wrap, n):
    (X, y), w = samples.table(n, 3), samples.weights("mild", n)
    x = X[:, 0].copy()
    fit = rc.fit_polynomial(wrap(x), wrap(y), 3, sample_weight=wrap(w))
    exact.assert_fitted(fit.predict(wrap(x)), exact.polynomial(x, y, 3, sample_weight=w))
    fit = rc.fit_linear(wrap(X), wrap(y), sample_weight=wrap(w))
    exact.assert_fitted(fit.predict(wrap(X)), exact.linear(X, y, sample_weight=w))


def test_a_range_is_an_array():
    assert_close(rc.fit_polynomial(range(5), range(1, 11, 2), 1).coef, [1, 2])


def test_a_broadcast_scalar_is_an_array():
    checks.polynomial(*samples.curve(), 3, 1.0, sample_weight=np.broadcast_to(2.0, 300))


def test_a_memory_mapped_file_is_an_array(tmp_path):
    np.save(tmp_path / "rows.npy", np.transpose(samples.curve(n=1000)))
    rows = np.load(tmp_path / "rows.npy", mmap_mode="r")
    checks.polynomial(rows[:, 0], rows[:, 1], 3)


def test_a_single_column_is_the_same_as_one_dimension():
    x, y = samples.curve()
    fit, flat = rc.fit_polynomial(x[:, None], y, 3), rc.fit_polynomial(x, y, 3)
    assert_array_equal(fit.coef, flat.coef, strict=True)
    assert_array_equal(fit.predict(x[:, None]), flat.predict(x), strict=True)


@pytest.mark.parametrize("n", [40, 3000])
def test_inputs_are_not_written_to(model, n):
    x, y = samples.curve("outlier", n)
    arrays = [x, samples.with_gaps(y), samples.weights("some_zero", n)]
    before = [array.tobytes() for array in arrays]
    model(arrays[0], arrays[1], sample_weight=arrays[2], nan_policy="omit")
    assert [array.tobytes() for array in arrays] == before


def dates(form):
    if form in ("D", "h", "s", "ms", "us", "ns", "10s"):
        return DAYS.astype(f"M8[{form}]")
    if form == "polars_date":
        return pytest.importorskip("polars").Series(DAYS)
    if form == "polars_zone":
        series = pytest.importorskip("polars").Series(DAYS.astype("M8[us]"))
        return series.dt.replace_time_zone("UTC").dt.convert_time_zone("Asia/Tokyo")
    pd = pytest.importorskip("pandas")
    index = pd.DatetimeIndex(DAYS)
    if form == "pandas_index":
        return index
    return pd.Series(index.tz_localize("UTC").tz_convert("America/New_York"))


DATE_FORMS = ["D", "h", "s", "ms", "us", "ns", "10s"]
DATE_FORMS += ["pandas_index", "pandas_zone", "polars_date", "polars_zone"]


@pytest.mark.parametrize("form", DATE_FORMS)
def test_dates_in_any_form_are_seconds_since_1970(form):
    y = samples.y(SECONDS)
    solution, fit = exact.polynomial(SECONDS, y, 2), rc.fit_polynomial(dates(form), y, 2)
    np.testing.assert_allclose(fit.coef, solution.coef, rtol=1e-13)
    exact.assert_fitted(fit.predict(DAYS), solution)
    exact.assert_fitted(rc.fit_polynomial(DAYS, y, 2).predict(dates(form)), solution)


def test_months_are_placed_by_the_calendar():
    months = np.datetime64("2020-01") + np.arange(30).astype("m8[M]")
    seconds = months.astype("M8[s]").astype(float)
    y = samples.y(seconds)
    fit = rc.fit_polynomial(months, y, 2)
    exact.assert_fitted(fit.predict(months), exact.polynomial(seconds, y, 2))


@pytest.mark.parametrize("unit", ["m", "s", "ns"])
def test_durations_are_seconds(unit):
    x = np.arange(5).astype("m8[m]").astype(f"m8[{unit}]")
    assert_close(rc.fit_polynomial(x, 1 + 120 * np.arange(5), 1).coef, [1, 2])


@pytest.mark.parametrize(("fitted", "given"), [(DAYS, SECONDS), (SECONDS, DAYS)])
def test_predict_does_not_mix_times_and_numbers(fitted, given):
    fit = rc.fit_polynomial(fitted, samples.y(SECONDS), 1)
    with pytest.raises(REFUSED, match=r"\bx\b"):
        fit.predict(given)


def test_nat_is_nan():
    x, y = DAYS.copy(), samples.y(SECONDS)
    x[[7, 9]] = np.datetime64("NaT", "D")
    with pytest.raises(ValueError, match=r"x\[7\]"):
        rc.fit_polynomial(x, y, 2)
    predicted = rc.fit_polynomial(x, y, 2, nan_policy="omit").predict(x)
    assert_array_equal(np.isnan(predicted), np.isnat(x))
    solution = exact.polynomial(np.where(np.isnat(x), np.nan, SECONDS), y, 2)
    exact.assert_fitted(predicted[~np.isnat(x)], solution)


@pytest.mark.parametrize("hidden", [1e300, np.nan, np.inf, -1.0])
@pytest.mark.parametrize("name", ["x", "y", "sample_weight"])
@pytest.mark.parametrize("n", [40, 600])
def test_masked_rows_are_left_out_whatever_lies_under_the_mask(model, n, name, hidden):
    (x, y), w, mask = samples.curve(n=n), samples.weights("mild", n), np.arange(n) % 7 == 0
    arguments = {"x": x, "y": y, "sample_weight": w}
    arguments[name] = np.ma.array(np.where(mask, hidden, arguments[name]), mask=mask)
    fit, solution = model(**arguments), exact.polynomial(x, y, 1, sample_weight=w * ~mask)
    assert_close(fit.coef, solution.coef)
    assert fit.n_samples == solution.n_samples


@pytest.mark.parametrize(
    ("library", "dtype"),
    [("pandas", "Float64"), ("pandas", "Int32"), ("polars", "Float32"), ("polars", "Int64")],
)
def test_nulls_are_nan(model, library, dtype):
    module = pytest.importorskip(library)
    y = module.Series([1, 3, None, 7, None], dtype=getattr(module, dtype, dtype))
    with pytest.raises(ValueError, match=r"y\[2\]"):
        model(range(5), y)
    fit = model(range(5), y, nan_policy="omit")
    assert_close(fit.coef, [1, 2])
    assert fit.n_samples == 3


@pytest.mark.parametrize("name", ["y", "sample_weight"])
def test_unequal_pandas_indexes_are_refused(name):
    pd = pytest.importorskip("pandas")
    series = pd.Series([1.0, 2.0, 4.0], index=[5, 3, 9])
    arguments = {"x": series, "y": series, "sample_weight": series}
    assert_close(rc.fit_polynomial(degree=1, **arguments).coef, [0, 1])
    with pytest.raises(ValueError, match="index"):
        rc.fit_polynomial(degree=1, **{**arguments, name: series.sort_index()})


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize("name", ["x", "y"])
def test_the_error_for_nan_gives_the_first_index(name, workers):
    arrays = dict(zip("xy", np.random.default_rng(0).random((2, 400_000)), strict=True))
    arrays[name][[141_041, 141_050, 200_001, -1]] = np.nan
    with pytest.raises(ValueError, match=rf"{name}\[141_?041\] is nan.*nan_policy"):
        rc.fit_polynomial(degree=2, workers=workers, **arrays)


@pytest.mark.parametrize("kind", ["uniform", "stray_zero"])
@pytest.mark.parametrize("n", [60, 1000])
def test_omit_leaves_out_rows_with_nan_in_x_or_y(kind, n):
    x, y = samples.curve(kind, n)
    x, y = samples.with_gaps(x), samples.with_gaps(y, seed=1)
    checks.polynomial(x, y, 5, nan_policy="omit")


def test_omit_survives_a_long_run_of_nan_and_wild_x_beside_it():
    x, y = samples.curve(n=20_000)
    x[:19_700], y[:19_700] = 1e200, np.nan
    checks.polynomial(x, y, 5, nan_policy="omit")


@pytest.mark.parametrize("name", ["x", "y"])
def test_propagate_gives_nan_and_says_so(model, name):
    arrays = dict(zip("xy", samples.curve(), strict=True))
    arrays[name][100] = np.nan
    fit = model(**arrays, nan_policy="propagate")
    assert fit.status == rc.Status.NAN
    assert np.isnan([*fit.coef, fit.rss]).all()


@pytest.mark.parametrize("nan_policy", ["raise", "omit", "propagate"])
@pytest.mark.parametrize("value", [np.inf, -np.inf])
@pytest.mark.parametrize("name", ["x", "y", "sample_weight"])
@pytest.mark.parametrize("n", [10, 5000])
def test_infinity_is_always_an_error(model, n, name, value, nan_policy):
    arrays = dict(zip("xy", samples.curve(n=n), strict=True), sample_weight=np.ones(n))
    arrays[name][3] = value
    with pytest.raises(ValueError, match=rf"(?i){name}\[3(, 0)?\] is {value}"):
        model(**arrays, nan_policy=nan_policy)


@pytest.mark.parametrize("value", [-1.0, np.nan])
@pytest.mark.parametrize("n", [10, 5000])
def test_a_bad_weight_is_refused_by_index_and_value(model, n, value):
    w = np.ones(n)
    w[2] = value
    with pytest.raises(ValueError, match=rf"sample_weight\[2\] is {value}"):
        model(*samples.curve(n=n), sample_weight=w)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"sample_weight": [0, 0, 0]}, "sample_weight"),
        ({"sample_weight": [1, 1]}, "sample_weight.*2"),
        ({"x": [], "y": []}, r"\b[xXy]\b"),
        ({"y": [np.nan] * 3, "nan_policy": "omit"}, r"\by\b"),
        ({"y": np.ma.masked_all(3)}, r"\by\b"),
        ({"y": [1, 2, 3, 4]}, r"\by\b.*4"),
        ({"y": 1.0}, r"\by\b"),
        ({"x": ["a", "b", "c"]}, r"\b[xX]\b"),
        ({"y": ["1", "2", "3"]}, r"\by\b"),
        ({"x": [1j, 2, 3]}, r"\b[xX]\b.*complex"),
        ({"y": [1j, 2, 3]}, r"\by\b.*complex"),
        ({"alpha": -0.5}, r"alpha.*-0\.5"),
        ({"alpha": np.nan}, "alpha.*nan"),
        ({"alpha": np.inf}, "alpha.*inf"),
        ({"alpha": [1.0, 2.0]}, "alpha"),
        ({"nan_policy": "drop"}, "nan_policy.*drop"),
        ({"workers": 0}, "workers.*0"),
        ({"workers": 1.5}, r"workers.*1\.5"),
        ({"axis": 2}, "axis.*2"),
    ],
)
def test_a_bad_argument_is_refused_by_name(model, change, message):
    with pytest.raises(REFUSED, match=message):
        model(**{"x": [0, 1, 2], "y": [1, 3, 4], **change})


@pytest.mark.parametrize("degree", [-1, 2.5, "two", None])
@pytest.mark.parametrize("fit", [rc.fit_polynomial, rc.fit_surface])
def test_a_bad_degree_is_refused_by_name_and_value(fit, degree):
    with pytest.raises(REFUSED, match=f"degree.*{degree}"):
        fit(np.arange(5.0)[:, None], np.arange(5.0), degree)


def test_numpy_scalars_serve_as_degree_and_alpha():
    fit = rc.fit_polynomial([0, 1], [0, 1], np.int8(2), np.float32(1))
    assert_close(fit.coef, [0.25, 0.25, 0.25])


def test_a_polynomial_in_several_columns_is_refused():
    with pytest.raises(ValueError, match=r"\bx\b"):
        rc.fit_polynomial(*samples.table(), 2)


def test_variable_width_text_is_refused_by_name():
    with pytest.raises(TypeError, match=r"x must hold .* strings, such as 'a'"):
        rc.fit_polynomial(np.array(["a", "b"], "T"), [1, 2], 1)


def test_a_lazy_frame_is_refused_by_name():
    pl = pytest.importorskip("polars")
    with pytest.raises(TypeError, match=r"X is a Polars LazyFrame.*collect"):
        rc.fit_linear(pl.LazyFrame({"a": [1.0, 2.0]}), [1, 2])


@pytest.mark.parametrize("other", ["i8", "u8", "f2", "f4", "bool", "Int64"])
def test_a_small_frame_of_mixed_dtypes_keeps_every_value(other):
    pd = pytest.importorskip("pandas")
    counts, y = 2**24 + np.array([1, 4, 3, 9, 6], "i4"), [1.0, 5, 2, 7, 3]
    frame = pd.DataFrame({"a": counts, "b": pd.Series([1, 0, 0, 1, 1]).astype(other)})
    expected = exact.linear(np.column_stack([counts, [1, 0, 0, 1, 1]]), y)
    exact.assert_fit(rc.fit_linear(frame, y), expected)
