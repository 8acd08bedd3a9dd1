"""Labels of up to 8 bytes as int64 keys, which are equal where the labels are, and their runs."""

import numpy as np

cimport cython
from cpython.buffer cimport PyBUF_RECORDS_RO, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport int8_t, int16_t, int32_t
from libc.string cimport memcpy

from ridgecore._bindings.buffers cimport address, require
from ridgecore._bindings.loop cimport Items, for_each
from ridgecore._numerics.runner cimport Outcome, Runner
from ridgecore._numerics.workspace cimport Workspace

ctypedef fused Item:
    int8_t
    int16_t
    int32_t
    int64_t

cdef enum:
    SLAB = 1 << 19  # Rows whose runs are found at a time, which bounds the room for their starts.
    PIECE = 1 << 16  # Of a slab, for one thread.


cdef inline void widen(
    const Item* first, const Labels* labels, Py_ssize_t count, int64_t* out
) noexcept nogil:
    cdef Py_ssize_t stride = labels.stride, i
    cdef int64_t bits = labels.bits
    cdef Item item = 0
    for i in range(count):
        memcpy(&item, <const char*>first + i * stride, sizeof(Item))
        out[i] = item & bits


cdef const int64_t* read_keys(
    const Labels* labels, Py_ssize_t start, Py_ssize_t count, int64_t* room
) noexcept nogil:
    """They are in the order of the labels, apart from uint64 of 2⁶³ or more."""
    cdef const char* first = labels.data + start * labels.stride
    cdef int64_t negative_zero = labels.negative_zero
    cdef Py_ssize_t i
    if labels.stride == labels.item_size == 8 and not negative_zero and <size_t>first % 8 == 0:
        return <const int64_t*>first
    if labels.item_size == 8:
        widen(<const int64_t*>first, labels, count, room)
    elif labels.item_size == 4:
        widen(<const int32_t*>first, labels, count, room)
    elif labels.item_size == 2:
        widen(<const int16_t*>first, labels, count, room)
    else:
        widen(<const int8_t*>first, labels, count, room)
    if negative_zero:
        for i in range(count):
            room[i] = negative_zero - room[i] if room[i] < 0 else room[i]
    return room


cdef struct Runs:
    const Labels* labels
    Py_ssize_t first_row  # Of the slab.
    int64_t* starts  # Those of each piece begin at its own place in the slab,
    int64_t* keys  # as do their keys.
    int64_t* counts  # By piece.
    bint descends  # Only ever set.


cdef Py_ssize_t scan_piece(Runs* runs, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    """Returns how many runs start in these rows of the slab, unless they descend."""
    cdef int64_t room[KEY_BLOCK]
    cdef int64_t* starts = runs.starts + start
    cdef int64_t* found = runs.keys + start
    cdef Py_ssize_t row = runs.first_row + start, end = runs.first_row + stop, count = 0, size, i
    cdef const int64_t* keys = read_keys(runs.labels, max(row - 1, 0), 1, room)
    cdef int64_t before = keys[0], last = before, key
    cdef Py_ssize_t checked = 0
    if row == 0:
        starts[0], found[0], count, row = 0, before, 1, 1
    while row < end and not runs.descends:
        size = min(<Py_ssize_t>KEY_BLOCK, end - row)
        keys = read_keys(runs.labels, row, size, room)
        for i in range(size):  # Without a branch, which short runs would defeat.
            key = keys[i]
            starts[count] = row + i
            found[count] = key
            count += key != last
            last = key
        row += size
        for i in range(checked, count):
            if found[i] < (found[i - 1] if i else before):
                runs.descends = True
        checked = count
    return count


cdef Outcome scan_pieces(
    void* context, Py_ssize_t start, Py_ssize_t stop, Runner* runner, Workspace* space
) noexcept nogil:
    cdef Runs* runs = <Runs*>context
    cdef Py_ssize_t left = runs.labels.count - runs.first_row, piece
    for piece in range(start, stop):
        if not runs.descends:
            runs.counts[piece] = scan_piece(runs, piece * PIECE, min((piece + 1) * PIECE, left))
    return Outcome.DONE


@cython.final
cdef class Keys:
    def __cinit__(self, labels):
        cdef int size = labels.itemsize
        kind = labels.dtype.kind
        require(labels.ndim == 1 and kind in "biufMm" and size <= 8, "labels of up to 8 bytes")
        require(labels.dtype.isnative, "labels in native byte order")
        PyObject_GetBuffer(labels.view(f"i{size}"), &self.buffer, PyBUF_RECORDS_RO)
        self.dtype = labels.dtype
        self.labels = Labels(
            data=<const char*>self.buffer.buf,
            stride=self.buffer.strides[0],
            count=self.buffer.shape[0],
            item_size=size,
            bits=np.iinfo(labels.dtype).max if kind == "u" and size < 8 else -1,
            negative_zero=np.iinfo(f"i{size}").min if kind == "f" else 0,
        )

    def __dealloc__(self):
        PyBuffer_Release(&self.buffer)

    cdef object labels_of(self, keys):
        if self.labels.negative_zero:
            keys = np.where(keys < 0, self.labels.negative_zero - keys, keys)
        return keys.astype(f"i{self.labels.item_size}", copy=False).view(self.dtype)

    def runs(self, pool):
        """The label of each run and their bounds, or None if some key is under the one before."""
        cdef Py_ssize_t count = self.labels.count, pieces
        room = np.empty((2, min(count, <Py_ssize_t>SLAB)), np.int64)
        counts = np.empty(SLAB // PIECE, np.int64)
        cdef Runs runs = Runs(
            labels=&self.labels, first_row=0, starts=<int64_t*>address(room[0]),
            keys=<int64_t*>address(room[1]), counts=<int64_t*>address(counts), descends=False,
        )
        cdef double cost = 16 * min(count, <Py_ssize_t>PIECE)
        found = []
        while runs.first_row < count:
            pieces = min(<Py_ssize_t>SLAB, count - runs.first_row + PIECE - 1) // PIECE
            for_each(
                scan_pieces, &runs, Items(count=pieces, cost=cost, grain=1, one_by_one=False), pool
            )
            if runs.descends:
                return None
            found += [room[:, i * PIECE :][:, : counts[i]].copy() for i in range(pieces)]
            runs.first_row += SLAB
        bounds, keys = np.concatenate([*found, [[count], [0]]], axis=1)
        return self.labels_of(keys[:-1]), bounds
