from ridgecore._kernels.types cimport Kind, Terms
from ridgecore._numerics.runner cimport Runner
from ridgecore._numerics.workspace cimport Workspace
from ridgecore._solvers.problem cimport (
    FARTHEST_FREE_MOVE, FARTHEST_MOVE, Penalty, Problem, is_moderate,
)
from ridgecore._solvers.solution cimport reach_of
from ridgecore._summary.record cimport Summary


cdef bint weigh_terms(Problem* problem, Workspace* space) noexcept nogil
cdef Problem pose_unit(
    const Summary* summary, const Penalty* penalty, Workspace* space
) noexcept nogil


cdef inline bint has_moderate_terms(const Summary* summary) noexcept nogil:
    cdef const Terms* terms = summary.basis.terms
    cdef double scale = 1, reach = 1
    cdef Py_ssize_t k
    if terms.kind == Kind.SURFACE:
        return False
    for k in range(terms.size - 1):
        if terms.kind == Kind.LINEAR:
            scale = summary.basis.scale[2 * k]
            reach = reach_of(summary, k)
        else:
            scale *= summary.basis.scale[k]
            reach *= reach_of(summary, 0)
        if not (is_moderate(scale) and is_moderate(reach)):
            return False
    return True


cdef inline Problem pose(
    const Summary* summary, const Penalty* penalty, Runner* runner
) noexcept nogil:
    """A problem whose terms are not weighed yet."""
    cdef Problem problem
    problem.summary = summary
    problem.penalty = penalty[0]
    problem.runner = runner
    problem.has_moderate_terms = has_moderate_terms(summary)
    problem.is_probe = False
    problem.farthest_move = FARTHEST_MOVE if penalty.alpha else FARTHEST_FREE_MOVE
    problem.truncation = NULL
    problem.is_weighed = False
    return problem
