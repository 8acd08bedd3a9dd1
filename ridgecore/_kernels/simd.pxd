cdef extern from "simd.h" nogil:
    # Declared as a double so that Cython lets the arithmetic operators through.
    ctypedef double vec
    ctypedef void outlined  # Returned by a function that needs all the registers for itself.
    enum: LANES
    enum: REGISTERS

    vec load(const double* source)
    vec load_once(const double* source)
    const char* opaque(const char* address)
    bint unlikely(bint test)  # Defined by Cython.
    vec load_strided(const char* source, Py_ssize_t stride)
    vec load_floats(const float* source)
    void store(double* target, vec value)
    vec spread(double value)
    vec if_positive(vec test, vec a, vec b)
    vec nan_if_zero(vec test, vec a)
    vec either(vec a, vec b)  # Of zeros and NaNs, without the latency of adding them.
    vec if_number(vec test, vec a, vec b)
    vec lesser(vec a, vec b)
    vec greater(vec a, vec b)
    vec magnitude(vec a)
    vec square_root(vec a)
    vec muladd(vec a, vec b, vec c)
    vec product_error(vec a, vec b, vec product)
    double sum_of(vec value)
    void add_sums4(double* target, const vec* values)
    double least_of(vec value)
    double greatest_of(vec value)
    void prefetch(const void* address)
    void load_columns4(const char** rows, Py_ssize_t offset, bint single, vec* columns)
    bint cpu_has_avx2()
    bint cpu_has_avx512()
