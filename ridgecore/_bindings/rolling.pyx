"""Fit the window of every row, in pieces that threads share."""

import numpy as np

cimport cython
from libc.stdint cimport int8_t, int64_t

from ridgecore._bindings.arrays cimport Data
from ridgecore._bindings.buffers cimport address, doubles, integers, require
from ridgecore._bindings.loop cimport QUIET_TERMS, Items, for_each
from ridgecore._bindings.records cimport Model, Regulariser
from ridgecore._kernels.types cimport Kind
from ridgecore._kernels.windows cimport WindowKernels, WindowResults
from ridgecore._passes.edges cimport Reach, find_edges
from ridgecore._passes.rolling cimport Rolling, roll_pieces

from ridgecore._kernels.dispatch import window_address


cdef enum:
    PIECE_ROWS = 4096  # Few are then read twice, and a piece of a few columns fits the L2 cache.
    PIECE_VALUES = 1 << 19  # Limits the copy of very wide rows.


@cython.final
cdef class Edges:
    """Which rows each window holds, as `Reach` describes it. `keys` ascend within each group."""

    cdef Reach reach
    cdef object keys

    def __cinit__(self, keys, behind, ahead, bint is_centred, double epsilon=0):
        require(behind >= 0 and ahead >= 0, "windows that hold a row")
        self.keys = keys
        self.reach.is_centred = is_centred
        if keys is not None and keys.dtype.kind == "f":
            self.reach.numbers = doubles(keys, len(keys))
            self.reach.span = behind
            self.reach.epsilon = epsilon
            return
        if keys is not None:
            self.reach.ticks = integers(keys, len(keys))
        self.reach.behind = behind
        self.reach.ahead = ahead


cdef object cut_pieces(const Reach* reach, Py_ssize_t terms):
    """A piece reads its first window too, so it is nearly as long: one stretch, if linear."""
    cdef Py_ssize_t row = 0, count = reach.bounds[reach.groups], start, stop
    cdef Py_ssize_t least = min(<Py_ssize_t>PIECE_ROWS, PIECE_VALUES // terms + 1)
    cuts = [0]
    while row < count:
        find_edges(reach, row, row + 1, &start, &stop)
        row = min(row + max((stop - start) * 8 // 9, least), count)
        cuts.append(row)
    return np.array(cuts, np.int64)


cdef dict new_results(Rolling* call, Py_ssize_t first_term, bint statistics):
    shape = (call.batch.series, call.batch.rows.count)
    with_terms = (*shape, call.terms.size - first_term)
    out = {
        "coef": np.empty(with_terms),
        "fitted": np.empty(shape),
        "n_samples": np.empty(shape, np.int64),
        "status": np.empty(shape, np.int8),
    }
    call.n_samples = <int64_t*>address(out["n_samples"])
    call.status = <int8_t*>address(out["status"])
    call.results = WindowResults(
        first_term=first_term, coef=<double*>address(out["coef"]),
        fitted=<double*>address(out["fitted"]), stderr=NULL, rss=NULL, r2=NULL,
    )
    if statistics:
        out |= {"stderr": np.empty(with_terms), "rss": np.empty(shape), "r2": np.empty(shape)}
        call.results.stderr = <double*>address(out["stderr"])
        call.results.rss = <double*>address(out["rss"])
        call.results.r2 = <double*>address(out["r2"])
    return out


def roll(
    Data data not None, Model model not None, Regulariser regulariser not None, alphas,
    Edges edges not None, pool, *, Py_ssize_t min_samples, bint is_local, bint hides_constant,
    bint statistics,
):
    """Returns the results by name, with a row for each series. Rows in no group stay unwritten."""
    data.check(&model.terms, 1)
    require(data.batch.bounds != NULL and data.batch.bounds[0] == 0, "groups from the first row")
    require(model.terms.kind == Kind.POLYNOMIAL if is_local else model.degree == 1, "plain terms")
    cdef Py_ssize_t count = data.batch.bounds[data.batch.groups]
    require(edges.keys is None or len(edges.keys) == count, "a key for each row")
    cdef Rolling call
    call.batch = &data.batch
    call.terms = &model.terms
    call.kernels = <const WindowKernels*><size_t>window_address()
    call.is_local = is_local
    call.penalty = regulariser.penalty_of(model)[0]
    call.alphas = doubles(alphas, data.batch.series)
    call.min_samples = max(min_samples, 1)
    call.reach = edges.reach
    call.reach.bounds = data.batch.bounds
    call.reach.groups = data.batch.groups
    out = new_results(&call, hides_constant, statistics)
    cuts = cut_pieces(&call.reach, model.size)
    call.cuts = <int64_t*>address(cuts)
    call.pieces = len(cuts) - 1
    cdef double size = model.size, row_cost = 200 + size * size * (20 + size / 3)
    cdef Items items = Items(
        count=call.pieces * data.batch.series, cost=5000 + row_cost * count / max(call.pieces, 1),
        grain=1, one_by_one=model.size > QUIET_TERMS,
    )
    for_each(roll_pieces, &call, items, pool)
    return out
