# Vector operations for a `Real` that BLAS does not know.

cdef inline Real inner_product(const Real* a, const Real* b, Py_ssize_t count) noexcept nogil:
    cdef Real total = real(0)
    cdef Py_ssize_t i
    for i in range(count):
        if sign_of(a[i]):
            total = add(total, mul(a[i], b[i]))
    return total


cdef inline Real length(const Real* values, Py_ssize_t count) noexcept nogil:
    return root_of(inner_product(values, values, count))


cdef inline void inner_products(
    const Real* a, Py_ssize_t rows, Py_ssize_t count, Py_ssize_t stride, const Real* x, Real* out
) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(count):
        out[j] = inner_product(a + j * stride, x, rows)


cdef inline void add_combination(
    const Real* a, Py_ssize_t rows, Py_ssize_t count, Py_ssize_t stride, const Real* x, Real* out
) noexcept nogil:
    cdef Py_ssize_t i, j
    for j in range(count):
        for i in range(rows):
            out[i] = add(out[i], mul(a[i + j * stride], x[j]))


cdef inline void divide_all(Real* values, Py_ssize_t count, Real divisor) noexcept nogil:
    """A division costs many products, and the reciprocal of such a `Real` cannot overflow."""
    cdef Real reciprocal = div(real(1), divisor)
    cdef Py_ssize_t i
    for i in range(count):
        values[i] = mul(values[i], reciprocal)
