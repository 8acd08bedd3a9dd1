# Gaussian elimination of F = R M⁻¹W⁻¹, for whichever `Real` the including file defines.

from libc.math cimport log2
from libc.stdint cimport uint32_t

from ridgecore._numerics.dense cimport next_random

include "weighted.pxi"


cdef enum:
    TRACERS = 3  # One alone could cancel by chance.


cdef struct Elimination:
    Py_ssize_t rows
    Py_ssize_t columns
    BoundedMatrix f  # By columns. The rows and columns of past pivots are exact zeros.
    # For each column, some rows of F for an R that is only the noise of its dependent columns.
    # They go through the same steps, and so show how large that noise has become.
    Real* tracers
    Real* floor  # Per column: entries under this are the rounding of R.
    double* exposure  # Per row: the share of the floor that it has.
    double* source_bits  # Of each entry in the pivot's column.


cdef inline void clear_entry(Elimination* work, Py_ssize_t i, Py_ssize_t k) noexcept nogil:
    work.f.entries[i + k * work.rows] = real(0)
    work.f.log2_error[i + k * work.rows] = -INFINITY


cdef inline bint is_above_floor(const Elimination* work, Py_ssize_t at) noexcept nogil:
    cdef Real floor = mul(work.floor[at // work.rows], real(work.exposure[at % work.rows]))
    return larger(work.f.entries[at], floor)


cdef void update_floor(Elimination* work, Py_ssize_t k) noexcept nogil:
    cdef Py_ssize_t i
    work.floor[k] = real(0)
    for i in range(k * TRACERS, (k + 1) * TRACERS):
        if larger(work.tracers[i], work.floor[k]):
            work.floor[k] = size_of(work.tracers[i])


cdef void fill_tracers(
    const Problem* problem, const Change* inverse, const Real* shares, Elimination* work,
    double* noise,
) noexcept nogil:
    cdef uint32_t state = 0
    cdef Py_ssize_t i, k, entry
    cdef Real total
    for i in range(TRACERS):
        for k in range(work.columns):
            noise[k] = problem.truncation.noise[k] if problem.truncation else 0
            noise[k] *= 2 * next_random(&state)
            total = real(0)
            for entry in range(inverse.start[k], inverse.start[k + 1]):
                if noise[inverse.row[entry]]:
                    total = add(total, mul(shares[entry], real(noise[inverse.row[entry]])))
            work.tracers[i + k * TRACERS] = total
    for k in range(work.columns):
        update_floor(work, k)
    for i in range(work.rows):
        work.exposure[i] = problem.truncation.exposure[i] if problem.truncation else 1


cdef void fill(
    const Problem* problem, const Change* inverse, const Real* shares, Elimination* work,
    Workspace* space,
) noexcept nogil:
    cdef Py_ssize_t i
    add_weighted_factor(problem.summary.factor, inverse, shares, work.f, space)
    if problem.tier[0] == Tier.FORBIDDEN:
        for i in range(work.rows):
            clear_entry(work, i, 0)


cdef Py_ssize_t find_pivot(const Elimination* work) noexcept nogil:
    """The place of the largest entry above its floor, or -1."""
    cdef Py_ssize_t best = -1, k, at
    cdef Real largest = real(0)
    for k in range(work.columns):
        for at in range(k * work.rows, (k + 1) * work.rows):
            if larger(work.f.entries[at], largest) and is_above_floor(work, at):
                largest = work.f.entries[at]
                best = at
    return best


cdef bint is_resolved(const Elimination* work, Py_ssize_t pivot) noexcept nogil:
    """Whether all errors are negligible beside the pivot, or under the floor."""
    cdef double limit = -INFINITY, floor
    cdef Py_ssize_t k, at
    if pivot >= 0:
        limit = bits_of(work.f.entries[pivot]) + MOST_LOG2_ERROR
    for k in range(work.columns):
        floor = bits_of(work.floor[k])
        for at in range(k * work.rows, (k + 1) * work.rows):
            if work.f.log2_error[at] <= limit:
                continue
            if work.f.log2_error[at] > floor + log2(work.exposure[at % work.rows]):
                return False
    return True


cdef void reduce_column(
    Elimination* work, Py_ssize_t k, Py_ssize_t source, Real share, double share_error
) noexcept nogil:
    """Take this share of the source column from column k."""
    cdef Real* values = work.f.entries + k * work.rows
    cdef double* error = work.f.log2_error + k * work.rows
    cdef const Real* source_values = work.f.entries + source * work.rows
    cdef const double* source_error = work.f.log2_error + source * work.rows
    cdef double share_bits = bits_of(share)
    cdef Real rest, rounding = real(ROUNDING)
    cdef Py_ssize_t i
    for i in range(work.rows):
        error[i] = max(error[i], share_bits + source_error[i], share_error + work.source_bits[i])
        if sign_of(share) and sign_of(source_values[i]):
            rest = sub(values[i], mul(source_values[i], share))
            values[i] = rest if larger(rest, mul(rounding, values[i])) else real(0)
    for i in range(TRACERS):
        rest = mul(work.tracers[i + source * TRACERS], share)
        work.tracers[i + k * TRACERS] = sub(work.tracers[i + k * TRACERS], rest)
    update_floor(work, k)


cdef void eliminate(Elimination* work, Py_ssize_t pivot, Factors* out) noexcept nogil:
    """Move the pivot's row and column into the factors."""
    cdef Py_ssize_t rows = work.rows, row = pivot % rows, source = pivot // rows, i, k, at
    cdef const Real* source_values = work.f.entries + source * rows
    cdef Real share, reciprocal = div(real(1), source_values[row])
    cdef double share_error, pivot_bits = bits_of(source_values[row])
    cdef bint is_noise
    cdef double pivot_error = work.f.log2_error[pivot]
    out.pivots[out.rank] = to_dd(source_values[row])
    for i in range(rows):
        work.source_bits[i] = bits_of(source_values[i])
        column(out.left, out.rank)[i] = rounded_off(mul(source_values[i], reciprocal))
    for k in range(work.columns):
        at = row + k * rows
        share = mul(work.f.entries[at], reciprocal)
        is_noise = not is_above_floor(work, at)
        column(out.right, out.rank)[k] = 0 if is_noise else rounded_off(share)
        if is_noise and bits_of(share) > OTHER_TIER:  # Other noise may hide a true entry for now.
            share = real(0)
        share_error = max(work.f.log2_error[at], bits_of(share) + pivot_error) - pivot_bits
        if k != source and share_error > -INFINITY:
            reduce_column(work, k, source, share, share_error)
            clear_entry(work, row, k)
    for i in range(rows):
        clear_entry(work, i, source)
    out.rank += 1


cdef bint factorise(
    const Problem* problem, const Change* inverse, Factors* out, Workspace* space
) noexcept nogil:
    """With complete pivoting. Returns whether the error bounds show the factors to be accurate."""
    cdef Py_ssize_t rows = problem.summary.factor.rows, pivot
    cdef Real* shares = weighted_inverse(problem, inverse, space)
    cdef Elimination work = Elimination(
        rows=rows,
        columns=inverse.size,
        f=take_zeros(space, rows, inverse.size, False),
        tracers=<Real*>take(space, TRACERS * inverse.size, sizeof(Real)),
        floor=<Real*>take(space, inverse.size, sizeof(Real)),
        exposure=take_doubles(space, rows),
        source_bits=take_doubles(space, rows),
    )
    cdef double* scratch = take_doubles(space, inverse.size)
    cdef bint is_accurate = True
    out.rank = 0
    if should_stop(space):
        return False
    fill(problem, inverse, shares, &work, space)
    fill_tracers(problem, inverse, shares, &work, scratch)
    while out.rank < rows:
        if should_stop_if_large(space, work.columns):
            return False
        pivot = find_pivot(&work)
        is_accurate = is_accurate and is_resolved(&work, pivot)
        if pivot < 0:
            break
        eliminate(&work, pivot, out)
    return is_accurate
