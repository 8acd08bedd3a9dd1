"""Find the rows in which variables are far from their other values."""

from libc.math cimport fabs, sqrt
from libc.string cimport memcmp, memcpy, memmove

from ridgecore._kernels.types cimport Basis, Extent, Kind
from ridgecore._numerics.blocks cimport tile_rows
from ridgecore._numerics.dense cimport clear, column, copy
from ridgecore._numerics.workspace cimport Mark, take
from ridgecore._passes.steps cimport open_plan, stopped
from ridgecore._passes.survey cimport Survey, survey_all
from ridgecore._passes.sweep cimport Sweep, open_sweep, run_sweep
from ridgecore._summary.basis cimport last_node, raised
from ridgecore._summary.far cimport Bulk, deviation_in, is_far, swamps, use_far_nodes
from ridgecore._summary.rank cimport PivotedQR, is_blurred, pivoted_qr, truncated_factor
from ridgecore._summary.record cimport Form
from ridgecore._summary.rounding cimport drop_last_rows


cdef enum:
    MOST_VALUES = 32  # Enough for a median and a spread.


# Distinct and ascending, so that a fill value counts once however many rows hold it.
cdef struct Values:
    double x[MOST_VALUES]
    Py_ssize_t count


cdef void insert(Values* values, double x) noexcept nogil:
    cdef Py_ssize_t at = values.count
    while at and values.x[at - 1] > x:
        at -= 1
    if at and values.x[at - 1] == x:
        return
    memmove(values.x + at + 1, values.x + at, 8 * (values.count - at))
    values.x[at] = x
    values.count += 1


cdef Values values_in(const Block* sample, Py_ssize_t variable) noexcept nogil:
    """In strides, so that they come from all over a sorted sample."""
    cdef Py_ssize_t stride = sample.count // MOST_VALUES + 1, start, i
    cdef Values values
    values.count = 0
    for start in range(stride):
        for i from start <= i < sample.count by stride:
            if values.count == MOST_VALUES:
                return values
            if sample.root == NULL or sample.root[i] > 0:
                insert(&values, sample.columns[variable][i])
    return values


cdef Bulk bulk_of_pair(
    double low, double high, const Basis* basis, Py_ssize_t variable
) noexcept nogil:
    """If one value is far, it is the larger."""
    cdef double origin = basis.origin[variable]
    cdef Bulk bulk = Bulk(low if fabs(origin + low) < fabs(origin + high) else high, 0)
    if not is_far(basis, variable, bulk, high - low):
        bulk.spread = high - low
    return bulk


cdef Bulk bulk_of(Values* values, const Basis* basis, Py_ssize_t variable) noexcept nogil:
    """The median, and the least distance from it that holds half the values."""
    cdef const double* x = values.x
    cdef double spread = 0
    if values.count == 0:
        return Bulk(basis.node[variable * (basis.terms.degree + 1)], 0)
    if values.count <= 2:
        return bulk_of_pair(x[0], x[values.count - 1], basis, variable)
    cdef Py_ssize_t middle = values.count // 2, low = middle, high = middle
    for _ in range((values.count - 1) // 2):
        if x[middle] - x[low - 1] < x[high + 1] - x[middle]:
            low -= 1
        else:
            high += 1
        spread = max(x[middle] - x[low], x[high] - x[middle])
    return Bulk(x[middle], spread)


cdef double reach_in(Matrix gram, const Basis* basis, Py_ssize_t variable) noexcept nogil:
    """The survey's radius, or the distance of rows beyond it that dominate the powers."""
    cdef Py_ssize_t term = variable + 1, square = raised(basis.terms, term, variable)
    if column(gram, term)[term] == 0:
        return 0
    cdef double ratio = column(gram, square)[square] / column(gram, term)[term]
    return (1 if ratio < 1 else sqrt(ratio)) / basis.scale[last_node(basis, variable)]


cdef bint shows_far_values(Job* job, const Plan* plan, Matrix gram) noexcept nogil:
    """From the sample, and AᵀA of plain powers."""
    cdef const Basis* basis = &plan.basis
    cdef Values values
    cdef Py_ssize_t v
    for v in range(basis.terms.variables):
        values = values_in(&job.sample, v)
        if is_far(basis, v, bulk_of(&values, basis, v), reach_in(gram, basis, v)):
            return True
    return False


cdef inline Matrix view_farthest(const Sweep* sweep, double* sums) noexcept nogil:
    """A column for each variable: its farthest row, and under that the distance."""
    cdef Py_ssize_t variables = sweep.job.rows.variables
    return Matrix(data=sums, rows=variables, columns=variables, stride=variables + 1)


cdef bint visit_farthest(
    const Sweep* sweep, const Block* block, double* sums, double* scratch
) noexcept nogil:
    cdef const Bulk* bulk = <const Bulk*>sweep.context
    cdef Matrix farthest = view_farthest(sweep, sums)
    cdef Py_ssize_t variables = farthest.rows, i, v, other
    cdef double distance
    cdef double* row
    if block.root == NULL:
        return False
    for v in range(variables):
        row = column(farthest, v)
        for i in range(block.count):
            distance = fabs(block.columns[v][i] - bulk[v].centre)
            if block.root[i] > 0 and distance > row[variables]:
                row[variables] = distance
                for other in range(variables):
                    row[other] = block.columns[other][i]
    return True


cdef void fold_farthest(
    const Sweep* sweep, double* total, double* part, double* scratch
) noexcept nogil:
    cdef Matrix ours = view_farthest(sweep, total), theirs = view_farthest(sweep, part)
    cdef Py_ssize_t variables = ours.rows, v
    for v in range(variables):
        if column(theirs, v)[variables] > column(ours, v)[variables]:
            memcpy(column(ours, v), column(theirs, v), 8 * ours.stride)


cdef void place_far_nodes(Job* job, Plan* plan) noexcept nogil:
    """Change the plan's plain powers if some row has a far value. That takes a pass."""
    cdef Mark mark = job.space.top
    cdef Py_ssize_t variables = job.rows.variables, v
    cdef Bulk* bulk = <Bulk*>take(job.space, variables, sizeof(Bulk))
    cdef Values values
    if stopped(job):
        return
    for v in range(variables):
        values = values_in(&job.sample, v)
        bulk[v] = bulk_of(&values, &plan.basis, v)
    cdef Sweep sweep = open_sweep(job, plan, visit_farthest)
    sweep.fold = fold_farthest
    sweep.context = bulk
    sweep.width = variables * (variables + 1)
    sweep.block_rows = tile_rows(variables)
    sweep.row_cost = 8 * variables
    cdef double* sums = run_sweep(&sweep)
    if sums == NULL:
        return
    cdef Matrix farthest = view_farthest(&sweep, sums)
    for v in range(variables):
        if column(farthest, v)[variables] == 0:  # No row has left the centre.
            column(farthest, v)[v] = bulk[v].centre
    use_far_nodes(&plan.basis, bulk, farthest)
    job.space.top = mark


cdef bint is_swamped(
    const Summary* summary, Py_ssize_t variable, const Block* sample, Py_ssize_t place
) noexcept nogil:
    """Of a linear fit. The sample has the variable in this place."""
    cdef Values values = values_in(sample, place)
    cdef Bulk bulk = bulk_of(&values, &summary.basis, variable)
    return swamps(&summary.basis, variable, bulk, deviation_in(summary, variable))


cdef void note_swamping_values(Job* job, Summary* summary) noexcept nogil:
    """Keep them as second nodes, so that a term which they cost can be blamed on them."""
    cdef Mark mark = job.space.top
    cdef Survey survey = Survey(weight=0, extents=NULL, heaviest=NULL)
    cdef Plan plan
    cdef Extent ends
    cdef double* node
    cdef Py_ssize_t v
    if summary.basis.terms.kind != Kind.LINEAR or summary.head.form == Form.CHOLESKY:
        return
    for v in range(job.rows.variables):
        if not is_swamped(summary, v, &job.sample, v):
            continue
        if survey.extents == NULL:
            plan = open_plan(job, summary.basis)
            survey = survey if stopped(job) else survey_all(job, &plan)
        if stopped(job):
            break
        ends = survey.extents[v]
        node = summary.basis.node + 2 * v
        node[1] = ends.high if fabs(ends.high) > fabs(ends.low) else ends.low
    job.space.top = mark


cdef bint visit_distinct(
    const Sweep* sweep, const Block* block, double* sums, double* scratch
) noexcept nogil:
    """The sums are a count of distinct rows, and then those rows, until their room is full."""
    cdef Py_ssize_t variables = sweep.job.rows.variables, count = <Py_ssize_t>sums[0], i, v, k
    cdef double* rows = sums + 1
    if block.root == NULL:
        return False
    for i in range(block.count):
        if count * variables == sweep.width - 1:
            break
        for v in range(variables):
            rows[count * variables + v] = block.columns[v][i]
        k = 0
        while memcmp(rows + k * variables, rows + count * variables, 8 * variables):
            k += 1
        count += k == count and block.root[i] > 0
    sums[0] = count
    return True


cdef bint has_more_distinct_rows(Job* job, const Plan* plan, Py_ssize_t count) noexcept nogil:
    cdef Sweep sweep = open_sweep(job, plan, visit_distinct)
    sweep.serial = True
    sweep.width = 1 + (count + 1) * job.rows.variables
    sweep.block_rows = tile_rows(job.rows.variables)
    sweep.row_cost = sweep.width
    cdef const double* sums = run_sweep(&sweep)
    return sums == NULL or sums[0] > count


cdef void cut_to_distinct_rows(Job* job, const Plan* plan, Summary* summary) noexcept nogil:
    """Far values have cost no term if each distinct row has a pivot. R's height then shows that."""
    if not is_blurred(summary, False, job.space):
        return
    cdef PivotedQR qr = pivoted_qr(summary, summary.rotated, job.space)
    cdef Matrix kept = truncated_factor(&qr, job.space)
    if stopped(job) or has_more_distinct_rows(job, plan, qr.rank):
        return
    clear(summary.factor)
    copy(kept, summary.factor)
    copy(qr.rotated, summary.rotated)
    drop_last_rows(summary, qr.rank, Form.CENTRED_ROWS, job.space)
