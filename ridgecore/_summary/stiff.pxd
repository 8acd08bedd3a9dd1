from ridgecore._kernels.types cimport Basis, Matrix
from ridgecore._numerics.rowwise cimport Stack
from ridgecore._numerics.workspace cimport Workspace
from ridgecore._summary.record cimport Summary


cdef bint are_giant(double lightest, double weight, double count) noexcept nogil
cdef bint has_giant_weights(const Summary* summary) noexcept nogil
cdef bint may_be_stiff(const Summary* summary) noexcept nogil
cdef void size_by_columns(Matrix rows, double* size) noexcept nogil
cdef void reduce_stack(Stack* stack, const Summary* summary, Workspace* space) noexcept nogil
cdef void fold_leftovers(Stack* stack, Summary* summary) noexcept nogil
cdef double safe_size_for(double error, double size) noexcept nogil
cdef void store_stack(Stack* stack, Summary* summary, Workspace* space) noexcept nogil
cdef bint are_independent(
    Matrix rows, const double* size, const Basis* basis, Workspace* space
) noexcept nogil
cdef void place_sizes(
    const double* constant, const double* size, Py_ssize_t rows, Summary* summary, Workspace* space
) noexcept nogil
cdef bint store_if_independent(
    Matrix terms, Matrix targets, const double* size, Summary* summary, Workspace* space
) noexcept nogil
cdef void store_restated(
    const Summary* parts, Py_ssize_t count, Stack* stack, Summary* summary, Workspace* space
) noexcept nogil
