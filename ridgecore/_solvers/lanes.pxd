from ridgecore._kernels.packs cimport PACK, PACK_TERMS, Pack, PackedAnswer, PackedSummary
from ridgecore._kernels.types cimport Matrix, Terms
from ridgecore._solvers.problem cimport Penalty
from ridgecore._summary.record cimport Summary


cdef struct LaneSolver:
    const Penalty* penalty  # Each lane has an alpha of its own.
    bint is_ridge
    PackedSummary summary
    Pack strengths[PACK_TERMS]
    PackedAnswer answer


cdef bint suits_lanes(const Terms* terms, const Penalty* penalty) noexcept nogil
cdef void open_lanes(LaneSolver* lanes, const Terms* terms, const Penalty* penalty) noexcept nogil
cdef bint enter_lane(
    LaneSolver* lanes, int lane, const Summary* summary, double alpha
) noexcept nogil
cdef void solve_lanes(LaneSolver* lanes) noexcept nogil
cdef bint write_lane_solution(
    const LaneSolver* lanes, int lane, const Summary* summary, double* record
) noexcept nogil
cdef bint write_lane_response(
    const LaneSolver* lanes, int lane, const Summary* summary, Matrix z, Matrix c, double* dof
) noexcept nogil
