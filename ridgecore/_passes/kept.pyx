"""With fewer rows than terms, the rows themselves are the smallest summary.

A linear fit without gaps is centred a cache-sized panel of columns at a time.
"""

from libc.math cimport isfinite
from libc.string cimport memcpy

from ridgecore._kernels.types cimport PADDING, Basis, Block, Extent, Matrix
from ridgecore._numerics.blocks cimport pitch_for, take_block, tile_rows
from ridgecore._numerics.dense cimport column, copy, dot, part, reciprocal_power
from ridgecore._numerics.rowwise cimport Stack, take_stack
from ridgecore._numerics.runner cimport Outcome, run_tasks, slots_for
from ridgecore._numerics.workspace cimport Mark, take, take_doubles, take_matrix
from ridgecore._passes.levels cimport unlevel_summary
from ridgecore._passes.origins cimport needs_origin
from ridgecore._passes.outliers cimport is_swamped
from ridgecore._passes.steps cimport finished, stopped
from ridgecore._passes.survey cimport centre_of, radius_of
from ridgecore._passes.sweep cimport Sweep, lightest_of, open_sweep, run_sweep
from ridgecore._passes.tiles cimport fill_tile
from ridgecore._summary.rank cimport assess
from ridgecore._summary.record cimport (
    Form, clear_tails, has_finite_target, reflect_constant, set_height, store_rows,
)
from ridgecore._summary.stiff cimport (
    are_independent, may_be_stiff, place_sizes, reduce_stack, store_if_independent, store_stack,
)


cdef enum:
    PANEL = 128  # The most columns in one,
    NARROWEST_PANEL = 16  # and the fewest: two cache lines of each row.
    PANEL_VALUES = 1 << 16  # Half of the L2 cache.
    TASK_VALUES = 1 << 18  # A huge page of R, so that threads seldom wait for the same fresh one.


cdef struct Collection:
    Matrix terms
    Matrix targets


cdef struct Panels:
    const Job* job
    Summary* summary
    Block anchor  # Holds the weights and the targets.
    Block* blocks  # One per thread.
    Py_ssize_t width  # In columns.
    Py_ssize_t per_task
    bint declined  # Only ever set: some row or column needs more care.


cdef bint visit_rows(
    const Sweep* sweep, const Block* block, double* start, double* scratch
) noexcept nogil:
    """The only sum is the number of rows so far."""
    cdef const Collection* out = <const Collection*>sweep.context
    cdef Py_ssize_t row = <Py_ssize_t>start[0]
    cdef Matrix terms = part(out.terms, row, block.padded, 0, out.terms.columns)
    cdef Matrix targets = part(out.targets, row, block.padded, 0, out.targets.columns)
    if not fill_tile(sweep, block, terms, targets, scratch):
        return False
    start[0] += block.count
    return True


cdef void drop_unused(Matrix values, const double* root) noexcept nogil:
    """Backwards, because `root` may be the first column."""
    cdef Py_ssize_t i, j, kept
    for j in range(values.columns - 1, -1, -1):
        kept = 0
        for i in range(values.rows):
            if root[i] > 0:
                column(values, j)[kept] = column(values, j)[i]
                kept += 1


cdef void collect_rows(Job* job, const Plan* plan, Collection* out) noexcept nogil:
    """Write out the rows that count. The matrices need room for the padding."""
    cdef Sweep sweep = open_sweep(job, plan, visit_rows)
    sweep.context = out
    sweep.width = 1
    sweep.scratch = out.targets.columns
    sweep.block_rows = tile_rows(plan.size)
    sweep.row_cost = 8 * plan.size
    sweep.serial = True
    out.terms.rows = out.targets.rows = job.rows.count
    if run_sweep(&sweep) and job.used < job.rows.count:
        drop_unused(out.targets, out.terms.data)
        drop_unused(out.terms, out.terms.data)
    out.terms.rows = out.targets.rows = job.used


cdef void note_weights(const Job* job, const double* root, Summary* summary) noexcept nogil:
    summary.head.count = job.used
    summary.head.weight = dot(root, root, job.used)
    summary.head.lightest = job.lightest


cdef void store_uneven_rows(Job* job, Collection rows, Summary* summary) noexcept nogil:
    if store_if_independent(rows.terms, rows.targets, rows.terms.data, summary, job.space):
        return
    cdef Stack stack = take_stack(job.used, rows.terms.columns, rows.targets.columns, job.space)
    if stopped(job):
        return
    copy(rows.terms, stack.terms)
    copy(rows.targets, stack.targets)
    memcpy(stack.size, rows.terms.data, 8 * job.used)
    reduce_stack(&stack, summary, job.space)
    store_stack(&stack, summary, job.space)


cdef void keep_rows(Job* job, const Plan* plan, Summary* summary) noexcept nogil:
    cdef Py_ssize_t padded = (job.rows.count + PADDING - 1) // PADDING * PADDING
    cdef Collection rows = Collection(summary.factor, summary.rotated)
    cdef Mark mark = job.space.top
    if padded > rows.terms.stride:
        rows.terms = take_matrix(job.space, padded, rows.terms.columns)
        rows.targets = take_matrix(job.space, padded, rows.targets.columns)
    collect_rows(job, plan, &rows)
    if not finished(job):
        clear_tails(summary)
        note_weights(job, rows.terms.data, summary)
        if may_be_stiff(summary):
            store_uneven_rows(job, rows, summary)
        else:
            store_rows(summary, rows.terms, rows.targets, job.space)
        unlevel_summary(job, plan, summary)
    job.space.top = mark


cdef bint centre_panel(const Panels* panels, Py_ssize_t first, Block* block) noexcept nogil:
    """Returns False if a row drops out, or a column needs an origin or overflows."""
    cdef const Job* job = panels.job
    cdef Basis basis = panels.summary.basis
    cdef Rows rows = job.rows[0]
    cdef const double* root = panels.anchor.root
    cdef Extent extents[PANEL]
    cdef Py_ssize_t i, j, at
    cdef double centre
    rows.columns += first
    rows.variables = min(panels.width, rows.variables - first)
    rows.targets = 0
    rows.weight = NULL
    cdef Matrix r = part(panels.summary.factor, 0, rows.count, first + 1, rows.variables)
    job.kernels.read(&rows, 0, rows.count, block)
    if block.used < rows.count:
        return False
    block.root = root
    block.weight = panels.anchor.weight
    cdef double weight = job.kernels.survey(block, rows.variables, extents)
    for j in range(rows.variables):
        if not isfinite(extents[j].total) or needs_origin(rows.columns + j, extents[j]):
            return False
        centre = centre_of(extents[j], weight)
        at = 2 * (first + j)
        basis.node[at] = basis.node[at + 1] = centre
        # Unscaled columns let the solver hand R itself to BLAS. The spare scale keeps the size.
        basis.scale[at] = 1
        basis.scale[at + 1] = reciprocal_power(radius_of(extents[j], centre) or centre)
        for i in range(rows.count):
            column(r, j)[i] = (block.columns[j][i] - centre) * root[i]
    memcpy(block.buffer, root, 8 * rows.count)
    reflect_constant(block.buffer, r)
    for j in range(rows.variables):
        if not isfinite(column(r, j)[0]):  # Any overflow reaches the first row.
            return False
    return True


cdef void centre_panels(void* context, Py_ssize_t index, int slot) noexcept nogil:
    cdef Panels* panels = <Panels*>context
    cdef Py_ssize_t panel
    for panel in range(index * panels.per_task, (index + 1) * panels.per_task):
        if panels.declined or panel * panels.width >= panels.job.rows.variables:
            return
        if not centre_panel(panels, panel * panels.width, panels.blocks + slot):
            panels.declined = True


cdef bint centre_columns(Job* job, Panels* panels) noexcept nogil:
    """Fill R after its first column, and the basis. Returns False if the data need more care."""
    cdef Rows last = last_variable(job.rows), panel = job.rows[0]
    cdef Py_ssize_t count = last.count, j
    cdef Py_ssize_t width = PANEL_VALUES // count // NARROWEST_PANEL * NARROWEST_PANEL
    panels.width = min(max(width, <Py_ssize_t>NARROWEST_PANEL), <Py_ssize_t>PANEL)
    panels.per_task = max(1, TASK_VALUES // (count * panels.width))
    cdef Py_ssize_t tasks = (panel.variables - 1) // (panels.width * panels.per_task) + 1
    cdef int slots = slots_for(job.runner, tasks)
    panel.variables = min(panels.width, panel.variables)
    panel.targets = 0
    panels.anchor = take_block(&last, count, job.space)
    panels.blocks = <Block*>take(job.space, slots, sizeof(Block))
    if stopped(job):
        return False
    for j in range(slots):
        panels.blocks[j] = take_block(&panel, count, job.space)
    if stopped(job):
        return False
    job.kernels.read(&last, 0, count, &panels.anchor)
    if not panels.anchor.root:
        job.kernels.screen(&last, &panels.anchor)
    panels.declined = panels.anchor.used < count or panels.anchor.faults != 0
    if not run_tasks(job.runner, centre_panels, panels, tasks, slots):
        job.outcome = Outcome.INTERRUPTED
    return not (panels.declined or stopped(job))


cdef bint keep_columns(Job* job, const Plan* plan, Summary* summary) noexcept nogil:
    """Of the plan this needs only the levels. Returns False if `keep_rows` is needed instead."""
    cdef Mark mark = job.space.top
    cdef Py_ssize_t count = job.rows.count, j
    cdef Matrix targets = part(summary.rotated, 0, count, 0, job.rows.targets)
    cdef double* levelled = take_doubles(job.space, pitch_for(count))
    cdef Panels panels
    panels.job = job
    panels.summary = summary
    if not centre_columns(job, &panels):
        job.space.top = mark
        return False
    for j in range(targets.columns):
        job.kernels.fill_target(
            &panels.anchor, panels.anchor.columns[1 + j], plan.levels[j], levelled
        )
        memcpy(column(targets, j), levelled, 8 * count)
    memcpy(summary.factor.data, panels.anchor.root, 8 * count)
    reflect_constant(summary.factor.data, targets)
    job.used = count
    job.lightest = lightest_of(job, &panels.anchor)
    note_weights(job, panels.anchor.root, summary)
    cdef bint is_stiff = may_be_stiff(summary)
    set_height(summary, count, Form.STIFF if is_stiff else Form.CENTRED_ROWS)
    if is_stiff:
        place_sizes(panels.anchor.root, panels.anchor.root, count, summary, job.space)
    cdef bint serves = not is_stiff or count < plan.size and are_independent(
        summary.factor, summary.row_size, &summary.basis, job.space
    )
    # The last variable stands for all, as in a row of fill values.
    serves &= not is_swamped(summary, job.rows.variables - 1, &panels.anchor, 0)
    job.space.top = mark
    assess(summary, job.space)
    clear_tails(summary)
    unlevel_summary(job, plan, summary)
    return serves and has_finite_target(summary)
