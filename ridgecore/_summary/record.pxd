from libc.math cimport sqrt
from libc.string cimport memset

from ridgecore._kernels.types cimport PADDING, Basis, Kind, Matrix, Terms
from ridgecore._numerics.workspace cimport Workspace


cdef enum Form:
    NO_ROWS
    SPOILED  # A NaN was met and not omitted.
    CHOLESKY  # R is triangular and comes from trusted normal equations.
    HOUSEHOLDER  # R is triangular, of any condition.
    CENTRED_ROWS  # Only R's first column is triangular, as when terms outnumber rows.
    OVERFLOWED  # float64 cannot hold the summary. Only the count of rows is kept.
    STIFF  # As CENTRED_ROWS, but rows are independent, and each is accurate against its own size.

# How the rows became a summary. docs/architecture.md says when each is taken.
cdef enum Route:
    UNRECORDED  # There were no rows, or the summary was loaded.
    CHEBYSHEV
    NEWTON
    NEWTON_QR
    CENTRED
    WEAK_TERMS
    CENTRED_QR
    KEPT_ROWS
    KEPT_COLUMNS
    MERGED
    WEIGHT_TIERS

cdef enum:
    UNKNOWN_RANK = -1
    UNEVEN_ROOTS = 100  # Rows whose root weights differ by less lose few digits to each other.


# Records are rows of float64 arrays, so that NumPy can hold those of a million fits. Python reads
# the fields of these structs by name, which needs each to be an int, an enum or a double.
#   design: Head, origins, epsilons, nodes, scales, row sizes, R by columns of `stride`
#   target: Qᵀy in `stride` places, then Tail
cdef struct Head:
    Form form
    Route route
    int chebyshev
    int rank
    int height  # The rows of R in use.
    double count
    double weight
    double lightest  # For several variables, the least root of a weight. 0 if it is not known.
    double rcond
    double low  # A polynomial's range of x, less its origin.
    double high
    double magnification  # By how much merging has magnified the rounding of a column of R.
    double rounding  # The most that `remove_rounding` changed a variable, as a share of its size.


cdef struct Tail:
    double shift
    double residual  # The root of the sum of squares that no choice of coefficients removes.
    double safe_size  # Rows of R under this size may have lost their fit to giant weights.


# RᵀR = AᵀWA and Rᵀ·rotated = AᵀW(y - shift) for the terms of `basis`, the first of which is 1.
cdef struct Summary:
    Head* head
    Basis basis
    Matrix factor
    double* row_size  # Of a STIFF R: what the rounding of each row is in proportion to.
    Matrix rotated
    double* rotated_low  # NULL, or the next sixteen digits of a single target.


cdef void set_height(Summary* summary, Py_ssize_t height, Form form) noexcept nogil
cdef void set_overflowed(Summary* summary) noexcept nogil
cdef void store_rows(
    Summary* summary, Matrix terms, Matrix targets, Workspace* space
) noexcept nogil
cdef void lead_with_heaviest(double* root, Matrix rows) noexcept nogil
cdef void reflect_constant(double* axis, Matrix terms) noexcept nogil
cdef void expand_factor(const Summary* summary, Matrix out, Workspace* space) noexcept nogil
cdef bint has_finite_target(const Summary* summary) noexcept nogil
cdef bint is_finite(const Summary* summary) noexcept nogil


cdef inline Py_ssize_t stride_for(const Terms* terms, Py_ssize_t rows) noexcept nogil:
    """Room for the rows of R: all terms, or fewer if that many rows cannot fill them."""
    rows = (max(rows, 1) + PADDING - 1) // PADDING * PADDING
    return terms.size if terms.kind == Kind.POLYNOMIAL else min(terms.size, rows)


cdef inline Py_ssize_t node_count(const Terms* terms) noexcept nogil:
    return terms.variables * (terms.degree + 1)


cdef inline Py_ssize_t size_count(const Terms* terms, Py_ssize_t stride) noexcept nogil:
    return 0 if terms.kind == Kind.POLYNOMIAL else stride


cdef inline Py_ssize_t design_width(const Terms* terms, Py_ssize_t stride) noexcept nogil:
    cdef Py_ssize_t basis = 2 * terms.variables + 2 * node_count(terms)
    return sizeof(Head) // 8 + basis + size_count(terms, stride) + stride * terms.size


cdef inline Py_ssize_t target_width(Py_ssize_t stride) noexcept nogil:
    return stride + sizeof(Tail) // 8


cdef inline Summary view_summary(
    const Terms* terms, Py_ssize_t stride, double* design, double* targets, Py_ssize_t count
) noexcept nogil:
    """The head must hold a height already; zeros will do."""
    cdef Head* head = <Head*>design
    cdef double* origin = <double*>(head + 1)
    cdef double* epsilon = origin + terms.variables
    cdef double* node = epsilon + terms.variables
    cdef double* scale = node + node_count(terms)
    cdef double* row_size = scale + node_count(terms)
    cdef double* r = row_size + size_count(terms, stride)
    return Summary(
        head=head,
        basis=Basis(
            terms=terms, origin=origin, epsilon=epsilon, node=node, scale=scale,
            chebyshev=head.chebyshev,
        ),
        factor=Matrix(data=r, rows=head.height, columns=terms.size, stride=stride),
        row_size=row_size,
        rotated=Matrix(data=targets, rows=head.height, columns=count, stride=target_width(stride)),
        rotated_low=NULL,
    )


cdef inline Tail* tail(const Summary* summary, Py_ssize_t target) noexcept nogil:
    return <Tail*>(summary.rotated.data + (target + 1) * summary.rotated.stride) - 1


cdef inline void clear_tails(Summary* summary) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(summary.rotated.columns):
        tail(summary, j)[0] = Tail(shift=0, residual=0, safe_size=0)


cdef inline Matrix triangle(const Summary* summary) noexcept nogil:
    """The leading square of R."""
    cdef Matrix square = summary.factor
    square.columns = square.rows
    return square


cdef inline double offset_of(
    const Summary* summary, const Basis* basis, Py_ssize_t variable
) noexcept nogil:
    """What a summary's x gains when it counts from the origin of this basis."""
    return summary.basis.origin[variable] - basis.origin[variable]


cdef inline void clear_head(Head* head) noexcept nogil:
    memset(head, 0, sizeof(Head))


cdef inline bint are_uneven(double lightest, double weight, double count) noexcept nogil:
    """Whether some row is far lighter than the mean."""
    return 0 < UNEVEN_ROOTS * lightest < sqrt(weight / count)


cdef inline bint has_uneven_weights(const Summary* summary) noexcept nogil:
    return are_uneven(summary.head.lightest, summary.head.weight, summary.head.count)


cdef inline bint has_rows(const Summary* summary) noexcept nogil:
    return summary.head.form not in (Form.NO_ROWS, Form.SPOILED, Form.OVERFLOWED)
