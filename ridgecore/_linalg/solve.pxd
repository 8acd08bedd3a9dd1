from ridgecore._kernels.types cimport Matrix, Terms
from ridgecore._linalg.problem cimport Penalty
from ridgecore._linalg.summary cimport Summary
from ridgecore._linalg.workspace cimport Workspace


cdef enum Status:
    OK, RANK_DEFICIENT, EMPTY, SAW_NAN, UNFINISHED


# A solution record is this, then z in the working basis, then c in the user's terms.
cdef struct Verdict:
    double status
    double rank
    double rcond
    double residual  # The root of rss.
    double total  # The root of the sum of squares that r2 compares it with.
    # Of evaluating c in float64, over the rms of y. Infinite if float64 cannot hold c.
    double evaluation_error
    double trace  # Of the hat matrix, for the lasso only.


cdef void solve(
    const Summary* summary, const Penalty* penalty, double* records, Workspace* space
) noexcept nogil
cdef double solve_path(
    const Summary* summary, const Penalty* penalty, const double* alphas, Py_ssize_t count,
    double* records, Workspace* space,
) noexcept nogil
cdef double find_response(
    const Summary* summary, const Penalty* penalty, Matrix z, Matrix c, Workspace* space
) noexcept nogil


cdef inline Py_ssize_t solution_width(const Terms* terms) noexcept nogil:
    return sizeof(Verdict) // 8 + 2 * terms.size
