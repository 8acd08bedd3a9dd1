"""Turn a penalty on the user's coefficients into a weight and a tier for each term."""

from libc.math cimport fabs

from ridgecore._numerics.dense cimport add_scaled, clear, column, norm, vector
from ridgecore._numerics.double_double cimport (
    DoubleDouble, absolute, dd, exceeds, over, square_root, times, to_double,
)
from ridgecore._numerics.workspace cimport Mark, should_stop_if_large, take, take_doubles
from ridgecore._solvers.problem cimport Intercept, Tier
from ridgecore._summary.basis cimport Change, change_of_basis
from ridgecore._summary.rank cimport rank_threshold


# A term that varies by less than this share of its parts is constant, like x² at x = ±1.
cdef double CONSTANT_TERM = 1e-14


cdef void measure_terms(
    const Summary* summary, DoubleDouble* deviation, Workspace* space
) noexcept nogil:
    """The weighted standard deviation of each of the user's terms: R M⁻¹ under its first row."""
    cdef Mark mark = space.top
    cdef Py_ssize_t height = summary.factor.rows, size = summary.factor.columns, k, entry, term
    cdef Change inverse = change_of_basis(NULL, &summary.basis, space)
    cdef double* values = take_doubles(space, height)
    cdef double* length = take_doubles(space, size)
    cdef DoubleDouble largest, share
    cdef bint is_surface = summary.basis.terms.kind == Kind.SURFACE
    cdef double spread, noise = rank_threshold(summary) if is_surface else CONSTANT_TERM
    if space.failed:
        return
    deviation[0] = dd(0)
    for k in range(1, size):
        if should_stop_if_large(space, inverse.start[k + 1] - inverse.start[k]):
            return
        length[k] = norm(column(summary.factor, k), height)
        largest = dd(0)
        for entry in range(inverse.start[k] + 1, inverse.start[k + 1]):
            share = absolute(times(inverse.value[entry], dd(length[inverse.row[entry]])))
            largest = share if exceeds(share, largest) else largest
        clear(vector(values, height))
        for entry in range(inverse.start[k] + 1, inverse.start[k + 1]):
            term = inverse.row[entry]
            if length[term] > 0 and largest.high > 0:
                share = over(inverse.value[entry], largest)
                add_scaled(values, to_double(share), column(summary.factor, term), height)
        spread = norm(values + 1, height - 1)
        spread = spread / fabs(summary.factor.data[0]) if spread > noise else 0
        deviation[k] = times(largest, dd(spread))
    space.top = mark


cdef bint weigh_terms(Problem* problem, Workspace* space) noexcept nogil:
    """Find M, the weights and the tiers, once. Returns False if memory has run out."""
    if problem.is_weighed:
        return not space.failed
    cdef const Summary* summary = problem.summary
    cdef const Penalty* penalty = &problem.penalty
    cdef Py_ssize_t size = summary.factor.columns, k
    problem.is_weighed = True
    problem.monomial = change_of_basis(&summary.basis, NULL, space)
    problem.weight = <DoubleDouble*>take(space, size, sizeof(DoubleDouble))
    problem.tier = <Tier*>take(space, size, sizeof(Tier))
    if penalty.standardize:
        measure_terms(summary, problem.weight, space)
    if space.failed:
        return False
    cdef double alpha = penalty.alpha * (1 - penalty.l1_ratio)
    cdef DoubleDouble one = dd(1), strength = square_root(dd(alpha)) if alpha > 0 else one, weight
    cdef Tier tier = Tier.PENALISED if alpha > 0 else Tier.VANISHING
    for k in range(size):
        weight = times(strength, problem.weight[k]) if k and penalty.standardize else strength
        if k and penalty.factors:
            weight = times(weight, square_root(dd(penalty.factors[k - 1])))
        problem.weight[k] = weight if weight.high > 0 else one
        problem.tier[k] = tier if weight.high > 0 else Tier.LAST_RESORT
    if penalty.intercept != Intercept.PENALISED_INTERCEPT:
        problem.weight[0] = one
        problem.tier[0] = Tier.FREE
    if penalty.intercept == Intercept.NO_INTERCEPT:
        problem.tier[0] = Tier.FORBIDDEN
    return True


cdef Problem pose_unit(
    const Summary* summary, const Penalty* penalty, Workspace* space
) noexcept nogil:
    """The weighed problem of ridge at an alpha of 1."""
    cdef Problem problem = pose(summary, penalty, NULL)
    problem.penalty.alpha = 1
    problem.penalty.l1_ratio = 0
    weigh_terms(&problem, space)
    return problem
