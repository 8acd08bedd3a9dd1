"""Polynomials for neighbouring series that share x but each omit their own NaNs.

Summing the terms over a series' rows is one more product, with 1 for a value and 0 for a NaN.
That gives each its own AᵀA without transposing the data.
"""

from libc.math cimport isnan

from ridgecore._kernels.types cimport Basis, Column, Dtype, Extent, Terms
from ridgecore._numerics.dense cimport column, copy, part
from ridgecore._numerics.workspace cimport Mark, take_doubles, take_matrix
from ridgecore._passes.across cimport lie_across, sum_across
from ridgecore._passes.chebyshev cimport MOMENT_FLOOR, gram_from_moments, sum_moments
from ridgecore._passes.factor cimport factor_sums
from ridgecore._passes.summarise cimport summarise
from ridgecore._passes.survey cimport survey_sample
from ridgecore._passes.sweep cimport Job, open_job, stopped
from ridgecore._summary.basis cimport lay_out_terms
from ridgecore._summary.record cimport is_finite


cdef void extend(const Basis* basis, Basis* out) noexcept nogil:
    """The same Chebyshev terms, up to the degree of `out`."""
    cdef Py_ssize_t e
    for e in range(out.terms.size):
        out.node[e], out.scale[e] = basis.node[0], basis.scale[0] * (2 if e else 1)
    out.origin[0] = basis.origin[0]
    out.chebyshev = True


cdef Tallies tally_panel(const Frame* frame, const Rows* panel, Workspace* space) noexcept nogil:
    """Unless the targets lie across, only their levels. Valid unless the workspace has failed."""
    cdef Summary doubled = frame.design
    cdef Py_ssize_t size = doubled.factor.columns
    cdef Terms terms = lay_out_terms(1, 2 * size - 2, space)
    cdef Job job = open_job(panel, &doubled, NULL, space)
    cdef Tallies tallies
    survey_sample(&job)
    doubled.basis = Basis(
        terms=&terms, origin=take_doubles(space, 1), node=take_doubles(space, terms.size),
        scale=take_doubles(space, terms.size), chebyshev=True,
    )
    tallies.levels, tallies.moments.data = job.levels, NULL
    if stopped(&job) or not lie_across(panel.columns + 1, panel.targets):
        return tallies
    extend(&frame.design.basis, &doubled.basis)
    cdef Matrix sums = sum_across(&job, size, terms.size)
    return Tallies(
        job.levels, part(sums, 0, size + 1, 0, sums.columns),
        part(sums, size + 1, terms.size, 0, sums.columns),
    )


cdef double first_present(
    const Frame* frame, const Column* y, Py_ssize_t at, Py_ssize_t step
) noexcept nogil:
    cdef const char* item
    while True:
        item = y.data + frame.order[at] * y.stride
        if not isnan((<float*>item)[0] if y.dtype == Dtype.FLOAT32 else (<double*>item)[0]):
            return frame.x[at]
        at += step
        if not 0 <= at < frame.design.head.count:  # The series is empty.
            return frame.x[at - step]


cdef bint factor_series(Job* job, Matrix sums) noexcept nogil:
    job.summary.head.count = job.used
    return (
        not stopped(job) and job.used >= sums.rows and factor_sums(job, sums, MOMENT_FLOOR)
        and not stopped(job) and is_finite(job.summary)
    )


cdef Outcome summarise_tallied(
    const Frame* frame, const Tallies* tallies, Py_ssize_t series, const Rows* rows,
    Summary* summary, Workspace* space,
) noexcept nogil:
    """A series that the shared terms do not suit is summarised from the start instead."""
    cdef Mark mark = space.top
    cdef Py_ssize_t size = summary.factor.columns
    cdef Job job = open_job(rows, summary, NULL, space)
    cdef Extent extent = Extent(0, 0, 0)
    cdef Matrix sums = take_matrix(space, size + 1, size + 1)
    if stopped(&job):
        return job.outcome
    job.levels[0], job.gaps = tallies.levels[series], True
    extend(&frame.design.basis, &summary.basis)
    if tallies.moments.data:
        job.used = <Py_ssize_t>column(tallies.moments, series)[0]
        gram_from_moments(column(tallies.moments, series), part(sums, 0, size, 0, size))
        copy(part(tallies.products, 0, size + 1, series, 1), part(sums, 0, size + 1, size, 1))
        sums.rows = size
        extent.low = first_present(frame, rows.columns + 1, 0, 1)
        extent.high = first_present(frame, rows.columns + 1, rows.count - 1, -1)
    else:
        sums = sum_moments(&job, &extent)
    cdef bint done = factor_series(&job, sums)
    space.top = mark
    summary.head.low, summary.head.high = extent.low, extent.high
    return Outcome.DONE if done else summarise(rows, summary, NULL, space)
