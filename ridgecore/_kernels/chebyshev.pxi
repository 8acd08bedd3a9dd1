# Chebyshev's recurrence, T[k] = 2t·T[k - 1] - T[k - 2], on vectors.

cdef inline void fill_chebyshev(vec t, vec root, int size, vec* terms) noexcept nogil:
    """Times the root. At least two are written."""
    cdef int k
    terms[0] = root
    terms[1] = t * root
    for k in range(2, size):
        terms[k] = muladd(t + t, terms[k - 1], -terms[k - 2])


cdef inline void run_clenshaw(
    const vec* twice_t, int count, const double* z, Py_ssize_t degree, vec* older, vec* newer
) noexcept nogil:
    """For several vectors, which hide its latency. The series is then z[0] + t·newer - older."""
    cdef Py_ssize_t k
    cdef int j
    for j in range(count):
        older[j], newer[j] = spread(0), spread(z[degree] if degree else 0)
    for k in range(degree - 1, 0, -1):
        for j in range(count):
            older[j], newer[j] = newer[j], muladd(twice_t[j], newer[j], spread(z[k]) - older[j])


cdef inline void expand_chebyshev(
    const vec* older, const vec* newer, int k, vec step, vec scale, vec* out
) noexcept nogil:
    """Term k in powers of h, as (step + scale·h)·newer - older. Term 1 has no older one."""
    cdef int i
    out[0] = spread(0)
    for i in range(k):
        out[i] = muladd(step, newer[i], out[i])
        out[i + 1] = scale * newer[i]
    for i in range(k - 1):
        out[i] -= older[i]
