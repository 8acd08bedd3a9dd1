"""A round of a loss: weigh the rows by their residuals, fit again, and find the new residuals.

One buffer holds a number for each row: its residual, and then what the next fit needs of it.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport NAN, fabs, sin, sqrt
from libc.string cimport memcpy, memset

from ridgecore._kernels.residuals cimport Weighing
from ridgecore._kernels.types cimport PADDING, Dtype, Terms, bare_rows, parts, plain_column
from ridgecore._numerics.blocks cimport take_block
from ridgecore._numerics.workspace cimport Mark, should_stop, take, take_doubles, take_matrix
from ridgecore._passes.median cimport improve_guess, median_magnitude
from ridgecore._passes.refit cimport (
    MOST_HELD_ROWS, fit_and_hold, hold_rows, refit_held, repays_holding,
)
from ridgecore._passes.revisit cimport (
    evaluate_block, finish_sweep, open_revisit, rounding_of, size_of_terms, y_of, z_of,
)
from ridgecore._passes.steps cimport Job, open_job
from ridgecore._passes.summarise cimport fit_one, spare_others
from ridgecore._passes.sweep cimport Sweep, open_sweep
from ridgecore._solvers.solution cimport Solution, solution_width
from ridgecore._solvers.solve cimport solve
from ridgecore._solvers.status cimport Status
from ridgecore._solvers.writer cimport write_failures
from ridgecore._summary.basis cimport copy_basis
from ridgecore._summary.record cimport design_width, target_width, view_summary


cdef enum:
    BLOCK_ROWS = 1024

cdef double NORMAL_QUARTILE = 0.6744897501960817
cdef double PIN_ROOT = 1e6  # Over the least root of a weight.

# Unrelated numbers, so that their sum over a set of rows tells it from any other.
cdef double marks[MOST_HELD_ROWS]
cdef int place
for place in range(MOST_HELD_ROWS):
    marks[place] = sin(sqrt(place + 1) * (place + 1))


# The maxima that a sweep of the residuals finds.
cdef struct Extremes:
    Move move
    double over_least_y
    double over_least_root


cdef Limits limits_of(const Rounds* rounds) noexcept nogil:
    cdef Limits limits = rounds.loss.limits
    limits.lower *= rounds.loss.scale.sigma
    limits.upper *= rounds.loss.scale.sigma
    return limits


cdef void fold_maxima(
    const Sweep* sweep, double* total, double* part, double* scratch
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(sweep.width):
        total[i] = max(total[i], part[i])


cdef bint visit_residuals(
    const Sweep* sweep, const Block* block, double* sums, double* scratch
) noexcept nogil:
    cdef const Rounds* rounds = <const Rounds*>sweep.context
    cdef const Fitted* fit = rounds.fit
    cdef const double* y = y_of(sweep, block)
    cdef double* out = rounds.values.data + block.start
    cdef double* fitted = scratch
    cdef Extremes found = Extremes(Move(0, 0), 0, 0)
    evaluate_block(fit, sweep, block, scratch, fitted)
    if rounds.count == 1:
        found.over_least_y = 1 / sweep.job.kernels.trough(y, block.padded)
        found.over_least_root = 1
        if block.weight:
            found.over_least_root = 1 / sweep.job.kernels.trough(block.root, block.padded)
    elif rounds.loss.limits.is_soft:
        evaluate_block(&rounds.previous, sweep, block, scratch, out)
        found.move = fit.kernels.largest_move(block, out, fitted)
    fit.kernels.residuals(block, y, rounds.loss.scale.rounding, NAN, fitted, out)
    fold_maxima(sweep, sums, <double*>&found, NULL)
    return True


cdef void find_residuals(Rounds* rounds) noexcept nogil:
    cdef Job job
    cdef Sweep sweep = open_revisit(rounds.fit, &job, visit_residuals, rounds)
    job.gaps = rounds.used < job.rows.count
    sweep.fold = fold_maxima
    sweep.width = sizeof(Extremes) // 8
    cdef const Extremes* found = <const Extremes*>finish_sweep(&sweep)
    if found == NULL:
        return
    rounds.move = found.move
    if rounds.count == 1:
        rounds.least_y = 1 / found.over_least_y if found.over_least_y else 0
        rounds.least_root = 1 / found.over_least_root


cdef double least_sigma(const Rounds* rounds) noexcept nogil:
    """The weighted rounding of a row that fits. That of a pin must not hide outliers."""
    cdef const Fitted* fit = rounds.fit
    cdef Rounding rounding = rounds.loss.scale.rounding
    cdef double size = fabs(z_of(fit.solution)[0]) + size_of_terms(fit)
    cdef double root = sqrt(fit.summary.head.weight / fit.summary.head.count)
    root = min(root, PIN_ROOT * rounds.least_root)
    return rounds.least_root * rounding.relative * size + root * rounding.absolute


cdef void find_scale(Rounds* rounds) noexcept nogil:
    """Leaves the residuals in the buffer."""
    cdef Fitted* fit = rounds.fit
    cdef Scale* scale = rounds.loss.scale
    cdef double rms = fit.solution.residual / sqrt(fit.summary.head.count)
    cdef double guess = NORMAL_QUARTILE * scale.sigma
    scale.rounding = rounding_of(fit, fit.rows.columns[fit.rows.variables].epsilon)
    # Rows that are exactly 0 have no rounding of their own, at which a fit could stop.
    scale.rounding.absolute += DBL_EPSILON * rounds.least_y
    find_residuals(rounds)
    if fit.space.failed:
        return
    if rounds.count <= 2:  # The scale still changes much.
        guess = improve_guess(fit, rounds.values, rounds.used, NORMAL_QUARTILE * rms)
    cdef double median = median_magnitude(fit, rounds.values, rounds.used, guess)
    scale.sigma = max(median / NORMAL_QUARTILE, least_sigma(rounds))


cdef Outcome fit_anew(Fitted* fit, const Rows* rows) noexcept nogil:
    cdef const Terms* terms = fit.summary.basis.terms
    cdef Py_ssize_t stride = fit.summary.factor.stride
    cdef double* design = <double*>fit.summary.head
    cdef double* target = fit.summary.rotated.data
    cdef double* record = <double*>fit.solution
    memset(design, 0, 8 * design_width(terms, stride))
    memset(target, 0, 8 * target_width(stride))
    fit.summary = view_summary(terms, stride, design, target, 1)
    cdef Outcome outcome = fit_one(rows, &fit.summary, &fit.penalty, record, fit.runner, fit.space)
    if outcome == Outcome.OUT_OF_RANGE:
        outcome = spare_others(outcome, &fit.summary)
        solve(&fit.summary, &fit.penalty, record, NULL, fit.space)
    elif outcome != Outcome.DONE:
        fit.space.failed |= outcome == Outcome.INTERRUPTED
        write_failures(&fit.summary, Status.UNFINISHED, record)
    fit.summary = view_summary(terms, stride, design, target, 1)
    return outcome


cdef Outcome fit_rows(Rounds* rounds, Rows rows, const Block* held) noexcept nogil:
    """Their fit replaces the last one, and its residuals those in the buffer.

    After the first round, `held` is the same rows as a block, if the fit holds its own.
    """
    cdef Fitted* fit = rounds.fit
    cdef double* record = <double*>fit.solution
    cdef Outcome outcome = Outcome.DONE
    cdef Mark mark = fit.space.top
    cdef bint is_fitted = False
    if should_stop(fit.space):
        return Outcome.NO_MEMORY
    if rounds.count and rounds.loss.limits.is_soft:
        copy_basis(&fit.summary.basis, &rounds.previous.summary.basis)
        memcpy(rounds.previous.solution, record, 8 * solution_width(fit.summary.basis.terms))
    if fit.held and rounds.count:
        is_fitted = refit_held(fit, &rows, held[0])
    elif fit.held:
        is_fitted = fit_and_hold(fit, &rounds.block)
    if not is_fitted:
        outcome = fit_anew(fit, &rows)
        if fit.held and goes_on(rounds):
            hold_rows(fit, &rounds.block)
    rounds.count += 1
    if rounds.count == 1:
        rounds.used = <Py_ssize_t>fit.summary.head.count
    elif rounds.count > MOST_ROUNDS or fit.solution.status == Status.EMPTY:
        write_failures(&fit.summary, Status.UNFINISHED, record)
    if goes_on(rounds):
        find_scale(rounds)
    fit.space.top = mark
    return outcome


cdef Outcome begin_rounds(Rounds* rounds, Fitted* fit, Loss loss) noexcept nogil:
    """The first is the plain fit."""
    cdef const Terms* terms = fit.summary.basis.terms
    memset(rounds, 0, sizeof(Rounds))
    rounds.fit, rounds.loss = fit, loss
    rounds.values = take_matrix(fit.space, PADDING * parts(fit.rows.count, PADDING), 1)
    rounds.columns = <Column*>take(fit.space, terms.variables + 1, sizeof(Column))
    rounds.previous.solution = <Solution*>take_doubles(fit.space, solution_width(terms))
    cdef double* design = take_doubles(fit.space, design_width(terms, 0))
    if repays_holding(fit):
        rounds.block = take_block(&fit.rows, fit.rows.count, fit.space)
        rounds.held_columns = <const double**>take(fit.space, terms.variables + 1, sizeof(double*))
        fit.held = &rounds.block
    if fit.space.failed:
        return Outcome.NO_MEMORY
    memset(design, 0, 8 * design_width(terms, 0))
    rounds.previous.summary = view_summary(terms, 0, design, NULL, 0)
    rounds.previous.kernels = fit.kernels
    return fit_rows(rounds, fit.rows, NULL)


cdef Column buffer_as_column(const Rounds* rounds) noexcept nogil:
    cdef const Rows* rows = &rounds.fit.rows
    cdef Py_ssize_t i
    if rows.index == NULL:
        return plain_column(rounds.values.data, 8, Dtype.FLOAT64)
    for i in range(rows.count):
        rounds.loss.scattered[rows.index[i]] = rounds.values.data[i]
    return plain_column(rounds.loss.scattered, 8, Dtype.FLOAT64)


cdef Rows weighted_rows(const Rounds* rounds) noexcept nogil:
    cdef Rows rows = rounds.fit.rows
    rounds.loss.weight[0] = buffer_as_column(rounds)
    rows.weight = rounds.loss.weight
    rows.root_weight = rounds.fit.held != NULL
    return rows


cdef void fit_weighted(Rounds* rounds) noexcept nogil:
    cdef Block block = rounds.block
    block.root, block.used = rounds.values.data, rounds.weighted
    fit_rows(rounds, weighted_rows(rounds), &block)


cdef bint visit_weights(
    const Sweep* sweep, const Block* block, double* sums, double* scratch
) noexcept nogil:
    cdef const Rounds* rounds = <const Rounds*>sweep.context
    cdef const Fitted* fit = rounds.fit
    cdef const double* weight = block.columns[0] if fit.rows.weight else NULL
    cdef double* values = rounds.values.data + block.start
    cdef Limits limits = limits_of(rounds)
    cdef Weighing found = fit.kernels.weigh(weight, False, marks, block.padded, limits, values)
    sums[0] += found.signature * (2 + sin(block.start))
    return True


cdef double weigh(Rounds* rounds) noexcept nogil:
    """Turn the residuals into weights. Returns a signature of the set of outliers, 0 for none."""
    cdef Fitted* fit = rounds.fit
    cdef Mark mark = fit.space.top
    cdef Rows weights = bare_rows(fit.rows.weight, fit.rows.weight != NULL, 0, fit.rows.count)
    cdef Weighing found
    weights.index = fit.rows.index
    if fit.held:
        found = fit.kernels.weigh(
            fit.held.root, True, marks, rounds.values.rows, limits_of(rounds), rounds.values.data
        )
        rounds.weighted = <Py_ssize_t>found.used
        return found.signature
    cdef Job job = open_job(&weights, fit.runner, fit.space)
    cdef Sweep sweep = open_sweep(&job, NULL, visit_weights)
    sweep.context = rounds
    sweep.width = 1
    sweep.block_rows = BLOCK_ROWS
    sweep.row_cost = 8
    cdef const double* signature = finish_sweep(&sweep)
    fit.space.top = mark
    return signature[0] if signature else NAN


cdef bint visit_pulling(
    const Sweep* sweep, const Block* block, double* sums, double* scratch
) noexcept nogil:
    cdef const Rounds* rounds = <const Rounds*>sweep.context
    evaluate_block(rounds.fit, sweep, block, scratch, scratch)
    sums[0] += rounds.fit.kernels.pull_in(
        block, y_of(sweep, block), scratch, limits_of(rounds).upper, rounds.stretch,
        rounds.values.data + block.start,
    )
    return True


cdef void pull_in(Rounds* rounds) noexcept nogil:
    """Turn the residuals into a y that has each outlier at its limit."""
    cdef Mark mark = rounds.fit.space.top
    cdef Job job
    cdef Sweep sweep = open_revisit(rounds.fit, &job, visit_pulling, rounds)
    sweep.width = 1
    cdef const double* outside = finish_sweep(&sweep)
    if outside:
        rounds.loss.scale.inside = 1 - outside[0] / rounds.used
    rounds.fit.space.top = mark


cdef void fit_pulled_in(Rounds* rounds, double stretch) noexcept nogil:
    """Huber's fit is the plain one of that y, for any stretch of its residuals and its penalty."""
    cdef Fitted* fit = rounds.fit
    cdef Rows rows = fit.rows
    cdef Block block = rounds.block
    cdef double alpha = fit.penalty.alpha
    rounds.stretch = stretch
    pull_in(rounds)
    memcpy(rounds.columns, rows.columns, rows.variables * sizeof(Column))
    rounds.columns[rows.variables] = buffer_as_column(rounds)
    rows.columns = rounds.columns
    rows.refuse_nan = rows.spread_nan = False
    if fit.held and not fit.space.failed:
        memcpy(rounds.held_columns, block.columns, rows.variables * sizeof(double*))
        rounds.held_columns[rows.variables] = rounds.values.data
        block.columns = rounds.held_columns
    fit.penalty.alpha = alpha * stretch
    fit_rows(rounds, rows, &block)
    fit.penalty.alpha = alpha
