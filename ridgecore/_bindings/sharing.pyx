"""One design for all the series of a batch that have the same rows: a group's, less their gaps."""

import numpy as np

cimport cython
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memchr

from ridgecore._bindings.buffers cimport address, require
from ridgecore._bindings.costs cimport FIT_COST, LONG_FIT, row_cost
from ridgecore._bindings.loop cimport QUIET_TERMS, Items, for_each
from ridgecore._bindings.records cimport new_summaries, new_targets
from ridgecore._bindings.threads cimport ThreadPool
from ridgecore._kernels.types cimport Column, Dtype, Kind, Rows, plain_column
from ridgecore._numerics.dense cimport suits_product
from ridgecore._numerics.runner cimport Outcome, Runner
from ridgecore._numerics.workspace cimport Workspace, close_workspace, open_workspace
from ridgecore._passes.batches cimport PANEL, WIDE_PANEL, Work, project_range
from ridgecore._passes.dealing cimport Deal, deal_rows
from ridgecore._passes.origins cimport read_from_origins
from ridgecore._passes.patterns cimport PATTERN_PANEL, Patterns, gaps_as_nan, pattern_range
from ridgecore._passes.series cimport rows_of
from ridgecore._passes.summarise cimport summarise
from ridgecore._summary.record cimport Form, Summary, has_rows, target_width
from ridgecore._summary.records cimport Records, summary_of
from ridgecore._summary.stiff cimport has_giant_weights


cdef enum:
    # Some of the series get a design only from this many of them, of terms and of multiply-adds.
    LEAST_SERIES = 8
    LEAST_TERMS = 8
    LEAST_COST = 2_000_000
    INDEXED_ROWS = 1 << 20  # Keeps an index of the rows between the gaps small.
    QUIET_PRODUCT = 1024  # Terms up to which targets meet a Cholesky factor without BLAS.
    LONGEST_PANEL = 1 << 30  # Multiply-adds between looks for Ctrl-C.


cdef bint is_worth_a_design(Model model, double rows, Py_ssize_t series) noexcept:
    if model.terms.kind == Kind.POLYNOMIAL or model.size < LEAST_TERMS:
        return False
    return series >= LEAST_SERIES and series * rows * row_cost(model) >= LEAST_COST


cdef bint may_share_designs(const Batch* batch, Model model) noexcept:
    if batch.series < 2 or batch.groups == 0 or batch.x.ndim or batch.weight.ndim:
        return False
    if batch.bounds == NULL:
        return True
    return is_worth_a_design(model, <double>batch.rows.count / batch.groups, batch.series)


@cython.final
cdef class Subset:
    """The rows of one group, or the kept ones among them, as a batch without groups."""

    def __cinit__(self, Data data not None, Py_ssize_t group, kept=None):
        cdef Py_ssize_t variables = data.batch.rows.variables, i
        self.group = group
        self.columns = np.empty((variables + 2) * sizeof(Column), np.uint8)
        cdef Column* columns = <Column*>address(self.columns)
        self.batch = data.batch
        self.batch.rows = rows_of(&data.batch, group * data.batch.series, columns)
        self.batch.y.first = columns[variables]
        self.batch.groups = 1
        self.batch.bounds = NULL
        if kept is None:
            return
        self.index = np.array(kept, np.int64)
        cdef int64_t* index = <int64_t*>address(self.index)
        if self.batch.rows.index:
            for i in range(len(kept)):
                index[i] = self.batch.rows.index[index[i]]
        self.batch.rows.index = index
        self.batch.rows.count = len(kept)


cdef object gap_keys(Subset rows, series, is_gap, pool):
    """0 for no gaps. For a single series, `is_gap` may be an array in which to mark them."""
    keys = np.zeros(len(series), np.uint64)
    cdef Patterns task = Patterns(
        batch=&rows.batch, series=<int64_t*>address(series), keys=<uint64_t*>address(keys),
        is_gap=NULL,
    )
    if is_gap is not None:
        task.is_gap = <char*>address(is_gap)
    cdef Items items = Items(
        count=len(series), cost=8.0 * rows.batch.rows.count, grain=PATTERN_PANEL, one_by_one=False
    )
    for_each(pattern_range, &task, items, pool)
    return keys


cdef bint may_share_gaps(const Batch* batch, Model model, Py_ssize_t series) noexcept:
    cdef bint omits_nan = not (batch.rows.refuse_nan or batch.rows.spread_nan)
    if batch.rows.count > INDEXED_ROWS or not (omits_nan or batch.y.first.mask):
        return False
    return is_worth_a_design(model, batch.rows.count, series)


cdef bint suits_panel_threads(Summaries design, Py_ssize_t count, double cost, pool) except -1:
    """Threads that take whole panels of series share the triangular solves too."""
    cdef Py_ssize_t size = design.model.size
    if summary_of(&design.records, 0, 1).head.form != Form.CHOLESKY or pool is None:
        return False
    if not suits_product(size, count) or size > QUIET_PRODUCT:
        return False
    return WIDE_PANEL * cost < LONGEST_PANEL and count >= 2 * WIDE_PANEL * pool.size()


@cython.final
cdef class Sharing:
    """Writes the target records of the fits that share a design, and collects those designs."""

    def __cinit__(self, Data data not None, Model model not None, Py_ssize_t stride, targets, pool):
        self.data, self.model, self.stride = data, model, stride
        self.targets, self.pool = targets, pool
        self.designs = []
        self.design_of = np.zeros(len(targets), np.int64)

    cdef Summaries design_for(self, Subset rows):
        """With a target of zeros, which has no gaps. None if no series can share it."""
        targets = new_targets(1, self.stride)
        cdef Summaries design = new_summaries(self.model, self.stride, 1, targets, None)
        cdef Summary summary = summary_of(&design.records, 0, 1)
        cdef Column* columns = <Column*>rows.batch.rows.columns
        cdef ThreadPool threads = ThreadPool()
        cdef Runner* runner = threads.hire(self.pool, rows.batch.rows.count * row_cost(self.model))
        cdef Workspace space = threads.workspace(0)
        cdef double zero = 0
        cdef Outcome outcome
        columns[rows.batch.rows.variables] = plain_column(&zero, 0, Dtype.FLOAT64)
        with nogil:
            outcome = summarise(&rows.batch.rows, &summary, False, runner, &space)
            close_workspace(&space)
        columns[rows.batch.rows.variables] = rows.batch.y.first
        # A NaN or an overflow in x is no fault where a series masks it, so each series decides.
        cdef bint is_faulty = outcome in (Outcome.BAD_VALUE, Outcome.OUT_OF_RANGE)
        threads.conclude(Outcome.DONE if is_faulty else outcome)
        if is_faulty or not has_rows(&summary):
            return None
        read_from_origins(&summary.basis, columns)
        return design

    cdef object project(self, Subset rows, Summaries design, series):
        """Summarise these series on the design of the rows. Returns those left over."""
        if design is None:
            return series
        cdef Py_ssize_t size = self.model.size, count = len(series)
        cdef Py_ssize_t first = rows.group * rows.batch.series
        cdef Records records = design.records
        records.targets = <double*>address(self.targets) + first * target_width(self.stride)
        settled = np.zeros(count, bool)
        cdef Work work = Work(
            batch=&rows.batch, records=&records, fits=<int64_t*>address(series),
            settled=<char*>address(settled), shared=NULL,
        )
        cdef double cost = rows.batch.rows.count * (size + 8.0)
        cdef Items items = Items(
            count=count, cost=FIT_COST / 10 + cost, grain=PANEL, one_by_one=False
        )
        if WIDE_PANEL * cost < LONG_FIT or suits_product(size, count):
            items.grain = WIDE_PANEL
        if size > QUIET_TERMS or count <= PANEL or min(count, items.grain) * cost >= LONG_FIT:
            items.one_by_one = not suits_panel_threads(design, count, cost, self.pool)
        for_each(project_range, &work, items, self.pool)
        if memchr(work.settled, True, count):
            if self.designs:
                self.design_of[first + series[settled]] = len(self.designs)
            self.designs.append(design.designs[0])
        return series[~settled] if memchr(work.settled, False, count) else series[:0]

    cdef object share_gaps(self, Subset rows, series):
        """A design for each set of gaps that enough of the series have. Returns those left over."""
        cdef Py_ssize_t count = rows.batch.rows.count
        keys = gap_keys(rows, series, None, self.pool)
        _, pattern_of, sizes = np.unique(keys, return_inverse=True, return_counts=True)
        left = [series[sizes[pattern_of] < LEAST_SERIES]]
        by_pattern, ends = series[np.argsort(pattern_of, kind="stable")], np.cumsum(sizes)
        for pattern in np.flatnonzero(sizes >= LEAST_SERIES):
            members = by_pattern[ends[pattern] - sizes[pattern] : ends[pattern]]
            if is_worth_a_design(self.model, count, len(members)):
                is_gap = np.zeros(count, bool)
                gap_keys(rows, members[:1], is_gap, self.pool)
                kept = Subset(self.data, rows.group, np.flatnonzero(~is_gap))
                members = self.project(kept, self.design_for(kept), members)
            left.append(members)
        return np.concatenate(left)

    cdef object share_group(self, Py_ssize_t group, series):
        """Returns the series that are left over."""
        cdef Subset rows = Subset(self.data, group)
        cdef Summaries design = self.design_for(rows)  # It also finds the faults in the gaps.
        if design is None:
            return series
        cdef Summary summary = summary_of(&design.records, 0, 1)
        # Under giant weights, sums of projected targets can lose digits of the light rows.
        cdef bint has_pins = has_giant_weights(&summary)
        if self.data.batch.bounds == NULL:
            self.whole = design
        elif has_pins:
            return series
        if has_pins or not may_share_gaps(&rows.batch, self.model, len(series)):
            return self.project(rows, design, series)
        # If the first series has gaps, a pass over all the rows would probably settle none.
        if not gap_keys(rows, series[:1], None, self.pool)[0]:
            series = self.project(rows, design, series)
        if may_share_gaps(&rows.batch, self.model, len(series)):
            return self.share_gaps(rows, series)
        return series

    cdef object share(self, order):
        """Of the fits in this order, returns those that need a design of their own."""
        cdef Py_ssize_t groups = self.data.batch.groups, count = self.data.batch.series
        if groups == 1:
            return self.share_group(0, order)
        series = order[order < count]
        return np.concatenate([self.share_group(g, series) + g * count for g in range(groups)])

    cdef Summaries with_room_for(self, left):
        """The summaries of all fits, with an empty design for each of these."""
        cdef Py_ssize_t shared = len(self.designs), count = shared + len(left)
        self.design_of[left] = np.arange(shared, count)
        out = new_summaries(self.model, self.stride, count, self.targets, self.design_of)
        for number, design in enumerate(self.designs):
            out.designs[number] = design
        return out


def deal_in_common(Data data not None, Model model not None, Py_ssize_t folds, bint turned, pool):
    """Each row's fold, if all series deal their rows alike and can share designs. Otherwise None.

    Rows that are not usable are in the first fold, where their faults can still be found.
    """
    cdef const Batch* batch = &data.batch
    cdef Py_ssize_t count = batch.rows.count, fold, i
    data.check(&model.terms, 1)
    require(0 < folds <= count, "a row for each fold")
    if batch.bounds or count > INDEXED_ROWS or not may_share_designs(batch, model):
        return None
    if not is_worth_a_design(model, <double>count / folds, batch.series):
        return None
    cdef Subset rows = Subset(data, 0)
    if len(np.unique(gap_keys(rows, np.arange(batch.series, dtype=np.int64), None, pool))) > 1:
        return None
    (<Column*>rows.batch.rows.columns)[batch.rows.variables] = gaps_as_nan(batch, 0)
    labels = np.zeros(count, np.int64)
    cdef int64_t* fold_of = <int64_t*>address(labels)
    cdef Deal deal = Deal(folds=folds, turned=turned, gaps=True, start=0, stop=count)
    cdef Workspace space = open_workspace()
    cdef int64_t dealt = 0
    cdef const Rows* parts
    with nogil:
        parts = deal_rows(&rows.batch.rows, &deal, &dealt, &space)
        if parts:
            for fold in range(folds):
                for i in range(parts[fold].count):
                    fold_of[parts[fold].index[i]] = fold
        close_workspace(&space)
    return labels if dealt >= folds else None
