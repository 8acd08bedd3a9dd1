"""A pass for normal equations that fail through some nearly dependent terms.

Each weak term, and y, gives way to what the strong terms before it leave unexplained. If that
makes the equations trustworthy, as with one-hot codes or a common factor, they give R for a
fraction of the cost of reflections.
"""

from libc.math cimport INFINITY, fabs, sqrt

from ridgecore._kernels.dispatch cimport kernels
from ridgecore._kernels.types cimport Block, Matrix, Substitution
from ridgecore._numerics.blocks cimport idle_block, tile_rows
from ridgecore._numerics.dense cimport (
    add_scaled, cancels, clear, column, copy, long_dot, part, solve_upper, trusted,
)
from ridgecore._numerics.lapack cimport pocon
from ridgecore._numerics.workspace cimport Mark, Workspace, take, take_doubles, take_matrix
from ridgecore._passes.householder cimport store_triangle
from ridgecore._passes.levels cimport unlevel
from ridgecore._passes.probe cimport shows_light_rows
from ridgecore._passes.steps cimport Job, Plan, WeakTerms, stopped
from ridgecore._passes.sweep cimport Sweep, open_sweep, run_sweep
from ridgecore._passes.tiles cimport fill_beside, sum_products, tile_pitch, view_tile
from ridgecore._summary.record cimport Summary


cdef enum:
    FACTOR_ROWS = 32  # Of R, found at a time. A multiple of any vector.
    WEAK_ROWS = 8  # Per term, from which a second pass repays its planning.
    # Costs beside that of the whole triangle, which counts one for each of its columns.
    WEAK_ROW_COST = 3
    TILE_COST = 24

# Shares of a term's sum of squares. What the terms before it leave is
cdef double WEAK = 1e-2  # weak under this,
cdef double UNSEEN = 1e-11  # hidden from the first pass under this,
cdef double DEPENDENT = 4e-28  # and rounding under this, well inside `rank_threshold`.
cdef double DISCERNIBLE = 1e-17  # Only sums this small can be told from DEPENDENT.


cdef inline double squares_of(const WeakTerms* terms, Py_ssize_t j) noexcept nogil:
    return column(terms.plain, j)[j]


cdef void factor_band(WeakTerms* terms, Py_ssize_t first, Matrix band, double share) noexcept nogil:
    """The band starts on the diagonal at `first`, and holds what the rows above it explain."""
    cdef Matrix gram = part(terms.gram, first, band.rows, first, band.columns)
    cdef Py_ssize_t i, j
    cdef double* entries
    cdef double rest
    for j in range(band.columns):
        entries = column(band, j)
        for i in range(min(j + 1, band.rows)):
            rest = column(gram, j)[i] - entries[i] - long_dot(column(band, i), entries, i)
            entries[i] = 0
            if i < j and column(band, i)[i]:
                entries[i] = rest / column(band, i)[i]
            elif i == j < band.columns - 1 and rest > share * squares_of(terms, first + j):
                entries[i] = sqrt(rest)
        for i in range(j + 1, band.rows):
            entries[i] = 0


cdef void factor_above(WeakTerms* terms, double share) noexcept nogil:
    """Cholesky, with a row of zeros for each term whose pivot is under this share, and for y."""
    cdef Matrix upper = terms.upper, band
    cdef Py_ssize_t first, rest
    cdef Block idle = idle_block()
    clear(upper)
    for first from 0 <= first < upper.columns by FACTOR_ROWS:
        rest = upper.columns - first
        band = part(upper, first, min(<Py_ssize_t>FACTOR_ROWS, rest), first, rest)
        if first:
            kernels().cross(&idle, part(upper, 0, first, first, rest), NULL, 0, band)
        factor_band(terms, first, band, share)


cdef Matrix kept_terms(Job* job, const WeakTerms* terms) noexcept nogil:
    """The triangle, with the identity in place of the terms that were left out."""
    cdef Py_ssize_t size = terms.upper.columns - 1, j
    cdef Matrix kept = take_matrix(job.space, size, size)
    if stopped(job):
        return kept
    for j in range(size):
        copy(part(terms.upper, 0, size, j, 1), part(kept, 0, size, j, 1))
        if column(kept, j)[j] == 0:
            clear(part(kept, 0, size, j, 1))
            column(kept, j)[j] = 1
    return kept


cdef double kept_rcond(Job* job, const WeakTerms* terms) noexcept nogil:
    """What `solve_positive` would give for the terms that were kept."""
    cdef Mark mark = job.space.top
    cdef Matrix kept = kept_terms(job, terms)
    cdef double* scale = take_doubles(job.space, kept.rows)
    cdef Py_ssize_t i, j
    cdef double norm = 1, total
    if stopped(job):
        return 0
    for j in range(kept.rows):
        scale[j] = 1 / sqrt(column(terms.gram, j)[j]) if column(terms.upper, j)[j] else 0
    for j in range(kept.rows):
        if scale[j] == 0:
            continue
        total = 0
        for i in range(kept.rows):
            total += fabs(column(terms.gram, j)[i]) * scale[i] * scale[j]
            column(kept, j)[i] *= scale[j]
        norm = max(norm, total)
    cdef double rcond = pocon(kept, norm, job.space) if norm < INFINITY else 0
    job.space.top = mark
    return rcond


cdef bint factor_soundly(Job* job, WeakTerms* terms, double share, double left_out) noexcept nogil:
    """Returns whether the terms kept can be trusted, and the others had at most `left_out`."""
    cdef Py_ssize_t j
    cdef bint is_kept
    factor_above(terms, share)
    for j in range(terms.upper.columns - 1):
        is_kept = column(terms.upper, j)[j] != 0
        if not (is_kept or column(terms.gram, j)[j] <= left_out * squares_of(terms, j)):
            return False
    return trusted(kept_rcond(job, terms))


cdef void find_weak(Job* job, WeakTerms* terms) noexcept nogil:
    cdef Mark mark = job.space.top
    cdef Py_ssize_t size = terms.upper.columns - 1, count = 0, reach = 0, j
    cdef Substitution* weak = &terms.substitution
    factor_above(terms, WEAK)
    cdef Matrix kept = kept_terms(job, terms)
    if stopped(job):
        return
    for j in range(size + 1):
        if column(terms.upper, j)[j]:
            reach = j + 1
        else:
            copy(part(terms.upper, 0, size, j, 1), part(weak.shares, 0, size, count, 1))
            weak.replaced[count] = j
            weak.reach[count] = reach
            count += 1
    weak.shares.columns = count
    solve_upper(kept, False, weak.shares)
    job.space.top = mark


cdef void shift_weak(const WeakTerms* terms, Matrix a, double sign) noexcept nogil:
    """Add or subtract the strong columns' shares in each weak one."""
    cdef Py_ssize_t i, k
    for k in range(terms.substitution.shares.columns):
        for i in range(terms.substitution.reach[k]):
            if column(terms.substitution.shares, k)[i]:
                share = sign * column(terms.substitution.shares, k)[i]
                add_scaled(column(a, terms.substitution.replaced[k]), share, column(a, i), a.rows)


cdef void shift_gram(const WeakTerms* terms, Matrix gram, double sign) noexcept nogil:
    """What the sums become with that change, as far as they can tell."""
    cdef Py_ssize_t i, j
    shift_weak(terms, gram, sign)
    for j in range(gram.columns):
        for i in range(j):
            column(gram, j)[i], column(gram, i)[j] = column(gram, i)[j], column(gram, j)[i]
    shift_weak(terms, gram, sign)


cdef inline bint are_few(const WeakTerms* terms) noexcept nogil:
    """Whether the weak rows of the matrix are less work than its triangle."""
    return WEAK_ROW_COST * terms.substitution.shares.columns + TILE_COST < terms.gram.columns


cdef void copy_symmetric(Matrix upper, Matrix gram) noexcept nogil:
    cdef Py_ssize_t i, j
    for j in range(gram.columns):
        for i in range(j + 1):
            column(gram, j)[i] = column(gram, i)[j] = column(upper, j)[i]


cdef bint is_centred(Matrix gram, Py_ssize_t variables) noexcept nogil:
    """Whether each variable's mean is within three deviations of its node, and of a sane size."""
    cdef Py_ssize_t k
    cdef double mean, square
    for k in range(1, min(variables + 1, gram.rows)):
        mean = column(gram, k)[0] / gram.data[0]
        square = column(gram, k)[k] / gram.data[0]
        if not (square == mean == 0 or (1e-20 < square < 1e20 and mean * mean < 0.9 * square)):
            return False
    return True


cdef bint has_sane_squares(Matrix sums) noexcept nogil:
    cdef Py_ssize_t j
    cdef double squares
    for j in range(sums.columns):
        squares = column(sums, j)[j]
        if not (1e-100 < squares < 1e100 or squares == 0 == column(sums, j)[0]):
            return False
    return True


cdef inline bint suits_weak_terms(const Job* job, Matrix sums) noexcept nogil:
    return is_centred(sums, job.rows.variables) and has_sane_squares(sums)


cdef bint repays_planning(const Job* job, Matrix sums, Evidence evidence) noexcept nogil:
    """A shared design has a constant target. It needs QR, which other targets can repeat."""
    cdef Py_ssize_t size = sums.rows
    if job.resident or size > WEAK_LIMIT or not column(sums, size)[size] > 0:
        return False
    return evidence == Evidence.PILOT or size <= job.used // WEAK_ROWS


cdef bint plan_weak_terms(Job* job, Plan* plan, Matrix sums, Evidence evidence) noexcept nogil:
    """Returns False if a pass would not be enough. The sums must outlive the plan."""
    if not (repays_planning(job, sums, evidence) and has_sane_squares(sums)):
        return False
    cdef Workspace* space = job.space
    cdef Py_ssize_t width = plan.size + 1
    cdef WeakTerms* terms = <WeakTerms*>take(space, 1, sizeof(WeakTerms))
    if stopped(job):
        return False
    plan.weak = terms
    terms[0] = WeakTerms(
        gram=take_matrix(space, width, width),
        upper=take_matrix(space, width, width),
        plain=sums,
        evidence=evidence,
        substitution=Substitution(
            replaced=<int*>take(space, width, sizeof(int)),
            reach=<int*>take(space, width, sizeof(int)),
            shares=take_matrix(space, plan.size, width),
        ),
    )
    if stopped(job):
        return False
    copy_symmetric(sums, terms.gram)
    find_weak(job, terms)
    if stopped(job):
        return False
    shift_gram(terms, terms.gram, -1)
    return factor_soundly(job, terms, UNSEEN, 10 * UNSEEN)


cdef inline Matrix view_weak_rows(const WeakTerms* terms, double* room) noexcept nogil:
    cdef Py_ssize_t rows = terms.substitution.shares.columns
    return Matrix(data=room, rows=rows, columns=terms.gram.columns, stride=rows)


cdef bint visit_weak_rows(
    const Sweep* sweep, const Block* block, double* room, double* scratch
) noexcept nogil:
    cdef const WeakTerms* terms = sweep.plan.weak
    cdef Matrix tile = view_tile(sweep, block, scratch, terms.gram.columns)
    cdef double squares = 0
    if not fill_beside(sweep, block, tile, &squares):
        return False
    if not shows_light_rows(sweep.plan, block, tile):
        kernels().substitute(&terms.substitution, tile)
        kernels().cross(block, tile, terms.substitution.replaced, 0, view_weak_rows(terms, room))
    return True


cdef void sum_weak_rows(Job* job, const Plan* plan) noexcept nogil:
    """The strong terms' products with each other stay as the first pass found them."""
    cdef const WeakTerms* terms = plan.weak
    cdef Matrix sums = view_weak_rows(terms, NULL)
    cdef Py_ssize_t width = sums.columns, j, k
    cdef Sweep sweep = open_sweep(job, plan, visit_weak_rows)
    sweep.width = sums.rows * width
    sweep.block_rows = tile_rows(width)
    sweep.scratch = width * tile_pitch(&sweep)
    sweep.row_cost = width * (sums.rows + 8)
    sums.data = run_sweep(&sweep)
    if stopped(job):
        return
    for k in range(sums.rows):
        for j in range(width):
            column(terms.gram, j)[terms.substitution.replaced[k]] = column(sums, j)[k]
            column(terms.gram, terms.substitution.replaced[k])[j] = column(sums, j)[k]


cdef void sum_triangle(Job* job, const Plan* plan) noexcept nogil:
    cdef const WeakTerms* terms = plan.weak
    cdef Matrix sums = sum_products(job, plan, &terms.substitution)
    if stopped(job):
        return
    copy_symmetric(sums, terms.gram)
    if terms.evidence == Evidence.PILOT:
        sums.rows = sums.columns
        copy(terms.gram, sums)
        shift_gram(terms, sums, 1)
        copy(sums, terms.plain)


cdef Matrix sum_weak_terms(Job* job, const Plan* plan) noexcept nogil:
    """Fill the plan's `gram`, and return the sums of the plain terms."""
    cdef const WeakTerms* terms = plan.weak
    if plan.probe or (terms.evidence == Evidence.PLAIN_PASS and are_few(terms)):
        sum_weak_rows(job, plan)  # Whole tiles, which a probe needs too.
    else:
        sum_triangle(job, plan)
    return terms.plain


cdef bint keeps_digits(Job* job, const WeakTerms* terms, double rss) noexcept nogil:
    """Whether an rss that was found as a difference has not cancelled, or is mere rounding."""
    cdef Py_ssize_t size = terms.substitution.shares.rows, k
    cdef double parts = column(terms.gram, size)[size]
    cdef Matrix kept = kept_terms(job, terms), z = take_matrix(job.space, size, 1)
    if stopped(job) or not rss < INFINITY:
        return False
    copy(part(terms.upper, 0, size, size, 1), z)
    solve_upper(kept, False, z)
    for k in range(size):
        parts += z.data[k] * z.data[k] * column(terms.gram, k)[k]
    return not (cancels(rss, parts) and parts > DISCERNIBLE * squares_of(terms, size))


cdef bint factor_weak_terms(Job* job, const Plan* plan, Summary* summary) noexcept nogil:
    """Returns False if reflections are needed after all."""
    cdef WeakTerms* terms = plan.weak
    cdef Py_ssize_t size = plan.size
    if terms.evidence == Evidence.PILOT and not suits_weak_terms(job, terms.plain):
        return False
    if not factor_soundly(job, terms, DEPENDENT, DISCERNIBLE):
        return False
    cdef const double* d = column(terms.upper, size)
    cdef double rss = column(terms.gram, size)[size] - long_dot(d, d, size)
    if not keeps_digits(job, terms, rss):
        return False
    shift_weak(terms, terms.upper, 1)
    store_triangle(part(terms.upper, 0, size, 0, size + 1), summary, job.space)
    unlevel(job, plan, summary, 0, rss, squares_of(terms, size))
    return True
