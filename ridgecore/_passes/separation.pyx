"""Whether the rank of a polynomial really rests on values of x that only rounding separates.

A summary can only look for such twins among its nodes. Those follow the weights, and crowd together
where x has few steps, so they may be twins although the rows have enough values that are none.
"""

from libc.math cimport INFINITY

from ridgecore._kernels.types cimport Block, Kind
from ridgecore._numerics.workspace cimport Mark
from ridgecore._passes.steps cimport stopped
from ridgecore._passes.sweep cimport Sweep, open_sweep, run_sweep
from ridgecore._summary.rounding cimport is_constant
from ridgecore._summary.twins cimport rests_on_twins, twin_reach


cdef enum:
    BLOCK_ROWS = 1024


cdef struct Climb:
    double last
    double following  # The least x so far that is above the last, and no twin of it.


cdef bint visit_climb(
    const Sweep* sweep, const Block* block, double* sums, double* scratch
) noexcept nogil:
    cdef Climb* climb = <Climb*>sweep.context
    cdef double origin = sweep.plan.basis.origin[0], epsilon = sweep.plan.basis.epsilon[0], x
    cdef Py_ssize_t i
    if not block.root:
        return False
    for i in range(block.count):
        x = block.columns[0][i]
        if block.root[i] and climb.last < x < climb.following:
            if x - climb.last >= twin_reach(origin + x, epsilon):
                climb.following = x
    return True


cdef bint has_separate_values(Job* job, const Plan* plan, Py_ssize_t count) noexcept nogil:
    """Taking the least one each time finds the most."""
    cdef Mark mark = job.space.top
    cdef Climb climb = Climb(last=-INFINITY, following=-INFINITY)
    cdef Sweep sweep = open_sweep(job, plan, visit_climb)
    sweep.context = &climb
    sweep.serial = True
    sweep.width = 1
    sweep.block_rows = BLOCK_ROWS
    sweep.row_cost = 8
    for _ in range(count):
        climb = Climb(last=climb.following, following=INFINITY)
        run_sweep(&sweep)
        job.space.top = mark
        if stopped(job) or climb.following == INFINITY:
            return False
    return True


cdef void dismiss_false_twins(Job* job, const Plan* plan, Summary* summary) noexcept nogil:
    """With a separate value for each term, x is as good as exact, whatever rows are added."""
    cdef Py_ssize_t terms = summary.factor.columns
    if summary.basis.terms.kind != Kind.POLYNOMIAL or summary.factor.rows < terms:
        return
    if rests_on_twins(summary) and not is_constant(summary, 0):
        if has_separate_values(job, plan, terms):
            summary.basis.epsilon[0] = 0
