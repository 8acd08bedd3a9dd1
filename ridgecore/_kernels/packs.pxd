"""Small fits side by side, one in each lane of a vector. All inline, so there is no module."""

from libc.stdint cimport int64_t

from ridgecore._kernels.types cimport Basis, Column, Kind, Terms


cdef enum:
    PACK = 8  # Fits that are taken together: the lanes of the widest vector.
    PACK_TERMS = 8  # The most that each may have.

ctypedef double[8] Pack  # A number for each fit.


# Each row holds the variables, y and a weight. Shorter fits are filled up with weights of 0.
cdef struct PackedRows:
    const Terms* terms
    Pack* values
    Py_ssize_t count
    bint is_weighted  # Otherwise each weight is 0 or 1.


cdef struct PackedExtent:
    Pack low
    Pack high
    Pack total


cdef struct PackedSurvey:
    Pack count
    Pack weight
    Pack lightest  # The least root of a weight.
    Pack found_nan  # Above 0 where it was in a row that would have counted,
    Pack found_invalid  # and where there was an infinity or a negative weight.
    PackedExtent extents[PACK_TERMS]  # The variables, then y.


# Term k > 0 is (x - node[k]) * scale[k] for its variable. A polynomial's terms follow Chebyshev's
# recurrence from there. Matrices are stored by columns.
cdef struct PackedSummary:
    const Terms* terms
    Pack node[PACK_TERMS]
    Pack scale[PACK_TERMS]
    Pack shift
    Pack factor[PACK_TERMS][PACK_TERMS]  # The upper triangle.
    Pack rotated[PACK_TERMS]
    Pack residual
    Pack rcond


cdef struct PackedAnswer:
    Pack z_response[PACK_TERMS][PACK_TERMS]  # A column for each entry of Qᵀy.
    Pack c_response[PACK_TERMS][PACK_TERMS]
    Pack z[PACK_TERMS]
    Pack c[PACK_TERMS]
    Pack misfit
    Pack trace  # Of the hat matrix.
    Pack rcond  # Only with a penalty.


cdef struct PackKernels:
    void (*convert)(
        const Column*, const int64_t* index, Py_ssize_t start, Py_ssize_t count, double* out
    ) noexcept nogil
    void (*survey)(PackedRows*, PackedSurvey*) noexcept nogil
    void (*summarise)(const PackedRows*, double floor, PackedSummary*) noexcept nogil
    void (*solve)(const PackedSummary*, const Pack* penalty, PackedAnswer*) noexcept nogil


cdef inline void pack_basis(const Basis* basis, int lane, PackedSummary* out) noexcept nogil:
    """Packed nodes count from 0. So rows can be summed on them only if they have no origin."""
    cdef bint is_polynomial = basis.terms.kind == Kind.POLYNOMIAL
    cdef Py_ssize_t k, at
    for k in range(1, basis.terms.size):
        at = k - 1 if is_polynomial else 2 * (k - 1)
        out.node[k][lane] = basis.origin[0 if is_polynomial else k - 1] + basis.node[at]
        out.scale[k][lane] = basis.scale[at]
