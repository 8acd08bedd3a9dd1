"""Polynomials for neighbouring series that share x but each omit their own NaNs.

Summing the terms over a series' rows is one more product, with 1 for a value and 0 for a NaN.
That gives each its own AᵀA without transposing the data.
"""

from libc.math cimport isfinite, isnan

from ridgecore._engine.across cimport sum_across
from ridgecore._engine.chebyshev cimport MOMENT_FLOOR, gram_from_moments
from ridgecore._engine.factor cimport factor_sums
from ridgecore._engine.summarise cimport summarise
from ridgecore._engine.survey cimport survey_sample
from ridgecore._engine.sweep cimport Job, open_job, stopped
from ridgecore._kernels.types cimport Basis, Column, Dtype, Terms
from ridgecore._linalg.basis cimport lay_out_terms
from ridgecore._linalg.dense cimport column, copy, part
from ridgecore._linalg.summary cimport is_finite
from ridgecore._linalg.workspace cimport Mark, take_doubles, take_matrix


cdef void extend(const Basis* basis, Basis* out) noexcept nogil:
    """The same Chebyshev terms, up to the degree of `out`."""
    cdef Py_ssize_t e
    for e in range(out.terms.size):
        out.node[e], out.scale[e] = basis.node[0], basis.scale[0] * (2 if e else 1)
    out.chebyshev = True


cdef Tallies tally_panel(const Frame* frame, const Rows* panel, Workspace* space) noexcept nogil:
    """The panel's targets must lie across. The result is valid unless the workspace has failed."""
    cdef Summary doubled = frame.design
    cdef Py_ssize_t size = doubled.factor.columns
    cdef Terms terms = lay_out_terms(1, 2 * size - 2, space)
    cdef Job job = open_job(panel, &doubled, NULL, space)
    cdef Tallies tallies
    survey_sample(&job)
    doubled.basis = Basis(
        &terms, take_doubles(space, terms.size), take_doubles(space, terms.size), True
    )
    if stopped(&job):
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
        if not 0 <= at < frame.design.head.count:  # Another thread has changed the data.
            return frame.x[at - step]


cdef Outcome summarise_tallied(
    const Frame* frame, const Tallies* tallies, Py_ssize_t series, const Rows* rows,
    Summary* summary, Workspace* space,
) noexcept nogil:
    """A series that the shared terms do not suit is summarised from its rows instead."""
    cdef Mark mark = space.top
    cdef Py_ssize_t size = summary.factor.columns
    cdef Job job = open_job(rows, summary, NULL, space)
    cdef Matrix sums = take_matrix(space, size + 1, size + 1)
    cdef const double* moments = column(tallies.moments, series)
    cdef bint done = False
    cdef double squares = column(tallies.products, series)[size]
    if not stopped(&job) and moments[0] >= size and isfinite(squares):
        job.levels[0], job.used, job.gaps = tallies.levels[series], <Py_ssize_t>moments[0], True
        extend(&frame.design.basis, &summary.basis)
        gram_from_moments(moments, part(sums, 0, size, 0, size))
        copy(part(tallies.products, 0, size + 1, series, 1), part(sums, 0, size + 1, size, 1))
        sums.rows, summary.head.count = size, moments[0]
        done = factor_sums(&job, sums, MOMENT_FLOOR) and not stopped(&job) and is_finite(summary)
    space.top = mark
    if not done:
        return summarise(rows, summary, NULL, space)
    summary.head.low = first_present(frame, rows.columns + 1, 0, 1)
    summary.head.high = first_present(frame, rows.columns + 1, rows.count - 1, -1)
    return Outcome.DONE
