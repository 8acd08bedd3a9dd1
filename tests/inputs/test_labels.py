"""Group labels, in the forms that users hold them, keep their identity."""

import datetime

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ridgecore as rc

X = np.arange(12.0)
SIDE = np.arange(12) % 2
Y = np.where(SIDE, 3 * X, 1 - X)


def fit(groups, y=Y, **options):
    return rc.fit_polynomial(X, y, 1, groups=groups, **options)


def test_polars_structs_are_tuples():
    pl = pytest.importorskip("polars")
    fits = fit(pl.DataFrame({"a": [0] * 12, "b": SIDE}).to_struct())
    assert fits.groups.tolist() == [(0, 0), (0, 1)]
    assert_allclose(fits.group((0, 1)).coef, [0, 3], atol=1e-12)


@pytest.mark.parametrize("big", [2**60, 2**63])
@pytest.mark.parametrize("dtype", [None, "u8"])
def test_large_integers_stay_apart(big, dtype):
    labels = [big + int(side) for side in SIDE[:-2]] + [5, 5]
    fits = fit(labels if dtype is None else np.array(labels, dtype))
    assert_array_equal(fits.n_samples, [2, 5, 5])
    assert_allclose(fits.group(big + 1).coef, [0, 3], atol=1e-12)


@pytest.mark.parametrize("dtype", [None, np.dtypes.StringDType(na_object=np.nan)])
def test_nan_among_text_is_missing(dtype):
    labels = [*np.array(["a", "b"] * 5), np.nan, np.nan]
    labels = labels if dtype is None else np.array(labels, dtype)
    with pytest.raises(ValueError, match=r"groups\[10\]"):
        fit(labels)
    assert_array_equal(fit(labels, nan_policy="omit").n_samples, [5, 5])


@pytest.mark.parametrize("unit", ["D", "ns"])
def test_a_date_finds_its_group_in_any_unit(unit):
    pd = pytest.importorskip("pandas")
    fits = fit(SIDE.astype("M8[D]").astype(f"M8[{unit}]"))
    for label in (pd.Timestamp("1970-01-02"), datetime.date(1970, 1, 2)):
        assert_allclose(fits.group(label).coef, [0, 3], atol=1e-12)
        assert_allclose(fits.predict([1, 2], groups=label), [3, 6])


@pytest.mark.parametrize("categories", [["a", "b", "unused"], ["unused", "b", "a"]])
def test_categories_are_sorted_by_value(categories):
    pd = pytest.importorskip("pandas")
    fits = fit(pd.Series(pd.Categorical(["a", "b"] * 6, categories)))
    assert fits.groups.tolist() == ["a", "b"]
    assert_allclose(fits.coef, [[1, -1], [0, 3]], atol=1e-12)


def test_one_target_keeps_its_groups():
    fits = fit(SIDE, np.column_stack([Y, -Y]))[:, 1]
    assert_allclose(fits.predict(X, groups=SIDE), -Y, atol=1e-12)


def test_labels_and_weights_must_share_their_index():
    pd = pytest.importorskip("pandas")
    with pytest.raises(ValueError, match="indexes"):
        fit(pd.Series(SIDE), sample_weight=pd.Series(X + 1, index=X[::-1]))


LABELS = {
    "sparse": lambda codes: codes * 2**40 - 2**50,
    "top_bits": lambda codes: codes.astype("u8") << np.uint64(50),
    "swapped": lambda codes: codes.astype(">i4"),
    "floats": lambda codes: np.where(codes == 0, np.resize([0.0, -0.0], len(codes)), codes / 7),
    "long_floats": lambda codes: codes.astype(np.longdouble) / 3,
    "dates": lambda codes: codes.astype("M8[D]"),
    "strided": lambda codes: np.repeat(codes, 2)[::2],
    "text": lambda codes: codes.astype(str),
}


@pytest.mark.parametrize("kind", LABELS)
def test_many_shuffled_labels_are_grouped_as_numpy_groups_them(kind):
    rng = np.random.default_rng(0)
    labels, y = LABELS[kind](rng.integers(9000, size=140_000)), rng.normal(size=140_000)
    fits = rc.fit_polynomial(y, y, 0, groups=labels)
    distinct, codes, counts = np.unique(labels, return_inverse=True, return_counts=True)
    assert_array_equal(fits.groups, distinct)
    assert_allclose(fits.coef[:, 0], np.bincount(codes, y) / counts, atol=1e-14)


@pytest.mark.parametrize(
    "pair", [("a", "b"), (2**60, 2**60 + 1), (False, True), (0.5, 1.5), (b"a", b"b")], ids=str
)
@pytest.mark.parametrize("copies", [1, 1000])
def test_polars_nulls_are_missing_and_change_no_other_label(pair, copies):
    labels = pytest.importorskip("polars").Series([*pair * 5, None, None] * copies)
    fits = rc.fit_polynomial(*np.tile([X, Y], copies), 1, groups=labels, nan_policy="omit")
    assert fits.groups.tolist() == list(pair)
    assert_allclose(fits.coef, [[1, -1], [0, 3]], atol=1e-12)


@pytest.mark.parametrize("side", [SIDE, np.sort(SIDE)], ids=["shuffled", "sorted"])
def test_labels_come_back_in_native_byte_order(side):
    assert fit(side.astype(np.dtype("i4").newbyteorder())).groups.dtype == np.int32


@pytest.mark.parametrize(("fitted", "asked"), ["TU", "UT", "TO"])
def test_one_kind_of_text_finds_another(fitted, asked):
    fits = fit(np.array(["a", "b"] * 6, fitted))
    assert_allclose(fits.group("b").coef, [0, 3], atol=1e-12)
    assert_allclose(fits.predict(X, groups=np.array(["a", "b"] * 6, asked)), Y, atol=1e-12)


def test_nan_beside_a_separate_null_is_missing_too():
    pd = pytest.importorskip("pandas")
    labels = pd.arrays.FloatingArray(np.append(SIDE[:11], np.nan), np.zeros(12, bool))
    with pytest.raises(ValueError, match=r"groups\[11\]"):
        fit(pd.Series(labels))


def test_integers_of_128_bits_are_numbers_and_labels():
    pl = pytest.importorskip("polars")
    x, labels = (pl.Series(each, dtype=pl.Int128) for each in (range(12), [2**99, 2**99 + 1] * 6))
    fits = rc.fit_polynomial(x, Y, 1, groups=labels)
    assert_allclose(fits.group(2**99 + 1).coef, [0, 3], atol=1e-12)
