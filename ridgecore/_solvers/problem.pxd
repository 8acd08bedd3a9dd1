"""What the solvers are asked and what they answer."""

from ridgecore._kernels.types cimport Matrix
from ridgecore._numerics.dense cimport column
from ridgecore._numerics.double_double cimport DoubleDouble, add_product, dd, plus
from ridgecore._numerics.runner cimport Runner
from ridgecore._summary.basis cimport Change
from ridgecore._summary.record cimport Summary, tail


cdef enum Intercept:
    FREE_INTERCEPT, PENALISED_INTERCEPT, NO_INTERCEPT


# An x is the sum of two float64.
cdef struct Constraints:
    const double* lower  # By term, from the constant on. Both are 0 for one that is left out.
    const double* upper
    Matrix points  # A column for each: the order of a derivative, its value, each variable's x.
    Matrix ranges  # Likewise: the sign of the slope, and two x. They are NaN for the data's range.


cdef struct Penalty:
    double alpha
    double l1_ratio
    const double* factors  # NULL, or one for each term after the constant.
    Intercept intercept
    bint standardize
    const Constraints* constraints  # Or NULL.


# Each tier's penalty is infinitely heavier than the one before. Those under PENALISED decide
# only what the data and heavier tiers leave open, which gives the answer of minimum norm.
cdef enum Tier:
    FREE, LAST_RESORT, VANISHING, PENALISED, FORBIDDEN

cdef enum:
    TIER_GAP = 8192  # In units of DoubleDouble.scale: more than degree 100 can span.
    GRADED_LIMIT = 130  # Terms of several variables that the graded solver handles within 0.05 s.
    GRADED_MOST = 500  # Those that it takes when nothing else will do: minutes, in long numbers.


# What the graded solver must know of an R that was cut to its rank.
cdef struct Truncation:
    const int* order  # Makes the first columns triangular.
    const double* noise  # By term: the error of a column beyond those, and otherwise 0.
    const double* exposure  # By row: the share of that error which it has.
    const double* misfit  # By target: what the dropped rows held.


# Minimise |R z - rotated|² + Σ (weight[j] c[j])², where c = monomial·z and z[0] omits the shift.
cdef struct Problem:
    const Summary* summary
    Penalty penalty
    Runner* runner  # May be NULL.
    bint has_moderate_terms  # float64 can convert z to c.
    bint is_probe  # The targets are the unit vectors, one for each row of R.
    double farthest_move  # Infinite if z is only for rows that were held out.
    const Truncation* truncation  # NULL if R is the summary's own.
    # The rest is filled by `weigh_terms`, which would outlast the quickest solvers.
    bint is_weighed
    Change monomial
    DoubleDouble* weight
    Tier* tier


cdef extern from *:
    # Moving z this many times its size along dependences would round the fit itself away. It then
    # stays at the solution that uses only independent terms, which has the same values on the data.
    const double FARTHEST_MOVE "1e8"
    # Without a penalty the move serves no purpose but the least norm, and may cost no digits.
    const double FARTHEST_FREE_MOVE "1e4"


cdef struct Answer:
    Matrix z  # A column per target, shift included.
    DoubleDouble* c  # Likewise.
    bint has_only_z  # The solver has left c to the writer.
    double* misfit  # |R z - rotated| per target.
    char* undetermined  # Per term; starts as zeros.
    Py_ssize_t rank  # Starts as what the summary knows.
    double rcond
    double trace  # Of the hat matrix. See `Solution`.
    double drift  # How far c may miss the fit on the user's rows, over the size of y.
    bint used_long_numbers  # Set by the lasso in extra precision.


cdef inline bint is_moderate(double size) noexcept nogil:
    """Whether float64 holds a product of four such sizes."""
    return 1e-70 < size < 1e70


cdef inline DoubleDouble side_of(
    const Summary* summary, Py_ssize_t target, Py_ssize_t row
) noexcept nogil:
    """An entry of Qᵀy, with its shift and all its digits."""
    cdef DoubleDouble value = dd(summary.rotated.data[row + target * summary.rotated.stride])
    if summary.rotated_low:
        value = plus(value, dd(summary.rotated_low[row]))
    if row == 0:
        value = add_product(value, dd(tail(summary, target).shift), dd(summary.factor.data[0]))
    return value


cdef inline void precise_misfit(
    const Summary* summary, Py_ssize_t target, const DoubleDouble* z, DoubleDouble* out
) noexcept nogil:
    """Qᵀy - Rz, for a triangular R and a z that omits the shift."""
    cdef Matrix r = summary.factor
    cdef Py_ssize_t i, k
    for i in range(r.rows):
        out[i] = dd(column(summary.rotated, target)[i])
        if summary.rotated_low:
            out[i] = plus(out[i], dd(summary.rotated_low[i]))
    for k in range(r.columns):
        for i in range(min(k + 1, r.rows)):
            out[i] = add_product(out[i], dd(-column(r, k)[i]), z[k])
