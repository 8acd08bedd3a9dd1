"""Times and large integers count from an origin among them, so that float64 keeps their steps."""

from libc.math cimport fabs
from libc.string cimport memcpy

from ridgecore._kernels.types cimport Block
from ridgecore._numerics.workspace cimport take


cdef double choose_origin(const Block* sample, Py_ssize_t j, Extent extent) noexcept nogil:
    """The value nearest 0, since no other loses digits to it. A stray 0 is exact from any.

    The extent stands in for a sample that met no usable row.
    """
    cdef double origin = 0, value
    cdef Py_ssize_t i
    if sample.used == 0:
        return max(extent.low, min(0.0, extent.high))
    for i in range(sample.count):
        value = sample.columns[j][i] if sample.root == NULL or sample.root[i] > 0 else 0
        if value != 0 and (origin == 0 or fabs(value) < fabs(origin)):
            origin = value
    return origin


cdef Column* own_columns(Job* job) noexcept nogil:
    """Give the job a copy of its rows, which other threads may share. NULL without memory."""
    cdef Py_ssize_t count = job.rows.variables + job.rows.targets
    cdef Rows* rows = <Rows*>take(job.space, 1, sizeof(Rows))
    cdef Column* columns = <Column*>take(job.space, count, sizeof(Column))
    if job.space.failed:
        return NULL
    memcpy(columns, job.rows.columns, count * sizeof(Column))
    rows[0] = job.rows[0]
    rows.columns = columns
    job.rows = rows
    return columns


cdef bint move_origins(Job* job, Survey survey) noexcept nogil:
    """Give an origin to each column that lacks one. Returns whether the survey is outdated."""
    cdef Column* moved = NULL
    cdef Py_ssize_t j
    for j in range(job.rows.variables + job.rows.targets):
        if job.rows.columns[j].origin or not needs_origin(job.rows.columns + j, survey.extents[j]):
            continue
        if moved == NULL:
            moved = own_columns(job)
        if moved == NULL:
            return False
        moved[j].origin = choose_origin(&job.sample, j, survey.extents[j])
    return moved != NULL
