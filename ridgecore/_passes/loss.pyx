"""Fits that resist outliers: find the residuals, weigh the rows by them, fit again, and repeat.

One buffer holds a number for each row: its residual, and then what the next fit needs of it.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, NAN, copysign, fabs, isnan, sin, sqrt
from libc.string cimport memcpy, memset

from ridgecore._kernels.residuals cimport Move
from ridgecore._kernels.types cimport (
    PADDING, Block, Dtype, Matrix, Rows, Terms, bare_rows, parts, plain_column,
)
from ridgecore._numerics.workspace cimport Mark, should_stop, take, take_doubles, take_matrix
from ridgecore._passes.median cimport median_magnitude
from ridgecore._passes.revisit cimport (
    evaluate_block, finish_sweep, open_revisit, rounding_of, size_of_terms, y_of, z_of,
)
from ridgecore._passes.steps cimport Job, open_job
from ridgecore._passes.summarise cimport fit_one, spare_others
from ridgecore._passes.sweep cimport Sweep, open_sweep
from ridgecore._solvers.solution cimport Solution, solution_width
from ridgecore._solvers.solve cimport solve
from ridgecore._solvers.status cimport Status, is_solved
from ridgecore._solvers.writer cimport write_failures
from ridgecore._summary.basis cimport copy_basis
from ridgecore._summary.record cimport Summary, design_width, target_width, view_summary


cdef enum:
    MOST_ROUNDS = 1000
    STALE_ROUNDS = 8  # Moves that are tiny, and have not shrunk for this long, are rounding.
    BLOCK_ROWS = 1024  # At least those of any sweep here.

cdef double NORMAL_QUARTILE = 0.6744897501960817
cdef double SETTLED = 1e-9  # Of sigma.
cdef double ACCURACY = 1e-10  # Of fitted values, as a share of the size of their terms.

# Unrelated numbers, so that their sum over a set of rows tells it from any other.
cdef double marks[BLOCK_ROWS]
marks[:] = [sin(i * i + 1) for i in range(BLOCK_ROWS)]


cdef struct Rounds:
    Fitted* fit
    Loss loss
    Matrix values
    Py_ssize_t used
    int count  # The fits so far.
    Summary previous  # For Huber: the basis of the fit before,
    Solution* previous_solution  # and its coefficients.
    Move move
    double least_y  # Magnitudes above 0.
    double least_root
    Column* columns  # Room for the variables and y.


# The maxima that a sweep of the residuals finds.
cdef struct Extremes:
    Move move
    double over_least_y
    double over_least_root


cdef inline bint goes_on(const Rounds* rounds) noexcept nogil:
    return not rounds.fit.space.failed and is_solved(rounds.fit.solution.status)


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
    cdef double fitted[BLOCK_ROWS]
    cdef Extremes found = Extremes(Move(0, 0), 0, 0)
    evaluate_block(sweep, block, &fit.summary, fit.solution, scratch, fitted)
    if rounds.count == 1:
        found.over_least_y = 1 / fit.kernels.least_magnitude(y, block.padded)
        found.over_least_root = 1
        if block.weight:
            found.over_least_root = 1 / fit.kernels.least_magnitude(block.root, block.padded)
    elif rounds.loss.limits.is_soft:
        evaluate_block(sweep, block, &rounds.previous, rounds.previous_solution, scratch, out)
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


cdef void find_scale(Rounds* rounds) noexcept nogil:
    """Leaves the residuals in the buffer."""
    cdef Fitted* fit = rounds.fit
    cdef Scale* scale = rounds.loss.scale
    cdef Mark mark = fit.space.top
    cdef double rms = fit.solution.residual / sqrt(rounds.used)
    cdef double guess = scale.sigma if rounds.count > 2 else rms
    scale.rounding = rounding_of(fit, fit.rows.columns[fit.rows.variables].epsilon)
    # Rows that are exactly 0 have no rounding of their own, at which a fit could stop.
    scale.rounding.absolute += DBL_EPSILON * rounds.least_y
    find_residuals(rounds)
    fit.space.top = mark
    if fit.space.failed:
        return
    cdef double median = median_magnitude(fit, rounds.values, rounds.used, NORMAL_QUARTILE * guess)
    cdef double size = fabs(z_of(fit.solution)[0]) + size_of_terms(fit)
    cdef double rounding = scale.rounding.relative * size + scale.rounding.absolute
    scale.sigma = max(median / NORMAL_QUARTILE, rounds.least_root * rounding)


cdef Outcome fit_rows(Rounds* rounds, Rows rows) noexcept nogil:
    """The fit of these rows replaces the last one, and its residuals those in the buffer."""
    cdef Fitted* fit = rounds.fit
    cdef const Terms* terms = fit.summary.basis.terms
    cdef Py_ssize_t stride = fit.summary.factor.stride
    cdef double* design = <double*>fit.summary.head
    cdef double* target = fit.summary.rotated.data
    cdef double* record = <double*>fit.solution
    if should_stop(fit.space):
        return Outcome.NO_MEMORY
    if rounds.count == MOST_ROUNDS + 1:
        write_failures(&fit.summary, Status.UNFINISHED, record)
        return Outcome.DONE
    if rounds.count and rounds.loss.limits.is_soft:
        copy_basis(&fit.summary.basis, &rounds.previous.basis)
        memcpy(rounds.previous_solution, record, 8 * solution_width(terms))
    memset(design, 0, 8 * design_width(terms, stride))
    memset(target, 0, 8 * target_width(stride))
    fit.summary = view_summary(terms, stride, design, target, 1)
    cdef Outcome outcome = fit_one(&rows, &fit.summary, &fit.penalty, record, fit.runner, fit.space)
    if outcome == Outcome.OUT_OF_RANGE:
        outcome = spare_others(outcome, &fit.summary)
        solve(&fit.summary, &fit.penalty, record, NULL, fit.space)
    if outcome != Outcome.DONE:
        fit.space.failed |= outcome == Outcome.INTERRUPTED
        write_failures(&fit.summary, Status.UNFINISHED, record)
        return outcome
    fit.summary = view_summary(terms, stride, design, target, 1)
    rounds.count += 1
    if rounds.count == 1:
        rounds.used = <Py_ssize_t>fit.summary.head.count
    elif fit.solution.status == Status.EMPTY:
        write_failures(&fit.summary, Status.UNFINISHED, record)
    if goes_on(rounds):
        find_scale(rounds)
    return outcome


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
    return rows


cdef bint visit_weights(
    const Sweep* sweep, const Block* block, double* sums, double* scratch
) noexcept nogil:
    cdef const Rounds* rounds = <const Rounds*>sweep.context
    cdef const double* weight = block.columns[0] if rounds.fit.rows.weight else NULL
    cdef double* values = rounds.values.data + block.start
    cdef Limits limits = limits_of(rounds)
    cdef double total = rounds.fit.kernels.weigh(weight, marks, block.padded, limits, values)
    sums[0] += total * (2 + sin(block.start))
    return True


cdef double weigh(Rounds* rounds) noexcept nogil:
    """Turn the residuals into weights. Returns a signature of the set of outliers, 0 for none."""
    cdef Fitted* fit = rounds.fit
    cdef Mark mark = fit.space.top
    cdef Rows weights = bare_rows(fit.rows.weight, fit.rows.weight != NULL, 0, fit.rows.count)
    weights.index = fit.rows.index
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
    cdef const double* y = y_of(sweep, block)
    cdef double* values = rounds.values.data + block.start
    cdef double limit = limits_of(rounds).upper, root
    cdef double fitted[BLOCK_ROWS]
    cdef Py_ssize_t i, outside = 0
    evaluate_block(sweep, block, &rounds.fit.summary, rounds.fit.solution, scratch, fitted)
    for i in range(block.count):
        if fabs(values[i]) > limit:
            root = block.root[i] if block.root else 1
            values[i] = fitted[i] + copysign(limit, values[i]) / root
            outside += 1
        elif not isnan(values[i]):
            values[i] = y[i]
    sums[0] += outside
    return True


cdef Rows pulled_in_rows(Rounds* rounds) noexcept nogil:
    """With each outlier's y at its limit. Their plain fit is Huber's, and gives its statistics."""
    cdef Rows rows = rounds.fit.rows
    cdef Mark mark = rounds.fit.space.top
    cdef Job job
    cdef Sweep sweep = open_revisit(rounds.fit, &job, visit_pulling, rounds)
    sweep.width = 1
    cdef const double* outside = finish_sweep(&sweep)
    rounds.fit.space.top = mark
    if outside:
        rounds.loss.scale.inside = 1 - outside[0] / rounds.used
    memcpy(rounds.columns, rows.columns, rows.variables * sizeof(Column))
    rounds.columns[rows.variables] = buffer_as_column(rounds)
    rows.columns = rounds.columns
    rows.refuse_nan = rows.spread_nan = False
    return rows


cdef bint has_settled(const Rounds* rounds, int stale) noexcept nogil:
    cdef const Scale* scale = rounds.loss.scale
    if rounds.move.weighted <= SETTLED * scale.sigma:
        return True
    cdef double noise = ACCURACY * size_of_terms(rounds.fit) + 4 * scale.rounding.absolute
    return stale >= STALE_ROUNDS and rounds.move.plain <= noise


cdef void run_huber(Rounds* rounds) noexcept nogil:
    """Weights bring the fit to rest, and then pulled-in rows keep it there.

    Those move it again only under a standardised penalty, which must go by the user's weights.
    """
    cdef double least_move = INFINITY
    cdef int stale = 0
    cdef bint pulls_in = False
    while goes_on(rounds):
        if pulls_in:
            fit_rows(rounds, pulled_in_rows(rounds))
        else:
            weigh(rounds)
            fit_rows(rounds, weighted_rows(rounds))
        stale = 0 if rounds.move.plain < least_move and not pulls_in else stale + 1
        least_move = min(least_move, rounds.move.plain)
        if goes_on(rounds) and has_settled(rounds, stale):
            if pulls_in:
                return
            pulls_in = True


cdef void drop_rows(Rounds* rounds, const unsigned char* dropped) noexcept nogil:
    """The buffer gets the full weights of all other rows."""
    cdef Py_ssize_t i
    for i in range(rounds.values.rows):
        rounds.values.data[i] = NAN if dropped[i // 8] >> i % 8 & 1 else 0
    weigh(rounds)


cdef void keep_common_rows(Rounds* rounds, int length) noexcept nogil:
    """Go round a cycle of this many sets once more, from the one in the buffer."""
    cdef Py_ssize_t count = rounds.values.rows, i
    cdef unsigned char* dropped = <unsigned char*>take(rounds.fit.space, count // 8, 1)
    cdef int step
    if rounds.fit.space.failed:
        return
    memset(dropped, 0, count // 8)
    for step in range(length):
        if step:
            fit_rows(rounds, weighted_rows(rounds))
            weigh(rounds)
        for i in range(count):
            dropped[i // 8] |= (rounds.values.data[i] == 0) << i % 8
    drop_rows(rounds, dropped)
    fit_rows(rounds, weighted_rows(rounds))
    drop_rows(rounds, dropped)


cdef void run_clip(Rounds* rounds) noexcept nogil:
    """Leaves the weights of the last fit in the buffer."""
    cdef double signatures[MOST_ROUNDS + 2]  # Of the rows that each fit left out.
    cdef int first
    signatures[0] = 0
    while goes_on(rounds):
        signatures[rounds.count] = weigh(rounds)
        for first in range(rounds.count):
            if signatures[first] == signatures[rounds.count]:
                if rounds.count - first > 1:
                    keep_common_rows(rounds, rounds.count - first)
                return
        fit_rows(rounds, weighted_rows(rounds))


cdef Outcome fit_with_loss(Fitted* fit, Loss loss) noexcept nogil:
    """After clipping, the fit's rows are those kept, and rest on what it took of the workspace."""
    cdef const Terms* terms = fit.summary.basis.terms
    cdef Rounds rounds
    memset(&rounds, 0, sizeof(Rounds))
    rounds.fit, rounds.loss = fit, loss
    rounds.values = take_matrix(fit.space, PADDING * parts(fit.rows.count, PADDING), 1)
    rounds.columns = <Column*>take(fit.space, terms.variables + 1, sizeof(Column))
    rounds.previous_solution = <Solution*>take_doubles(fit.space, solution_width(terms))
    cdef double* design = take_doubles(fit.space, design_width(terms, 0))
    if fit.space.failed:
        return Outcome.NO_MEMORY
    memset(design, 0, 8 * design_width(terms, 0))
    rounds.previous = view_summary(terms, 0, design, NULL, 0)
    cdef Outcome outcome = fit_rows(&rounds, fit.rows)
    if outcome != Outcome.DONE:
        return outcome
    if loss.limits.is_soft:
        run_huber(&rounds)
    else:
        run_clip(&rounds)
    if not goes_on(&rounds):
        loss.scale.sigma = NAN
    elif not loss.limits.is_soft:
        fit.rows = weighted_rows(&rounds)
    return Outcome.NO_MEMORY if fit.space.failed else Outcome.DONE
