"""The objects through which Python holds terms, penalties and summaries."""

import math

import numpy as np

cimport cython

from ridgecore._bindings.buffers cimport address, aligned, doubles, first_matrix, indices, require
from ridgecore._kernels.limits cimport MAX_DEGREE, MAX_TERMS
from ridgecore._kernels.types cimport Kind
from ridgecore._numerics.dense cimport reciprocal_power
from ridgecore._numerics.workspace cimport close_workspace, open_workspace
from ridgecore._solvers.problem cimport Intercept
from ridgecore._solvers.solution cimport sizes_of
from ridgecore._summary.basis cimport copy_basis, lay_out_terms
from ridgecore._summary.record cimport (
    UNKNOWN_RANK, Form, Head, Route, Summary, Tail, design_width, has_rows, size_count, stride_for,
    store_rows, tail, target_width,
)
from ridgecore._summary.records cimport summary_of

cdef object zeros = np.zeros


cdef object dtype_of(dict fields, size_t size):
    """The NumPy dtype of a struct of ints and doubles, which Cython has turned into a dict."""
    kinds = [np.float64 if isinstance(value, float) else np.intc for value in fields.values()]
    dtype = np.dtype(list(zip(fields, kinds)), align=True)
    require(dtype.itemsize == size, "structs of ints and doubles")
    return dtype


cdef Head blank_head
cdef Tail blank_tail
HEAD = dtype_of(blank_head, sizeof(Head))
TAIL = dtype_of(blank_tail, sizeof(Tail))

ROUTES = {
    <int>Route.UNRECORDED: "unrecorded",
    <int>Route.CHEBYSHEV: "chebyshev",
    <int>Route.NEWTON: "newton",
    <int>Route.NEWTON_QR: "newton_qr",
    <int>Route.CENTRED: "centred",
    <int>Route.WEAK_TERMS: "weak_terms",
    <int>Route.CENTRED_QR: "centred_qr",
    <int>Route.KEPT_ROWS: "kept_rows",
    <int>Route.KEPT_COLUMNS: "kept_columns",
    <int>Route.MERGED: "merged",
    <int>Route.WEIGHT_TIERS: "weight_tiers",
}


cdef object field_of(records, dtype, str name):
    """A view of one field of the struct that starts each row."""
    kind, offset = dtype.fields[name]
    if kind is not records.dtype:
        records = records.view(kind)
    return records[..., offset // kind.itemsize]


@cython.final
cdef class Model:
    """All products of some variables up to a total degree."""

    def __cinit__(self, Py_ssize_t variables, Py_ssize_t degree):
        self.space = open_workspace()
        require(0 < variables <= MAX_TERMS and 0 <= degree <= MAX_DEGREE, "a degree and variables")
        require(math.comb(variables + degree, degree) <= MAX_TERMS, "fewer terms")
        self.terms = lay_out_terms(variables, degree, &self.space)
        if self.space.failed:
            raise MemoryError
        self.variables, self.degree, self.size = variables, degree, self.terms.size

    def __dealloc__(self):
        close_workspace(&self.space)

    def __reduce__(self):
        return Model, (self.variables, self.degree)


@cython.final
cdef class Regulariser:
    """A penalty without its strength. `constraints` has an array for each field of its struct."""

    def __cinit__(
        self, double l1_ratio=0, factors=None, bint intercept=False, bint standardize=False,
        bint constant=True, constraints=None,
    ):
        cdef Intercept kind = Intercept.FREE_INTERCEPT
        if intercept:
            kind = Intercept.PENALISED_INTERCEPT
        if not constant:
            kind = Intercept.NO_INTERCEPT
        self.penalty = Penalty(
            alpha=0, l1_ratio=l1_ratio, factors=NULL, intercept=kind, standardize=standardize,
            constraints=NULL,
        )
        if constraints is not None:
            self.arrays = [np.array(each, float, order="C") for each in constraints]
            lower, upper, points, ranges = self.arrays
            require(points.ndim == ranges.ndim == 2 and ranges.shape[1] == 5, "tables")
            require(all([0 <= each <= MAX_DEGREE for each in points[:, 0].tolist()]), "orders")
            self.constraints = Constraints(
                lower=doubles(lower, upper.size), upper=doubles(upper, lower.size),
                points=first_matrix(points[None]), ranges=first_matrix(ranges[None]),
            )
            self.penalty.constraints = &self.constraints
        if factors is not None:
            self.factors = np.array(factors, dtype=float)
            self.penalty.factors = <double*>address(self.factors)

    cdef const Penalty* penalty_of(self, Model model) except NULL:
        require(self.factors is None or self.factors.size == model.size - 1, "a factor a term")
        if self.arrays is not None:
            lower, _, points, ranges = self.arrays
            require(lower.size == model.size, "bounds for each term")
            require(points.shape[1] == 2 + 2 * model.variables, "an x for each variable")
            require(model.variables == 1 or not (len(ranges) or points[:, 0].any()), "a polynomial")
        return &self.penalty


cdef bint is_consistent(const Head* head, const Terms* terms, Py_ssize_t stride) noexcept nogil:
    """Whether the sizes in a head are ones that a route could have written."""
    cdef bint whole = 0 <= head.height <= stride
    cdef bint triangular = head.form in (Form.CHOLESKY, Form.HOUSEHOLDER)
    if head.form in (Form.NO_ROWS, Form.SPOILED, Form.OVERFLOWED):
        return head.height == 0
    if not whole or head.height == 0:
        return False
    if terms.kind == Kind.POLYNOMIAL:
        return triangular and head.rank == head.height
    if head.chebyshev or head.rank not in (head.height, <int>UNKNOWN_RANK):
        return False
    if triangular:
        return head.height == terms.size
    return head.form in (Form.CENTRED_ROWS, Form.STIFF)


cdef object new_targets(Py_ssize_t count, Py_ssize_t stride):
    return zeros((count, target_width(stride)))


cdef Summaries new_summaries(
    Model model, Py_ssize_t stride, Py_ssize_t designs, targets, design_of
):
    """With this many empty designs."""
    cdef Summaries out = Summaries.__new__(Summaries)
    records = zeros((designs, design_width(&model.terms, stride)))
    out.hold(model, stride, records, targets, design_of)
    return out


@cython.final
cdef class Summaries:
    """A target record per fit, and the design records that they own or share."""

    def __init__(self, Model model not None, Py_ssize_t stride, designs, targets, design_of=None):
        cdef Py_ssize_t width = design_width(&model.terms, stride), i
        self.hold(model, stride, aligned(designs), aligned(targets), aligned(design_of))
        for i in range(len(designs)):
            require(
                is_consistent(<Head*>(self.records.designs + i * width), &model.terms, stride),
                "a form, a height and a rank that agree",
            )

    cdef int hold(self, Model model, Py_ssize_t stride, designs, targets, design_of) except -1:
        cdef Py_ssize_t count = len(targets), design_count = len(designs)
        require(0 < stride == stride_for(&model.terms, stride), "a stride that suits the terms")
        require(design_of is not None or design_count == count, "a design for each fit")
        self.records = Records(
            terms=&model.terms,
            stride=stride,
            designs=doubles(designs, design_count * design_width(&model.terms, stride)),
            targets=doubles(targets, count * target_width(stride)),
            design_of=NULL,
        )
        if design_of is not None:
            self.records.design_of = indices(design_of, count, design_count)
        self.model, self.stride = model, stride
        self.design_rows, self.target_rows, self.design_of = designs, targets, design_of
        return 0

    cdef int check_like(self, Summaries other) except -1:
        require(other is not None and len(other) == len(self), "the same fits in each summary")
        return require(
            other.model.variables == self.model.variables and other.model.size == self.model.size,
            "the same terms in each summary",
        )

    cdef double* pack(self, Model model, Py_ssize_t stride, Py_ssize_t more) except NULL:
        """Become a single fit, with one allocation. Returns room for `more` values after it."""
        cdef Py_ssize_t design = design_width(&model.terms, stride), target = target_width(stride)
        self.model, self.stride = model, stride
        self.packed = zeros((1, design + target + more))
        cdef double* start = <double*>address(self.packed)
        self.records = Records(
            terms=&model.terms, stride=stride, designs=start, targets=start + design, design_of=NULL
        )
        return start + design + target

    @property
    @cython.critical_section
    def designs(self):
        if self.design_rows is None:
            self.design_rows = self.packed[:, : self.records.targets - self.records.designs]
        return self.design_rows

    @property
    @cython.critical_section
    def targets(self):
        if self.target_rows is None:
            after_design = self.packed[:, self.records.targets - self.records.designs :]
            self.target_rows = after_design[:, : target_width(self.stride)]
        return self.target_rows

    def __reduce__(self):
        cdef Summaries small = self.compact()
        return Summaries, (small.model, small.stride, small.designs, small.targets, small.design_of)

    def compact(self):
        """With no more rows in R than terms. Only the summary of a single lasso can have more."""
        cdef Py_ssize_t size = self.model.size
        if self.stride <= size:
            return self
        cdef Summaries out = new_summaries(self.model, size, 1, new_targets(1, size), None)
        cdef Summary rows = summary_of(&self.records, 0, 1)
        cdef Summary summary = summary_of(&out.records, 0, 1)
        cdef Workspace space = open_workspace()
        with nogil:
            summary.head[0] = rows.head[0]
            tail(&summary, 0)[0] = tail(&rows, 0)[0]
            copy_basis(&rows.basis, &summary.basis)
            store_rows(&summary, rows.factor, rows.rotated, &space)
            close_workspace(&space)
        if space.failed:
            raise MemoryError
        return out

    def __len__(self):
        return len(self.targets)

    def design_numbers(self):
        return np.arange(len(self)) if self.design_of is None else self.design_of

    def heads(self):
        """A view of each design's head."""
        return self.designs[:, : sizeof(Head) // 8].view(HEAD)[:, 0]

    def head(self, str field):
        """One field of each fit's design."""
        values = field_of(self.designs, HEAD, field)
        return values if self.design_of is None else values[self.design_of]

    def spoil(self):
        heads = self.heads()
        heads["form"] = <int>Form.SPOILED
        heads["height"] = heads["rank"] = 0

    def spoiled(self):
        """Which fits met a NaN that was not omitted."""
        return self.head("form") == <int>Form.SPOILED

    def overflowed(self):
        """Which fits have a summary that float64 cannot hold."""
        return self.head("form") == <int>Form.OVERFLOWED

    def rotated(self):
        """Each fit's Qᵀy without its shift, with zeros beyond the rows of its R."""
        used = np.arange(self.stride) < self.head("height")[:, None]
        return np.where(used, self.targets[:, : self.stride], 0)

    def tail(self, str field):
        return self.targets[:, self.stride + TAIL.fields[field][1] // 8]

    def origins(self):
        """A view of each design's origins, of shape (designs, variables)."""
        return self.designs[:, sizeof(Head) // 8 :][:, : self.model.variables]

    def epsilons(self):
        """Likewise, the epsilon of each variable's dtype."""
        variables = self.model.variables
        return self.designs[:, sizeof(Head) // 8 + variables :][:, :variables]

    def basis(self):
        """A view of each design's nodes and scales, of shape (designs, 2, variables, powers)."""
        variables, powers = self.model.variables, self.model.degree + 1
        entries = self.designs[:, sizeof(Head) // 8 + 2 * variables :][:, : 2 * variables * powers]
        return entries.reshape(-1, 2, variables, powers)

    def row_sizes(self):
        """A view of those of each stiff R, of shape (designs, stride). Polynomials have none."""
        end = self.designs.shape[1] - self.stride * self.model.size
        return self.designs[:, end - size_count(&self.model.terms, self.stride) : end]

    def factors(self):
        """A view of each R, of shape (designs, stride, size). Unused rows hold anything."""
        entries = self.designs[:, self.designs.shape[1] - self.stride * self.model.size :]
        return entries.reshape(-1, self.model.size, self.stride).transpose(0, 2, 1)

    def projection(self):
        """Each fit's Qᵀy with its shift."""
        d = self.rotated()
        d[:, 0] += self.tail("shift") * self.factors()[:, 0, 0][self.design_numbers()]
        return d

    def units(self):
        """For each fit, a power of two near the weighted root mean square of its y."""
        out = np.ones(len(self))
        cdef double* units = <double*>address(out)
        cdef Summary summary
        cdef Py_ssize_t fit
        for fit in range(len(out)):
            summary = summary_of(&self.records, fit, 1)
            if has_rows(&summary):
                units[fit] = 1 / reciprocal_power(sizes_of(&summary, 0).rms)
        return out

    def representatives(self):
        """A fit for each design that is in use, and which of those stands for each fit."""
        fits = of_fit = np.arange(len(self), dtype=np.int64)
        if self.design_of is not None:
            _, fits, of_fit = np.unique(self.design_of, return_index=True, return_inverse=True)
        return fits.astype(np.int64), of_fit.astype(np.int64)

    def without_refusals(self, fits):
        """A copy of some fits that is solved even if giant weights leave light rows in doubt."""
        out = self.take(fits)
        out.heads()["lightest"] = 0
        return out

    def take(self, fits):
        """A copy of some fits, with only the designs that they use."""
        self = self.compact()
        if self.design_of is None:
            return Summaries(self.model, self.stride, self.designs[fits], self.targets[fits])
        used, design_of = np.unique(self.design_of[fits], return_inverse=True)
        return Summaries(
            self.model, self.stride, self.designs[used], self.targets[fits],
            design_of.astype(np.int64),
        )
