"""Dask collections give the fit of their rows, and the rows stay where they are."""

import os
import subprocess
import sys
import tracemalloc

import checks
import dask
import dask.array as da
import dask.dataframe as dd
import exact
import numpy as np
import pandas as pd
import pytest
import samples
from dask.callbacks import Callback
from distributed import Client, LocalCluster

import ridgecore as rc
from ridgecore._bindings import pool as _threads

x, y = samples.curve("unix_time", 600)
X, Z = samples.table(600, 3)
WEIGHTS = samples.weights("some_zero", 600)
TABLE = pd.DataFrame(X, columns=["a", "chunks", "c"]).assign(z=Z, w=WEIGHTS)
NAMES = ["a", "chunks", "c"]


def lazy(array, chunks=100):
    return da.from_array(array, chunks)


class NothingRuns(Callback):
    def _start(self, graph):
        raise AssertionError("Something was computed.")


@pytest.mark.parametrize("chunks", [600, 7, ((0, 1, 2, 597, 0),)])
@pytest.mark.parametrize("kind", ["unix_time", "outlier"])
def test_any_blocks_give_the_polynomial_of_all_rows(chunks, kind):
    x, y = samples.curve(kind, 600)
    fit = rc.fit_polynomial(lazy(x, chunks), lazy(y, 250), 9, 1e-3, sample_weight=lazy(WEIGHTS))
    checks.assert_matches(fit, exact.polynomial(x, y, 9, 1e-3, sample_weight=WEIGHTS))


def test_columns_may_be_cut_too():
    checks.assert_matches(rc.fit_linear(lazy(X, (70, 2)), lazy(Z)), exact.linear(X, Z))
    fit = rc.fit_surface(lazy(X, (70, 1)), lazy(Z), 2, fit_intercept=False)
    checks.assert_matches(fit, exact.surface(X, Z, 2, fit_intercept=False))


def test_arguments_in_memory_mix_with_lazy_ones():
    solution = exact.linear(X, Z, sample_weight=WEIGHTS)
    checks.assert_matches(rc.fit_linear(lazy(X), list(Z), sample_weight=TABLE.w), solution)
    fit = rc.fit_linear(TABLE[NAMES], Z, sample_weight=lazy(WEIGHTS))
    checks.assert_matches(fit, solution)
    assert fit.terms == ("1", *NAMES)
    masked = np.ma.array(Z, mask=WEIGHTS == 0)
    solution = exact.linear(X, masked.filled(np.nan))
    for target in (masked, lazy(masked)):
        checks.assert_matches(rc.fit_linear(lazy(X), target), solution)


def test_a_memory_map_beside_a_dask_array_is_not_loaded(tmp_path):
    mapped = np.memmap(tmp_path / "y", float, "w+", shape=4_000_000)
    mapped[:] = 3
    tracemalloc.start()
    try:
        with dask.config.set(scheduler="synchronous"):
            fit = rc.fit_polynomial(da.arange(len(mapped), chunks=200_000), mapped, 1)
        assert tracemalloc.get_traced_memory()[1] < mapped.nbytes / 3
    finally:
        tracemalloc.stop()
    checks.assert_close(fit.coef, [3, 0])


def test_xarray_objects_backed_by_dask_stay_lazy():
    xarray = pytest.importorskip("xarray")
    wrapped = xarray.DataArray(lazy(x))
    fit = rc.fit_polynomial(x, xarray.DataArray(lazy(y)), 3)
    checks.assert_matches(fit, exact.polynomial(x, y, 3))
    with NothingRuns():
        assert isinstance(fit.predict(wrapped), da.Array)


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_batches_keep_their_axes_and_gaps(axis):
    Y = samples.with_gaps(y[:, None, None] * np.arange(1, 7).reshape(2, 3))
    moved = np.moveaxis(Y, 0, axis)
    fits = rc.fit_polynomial(x, lazy(moved, 150), 2, axis=axis, nan_policy="omit")
    for i, j in np.ndindex(2, 3):
        checks.assert_matches(fits[i, j], exact.polynomial(x, Y[:, i, j], 2))
    checks.assert_close(fits.predict(lazy(x)).compute(), fits.predict(x), 1e-14)


@pytest.mark.parametrize(
    ("as_arrays", "from_files"), [(False, False), (True, False), (False, True)]
)
def test_chunk_sizes_may_be_unknown(as_arrays, from_files, tmp_path):
    frame = dd.from_pandas(TABLE, npartitions=12)
    if from_files:
        frame.to_parquet(tmp_path)
        frame = dd.read_parquet(tmp_path)
    frame = frame[(frame.a > -1) & (frame.w < 1.9)]
    kept = TABLE[(TABLE.a > -1) & (TABLE.w < 1.9)]
    parts = frame[NAMES], frame.z, frame.w
    columns, target, weight = [part.values for part in parts] if as_arrays else parts
    fit = rc.fit_linear(columns, target, sample_weight=weight)
    checks.assert_matches(fit, exact.linear(kept[NAMES], kept.z, sample_weight=kept.w))
    assert fit.terms[1] == ("x0" if as_arrays else "a")
    checks.assert_close(fit.predict(columns).compute(), fit.predict(kept[NAMES]), 1e-14)


@pytest.mark.parametrize("shuffled", [False, True])
def test_the_columns_of_a_merged_frame_line_up(shuffled):
    keyed = TABLE.assign(key=np.random.default_rng(0).permutation(600))
    left = dd.from_pandas(keyed[[*NAMES, "key"]], npartitions=7)
    frame = left.merge(dd.from_pandas(keyed[["z", "key"]][::-1], npartitions=5), on="key")
    frame = frame.shuffle("a") if shuffled else frame
    checks.assert_matches(rc.fit_linear(frame[NAMES], frame.z), exact.linear(X, Z))


def test_frames_of_a_dask_that_pairs_rows_wrongly_are_refused(monkeypatch):
    frame = dd.from_pandas(TABLE, npartitions=3)
    monkeypatch.setattr(dask, "__version__", "2024.11.2")
    with pytest.raises(ImportError, match="2024.11.2.*2024.12 or later"):
        rc.fit_linear(frame[NAMES], frame.z)


def test_single_columns_of_parquet_files_line_up(tmp_path):
    times = TABLE.assign(t=pd.to_datetime(x.round(), unit="s"), y=y)
    dd.from_pandas(times, npartitions=12).to_parquet(tmp_path)
    frame = dd.read_parquet(tmp_path)
    fit = rc.fit_polynomial(frame.t, frame.y, 3)
    exact.assert_fitted(fit.predict(frame.t).compute(), exact.polynomial(x.round(), y, 3))
    checks.assert_matches(rc.fit_linear(frame[NAMES], frame.z), exact.linear(X, Z))


@pytest.mark.filterwarnings("ignore::ridgecore.GridEdgeWarning")
def test_gcv_chooses_the_degree_and_alpha():
    fit = rc.fit_polynomial(lazy(x), lazy(y), rc.Grid([0, 5, 15]), rc.Grid([0.0]), cv="gcv")
    solutions = [exact.polynomial(x, y, degree) for degree in (0, 5, 15)]
    scores = [[600 * each.rss / each.dof**2] for each in solutions]
    checks.assert_close(fit.selection.scores, scores, 1e-9)
    checks.assert_matches(fit, solutions[np.argmin(scores)])


def test_each_block_is_read_once_and_predict_reads_none():
    reads = []

    def noted(block):
        reads.append(len(block))
        return block

    both = lazy(np.column_stack([x, y])).map_blocks(noted, meta=np.empty((0, 2)))
    fit = rc.fit_polynomial(both[:, 0], both[:, 1], 3)
    values = fit.predict(both[:, 0])
    assert reads == [100] * 6
    assert values.chunks == ((100,) * 6,)
    exact.assert_fitted(values.compute(), exact.polynomial(x, y, 3))


def test_no_thread_of_ours_runs_inside_a_task(monkeypatch):
    started = []
    monkeypatch.setattr(_threads, "_default_workers", lambda: 4)
    monkeypatch.setattr(_threads.Pool, "start", lambda pool, work, count: started.append(count))
    big = np.linspace(0, 1, 2_000_000)
    blocks = da.from_array(big, 1_000_000, name=False)
    rc.fit_polynomial(blocks, blocks, 9).predict(blocks).compute()
    assert not any(started)
    rc.fit_polynomial(big, big, 9)
    assert any(started)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": np.arange(600) % 2}, "groups"),
        ({"alpha": "auto", "cv": 5}, "cv"),
        ({"alpha": "auto", "cv": "loo"}, "cv"),
        ({"alpha": "auto", "penalty": "lasso"}, "cv"),
        ({"workers": 2}, "workers"),
        ({"nan_policy": "drop"}, "nan_policy"),
        ({"sample_weight": WEIGHTS[:5]}, "sample_weight has 5 samples"),
        ({"sample_weight": 2.0}, "sample_weight must have an axis"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_options_are_refused_by_name_before_anything_runs(options, message):
    with NothingRuns(), pytest.raises(ValueError, match=message):
        rc.fit_polynomial(lazy(x), lazy(y), 2, **options)


def test_what_would_load_a_collection_is_refused():
    fit, frame = rc.fit_polynomial(x, y, 2), dd.from_pandas(TABLE, npartitions=3)
    with NothingRuns():
        for call in (
            lambda: fit.interval(lazy(x)),
            lambda: rc.polyfit(lazy(x), lazy(y), 2),
            lambda: rc.PolynomialAccumulator(2).update(lazy(x), lazy(y)),
            lambda: rc.fit_polynomial(dask.delayed(x), y, 2),
        ):
            with pytest.raises(TypeError, match="Dask"):
                call()
        with pytest.raises(ValueError, match="y must be a Dask collection too"):
            rc.fit_polynomial(frame.a, y, 2)
        with pytest.raises(ValueError, match="y has 6 blocks.*from one collection"):
            rc.fit_polynomial(frame.a, lazy(y), 2)


def test_errors_say_where_the_value_is():
    Y = np.column_stack([y, y])
    Y[432, 1] = np.nan
    with pytest.raises(ValueError, match=r"y\[432, 1\] is nan"):
        rc.fit_polynomial(lazy(x), lazy(Y), 2)
    with pytest.raises(ValueError, match=r"y\[1, 432\] is nan"):
        rc.fit_polynomial(lazy(x), lazy(Y.T), 2, axis=1)
    with pytest.raises(ValueError, match=r"In block 4: y\[32, 1\] is nan"):
        rc.fit_polynomial(lazy(x)[lazy(x) > 0], lazy(Y)[lazy(x) > 0], 2)
    with pytest.raises(ValueError, match="no usable row"):
        rc.fit_polynomial(lazy(x)[:0], lazy(y)[:0], 2)


def test_dask_is_not_imported_without_its_collections():
    script = "import sys, ridgecore; ridgecore.fit_polynomial([0, 1], [0, 1], 1).predict([2])"
    printed = subprocess.check_output([sys.executable, "-c", script + "; print(*sys.modules)"])
    assert b"dask" not in printed.split()


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=True,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # Its HTTP port, not a dashboard.
    ) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with Client(cluster) as client:
        client.wait_for_workers(2, timeout=60)
        yield client


def test_a_cluster_gives_the_same_fit(client):
    assert len({os.getpid(), *client.run(os.getpid).values()}) == 3
    fit = rc.fit_polynomial(lazy(x, 30), lazy(y, 30), 9, sample_weight=WEIGHTS)
    solution = exact.polynomial(x, y, 9, sample_weight=WEIGHTS)
    checks.assert_matches(fit, solution)
    exact.assert_fitted(fit.predict(lazy(solution.x)).compute(), solution)
    frame = dd.from_pandas(TABLE, npartitions=9)
    fits = rc.fit_surface(frame[NAMES], frame[["z", "w"]], 2)
    checks.assert_matches(fits[0], exact.surface(X, Z, 2))


def test_a_cluster_fits_a_cube_tile_by_tile(client):
    Y = samples.with_gaps(y[:, None, None] * np.arange(1, 25).reshape(4, 6))
    fits = rc.fit_polynomial(x, lazy(Y, (250, 3, 2)), 2, nan_policy="omit")
    for i, j in [(0, 0), (1, 3), (3, 5)]:
        checks.assert_matches(fits[i, j], exact.polynomial(x, Y[:, i, j], 2))


def test_only_a_summary_reaches_the_client(client):
    rows = da.linspace(0, 1, 8_000_000, chunks=1_000_000)
    tracemalloc.start()
    try:
        fit = rc.fit_polynomial(rows, 1 + 2 * rows, 1)
        assert tracemalloc.get_traced_memory()[1] < 4e6, "A block takes 8 MB."
    finally:
        tracemalloc.stop()
    checks.assert_close(fit.coef, [1, 2])


def test_a_worker_killed_part_way_changes_nothing(client, tmp_path):
    marker, before = tmp_path / "killed", set(client.run(os.getpid).values())
    counts = str(tmp_path / "count")

    def die_once(block):
        """On a worker's fifth block, by which time it holds summaries that are then lost."""
        with open(counts + str(os.getpid()), "a") as log:
            log.write(".")
            fifth = log.tell() == 5
        if fifth and os.getpid() in before:
            try:
                with marker.open("x") as file:
                    file.write(str(os.getpid()))
            except FileExistsError:
                return block
            os._exit(1)
        return block

    fit = rc.fit_polynomial(lazy(x, 20).map_blocks(die_once, meta=x[:0]), lazy(y, 20), 9)
    assert int(marker.read_text()) in before
    checks.assert_matches(fit, exact.polynomial(x, y, 9))
    client.wait_for_workers(2, timeout=60)
