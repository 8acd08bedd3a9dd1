"""R for a linear fit with more columns than rows, made a cache-sized panel of columns at a time."""

from libc.math cimport isfinite

from ridgecore._kernels.types cimport Block, Extent, Matrix, Rows
from ridgecore._numerics.blocks cimport take_block
from ridgecore._numerics.dense cimport column, copy, part, reciprocal_power, vector
from ridgecore._numerics.runner cimport Outcome, run_tasks, slots_for
from ridgecore._numerics.workspace cimport Mark, take, take_doubles
from ridgecore._passes.origins cimport needs_origin
from ridgecore._passes.survey cimport centre_of, reach_of
from ridgecore._passes.sweep cimport stopped
from ridgecore._summary.record cimport reflect_constant


cdef enum:
    PANEL = 128
    PANELS_PER_TASK = 8


cdef struct Work:
    const Job* job
    Block anchor  # Holds the weights and the targets.
    Block* blocks  # One per thread.
    bint gaps  # Only ever set.


cdef void copy_roots(const Block* anchor, double* out) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(anchor.count):
        out[i] = anchor.root[i]


cdef void centre_panel(Work* work, Py_ssize_t first, Block* block) noexcept nogil:
    cdef const Job* job = work.job
    cdef Rows rows = job.rows[0]
    cdef Matrix r = job.summary.factor
    cdef const double* root = work.anchor.root
    cdef Extent extents[PANEL]
    cdef Py_ssize_t i, j
    cdef double* out
    cdef double* node
    cdef double* scale
    cdef double centre
    rows.columns += first
    rows.variables = min(<Py_ssize_t>PANEL, rows.variables - first)
    rows.targets, rows.weight = 0, NULL
    job.kernels.read(&rows, 0, rows.count, block)
    block.root, block.weight = root, work.anchor.weight
    cdef double weight = job.kernels.survey(block, rows.variables, extents)
    for j in range(rows.variables):
        if (
            block.used < rows.count or not isfinite(extents[j].total)
            or needs_origin(rows.columns + j, extents[j])
        ):
            work.gaps = True
            return
        centre, out = centre_of(extents[j], weight), column(r, first + j + 1)
        node = job.summary.basis.node + 2 * (first + j)
        node[0] = node[1] = centre
        # Unscaled columns let the solver hand R itself to BLAS. The spare scale keeps the size.
        scale = job.summary.basis.scale + 2 * (first + j)
        scale[0], scale[1] = 1, reciprocal_power(reach_of(extents[j], centre) or centre)
        for i in range(rows.count):
            out[i] = (block.columns[j][i] - centre) * root[i]
    copy_roots(&work.anchor, block.buffer)
    reflect_constant(block.buffer, part(r, 0, rows.count, first + 1, rows.variables))
    for j in range(rows.variables):
        if not isfinite(column(r, first + j + 1)[0]):  # Any overflow reaches the first row.
            work.gaps = True


cdef void centre_panels(void* context, Py_ssize_t index, int slot) noexcept nogil:
    cdef Work* work = <Work*>context
    cdef Py_ssize_t panel
    for panel in range(index * PANELS_PER_TASK, (index + 1) * PANELS_PER_TASK):
        if panel * PANEL < work.job.rows.variables and not work.gaps:
            centre_panel(work, panel * PANEL, work.blocks + slot)


cdef bint centre_columns(Job* job) noexcept nogil:
    """Fill R, its basis and the levelled Qᵀy. Returns False if a row or a column needs care."""
    cdef Mark mark = job.space.top
    cdef Rows last = job.rows[0], panel = job.rows[0]
    cdef Py_ssize_t count = last.count, j
    cdef Py_ssize_t tasks = (last.variables - 1) // (PANEL * PANELS_PER_TASK) + 1
    cdef int slots = slots_for(job.runner, tasks)
    last.columns, last.variables = last.columns + last.variables - 1, 1
    panel.variables, panel.targets = min(<Py_ssize_t>PANEL, panel.variables), 0
    cdef Block* blocks = <Block*>take(job.space, slots, sizeof(Block))
    cdef Work work = Work(job, take_block(&last, count, job.space), blocks, False)
    cdef double* levelled = take_doubles(job.space, work.anchor.pitch)
    for j in range(0 if job.space.failed else slots):
        work.blocks[j] = take_block(&panel, count, job.space)
    if stopped(job):
        return True
    job.kernels.read(&last, 0, count, &work.anchor)
    if not work.anchor.root:
        job.kernels.screen(&last, &work.anchor)
    work.gaps = work.anchor.used < count or work.anchor.faults != 0
    if not run_tasks(job.runner, centre_panels, &work, tasks, slots):
        job.outcome = Outcome.INTERRUPTED
    cdef Matrix targets = part(job.summary.rotated, 0, count, 0, last.targets)
    if not work.gaps:
        for j in range(last.targets):
            job.kernels.fill_target(
                &work.anchor, work.anchor.columns[1 + j], job.levels[j], levelled
            )
            copy(vector(levelled, count), part(targets, 0, count, j, 1))
        copy_roots(&work.anchor, job.summary.factor.data)
        reflect_constant(job.summary.factor.data, targets)
        job.used = count
    job.summary.basis.chebyshev, job.space.top = False, mark
    return not work.gaps
