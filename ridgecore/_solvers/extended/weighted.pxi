# F = R M⁻¹W⁻¹ with a bound on each entry's rounding, for whichever `Real` the including file
# defines. The graded solver's dual form and the spectrum both start from it.

from libc.math cimport INFINITY

from ridgecore._kernels.types cimport Basis, Matrix, Terms
from ridgecore._numerics.dense cimport binary_exponent, column
from ridgecore._numerics.double_double cimport DoubleDouble, dd, over, to_double
from ridgecore._numerics.workspace cimport should_stop, should_stop_if_large, take, take_doubles
from ridgecore._solvers.problem cimport TIER_GAP, Tier
from ridgecore._summary.basis cimport Change, raised, stem_of, triangle_start

include "../../_summary/recurrence.pxi"


cdef enum:
    MOST_LOG2_ERROR = -44  # Errors of 6e-14 in a matrix whose entries are of order one.
    GUARD_BITS = 6  # Between the rounding of one operation and what counts as zero.
    OTHER_TIER = 128 * TIER_GAP  # log2 of sizes that only a lighter tier of penalty reaches.


cdef struct BoundedMatrix:
    Real* entries
    double* log2_error  # Of a bound on each entry's rounding error.
    Py_ssize_t row_step
    Py_ssize_t column_step


cdef inline double rounded_off(Real value) noexcept nogil:
    return to_double(to_dd(value))


cdef BoundedMatrix take_zeros(
    Workspace* space, Py_ssize_t rows, Py_ssize_t columns, bint by_rows
) noexcept nogil:
    cdef BoundedMatrix a
    cdef Py_ssize_t at
    a.entries = <Real*>take(space, rows * columns, sizeof(Real))
    a.log2_error = take_doubles(space, rows * columns)
    a.row_step = columns if by_rows else 1
    a.column_step = 1 if by_rows else rows
    if space.failed:
        return a
    for at in range(rows * columns):
        a.entries[at] = real(0)
        a.log2_error[at] = -INFINITY
    return a


cdef inline void add_to_entry(
    BoundedMatrix a, Py_ssize_t i, Py_ssize_t k, Real part
) noexcept nogil:
    cdef Py_ssize_t at = i * a.row_step + k * a.column_step
    cdef Real total = add(a.entries[at], part)
    a.log2_error[at] = max(a.log2_error[at], bits_of(part) + binary_exponent(ROUNDING) - GUARD_BITS)
    a.entries[at] = total if bits_of(total) >= a.log2_error[at] + GUARD_BITS else real(0)


cdef inline Real inverse_weight(const Problem* problem, Py_ssize_t term) noexcept nogil:
    """An entry of W⁻¹, with the term's tier multiplied in."""
    cdef DoubleDouble weight = problem.weight[term]
    weight.scale += (<int>problem.tier[term] - <int>Tier.PENALISED) * TIER_GAP
    return from_dd(over(dd(1), weight))


cdef Real* weighted_inverse(
    const Problem* problem, const Change* inverse, Workspace* space
) noexcept nogil:
    """The entries of M⁻¹W⁻¹, laid out as those of M⁻¹."""
    cdef Py_ssize_t k, entry
    cdef Real scale
    cdef Real* shares = <Real*>take(space, inverse.start[inverse.size], sizeof(Real))
    if space.failed:
        return NULL
    fill_values(inverse, shares)
    for k in range(inverse.size):
        scale = inverse_weight(problem, k)
        for entry in range(inverse.start[k], inverse.start[k + 1]):
            shares[entry] = mul(shares[entry], scale)
    return shares


cdef void add_weighted_factor(
    Matrix r, const Change* inverse, const Real* shares, BoundedMatrix out, Workspace* space
) noexcept nogil:
    """Add F to the first rows of `out`. The shares are those of `weighted_inverse`."""
    cdef Py_ssize_t i, k, entry
    cdef const double* values
    for k in range(r.columns):
        if should_stop_if_large(space, r.columns):
            return
        for entry in range(inverse.start[k], inverse.start[k + 1]):
            values = column(r, inverse.row[entry])
            for i in range(r.rows):
                if values[i]:
                    add_to_entry(out, i, k, mul(real(values[i]), shares[entry]))
