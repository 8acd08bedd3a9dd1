from ridgecore._bindings.loop cimport Fits, Step, Turn
from ridgecore._bindings.records cimport Regulariser, Summaries
from ridgecore._bindings.solutions cimport Solutions
from ridgecore._solvers.lanes cimport LaneSolver, Strengths
from ridgecore._solvers.problem cimport Penalty


# A step for each fit, with a quicker way for those that lanes have solved.
cdef struct LaneSteps:
    Fits fits
    const Strengths* strengths
    void* context
    bint wants_response
    # For the fits of a pack, of which the first is this turn's.
    void (*write)(const Turn*, LaneSolver*, const Py_ssize_t* fits, int count) noexcept nogil
    Step step


cdef Strengths strengths_of(Summaries summaries, Regulariser regulariser, alphas) except *
cdef int for_each_solution(LaneSteps steps, Summaries summaries, pool) except -1
cdef int solve_into(
    Solutions solutions, Summaries summaries, Strengths strengths, Fits fits, pool
) except -1


cdef inline Penalty penalty_at(const Strengths* strengths, Py_ssize_t fit) noexcept nogil:
    cdef Penalty penalty = strengths.penalty
    penalty.alpha = strengths.alphas[fit * strengths.step]
    return penalty
