"""What the kernels read and write. All inline, so there is no module to import."""

from libc.float cimport DBL_EPSILON, FLT_EPSILON
from libc.stdint cimport int64_t


cdef enum:
    PADDING = 8  # Blocks hold a multiple of the widest vector.
    BAND_ROWS = 64  # Terms go into AᵀA at least this many rows at a time.
    NARROW_COLUMNS = 80  # Up to here, a vector for each entry of AᵀA fits the L2 cache.

cdef enum Dtype:
    FLOAT64, FLOAT32, FLOAT16, LONG_DOUBLE
    INT8, INT16, INT32, INT64, UINT8, UINT16, UINT32, UINT64, BOOL
    TIME  # int64 ticks, of which the least is NaT.
    PAIR  # The sum of two float64.

cdef enum Fault:
    FOUND_NAN = 1  # In a row that is neither masked nor of zero weight.
    FOUND_INVALID = 2  # An infinity, or a negative weight.


cdef struct Column:
    const char* data
    Py_ssize_t stride
    const char* mask  # NULL, or a byte per row that is non-zero where the row is left out.
    Py_ssize_t mask_stride
    Dtype dtype
    int swapped_bytes  # The item size if the byte order is foreign, else 0.
    double ticks  # TIME only: ticks per second or, if negative, seconds per tick.
    double origin  # Is taken from each value before that is rounded to float64.
    double epsilon  # Of the dtype that the caller gave, even if `data` is a converted copy.


cdef inline double epsilon_of(Dtype dtype) noexcept nogil:
    """The spacing of values just above 1, as they are read. Integers and times are exact."""
    if dtype == Dtype.FLOAT32:
        return FLT_EPSILON
    if dtype == Dtype.FLOAT16:
        return 1.0 / 1024
    return DBL_EPSILON if dtype == Dtype.FLOAT64 or dtype == Dtype.LONG_DOUBLE else 0


cdef inline Column plain_column(const void* data, Py_ssize_t stride, Dtype dtype) noexcept nogil:
    return Column(
        data=<const char*>data, stride=stride, mask=NULL, mask_stride=0, dtype=dtype,
        swapped_bytes=0, ticks=0, origin=0, epsilon=epsilon_of(dtype),
    )


cdef struct Rows:
    const Column* columns  # The variables, then the targets.
    Py_ssize_t variables
    Py_ssize_t targets
    const Column* weight  # Or NULL.
    Py_ssize_t count
    const int64_t* index  # NULL, or the position of each row in the columns.
    bint separate_targets  # A gap in a target spoils that target instead of dropping the row.
    bint refuse_nan
    bint spread_nan  # With neither, rows with NaN are left out.
    bint root_weight  # The column holds the root of each weight, as numpy.polyfit's does.


cdef inline Rows bare_rows(
    const Column* columns, Py_ssize_t variables, Py_ssize_t targets, Py_ssize_t count
) noexcept nogil:
    """In order and without weights. Rows with NaN are left out."""
    return Rows(
        columns=columns, variables=variables, targets=targets, weight=NULL, count=count,
        index=NULL, separate_targets=False, refuse_nan=False, spread_nan=False, root_weight=False,
    )


# Memory that the next block will be read from, `step` bytes for each row. Kernels prefetch it, so
# that it arrives while the multipliers are busy.
cdef struct Stream:
    const char* start
    Py_ssize_t step


# Consecutive rows as float64. Values in rows whose root is 0 may be anything.
cdef struct Block:
    const double** columns
    const Rows* rows
    Py_ssize_t unread  # Leading columns, which are neither in `columns` nor screened.
    const double* weight
    const double* root  # sqrt(weight), 0 for a row left out. NULL: not screened, all taken as 1.
    Py_ssize_t start
    Py_ssize_t count
    Py_ssize_t padded
    Py_ssize_t used
    int faults
    double* buffer  # Room for each column, the weights and the roots.
    Py_ssize_t pitch
    Stream* ahead  # Room for one per column and the weights.
    Py_ssize_t streams


cdef enum Kind:
    POLYNOMIAL  # One variable, whichever function the user called.
    LINEAR  # Several, at degree one.
    SURFACE


# Every product of `variables` variables up to a total degree, in scikit-learn's order.
cdef struct Terms:
    Kind kind
    Py_ssize_t variables
    Py_ssize_t degree
    Py_ssize_t size
    int* parent  # Term k is term parent[k] times its last variable,
    int* variable  # which is this one,
    int* power  # now to this power.
    int* first_child  # The term that raises the last variable once more.


# Stands in for the powers of each variable v: with i = v * (degree + 1) + e,
#     P[e + 1] = (x - origin[v] - node[i]) * P[e] * scale[i], less P[e - 1] if chebyshev and e > 0.
# Blocks hold x - origin[v], since their columns are read with that origin.
cdef struct Basis:
    const Terms* terms
    double* origin
    double* epsilon  # Of each variable's `Column`.
    double* node
    double* scale
    bint chebyshev


# Targets enter all sums as (y - shift) * scale, where scale is a power of two.
cdef struct Level:
    double shift
    double scale


cdef struct Matrix:
    double* data  # Column-major.
    Py_ssize_t rows
    Py_ssize_t columns
    Py_ssize_t stride


cdef inline Matrix rows_of(Matrix a, Py_ssize_t start, Py_ssize_t count) noexcept nogil:
    return Matrix(data=a.data + start, rows=count, columns=a.columns, stride=a.stride)


cdef inline Py_ssize_t parts(Py_ssize_t count, Py_ssize_t size) noexcept nogil:
    """How many of this size hold `count`."""
    return (count + size - 1) // size


cdef inline Py_ssize_t band_rows(Py_ssize_t columns) noexcept nogil:
    """More where they still leave most of the L1 cache free."""
    if columns <= 8:
        return 4 * BAND_ROWS
    return 2 * BAND_ROWS if columns <= 16 else BAND_ROWS


# Some of a tile's columns give way to what its leading columns leave of them.
cdef struct Substitution:
    int* replaced
    int* reach  # For each: how many leading columns are taken from it,
    Matrix shares  # and their coefficients, in a column.


# How rows become the columns of a tile: the terms, and then one target.
cdef struct Design:
    const Basis* basis
    Level level
    const Substitution* substitution  # Or NULL.


# Some columns of a matrix.
cdef struct Listed:
    Matrix matrix
    const int* index  # NULL for the first ones.
    Py_ssize_t count


cdef inline const double* listed_column(Listed columns, Py_ssize_t j) noexcept nogil:
    return columns.matrix.data + (columns.index[j] if columns.index else j) * columns.matrix.stride


# What a product does to the matrix that receives it.
cdef enum Update:
    ASSIGN, ADD, SUBTRACT


cdef struct Extent:
    double low
    double high
    double total  # The weighted sum.


cdef struct Kernels:
    void (*read)(const Rows*, Py_ssize_t start, Py_ssize_t count, Block*) noexcept nogil
    void (*read_lazily)(
        const Rows*, Py_ssize_t start, Py_ssize_t count, Py_ssize_t most_unread, Block*
    ) noexcept nogil
    void (*screen)(const Rows*, Block*) noexcept nogil
    double (*survey)(const Block*, Py_ssize_t columns, Extent*) noexcept nogil
    bint (*moments)(const Block*, const Basis*, Level, double* sums, Extent*) noexcept nogil
    void (*residual_moments)(
        const Block*, const Basis*, Level, const double* z, double* sums
    ) noexcept nogil
    bint (*fill_terms)(const Block*, const Basis*, Matrix tile) noexcept nogil
    double (*fill_target)(const Block*, const double* y, Level, double* out) noexcept nogil
    double (*subtract)(Matrix tile, const double* z, double* target) noexcept nogil
    void (*substitute)(const Substitution*, Matrix tile) noexcept nogil
    bint (*combine)(Matrix tile, const double* z, double* out) noexcept nogil
    void (*cross)(
        const Block*, Matrix tile, const int* listed, Py_ssize_t first, Matrix sums
    ) noexcept nogil
    void (*multiply)(Matrix a, bint transposed, Matrix b, Update, Matrix out) noexcept nogil
    void (*gram_of_tile)(const Block*, Matrix tile, Matrix sums, double* scratch) noexcept nogil
    bint (*gram_of_terms)(const Block*, const Design*, Matrix sums, double* scratch) noexcept nogil
    void (*cross_across)(
        const Block*, Matrix tile, Py_ssize_t size, const Column* y, Matrix levels, Matrix sums
    ) noexcept nogil
    Py_ssize_t (*side_by_side)(const Column*, Py_ssize_t count) noexcept nogil
    void (*reflect)(Matrix top, Matrix tile) noexcept nogil
    double (*peak)(const double* values, Py_ssize_t count) noexcept nogil
    double (*trough)(const double* values, Py_ssize_t count) noexcept nogil
    double (*precise_residual)(
        const Block*, const Basis*, Level, const double* z, double* sums, double* scratch
    ) noexcept nogil
    void (*multiply_listed)(Listed left, Listed right, Matrix sums) noexcept nogil
    void (*add_listed)(Listed columns, const double* weights, double* out) noexcept nogil
    double (*sum_of_squares)(const double* values, Py_ssize_t count) noexcept nogil
