from ridgecore._kernels.types cimport Rows, Terms
from ridgecore._numerics.runner cimport Outcome, Runner
from ridgecore._numerics.workspace cimport Workspace
from ridgecore._solvers.problem cimport Penalty
from ridgecore._summary.record cimport Summary, set_overflowed


cdef Outcome summarise(
    const Rows* rows, Summary* summary, bint refine, Runner* runner, Workspace* space
) noexcept nogil
cdef Outcome fit_one(
    const Rows* rows, Summary* summary, const Penalty* penalty, double* solution, Runner* runner,
    Workspace* space,
) noexcept nogil
cdef bint repays_keeping_rows(
    const Rows* rows, const Terms* terms, const Penalty* penalty
) noexcept nogil
cdef bint fit_kept_rows(
    const Rows* rows, Summary* summary, const Penalty* penalty, double* solution, Runner* runner,
    Workspace* space,
) noexcept nogil


cdef inline Outcome spare_others(Outcome outcome, Summary* summary) noexcept nogil:
    """An overflow is noted in the fit's own summary, and the batch goes on."""
    if outcome != Outcome.OUT_OF_RANGE:
        return outcome
    set_overflowed(summary)
    return Outcome.DONE
