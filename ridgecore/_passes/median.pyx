"""The exact median of magnitudes, by counting about a few pivots. Nothing is moved or copied."""

from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, NAN, exp, fabs
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from ridgecore._kernels.residuals cimport ResidualKernels, Split
from ridgecore._kernels.types cimport PADDING, parts
from ridgecore._numerics.runner cimport run_tasks, slots_for
from ridgecore._passes.sweep cimport MAX_STRIPES


cdef enum:
    STRIPE_VALUES = 1 << 17  # About 30 µs, which is worth handing to a thread.
    ROUGH_STEPS = 3
    NEAR_SHARE = 32  # A step from within one in so many values of the median all but reaches it.
    HOPEFUL_STEPS = 8  # Enough for smooth distributions. After them every other step bisects.

# d(log magnitude) / d(share of the values) at the median of normal errors.
cdef double NORMAL_SLOPE = 2.33
cdef double NARROW = 1.5  # Values within this factor of each other are about evenly spread.


cdef struct Counting:
    const ResidualKernels* kernels
    Matrix values
    Py_ssize_t length  # Of a stripe.
    double pivot
    bint only_counts
    Split found[MAX_STRIPES]


# A magnitude, and its place among them all.
cdef struct Ranked:
    double value
    double rank


cdef void split_stripe(void* context, Py_ssize_t index, int slot) noexcept nogil:
    cdef Counting* task = <Counting*>context
    cdef Py_ssize_t start = index * task.length, count = min(task.length, task.values.rows - start)
    cdef const double* values = task.values.data + start
    task.found[index] = task.kernels.split(values, count, task.pivot, task.only_counts)


cdef Split split_all(
    const Fitted* fit, Matrix values, double pivot, bint only_counts
) noexcept nogil:
    cdef Py_ssize_t share = PADDING * parts(values.rows, PADDING * MAX_STRIPES), i
    if values.rows <= STRIPE_VALUES:
        return fit.kernels.split(values.data, values.rows, pivot, only_counts)
    cdef Counting task
    task.kernels, task.values, task.pivot = fit.kernels, values, pivot
    task.only_counts = only_counts
    task.length = max(share, <Py_ssize_t>STRIPE_VALUES)
    cdef Py_ssize_t count = parts(values.rows, task.length)
    cdef Split total = Split(count=0, below=0, above=INFINITY)
    if not run_tasks(fit.runner, split_stripe, &task, count, slots_for(fit.runner, count)):
        fit.space.failed = True
        return total
    for i in range(count):
        total.count += task.found[i].count
        total.below = max(total.below, task.found[i].below)
        total.above = min(total.above, task.found[i].above)
    return total


cdef double bisect(double low, double high) noexcept nogil:
    """Halfway through the floats from one to the other, so that 64 steps reach any."""
    cdef uint64_t first = 0, last = 0
    memcpy(&first, &low, 8)
    memcpy(&last, &high, 8)
    first += (last - first) // 2
    memcpy(&low, &first, 8)
    return low


cdef inline double towards_median(Ranked known, Py_ssize_t used) noexcept nogil:
    return known.value * exp(NORMAL_SLOPE * ((used + 1) / 2.0 - known.rank) / used)


cdef double improve_guess(
    const Fitted* fit, Matrix values, Py_ssize_t used, double guess
) noexcept nogil:
    """For one that may be far off."""
    cdef double count
    for _ in range(ROUGH_STEPS):
        count = split_all(fit, values, min(guess, DBL_MAX), True).count
        guess = towards_median(Ranked(guess, count + 0.5), used)
        if NEAR_SHARE * fabs(count - used / 2.0) < used:
            break
    return guess


cdef double median_magnitude(
    const Fitted* fit, Matrix values, Py_ssize_t used, double guess
) noexcept nogil:
    """Of the `used` values that are not NaN. The guess affects only the time."""
    cdef double wanted = (used + 1) // 2, pivot = min(guess, DBL_MAX), share
    cdef Ranked low = Ranked(0, 0), high = Ranked(INFINITY, used + 1), last
    cdef Split split
    cdef int step = 0
    while low.value < high.value:
        if not low.value <= pivot < high.value or (step >= HOPEFUL_STEPS and step % 2):
            pivot = bisect(low.value, high.value)
        split = split_all(fit, values, pivot, False)
        if fit.space.failed:
            return NAN
        if split.count == wanted:
            return split.below if used % 2 else split.below / 2 + split.above / 2
        if split.count < wanted:
            last = low = Ranked(split.above, split.count + 1)
        else:
            last = high = Ranked(split.below, split.count)
        if low.rank == wanted and (used % 2 or high.rank == wanted + 1):
            return low.value if used % 2 else low.value / 2 + high.value / 2
        if high.value < NARROW * low.value:
            share = (wanted + 0.5 - low.rank) / (high.rank - low.rank)
            pivot = low.value + share * (high.value - low.value)
        else:
            pivot = towards_median(last, used)
        step += 1
    return low.value
