"""Rows to a summary: try the fastest route that the data allow, and fall back if it fails."""

from libc.math cimport INFINITY, NAN, fabs, isnan
from libc.string cimport memcpy

from ridgecore._kernels.types cimport Extent, Fault, Matrix
from ridgecore._numerics.dense cimport column, copy, part
from ridgecore._numerics.workspace cimport Mark, take_doubles, take_matrix
from ridgecore._passes.chebyshev cimport MOMENT_FLOOR, sum_moments
from ridgecore._passes.factor cimport (
    factor_by_reflections, factor_sums, keep_columns, keep_rows, project_targets, refine_precisely,
)
from ridgecore._passes.leja cimport Search, choose_nodes, improve_nodes
from ridgecore._passes.origins cimport move_origins, needs_origin, record_origins
from ridgecore._passes.products cimport sum_distinct_products
from ridgecore._passes.survey cimport Survey, centre_variables, survey_all, survey_sample
from ridgecore._passes.sweep cimport Job, open_job, stopped
from ridgecore._passes.tiles cimport sum_products
from ridgecore._passes.weak cimport factor_weak_terms
from ridgecore._solvers.solve cimport solve
from ridgecore._summary.basis cimport use_chebyshev
from ridgecore._summary.record cimport (
    UNKNOWN_RANK, Form, clear_head, design_width, has_finite_target, has_rows, is_finite,
    set_height, tail, view_summary,
)


cdef enum:
    SPLIT_TERMS = 1500  # Beyond this, a copy of the sums per stripe costs too much memory.
    WEAK_ROWS = 8  # Per term, from which a second pass for weak terms repays its planning.

# A sample's range falls about this share short of a uniform x's, at each end.
cdef double RANGE_MARGIN = 0.002
# Past this many times the sample's range, x has tails that no Chebyshev basis suits.
cdef double RETRY_WIDTH = 1.3
# A range narrower than this share of its offset has too few floats to place anchors on.
cdef double NARROWEST_RANGE = 1e-11


cdef inline bint finished(Job* job) noexcept nogil:
    """Whether there is nothing left to factor."""
    return stopped(job) or job.used == 0 or job.faults & Fault.FOUND_NAN and job.rows.spread_nan


cdef bint try_chebyshev(Job* job, Extent* extent, double margin) noexcept nogil:
    """Returns whether no other route is needed. The extent becomes that of all rows."""
    cdef double width = extent.high - extent.low
    use_chebyshev(&job.summary.basis, extent.low - margin * width, extent.high + margin * width)
    cdef Matrix sums = sum_moments(job, extent)
    return finished(job) or factor_sums(job, sums, MOMENT_FLOOR)


cdef void summarise_by_newton(Job* job) noexcept nogil:
    cdef Search search = choose_nodes(job)
    cdef bint tried = search.rank == job.summary.basis.terms.size
    if tried and factor_sums(job, sum_products(job, search.rank), 0):
        return
    while improve_nodes(job, &search):
        tried = False
    if tried or not factor_sums(job, sum_products(job, search.rank), 0):
        factor_by_reflections(job, search.rank)


cdef void summarise_polynomial(Job* job, Survey survey) noexcept nogil:
    cdef Py_ssize_t size = job.summary.basis.terms.size
    cdef Extent extent = survey.extents[0]
    cdef double width = extent.high - extent.low
    cdef bint done = False
    if size == 1 or (
        job.used >= size and max(NARROWEST_RANGE * fabs(extent.low), 1e-300) < width < INFINITY
    ):
        done = try_chebyshev(job, &extent, 0 if survey.complete else RANGE_MARGIN)
        if not done and width * (1 + 4 * RANGE_MARGIN) < extent.high - extent.low:
            done = extent.high - extent.low < RETRY_WIDTH * width and try_chebyshev(job, &extent, 0)
    elif not survey.complete:
        survey = survey_all(job)
        if not finished(job):
            summarise_polynomial(job, survey)
        return
    job.summary.head.low, job.summary.head.high = extent.low, extent.high
    if not done:
        summarise_by_newton(job)


cdef bint is_centred(Matrix gram, Py_ssize_t variables) noexcept nogil:
    """Whether each variable's mean is within three deviations of its node, and of a sane size."""
    cdef Py_ssize_t k
    cdef double mean, square
    for k in range(1, variables + 1):
        mean = gram.data[k * gram.stride] / gram.data[0]
        square = gram.data[k + k * gram.stride] / gram.data[0]
        if not (square == mean == 0 or (1e-20 < square < 1e20 and mean * mean < 0.9 * square)):
            return False
    return True


cdef void summarise_products(Job* job, Survey survey) noexcept nogil:
    cdef Py_ssize_t size = job.summary.basis.terms.size
    cdef Mark mark = job.space.top
    cdef Matrix sums
    centre_variables(job, survey)
    if job.rows.count < size:
        keep_rows(job)
        return
    if job.summary.basis.terms.degree > 1 and size <= SPLIT_TERMS and not job.resident:
        sums = sum_distinct_products(job)
    else:
        sums = sum_products(job, size)
    if finished(job):
        return
    cdef bint centred = survey.complete or is_centred(sums, min(job.rows.variables, size - 1))
    # A shared design has a constant target. It needs reflections, which other targets can repeat.
    cdef bint second_pass = (
        centred and not job.resident and column(sums, size)[size] > 0
        and size <= min(<Py_ssize_t>SPLIT_TERMS, job.used // WEAK_ROWS)
    )
    cdef Matrix kept = take_matrix(job.space, size + 1, size + 1 if second_pass else 0)
    if second_pass and not stopped(job):
        copy(part(sums, 0, size + 1, 0, size + 1), kept)
    kept.rows = size
    if factor_sums(job, sums, 0) or (second_pass and factor_weak_terms(job, kept)):
        return
    job.space.top = mark
    if not centred:
        survey = survey_all(job)
        if stopped(job):
            return
        centre_variables(job, survey)
    factor_by_reflections(job, size)


cdef void follow_route(Job* job, Survey survey) noexcept nogil:
    if finished(job):
        pass
    elif job.rows.variables == 1:
        summarise_polynomial(job, survey)
    else:
        summarise_products(job, survey)


cdef bint summarise_wide(Job* job) noexcept nogil:
    """A linear fit of fewer rows than terms. Only y is sampled, since each column is seen whole."""
    cdef const Rows* rows = job.rows
    cdef Rows last = rows[0]
    if job.summary.basis.terms.degree != 1 or not 0 < rows.count <= rows.variables > 1:
        return False
    last.columns, last.variables, job.rows = rows.columns + rows.variables - 1, 1, &last
    cdef Survey survey = survey_sample(job)
    job.rows, job.resident, job.refinable = rows, False, False
    if stopped(job):
        return True
    if needs_origin(rows.columns + rows.variables, survey.extents[1]):
        return False
    return keep_columns(job) and (stopped(job) or has_finite_target(job.summary))


cdef Survey survey_enough(Job* job) noexcept nogil:
    """The sample or, if that cannot stand for them, all rows."""
    cdef Survey survey = survey_sample(job)
    # No rcond would reveal that the sample missed the heavy rows.
    cdef bint unchecked = job.rows.count < job.summary.basis.terms.size and job.rows.weight != NULL
    if not survey.complete and (unchecked or finished(job)) and not stopped(job):
        return survey_all(job)
    return survey


cdef void summarise_from_sample(Job* job) noexcept nogil:
    cdef Survey survey = survey_enough(job)
    if not finished(job) and move_origins(job, survey):
        record_origins(job.rows, &job.summary.basis)
        survey = survey_enough(job)
    if not job.refinable:
        job.summary.rotated_low = NULL
    follow_route(job, survey)
    if not (finished(job) or survey.complete or is_finite(job.summary)):
        follow_route(job, survey_all(job))


cdef Outcome summarise(
    const Rows* rows, Summary* summary, Runner* runner, Workspace* space
) noexcept nogil:
    """Summarise one target. Room for `rotated_low` asks for refinement, if the rows are few."""
    cdef Mark mark = space.top
    cdef Job job = open_job(rows, summary, runner, space)
    clear_head(summary.head)
    record_origins(rows, &summary.basis)
    cdef bint wide = summarise_wide(&job)
    if not wide:
        summarise_from_sample(&job)
    if stopped(&job):
        space.top = mark
        return job.outcome
    summary.head.count = job.used
    if finished(&job):
        set_height(summary, 0, Form.SPOILED if job.faults and rows.spread_nan else Form.NO_ROWS)
    elif summary.rotated_low and summary.head.rank != UNKNOWN_RANK:
        refine_precisely(&job)
    else:
        summary.rotated_low = NULL
    space.top = mark
    if not (wide or stopped(&job)) and has_rows(summary) and not is_finite(summary):
        return Outcome.OUT_OF_RANGE
    return job.outcome


cdef bint same_factor(Matrix a, Matrix b) noexcept nogil:
    cdef Py_ssize_t i, j
    for j in range(a.columns):
        for i in range(a.rows):
            if a.data[i + j * a.stride] != b.data[i + j * b.stride]:
                return False
    return True


cdef Outcome project(
    const Rows* rows, Summary* summary, Runner* runner, Workspace* space
) noexcept nogil:
    """Summarise separate targets on a finished design, which is left as it is.

    The variables must be read from the design's origins. A target that has gaps, or needs other
    care, gets a residual that is not finite.
    """
    cdef Mark mark = space.top
    cdef Summary scratch = summary[0]
    cdef Job job = open_job(rows, &scratch, runner, space)
    cdef Survey survey = survey_sample(&job)
    cdef Py_ssize_t gaps = 0, stride = summary.factor.stride, j
    cdef Py_ssize_t width = design_width(summary.basis.terms, stride)
    cdef double* design
    cdef Extent extent
    for j in range(0 if stopped(&job) else rows.targets):
        extent = survey.extents[rows.variables + j]
        gaps += isnan(extent.total) != 0 and extent.low <= extent.high
        tail(summary, j).residual = NAN
    # With this many gaps in the first rows, nearly every series will have some.
    if stopped(&job) or 3 * gaps > rows.targets:
        pass
    elif summary.head.form == Form.CHOLESKY:
        project_targets(&job)
    else:
        # Q was not kept, so the same reflections are made again.
        design = take_doubles(space, width)
        if not stopped(&job):
            memcpy(design, summary.head, 8 * width)
            scratch = view_summary(
                summary.basis.terms, stride, design, summary.rotated.data, rows.targets
            )
            if summary.head.form == Form.HOUSEHOLDER:
                factor_by_reflections(&job, summary.factor.rows)
            elif summary.basis.terms.degree != 1 or not keep_columns(&job):
                memcpy(design, summary.head, 8 * width)
                keep_rows(&job)
            # Qᵀy suits only the R that it was made with, which a BLAS need not repeat exactly.
            if not same_factor(summary.factor, scratch.factor):
                for j in range(rows.targets):
                    tail(summary, j).residual = NAN
    for j in range(0 if stopped(&job) else rows.targets):
        if needs_origin(rows.columns + rows.variables + j, survey.extents[rows.variables + j]):
            tail(summary, j).residual = NAN
    space.top = mark
    stopped(&job)
    return job.outcome


cdef Outcome fit_one(
    const Rows* rows, Summary* summary, const Penalty* penalty, double* solution, Runner* runner,
    Workspace* space,
) noexcept nogil:
    """Summarise and solve, keeping the extra digits of a small fit from one to the other."""
    cdef Mark mark = space.top
    summary.rotated_low = take_doubles(space, summary.factor.stride)
    if space.failed:
        return Outcome.NO_MEMORY
    cdef Outcome outcome = summarise(rows, summary, runner, space)
    if outcome == Outcome.DONE:
        solve(summary, penalty, solution, runner, space)
    summary.rotated_low, space.top = NULL, mark
    return Outcome.NO_MEMORY if space.failed else outcome
