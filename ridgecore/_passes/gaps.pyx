"""Polynomials for neighbouring series that share x but each omit their own NaNs.

Summing the terms over a series' rows is one more product, with 1 for a value and 0 for a NaN.
That gives each its own AᵀA without transposing the data.
"""

from libc.math cimport isnan
from libc.string cimport memcpy

from ridgecore._kernels.types cimport Basis, Column, Dtype, Extent, Terms
from ridgecore._numerics.dense cimport column, part, vector
from ridgecore._numerics.workspace cimport Mark, take_doubles, take_matrix
from ridgecore._passes.accumulate cimport accumulate
from ridgecore._passes.across cimport lie_across, sum_across
from ridgecore._passes.chebyshev cimport gram_from_moments
from ridgecore._passes.factor cimport factor
from ridgecore._passes.shared cimport plan_of
from ridgecore._passes.steps cimport Job, Sums, Trust, open_job, stopped
from ridgecore._passes.summarise cimport summarise
from ridgecore._passes.survey cimport survey_sample
from ridgecore._summary.basis cimport lay_out_terms


cdef Basis doubled(const Basis* basis, Terms* terms, Workspace* space) noexcept nogil:
    """The same Chebyshev terms up to twice the degree. Valid unless the workspace has failed."""
    terms[0] = lay_out_terms(1, 2 * basis.terms.degree, space)
    cdef Basis out = Basis(
        terms=terms, origin=basis.origin, epsilon=basis.epsilon,
        node=take_doubles(space, terms.size), scale=take_doubles(space, terms.size), chebyshev=True,
    )
    cdef Py_ssize_t e
    if space.failed:
        return out
    for e in range(terms.size):
        out.node[e] = basis.node[0]
        out.scale[e] = basis.scale[0] * (2 if e else 1)
    return out


cdef Tallies tally_panel(const SharedX* x, const Rows* panel, Workspace* space) noexcept nogil:
    """Valid unless the workspace has failed."""
    cdef Job job = open_job(panel, NULL, space)
    cdef Plan plan = plan_of(&job, &x.design)
    cdef Terms terms
    survey_sample(&job, &plan)
    cdef Tallies tallies = Tallies(plan, False, vector(NULL, 0))
    plan.basis = doubled(&x.design.basis, &terms, space)
    if not stopped(&job) and lie_across(panel.columns + 1, panel.targets):
        tallies.summed = True
        tallies.sums = sum_across(&job, &plan, terms.size)
    return tallies


cdef double first_present(
    const SharedX* x, const Column* y, Py_ssize_t at, Py_ssize_t step
) noexcept nogil:
    cdef const char* item
    while True:
        item = y.data + x.order[at] * y.stride
        if not isnan((<float*>item)[0] if y.dtype == Dtype.FLOAT32 else (<double*>item)[0]):
            return x.sorted[at]
        at += step
        if not 0 <= at < x.design.head.count:  # The series is empty.
            return x.sorted[at - step]


cdef Sums tallied_sums(Job* job, const SharedX* x, const double* tallied) noexcept nogil:
    """What `accumulate` would give for one series. Valid unless the job has stopped."""
    cdef Py_ssize_t size = x.design.factor.columns
    cdef const double* moments = tallied + size + 1
    cdef const Column* y = job.rows.columns + 1
    cdef Extent extent = Extent(
        first_present(x, y, 0, 1), first_present(x, y, job.rows.count - 1, -1), 0
    )
    cdef Sums sums = Sums(
        values=take_matrix(job.space, size + 1, size + 1), extent=extent, ends=vector(NULL, 0),
        is_abandoned=False,
    )
    if stopped(job):
        return sums
    job.used = <Py_ssize_t>moments[0]
    sums.values.rows = size
    gram_from_moments(moments, part(sums.values, 0, size, 0, size))
    memcpy(column(sums.values, size), tallied, 8 * (size + 1))
    return sums


cdef Outcome summarise_tallied(
    const SharedX* x, const Tallies* tallies, Py_ssize_t series, const Rows* rows,
    Summary* summary, Workspace* space,
) noexcept nogil:
    """A series that the shared plan does not suit is summarised from the start instead."""
    cdef Mark mark = space.top
    cdef Job job = open_job(rows, NULL, space)
    cdef Plan plan = tallies.plan
    cdef Sums sums
    plan.levels += series
    job.gaps = True
    if tallies.summed:
        sums = tallied_sums(&job, x, column(tallies.sums, series))
    else:
        sums = accumulate(&job, &plan)
    cdef bint has_enough = not stopped(&job) and job.used >= plan.size
    cdef bint done = has_enough and factor(&job, &plan, &sums, summary) == Trust.TRUSTED
    space.top = mark
    return Outcome.DONE if done else summarise(rows, summary, False, NULL, space)
