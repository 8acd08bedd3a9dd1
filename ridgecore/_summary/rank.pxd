from ridgecore._kernels.types cimport Matrix
from ridgecore._numerics.workspace cimport Workspace
from ridgecore._summary.record cimport Summary


# R with unit columns, put in `order`, is Q·[upper, dependence] to within rounding.
cdef struct PivotedQR:
    Py_ssize_t rank
    Matrix upper
    Matrix dependence
    Matrix rotated  # Qᵀ times the right-hand sides. Rows from the rank on are misfit.
    int* order
    double* length  # Of each column of R, by term.
    bint is_stiff  # Each row has errors in proportion to its own pivot.
    double noise  # The relative error of the entries of `dependence`.


cdef double rank_threshold(const Summary* summary) noexcept nogil
cdef bint is_surely_full_rank(const Summary* summary, double rcond) noexcept nogil
cdef void assess(Summary* summary, Workspace* space) noexcept nogil
cdef Py_ssize_t rank_without_constant(const Summary* summary) noexcept nogil
cdef double length_of(const Summary* summary, Py_ssize_t term) noexcept nogil
cdef void cut_at(PivotedQR* qr, Py_ssize_t rank) noexcept nogil
cdef PivotedQR factorise_in_units(
    Matrix columns, double* length, double noise, Matrix sides, Workspace* space
) noexcept nogil
cdef double lightest_row(const Summary* summary) noexcept nogil
cdef PivotedQR pivoted_qr(const Summary* summary, Matrix sides, Workspace* space) noexcept nogil
cdef PivotedQR pivoted_terms(const Summary* summary, Workspace* space) noexcept nogil
cdef bint is_blurred(const Summary* summary, bint standardises, Workspace* space) noexcept nogil
cdef double condition_of(const PivotedQR* qr, Workspace* space) noexcept nogil
cdef Matrix truncated_factor(const PivotedQR* qr, Workspace* space) noexcept nogil
cdef void solve_dependence(PivotedQR* qr, bint refit, Workspace* space) noexcept nogil
