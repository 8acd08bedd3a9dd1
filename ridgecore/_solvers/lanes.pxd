from ridgecore._kernels.packs cimport (
    PACK, PACK_TERMS, Pack, PackedAnswer, PackedProblem, PackedSummary,
)
from ridgecore._kernels.types cimport Matrix, Terms
from ridgecore._solvers.problem cimport Penalty
from ridgecore._summary.packed cimport RecordMap
from ridgecore._summary.record cimport Summary


cdef struct Strengths:
    Penalty penalty  # With the largest alpha.
    const double* alphas
    Py_ssize_t step  # From one fit's alphas to the next's; 0 if all have the same.


cdef struct LaneSolver:
    PackedAnswer answer
    Pack penalty[PACK_TERMS]
    RecordMap solution
    PackedProblem problem
    const Strengths* strengths
    bint is_solved[PACK]


cdef bint suits_solver(const Terms* terms, const Penalty* penalty) noexcept nogil
cdef bint is_plain(const Summary* summary) noexcept nogil
cdef void open_solver(
    LaneSolver* solver, const PackedSummary* summary, const Strengths* strengths
) noexcept nogil
cdef void map_solution(LaneSolver* solver) noexcept nogil
cdef void solve_lanes(
    LaneSolver* solver, const Py_ssize_t* fits, const bint* has_summary
) noexcept nogil
cdef void store_solutions(
    LaneSolver* solver, const Py_ssize_t* fits, double* records
) noexcept nogil
cdef double write_response(const LaneSolver* solver, int lane, Matrix z, Matrix c) noexcept nogil
