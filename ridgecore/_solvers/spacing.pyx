"""The places between the rows at which the guarded score looks at a polynomial.

The nodes of the Gauss rule cut the range of x into intervals, whose ends are called cuts. The core
is the run of intervals that holds all rows but strays, and the probes average over its length.
"""

from libc.math cimport INFINITY, fmin, sqrt

from ridgecore._numerics.dense cimport column
from ridgecore._numerics.workspace cimport take_matrix
from ridgecore._summary.basis cimport evaluate_terms
from ridgecore._summary.quadrature cimport Quadrature, gauss_rule, weight_near


cdef double STRAY_SHARE = 0.125  # Of the weight, at most, on each side: one row of nine or more.
# Strays lie beyond an interval of STRAY_RATIO + STRAY_ROWS / rows times the core's length, which
# the tail of a lognormal x seldom has. Less will do for a 0, the usual stand-in for a missing time.
cdef double STRAY_RATIO = 3
cdef double STRAY_ROWS = 100
cdef double STRAY_ZERO_RATIO = 2


# Of cuts: 0 is the least x, then come the nodes, and then the greatest x.
cdef struct Run:
    Py_ssize_t first
    Py_ssize_t last


cdef inline double cut_at(const Summary* summary, Quadrature rule, Py_ssize_t cut) noexcept nogil:
    if cut == 0:
        return summary.head.low
    return rule.node[cut - 1] if cut <= rule.count else summary.head.high


cdef inline double half_length(const Summary* summary, Quadrature rule, Run run) noexcept nogil:
    """Infinite past the ends."""
    if run.first < 0 or run.last > rule.count + 1:
        return INFINITY
    return 0.5 * cut_at(summary, rule, run.last) - 0.5 * cut_at(summary, rule, run.first)


cdef Run central_nodes(const Summary* summary, Quadrature rule) noexcept nogil:
    """All but those that are light enough to be strays."""
    cdef double most = STRAY_SHARE * summary.head.weight
    cdef double below = rule.weight[0], above = rule.weight[rule.count - 1]
    cdef Run run = Run(1, rule.count)
    while below < most and run.first < run.last:
        run.first += 1
        below += rule.weight[run.first - 1]
    while above < most and run.first < run.last:
        run.last -= 1
        above += rule.weight[run.last - 1]
    return run


cdef double stray_ratio(const Summary* summary, double end) noexcept nogil:
    if summary.basis.origin[0] + end == 0:
        return STRAY_ZERO_RATIO
    return STRAY_RATIO + STRAY_ROWS / summary.head.count


cdef Run find_core(const Summary* summary, Quadrature rule) noexcept nogil:
    """The central nodes take in the shorter interval beside them until that leads to strays."""
    cdef double left, right, ratio
    # One interval may have no length, between a heavy end and its node, but two give a scale.
    cdef Py_ssize_t fewest = 2 if rule.count > 2 else 1
    cdef Run core = central_nodes(summary, rule)
    while core.last - core.first <= rule.count:
        left = half_length(summary, rule, Run(core.first - 1, core.first))
        right = half_length(summary, rule, Run(core.last, core.last + 1))
        ratio = stray_ratio(summary, summary.head.low if left < right else summary.head.high)
        if core.last - core.first >= fewest:
            if min(left, right) > ratio * half_length(summary, rule, core):
                break
        if left < right or core.last > rule.count:
            core.first -= 1
        else:
            core.last += 1
    return core


cdef double new_row_weight(const Summary* summary, Quadrature rule) noexcept nogil:
    """The mean weight, unless a few giant ones make that meaningless.

    An end of x weighs at least as much as its row, and so do two neighbouring nodes as a row
    between them. What is lighter than the mean may stand for any number of rows, and the lighter
    it is, the more it is taken to.
    """
    cdef double mean = summary.head.weight / summary.head.count, lightest = mean
    cdef Py_ssize_t j
    lightest = fmin(lightest, weight_near(summary, summary.head.low))
    lightest = fmin(lightest, weight_near(summary, summary.head.high))
    for j in range(1, rule.count):
        lightest = fmin(lightest, rule.weight[j - 1] + rule.weight[j])
    return lightest * max(lightest / mean, 1 / summary.head.count)


cdef inline double along(Py_ssize_t probe) noexcept nogil:
    return (probe + 0.5) / PROBES


cdef void evaluate_interval(
    const Summary* summary, double low, double high, Matrix terms
) noexcept nogil:
    """At the probes, and then at both ends."""
    cdef double x[PROBES + 2]
    cdef Py_ssize_t j
    for j in range(PROBES):
        x[j] = (1 - along(j)) * low + along(j) * high
    x[PROBES] = low
    x[PROBES + 1] = high
    evaluate_terms(&summary.basis, x, terms)


cdef void write_interval(
    Matrix terms, double weight, Py_ssize_t first, ProbeTerms out
) noexcept nogil:
    cdef const double* low = column(terms, PROBES)
    cdef const double* high = column(terms, PROBES + 1)
    cdef double root = sqrt(weight / PROBES), chord
    cdef Py_ssize_t j, k
    for j in range(PROBES):
        for k in range(terms.rows):
            chord = (1 - along(j)) * low[k] + along(j) * high[k]
            column(out.values, first + j)[k] = root * column(terms, j)[k]
            column(out.bulges, first + j)[k] = root * (column(terms, j)[k] - chord)


cdef void fill_probe_terms(const Summary* summary, ProbeTerms out, Workspace* space) noexcept nogil:
    """`out` starts as zeros."""
    if summary.factor.rows < 2:
        return
    cdef Quadrature rule = gauss_rule(summary, space)
    cdef Matrix terms = take_matrix(space, out.values.rows, PROBES + 2)
    if space.failed:
        return
    cdef Run core = find_core(summary, rule)
    cdef double weight = new_row_weight(summary, rule)
    cdef double whole = half_length(summary, rule, core), length, low, high
    cdef Py_ssize_t cut
    for cut in range(core.first, core.last):
        length = half_length(summary, rule, Run(cut, cut + 1))
        if length > 0:
            low = cut_at(summary, rule, cut)
            high = cut_at(summary, rule, cut + 1)
            evaluate_interval(summary, low, high, terms)
            write_interval(terms, weight * (length / whole), cut * PROBES, out)
