"""The objects through which Python holds terms, penalties and summaries."""

import numpy as np

cimport cython

from ridgecore._engine.arrays cimport address
from ridgecore._linalg.basis cimport lay_out_terms
from ridgecore._linalg.problem cimport Intercept
from ridgecore._linalg.summary cimport Form, stride_for
from ridgecore._linalg.workspace cimport close_workspace, open_workspace

cdef object zeros = np.zeros

# The fields of the structs Head, Tail and Verdict, in order.
HEAD = ("form", "chebyshev", "count", "weight", "rank", "height", "rcond", "low", "high")
TAIL = ("shift", "residual")
VERDICT = ("status", "rank", "rcond", "residual", "total", "evaluation_error", "trace")


@cython.final
cdef class Model:
    """All products of some variables up to a total degree."""

    def __cinit__(self, Py_ssize_t variables, Py_ssize_t degree):
        self.space = open_workspace()
        self.terms = lay_out_terms(variables, degree, &self.space)
        if self.space.failed:
            raise MemoryError
        self.variables, self.degree, self.size = variables, degree, self.terms.size

    def __dealloc__(self):
        close_workspace(&self.space)

    def __reduce__(self):
        return Model, (self.variables, self.degree)

    def stride_for(self, Py_ssize_t rows):
        """The room that a summary of this many rows needs for each column of R."""
        return stride_for(&self.terms, rows)

    def new_designs(self, Py_ssize_t count, Py_ssize_t stride):
        return np.zeros((count, design_width(&self.terms, stride)))

    def new_targets(self, Py_ssize_t count, Py_ssize_t stride):
        return np.zeros((count, target_width(stride)))


@cython.final
cdef class Rule:
    """A penalty without its strength."""

    def __cinit__(self, double l1_ratio, factors, bint intercept, bint standardize, bint constant):
        cdef Intercept kind = Intercept.FREE_INTERCEPT
        if intercept:
            kind = Intercept.PENALISED_INTERCEPT
        self.factors = None if factors is None else np.array(factors, dtype=float)
        self.penalty = Penalty(
            0, l1_ratio, <double*>address(self.factors),
            kind if constant else Intercept.NO_INTERCEPT, standardize,
        )


@cython.final
cdef class Summaries:
    """A target record per fit, and the design records that they own or share."""

    def __init__(self, Model model not None, Py_ssize_t stride, designs, targets, design_of=None):
        self.model, self.stride = model, stride
        self.design_rows, self.target_rows, self.design_of = designs, targets, design_of
        self.records = Records(
            &model.terms, stride, <double*>address(designs), <double*>address(targets),
            <int64_t*>address(design_of),
        )

    cdef double* pack(self, Model model, Py_ssize_t stride, Py_ssize_t more) except NULL:
        """Become a single fit, with one allocation. Returns room for `more` values after it."""
        cdef Py_ssize_t design = design_width(&model.terms, stride), target = target_width(stride)
        self.model, self.stride = model, stride
        self.packed = zeros((1, design + target + more))
        cdef double* start = <double*>address(self.packed)
        self.records = Records(&model.terms, stride, start, start + design, NULL)
        return start + design + target

    @property
    def designs(self):
        if self.design_rows is None:
            self.design_rows = self.packed[:, : self.records.targets - self.records.designs]
        return self.design_rows

    @property
    def targets(self):
        if self.target_rows is None:
            after_design = self.packed[:, self.records.targets - self.records.designs :]
            self.target_rows = after_design[:, : target_width(self.stride)]
        return self.target_rows

    def __reduce__(self):
        return Summaries, (self.model, self.stride, self.designs, self.targets, self.design_of)

    def __len__(self):
        return len(self.targets)

    def design_numbers(self):
        return np.arange(len(self)) if self.design_of is None else self.design_of

    def head(self, str field):
        """One field of each fit's design."""
        values = self.designs[:, HEAD.index(field)]
        return values if self.design_of is None else values[self.design_of]

    def spoil(self):
        self.designs[:, HEAD.index("form")] = <int>Form.SPOILED
        self.designs[:, HEAD.index("height")] = self.designs[:, HEAD.index("rank")] = 0

    def spoiled(self):
        """Which fits met a NaN that was not omitted."""
        return self.head("form") == <int>Form.SPOILED

    def rotated(self):
        """Each fit's Qᵀy without its shift, with zeros beyond the rows of its R."""
        used = np.arange(self.stride) < self.head("height")[:, None]
        return np.where(used, self.targets[:, : self.stride], 0)

    def tail(self, str field):
        return self.targets[:, self.stride + TAIL.index(field)]

    def factors(self):
        """A view of each R, of shape (designs, stride, size). Unused rows hold anything."""
        entries = self.designs[:, self.designs.shape[1] - self.stride * self.model.size :]
        return entries.reshape(-1, self.model.size, self.stride).transpose(0, 2, 1)

    def projection(self):
        """Each fit's Qᵀy with its shift."""
        d = self.rotated()
        d[:, 0] += self.offsets()
        return d

    def offsets(self):
        """What each fit's shift adds to the first entry of Qᵀy."""
        return self.tail("shift") * self.factors()[:, 0, 0][self.design_numbers()]

    def representatives(self):
        """A fit for each design that is in use, and which of those stands for each fit."""
        fits = of_fit = np.arange(len(self), dtype=np.int64)
        if self.design_of is not None:
            _, fits, of_fit = np.unique(self.design_of, return_index=True, return_inverse=True)
        return fits.astype(np.int64), of_fit.astype(np.int64)

    def take(self, fits):
        """A copy of some fits, with only the designs that they use."""
        if self.design_of is None:
            return Summaries(self.model, self.stride, self.designs[fits], self.targets[fits])
        used, design_of = np.unique(self.design_of[fits], return_inverse=True)
        return Summaries(
            self.model, self.stride, self.designs[used], self.targets[fits],
            design_of.astype(np.int64),
        )
