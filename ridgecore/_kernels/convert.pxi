# One column of any dtype becomes float64.

ctypedef fused Number:
    double
    float
    long double
    int8_t
    int16_t
    int32_t
    int64_t
    uint8_t
    uint16_t
    uint32_t
    uint64_t


cdef struct Span:
    Py_ssize_t start
    Py_ssize_t count
    const int64_t* index


cdef inline Py_ssize_t position(Span span, Py_ssize_t i) noexcept nogil:
    return span.index[span.start + i] if span.index else span.start + i


cdef inline void widen(
    const Number* data, Py_ssize_t stride, Span span, double* out
) noexcept nogil:
    """Items are copied bytewise because they may be unaligned."""
    cdef const char* first = <const char*>data + span.start * stride
    cdef Number value = 0
    cdef Py_ssize_t i, done = 0
    if span.index:
        for i in range(span.count):
            memcpy(&value, <const char*>data + span.index[span.start + i] * stride, sizeof(Number))
            out[i] = <double>value
    elif stride == sizeof(Number):
        if Number is float:
            done = span.count - span.count % LANES
            for i from 0 <= i < done by LANES:
                store(out + i, load_floats(<const float*>first + i))
        for i in range(done, span.count):
            memcpy(&value, first + i * sizeof(Number), sizeof(Number))
            out[i] = <double>value
    else:
        if Number is double:
            done = span.count - span.count % LANES
            for i from 0 <= i < done by LANES:
                store(out + i, load_strided(first + i * stride, stride))
        for i in range(done, span.count):
            memcpy(&value, first + i * stride, sizeof(Number))
            out[i] = <double>value


cdef inline double from_half(int bits) noexcept nogil:
    """Moved to a float's position, the bits are the value times 2**-112."""
    cdef uint32_t moved = (<uint32_t>(bits & 0x8000) << 16) | (<uint32_t>(bits & 0x7FFF) << 13)
    cdef float value = 0
    if bits & 0x7C00 == 0x7C00:
        moved |= 0x7F800000U
    memcpy(&value, &moved, 4)
    return value * 5192296858534827628530496329220096.0


cdef inline void convert_exactly(
    const Column* column, Span span, bint is_signed, bint adjacent, double* out
) noexcept nogil:
    """64-bit integers and times. Each is split in two parts that float64 holds exactly."""
    cdef double ticks = max(column.ticks, 1.0), seconds = max(-column.ticks, 1.0)
    cdef double origin = column.origin * ticks
    cdef double origin_low = fma(column.origin, ticks, -origin)
    cdef double high, low, value
    cdef bint has_nat = column.dtype == Dtype.TIME
    cdef const char* data = column.data
    cdef Py_ssize_t stride = column.stride, i
    cdef int64_t bits = 0
    for i in range(span.count):
        memcpy(&bits, data + (8 * (span.start + i) if adjacent else stride * position(span, i)), 8)
        high = <double>(bits & -2048) if is_signed else <double><uint64_t>(bits & -2048)
        low = <double>(bits & 2047)
        value = ((high * seconds - origin) + (low * seconds - origin_low)) / ticks
        out[i] = NAN if has_nat and bits == INT64_MIN else value


cdef void convert_pairs(const Column* column, Span span, double* out) noexcept nogil:
    cdef double pair[2]
    cdef Py_ssize_t i
    for i in range(span.count):
        memcpy(pair, column.data + position(span, i) * column.stride, 16)
        out[i] = (pair[0] - column.origin) + pair[1]


cdef void convert_swapped(const Column* column, Span span, double* out) noexcept nogil:
    cdef char native[64 * 16]
    cdef int size = column.swapped_bytes, byte
    cdef Column part = plain_column(native, size, column.dtype)
    cdef Py_ssize_t done = 0, count, i
    cdef const char* item
    part.ticks, part.origin = column.ticks, column.origin
    while done < span.count:
        count = min(64, span.count - done)
        for i in range(count):
            item = column.data + position(span, done + i) * column.stride
            for byte in range(size):
                native[i * size + byte] = item[size - 1 - byte]
        convert(&part, Span(0, count, NULL), out + done)
        done += count


cdef void convert(const Column* column, Span span, double* out) noexcept nogil:
    cdef Dtype dtype = column.dtype
    cdef double origin = column.origin
    cdef Py_ssize_t i
    if column.swapped_bytes:
        convert_swapped(column, span, out)
    elif dtype == Dtype.PAIR:
        convert_pairs(column, span, out)
    elif dtype == Dtype.TIME or (dtype == Dtype.INT64 and origin):
        if column.stride == 8 and not span.index:
            convert_exactly(column, span, True, True, out)
        else:
            convert_exactly(column, span, True, False, out)
    elif dtype == Dtype.UINT64 and origin:
        convert_exactly(column, span, False, False, out)
    else:
        convert_plainly(column, span, out)
        if origin:
            for i in range(span.count):
                out[i] -= origin


cdef inline void convert_plainly(const Column* column, Span span, double* out) noexcept nogil:
    cdef const char* data = column.data
    cdef Py_ssize_t stride = column.stride, i
    cdef Dtype dtype = column.dtype
    if dtype == Dtype.FLOAT64:
        widen(<const double*>data, stride, span, out)
    elif dtype == Dtype.FLOAT32:
        widen(<const float*>data, stride, span, out)
    elif dtype == Dtype.LONG_DOUBLE:
        widen(<const long double*>data, stride, span, out)
    elif dtype == Dtype.INT8:
        widen(<const int8_t*>data, stride, span, out)
    elif dtype == Dtype.INT16:
        widen(<const int16_t*>data, stride, span, out)
    elif dtype == Dtype.INT32:
        widen(<const int32_t*>data, stride, span, out)
    elif dtype == Dtype.INT64:
        widen(<const int64_t*>data, stride, span, out)
    elif dtype == Dtype.UINT32:
        widen(<const uint32_t*>data, stride, span, out)
    elif dtype == Dtype.UINT64:
        widen(<const uint64_t*>data, stride, span, out)
    elif dtype == Dtype.UINT16 or dtype == Dtype.FLOAT16:
        widen(<const uint16_t*>data, stride, span, out)
        if dtype == Dtype.FLOAT16:
            for i in range(span.count):
                out[i] = from_half(<int>out[i])
    else:
        widen(<const uint8_t*>data, stride, span, out)
        if dtype == Dtype.BOOL:
            for i in range(span.count):
                out[i] = min(out[i], 1.0)
