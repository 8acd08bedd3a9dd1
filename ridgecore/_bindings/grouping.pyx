"""Index rows by their labels, with no temporary as long as the rows."""

import numpy as np

cimport cython
from libc.stdint cimport int64_t, uint64_t

from ridgecore._bindings.buffers cimport address, integers, writable_integers
from ridgecore._kernels.simd cimport prefetch


cdef enum:
    AHEAD = 32  # Rows between asking for memory and using it,
    CACHED_BITS = 11  # once the table is larger than this.


cdef struct Slot:
    int64_t key
    int64_t first  # The first row with this key.
    int64_t count  # 0 in a free slot. Once the groups are ranked, one more than their next place.


cdef inline uint64_t home_of(int64_t key, int bits) noexcept nogil:
    return (<uint64_t>key ^ <uint64_t>key >> 32) * 0x9E3779B97F4A7C15ULL >> 64 - bits


cdef inline Slot* find(Slot* slots, int bits, int64_t key) noexcept nogil:
    """The key's slot, or the free one that it would take."""
    cdef uint64_t at = home_of(key, bits)
    while slots[at].count and slots[at].key != key:
        at = (at + 1) & ((<uint64_t>1 << bits) - 1)
    return slots + at


@cython.final
cdef class CountingSort:
    """A counting sort by hashed int64 keys: `count` all rows, `rank` the keys, `place` the rows."""

    cdef object table
    cdef Slot* slots
    cdef int bits
    cdef Py_ssize_t used

    def __cinit__(self):
        self.table = np.empty((0, 3), np.int64)
        self.resize(8)

    cdef int resize(self, int bits) except -1:
        table = np.zeros((<int64_t>1 << bits, 3), np.int64)
        cdef Slot* slots = <Slot*>address(table)
        cdef Py_ssize_t i
        for i in range(len(self.table)):
            if self.slots[i].count:
                find(slots, bits, self.slots[i].key)[0] = self.slots[i]
        self.table, self.slots, self.bits = table, slots, bits
        return 0

    def count(self, keys, int64_t first_row):
        cdef Py_ssize_t rows = len(keys), i = 0
        cdef const int64_t* key = integers(keys, rows)
        while i < rows:
            if 2 * self.used >= <int64_t>1 << self.bits:
                self.resize(self.bits + 1)
            with nogil:
                i = self.count_from(i, key, rows, first_row)

    cdef Py_ssize_t count_from(
        self, Py_ssize_t i, const int64_t* key, Py_ssize_t rows, int64_t first_row
    ) noexcept nogil:
        """Returns where it stopped, which is early if the table is half full."""
        cdef Slot* slots = self.slots
        cdef Slot* slot
        cdef int bits = self.bits
        cdef Py_ssize_t used = self.used
        while i < rows and 2 * used < <int64_t>1 << bits:
            if bits > CACHED_BITS and i + AHEAD < rows:
                prefetch(slots + home_of(key[i + AHEAD], bits))
            slot = find(slots, bits, key[i])
            if slot.count == 0:
                slot.key, slot.first, used = key[i], first_row + i, used + 1
            slot.count, i = slot.count + 1, i + 1
        self.used = used
        return i

    def first_rows(self):
        """A row for each distinct key."""
        return self.table[:, 1][self.table[:, 2] > 0]

    def rank(self, order):
        """Put the keys of `first_rows` in this order, and return the bounds of their groups."""
        filled = self.table[:, 2].nonzero()[0][order].astype(np.int64)
        bounds = np.zeros(self.used + 1, np.int64)
        cdef const int64_t* at = integers(filled, self.used)
        cdef int64_t* bound = <int64_t*>address(bounds)
        cdef Py_ssize_t g
        for g in range(self.used):
            bound[g + 1] = bound[g] + self.slots[at[g]].count
            self.slots[at[g]].count = bound[g] + 1
        return bounds

    def place(self, keys, int64_t first_row, index):
        cdef Py_ssize_t rows = len(keys), room = len(index), i
        cdef const int64_t* key = integers(keys, rows)
        cdef int64_t* out = writable_integers(index, room)
        cdef Slot* slots = self.slots
        cdef Slot* slot
        cdef int bits = self.bits
        cdef bint lost = False
        with nogil:
            for i in range(rows):
                if bits > CACHED_BITS and i + 2 * AHEAD < rows:
                    prefetch(slots + home_of(key[i + 2 * AHEAD], bits))
                    prefetch(out + slots[home_of(key[i + AHEAD], bits)].count)
                slot = find(slots, bits, key[i])
                lost = not 0 < slot.count <= room
                if lost:
                    break
                out[slot.count - 1], slot.count = first_row + i, slot.count + 1
        if lost:
            raise ValueError("The labels changed while they were being read.")


def encode(list labels not None, dict codes not None, out):
    """Write the code of each label. A new label gets the next code."""
    cdef int64_t* code = writable_integers(out, len(labels))
    cdef Py_ssize_t i
    for i in range(len(labels)):
        known = codes.get(labels[i])
        if known is None:
            known = codes[labels[i]] = len(codes)
        code[i] = known
