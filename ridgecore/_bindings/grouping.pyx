"""Count and index rows by their labels, with no temporary as long as the rows."""

import numpy as np

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport INT64_MAX, INT64_MIN, int64_t, uint64_t

from ridgecore._bindings.buffers cimport address, indices, integers, writable_integers
from ridgecore._bindings.keys cimport KEY_BLOCK, Keys, Labels, read_keys
from ridgecore._bindings.loop cimport Items, for_each
from ridgecore._kernels.simd cimport prefetch
from ridgecore._numerics.runner cimport Outcome, Runner
from ridgecore._numerics.workspace cimport Workspace, should_stop


cdef enum:
    AHEAD = 32  # Rows between asking for memory and using it.
    ROW_COST = 20  # In multiply-adds, for a step that misses the cache.
    LEAST_STRIPE = 1 << 16  # Rows that repay a thread.
    ROWS_PER_COUNT = 4  # At least, so that counts take little memory beside the index.


cdef struct Slot:
    int64_t key
    int64_t ordinal  # One more than the key's number; 0 in a free slot.


# Gives each key a number under `size`: its distance from the least, or its turn to be hashed.
cdef struct Numbering:
    int64_t least
    Py_ssize_t size
    Slot* slots  # NULL if the keys lie close together.
    int bits


cdef inline uint64_t home_of(int64_t key, int bits) noexcept nogil:
    return (<uint64_t>key ^ <uint64_t>key >> 32) * 0x9E3779B97F4A7C15ULL >> 64 - bits


cdef inline Slot* find(Numbering table, int64_t key) noexcept nogil:
    """The key's slot, or the free one that it would take."""
    cdef uint64_t at = home_of(key, table.bits)
    while table.slots[at].ordinal and table.slots[at].key != key:
        at = (at + 1) & ((<uint64_t>1 << table.bits) - 1)
    return table.slots + at


cdef inline bint is_crowded(Numbering table) noexcept nogil:
    return 2 * (table.size + KEY_BLOCK) > <int64_t>1 << table.bits


cdef inline Slot* find_in_turn(
    Numbering table, const int64_t* keys, Py_ssize_t i, Py_ssize_t count
) noexcept nogil:
    prefetch(table.slots + home_of(keys[min(i + AHEAD, count - 1)], table.bits))
    return find(table, keys[i])


cdef bint number_keys(
    Numbering table, const int64_t* keys, Py_ssize_t count, int64_t* out
) noexcept nogil:
    """Returns whether each has a number."""
    cdef uint64_t signs = 0, number
    cdef Py_ssize_t i
    if table.slots:
        for i in range(count):
            out[i] = find_in_turn(table, keys, i, count).ordinal - 1
            signs |= out[i]
    else:
        for i in range(count):
            number = <uint64_t>keys[i] - <uint64_t>table.least
            out[i] = number
            signs |= number | (<uint64_t>table.size - 1 - number)
    return signs >> 63 == 0


cdef enum Action:
    MEASURE, COUNT, PLACE, LOOK_UP


# One reading of the labels. Each stripe of the rows has its own part of `values`.
cdef struct Reading:
    Action action
    const Labels* labels
    Numbering table
    Py_ssize_t stripes
    int64_t* values  # The least and greatest key; or by number a count, a place or an answer.
    Py_ssize_t values_step
    int64_t* out  # As long as the rows.
    bint met_unknown  # Only ever set.


cdef inline void measure(const int64_t* keys, Py_ssize_t count, int64_t* extent) noexcept nogil:
    cdef int64_t least = extent[0], greatest = extent[1]
    cdef Py_ssize_t i
    for i in range(count):
        least, greatest = min(least, keys[i]), max(greatest, keys[i])
    extent[0], extent[1] = least, greatest


cdef inline bint act(
    const Reading* reading, const int64_t* numbers, Py_ssize_t row, Py_ssize_t count,
    int64_t* values,
) noexcept nogil:
    """Returns False if a key has no answer, or the index would overflow."""
    cdef Py_ssize_t rows = reading.labels.count, i
    cdef int64_t* out = reading.out
    cdef int64_t signs = 0, place
    if reading.action == Action.COUNT:
        for i in range(count):
            values[numbers[i]] += 1
    elif reading.action == Action.LOOK_UP:
        for i in range(count):
            out[row + i] = values[numbers[i]]
            signs |= out[row + i]
    else:
        for i in range(count):
            prefetch(values + numbers[min(i + 2 * AHEAD, count - 1)])
            prefetch(out + values[numbers[min(i + AHEAD, count - 1)]])
            place = values[numbers[i]]
            if place >= rows:
                return False
            values[numbers[i]] = place + 1
            out[place] = row + i
    return signs >= 0


cdef Outcome read_stripes(
    void* context, Py_ssize_t start, Py_ssize_t stop, Runner* runner, Workspace* space
) noexcept nogil:
    cdef Reading* reading = <Reading*>context
    cdef Py_ssize_t length = reading.labels.count // reading.stripes + 1, stripe, row, end, count
    cdef int64_t room[KEY_BLOCK]
    cdef int64_t numbers[KEY_BLOCK]
    cdef const int64_t* keys
    cdef int64_t* values
    for stripe in range(start, stop):
        values = reading.values + stripe * reading.values_step
        end = min((stripe + 1) * length, reading.labels.count)
        for row from stripe * length <= row < end by KEY_BLOCK:
            count = min(<Py_ssize_t>KEY_BLOCK, end - row)
            keys = read_keys(reading.labels, row, count, room)
            if reading.action == Action.MEASURE:
                measure(keys, count, values)
            elif not number_keys(reading.table, keys, count, numbers):
                reading.met_unknown = True
            elif not act(reading, numbers, row, count, values):
                reading.met_unknown = True
            if row % LEAST_STRIPE < KEY_BLOCK and should_stop(space):
                return Outcome.INTERRUPTED
    return Outcome.DONE


cdef Py_ssize_t stripes_for(Py_ssize_t rows, pool) except -1:
    return min(pool.size(), rows // LEAST_STRIPE) if pool and rows >= LEAST_STRIPE else 1


@cython.final
cdef class Census:
    """The distinct labels and their counts. Nothing that it gives depends on the threads."""

    cdef Keys keys
    cdef object pool
    cdef Numbering table
    cdef object slots
    cdef object counts  # By stripe and number.
    cdef object used  # The numbers of the labels that there are,
    cdef readonly object labels  # and those labels.

    def __cinit__(self, Keys keys not None, pool, Py_ssize_t lookups=0):
        """Many rows to look up allow a larger table."""
        cdef Py_ssize_t rows = keys.labels.count
        self.keys, self.pool = keys, pool
        stripes = stripes_for(rows, pool)
        extents = np.full((stripes, 2), [INT64_MAX, INT64_MIN], np.int64)
        self.read(Action.MEASURE, keys, extents, None)
        least = int(extents[:, 0].min())
        span = max(int(extents[:, 1].max()) - least + 1, 0)
        is_dense = span <= max(max(rows, lookups) // ROWS_PER_COUNT, KEY_BLOCK)
        if is_dense:
            self.table = Numbering(least=least, size=span, slots=NULL, bits=0)
        else:
            hashed = self.hash_keys()
        stripes = max(min(stripes, rows // (ROWS_PER_COUNT * self.table.size + 1)), 1)
        self.counts = np.zeros((stripes, self.table.size), np.int64)
        self.read_again(Action.COUNT, self.counts, None)
        self.used = np.flatnonzero(self.counts.any(axis=0))
        self.labels = keys.labels_of(self.used + least if is_dense else hashed[self.used])

    cdef bint read(self, Action action, Keys keys, values, out) except -1:
        """`values` has a row for each stripe, or is one for all. False if a key is not known."""
        cdef Py_ssize_t rows = keys.labels.count
        cdef Reading reading = Reading(
            action=action, labels=&keys.labels, table=self.table,
            stripes=len(values) if values.ndim == 2 else stripes_for(rows, self.pool),
            values=<int64_t*>address(values),
            values_step=values.shape[1] if values.ndim == 2 else 0,
            out=NULL, met_unknown=False,
        )
        if out is not None:
            reading.out = <int64_t*>address(out)
        cdef double cost = 1 + ROW_COST * rows / reading.stripes
        for_each(
            read_stripes, &reading,
            Items(count=reading.stripes, cost=cost, grain=1, one_by_one=False), self.pool,
        )
        return not reading.met_unknown

    cdef int read_again(self, Action action, values, out) except -1:
        if not self.read(action, self.keys, values, out):
            raise ValueError("The labels changed while they were being read.")
        return 0

    cdef int resize(self, int bits) except -1:
        cdef Numbering old = self.table
        cdef Py_ssize_t i
        slots = np.zeros((<int64_t>1 << bits, 2), np.int64)
        self.table.slots, self.table.bits = <Slot*>address(slots), bits
        if old.slots:
            for i in range(<int64_t>1 << old.bits):
                if old.slots[i].ordinal:
                    find(self.table, old.slots[i].key)[0] = old.slots[i]
        self.slots = slots
        return 0

    cdef Py_ssize_t hash_from(self, Py_ssize_t row) noexcept nogil:
        """Returns where it stopped: after a while, or before the table could be over half full."""
        cdef Numbering table = self.table
        cdef Py_ssize_t end = min(row + 16 * LEAST_STRIPE, self.keys.labels.count), count, i
        cdef int64_t room[KEY_BLOCK]
        cdef const int64_t* keys
        cdef Slot* slot
        while row < end and not is_crowded(table):
            count = min(<Py_ssize_t>KEY_BLOCK, end - row)
            keys = read_keys(&self.keys.labels, row, count, room)
            for i in range(count):
                slot = find_in_turn(table, keys, i, count)
                if slot.ordinal == 0:
                    table.size += 1
                    slot[0] = Slot(key=keys[i], ordinal=table.size)
            row += count
        self.table = table
        return row

    cdef object hash_keys(self):
        """Returns the key of each number."""
        cdef Py_ssize_t row = 0
        self.resize(11)
        while row < self.keys.labels.count:
            PyErr_CheckSignals()
            if is_crowded(self.table):
                self.resize(self.table.bits + 1)
            with nogil:
                row = self.hash_from(row)
        keys = np.empty(self.table.size + 1, np.int64)
        keys[self.slots[:, 1]] = self.slots[:, 0]
        return keys[1:]

    def sort(self, order):
        """Bounds and an index of the rows by label, for the labels in this order."""
        cdef const int64_t* turn = indices(order, len(self.used), len(self.used))
        cdef const int64_t* used = integers(self.used, len(self.used))
        cdef Py_ssize_t stripes = len(self.counts), labels = len(self.used), group, stripe, at
        cdef const int64_t* count = <int64_t*>address(self.counts)
        bounds = np.zeros(labels + 1, np.int64)
        places = np.zeros_like(self.counts)
        index = np.zeros(self.keys.labels.count, np.int64)
        cdef int64_t* bound = <int64_t*>address(bounds)
        cdef int64_t* place = <int64_t*>address(places)
        for group in range(labels):
            bound[group + 1] = bound[group]
            for stripe in range(stripes):
                at = stripe * self.table.size + used[turn[group]]
                place[at] = bound[group + 1]
                bound[group + 1] += count[at]
        self.read_again(Action.PLACE, places, index)
        return bounds, index

    def look_up(self, Keys keys not None, values):
        """For each key, the one of these values that belongs to its label; None if one has none."""
        by_number = np.full(self.table.size, -1, np.int64)
        by_number[self.used] = values
        out = np.empty(keys.labels.count, np.int64)
        return out if self.read(Action.LOOK_UP, keys, by_number, out) else None


def encode(list labels not None, dict codes not None, out):
    """Write the code of each label. A new label gets the next code."""
    cdef int64_t* code = writable_integers(out, len(labels))
    cdef Py_ssize_t i
    for i in range(len(labels)):
        known = codes.get(labels[i])
        if known is None:
            known = codes[labels[i]] = len(codes)
        code[i] = known
