# Gaussian elimination of F = R M⁻¹W⁻¹, for whichever `Real` the including file defines.

from ridgecore._numerics.dense cimport column, norm
from ridgecore._solvers.problem cimport TIER_GAP, Tier
from ridgecore._summary.record cimport UNKNOWN_RANK
from ridgecore._numerics.double_double cimport to_double, over, dd
from ridgecore._numerics.workspace cimport take
from ridgecore._kernels.types cimport Basis
from ridgecore._summary.basis cimport Change, triangle_start

include "../../_summary/recurrence.pxi"


cdef struct Elimination:
    Py_ssize_t rows
    Py_ssize_t columns
    Real* entries  # By columns.
    Real* floor  # Per column: entries under this are rounding.


cdef void fill(
    const Problem* problem, const Change* inverse, const Real* shares, Elimination* work
) noexcept nogil:
    cdef Matrix r = problem.summary.factor
    cdef double noise = 1e-13 if problem.summary.head.rank == UNKNOWN_RANK else 0
    cdef Py_ssize_t i, k, entry
    cdef DoubleDouble weight
    cdef Real scale, share
    cdef Real* values
    for k in range(work.columns):
        values, weight = work.entries + k * work.rows, problem.weight[k]
        weight.scale -= TIER_GAP * (<int>Tier.PENALISED - <int>problem.tier[k])
        scale = share = from_dd(over(dd(1), weight))
        for i in range(work.rows):
            values[i] = real(0)
        for entry in range(inverse.start[k], inverse.start[k + 1]):
            share = mul(scale, shares[entry])
            for i in range(0 if problem.tier[k] == Tier.FORBIDDEN else work.rows):
                values[i] = add(values[i], mul(real(column(r, inverse.row[entry])[i]), share))
        work.floor[k] = size_of(mul(real(noise * norm(column(r, k), work.rows)), share))


cdef bint eliminate(Elimination* work, Factors* out) noexcept nogil:
    """One step with complete pivoting. Returns False if nothing is left."""
    cdef Py_ssize_t rows = work.rows, row = 0, best = 0, i, k
    cdef Real zero = real(0), rounding = real(ROUNDING), pivot = zero, share, rest
    cdef Real* values
    for k in range(work.columns):
        values = work.entries + k * rows
        for i in range(rows):
            if larger(values[i], pivot) and larger(values[i], work.floor[k]):
                pivot, row, best = values[i], i, k
    if sign_of(pivot) == 0:
        return False
    cdef Real* source = work.entries + best * rows
    cdef Real reciprocal = div(real(1), pivot)
    out.pivots[out.rank] = to_dd(pivot)
    for k in range(work.columns):
        values = work.entries + k * rows
        share = mul(values[row], reciprocal) if larger(values[row], work.floor[k]) else zero
        column(out.right, out.rank)[k] = to_double(to_dd(share))
        for i in range(rows if k != best and sign_of(share) else 0):
            rest = sub(values[i], mul(source[i], share))
            values[i] = rest if larger(rest, mul(rounding, values[i])) else zero
        if k != best:
            values[row] = zero
    for i in range(rows):
        column(out.left, out.rank)[i] = to_double(to_dd(mul(source[i], reciprocal)))
        source[i] = zero
    return True


cdef void factorise(
    const Problem* problem, const Change* inverse, Factors* out, Workspace* space
) noexcept nogil:
    cdef Py_ssize_t rows = problem.summary.factor.rows, size = inverse.size
    cdef Real* shares = <Real*>take(space, inverse.start[size], sizeof(Real))
    cdef Elimination work = Elimination(
        rows, size, <Real*>take(space, rows * size, sizeof(Real)),
        <Real*>take(space, size, sizeof(Real)),
    )
    if space.failed:
        return
    fill_values(inverse, shares)
    fill(problem, inverse, shares, &work)
    while out.rank < rows and eliminate(&work, out):
        out.rank += 1
