"""Write an answer into solution records, with the user's coefficients c = Mz.

Forming M in double-double outlasts a tiny fit, so z is expanded in float64 where that has room.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, NAN, fabs, isfinite

from ridgecore._kernels.types cimport Basis, Kind, Terms
from ridgecore._numerics.dense cimport add_scaled, column, norm
from ridgecore._numerics.double_double cimport absolute, add_roughly, minus, over
from ridgecore._numerics.workspace cimport should_stop_if_large, take, take_doubles
from ridgecore._solvers.penalty cimport weigh_terms
from ridgecore._solvers.problem cimport Intercept, is_moderate
from ridgecore._solvers.solution cimport Sizes, hypot, reach_of, sizes_of, solution_width
from ridgecore._summary.basis cimport Change, apply_change, raised, stem_of, triangle_start
from ridgecore._summary.record cimport tail

include "../_numerics/real_double.pxi"
include "../_summary/recurrence.pxi"


cdef double NEGLIGIBLE_LOSS = 1e-10  # Of the fit, to coefficients that underflow.


cdef inline Solution* solution_at(
    const Answer* answer, double* records, Py_ssize_t j
) noexcept nogil:
    return <Solution*>(records + j * answer.z.stride)


cdef inline double expand_polynomial(
    const Summary* summary, const double* shares, const double* z, double* c
) noexcept nogil:
    """`shares` is M as a packed triangle. Returns the largest sum of the terms' sizes."""
    cdef Py_ssize_t size = summary.basis.terms.size, k
    cdef double growth = 0, reach = reach_of(summary, 0)
    clear(vector(c, size))
    for k in range(size - 1, -1, -1):
        add_scaled(c, z[k], shares + triangle_start(k), k + 1)
    for k in range(size - 1, -1, -1):
        c[k] += 0.0  # No negative zeros.
        growth = growth * reach + fabs(c[k])
    return growth


cdef inline double expand_linear(const Summary* summary, const double* z, double* c) noexcept nogil:
    """Returns the largest sum of the terms' sizes."""
    cdef Py_ssize_t k
    cdef double offset = 0, growth = 0
    for k in range(1, summary.factor.columns):
        c[k] = z[k] * summary.basis.scale[2 * k - 2] + 0.0
        offset += c[k] * (summary.basis.origin[k - 1] + summary.basis.node[2 * k - 2])
        growth += fabs(c[k]) * reach_of(summary, k - 1)
    c[0] = z[0] - offset + 0.0
    return growth + fabs(c[0])


cdef inline bint expand_in_float64(
    const Summary* summary, const Answer* answer, const double* rms, double* records,
    Workspace* space,
) noexcept nogil:
    """Write each c and its evaluation error. Returns False if float64 has too little room."""
    cdef Py_ssize_t size = answer.z.rows, j
    cdef bint is_polynomial = summary.basis.terms.kind == Kind.POLYNOMIAL
    cdef double* shares = NULL
    cdef double* z
    cdef double growth
    if is_polynomial:
        shares = take_doubles(space, triangle_start(size))
        if space.failed:
            return False
        expand_polynomials(&summary.basis, shares)
    for j in range(answer.z.columns):
        z = column(answer.z, j)
        if is_polynomial:
            growth = expand_polynomial(summary, shares, z, z + size)
        else:
            growth = expand_linear(summary, z, z + size)
        if rms[j] and not (is_moderate(rms[j]) and is_moderate(growth)):
            return False
        solution_at(answer, records, j).evaluation_error = DBL_EPSILON * growth / (rms[j] or 1)
    return True


cdef bint find_coefficients(Problem* problem, Answer* answer, Workspace* space) noexcept nogil:
    """Fill the answer's c, unless its solver has. Returns False if the workspace fails."""
    if not answer.has_only_z:
        return True
    cdef Py_ssize_t size = answer.z.rows, j, k
    cdef DoubleDouble* z = <DoubleDouble*>take(space, size, sizeof(DoubleDouble))
    if not weigh_terms(problem, space):
        return False
    for j in range(answer.z.columns):
        if should_stop_if_large(space, size):
            return False
        for k in range(size):
            z[k] = dd(column(answer.z, j)[k])
        apply_change(&problem.monomial, z, answer.c + j * size)
    answer.has_only_z = False
    return True


cdef void measure_reach(const Summary* summary, DoubleDouble* reach) noexcept nogil:
    """About the largest value that each of the user's terms takes on the data."""
    cdef const Terms* terms = summary.basis.terms
    cdef Py_ssize_t k
    reach[0] = dd(1)
    for k in range(1, terms.size):
        reach[k] = dd(reach_of(summary, terms.variable[k]))
        reach[k] = add_roughly(dd(0), reach[terms.parent[k]], reach[k])


cdef double round_target(
    const DoubleDouble* c, const DoubleDouble* reach, Py_ssize_t size, double rms, double* out
) noexcept nogil:
    """Returns the evaluation error."""
    cdef DoubleDouble growth = dd(0), lost = growth
    cdef Py_ssize_t k
    cdef bint finite = True
    for k in range(size):
        out[k] = to_double(c[k]) + 0.0  # No negative zeros.
        finite &= isfinite(out[k]) != 0
        growth = add_roughly(growth, absolute(c[k]), reach[k])
        if fabs(out[k]) < 1e-300:
            lost = add_roughly(lost, absolute(minus(c[k], dd(out[k]))), reach[k])
    if not finite or (lost.high != 0 and to_double(over(lost, dd(rms))) > NEGLIGIBLE_LOSS):
        return INFINITY
    return min(DBL_EPSILON * to_double(growth) / rms, 1e300) if rms > 0 else 0


cdef void round_coefficients(
    const Summary* summary, const Answer* answer, const double* rms, double* records,
    Workspace* space,
) noexcept nogil:
    """Write each c of the answer, and its evaluation error."""
    cdef Py_ssize_t size = answer.z.rows, j
    cdef DoubleDouble* reach = <DoubleDouble*>take(space, size, sizeof(DoubleDouble))
    cdef double error
    if space.failed:
        return
    measure_reach(summary, reach)
    for j in range(answer.z.columns):
        error = round_target(answer.c + j * size, reach, size, rms[j], column(answer.z, j) + size)
        solution_at(answer, records, j).evaluation_error = error + answer.drift


cdef void write_solutions(
    Problem* problem, Answer* answer, Solver solver, double* records, Workspace* space
) noexcept nogil:
    """Complete the records, in which the answer's z lies already."""
    cdef const Summary* summary = problem.summary
    cdef double* rms = take_doubles(space, answer.z.columns)
    cdef bint has_intercept = problem.penalty.intercept != Intercept.NO_INTERCEPT
    cdef Status status = Status.OK
    cdef Sizes sizes
    cdef double total
    cdef Py_ssize_t j
    if space.failed:
        return
    for j in range(answer.z.rows):
        if answer.undetermined[j]:
            status = Status.RANK_DEFICIENT
    for j in range(answer.z.columns):
        sizes = sizes_of(summary, j)
        rms[j] = sizes.rms
        total = sizes.centred if has_intercept else sizes.whole
        solution_at(answer, records, j)[0] = Solution(
            status=status,
            solver=solver,
            rank=answer.rank,
            rcond=answer.rcond,
            residual=hypot(tail(summary, j).residual, answer.misfit[j]),
            total=total,
            evaluation_error=0,
            trace=answer.trace,
        )
    if answer.has_only_z and problem.has_moderate_terms:
        if expand_in_float64(summary, answer, rms, records, space):
            return
    if find_coefficients(problem, answer, space):
        round_coefficients(summary, answer, rms, records, space)


cdef bint is_representable(const Solution* solution) noexcept nogil:
    """Whether float64 holds the coefficients and rss of a fit that was solved."""
    return solution.evaluation_error < INFINITY and isfinite(solution.residual * solution.residual)


cdef void write_failures(const Summary* summary, Status status, double* records) noexcept nogil:
    """A record without a solution for each target."""
    cdef Py_ssize_t width = solution_width(summary.basis.terms), j, k
    for j in range(summary.rotated.columns):
        for k in range(width):
            records[j * width + k] = NAN
        (<Solution*>(records + j * width))[0] = Solution(
            status=status, solver=Solver.NO_SOLVER, rank=0, rcond=NAN, residual=NAN, total=NAN,
            evaluation_error=0, trace=NAN,
        )
