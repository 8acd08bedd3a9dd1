"""The one file that knows SciPy's LAPACK and BLAS. Triangular matrices are upper."""

from libc.math cimport NAN, sqrt
from libc.string cimport memcpy, memset
from scipy.linalg.cython_blas cimport dgemm, dgemv, dnrm2, dsyrk, dtrsm
from scipy.linalg.cython_lapack cimport (
    dgeqp3, dgesdd, dgesv, dgesvd, dgesvj, dormqr, dpocon, dposv, dpotf2, dpotrs, dsyevd,
    dtpmqrt, dtpqrt, dtrcon,
)

from ridgecore._numerics.workspace cimport (
    Mark, should_stop_if_large, take, take_doubles, take_matrix,
)

include "lapack_int.pxi"  # Written by setup.py, to match SciPy's build.

cdef enum:
    QR_PANEL = 32  # LAPACK's usual block size.
    ROTATED_TARGETS = 256  # Stay in the cache while each block of reflections passes over them.
    # OpenBLAS starts its threads for matrices on which they gain nothing. They then spin for a
    # tenth of a second, and take a core from our next pass. Unblocked routines start none.
    UNBLOCKED_LIMIT = 128
    UNBLOCKED_CHOLESKY = 320
    GRAM_ROWS = 32  # From here the eigenvectors of aaᵀ take much less time than an SVD of a.

cdef double GRAM_RCOND = 1e-5  # Down to this they keep eleven digits, as normal equations do.


cdef inline lapack_int* take_integers(Workspace* space, Py_ssize_t count) noexcept nogil:
    return <lapack_int*>take(space, count, sizeof(lapack_int))


cdef bint posv(Matrix a, double* b) noexcept nogil:
    """Factor a and solve for b in place. Returns False if a is not positive definite."""
    cdef lapack_int size = a.rows, stride = a.stride, one = 1, info = 0
    if UNBLOCKED_LIMIT <= size <= UNBLOCKED_CHOLESKY:
        dpotf2("U", &size, a.data, &stride, &info)
        if info == 0:
            dpotrs("U", &size, &one, a.data, &stride, b, &size, &info)
    else:
        dposv("U", &size, &one, a.data, &stride, b, &size, &info)
    return info == 0


cdef double pocon(Matrix upper, double norm, Workspace* space) noexcept nogil:
    cdef lapack_int size = upper.rows, stride = upper.stride, info = 0
    cdef double rcond = 0
    cdef double* work = take_doubles(space, 3 * size)
    cdef lapack_int* integers = take_integers(space, size)
    if not space.failed:
        dpocon("U", &size, upper.data, &stride, &norm, &rcond, work, integers, &info)
    return rcond


cdef double trcon(Matrix upper, Workspace* space) noexcept nogil:
    cdef lapack_int size = upper.rows, stride = upper.stride, info = 0
    cdef double rcond = 0
    cdef double* work = take_doubles(space, 3 * size)
    cdef lapack_int* integers = take_integers(space, size)
    if not space.failed:
        dtrcon("1", "U", "N", &size, upper.data, &stride, &rcond, work, integers, &info)
    return rcond


cdef void gesv(Matrix a, Matrix b, Workspace* space) noexcept nogil:
    cdef lapack_int size = a.rows, count = b.columns, info = 0
    cdef lapack_int a_stride = a.stride, b_stride = b.stride
    cdef lapack_int* pivots = take_integers(space, size)
    if not space.failed:
        dgesv(&size, &count, a.data, &a_stride, pivots, b.data, &b_stride, &info)


cdef void trsm(Matrix upper, bint transposed, Matrix b) noexcept nogil:
    cdef lapack_int size = upper.rows, count = b.columns, stride = upper.stride, b_stride = b.stride
    cdef char form = c'T' if transposed else c'N'
    cdef double one = 1
    dtrsm("L", "U", &form, "N", &size, &count, &one, upper.data, &stride, b.data, &b_stride)


cdef void syrk(Matrix a, bint transposed, Matrix out) noexcept nogil:
    """out += aᵀa if transposed, else aaᵀ."""
    cdef lapack_int size = a.columns if transposed else a.rows
    cdef lapack_int depth = a.rows if transposed else a.columns
    cdef lapack_int stride = a.stride, out_stride = out.stride
    cdef char form = c'T' if transposed else c'N'
    cdef double one = 1
    dsyrk("U", &form, &size, &depth, &one, a.data, &stride, &one, out.data, &out_stride)


cdef void gemm(Matrix a, bint transposed, Matrix b, Matrix out) noexcept nogil:
    """out += aᵀb if transposed, else ab."""
    cdef lapack_int rows = out.rows, columns = out.columns, depth = b.rows
    cdef lapack_int a_stride = a.stride, b_stride = b.stride, out_stride = out.stride
    cdef char form = c'T' if transposed else c'N'
    cdef double one = 1
    dgemm(
        &form, "N", &rows, &columns, &depth, &one, a.data, &a_stride, b.data, &b_stride,
        &one, out.data, &out_stride,
    )


cdef void gemv(Matrix a, bint transposed, const double* x, double* out) noexcept nogil:
    """out += aᵀx if transposed, else ax."""
    cdef lapack_int rows = a.rows, columns = a.columns, stride = a.stride, step = 1
    cdef char form = c'T' if transposed else c'N'
    cdef double one = 1
    if rows and columns:
        dgemv(&form, &rows, &columns, &one, a.data, &stride, <double*>x, &step, &one, out, &step)


cdef bint may_suit_eigenvectors(Matrix gram, Workspace* space) noexcept nogil:
    """A Cholesky factor shows a poor condition at a tenth of their cost."""
    cdef Py_ssize_t size = gram.rows, j
    cdef Matrix upper = take_matrix(space, size, size + 1)
    cdef double largest = 0
    if space.failed:
        return False
    memcpy(upper.data, gram.data, 8 * size * size)
    memset(upper.data + size * size, 0, 8 * size)
    for j in range(size):
        largest = max(largest, gram.data[j + j * size])
    if not (1e-200 < largest < 1e200 and posv(upper, upper.data + size * size)):
        return False
    return pocon(upper, largest, space) > GRAM_RCOND


cdef bint left_singular_by_gram(Matrix a, double* s, Workspace* space) noexcept nogil:
    """Returns False, with a as it was, if the condition of aaᵀ is too poor."""
    cdef lapack_int size = a.rows, length = 1 + 64 * size + 2 * size * size, count = 3 + 5 * size
    cdef lapack_int info = 0, j
    cdef Matrix gram = take_matrix(space, size, size)
    cdef double* squares = take_doubles(space, size)
    cdef lapack_int* integers = take_integers(space, count)
    if should_stop_if_large(space, size):
        return False
    memset(gram.data, 0, 8 * gram.rows * gram.rows)
    syrk(a, False, gram)
    cdef Mark mark = space.top
    if not may_suit_eigenvectors(gram, space):
        return False
    space.top = mark
    cdef double* work = take_doubles(space, length)
    if should_stop_if_large(space, size):
        return False
    dsyevd("V", "U", &size, gram.data, &size, squares, work, &length, integers, &count, &info)
    if info or not squares[0] > GRAM_RCOND * squares[size - 1]:
        return False
    for j in range(size):
        s[j] = sqrt(squares[size - 1 - j])
        memcpy(a.data + j * a.stride, gram.data + (size - 1 - j) * gram.stride, 8 * size)
    return True


cdef void left_singular(Matrix a, bint graded, double* s, Workspace* space) noexcept nogil:
    """Replace the first columns of a by its left singular vectors. NaN in s[0] is failure.

    `graded` uses Jacobi's method, which is slower, needs a to be tall, and is accurate for
    columns of any size.
    """
    cdef lapack_int rows = a.rows, columns = a.columns, stride = a.stride
    cdef lapack_int count = min(rows, columns), length = -1, one = 1, info = 0, i, j
    cdef double wanted = rows + columns + 6
    cdef Mark mark = space.top
    if not graded and GRAM_ROWS <= rows <= columns and left_singular_by_gram(a, s, space):
        return
    space.top = mark
    cdef double* square = take_doubles(space, <Py_ssize_t>count * count)
    cdef lapack_int* integers = take_integers(space, 8 * count)
    cdef bint small = max(rows, columns) <= UNBLOCKED_LIMIT
    if small:
        wanted = 5 * (rows + columns) + 6
    elif not graded:
        dgesdd(
            "O", &rows, &columns, a.data, &stride, s, square, &count, square, &count,
            &wanted, &length, integers, &info,
        )
    length = <lapack_int>wanted
    cdef double* work = take_doubles(space, length)
    if should_stop_if_large(space, count):
        return
    if graded:
        dgesvj(
            "G", "U", "N", &rows, &columns, a.data, &stride, s, &one, square, &one,
            work, &length, &info,
        )
        for j in range(count):
            s[j] *= work[0]
    elif small:
        dgesvd(
            "O", "N", &rows, &columns, a.data, &stride, s, square, &one, square, &one,
            work, &length, &info,
        )
    else:
        dgesdd(
            "O", &rows, &columns, a.data, &stride, s, square, &count, square, &count,
            work, &length, integers, &info,
        )
        if rows < columns:
            for j in range(count):
                for i in range(count):
                    a.data[i + j * a.stride] = square[i + j * a.rows]
    if info:
        s[0] = NAN


cdef void singular(Matrix a, double* s, Matrix vt, bint vectors, Workspace* space) noexcept nogil:
    """Of a small matrix with no more rows than columns, whose first columns become U."""
    cdef lapack_int rows = a.rows, columns = a.columns, stride = a.stride, vt_stride = vt.stride
    cdef lapack_int length = 5 * (rows + columns), info = 0
    cdef char left = c'O' if vectors else c'N', right = c'S' if vectors else c'N'
    cdef double* work = take_doubles(space, length)
    if not space.failed:
        dgesvd(
            &left, &right, &rows, &columns, a.data, &stride, s, work, &stride, vt.data, &vt_stride,
            work, &length, &info,
        )
    if info:
        s[0] = NAN


cdef double nrm2(const double* values, Py_ssize_t count) noexcept nogil:
    cdef lapack_int size = count, one = 1
    return dnrm2(&size, <double*>values, &one)


cdef void reduce_by_qr(Matrix a, int* order, Matrix b, Workspace* space) noexcept nogil:
    """Replace a by its R and b by Qᵀb. Columns are pivoted; `order` says where each was."""
    cdef Mark mark = space.top
    cdef lapack_int rows = a.rows, columns = a.columns, count = b.columns
    cdef lapack_int steps = min(rows, columns), info = 0, i, j
    cdef lapack_int a_stride = a.stride, b_stride = b.stride
    cdef lapack_int length = (max(columns, count) + 2) * (QR_PANEL + 2) + 4160
    cdef lapack_int* pivots = take_integers(space, columns)
    cdef double* tau = take_doubles(space, steps)
    cdef double* work = take_doubles(space, length)
    if should_stop_if_large(space, steps):
        return
    for j in range(columns):
        pivots[j] = 0 if steps else j + 1
    if steps:
        dgeqp3(&rows, &columns, a.data, &a_stride, pivots, tau, work, &length, &info)
    for j in range(columns):
        order[j] = pivots[j] - 1
    if steps and count and not should_stop_if_large(space, steps):
        dormqr(
            "L", "T", &rows, &count, &steps, a.data, &a_stride, tau, b.data, &b_stride,
            work, &length, &info,
        )
    for j in range(steps):
        for i in range(j + 1, rows):
            a.data[i + j * a.stride] = 0
    space.top = mark


cdef Py_ssize_t absorb_scratch(Py_ssize_t size, Py_ssize_t targets) noexcept nogil:
    return QR_PANEL * (size + max(size, targets))


cdef void absorb(Matrix top, Matrix rows, bint triangular, double* scratch) noexcept nogil:
    """Rotate rows into top = [R, Qᵀy]. What is left of their targets is residual.

    R is factored apart from the targets, so that its bits do not depend on them.
    """
    cdef lapack_int size = top.rows, count = rows.rows, info = 0, first, targets
    cdef lapack_int corner = count if triangular else 0
    cdef lapack_int top_stride = top.stride, stride = rows.stride
    cdef lapack_int panel = min(size, 4 if size <= UNBLOCKED_LIMIT else QR_PANEL)
    cdef double* work = scratch + panel * size
    dtpqrt(
        &count, &size, &corner, &panel, top.data, &top_stride, rows.data, &stride,
        scratch, &panel, work, &info,
    )
    for first from size <= first < top.columns by ROTATED_TARGETS:
        targets = min(<lapack_int>ROTATED_TARGETS, top.columns - first)
        dtpmqrt(
            "L", "T", &count, &targets, &size, &corner, &panel, rows.data, &stride, scratch, &panel,
            top.data + first * top.stride, &top_stride, rows.data + first * rows.stride, &stride,
            work, &info,
        )
