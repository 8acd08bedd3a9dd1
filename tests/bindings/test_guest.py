"""Behaviour inside someone else's program: threads, processes, signals, memory and limits."""

import os
import signal
import subprocess
import sys
import textwrap
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import samples
import scipy.sparse
from numpy.testing import assert_array_equal

import ridgecore as rc

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")

# Only there to turn a hang into a failure.
PATIENCE = 60
PRELUDE = """
import os, signal, sys, threading
import numpy as np
import ridgecore as rc
rng = np.random.default_rng(0)
"""


@pytest.fixture
def run(tmp_path):
    """Return a function that runs code in a new interpreter and returns what it printed."""

    def run(code, **variables):
        # A Dask cluster in an earlier test leaves several of these set.
        environment = {k: v for k, v in os.environ.items() if not k.endswith("_NUM_THREADS")}
        result = subprocess.run(
            [sys.executable, "-c", PRELUDE + textwrap.dedent(code)],
            env={**environment, "OPENBLAS_NUM_THREADS": "1", **variables},
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )
        assert result.returncode == 0, result.stderr
        return result.stdout.strip()

    return run


def each_in_a_child(codes):
    """Return code that runs each of these in a fork, which costs less than a new interpreter."""
    return f"""
        for code in {[textwrap.dedent(code) for code in codes]!r}:
            if os.fork() == 0:
                exec(code)
                sys.stdout.flush()
                os._exit(0)
            assert os.wait()[1] == 0, code
    """


def job(name):
    """Return a fit, as a function of `workers`, large enough to be shared among threads."""
    n, rng = 300_007, np.random.default_rng(0)
    x, y, X = rng.random(n), rng.random(n), rng.random((n, 4))
    function, arguments, options = {
        "polynomial": (rc.fit_polynomial, (x, y, 9), {}),
        "heavy_tails": (rc.fit_polynomial, (np.tan(3.14 * (x - 0.5)), y, 9, 0.1), {}),
        "noise_free": (rc.fit_polynomial, (x, x**3, 3), {}),
        "weights": (rc.fit_polynomial, (x, samples.with_gaps(y), 3), {"sample_weight": X[:, 0]}),
        "linear": (rc.fit_linear, (X, y), {}),
        "collinear": (rc.fit_linear, (x[:, None] + 1e-7 * X, y), {}),
        "surface": (rc.fit_surface, (X[:, :2], y, 3), {}),
        "wide": (rc.fit_linear, (X[:300_000].reshape(100, -1), y[:100], 1.0), {}),
        "batch": (rc.fit_polynomial, (x[:100], y[:300_000].reshape(100, -1), 3), {}),
        "gaps": (rc.fit_polynomial, (x[:100], samples.with_gaps(X[7:].reshape(100, -1)), 2), {}),
        "groups": (rc.fit_polynomial, (x, y, 2), {"groups": rng.integers(1000, size=n)}),
    }[name]
    return lambda workers: function(*arguments, nan_policy="omit", workers=workers, **options)


def bits(fit):
    return np.asarray(fit.rss).tobytes() + np.asarray(fit.coef).tobytes()


JOBS = [
    "polynomial",
    "heavy_tails",
    "noise_free",
    "weights",
    "linear",
    "collinear",
    "wide",
    "surface",
]
JOBS += ["batch", "gaps", "groups"]


@pytest.mark.filterwarnings("ignore::ridgecore.PrecisionWarning")
@pytest.mark.parametrize("name", JOBS)
def test_any_number_of_workers_gives_the_same_bits(name):
    fit = job(name)
    assert len({bits(fit(workers)) for workers in (1, 2, 3, 7, None)}) == 1


@pytest.mark.filterwarnings("ignore::ridgecore.PrecisionWarning")
def test_concurrent_calls_give_the_bits_of_serial_ones():
    fits = [job(name) for name in ("polynomial", "heavy_tails", "linear", "batch")]
    expected = [bits(fit(1)) for fit in fits]
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(lambda fit: bits(fit(2)), fits * 4)) == expected * 4


def test_threads_can_share_one_fit():
    x, y = samples.curve(n=100_000)
    shared, own = rc.fit_polynomial(x, y, 5), rc.fit_polynomial(x, y, 5)
    with ThreadPoolExecutor(4) as pool:
        for cov, fitted in pool.map(lambda _: (shared.cov, shared.predict(x)), range(8)):
            assert_array_equal(cov, own.cov)
            assert_array_equal(fitted, own.predict(x))


def test_an_error_in_one_call_does_not_spoil_the_next():
    x, y = samples.curve(n=300_000)
    before = bits(rc.fit_polynomial(x, y, 3, workers=2))
    with pytest.raises(ValueError, match="is inf"):
        rc.fit_polynomial(x, np.where(x > 0.99, np.inf, y), 3, workers=2)
    assert bits(rc.fit_polynomial(x, y, 3, workers=2)) == before


@pytest.mark.parametrize("name", ["polynomial", "linear", "batch"])
def test_other_threads_run_during_a_fit(name):
    X = np.random.default_rng(0).random((2, 3_000_000), np.float32)
    windows = np.lib.stride_tricks.sliding_window_view(X[0, :300_000], 40)
    fit, *arguments = {
        "polynomial": (rc.fit_polynomial, *X, 20),
        "linear": (rc.fit_linear, windows, X[1, : len(windows)]),
        "batch": (rc.fit_polynomial, *X.reshape(2, 100, -1), 3),
    }[name]
    ticks, done = [], threading.Event()

    def tick():
        while not done.is_set():
            ticks.append(None)
            time.sleep(1e-4)

    # With so long an interval, the other thread runs only when this one gives up the GIL.
    interval, thread = sys.getswitchinterval(), threading.Thread(target=tick)
    sys.setswitchinterval(PATIENCE)
    thread.start()
    try:
        for _ in range(50):
            start = len(ticks)
            fit(*arguments, workers=1)
            if (seen := len(ticks) - start) >= 20:
                break
    finally:
        done.set()
        thread.join()
        sys.setswitchinterval(interval)
    assert seen >= 20


@posix_only
def test_a_forked_child_can_fit(run):
    code = f"""
        x, y = rng.random((2, 1_000_000))
        rss = rc.fit_polynomial(x, y, 5, workers=2).rss
        if (child := os.fork()) == 0:
            signal.alarm({PATIENCE // 2})
            os._exit(int(rc.fit_polynomial(x, y, 5, workers=2).rss != rss))
        print(os.waitpid(child, 0)[1], rc.fit_polynomial(x, y, 5, workers=2).rss == rss)
    """
    assert run(code) == "0 True"


@posix_only
def test_a_child_that_is_forked_in_the_middle_of_a_call_can_make_it_too(run):
    code = f"""
        table, y, total = rng.random((400, 300)), rng.random(400), rc.LinearAccumulator()
        calls = [
            lambda: rc.fit_polynomial(2000 + y, y, 20, 1.0).stderr,
            lambda: total.update(table, y),
        ]
        def repeat(call):
            while not done.is_set():
                call()
        for call in calls:
            call()  # So that no import is under way.
            done, thread = threading.Event(), threading.Thread(target=repeat, args=[call])
            thread.start()
            for _ in range(4):
                done.wait(0.02)
                if os.fork() == 0:
                    signal.alarm({PATIENCE // 10})
                    call()
                    os._exit(0)
                print(os.wait()[1], end="")
            done.set()
            thread.join()
    """
    assert run(code) == "0" * 8


@posix_only
@pytest.mark.parametrize("workers", [1, 2])
def test_ctrl_c_stops_a_long_fit_and_leaves_the_library_usable(run, workers):
    code = f"""
        signal.signal(signal.SIGINT, signal.default_int_handler)
        endless = np.broadcast_to(0.5, 10**14)
        threading.Timer(0.2, os.kill, (os.getpid(), {int(signal.SIGINT)})).start()
        try:
            rc.fit_polynomial(endless, endless, 9, 1.0, workers={workers})
        except KeyboardInterrupt:
            x = rng.random(500_000)
            print(round(rc.fit_polynomial(x, 3 * x, 1, workers={workers}).coef[1], 9))
    """
    assert run(code) == "3.0"


@linux_only
@pytest.mark.parametrize(
    ("setup", "workers", "variables"),
    [
        ("pass", 1, {}),
        ("pass", None, {"OMP_NUM_THREADS": "1"}),
        ("os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])", None, {}),
        ("os.process_cpu_count = lambda: 1", None, {}),
        ("import threadpoolctl as t; t.threadpool_limits(1)", None, {"OPENBLAS_NUM_THREADS": ""}),
    ],
    ids=["workers", "OMP_NUM_THREADS", "affinity", "process_cpu_count", "threadpoolctl"],
)
def test_a_limit_of_one_thread_starts_no_other(run, setup, workers, variables):
    code = f"""
        {setup}
        x, y = rng.random((2, 2_000_000))
        before = len(os.listdir("/proc/self/task"))
        rc.fit_polynomial(x, y, 9, workers={workers})
        print(len(os.listdir("/proc/self/task")) - before)
    """
    assert run(code, **variables) == "0"


@linux_only
def test_a_large_fit_uses_a_second_core(run):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("there is only one core")
    code = """
        import threadpoolctl  # BLAS has one thread here, by its own variable.
        x, y = rng.random((2, 2_000_000))
        before = len(os.listdir("/proc/self/task"))
        rc.fit_polynomial(x, y, 9)
        print(len(os.listdir("/proc/self/task")) - before)
    """
    assert int(run(code)) >= 1


def test_no_global_state_changes(run):
    pytest.importorskip("threadpoolctl")
    code = """
        import scipy.linalg, threadpoolctl
        def state():
            pools = [pool["num_threads"] for pool in threadpoolctl.threadpool_info()]
            subnormal = float(np.float64(1e-308) / 1024)
            return (np.geterr(), np.get_printoptions(), pools, dict(os.environ), subnormal.hex(),
                    np.random.get_state()[1].tobytes(), np.random.get_state()[2])
        before = state()
        X = rng.standard_cauchy((200_000, 3))
        rc.fit_polynomial(X[:, 0], X[:, 1], 9, 0.1).predict(X[:, 0])
        rc.fit_linear(X, X[:, 0]).cov
        print(state() == before, 1e-308 / len(X) > 0)
    """
    assert run(code, OPENBLAS_NUM_THREADS="2") == "True True"


# Name: (data made without temporaries, the call, megabytes allowed).
MEMORY = {
    "float64": ("x, y = rng.random((2, 10**7))", "rc.fit_polynomial(x, y, 9)", 16),
    "float32": ("x, y = rng.random((2, 2 * 10**7), 'f4')", "rc.fit_polynomial(x, y, 9)", 16),
    "careful": (
        "x, y = rng.random((2, 10**7), 'f4'); x[5] = 1e6",
        "rc.fit_polynomial(x, y, 9)",
        16,
    ),
    "converted": (
        "x, y, w = rng.integers(999, size=(2 * 10**7, 3), dtype='i2').view('>u2').T",
        "rc.fit_polynomial(x, y, 3, sample_weight=w)",
        16,
    ),
    "dates": (
        "x = np.arange(10**7).view('M8[s]'); y = rng.random(10**7, 'f4')",
        "rc.fit_polynomial(x, y, 3)",
        16,
    ),
    "omitted": (
        "x, y = rng.random((2, 2 * 10**7), 'f4'); y[::100] = np.nan; "
        "x = np.ma.array(x, mask=np.full(len(x), False))",
        "rc.fit_polynomial(x, y, 3, nan_policy='omit')",
        16,
    ),
    "linear": ("X = rng.random((2 * 10**6, 9), 'f4')", "rc.fit_linear(X[:, 1:], X[:, 0])", 32),
    "Fortran": ("X = rng.random((9, 10**6)).T", "rc.fit_linear(X[:, 1:], X[:, 0])", 32),
    "surface": ("X = rng.random((10**6, 3))", "rc.fit_surface(X[:, 1:], X[:, 0], 5)", 32),
    "wide": ("X = rng.random((20, 30_001))", "rc.fit_linear(X[:, 1:], X[:, 0], 1.0)", 64),
    "samples_first": ("Y = rng.random((5000, 2000), 'f4')", "rc.fit_polynomial(Y[:, 0], Y, 3)", 16),
    "middle_axis": (
        "Y = rng.random((40, 5000, 50), 'f4')[::-1]",
        "rc.fit_polynomial(Y[0, :, 0], Y, 3, axis=1)",
        16,
    ),
    "sorted_groups": (
        "x, y = rng.random((2, 10**7), 'f4'); g = np.arange(10**7, dtype='i4'); g //= 10**4",
        "rc.fit_polynomial(x, y, 2, groups=g)",
        16,
    ),
}


@linux_only
def test_memory_does_not_grow_with_the_rows(run):
    code = """
        def kilobytes(field):
            with open("/proc/self/status") as lines:
                return next(int(line.split()[1]) for line in lines if line.startswith(field))
        rc.fit_polynomial([0, 1, 2], [1, 3, 4], 1)
        {}
        before = kilobytes("VmRSS")
        {}
        print(kilobytes("VmHWM") - before)
    """
    found = run(each_in_a_child(code.format(setup, call) for setup, call, _ in MEMORY.values()))
    for (name, (*_, megabytes)), kilobytes in zip(MEMORY.items(), found.split(), strict=True):
        assert int(kilobytes) * 1024 < megabytes * 10**6, name


@pytest.mark.parametrize(
    ("fit", "shape", "arguments", "message"),
    [
        (rc.fit_polynomial, (10**9,), (101,), "100"),
        (rc.fit_polynomial, (10,), (10**12,), "100"),
        (rc.fit_surface, (10**6, 1), (101,), "100"),
        (rc.fit_linear, (10**6, 20_001), (), "20[,_ ]?000"),
        (rc.fit_surface, (10**6, 50), (4,), "20[,_ ]?000"),
        (rc.fit_surface, (10**6, 1000), (100,), "20[,_ ]?000"),
    ],
)
def test_a_problem_over_the_limit_is_refused_before_allocating(fit, shape, arguments, message):
    x, y = np.broadcast_to(1.0, shape), np.broadcast_to(1.0, shape[0])
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=message):
            fit(x, y, *arguments)
        assert tracemalloc.get_traced_memory()[1] < 10**6
    finally:
        tracemalloc.stop()


CAPPED = {
    "rc.fit_polynomial(column, column, 101)": "ValueError",
    "rc.fit_linear(table(20_001), column)": "ValueError",
    "rc.fit_surface(table(200), column, 2)": "ValueError",
    "rc.LinearAccumulator().update(table(20_001), column)": "ValueError",
    "rc.fit_linear(table(19_000), column)": "MemoryError",
    "rc.fit_linear(table(4_500), column)": "MemoryError",
}


@linux_only
def test_limits_hold_under_a_memory_cap(run):
    code = """
        import resource
        column = np.arange(30_000.0)
        table = lambda columns: np.broadcast_to(column[:, None], (len(column), columns))
        rc.fit_linear(rng.random((2000, 100)), column[:2000])
        with open("/proc/self/statm") as sizes:
            cap = int(sizes.read().split()[0]) * resource.getpagesize() + 2**28
        resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
        try:
            {}
        except {}:
            print(rc.fit_polynomial([0, 1, 2], [1, 3, 5], 1).coef.round(9))
    """
    printed = run(each_in_a_child(code.format(*case) for case in CAPPED.items()))
    assert printed.splitlines() == ["[1. 2.]"] * len(CAPPED)


@linux_only
def test_a_memory_cap_gives_an_error_or_the_same_bits(run):
    """Large blocks are mapped one by one, so that the cap is not met from freed ones."""
    code = """
        import resource
        x, y = rng.random((2, 96_000))
        labels, short = rng.integers(900, size=len(x)), y.reshape(12, -1)
        clustered, pinned = rc.Clustered(labels), rc.Through(0, 0)
        calls = [
            lambda **more: rc.rolling_polynomial(x, y, 2, 50, statistics=True, **more),
            lambda **more: rc.fit_polynomial(x[:12], short, [1, 2, 3], constraints=pinned, **more),
            lambda **more: rc.fit_polynomial(x, y, 2, loss="huber", **more),
            lambda **more: rc.fit_polynomial(x, y, 2, loss="clip", cov_type=clustered, **more),
            lambda **more: rc.fit_polynomial(x, y, 2, groups=labels, **more),
        ]
        for call in calls:
            expected, outcomes = call(workers=1).coef.tobytes(), set()
            for spare in 2 ** np.arange(17, 26):
                with open("/proc/self/statm") as sizes:
                    cap = int(sizes.read().split()[0]) * resource.getpagesize() + int(spare)
                resource.setrlimit(resource.RLIMIT_AS, (cap, -1))
                try:
                    outcomes.add(call(workers=1).coef.tobytes() == expected)
                except MemoryError:
                    outcomes.add(None)
                resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
            assert outcomes == {None, True}, (calls.index(call), outcomes)
    """
    run(code, MALLOC_MMAP_THRESHOLD_="90000")


def test_a_covariance_over_the_limit_is_refused():
    fit = rc.fit_linear(*samples.table(3, 20_001), 1.0)
    with pytest.raises(ValueError, match=r"20[,_ ]?000"):
        _ = fit.cov


@pytest.mark.parametrize("sparse", [scipy.sparse.csr_array, scipy.sparse.coo_matrix])
def test_sparse_input_is_refused_by_name(sparse):
    X, y = samples.table()
    with pytest.raises((TypeError, ValueError), match="sparse"):
        rc.fit_linear(sparse(X), y)
    with pytest.raises((TypeError, ValueError), match="sparse"):
        rc.fit_surface(sparse(X), y, 2)
