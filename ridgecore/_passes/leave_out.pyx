"""Leave-one-out errors of ridge at many alphas, in one pass.

With t a row's coordinates on the singular vectors, p those of y, and g = alpha / (s² + alpha):

    error = (y - t·p + t·(g p)) / (1 - t·t + t²·g)
"""

from libc.string cimport memcmp, memcpy

from ridgecore._kernels.dispatch cimport kernels
from ridgecore._kernels.types cimport Block, Kernels, Update
from ridgecore._numerics.blocks cimport take_block
from ridgecore._numerics.dense cimport clear, column, copy, part
from ridgecore._numerics.workspace cimport take_doubles, take_matrix
from ridgecore._passes.kept cimport last_variable
from ridgecore._passes.steps cimport Job, Plan, open_job, open_plan
from ridgecore._passes.sweep cimport Sweep, open_sweep, run_sweep
from ridgecore._passes.tiles cimport tile_pitch, view_tile
from ridgecore._solvers.scores cimport (
    UNREACHED, components_of, least_singular_value, level_of, over_stiffness,
)
from ridgecore._solvers.verification cimport add_fit
from ridgecore._summary.record cimport lead_with_heaviest, reflect_constant


cdef enum:
    SHORT_BLOCK = 72  # Rows that keep a tile in L1, up to about as many columns.
    LONG_BLOCK = 240  # Rows that hide the reading of g p from memory.
    PRODUCT_COLUMNS = 256  # Targets times alphas: they hide the packing of t, and stay in L2.
    VECTORS = 2  # Of `Scratch`.

# A row whose denominator is under this has lost nine digits to cancellation, and must be refitted.
cdef double LEAST_DENOMINATOR = 1e-7
cdef double LEAST_FLOOR = 1e-280  # So must every row, once g underflows.


# A value for each row of a block, in each column.
cdef struct Scratch:
    double* slack  # 1 - t·t
    double* least  # The least denominator, over its floor.
    Matrix terms
    Matrix t
    Matrix squares  # Of t.
    Matrix gains  # By alpha: 1 over the denominator, or 0 for a row that must be refitted.
    Matrix residuals  # y - t·p, for a panel of targets.
    Matrix errors  # For each of those and each alpha.


cdef double alpha_for_zero(const Components* y) noexcept nogil:
    """Interpolated rows have no error at an alpha of 0, only a limit.

    If no float64 is small enough to stand for that, this is 0, and they are refitted.
    """
    cdef double least = least_singular_value(y)
    cdef double alpha = 1e-20 * (least * least if least < UNREACHED else 1)
    return alpha if y.least_dof == 0 and alpha > 1e-290 else 0


cdef void fill_shares(const Shrinkage* fit, Py_ssize_t place, double alpha) noexcept nogil:
    """One column of g, and its floor."""
    cdef double* g = column(fit.g, place)
    cdef Py_ssize_t k
    alpha = alpha or alpha_for_zero(fit.y)
    fit.floor[place] = LEAST_FLOOR if fit.interpolated else 1
    for k in range(fit.g.rows):
        g[k] = over_stiffness(alpha, fit.y.s[k], alpha)
        fit.floor[place] = max(fit.floor[place], g[k])


cdef Shrinkage shrinkage_of(
    const Components* y, Matrix vectors, bint are_rows, Matrix alphas, Workspace* space
) noexcept nogil:
    """For a contiguous column of alphas per target. Valid unless the workspace has failed."""
    cdef Py_ssize_t depth = vectors.columns, count = alphas.rows * alphas.columns, j, k
    cdef bint shared = not memcmp(alphas.data, column(alphas, 1), 8 * (count - alphas.rows))
    cdef Py_ssize_t distinct = alphas.rows if shared else count
    cdef Shrinkage fit = Shrinkage(
        y=y, vectors=vectors, are_rows=are_rows, alphas=alphas.rows, shares_alphas=shared,
        g=take_matrix(space, depth, distinct), gp=take_matrix(space, depth, count),
        floor=take_doubles(space, distinct), interpolated=y.least_dof == 0,
    )
    cdef const double* g
    cdef const double* p
    if space.failed:
        return fit
    for j in range(distinct):
        fill_shares(&fit, j, alphas.data[j])
    for j in range(count):
        g = column(fit.g, j % distinct)
        p = y[j // fit.alphas].p
        for k in range(depth):
            column(fit.gp, j)[k] = g[k] * p[k]
    return fit


cdef Matrix vectors_at_rows(const Rows* rows, Matrix u, Workspace* space) noexcept nogil:
    """QU, for an R that is all the rows but for `reflect_constant`. Valid unless memory fails."""
    cdef Rows last = last_variable(rows)
    last.targets = 1
    cdef Block block = take_block(&last, rows.count, space)
    cdef Matrix out = take_matrix(space, rows.count, u.columns)
    cdef double* axis = take_doubles(space, rows.count)
    cdef double* root = take_doubles(space, rows.count)
    if space.failed:
        return out
    kernels().read(&last, 0, rows.count, &block)
    if not block.root:
        kernels().screen(&last, &block)
    memcpy(axis, block.root, 8 * rows.count)
    memcpy(root, block.root, 8 * rows.count)
    copy(part(u, 0, rows.count, 0, u.columns), out)
    # Qᵀ is a swap and then a reflection, each of which is its own inverse.
    lead_with_heaviest(axis, part(out, 0, rows.count, 0, 0))
    reflect_constant(axis, out)
    lead_with_heaviest(root, out)
    return out


cdef inline Py_ssize_t panel_of(const Sweep* sweep) noexcept nogil:
    """The targets in one product."""
    cdef const Shrinkage* fit = <const Shrinkage*>sweep.context
    return min(1 + PRODUCT_COLUMNS // fit.alphas, sweep.job.rows.targets)


cdef inline Py_ssize_t sums_width(const Shrinkage* fit) noexcept nogil:
    """Of one target. Leverages sum to at most the depth, so that many rows can need refitting."""
    return fit.alphas + 1 + fit.g.rows


cdef Scratch view_scratch(const Sweep* sweep, const Block* block, double* room) noexcept nogil:
    cdef const Shrinkage* fit = <const Shrinkage*>sweep.context
    cdef Matrix whole = view_tile(sweep, block, room, 0)
    cdef Py_ssize_t rows = whole.rows, depth = fit.g.rows, panel = panel_of(sweep)
    cdef Py_ssize_t t_start = VECTORS + sweep.plan.size, y_start = t_start + 2 * depth + fit.alphas
    return Scratch(
        slack=column(whole, 0),
        least=column(whole, 1),
        terms=part(whole, 0, rows, VECTORS, sweep.plan.size),
        t=part(whole, 0, rows, t_start, depth),
        squares=part(whole, 0, rows, t_start + depth, depth),
        gains=part(whole, 0, rows, t_start + 2 * depth, fit.alphas),
        residuals=part(whole, 0, rows, y_start, panel),
        errors=part(whole, 0, rows, y_start + panel, panel * fit.alphas),
    )


cdef inline void note_row(const Shrinkage* fit, double* sums, double row) noexcept nogil:
    cdef double* count = sums + fit.alphas
    if count[0] < fit.g.rows:
        count[0] += 1
        count[<Py_ssize_t>count[0]] = row


cdef void fold(const Sweep* sweep, double* total, double* other, double* scratch) noexcept nogil:
    cdef const Shrinkage* fit = <const Shrinkage*>sweep.context
    cdef Py_ssize_t j
    for _ in range(sweep.job.rows.targets):
        for j in range(fit.alphas):
            total[j] += other[j]
        for j in range(<Py_ssize_t>other[fit.alphas]):
            note_row(fit, total, other[fit.alphas + 1 + j])
        total += sums_width(fit)
        other += sums_width(fit)


cdef void find_coordinates(const Sweep* sweep, const Block* block, Scratch rows) noexcept nogil:
    """All that depends on neither the target nor alpha."""
    cdef const Shrinkage* fit = <const Shrinkage*>sweep.context
    cdef Py_ssize_t i, j
    if fit.are_rows:
        copy(part(fit.vectors, block.start, block.count, 0, rows.t.columns), rows.t)
        clear(part(rows.t, block.count, block.padded - block.count, 0, rows.t.columns))
    else:
        sweep.job.kernels.fill_terms(block, &sweep.plan.basis, rows.terms)
        sweep.job.kernels.multiply(rows.terms, False, fit.vectors, Update.ASSIGN, rows.t)
    for i in range(block.padded):
        rows.slack[i] = 1
    for j in range(rows.t.columns):
        for i in range(block.padded):
            column(rows.squares, j)[i] = column(rows.t, j)[i] * column(rows.t, j)[i]
            rows.slack[i] -= column(rows.squares, j)[i]
    if fit.interpolated:
        for i in range(block.padded):
            rows.slack[i] = not fit.are_rows and rows.terms.data[i] == 0


cdef void find_gains(const Sweep* sweep, Py_ssize_t target, Scratch rows) noexcept nogil:
    cdef const Shrinkage* fit = <const Shrinkage*>sweep.context
    cdef Py_ssize_t first = target * fit.alphas, i, j
    cdef Matrix g = part(fit.g, 0, fit.g.rows, first, fit.alphas)
    cdef double* gains
    cdef double denominator, floor
    sweep.job.kernels.multiply(rows.squares, False, g, Update.ASSIGN, rows.gains)
    for i in range(rows.t.rows):
        rows.least[i] = 1
    for j in range(fit.alphas):
        gains = column(rows.gains, j)
        floor = 1 / fit.floor[first + j]
        for i in range(rows.t.rows):
            denominator = rows.slack[i] + gains[i]
            rows.least[i] = min(rows.least[i], denominator * floor)
            gains[i] = 1 / denominator
    for i in range(rows.t.rows):
        if not rows.least[i] > LEAST_DENOMINATOR:
            clear(part(rows.gains, i, 1, 0, fit.alphas))


cdef void find_numerators(
    const Sweep* sweep, const Block* block, Py_ssize_t first, Scratch rows
) noexcept nogil:
    """Their two parts, for the panel of targets from this one on."""
    cdef const Shrinkage* fit = <const Shrinkage*>sweep.context
    cdef const Kernels* loops = sweep.job.kernels
    cdef const double** y = block.columns + sweep.job.rows.variables + first
    cdef Py_ssize_t count = rows.residuals.columns, j
    cdef Matrix gp = part(fit.gp, 0, fit.gp.rows, first * fit.alphas, rows.errors.columns)
    loops.multiply(rows.t, False, gp, Update.ASSIGN, rows.errors)
    if fit.interpolated:
        clear(rows.residuals)
        return
    for j in range(count):
        loops.fill_target(block, y[j], level_of(fit.y + first + j), column(rows.residuals, j))
        if fit.y.limit:
            add_fit(rows.terms, -1 / fit.y[first + j].unit, fit.y.limit, column(rows.residuals, j))
    loops.multiply(
        rows.t, False, components_of(fit.y + first, count), Update.SUBTRACT, rows.residuals
    )


cdef void add_errors(
    const Shrinkage* fit, const Block* block, Scratch rows, Py_ssize_t place, double* sums
) noexcept nogil:
    """Of the target at this place in the panel."""
    cdef const double* residual = column(rows.residuals, place)
    cdef const double* gains
    cdef double* errors
    cdef Py_ssize_t i, j
    for j in range(fit.alphas):
        errors = column(rows.errors, place * fit.alphas + j)
        gains = column(rows.gains, j)
        for i in range(block.count):
            errors[i] = (residual[i] + errors[i]) * gains[i]
        sums[j] += kernels().sum_of_squares(errors, block.count)
    for i in range(block.count):
        if not rows.least[i] > LEAST_DENOMINATOR:
            note_row(fit, sums, block.start + i)


cdef bint visit(const Sweep* sweep, const Block* block, double* sums, double* room) noexcept nogil:
    cdef const Shrinkage* fit = <const Shrinkage*>sweep.context
    cdef Scratch rows = view_scratch(sweep, block, room)
    cdef Py_ssize_t targets = sweep.job.rows.targets, panel = panel_of(sweep), j
    find_coordinates(sweep, block, rows)
    for j in range(targets):
        if j % panel == 0:
            rows.residuals.columns = min(panel, targets - j)
            rows.errors.columns = rows.residuals.columns * fit.alphas
            find_numerators(sweep, block, j, rows)
        if j == 0 or not fit.shares_alphas:
            find_gains(sweep, j, rows)
        add_errors(fit, block, rows, j % panel, sums + j * sums_width(fit))
    return True


cdef Outcome sum_left_out_errors(
    const Rows* rows, const Summary* summary, const Shrinkage* fit, double* out, Runner* runner,
    Workspace* space,
) noexcept nogil:
    """By target: each alpha's squared errors, then a count and a list of rows left out of it.

    The variables must be read from the summary's origins. A list has room for `depth` rows.
    """
    cdef Job job = open_job(rows, runner, space)
    cdef Plan plan = open_plan(&job, summary.basis)
    cdef Sweep sweep = open_sweep(&job, &plan, visit)
    cdef Py_ssize_t depth = fit.g.rows
    cdef Rows last = last_variable(rows)
    if fit.are_rows:  # No term is needed.
        job.rows = &last
        plan.size = 0
    job.gaps = summary.head.count < rows.count or plan.size == 1
    sweep.fold = fold
    sweep.context = fit
    sweep.width = rows.targets * sums_width(fit)
    sweep.block_rows = SHORT_BLOCK if depth <= SHORT_BLOCK else LONG_BLOCK
    sweep.scratch = VECTORS + plan.size + 2 * depth + fit.alphas
    sweep.scratch += panel_of(&sweep) * (1 + fit.alphas)
    sweep.scratch *= tile_pitch(&sweep)
    sweep.row_cost = left_out_cost(depth, fit.alphas * rows.targets, plan.size)
    cdef const double* sums = run_sweep(&sweep)
    if sums:
        memcpy(out, sums, 8 * sweep.width)
    return job.outcome
