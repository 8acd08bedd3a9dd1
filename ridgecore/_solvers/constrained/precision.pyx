"""The choice of numbers for a constrained fit. Each target takes the shortest that are enough."""

from libc.math cimport INFINITY, fabs, sqrt
from libc.string cimport memset

from ridgecore._kernels.types cimport Kind
from ridgecore._numerics.dense cimport part
from ridgecore._numerics.double_double cimport to_double
from ridgecore._numerics.workspace cimport Mark
from ridgecore._solvers.constrained cimport in_dd, in_double, in_long
from ridgecore._solvers.light_rows cimport refuse_lost_rows
from ridgecore._solvers.penalty cimport weigh_terms
from ridgecore._solvers.problem cimport GRADED_MOST, Constraints
from ridgecore._solvers.solution cimport sizes_of
from ridgecore._solvers.status cimport Status
from ridgecore._solvers.verification cimport gives_its_misfit
from ridgecore._solvers.writer cimport write_failures, write_solutions
from ridgecore._summary.record cimport UNKNOWN_RANK, has_uneven_weights
from ridgecore._summary.stiff cimport has_giant_weights


cdef enum:
    KINDS = 3  # Of number, in the order of their members of `Solver`.
    MANY_COLUMNS = 32


cdef struct Attempts:
    const Problem* problem
    void* state[KINDS]  # NULL until it is needed.
    Solver solver  # The last one tried.


cdef bint suits_lasso(const Summary* summary, const Penalty* penalty) noexcept nogil:
    """Whether columns are only kept from being negative, and are many or dependent.

    The lasso's active set starts from none of them, and so never meets those that it leaves out.
    """
    cdef const Constraints* constraints = penalty.constraints
    cdef Py_ssize_t size = summary.factor.columns, k
    if constraints == NULL or constraints.points.columns:
        return False
    if has_giant_weights(summary) and size <= GRADED_MOST:
        return False
    for k in range(size):
        if constraints.upper[k] < INFINITY or constraints.lower[k] not in (0, -INFINITY):
            return False
    cdef bint is_dependent = summary.head.rank != size
    return summary.basis.terms.kind == Kind.LINEAR and (size >= MANY_COLUMNS or is_dependent)


cdef inline bint is_tame(double size) noexcept nogil:
    """Whether float64 has room for tiers of penalty beside it."""
    return 1e-10 < fabs(size) < 1e10


cdef bint suits_float64(const Problem* problem, Py_ssize_t target) noexcept nogil:
    """A slope that touches 0 needs twice the digits of the fit."""
    cdef const Summary* summary = problem.summary
    cdef Py_ssize_t k
    cdef double diagonal
    if problem.penalty.constraints.ranges.columns or has_uneven_weights(summary):
        return False
    if not (problem.has_moderate_terms and is_tame(summary.factor.data[0])):
        return False
    for k in range(problem.monomial.size):
        diagonal = to_double(problem.monomial.value[problem.monomial.start[k + 1] - 1])
        if not (is_tame(to_double(problem.weight[k])) and is_tame(diagonal)):
            return False
    return problem.is_probe or is_tame(sizes_of(summary, target).rms or 1)


cdef Status attempt(
    Attempts* attempts, int kind, Py_ssize_t target, Answer* answer, Workspace* space
) noexcept nogil:
    cdef (void* (*)(const Problem*, Workspace*) noexcept nogil) begin[KINDS]
    cdef (Status (*)(void*, Py_ssize_t, Answer*) noexcept nogil) finish[KINDS]
    begin[:] = [in_double.begin, in_dd.begin, in_long.begin]
    finish[:] = [in_double.finish, in_dd.finish, in_long.finish]
    attempts.solver = <Solver>(<int>Solver.CONSTRAINED_DOUBLE + kind)
    if attempts.state[kind] == NULL and not space.failed:
        attempts.state[kind] = begin[kind](attempts.problem, space)
    if space.failed:
        return Status.UNFINISHED
    memset(answer.undetermined, False, answer.z.rows)
    return finish[kind](attempts.state[kind], target, answer)


cdef Status answer_target(
    Attempts* attempts, Py_ssize_t target, Answer* answer, Workspace* space
) noexcept nogil:
    """A contradiction may be rounding too, so the longest numbers have the last word."""
    cdef int first = 0 if suits_float64(attempts.problem, target) else 1, kind
    cdef Status status = Status.UNFINISHED
    for kind in range(first, KINDS if answer.z.rows <= GRADED_MOST else KINDS - 1):
        status = attempt(attempts, kind, target, answer, space)
        if status == Status.OK:
            break
    return Status.UNFINISHED if space.failed else status


cdef inline Attempts open_attempts(Problem* problem, Workspace* space) noexcept nogil:
    cdef Attempts attempts
    memset(&attempts, 0, sizeof(Attempts))
    attempts.problem = problem
    weigh_terms(problem, space)
    return attempts


cdef inline Answer answer_for(const Answer* whole, Py_ssize_t target) noexcept nogil:
    cdef Answer answer = whole[0]
    answer.z = part(whole.z, 0, whole.z.rows, target, 1)
    answer.c += target * whole.z.rows
    answer.misfit += target
    return answer


cdef void write_constrained(
    Problem* problem, Answer* answer, double* records, Workspace* space
) noexcept nogil:
    """A record for each target, in which the answer's z lies."""
    cdef Attempts attempts = open_attempts(problem, space)
    cdef Summary summary = problem.summary[0]
    cdef Problem single = problem[0]
    cdef Answer own
    cdef Status status
    cdef Mark mark
    cdef Py_ssize_t j
    single.summary = &summary
    for j in range(answer.z.columns):
        if space.failed:
            return
        own = answer_for(answer, j)
        status = answer_target(&attempts, j, &own, space)
        mark = space.top
        summary.rotated = part(problem.summary.rotated, 0, summary.rotated.rows, j, 1)
        if status == Status.OK and summary.head.rank == UNKNOWN_RANK:
            if not gives_its_misfit(&single, &own, 1 / sqrt(own.rcond), space):
                status = Status.UNFINISHED
        if status == Status.OK:
            write_solutions(&single, &own, attempts.solver, records, space)
            refuse_lost_rows(&single, &own, records, space)
        else:
            write_failures(&summary, status, records)
        records += answer.z.stride
        space.top = mark


cdef Solver answer_probe(Problem* problem, Answer* answer, Workspace* space) noexcept nogil:
    """Under the equalities alone."""
    cdef Attempts attempts = open_attempts(problem, space)
    cdef Answer own
    cdef Py_ssize_t j
    for j in range(answer.z.columns):
        own = answer_for(answer, j)
        if space.failed or answer_target(&attempts, j, &own, space) != Status.OK:
            return Solver.NO_SOLVER
        answer.rank = own.rank
    return attempts.solver


cdef Py_ssize_t factor_prior(
    const Problem* problem, Matrix left, DoubleDouble* pivots, double* limit, Workspace* space
) noexcept nogil:
    """See prior.pxi. The rank is negative on failure."""
    cdef Mark mark = space.top
    cdef Py_ssize_t rank = in_dd.factor_prior(problem, left, pivots, limit, space)
    if rank < 0 and not space.failed and problem.monomial.size <= GRADED_MOST:
        rank = in_long.factor_prior(problem, left, pivots, limit, space)
    space.top = mark
    return rank
