"""The covariance of Qᵀy, estimated from the residuals.

A row's score is its residual times its row of Q, and every estimate is the Gram matrix of some sums
of scores: of single rows, of clusters, or of all windows of lags + 1 rows. A pair of rows l apart
shares lags + 1 - l windows, which is Bartlett's weight. Scores in the terms themselves square
their condition, so only well-conditioned ones are summed first and turned into Q afterwards.
Where the Gram matrix is nearly singular, the sums are divided by its root and squared again.
"""

from libc.math cimport sqrt
from libc.string cimport memset

from ridgecore._kernels.residuals cimport Rounding
from ridgecore._kernels.types cimport PADDING, Block, Update, parts
from ridgecore._numerics.blocks cimport gram_scratch, idle_block, pitch_for
from ridgecore._numerics.dense cimport (
    add_scaled, clear, column, copy, dot, multiply_upper, part, set_identity, solve_upper,
)
from ridgecore._numerics.workspace cimport Mark, should_stop_if_large, take_doubles, take_matrix
from ridgecore._passes.revisit cimport (
    evaluate_block, fill_plain_terms, finish_sweep, open_revisit, rounding_of, y_of,
)
from ridgecore._passes.steps cimport Job
from ridgecore._passes.sweep cimport Sweep
from ridgecore._solvers.problem cimport Penalty
from ridgecore._solvers.solve cimport find_response
from ridgecore._summary.record cimport Route, Summary


cdef enum:
    SHARED_TABLE = 1 << 16  # Sums of clusters beyond these are too many to keep for each stripe.
    STRIP = 48  # Columns of a product between looks for Ctrl-C.

cdef double FULL_LEVERAGE = 1 - 1e-10  # From here a residual is only rounding.
cdef double WELL_CONDITIONED = 1e-3
cdef double LEAST_UNIT = 1e-300
cdef double JITTER = 1e-13  # Of the diagonal: more than rounding takes from a singular matrix.
cdef double WEAK_PIVOT = 1e-2  # Of its column. Under this, the jitter would show in an interval.


cdef struct Scores:
    const Fitted* fit
    Errors errors
    Rounding rounding
    bint stays_in_terms
    double unit  # Of the scores, which keeps their squares in range.
    Matrix to_q  # The inverse of R, as far as there is one.
    Matrix response  # The fit's own z for each entry of Qᵀy, if leverages are needed.
    Matrix recent  # The scores in the window, as a ring,
    Py_ssize_t oldest  # which starts here,
    double* window  # and their sum.
    const double* table  # Each cluster's sums side by side, and then its count of rows.
    Matrix whitener  # The inverse of a first root. It has no data until there is one.


cdef inline Matrix tile_in(
    const Sweep* sweep, double* scratch, Py_ssize_t first, Py_ssize_t rows
) noexcept nogil:
    """Of as many columns as R has rows."""
    cdef Py_ssize_t pitch = pitch_for(sweep.block_rows)
    cdef Py_ssize_t height = (<const Scores*>sweep.context).to_q.columns
    return Matrix(data=scratch + first * pitch, rows=rows, columns=height, stride=pitch)


cdef void add_squares(
    const Sweep* sweep, const Block* block, Matrix tile, double* sums
) noexcept nogil:
    """The scratch goes on after the tile."""
    cdef Py_ssize_t size = tile.columns
    cdef Matrix gram = Matrix(data=sums, rows=size, columns=size, stride=size)
    cdef Matrix whitener = (<const Scores*>sweep.context).whitener
    cdef Matrix whitened = part(tile, 0, tile.rows, size, size)
    if whitener.data:
        sweep.job.kernels.multiply(tile, False, whitener, Update.ASSIGN, whitened)
        tile = whitened
    sweep.job.kernels.gram_of_tile(block, tile, gram, column(tile, size))


cdef void allow_for_leverage(
    const Sweep* sweep, const Block* block, Matrix terms, Matrix q, double* factors
) noexcept nogil:
    cdef const Scores* scores = <const Scores*>sweep.context
    cdef Matrix moved = part(q, 0, q.rows, q.columns, q.columns)
    cdef double* leverage = moved.data
    cdef double rest
    cdef Py_ssize_t i, k
    sweep.job.kernels.multiply(terms, False, scores.response, Update.ASSIGN, moved)
    for i in range(q.rows):
        leverage[i] *= q.data[i]
    for k in range(1, q.columns):
        for i in range(q.rows):
            leverage[i] += column(moved, k)[i] * column(q, k)[i]
    for i in range(q.rows):
        leverage[i] *= block.weight[i] if block.weight else 1
        rest = 1 - leverage[i] if scores.errors.leverage_power == 2 else sqrt(1 - leverage[i])
        factors[i] = factors[i] / rest if leverage[i] < FULL_LEVERAGE else 0


cdef Matrix find_scores(const Sweep* sweep, const Block* block, double* scratch) noexcept nogil:
    cdef const Scores* scores = <const Scores*>sweep.context
    cdef const Fitted* fit = scores.fit
    cdef double* factors = scratch
    cdef Matrix terms = fill_plain_terms(sweep, block, &fit.summary.basis, scratch), q = terms
    evaluate_block(fit, sweep, block, scratch, factors)
    fit.kernels.residuals(block, y_of(sweep, block), scores.rounding, 0, factors, factors)
    if not scores.stays_in_terms:
        q = tile_in(sweep, scratch, terms.columns + 1, terms.rows)
        sweep.job.kernels.multiply(terms, False, scores.to_q, Update.ASSIGN, q)
    if scores.errors.leverage_power:
        allow_for_leverage(sweep, block, terms, q, factors)
    fit.kernels.scale_rows(block, factors, scores.unit, q)
    return q


cdef void sum_windows(
    Scores* scores, Matrix tile, Py_ssize_t count, const double* root
) noexcept nogil:
    """Each row that counts becomes the sum of the window that it ends."""
    cdef Py_ssize_t at = 0, i, k
    cdef double* values
    cdef double* recent
    cdef double window, value
    for k in range(tile.columns):
        values, recent = column(tile, k), column(scores.recent, k)
        window, at = scores.window[k], scores.oldest
        for i in range(count):
            if root and root[i] == 0:
                continue
            value = values[i]
            window += value - recent[at]
            recent[at], values[i] = value, window
            at = at + 1 if at + 1 < scores.recent.rows else 0
        scores.window[k] = window
    scores.oldest = at


cdef bint visit_rows(
    const Sweep* sweep, const Block* block, double* sums, double* scratch
) noexcept nogil:
    cdef Scores* scores = <Scores*>sweep.context
    cdef Matrix tile = find_scores(sweep, block, scratch)
    if scores.errors.lags:
        sum_windows(scores, tile, block.count, block.root)
    add_squares(sweep, block, tile, sums)
    return True


cdef bint visit_clusters(
    const Sweep* sweep, const Block* block, double* table, double* scratch
) noexcept nogil:
    cdef const int64_t* cluster = (<const Scores*>sweep.context).errors.cluster + block.start
    cdef Matrix tile = find_scores(sweep, block, scratch)
    cdef double* sums
    cdef Py_ssize_t i, k
    for i in range(block.count):
        if block.root and block.root[i] == 0:
            continue
        sums = table + cluster[i] * (tile.columns + 1)
        for k in range(tile.columns):
            sums[k] += column(tile, k)[i]
        sums[tile.columns] += 1
    return True


cdef void add_the_rest(const Sweep* sweep, Py_ssize_t count, double* gram) noexcept nogil:
    """The clusters in the table or, without one, the windows that end after the last row."""
    cdef Scores* scores = <Scores*>sweep.context
    cdef double* scratch = take_doubles(sweep.job.space, sweep.scratch)
    cdef Block idle = idle_block()
    cdef Matrix tile
    cdef Py_ssize_t start, rows, i, k
    for start from 0 <= start < count by sweep.block_rows:
        rows = min(sweep.block_rows, count - start)
        tile = tile_in(sweep, scratch, 0, PADDING * parts(rows, PADDING))
        if should_stop_if_large(sweep.job.space, tile.columns):
            return
        clear(tile)
        if scores.table == NULL:
            sum_windows(scores, tile, rows, NULL)
        else:
            for i in range(rows):
                for k in range(tile.columns):
                    column(tile, k)[i] = scores.table[(start + i) * (tile.columns + 1) + k]
        add_squares(sweep, &idle, tile, gram)


cdef Py_ssize_t sum_clusters(Sweep* sweep) noexcept nogil:
    """Fill the table. Returns how many have a row that counts."""
    cdef Scores* scores = <Scores*>sweep.context
    cdef Py_ssize_t width = scores.to_q.columns + 1, used = 0, i
    sweep.visit = visit_clusters
    sweep.width = scores.errors.clusters * width
    sweep.serial = sweep.width > SHARED_TABLE
    scores.table = finish_sweep(sweep)
    if scores.table == NULL:
        return 0
    for i in range(scores.errors.clusters):
        used += scores.table[(i + 1) * width - 1] > 0
    return used


cdef void sum_rows(Sweep* sweep, Matrix gram) noexcept nogil:
    cdef Scores* scores = <Scores*>sweep.context
    cdef Py_ssize_t lags = scores.errors.lags, i
    clear(scores.recent)
    memset(scores.window, 0, 8 * gram.columns)
    sweep.width = gram.rows * gram.columns
    sweep.serial = lags > 0
    cdef double* sums = finish_sweep(sweep)
    if sums == NULL:
        return
    add_the_rest(sweep, lags, sums)
    for i in range(sweep.width):
        gram.data[i] = sums[i] / (lags + 1)


cdef void take_root(Matrix gram, Matrix root, const Fitted* fit) noexcept nogil:
    """Cholesky's, of a matrix that is singular if there are few clusters."""
    cdef Py_ssize_t j, k
    cdef double* out
    cdef double rest, floor
    for k in range(gram.columns):
        if should_stop_if_large(fit.space, gram.columns):
            return
        out = column(root, k)
        for j in range(k):
            rest = column(gram, k)[j] - dot(column(root, j), out, j)
            out[j] = rest / column(root, j)[j] if column(root, j)[j] else 0
        floor = JITTER * column(gram, k)[k]
        out[k] = sqrt(floor + max(column(gram, k)[k] - dot(out, out, k), 0.0))


cdef void find_root(Sweep* sweep, Matrix gram, Matrix root) noexcept nogil:
    cdef const Scores* scores = <const Scores*>sweep.context
    cdef Mark mark = sweep.job.space.top
    clear(gram)
    if scores.table:
        add_the_rest(sweep, scores.errors.clusters, gram.data)
    else:
        sum_rows(sweep, gram)
    take_root(gram, root, scores.fit)
    sweep.job.space.top = mark


cdef bint has_weak_pivot(Matrix gram, Matrix root) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(gram.columns):
        if column(root, k)[k] < WEAK_PIVOT * sqrt(column(gram, k)[k]):
            return True
    return False


cdef void refine_root(Sweep* sweep, Matrix gram, Matrix root) noexcept nogil:
    """Sums that are divided by the root are nearly orthonormal, and lose nothing when squared."""
    cdef Scores* scores = <Scores*>sweep.context
    cdef Py_ssize_t size = gram.columns, width, k
    cdef Matrix strip
    cdef Matrix first = take_matrix(sweep.job.space, size, size)
    cdef Matrix second = take_matrix(sweep.job.space, size, size)
    scores.whitener = take_matrix(sweep.job.space, size, size)
    if sweep.job.space.failed:
        return
    copy(root, first)
    for k in range(size):
        if column(first, k)[k] == 0:  # So are all its scores.
            column(first, k)[k] = 1
    set_identity(scores.whitener)
    solve_upper(first, False, scores.whitener)
    clear(second)
    find_root(sweep, gram, second)
    for k from 0 <= k < size by STRIP:
        if should_stop_if_large(sweep.job.space, size):
            return
        width = min(<Py_ssize_t>STRIP, size - k)
        strip = part(root, 0, size, k, width)
        multiply_upper(second, False, part(first, 0, size, k, width), Update.ASSIGN, strip)


cdef inline bint may_stay_in_terms(const Fitted* fit) noexcept nogil:
    cdef const Summary* summary = &fit.summary
    if not LEAST_UNIT < fit.solution.residual * sqrt(summary.head.weight) < 1 / LEAST_UNIT:
        return False
    if summary.head.route not in (Route.CHEBYSHEV, Route.CENTRED):
        return False
    return summary.factor.rows == summary.factor.columns and summary.head.rcond > WELL_CONDITIONED


cdef Matrix respond(const Fitted* fit, const Penalty* penalty) noexcept nogil:
    cdef Py_ssize_t size = fit.summary.factor.columns, height = fit.summary.factor.rows
    cdef Matrix z = take_matrix(fit.space, size, height)
    cdef Mark mark = fit.space.top
    cdef Matrix c = take_matrix(fit.space, size, height)
    if not fit.space.failed:
        find_response(&fit.summary, penalty, z, c, fit.space)
    fit.space.top = mark
    return z


cdef Py_ssize_t find_error_root(const Fitted* fit, Errors errors, Matrix root) noexcept nogil:
    """The estimate is rss·rootᵀ·root, for a root that starts as 0. Returns the clusters used."""
    cdef Py_ssize_t size = fit.summary.factor.columns, height = fit.summary.factor.rows, used = 0
    cdef Py_ssize_t k
    cdef Penalty none
    memset(&none, 0, sizeof(Penalty))
    cdef Scores scores
    memset(&scores, 0, sizeof(Scores))
    scores.fit, scores.errors = fit, errors
    scores.rounding = rounding_of(fit, 0)
    scores.stays_in_terms = may_stay_in_terms(fit) and not errors.leverage_power
    cdef double size_of_q = sqrt(fit.summary.head.weight) if scores.stays_in_terms else 1
    scores.unit = 1 / fit.solution.residual / size_of_q
    scores.to_q = respond(fit, &none)
    if errors.leverage_power:
        scores.response = respond(fit, &fit.penalty)
    scores.recent = take_matrix(fit.space, errors.lags + 1, height)
    scores.window = take_doubles(fit.space, height)
    cdef Matrix gram = take_matrix(fit.space, height, height)
    cdef Job job
    cdef Sweep sweep = open_revisit(fit, &job, visit_rows, &scores)
    if fit.space.failed:
        return 0
    cdef Py_ssize_t pitch = pitch_for(sweep.block_rows)
    sweep.scratch += 2 * height * pitch + gram_scratch(pitch, height)
    sweep.row_cost += 2 * size * height
    if errors.cluster:
        used = sum_clusters(&sweep)
    if fit.space.failed or fit.solution.residual == 0:
        return used
    root = part(root, 0, height, 0, height)
    find_root(&sweep, gram, root)
    if not fit.space.failed and has_weak_pivot(gram, root):
        refine_root(&sweep, gram, root)
    if scores.stays_in_terms:
        clear(gram)
        for k in range(size):
            add_scaled(column(gram, k), size_of_q, column(root, k), size)
        job.kernels.multiply(gram, False, scores.to_q, Update.ASSIGN, root)
    return used
