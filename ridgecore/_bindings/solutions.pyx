"""The solution records of a batch, as Python holds them."""

import math

import numpy as np

cimport cython
from libc.string cimport memcpy

from ridgecore._bindings.buffers cimport address, aligned, doubles, require
from ridgecore._bindings.records cimport dtype_of, field_of
from ridgecore._solvers.solution cimport Solver
from ridgecore._solvers.status cimport Status, is_solved
from ridgecore._solvers.writer cimport is_representable

cdef object empty = np.empty
cdef Py_ssize_t Z_OFFSET = sizeof(Solution) // 8

cdef Solution blank
SOLUTION = dtype_of(blank, sizeof(Solution))

STATUSES = {
    "OK": <int>Status.OK,
    "RANK_DEFICIENT": <int>Status.RANK_DEFICIENT,
    "EMPTY": <int>Status.EMPTY,
    "HAS_NAN": <int>Status.HAS_NAN,
    "UNFINISHED": <int>Status.UNFINISHED,
    "INVALID": <int>Status.INVALID,
    "OUT_OF_RANGE": <int>Status.OUT_OF_RANGE,
    "OUT_OF_MEMORY": <int>Status.OUT_OF_MEMORY,
}

SOLVERS = {
    <int>Solver.NO_SOLVER: "none",
    <int>Solver.TRIANGULAR: "triangular",
    <int>Solver.DUAL: "dual",
    <int>Solver.NORMAL: "normal",
    <int>Solver.GRADED_DD: "graded_dd",
    <int>Solver.GRADED_LONG: "graded_long",
    <int>Solver.GRADED_TRUNCATED: "graded_truncated",
    <int>Solver.PIVOTED_QR: "pivoted_qr",
    <int>Solver.LASSO_NORMAL: "lasso_normal",
    <int>Solver.LASSO_DUAL: "lasso_dual",
    <int>Solver.LASSO_DOUBLE: "lasso_double",
    <int>Solver.LASSO_DD: "lasso_dd",
    <int>Solver.LASSO_LONG: "lasso_long",
    <int>Solver.CONSTRAINED_DOUBLE: "constrained_double",
    <int>Solver.CONSTRAINED_DD: "constrained_dd",
    <int>Solver.CONSTRAINED_LONG: "constrained_long",
}


cdef inline int severity(Status status) noexcept nogil:
    """The values are released, and out of order."""
    if status == Status.UNFINISHED:
        return <int>Status.HAS_NAN + 2
    return <int>Status.HAS_NAN + 1 if status == Status.OUT_OF_RANGE else <int>status


cdef Solutions solutions_in(records, double* first, Py_ssize_t count, Py_ssize_t size):
    """For an array that compiled code has made, and the address of its data."""
    cdef Solutions out = Solutions.__new__(Solutions)
    out.records, out.first = records, first
    out.count, out.size, out.width = count, size, Z_OFFSET + 2 * size
    return out


cdef Solutions new_solutions(tuple shape, Py_ssize_t size):
    records = empty((*shape, Z_OFFSET + 2 * size))
    return solutions_in(records, <double*>address(records), math.prod(shape), size)


@cython.final
cdef class Solutions:
    """A record for each fit or, with one more axis, for each of its alphas."""

    def __init__(self, records):
        records = aligned(records)
        self.records, self.width = records, records.shape[-1]
        self.size = (self.width - Z_OFFSET) // 2
        require(self.size > 0 and self.width == Z_OFFSET + 2 * self.size, "solution records")
        self.count = records.size // self.width
        self.first = doubles(records, self.count * self.width)

    def __reduce__(self):
        return Solutions, (self.records,)

    def __len__(self):
        return len(self.records)

    def field(self, str name):
        """A view of one field of the struct `Solution`."""
        return field_of(self.records, SOLUTION, name)

    @property
    def z(self):
        """The coefficients in the working basis."""
        return self.records[..., Z_OFFSET : Z_OFFSET + self.size]

    @property
    def c(self):
        """The coefficients of the user's terms."""
        return self.records[..., Z_OFFSET + self.size :]

    def single_c(self, Py_ssize_t first_term):
        """A copy of a single fit's c from this term on, made sooner than by slicing."""
        require(self.count == 1 and 0 <= first_term <= self.size, "a single fit")
        cdef Py_ssize_t count = self.size - first_term
        out = empty(count)
        memcpy(address(out), self.first + self.width - count, 8 * count)
        return out

    @property
    def worst_status(self):
        cdef Status worst = Status.OK
        for number in range(self.count):
            if severity(self.at(number).status) > severity(worst):
                worst = self.at(number).status
        return <int>worst

    def mark_out_of_range(self):
        """Give that status to fits whose coefficients or rss float64 cannot hold.

        Returns whether all fits are still OK. That, and the worst error noted on the way, spare
        further passes over a million records.
        """
        cdef Solution* solution
        cdef bint all_ok = True
        cdef double worst = 0
        for number in range(self.count):
            solution = <Solution*>self.at(number)
            if is_solved(solution.status) and not is_representable(solution):
                solution.status = Status.OUT_OF_RANGE
            all_ok &= solution.status == Status.OK
            worst = max(worst, solution.evaluation_error)
        self.worst_error = worst
        return all_ok

    @property
    def worst_evaluation_error(self):
        cdef double worst = 0
        if self.worst_error is not None:
            return self.worst_error
        for number in range(self.count):
            worst = max(worst, self.at(number).evaluation_error)
        return worst

    def take(self, fits):
        return Solutions(self.records[fits])
