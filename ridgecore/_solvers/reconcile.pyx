"""Make the c of dependent terms give the fit that z gives.

Solvers drop the links between terms that may be rounding. Where c cancels, its curve shows that
gap. The same solver closes it, by a step of iterative refinement with the gap as its target.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs

from ridgecore._kernels.types cimport Kind, Matrix
from ridgecore._numerics.dense cimport clear, column, norm, part
from ridgecore._numerics.double_double cimport (
    DoubleDouble, absolute, add_roughly, dd, minus, over, plus, to_double,
)
from ridgecore._numerics.workspace cimport (
    Mark, should_stop_if_large, take, take_doubles, take_matrix,
)
from ridgecore._solvers.choice cimport prepare_answer, solve_ridge
from ridgecore._solvers.problem cimport Intercept
from ridgecore._solvers.solution cimport sizes_of
from ridgecore._solvers.verification cimport add_fit
from ridgecore._summary.basis cimport Change, apply_change, change_of_basis
from ridgecore._summary.record cimport UNKNOWN_RANK, Summary


cdef enum:
    MOST_STEPS = 4

cdef double HARMLESS_GAP = 1e-10  # Of the norm of y: the promised accuracy.
cdef double FALSE_INTERCEPT = 1e-3  # Of the norm of y.


cdef struct Gaps:
    const Problem* problem
    Change inverse
    double* length  # Of each column of R,
    DoubleDouble* user_length  # and about that of each of the user's terms.
    DoubleDouble* working  # Scratch for M⁻¹c,
    double* move  # and for z less that.
    Matrix values  # R times the move, as the targets of a summary. 0 where that is harmless.


# Size and move are shares of the norm of y.
cdef struct Gap:
    double size
    double move
    bint is_harmless  # Or no larger than the rounding of c itself.


cdef Gap measure_gap(
    Gaps* gaps, const Answer* answer, Py_ssize_t target, const DoubleDouble* c
) noexcept nogil:
    cdef const Summary* summary = gaps.problem.summary
    cdef Matrix values = part(gaps.values, 0, gaps.values.rows, target, 1)
    cdef double whole = sizes_of(summary, target).whole or 1, move = 0, size = 0
    cdef DoubleDouble growth = dd(0)
    cdef Py_ssize_t k
    apply_change(&gaps.inverse, c, gaps.working)
    for k in range(answer.z.rows):
        gaps.move[k] = to_double(minus(dd(column(answer.z, target)[k]), gaps.working[k]))
        move += fabs(gaps.move[k]) * gaps.length[k] / whole if gaps.length[k] else 0
        growth = add_roughly(growth, absolute(c[k]), gaps.user_length[k])
    clear(values)
    if move > HARMLESS_GAP:
        add_fit(summary.factor, 1, gaps.move, values.data)
        size = norm(values.data, values.rows) / whole
    cdef double rounding = DBL_EPSILON * to_double(over(growth, dd(whole)))
    cdef bint is_harmless = not size > max(HARMLESS_GAP, rounding)
    if is_harmless:
        clear(values)
    return Gap(size, move, is_harmless)


cdef bint solve_for_gaps(Gaps* gaps, Answer* step, Workspace* space) noexcept nogil:
    cdef Summary summary = gaps.problem.summary[0]
    cdef Problem problem = gaps.problem[0]
    cdef Matrix z = take_matrix(space, summary.factor.columns, gaps.values.columns)
    summary.rotated = gaps.values
    summary.rotated_low = NULL
    problem.summary = &summary
    if not prepare_answer(&problem, z, step, space):
        return False
    return solve_ridge(&problem, step, space) != Solver.NO_SOLVER and not step.has_only_z


cdef bint narrow_gaps(Gaps* gaps, Gap* found, Answer* answer, Workspace* space) noexcept nogil:
    """Returns whether another step may narrow some gap further."""
    cdef Py_ssize_t size = answer.z.rows, j, k
    cdef bint goes_on = False
    cdef DoubleDouble* trial
    cdef Answer step
    cdef Gap gap
    if not solve_for_gaps(gaps, &step, space):
        return False
    for j in range(answer.z.columns):
        if should_stop_if_large(space, size):
            return False
        trial = step.c + j * size
        for k in range(size):
            trial[k] = plus(trial[k], answer.c[j * size + k])
        if gaps.problem.penalty.intercept == Intercept.NO_INTERCEPT:
            trial[0] = dd(0)
        gap = measure_gap(gaps, answer, j, trial)
        if not found[j].is_harmless and gap.size < found[j].size / 2:
            goes_on |= not gap.is_harmless
            found[j] = gap
            for k in range(size):
                answer.c[j * size + k] = trial[k]
    return goes_on


cdef Gaps open_gaps(const Problem* problem, Workspace* space) noexcept nogil:
    cdef Matrix r = problem.summary.factor, targets = problem.summary.rotated
    cdef Py_ssize_t k, entry
    cdef Gaps gaps = Gaps(
        problem=problem,
        inverse=change_of_basis(NULL, &problem.summary.basis, space),
        length=take_doubles(space, r.columns),
        user_length=<DoubleDouble*>take(space, r.columns, sizeof(DoubleDouble)),
        working=<DoubleDouble*>take(space, r.columns, sizeof(DoubleDouble)),
        move=take_doubles(space, r.columns),
        values=take_matrix(space, targets.stride, targets.columns),
    )
    if space.failed:
        return gaps
    clear(gaps.values)  # And with them the tails.
    gaps.values.rows = r.rows
    for k in range(r.columns):
        gaps.length[k] = norm(column(r, k), r.rows)
        gaps.user_length[k] = dd(0)
        for entry in range(gaps.inverse.start[k], gaps.inverse.start[k + 1]):
            gaps.user_length[k] = add_roughly(
                gaps.user_length[k], absolute(gaps.inverse.value[entry]),
                dd(gaps.length[gaps.inverse.row[entry]]),
            )
    return gaps


cdef bint drops_links(const Problem* problem, Solver solver) noexcept nogil:
    cdef const Summary* summary = problem.summary
    if summary.basis.terms.kind == Kind.POLYNOMIAL or summary.head.rank != UNKNOWN_RANK:
        return False
    return solver in (Solver.GRADED_TRUNCATED, Solver.GRADED_LONG, Solver.PIVOTED_QR)


cdef bint reconcile(
    const Problem* problem, Solver solver, Answer* answer, Workspace* space
) noexcept nogil:
    """What is left of a gap becomes the answer's drift.

    Returns False if it is so wide that the fit may hold an intercept which c lacks.
    """
    if not drops_links(problem, solver) or problem.farthest_move == INFINITY:
        return True
    cdef Gaps gaps = open_gaps(problem, space)
    cdef Gap* found = <Gap*>take(space, answer.z.columns, sizeof(Gap))
    cdef Mark mark = space.top
    cdef double widest = 0, drift
    cdef bint goes_on = False
    cdef Py_ssize_t j
    for j in range(answer.z.columns):
        if space.failed:
            return False
        found[j] = measure_gap(&gaps, answer, j, answer.c + j * answer.z.rows)
        goes_on |= not found[j].is_harmless
    for _ in range(MOST_STEPS):
        goes_on = goes_on and narrow_gaps(&gaps, found, answer, space)
        space.top = mark
    for j in range(answer.z.columns):
        if not found[j].is_harmless:
            widest = max(widest, found[j].size)
        drift = found[j].size + problem.summary.head.rounding * found[j].move
        if drift < INFINITY:  # Otherwise float64 cannot hold c, which the writer reports.
            answer.drift = max(answer.drift, drift)
    return widest < FALSE_INTERCEPT or problem.penalty.intercept != Intercept.NO_INTERCEPT
