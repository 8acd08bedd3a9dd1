"""A second pass for normal equations that fail through some nearly dependent terms.

Each weak term, and y, gives way to what the strong terms before it leave unexplained. If that
makes the equations trustworthy, as with one-hot codes or a common factor, they give R for a
fraction of the cost of reflections.
"""

from libc.math cimport INFINITY, sqrt

from ridgecore._kernels.types cimport Block, Kernels
from ridgecore._numerics.blocks cimport pitch_for, tile_rows
from ridgecore._numerics.dense cimport (
    add_scaled, cancels, clear, column, copy, long_dot, part, solve_upper, triangular_rcond,
    trusted, vector,
)
from ridgecore._numerics.workspace cimport Mark, take, take_doubles, take_matrix
from ridgecore._passes.factor cimport store_triangle, unlevel
from ridgecore._passes.sweep cimport Sweep, run_sweep, stopped
from ridgecore._passes.tiles cimport fill_beside


# Shares of a term's sum of squares. What the terms before it leave is
cdef double WEAK = 1e-2  # weak under this,
cdef double UNSEEN = 1e-11  # hidden from the first pass under this,
cdef double DEPENDENT = 4e-28  # and rounding under this, well inside `rank_threshold`.
cdef double DISCERNIBLE = 1e-17  # Only sums this small can be told from DEPENDENT.


# Matrices have a last column for y.
cdef struct Plan:
    Matrix gram  # Both triangles.
    Matrix upper
    double* squares  # Of the original terms.
    int* weak
    int* reach  # Per weak term: how many leading terms it is explained by,
    Matrix shares  # and their coefficients.


cdef void factor_above(Plan* plan, double share) noexcept nogil:
    """Cholesky, with a row of zeros for each term whose pivot is under this share, and for y."""
    cdef Matrix upper = plan.upper
    cdef Py_ssize_t i, j
    cdef double* entries
    cdef double pivot
    clear(upper)
    for j in range(upper.columns):
        entries = column(upper, j)
        for i in range(j):
            if column(upper, i)[i]:
                entries[i] = column(plan.gram, j)[i] - long_dot(column(upper, i), entries, i)
                entries[i] /= column(upper, i)[i]
        pivot = column(plan.gram, j)[j] - long_dot(entries, entries, j)
        if j < upper.columns - 1 and pivot > share * plan.squares[j]:
            entries[j] = sqrt(pivot)


cdef Matrix kept_terms(Job* job, const Plan* plan) noexcept nogil:
    """The triangle, with the identity in place of the terms that were left out."""
    cdef Py_ssize_t size = plan.upper.columns - 1, j
    cdef Matrix kept = take_matrix(job.space, size, size)
    for j in range(0 if stopped(job) else size):
        copy(part(plan.upper, 0, size, j, 1), part(kept, 0, size, j, 1))
        if column(kept, j)[j] == 0:
            clear(part(kept, 0, size, j, 1))
            column(kept, j)[j] = 1
    return kept


cdef bint factor_soundly(Job* job, Plan* plan, double share, double left_out) noexcept nogil:
    """Returns whether the terms kept can be trusted, and the others had at most `left_out`."""
    cdef Mark mark = job.space.top
    cdef Py_ssize_t j
    factor_above(plan, share)
    for j in range(plan.upper.columns - 1):
        if not (column(plan.upper, j)[j] or column(plan.gram, j)[j] <= left_out * plan.squares[j]):
            return False
    cdef Matrix kept = kept_terms(job, plan)
    cdef bint sound = not stopped(job) and trusted(triangular_rcond(kept, job.space))
    job.space.top = mark
    return sound


cdef void find_weak(Job* job, Plan* plan) noexcept nogil:
    cdef Mark mark = job.space.top
    cdef Py_ssize_t size = plan.upper.columns - 1, count = 0, reach = 0, j
    factor_above(plan, WEAK)
    cdef Matrix kept = kept_terms(job, plan)
    for j in range(0 if stopped(job) else size + 1):
        if column(plan.upper, j)[j]:
            reach = j + 1
        else:
            copy(part(plan.upper, 0, size, j, 1), part(plan.shares, 0, size, count, 1))
            plan.weak[count], plan.reach[count], count = j, reach, count + 1
    plan.shares.columns = count
    solve_upper(kept, False, plan.shares)
    job.space.top = mark


cdef void shift_weak(const Plan* plan, Matrix a, double sign) noexcept nogil:
    """Add or subtract the strong columns' shares in each weak one."""
    cdef Py_ssize_t i, k
    for k in range(plan.shares.columns):
        for i in range(plan.reach[k]):
            if column(plan.shares, k)[i]:
                add_scaled(
                    column(a, plan.weak[k]), sign * column(plan.shares, k)[i], column(a, i), a.rows
                )


cdef void foresee_gram(Plan* plan) noexcept nogil:
    """What the second pass would sum, as far as the first can tell."""
    cdef Matrix gram = plan.gram
    cdef Py_ssize_t i, j
    shift_weak(plan, gram, -1)
    for j in range(gram.columns):
        for i in range(j):
            column(gram, j)[i], column(gram, i)[j] = column(gram, i)[j], column(gram, j)[i]
    shift_weak(plan, gram, -1)


cdef inline bint are_few(const Plan* plan) noexcept nogil:
    """Whether the weak rows of the matrix are less work than its triangle."""
    return 2 * plan.shares.columns < plan.gram.columns


cdef bint visit_weak(
    const Sweep* sweep, const Block* block, double* room, double* scratch
) noexcept nogil:
    cdef const Plan* plan = <const Plan*>sweep.context
    cdef Py_ssize_t size = plan.shares.rows, count = plan.shares.columns, k
    cdef Matrix tile = Matrix(scratch, block.padded, size + 1, pitch_for(sweep.block_rows))
    cdef const Kernels* kernels = sweep.job.kernels
    cdef double squares = 0
    if not fill_beside(sweep.job, block, tile, size, &squares):
        return False
    for k in range(count):
        kernels.subtract(
            part(tile, 0, tile.rows, 0, plan.reach[k]), column(plan.shares, k),
            column(tile, plan.weak[k]),
        )
    if are_few(plan):
        kernels.cross_listed(block, tile, plan.weak, 0, Matrix(room, count, size + 1, count))
    else:
        kernels.cross(block, tile, 0, Matrix(room, size + 1, size + 1, size + 1))
    return True


cdef void sum_gram(Job* job, Plan* plan) noexcept nogil:
    cdef Py_ssize_t width = plan.gram.columns, step = tile_rows(width), j, k
    cdef Py_ssize_t rows = plan.shares.columns if are_few(plan) else width
    cdef Sweep sweep = Sweep(
        job, visit_weak, NULL, plan, rows * width, width * pitch_for(step), step,
        width * (rows + 8), False,
    )
    cdef double* sums = run_sweep(&sweep)
    if sums != NULL and rows == width:
        copy(Matrix(sums, width, width, width), plan.gram)
    for k in range(rows if sums != NULL and rows < width else 0):
        for j in range(width):
            column(plan.gram, j)[plan.weak[k]] = sums[k + j * rows]
            column(plan.gram, plan.weak[k])[j] = sums[k + j * rows]


cdef double find_rss(Job* job, const Plan* plan) noexcept nogil:
    """Infinite if it has cancelled."""
    cdef Py_ssize_t size = plan.shares.rows, k
    cdef const double* d = column(plan.upper, size)
    cdef double parts = column(plan.gram, size)[size], rss = parts - long_dot(d, d, size)
    cdef Matrix kept = kept_terms(job, plan), z = take_matrix(job.space, size, 1)
    if stopped(job):
        return INFINITY
    copy(vector(<double*>d, size), z)
    solve_upper(kept, False, z)
    for k in range(size):
        parts += z.data[k] * z.data[k] * column(plan.gram, k)[k]
    return INFINITY if cancels(rss, parts) and parts > DISCERNIBLE * plan.squares[size] else rss


cdef bint factor_weak_terms(Job* job, Matrix sums) noexcept nogil:
    """`sums` are those of the first pass. Returns False if reflections are needed after all."""
    cdef Py_ssize_t size = sums.rows, i, j
    cdef Plan plan = Plan(
        take_matrix(job.space, size + 1, size + 1), take_matrix(job.space, size + 1, size + 1),
        take_doubles(job.space, size + 1), <int*>take(job.space, size + 1, sizeof(int)),
        <int*>take(job.space, size + 1, sizeof(int)), take_matrix(job.space, size, size + 1),
    )
    if stopped(job):
        return False
    for j in range(size + 1):
        plan.squares[j] = column(sums, j)[j]
        if not (1e-100 < plan.squares[j] < 1e100 or plan.squares[j] == 0 == column(sums, j)[0]):
            return False
        for i in range(j + 1):
            column(plan.gram, j)[i] = column(plan.gram, i)[j] = column(sums, j)[i]
    find_weak(job, &plan)
    foresee_gram(&plan)
    if not factor_soundly(job, &plan, UNSEEN, 10 * UNSEEN):
        return False
    sum_gram(job, &plan)
    if stopped(job) or not factor_soundly(job, &plan, DEPENDENT, DISCERNIBLE):
        return False
    cdef double rss = find_rss(job, &plan)
    if not rss < INFINITY:
        return False
    shift_weak(&plan, plan.upper, 1)
    store_triangle(job, part(plan.upper, 0, size, 0, size + 1))
    unlevel(job, 0, rss, plan.squares[size])
    return True
