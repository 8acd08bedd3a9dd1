"""Describe the caller's arrays to the kernels, without copying them. Samples are on axis 0."""

import numpy as np

cimport cython
from cpython.buffer cimport PyBUF_RECORDS_RO, PyBuffer_Release, PyObject_GetBuffer
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.string cimport memcpy, strcmp

from ridgecore._bindings.buffers cimport address, indices, require
from ridgecore._kernels.dispatch cimport kernels
from ridgecore._kernels.types cimport Block, Dtype, Rows, bare_rows, epsilon_of
from ridgecore._numerics.blocks cimport take_block
from ridgecore._numerics.workspace cimport Workspace, close_workspace, open_workspace
from ridgecore._passes.series cimport series_column, series_count

cdef extern from "Python.h":
    bint PY_LITTLE_ENDIAN

# For numbers that no dtype of NumPy holds, such as large integers with gaps. The two add up.
PAIR = np.dtype([("high", np.float64), ("low", np.float64)])
cdef bytes PAIR_FORMAT = memoryview(np.empty(1, PAIR)).format.encode()


cdef int describe(const Py_buffer* buffer, Column* column) except -1:
    cdef const char* code = buffer.format
    cdef int width = (buffer.itemsize > 1) + (buffer.itemsize > 2) + (buffer.itemsize > 4)
    cdef char foreign = c'>' if PY_LITTLE_ENDIAN else c'<'
    column.swapped_bytes = buffer.itemsize if code[0] == foreign else 0
    code += code[0] in b"<>=@^"
    if code[0] in b"bhilq":
        column.dtype = <Dtype>(<int>Dtype.INT8 + width)
    elif code[0] in b"BHILQ":
        column.dtype = <Dtype>(<int>Dtype.UINT8 + width)
    elif code[0] == c'd':
        column.dtype = Dtype.FLOAT64
    elif code[0] == c'f':
        column.dtype = Dtype.FLOAT32
    elif code[0] == c'e':
        column.dtype = Dtype.FLOAT16
    elif code[0] == c'g':
        column.dtype = Dtype.LONG_DOUBLE
    elif code[0] == c'?':
        column.dtype = Dtype.BOOL
    elif strcmp(buffer.format, PAIR_FORMAT) == 0:
        column.dtype = Dtype.PAIR
    else:
        raise TypeError(f"Items of format {buffer.format.decode()!r} are not real numbers.")
    column.epsilon = epsilon_of(column.dtype)
    return 0


cdef bint same_shape(const Py_buffer* a, const Py_buffer* b) noexcept:
    cdef int axis
    if a.ndim != b.ndim:
        return False
    for axis in range(a.ndim):
        if a.shape[axis] != b.shape[axis]:
            return False
    return True


@cython.final
cdef class View:
    """An array with its mask. Times are int64, with their ticks per second as in `Column`."""

    def __cinit__(self, array, hidden=None, double ticks=0):
        cdef Column* first = &self.series.first
        PyObject_GetBuffer(array, &self.data, PyBUF_RECORDS_RO)
        describe(&self.data, first)
        require(self.data.ndim > 0, "an axis of samples")
        first.data, first.stride, first.ticks = <char*>self.data.buf, self.data.strides[0], ticks
        if ticks:
            require(first.dtype == Dtype.INT64, "times as int64")
            first.dtype = Dtype.TIME
        self.series.ndim = self.data.ndim - 1
        self.series.shape, self.series.strides = self.data.shape + 1, self.data.strides + 1
        if hidden is not None:
            PyObject_GetBuffer(hidden, &self.mask, PyBUF_RECORDS_RO)
            require(self.mask.itemsize == 1, "a mask of bytes")
            require(same_shape(&self.mask, &self.data), "a mask of the array's shape")
            first.mask, first.mask_stride = <char*>self.mask.buf, self.mask.strides[0]
            self.series.mask_strides = self.mask.strides + 1

    def __dealloc__(self):
        PyBuffer_Release(&self.data)
        PyBuffer_Release(&self.mask)


cdef int check_shapes(list x, View y, View weight, bint own_x) except -1:
    cdef View view
    require(len(x) == 1 if own_x else len(x) > 0, "a view of the variables")
    require(None not in x, "a view of each variable")
    cdef View first = x[0]
    cdef Py_ssize_t count = first.data.shape[0]
    for view in x:
        require(view.data.shape[0] == count, "as many rows in each variable")
    if y is not None:
        require(y.data.shape[0] == count, "as many rows in y as in x")
        require(not own_x or same_shape(&first.data, &y.data), "an x for each series")
    if weight is not None:
        require(y is not None and weight.data.shape[0] == count, "a weight for each row of y")
        require(weight.data.ndim == 1 or same_shape(&weight.data, &y.data), "weights like y")
    return 0


cdef int set_groups(Batch* batch, bounds, index, bint dealt) except -1:
    cdef Py_ssize_t count = batch.rows.count, group, size
    require(len(bounds) > 0 and not (dealt and index is not None), "bounds of groups")
    if index is not None:
        batch.rows.index = indices(index, len(index), count)
        count = len(index)
    batch.bounds = indices(bounds, len(bounds), count + 1)
    batch.groups, batch.dealt = len(bounds) - 1, dealt
    for group in range(batch.groups):
        size = batch.bounds[group + 1] - batch.bounds[group]
        require(size >= 0, "ascending bounds")
        if dealt:
            require(size == (count - group + batch.groups - 1) // batch.groups, "even folds")
    return 0


@cython.final
cdef class Data:
    """The inputs of a call.

    Each view in `x` holds one or more variables, or with `own_x` a single one per series.
    """

    def __cinit__(
        self, list x not None, View y, View weight, str nan_policy, bint own_x=False,
        bounds=None, index=None, bint dealt=False, bint root_weight=False,
    ):
        cdef Rows* rows = &self.batch.rows
        cdef View view
        cdef Py_ssize_t j, filled = 0
        check_shapes(x, y, weight, own_x)
        self.owners, self.bounds = (tuple(x), y, weight, index), bounds
        for view in x:
            rows.variables += 1 if own_x else series_count(&view.series)
            rows.count = view.data.shape[0]
        self.columns = <Column*>PyMem_Malloc((rows.variables + 1) * sizeof(Column))
        if not self.columns:
            raise MemoryError
        for view in x:
            for j in range(1 if own_x else series_count(&view.series)):
                self.columns[filled] = series_column(&view.series, j) if j else view.series.first
                filled += 1
        self.batch.series = self.batch.groups = 1
        if own_x:
            self.batch.x = (<View>x[0]).series
            self.batch.series = series_count(&self.batch.x)
        if y is not None:
            self.batch.y, self.columns[filled], rows.targets = y.series, y.series.first, 1
            self.batch.series = series_count(&y.series)
        if weight is not None:
            self.batch.weight = weight.series
            rows.weight = &self.batch.weight.first
        if bounds is not None:
            set_groups(&self.batch, bounds, index, dealt)
        rows.columns, rows.root_weight = self.columns, root_weight
        rows.refuse_nan, rows.spread_nan = nan_policy == "raise", nan_policy == "propagate"

    def __dealloc__(self):
        PyMem_Free(self.columns)

    cdef int check(self, const Terms* terms, Py_ssize_t targets) except -1:
        require(self.batch.rows.variables == terms.variables, "a column for each variable")
        return require(self.batch.rows.targets == targets, "a y" if targets else "no y")

    cdef object first_variable(self):
        """A float64 copy, from its origin."""
        cdef Rows rows = bare_rows(self.columns, 1, 0, self.batch.rows.count)
        cdef Workspace space = open_workspace()
        values = np.empty(rows.count)
        cdef void* out = address(values)
        cdef Block block = take_block(&rows, rows.count, &space)
        if not space.failed:
            kernels().read(&rows, 0, rows.count, &block)
            memcpy(out, block.columns[0], 8 * rows.count)
        close_workspace(&space)
        if space.failed:
            raise MemoryError
        return values
