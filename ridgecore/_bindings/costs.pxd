"""The work on fits in multiply-adds, which decides their threads. All inline, so no module."""

from libc.stdint cimport int64_t

from ridgecore._bindings.loop cimport QUIET_TERMS, Items
from ridgecore._bindings.records cimport Model
from ridgecore._kernels.types cimport Kind
from ridgecore._passes.series cimport Batch, group_size, rows_in_fit


cdef enum:
    FIT_COST = 5000  # Of setting up one fit.
    LONG_FIT = 20_000_000  # From this cost a fit keeps all threads busy by itself.


cdef inline double row_cost(Model model) noexcept:
    if model.terms.kind == Kind.POLYNOMIAL:
        return 4 * model.size + 8
    return model.size * (model.size / 2.0 + 8)


cdef inline Py_ssize_t most_rows(const Batch* batch) noexcept:
    """Of any one fit."""
    cdef Py_ssize_t rows = 0, group
    for group in range(batch.groups):
        rows = max(rows, group_size(batch, group))
    return rows


cdef inline Items choose_by_length(
    const Batch* batch, Model model, const int64_t* fits, Py_ssize_t count, bint are_long,
    int64_t* chosen,
) noexcept:
    """Either the short fits, which share out the threads, or the long ones, which each have all."""
    cdef double per_row = row_cost(model), total = 0, cost
    cdef Py_ssize_t found = 0, i
    for i in range(count):
        cost = per_row * rows_in_fit(batch, fits[i])
        if (cost >= LONG_FIT or model.size > QUIET_TERMS) == are_long:
            chosen[found] = fits[i]
            found += 1
            total += cost
    return Items(count=found, cost=FIT_COST + total / max(found, 1), grain=1, one_by_one=are_long)
