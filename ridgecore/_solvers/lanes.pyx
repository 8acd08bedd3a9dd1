"""The first solver of a batch's small fits: `triangular` and `normal`, with one fit in each lane.

A fit that does not enter, or whose answer is not written, is left to `solve`.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport NAN, fabs
from libc.string cimport memset

from ridgecore._kernels.dispatch cimport pack_kernels
from ridgecore._kernels.packs cimport pack_basis
from ridgecore._kernels.types cimport Kind
from ridgecore._numerics.dense cimport cancels, column, trusted
from ridgecore._solvers.penalty cimport has_moderate_terms
from ridgecore._solvers.problem cimport Intercept, is_moderate
from ridgecore._solvers.solution cimport Sizes, Solution, Solver, hypot, reach_of, sizes_of
from ridgecore._solvers.status cimport Status
from ridgecore._summary.record cimport Form, has_uneven_weights, tail


cdef bint suits_lanes(const Terms* terms, const Penalty* penalty) noexcept nogil:
    if penalty.l1_ratio > 0 or penalty.standardize or penalty.intercept != Intercept.FREE_INTERCEPT:
        return False
    if penalty.constraints:
        return False
    return terms.kind != Kind.SURFACE and 2 <= terms.size <= PACK_TERMS


cdef void open_lanes(LaneSolver* lanes, const Terms* terms, const Penalty* penalty) noexcept nogil:
    memset(lanes, 0, sizeof(LaneSolver))
    lanes.summary.terms = terms
    lanes.penalty = penalty
    lanes.is_ridge = penalty.alpha > 0


cdef inline bint is_plain(const Summary* summary) noexcept nogil:
    """Of full rank, from the first route, and with nothing for the general solvers to check."""
    cdef const Terms* terms = summary.basis.terms
    if summary.head.form != Form.CHOLESKY or summary.head.rank != terms.size:
        return False
    if terms.kind == Kind.POLYNOMIAL and not summary.basis.chebyshev:
        return False
    if summary.head.rounding or summary.head.magnification or has_uneven_weights(summary):
        return False
    return has_moderate_terms(summary)


cdef bint enter_lane(
    LaneSolver* lanes, int lane, const Summary* summary, double alpha
) noexcept nogil:
    cdef PackedSummary* packed = &lanes.summary
    cdef const double* factors = lanes.penalty.factors
    cdef Py_ssize_t size = packed.terms.size, i, j
    cdef bint has_same_method = alpha > 0 if lanes.is_ridge else alpha == 0
    if not (has_same_method and is_plain(summary)):
        return False
    pack_basis(&summary.basis, lane, packed)
    packed.shift[lane] = tail(summary, 0).shift
    for j in range(size):
        packed.rotated[j][lane] = summary.rotated.data[j]
        for i in range(j + 1):
            packed.factor[j][i][lane] = column(summary.factor, j)[i]
    for j in range(1, size):
        lanes.strengths[j][lane] = alpha * factors[j - 1] if factors else alpha
    return True


cdef void solve_lanes(LaneSolver* lanes) noexcept nogil:
    pack_kernels().solve(&lanes.summary, lanes.strengths if lanes.is_ridge else NULL, &lanes.answer)


cdef inline double growth_of(const Summary* summary, const double* c) noexcept nogil:
    """The largest sum of the terms' sizes."""
    cdef bint is_polynomial = summary.basis.terms.kind == Kind.POLYNOMIAL
    cdef double growth = fabs(c[0]), reach = 1
    cdef Py_ssize_t k
    for k in range(1, summary.factor.columns):
        reach = reach * reach_of(summary, 0) if is_polynomial else reach_of(summary, k - 1)
        growth += fabs(c[k]) * reach
    return growth


cdef bint write_lane_solution(
    const LaneSolver* lanes, int lane, const Summary* summary, double* record
) noexcept nogil:
    cdef const PackedAnswer* answer = &lanes.answer
    cdef Py_ssize_t size = summary.factor.columns, k
    cdef double* z = record + sizeof(Solution) // 8
    cdef double rcond = answer.rcond[lane] if lanes.is_ridge else summary.head.rcond
    cdef double residual = hypot(tail(summary, 0).residual, answer.misfit[lane])
    cdef Sizes sizes = sizes_of(summary, 0)
    for k in range(size):
        z[k] = answer.z[k][lane]
        z[size + k] = answer.c[k][lane]
    cdef double growth = growth_of(summary, z + size)
    if not (trusted(rcond) and is_moderate(sizes.rms) and is_moderate(growth)):
        return False
    if lanes.is_ridge and not is_moderate(sizes.centred):
        return False
    if lanes.is_ridge and cancels(residual * residual, sizes.centred * sizes.centred):
        return False
    (<Solution*>record)[0] = Solution(
        status=Status.OK,
        solver=Solver.NORMAL if lanes.is_ridge else Solver.TRIANGULAR,
        rank=size,
        rcond=rcond,
        residual=residual,
        total=sizes.centred,
        evaluation_error=DBL_EPSILON * growth / sizes.rms,
        trace=NAN,
    )
    return True


cdef bint write_lane_response(
    const LaneSolver* lanes, int lane, const Summary* summary, Matrix z, Matrix c, double* dof
) noexcept nogil:
    """As `find_response` does. With no row to spare, a ridge's dof would cancel."""
    cdef const PackedAnswer* answer = &lanes.answer
    cdef Py_ssize_t size = summary.factor.columns, i, j
    if lanes.is_ridge and not (trusted(answer.rcond[lane]) and summary.head.count > size):
        return False
    for j in range(size):
        for i in range(size):
            column(z, j)[i] = answer.z_response[j][i][lane]
            column(c, j)[i] = answer.c_response[j][i][lane]
    dof[0] = summary.head.count - (answer.trace[lane] if lanes.is_ridge else size)
    return True
