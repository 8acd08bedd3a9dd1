from ridgecore._kernels.types cimport Level, Matrix
from ridgecore._numerics.workspace cimport Workspace
from ridgecore._summary.record cimport Summary


cdef extern from *:
    const double UNPENALISED "1e147"  # Singular values above this are of terms without a penalty.
    const double UNREACHED "1e130"  # No automatic alpha is large enough to act on those above this.


# One target, less a shift and in some unit, on the singular vectors of its design.
cdef struct Components:
    Matrix u  # Zeros where s is 0.
    const double* s
    double* p
    double shift
    const double* limit  # NULL, or the z of an infinite alpha under `Through`. y lacks it too.
    double unit
    double least_rss  # At an alpha of 0.
    double least_dof


# What the components of a fit do between the rows, without a penalty.
cdef struct Probes:
    const double* reach  # What each adds to the mean variance, in units of σ².
    Matrix bulges  # A column for each, and a row for each probe: none for a linear fit.


cdef void find_components(const Summary* summary, Components* y, Workspace* space) noexcept nogil
cdef double least_singular_value(const Components* y) noexcept nogil
cdef double gcv_score(const Summary* summary, const Components* y, double alpha) noexcept nogil
cdef double guarded_score(
    const Summary* summary, const Components* y, Probes probes, double alpha
) noexcept nogil
cdef double nested_gcv_score(const Summary* summary, Py_ssize_t size, double unit) noexcept nogil
cdef double nested_guarded_score(
    const Summary* summary, Probes probes, Py_ssize_t size, double unit
) noexcept nogil
cdef void held_out_errors(
    const Summary* fold, Py_ssize_t target, Matrix fitted, Level level, double* out,
    Workspace* space,
) noexcept nogil


cdef inline Matrix components_of(const Components* first, Py_ssize_t count) noexcept nogil:
    """The p of consecutive fits, which lie side by side."""
    return Matrix(data=first.p, rows=first.u.columns, columns=count, stride=first.u.columns)


cdef inline Level level_of(const Components* y) noexcept nogil:
    return Level(shift=y.shift, scale=1 / y.unit)


cdef inline double over_stiffness(double value, double s, double alpha) noexcept nogil:
    """With alpha as the value, this is g."""
    return value / (s * s + alpha) if 0 < s < UNPENALISED else 0
