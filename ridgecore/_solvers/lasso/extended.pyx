"""The lasso in extra precision: double-double, and long numbers once that fails its check."""

from ridgecore._numerics.workspace cimport Workspace, take
from ridgecore._solvers.extended.cancellation cimport DD_LIMIT, powers_cancel
from ridgecore._solvers.lasso cimport in_dd, in_long
from ridgecore._solvers.problem cimport Answer, Penalty, Problem
from ridgecore._summary.record cimport UNKNOWN_RANK


cdef enum Stage:
    TRUSTED  # The powers cancel too little to need a check.
    CHECKED
    LONG  # For the rest of the path, since smaller alphas seldom cancel less.


cdef struct Path:
    Stage stage
    void* dd_lasso
    void* check
    void* long_lasso  # Reserved by `begin`, since memory taken in `advance` does not last.


cdef void* begin(
    const Problem* problem, const Penalty* penalty, double* ceiling, Workspace* space
) noexcept nogil:
    cdef Path* path = <Path*>take(space, 1, sizeof(Path))
    if space.failed:
        return NULL
    if problem.summary.head.rank == UNKNOWN_RANK:  # Double-double cannot tell a dependent column.
        path.stage = Stage.LONG
        path.long_lasso = in_long.begin(problem, penalty, ceiling, space)
        return path
    path.stage = Stage.TRUSTED
    path.dd_lasso = in_dd.begin(problem, penalty, ceiling, space)
    if space.failed:
        return NULL
    if not powers_cancel(problem, DD_LIMIT, space):
        return path
    path.stage = Stage.CHECKED
    path.check = in_dd.begin_check(path.dd_lasso, space)
    path.long_lasso = in_long.reserve(problem, penalty, space)
    if space.failed:
        return NULL
    if not in_dd.ceiling_is_accurate(path.check):
        path.stage = Stage.LONG
        ceiling[0] = in_long.start(path.long_lasso)
    return path


cdef bint advance(void* state, double alpha, Answer* answer, Workspace* space) noexcept nogil:
    cdef Path* path = <Path*>state
    answer.used_long_numbers = False
    if path.stage == Stage.TRUSTED:
        return in_dd.advance(path.dd_lasso, alpha, answer, space)
    if path.stage == Stage.CHECKED:
        if in_dd.advance(path.dd_lasso, alpha, answer, space):
            if in_dd.solution_is_accurate(path.check):
                return True
        path.stage = Stage.LONG
        in_long.start(path.long_lasso)
    answer.used_long_numbers = True
    return in_long.advance(path.long_lasso, alpha, answer, space)
