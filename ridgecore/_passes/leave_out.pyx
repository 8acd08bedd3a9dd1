"""Leave-one-out errors of ridge at many alphas, in one pass.

With t a row's coordinates on the singular vectors, p those of y, and g = alpha / (s² + alpha):

    error = (y - t·p + t·(g p)) / (1 - t·t + t²·g)
"""

from libc.string cimport memcpy

from ridgecore._kernels.types cimport Block, Kernels, Matrix
from ridgecore._numerics.dense cimport clear, column, dot, part
from ridgecore._numerics.workspace cimport take_doubles
from ridgecore._passes.steps cimport Job, Plan, open_job, open_plan
from ridgecore._passes.sweep cimport Sweep, open_sweep, run_sweep
from ridgecore._passes.tiles cimport tile_pitch, view_tile
from ridgecore._solvers.scores cimport UNREACHED, least_singular_value, over_stiffness


cdef enum:
    BLOCK_ROWS = 64  # Keeps a tile of some 60 columns in L1 while it is combined many times over.
    VECTORS = 5  # Of `Scratch`.

# A row whose denominator is under this has lost nine digits to cancellation, and must be refitted.
cdef double LEAST_DENOMINATOR = 1e-7
cdef double LEAST_FLOOR = 1e-280  # So must every row, once g underflows.


# A value for each row of a block, in each column.
cdef struct Scratch:
    double* residual  # y - t·p
    double* slack  # 1 - t·t
    double* top
    double* bottom
    double* least  # The least denominator, over its floor.
    Matrix terms
    Matrix t
    Matrix squares  # Of t.
    Matrix errors  # By alpha.


cdef double alpha_for_zero(const Components* y) noexcept nogil:
    """Interpolated rows have no error at an alpha of 0, only a limit.

    If no float64 is small enough to stand for that, this is 0, and they are refitted.
    """
    cdef double least = least_singular_value(y)
    cdef double alpha = 1e-20 * (least * least if least < UNREACHED else 1)
    return alpha if y.least_dof == 0 and alpha > 1e-290 else 0


cdef Shrinkage shrinkage_of(
    const Components* y, const double* vectors, const double* alphas, Py_ssize_t count,
    Workspace* space,
) noexcept nogil:
    """Valid unless the workspace has failed."""
    cdef Py_ssize_t depth = y.u.columns, j, k
    cdef Shrinkage fit = Shrinkage(
        depth=depth, alphas=count, vectors=vectors, p=y.p, g=take_doubles(space, count * depth),
        gp=take_doubles(space, count * depth), floor=take_doubles(space, count),
        level=Level(y.shift, 1 / y.unit), interpolated=y.least_dof == 0,
    )
    cdef double alpha, g
    if space.failed:
        return fit
    for j in range(count):
        alpha = alphas[j] or alpha_for_zero(y)
        fit.floor[j] = LEAST_FLOOR if fit.interpolated else 1
        for k in range(depth):
            g = over_stiffness(alpha, y.s[k], alpha)
            fit.g[j * depth + k] = g
            fit.gp[j * depth + k] = g * y.p[k]
            fit.floor[j] = max(fit.floor[j], g)
    return fit


cdef Scratch view_scratch(const Sweep* sweep, const Block* block, double* room) noexcept nogil:
    cdef const Shrinkage* fit = <const Shrinkage*>sweep.context
    cdef Matrix whole = view_tile(sweep, block, room, 0)
    cdef Py_ssize_t rows = whole.rows, t_start = VECTORS + sweep.plan.size
    return Scratch(
        residual=column(whole, 0),
        slack=column(whole, 1),
        top=column(whole, 2),
        bottom=column(whole, 3),
        least=column(whole, 4),
        terms=part(whole, 0, rows, VECTORS, sweep.plan.size),
        t=part(whole, 0, rows, t_start, fit.depth),
        squares=part(whole, 0, rows, t_start + fit.depth, fit.depth),
        errors=part(whole, 0, rows, t_start + 2 * fit.depth, fit.alphas),
    )


cdef inline void note_row(const Sweep* sweep, double* sums, double row) noexcept nogil:
    """Leverages sum to at most the depth, so that many places are enough."""
    cdef const Shrinkage* fit = <const Shrinkage*>sweep.context
    cdef double* count = sums + fit.alphas
    if count[0] < fit.depth:
        count[0] += 1
        count[<Py_ssize_t>count[0]] = row


cdef void fold(const Sweep* sweep, double* total, double* other, double* scratch) noexcept nogil:
    cdef Py_ssize_t alphas = (<const Shrinkage*>sweep.context).alphas, j
    for j in range(alphas):
        total[j] += other[j]
    for j in range(<Py_ssize_t>other[alphas]):
        note_row(sweep, total, other[alphas + 1 + j])


cdef void find_coordinates(const Sweep* sweep, const Block* block, Scratch rows) noexcept nogil:
    """All that does not depend on alpha."""
    cdef const Shrinkage* fit = <const Shrinkage*>sweep.context
    cdef const Kernels* loops = sweep.job.kernels
    cdef Py_ssize_t i, j
    loops.fill_terms(block, &sweep.plan.basis, rows.terms)
    loops.fill_target(block, block.columns[sweep.job.rows.variables], fit.level, rows.residual)
    for i in range(block.padded):
        rows.slack[i] = 1
        rows.least[i] = 1
    for j in range(fit.depth):
        loops.combine(rows.terms, fit.vectors + j * rows.terms.columns, column(rows.t, j))
        for i in range(block.padded):
            column(rows.squares, j)[i] = column(rows.t, j)[i] * column(rows.t, j)[i]
            rows.slack[i] -= column(rows.squares, j)[i]
    loops.subtract(rows.t, fit.p, rows.residual)
    if fit.interpolated:
        for i in range(block.padded):
            rows.residual[i] = 0
            rows.slack[i] = rows.terms.data[i] == 0


cdef bint visit(const Sweep* sweep, const Block* block, double* sums, double* room) noexcept nogil:
    cdef const Shrinkage* fit = <const Shrinkage*>sweep.context
    cdef Scratch rows = view_scratch(sweep, block, room)
    cdef Py_ssize_t padded = block.padded, i, j
    cdef double* errors
    cdef double floor
    find_coordinates(sweep, block, rows)
    for j in range(fit.alphas):
        sweep.job.kernels.combine(rows.t, fit.gp + j * fit.depth, rows.top)
        sweep.job.kernels.combine(rows.squares, fit.g + j * fit.depth, rows.bottom)
        errors = column(rows.errors, j)
        floor = fit.floor[j]
        for i in range(padded):
            errors[i] = (rows.residual[i] + rows.top[i]) / (rows.slack[i] + rows.bottom[i])
            rows.least[i] = min(rows.least[i], (rows.slack[i] + rows.bottom[i]) / floor)
    for i in range(block.count):
        if not rows.least[i] > LEAST_DENOMINATOR:
            clear(part(rows.errors, i, 1, 0, fit.alphas))
            note_row(sweep, sums, block.start + i)
    for j in range(fit.alphas):
        sums[j] += dot(column(rows.errors, j), column(rows.errors, j), block.count)
    return True


cdef Outcome sum_left_out_errors(
    const Rows* rows, const Summary* summary, const Shrinkage* fit, double* out, Runner* runner,
    Workspace* space,
) noexcept nogil:
    """Write each alpha's sum of squared errors, then a count and a list of the rows left out of it.

    The variables must be read from the summary's origins. The list has room for `depth` rows.
    """
    cdef Job job = open_job(rows, runner, space)
    cdef Plan plan = open_plan(&job, summary.basis)
    cdef Sweep sweep = open_sweep(&job, &plan, visit)
    job.gaps = summary.head.count < rows.count or plan.size == 1
    sweep.fold = fold
    sweep.context = fit
    sweep.width = fit.alphas + 1 + fit.depth
    sweep.block_rows = BLOCK_ROWS
    sweep.scratch = (VECTORS + plan.size + 2 * fit.depth + fit.alphas) * tile_pitch(&sweep)
    sweep.row_cost = left_out_cost(fit.depth, fit.alphas, plan.size)
    cdef const double* sums = run_sweep(&sweep)
    if sums:
        memcpy(out, sums, 8 * sweep.width)
    return job.outcome
