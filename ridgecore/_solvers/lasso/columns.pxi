# The lasso's columns F and target d for a linear fit, read from the summary without a copy.
#
# In the units of the working terms, F is R but for its first row. A free intercept meets that row
# exactly, which is the same as a row of zeros; otherwise the row holds the means.

cdef enum:
    TASK_VALUES = 1 << 17  # A megabyte of R, which is worth handing to a thread.
    SHARED_TASKS = 4  # Fewer are over before a helper has woken.
    SHARED_PRODUCTS = 1 << 23  # Likewise, in multiply-adds of FᵀF.
    CACHED_COLUMNS = 4  # Are squared while they are still in the cache.
    SUMMED_ROWS = 1024  # Of the residual, which stay in the L1 cache while columns are added.
    # A task fills a block of FᵀF. Its left columns stay in the L2 cache, some rows at a time.
    GRAM_LEFT = 48
    GRAM_RIGHT = 288
    GRAM_ROWS = 1024
    GRAM_STRIP = 12  # On the diagonal, a block is cut into strips that skip most of its lower half.
    MIRRORED = 64  # Columns whose rows are read together.


cdef struct Columns:
    Matrix body  # The rows under the first.
    double* first  # By term.
    double* length  # By term.
    double* target
    double target_length
    Runner* runner
    Workspace* space


cdef inline Py_ssize_t height_of(const Columns* columns) noexcept nogil:
    return columns.body.rows + 1


cdef inline Listed all_of(Matrix matrix) noexcept nogil:
    return Listed(matrix=matrix, index=NULL, count=matrix.columns)


cdef inline Py_ssize_t pieces(Py_ssize_t count, Py_ssize_t each) noexcept nogil:
    return (count + each - 1) // each


cdef inline double length_of(const double* values, Py_ssize_t count) noexcept nogil:
    return sqrt(kernels().sum_of_squares(values, count))


cdef inline double offset_of(const Summary* summary, Py_ssize_t k) noexcept nogil:
    """What a working term lacks of the user's, in its own units."""
    cdef const Basis* basis = &summary.basis
    return (basis.origin[k - 1] + basis.node[2 * k - 2]) * basis.scale[2 * k - 2] if k else 0


cdef inline double scale_of(const Summary* summary, Py_ssize_t k) noexcept nogil:
    """c over z."""
    return summary.basis.scale[2 * k - 2] if k else 1


cdef Columns take_columns(const Problem* problem, Runner* runner, Workspace* space) noexcept nogil:
    """They still need their lengths."""
    cdef const Summary* summary = problem.summary
    cdef Matrix r = summary.factor
    cdef Py_ssize_t k
    cdef Columns columns = Columns(
        body=part(r, 1, r.rows - 1, 0, r.columns),
        first=take_doubles(space, r.columns),
        length=take_doubles(space, r.columns),
        target=take_doubles(space, r.rows),
        target_length=0,
        runner=runner,
        space=space,
    )
    if space.failed:
        return columns
    memcpy(columns.target, summary.rotated.data, 8 * r.rows)
    if problem.tier[0] == Tier.FREE:
        columns.target[0] = 0
        clear(vector(columns.first, r.columns))
    else:
        columns.target[0] += tail(summary, 0).shift * r.data[0]
        for k in range(r.columns):
            columns.first[k] = column(r, k)[0] + offset_of(summary, k) * r.data[0]
    columns.target_length = norm(columns.target, r.rows)
    return columns


cdef void share_tasks(
    const Columns* columns, Task task, void* context, Py_ssize_t count, bint is_large
) noexcept nogil:
    """Each task writes its own results, so the threads change no bit."""
    cdef Py_ssize_t index
    if columns.runner and is_large:
        run_tasks(columns.runner, task, context, count, slots_for(columns.runner, count))
        should_stop(columns.space)
        return
    for index in range(count):
        if is_large and should_stop(columns.space):
            return
        task(context, index, 0)


cdef struct Products:
    const Columns* columns
    const double* values
    double* out
    Py_ssize_t each  # The columns of a task.
    bint finds_lengths


cdef void multiply_some(void* context, Py_ssize_t index, int slot) noexcept nogil:
    cdef const Products* task = <const Products*>context
    cdef const Columns* columns = task.columns
    cdef Matrix body = columns.body
    cdef Listed values = all_of(vector(<double*>task.values + 1, body.rows))
    cdef Py_ssize_t start = index * task.each, stop = min(start + task.each, body.columns), count, k
    cdef double squares
    while start < stop:
        count = min(stop - start, CACHED_COLUMNS if task.finds_lengths else task.each)
        for k in range(start, start + count):
            task.out[k] = columns.first[k] * task.values[0]
        kernels().multiply_listed(
            all_of(part(body, 0, body.rows, start, count)), values, vector(task.out + start, count)
        )
        if task.finds_lengths:
            for k in range(start, start + count):
                squares = kernels().sum_of_squares(column(body, k), body.rows)
                columns.length[k] = sqrt(squares + columns.first[k] * columns.first[k])
        start += count


cdef void multiply_all(
    const Columns* columns, const double* values, double* out, bint finds_lengths
) noexcept nogil:
    """out = Fᵀ·values"""
    cdef Py_ssize_t each = CACHED_COLUMNS * pieces(TASK_VALUES, CACHED_COLUMNS * height_of(columns))
    cdef Py_ssize_t count = pieces(columns.body.columns, each)
    cdef Products task = Products(columns, values, out, each, finds_lengths)
    share_tasks(columns, multiply_some, &task, count, count >= SHARED_TASKS)


cdef struct Combination:
    Listed body
    const double* weights
    double* out


cdef void combine_some(void* context, Py_ssize_t index, int slot) noexcept nogil:
    cdef const Combination* task = <const Combination*>context
    cdef Py_ssize_t start = index * SUMMED_ROWS
    cdef Listed rows = task.body
    rows.matrix.data += start
    rows.matrix.rows = min(<Py_ssize_t>SUMMED_ROWS, rows.matrix.rows - start)
    kernels().add_listed(rows, task.weights, task.out + start)


cdef void find_residual(
    const Columns* columns, const int* terms, const double* z, Py_ssize_t count, double* out
) noexcept nogil:
    """d - Fz, for the coefficients of these terms."""
    cdef Py_ssize_t height = height_of(columns), i, j
    cdef Combination task = Combination(Listed(columns.body, terms, count), z, out + 1)
    cdef bint is_large = height * count >= SHARED_TASKS * TASK_VALUES
    clear(vector(out, height))
    share_tasks(columns, combine_some, &task, pieces(height - 1, SUMMED_ROWS), is_large)
    for j in range(count):
        out[0] += columns.first[terms[j]] * z[j]
    for i in range(height):
        out[i] = columns.target[i] - out[i]


cdef struct Extension:
    const Columns* columns
    const int* terms
    Matrix gram
    Py_ssize_t known  # The leading columns, whose products with each other are there.


cdef void add_block(
    const Extension* task, Py_ssize_t row, Py_ssize_t rows, Py_ssize_t first, Py_ssize_t count
) noexcept nogil:
    cdef Matrix body = task.columns.body, some
    cdef Py_ssize_t start, strip, above, width
    for start from 0 <= start < body.rows by GRAM_ROWS:
        some = part(body, start, min(<Py_ssize_t>GRAM_ROWS, body.rows - start), 0, body.columns)
        strip = first
        while strip < first + count:
            width = first + count - strip
            if strip < row + rows:
                width = min(width, <Py_ssize_t>GRAM_STRIP)
            above = min(rows, strip + width - row)
            kernels().multiply_listed(
                Listed(some, task.terms + row, above),
                Listed(some, task.terms + strip, width),
                part(task.gram, row, above, strip, width),
            )
            strip += width


cdef void fill_block(void* context, Py_ssize_t index, int slot) noexcept nogil:
    """One block of the new columns, unless it lies under the diagonal."""
    cdef const Extension* task = <const Extension*>context
    cdef Matrix gram = task.gram
    cdef const double* means = task.columns.first
    cdef Py_ssize_t blocks = pieces(gram.columns, GRAM_LEFT), i, j
    cdef Py_ssize_t first = task.known + index // blocks * GRAM_RIGHT
    cdef Py_ssize_t stop = min(first + GRAM_RIGHT, gram.columns)
    cdef Py_ssize_t row = index % blocks * GRAM_LEFT, end = min(row + GRAM_LEFT, stop)
    first = max(first, row)
    if first >= stop:
        return
    for j in range(first, stop):
        for i in range(row, end):
            column(gram, j)[i] = means[task.terms[i]] * means[task.terms[j]]
    add_block(task, row, end - row, first, stop - first)


cdef void extend_gram(
    const Columns* columns, const int* terms, Py_ssize_t known, Matrix gram
) noexcept nogil:
    """Complete both triangles of FᵀF for these terms."""
    cdef Extension task = Extension(columns, terms, gram, known)
    cdef Py_ssize_t size = gram.columns, i, j, start
    cdef Py_ssize_t count = pieces(size - known, GRAM_RIGHT) * pieces(size, GRAM_LEFT)
    cdef bint is_large = count > 1 and (size - known) * size * height_of(columns) >= SHARED_PRODUCTS
    share_tasks(columns, fill_block, &task, count, is_large)
    for start from known <= start < size by MIRRORED:
        for i in range(min(start + MIRRORED, size)):
            for j in range(max(start, i + 1), min(start + MIRRORED, size)):
                column(gram, i)[j] = column(gram, j)[i]
