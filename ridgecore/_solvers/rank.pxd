from ridgecore._kernels.types cimport Matrix
from ridgecore._numerics.workspace cimport Workspace
from ridgecore._summary.record cimport Summary


# R with unit columns, put in `order`, is [upper, dependence] to within rounding; or, after
# `find_dependence`, [upper, upper·dependence].
cdef struct Revealed:
    Matrix upper
    Matrix dependence
    Matrix rotated  # Rows from the rank on are misfit.
    int* order
    double* length  # Of each column of R, by term.
    double noise  # The relative error of the entries of `dependence`.


cdef Revealed reveal(const Summary* summary, Workspace* space) noexcept nogil
cdef void find_dependence(Revealed* revealed, Workspace* space) noexcept nogil
