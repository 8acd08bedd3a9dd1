from ridgecore._kernels.types cimport Matrix
from ridgecore._numerics.workspace cimport Workspace


cdef enum:
    TIER_BITS = 5  # Rows whose sizes are within this many powers of two are reduced together.


# Rows of very different weight. The first `rank` are reduced, and the others then hold residuals.
cdef struct Stack:
    Matrix terms  # Scaled so that a row of unit weight is of order 1. The first is the constant.
    Matrix targets
    double* size  # By row: that of the values which it was made from.
    double* length  # By term: likewise. It grows as tiers join.
    double* noise  # By term: the share of the lesser of the two that is rounding.
    int* order  # The term that each reduced row is the pivot of.
    Py_ssize_t rank
    double cancellation  # How many times more a pivot has cancelled than a lighter row's entry,
    double cancelled_size  # and the size of its row.


cdef Stack take_stack(
    Py_ssize_t rows, Py_ssize_t terms, Py_ssize_t targets, Workspace* space
) noexcept nogil
cdef void sort_rows(Stack* stack) noexcept nogil
cdef void reduce_rowwise(Stack* stack, Workspace* space) noexcept nogil


cdef inline double scale_at(const Stack* stack, Py_ssize_t row, Py_ssize_t term) noexcept nogil:
    """What the rounding of an entry is in proportion to."""
    return min(stack.size[row], stack.length[term])
