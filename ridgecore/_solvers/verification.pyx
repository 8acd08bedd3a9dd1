"""Tests of an answer's fitted values, for the solvers that have no condition test.

`condition` is that of the independent terms, by which the promised error grows.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport fabs, isfinite
from libc.stdint cimport uint32_t

from ridgecore._numerics.dense cimport add_scaled, clear, column, next_random, norm, vector
from ridgecore._numerics.double_double cimport to_double
from ridgecore._numerics.workspace cimport take, take_doubles, take_matrix
from ridgecore._solvers.problem cimport side_of
from ridgecore._solvers.solution cimport sizes_of
from ridgecore._summary.record cimport UNKNOWN_RANK


cdef double TOLERANCE = 1e-11  # Of the norm of y: a tenth of the promised accuracy.
cdef double ROUNDINGS = 4  # Of the ten that are promised.
cdef double NEAR_OVERFLOW = 1e290  # The sums of a test would overflow before the answer does.
cdef double SUM_OF_TERMS = 100  # Over the sum of the dependent ones alone, at most.


cdef double tolerance_of(
    const Problem* problem, const Answer* answer, Py_ssize_t target, double condition
) noexcept nogil:
    """Dependent terms also have the rounding of their move, as far as that is allowed to go."""
    cdef Matrix r = problem.summary.factor
    cdef double whole = sizes_of(problem.summary, target).whole, terms = 0
    cdef Py_ssize_t k
    if problem.penalty.constraints:  # They can force a fit that is far larger than y.
        whole = max(whole, answer.misfit[target])
    if problem.summary.head.rank == UNKNOWN_RANK:
        for k in range(r.columns):
            terms += fabs(column(answer.z, target)[k]) * norm(column(r, k), r.rows)
    terms = min(terms, SUM_OF_TERMS * problem.farthest_move * whole) if terms else 0
    return max(TOLERANCE * whole, ROUNDINGS * DBL_EPSILON * max(condition * whole, terms))


cdef void add_fit(Matrix r, double sign, const double* z, double* out) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(r.columns):
        if isfinite(z[k]) or norm(column(r, k), r.rows):  # A term that vanishes may overflow.
            add_scaled(out, sign * z[k], column(r, k), r.rows)


cdef void find_misfit(
    const Summary* summary, Py_ssize_t target, const double* z, double* out
) noexcept nogil:
    """Qᵀy - Rz, for a z that includes the shift."""
    cdef Py_ssize_t i
    for i in range(summary.factor.rows):
        out[i] = to_double(side_of(summary, target, i))
    add_fit(summary.factor, -1, z, out)


cdef bint gives_its_misfit(
    const Problem* problem, const Answer* answer, double condition, Workspace* space
) noexcept nogil:
    """Whether |Rz - Qᵀy| is what the solver says."""
    cdef const Summary* summary = problem.summary
    cdef Py_ssize_t height = summary.factor.rows, j
    cdef double* misfit = take_doubles(space, height)
    cdef double error
    if space.failed or problem.is_probe:  # The fit itself has passed.
        return not space.failed
    for j in range(answer.z.columns):
        if sizes_of(summary, j).whole > NEAR_OVERFLOW:
            continue
        find_misfit(summary, j, column(answer.z, j), misfit)
        error = fabs(norm(misfit, height) - answer.misfit[j])
        if not error <= tolerance_of(problem, answer, j, condition):
            return False
    return True


cdef bint give_the_same_fit(
    const Problem* problem, const Answer* answer, const Answer* other, double condition,
    Workspace* space,
) noexcept nogil:
    cdef Matrix r = problem.summary.factor
    cdef double* difference = take_doubles(space, r.rows)
    cdef Py_ssize_t j
    if space.failed:
        return False
    for j in range(answer.z.columns):
        clear(vector(difference, r.rows))
        add_fit(r, 1, column(answer.z, j), difference)
        add_fit(r, -1, column(other.z, j), difference)
        if not norm(difference, r.rows) <= tolerance_of(problem, answer, j, condition):
            return False
    return True


cdef Problem jittered(const Problem* problem, Workspace* space) noexcept nogil:
    """The problem with other last digits in R, so that a solver rounds differently throughout."""
    cdef Matrix r = problem.summary.factor
    cdef Problem out = problem[0]
    cdef Summary* summary = <Summary*>take(space, 1, sizeof(Summary))
    cdef Matrix moved = take_matrix(space, r.rows, r.columns)
    cdef uint32_t state = 1
    cdef Py_ssize_t i, k
    if space.failed:
        return out
    for k in range(r.columns):
        for i in range(r.rows):
            column(moved, k)[i] = column(r, k)[i] * (1 + 2 * DBL_EPSILON * next_random(&state))
    summary[0] = problem.summary[0]
    summary.factor = moved
    out.summary = summary
    return out
