"""Where the window of each row starts and stops. Neither ever moves back."""

from libc.math cimport fabs
from libc.stdint cimport INT64_MAX, INT64_MIN


ctypedef fused Key:
    int64_t
    double

cdef double MOST_BLUR = 1e-3  # Of a span, for numbers too coarse to tell rounding from a step.


cdef inline double blur_at(const Reach* reach, double key) noexcept nogil:
    """A distance that differs from the span only by rounding equals it, as on a grid of 0.1."""
    return min(2 * reach.epsilon * (fabs(key) + reach.span), MOST_BLUR * reach.span)


cdef inline Key last_before(const Reach* reach, Key key) noexcept nogil:
    """The greatest key that is too early for the window of this one."""
    if Key is double:
        return key - reach.span + blur_at(reach, key)
    else:
        return key - reach.behind - 1


cdef inline Key last_within(const Reach* reach, Key key) noexcept nogil:
    if Key is double:
        return key + reach.span + blur_at(reach, key)
    else:
        return key + reach.ahead if key < INT64_MAX - reach.ahead else INT64_MAX


cdef inline Py_ssize_t bisect(
    const Key* keys, Py_ssize_t low, Py_ssize_t high, Key limit
) noexcept nogil:
    """The first place in a range whose key is over the limit, or its end."""
    cdef Py_ssize_t middle
    while low < high:
        middle = low + (high - low) // 2
        if keys[middle] <= limit:
            low = middle + 1
        else:
            high = middle
    return low


cdef inline Py_ssize_t advance(
    const Key* keys, Py_ssize_t low, Py_ssize_t high, Key limit
) noexcept nogil:
    """Likewise, for a place that is near. Counting spares a branch that uneven keys would foil."""
    cdef Py_ssize_t passed = 0, i
    if high - low < 4:
        return bisect(keys, low, high, limit)
    for i in range(4):
        passed += keys[low + i] <= limit
    return low + passed if passed < 4 else bisect(keys, low + 4, high, limit)


cdef inline void find_spans(
    const Reach* reach, const Key* keys, const int64_t* group, Py_ssize_t first, Py_ssize_t end,
    Py_ssize_t* starts, Py_ssize_t* stops,
) noexcept nogil:
    cdef Py_ssize_t start = group[0], stop = first, last = group[1], row
    for row in range(first, end):
        if Key is double or keys[row] > INT64_MIN + reach.behind:
            start = advance(keys, start, row, last_before(reach, keys[row]))
        starts[row - first] = start
        if reach.is_centred:
            stop = advance(keys, max(stop, row + 1), last, last_within(reach, keys[row]))
        stops[row - first] = stop if reach.is_centred else row + 1


cdef void find_edges(
    const Reach* shared, Py_ssize_t first, Py_ssize_t end, Py_ssize_t* starts, Py_ssize_t* stops
) noexcept nogil:
    """For the rows from `first` to `end`."""
    cdef Reach reach = shared[0]  # Stores cannot change a copy.
    cdef const int64_t* group = reach.bounds + bisect(reach.bounds, 1, reach.groups, first) - 1
    cdef Py_ssize_t done = 0, low, high, last, row
    while first < end:
        low, high = group[0], group[1]
        last = min(end, high)
        if reach.ticks:
            find_spans(&reach, reach.ticks, group, first, last, starts + done, stops + done)
        elif reach.numbers:
            find_spans(&reach, reach.numbers, group, first, last, starts + done, stops + done)
        else:
            for row in range(first, last):
                starts[done + row - first] = row - min(reach.behind, row - low)
                stops[done + row - first] = row + min(reach.ahead, high - 1 - row) + 1
        done += last - first
        first = last
        group += 1
