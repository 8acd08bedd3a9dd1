"""Small fits side by side, one in each lane of a vector. All inline, so there is no module."""

from libc.stdint cimport int64_t

from ridgecore._kernels.types cimport Column, Terms


cdef enum:
    PACK = 8  # Fits that are taken together: the lanes of the widest vector.
    PACK_TERMS = 8  # The most that each may have.
    PACK_FIELDS = 128  # At least the numbers in any record of such a fit.

cdef extern from *:
    # Neither y nor the weights are scaled, so products of several such sizes must be in range.
    const double LEAST_SIZE "1e-50"
    const double GREATEST_SIZE "1e50"

ctypedef double[8] Pack  # A number for each fit.


# Each row holds the variables, y and a weight. Shorter fits are filled up with zeros.
cdef struct PackedRows:
    const Terms* terms
    Pack* values
    Py_ssize_t count
    Pack counts  # By lane.
    int lanes  # Those that are wanted.
    bint has_weights  # Otherwise the survey writes them.
    bint is_weighted  # Otherwise each weight is 0 or 1.
    bint omits_nan


cdef struct PackedExtent:
    Pack low
    Pack high
    Pack total


# The numbers of a `Summary`. Nodes and scales are laid out as in a `Basis`, matrices by columns.
cdef struct PackedSummary:
    Pack count
    Pack weight
    Pack lightest  # The least root of a weight.
    PackedExtent extents[PACK_TERMS]  # The variables, then y.
    Pack origin[PACK_TERMS]
    Pack node[2 * PACK_TERMS]
    Pack scale[2 * PACK_TERMS]
    Pack shift
    Pack factor[PACK_TERMS][PACK_TERMS]  # The upper triangle.
    Pack rotated[PACK_TERMS]
    Pack residual
    Pack rcond
    Pack is_ordinary  # 0 where values are bad, extreme or too few, and the rest means nothing.
    Pack roundings  # How many of its dtype the narrowest variable spans.
    double epsilon[PACK_TERMS]
    const Terms* terms


# The least and, to within their number, the greatest of some sizes. A NaN shows in the greatest.
cdef struct PackedSizes:
    Pack least
    Pack greatest


cdef struct PackedAnswer:
    Pack z_response[PACK_TERMS][PACK_TERMS]  # A column for each entry of Qᵀy.
    Pack c_response[PACK_TERMS][PACK_TERMS]
    Pack trace  # Of the hat matrix.
    Pack z[PACK_TERMS]
    Pack c[PACK_TERMS]
    Pack reach[PACK_TERMS]  # About the largest value of each of the user's terms.
    Pack rcond  # These four as in a `Solution`.
    Pack residual
    Pack total
    Pack evaluation_error
    PackedSizes term_sizes
    PackedSizes sizes  # Of all that went into the solution.


cdef struct PackedProblem:
    const PackedSummary* summary
    const Pack* penalty  # NULL, or what multiplies the square of each c.
    int lanes
    bint wants_response  # Instead of the solution.


# Where each number of a record is, for the records of all lanes.
cdef struct PackedFields:
    double* at[PACK_FIELDS]
    Py_ssize_t count


cdef struct PackKernels:
    void (*convert)(
        const Column*, const int64_t* index, Py_ssize_t start, Py_ssize_t count, double* out
    ) noexcept nogil
    void (*load_column)(
        const char** sources, bint is_float32, const PackedRows*, Py_ssize_t j
    ) noexcept nogil
    void (*load_records)(const char** records, const PackedFields*) noexcept nogil
    void (*store_records)(const PackedFields*, double** records) noexcept nogil
    void (*survey)(const PackedRows*, PackedSummary*) noexcept nogil
    void (*summarise)(const PackedRows*, double floor, PackedSummary*) noexcept nogil
    void (*solve)(const PackedProblem*, PackedAnswer*) noexcept nogil


cdef inline bint is_ordinary(double size) noexcept nogil:
    return LEAST_SIZE < size < GREATEST_SIZE


cdef inline double* packed_value(const PackedRows* rows, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
    return rows.values[i * (rows.terms.variables + 2) + j]
