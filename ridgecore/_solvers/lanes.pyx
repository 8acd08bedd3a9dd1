"""The first solver of small fits: `triangular` and `normal`, with one fit in each lane.

A fit that does not come out as solved is left to `solve`.
"""

from libc.math cimport NAN
from libc.string cimport memset

from ridgecore._kernels.dispatch cimport pack_kernels
from ridgecore._kernels.packs cimport PackedSizes
from ridgecore._kernels.types cimport Kind
from ridgecore._numerics.dense cimport cancels, column, trusted
from ridgecore._solvers.problem cimport Intercept, is_moderate
from ridgecore._solvers.solution cimport Solution, Solver, solution_width
from ridgecore._solvers.status cimport Status
from ridgecore._summary.packed cimport open_map, place
from ridgecore._summary.record cimport Form, has_uneven_weights


cdef bint suits_solver(const Terms* terms, const Penalty* penalty) noexcept nogil:
    if penalty.l1_ratio > 0 or penalty.standardize or penalty.intercept != Intercept.FREE_INTERCEPT:
        return False
    if penalty.constraints:
        return False
    return terms.kind != Kind.SURFACE and 2 <= terms.size <= PACK_TERMS


cdef bint is_plain(const Summary* summary) noexcept nogil:
    """Of full rank, from the first route, and with nothing for the general solvers to check."""
    cdef const Terms* terms = summary.basis.terms
    if summary.head.form != Form.CHOLESKY or summary.head.rank != terms.size:
        return False
    if terms.kind == Kind.POLYNOMIAL and not summary.basis.chebyshev:
        return False
    return not (summary.head.rounding or summary.head.magnification or has_uneven_weights(summary))


cdef void open_solver(
    LaneSolver* solver, const PackedSummary* summary, const Strengths* strengths
) noexcept nogil:
    solver.strengths = strengths
    solver.problem = PackedProblem(summary=summary, penalty=NULL, lanes=PACK, wants_response=False)
    if strengths.penalty.alpha > 0:
        solver.problem.penalty = solver.penalty
        memset(solver.penalty, 0, sizeof(solver.penalty))


cdef void map_solution(LaneSolver* solver) noexcept nogil:
    cdef const Terms* terms = solver.problem.summary.terms
    cdef RecordMap* map = &solver.solution
    cdef PackedAnswer* answer = &solver.answer
    cdef Solution* sample = <Solution*>map.sample
    cdef double* z = <double*>(sample + 1)
    cdef Py_ssize_t k
    memset(map.sample, 0, sizeof(map.sample))
    sample.status = Status.OK
    sample.solver = Solver.NORMAL if solver.problem.penalty else Solver.TRIANGULAR
    sample.rank = terms.size
    sample.trace = NAN
    open_map(map, solution_width(terms))
    place(map, &sample.rcond, answer.rcond)
    place(map, &sample.residual, answer.residual)
    place(map, &sample.total, answer.total)
    place(map, &sample.evaluation_error, answer.evaluation_error)
    for k in range(terms.size):
        place(map, z + k, answer.z[k])
        place(map, z + terms.size + k, answer.c[k])


cdef inline bint are_moderate(const PackedSizes* sizes, int lane) noexcept nogil:
    return is_moderate(sizes.least[lane]) and is_moderate(sizes.greatest[lane])


cdef inline bint is_ridge_sound(const LaneSolver* solver, int lane) noexcept nogil:
    cdef const PackedAnswer* answer = &solver.answer
    cdef const PackedSummary* summary = solver.problem.summary
    if solver.problem.wants_response:  # With no row to spare, dof would cancel.
        return summary.count[lane] > summary.terms.size
    cdef double residual = answer.residual[lane], total = answer.total[lane]
    return is_moderate(total) and not cancels(residual * residual, total * total)


cdef inline double alpha_of(const LaneSolver* solver, Py_ssize_t fit) noexcept nogil:
    return solver.strengths.alphas[fit * solver.strengths.step]


cdef void solve_lanes(
    LaneSolver* solver, const Py_ssize_t* fits, const bint* has_summary
) noexcept nogil:
    cdef const PackedProblem* problem = &solver.problem
    cdef const PackedAnswer* answer = &solver.answer
    cdef const PackedSizes* sizes = &answer.term_sizes if problem.wants_response else &answer.sizes
    cdef const double* factors = solver.strengths.penalty.factors
    cdef Py_ssize_t k
    cdef double alpha
    cdef int lane
    if problem.penalty:
        for lane in range(problem.lanes):
            alpha = alpha_of(solver, fits[lane])
            for k in range(1, problem.summary.terms.size):
                solver.penalty[k][lane] = alpha * factors[k - 1] if factors else alpha
    pack_kernels().solve(problem, &solver.answer)
    for lane in range(problem.lanes):
        solver.is_solved[lane] = (
            has_summary[lane] and trusted(answer.rcond[lane]) and are_moderate(sizes, lane)
        )
    if problem.penalty:
        for lane in range(problem.lanes):
            solver.is_solved[lane] &= alpha_of(solver, fits[lane]) > 0
            solver.is_solved[lane] &= is_ridge_sound(solver, lane)


cdef void store_solutions(
    LaneSolver* solver, const Py_ssize_t* fits, double* records
) noexcept nogil:
    """Also of the lanes that are not solved, whose records must be written again."""
    cdef double* targets[PACK]
    cdef int lane
    for lane in range(PACK):
        targets[lane] = records + fits[lane] * solver.solution.fields.count
    pack_kernels().store_records(&solver.solution.fields, targets)


cdef double write_response(const LaneSolver* solver, int lane, Matrix z, Matrix c) noexcept nogil:
    """As `find_response` does, which returns the dof."""
    cdef const PackedAnswer* answer = &solver.answer
    cdef const PackedSummary* summary = solver.problem.summary
    cdef Py_ssize_t size = summary.terms.size, i, j
    for j in range(size):
        for i in range(size):
            column(z, j)[i] = answer.z_response[j][i][lane]
            column(c, j)[i] = answer.c_response[j][i][lane]
    return summary.count[lane] - (answer.trace[lane] if solver.problem.penalty else size)
