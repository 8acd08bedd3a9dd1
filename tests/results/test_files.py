"""What is saved comes back whole, in this release and later ones."""

import datetime
import decimal
import json
import os
import pickle
import zipfile
from pathlib import Path

import checks
import exact
import numpy as np
import pandas as pd
import pytest
import samples

import ridgecore as rc

# Written once, by a release that wrote version 1. They must never be written again.
KEPT = Path(__file__).parents[1] / "files"

x, y = samples.curve("sorted", 40, noise=0.4)
WEIGHTS = samples.weights("mild", 40)
DATES = np.datetime64("2024-01-01") + np.arange(40).astype("m8[D]")
FRAME = pd.DataFrame(samples.table(40, 2)[0], columns=["größe", "b"])
WIDE = samples.table(40, 12)[0]
GAPPY = np.column_stack([y, samples.with_gaps(y, 0.2), np.full(40, np.nan), 2 * y])
LABELS = np.arange(40) % 2
ALPHAS = rc.Grid(np.geomspace(1e-3, 1e3, 7))

# For each kind of content: how to make it, and where it can predict.
ACCUMULATORS = {
    "polynomial_accumulator": (
        lambda: rc.PolynomialAccumulator(2).update(DATES, y, sample_weight=WEIGHTS),
        DATES,
    ),
    "linear_accumulator": (
        lambda: rc.LinearAccumulator().update(
            FRAME, pd.DataFrame(GAPPY, columns=list("pqrs")), nan_policy="omit"
        ),
        FRAME[["b", "größe"]],
    ),
    "wide_accumulator": (lambda: rc.LinearAccumulator().update(WIDE[:5], y[:5]), WIDE),
    "surface_accumulator": (
        lambda: rc.SurfaceAccumulator(2).update(FRAME[:9], y[:9]).update(FRAME[9:], y[9:]),
        FRAME,
    ),
}
FITS = {
    "polynomial_fit": (
        lambda: rc.fit_polynomial(DATES, y, 2, sample_weight=WEIGHTS).with_known_sigma(0.5),
        DATES,
    ),
    "linear_fit": (
        lambda: rc.fit_linear(
            FRAME, y, 2, penalty=rc.Penalty(factors=[0, 3], standardize=True), fit_intercept=False
        ),
        FRAME[["b", "größe"]],
    ),
    "surface_fit": (lambda: rc.fit_surface(FRAME, y, 2, 0.5, penalty="lasso"), FRAME),
    "batch_fit": (
        lambda: rc.fit_polynomial(x, GAPPY.T, 2, [0, 1, 2, 3], axis=1, nan_policy="omit"),
        x,
    ),
    "grouped_fit": (lambda: rc.fit_polynomial(x, y, 1, groups=np.array(["a", "é"])[LABELS]), x),
    "object_grouped_fit": (
        lambda: rc.fit_linear(FRAME, y, groups=pd.Series([(1, "a"), (2, b"b")] * 20)),
        FRAME,
    ),
    "searched_fit": (lambda: rc.fit_polynomial(x, y, rc.Grid(range(7)), ALPHAS, cv=4), x),
    "searched_batch_fit": (lambda: rc.fit_polynomial(x, y, 5, "auto", cv="gcv", groups=LABELS), x),
}
RESULTS = ["coef", "alpha", "degree", "n_samples", "rank", "status", "rss", "r2", "dof", "sigma"]

pytestmark = pytest.mark.filterwarnings(
    "ignore::ridgecore.GridEdgeWarning", "ignore:Propagating cov"
)


def answers(fit, points):
    found = {name: getattr(fit, name) for name in RESULTS} | {"predict": fit.predict(points)}
    if not fit._state.is_sparse:
        found |= {"cov": fit.cov, "conf_int": fit.conf_int(), "interval": fit.interval(points)}
    if fit.selection:
        names = ("alphas", "degrees", "scores", "fold_scores", "coefs")
        found |= {name: getattr(fit.selection, name) for name in names}
    return {name: value for name, value in found.items() if value is not None}


def assert_same(loaded, fit, points, tolerance):
    assert type(loaded) is rc.Fit
    assert (loaded.terms, repr(loaded.selection)) == (fit.terms, repr(fit.selection))
    assert repr(loaded.groups) == repr(fit.groups)
    ours, theirs = answers(loaded, points), answers(fit, points)
    assert ours.keys() == theirs.keys()
    for name, value in theirs.items():
        np.testing.assert_allclose(ours[name], value, tolerance, err_msg=name, strict=True)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "saved.npz"


def through(path, content):
    content.save(path)
    return rc.load(path)


def rewrite(path, header=None, **changes):
    with np.load(path) as file:
        arrays = dict(file)
    arrays["header"] = json.dumps(json.loads(arrays["header"].item()) | (header or {}))
    np.savez(path, **{key: value for key, value in (arrays | changes).items() if value is not None})


@pytest.mark.parametrize("name", FITS)
def test_a_fit_comes_back_with_the_same_bits(name, path):
    make, points = FITS[name]
    fit = make()
    for loaded in (through(path, fit), pickle.loads(pickle.dumps(fit))):
        assert_same(loaded, fit, points, 0)
        assert loaded.summary() == fit.summary()
    if np.ndim(fit.rss):
        assert_same(through(path, fit[1]), fit[1], points, 0)


def test_records_that_are_unpickled_at_an_odd_byte_get_aligned():
    fits, buffers = rc.fit_polynomial(x, np.column_stack([y, -y]), 2), []
    message = pickle.dumps(fits, 5, buffer_callback=buffers.append)
    shifted = [memoryview(bytearray(b"-" + bytes(each)))[1:] for each in buffers]
    loaded = pickle.loads(message, buffers=shifted)
    assert loaded._state.summaries.designs.flags.aligned
    assert loaded._state.summaries.targets.flags.aligned
    assert loaded._state.solutions.records.flags.aligned
    assert_same(loaded, fits, x, 0)


@pytest.mark.parametrize("name", FITS)
def test_fits_of_version_1_open(name):
    make, points = FITS[name]
    assert_same(rc.load(KEPT / f"v1_{name}.npz"), make(), points, 1e-7)


@pytest.mark.parametrize("name", ACCUMULATORS)
def test_accumulators_come_back_and_go_on_adding(name, path):
    make, points = ACCUMULATORS[name]
    total = make()
    for loaded in (through(path, total), rc.load(KEPT / f"v1_{name}.npz")):
        assert type(loaded) is type(total)
        assert_same((loaded + total).solve(0.5), (total + total).solve(0.5), points, 1e-7)


def test_an_empty_accumulator_comes_back(path):
    for loaded in (through(path, rc.PolynomialAccumulator(3)), rc.load(KEPT / "v1_empty.npz")):
        assert loaded.n_samples == 0
        checks.assert_matches(loaded.update(x, y).solve(), exact.polynomial(x, y, 3))


def test_what_was_fitted_is_remembered(path):
    fit = through(path, FITS["polynomial_fit"][0]())
    with pytest.raises(TypeError, match="do not mix"):
        fit.predict(x)
    with pytest.raises(ValueError, match="sample_weight"):
        fit.interval(DATES, kind="prediction")
    with pytest.raises(ValueError, match="y has the columns"):
        rc.load(KEPT / "v1_linear_accumulator.npz").update(FRAME, pd.DataFrame(np.ones((40, 4))))


@pytest.mark.parametrize("rows", [1, 2, 40])
@pytest.mark.parametrize("width", [1, 3, 12])
@pytest.mark.parametrize("policy", ["omit", "propagate"])
@pytest.mark.filterwarnings("ignore::ridgecore.RankWarning")
def test_deficient_empty_and_spoiled_fits_come_back(rows, width, policy, path):
    X = WIDE[:rows, :width]
    for degree in (0, 2):
        total = rc.SurfaceAccumulator(degree).update(X, GAPPY[:rows], nan_policy=policy)
        assert_same(through(path, total).solve(), total.solve(), X, 0)
        fit = rc.fit_surface(X, GAPPY[:rows], degree, nan_policy=policy)
        assert_same(through(path, fit), fit, X, 0)
    fit = rc.fit_surface(WIDE[:, :width], y, rc.Grid([0, 1, 2]), 1.0)
    assert_same(through(path, fit), fit, X, 0)


@pytest.mark.parametrize(
    "labels",
    [
        np.array([2**63, 2**63 + 1], np.uint64),
        np.array([False, True]),
        np.array(["a", "b"], np.dtypes.StringDType()),
        np.array(["2020-01", "2020-02"], "M8[M]"),
        np.array([2**70, 0.5], object),
        [datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)],
        [datetime.timedelta(1), datetime.timedelta(2, 3, 4)],
        [decimal.Decimal("0.1"), decimal.Decimal("0.2")],
        pd.Series(["a", "b"], dtype="category"),
        pd.date_range("2020-01-01", periods=2, tz="Europe/Paris"),
    ],
    ids=lambda labels: type(labels[0]).__name__,
)
def test_group_labels_find_their_fits_again(labels, path):
    groups = labels * 20 if isinstance(labels, list) else labels.take(LABELS)
    fit = rc.fit_polynomial(x, y, 1, groups=groups)
    loaded = through(path, fit)
    assert loaded.groups.tolist() == fit.groups.tolist()
    assert np.array_equal(loaded.predict(x, groups=groups), fit.predict(x, groups=groups))


def test_a_label_that_would_need_pickling_is_refused(path):
    fit = rc.fit_polynomial(x, y, 1, groups=pd.period_range("2020", periods=2, freq="Y")[LABELS])
    with pytest.raises(TypeError, match="cannot be saved"):
        fit.save(path)
    assert not path.exists()


def test_the_manual_names_every_array_and_header_field(path):
    manual = (KEPT.parents[1] / "docs" / "files.md").read_text(encoding="utf-8")
    for make, _ in (FITS | ACCUMULATORS).values():
        make().save(path)
        with np.load(path, allow_pickle=False) as file:
            names = {*dict(file), *json.loads(file["header"].item())}
        missing = {name for name in names if f"`{name}`" not in manual}
        assert all(f"`{name.removeprefix('search_')}`" in manual for name in missing), missing


def test_a_truncated_file_is_refused(path):
    whole = (KEPT / "v1_polynomial_fit.npz").read_bytes()
    for size in [*range(0, len(whole), 97), len(whole) - 1]:
        path.write_bytes(whole[:size])
        with pytest.raises(ValueError, match="saved.npz is (truncated|not a ridgecore file)"):
            rc.load(path)


def test_a_changed_byte_is_refused_or_harmless(path):
    whole, expected = (KEPT / "v1_grouped_fit.npz").read_bytes(), FITS["grouped_fit"][0]()
    for at in range(0, len(whole), 41):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :])
        try:
            loaded = rc.load(path)
        except ValueError as error:
            assert "saved.npz" in str(error)
        else:
            assert_same(loaded, expected, x, 1e-7)


@pytest.mark.parametrize(
    "write",
    [
        lambda file: file.write(b"x,y\n1,2\n"),
        lambda file: pickle.dump([1], file),
        lambda file: np.save(file, x),
        lambda file: np.savez(file, x=x),
        lambda file: np.savez(file, header=x),
        lambda file: np.savez(file, header=np.array([{}], object)),
        lambda file: np.savez(file, header='{"format": "other", "version": 1}'),
    ],
)
def test_a_foreign_file_is_refused(write, path):
    with path.open("wb") as file:
        write(file)
    with pytest.raises(ValueError, match="not a ridgecore file"):
        rc.load(path)


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_a_shape_that_the_file_cannot_hold_is_refused(compression, path):
    with zipfile.ZipFile(KEPT / "v1_polynomial_fit.npz") as source:
        members = {name: source.read(name) for name in source.namelist()}
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    assert rc.load(path).n_samples == 40
    with zipfile.ZipFile(path, "a", compression) as archive, archive.open("more.npy", "w") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)}
        np.lib.format.write_array_header_1_0(file, header)
    with pytest.raises(ValueError, match="saved.npz is truncated or damaged.*shape"):
        rc.load(path)


def test_version_1_takes_any_unit_since_it_recorded_none():
    units = pytest.importorskip("astropy.units")
    fit = rc.load(KEPT / "v1_grouped_fit.npz")
    assert np.array_equal(fit.predict(x * units.m), fit.predict(x))
    total = rc.load(KEPT / "v1_wide_accumulator.npz").update(WIDE * units.m, y * units.s)
    assert total.n_samples == 45


def test_a_newer_file_is_refused(path):
    rc.LinearAccumulator().save(path)
    rewrite(path, {"version": 3})
    with pytest.raises(ValueError, match="version 3.*upgrade"):
        rc.load(path)


@pytest.mark.parametrize(
    "changes",
    [
        {"factor": None},
        {"factor": np.zeros((1, 2, 2))},
        {"height": [1e9]},
        {"design": [5]},
        {"c": np.zeros((1, 1))},
        {"z": np.array([[None] * 3])},
        {"header": {"degree": 7}},
        {"header": {"shape": [4]}},
        {"header": {"shape": [10**9, 10**9]}},
        {"header": {"kind": "linear", "width": 10**12}},
        {"header": {"measures": [["z", "", False]]}},
        {"header": {"dimensions": ["lat"]}},
        {"header": {"kind": "spline"}},
        {"header": {"content": "table"}},
    ],
    ids=str,
)
def test_parts_that_do_not_belong_together_are_refused(changes, path):
    rc.fit_polynomial(x, y, 2).save(path)
    rewrite(path, **changes)
    with pytest.raises(ValueError, match="damaged"):
        rc.load(path)


@pytest.mark.parametrize("error", [OSError(28, "No space left"), KeyboardInterrupt()])
def test_a_failed_save_keeps_the_old_file_and_leaves_no_other(error, path, monkeypatch):
    def fail(descriptor):
        raise error

    rc.LinearAccumulator().save(path)
    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(error)):
        rc.fit_polynomial(x, y, 2).save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_the_path_is_used_as_given(tmp_path):
    total = rc.LinearAccumulator()
    total.save(str(tmp_path / "plain"))
    assert [each.name for each in tmp_path.iterdir()] == ["plain"]
    with pytest.raises(FileNotFoundError, match="total.npz'$"):
        total.save(tmp_path / "absent" / "total.npz")


@pytest.mark.skipif(os.name != "posix", reason="needs links, modes and pipes")
def test_saving_respects_links_modes_and_special_files(path):
    link, pipe = path.with_name("link"), path.with_name("pipe")
    path.touch(0o600)
    link.symlink_to(path)
    rc.LinearAccumulator().save(link)
    assert link.is_symlink() and path.stat().st_mode & 0o777 == 0o600
    assert rc.load(path).n_samples == 0
    os.mkfifo(pipe)
    with pytest.raises(OSError, match="not a regular file"):
        rc.LinearAccumulator().save(pipe)
    assert pipe.is_fifo()
