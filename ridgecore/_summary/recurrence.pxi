# The recurrence of a basis, on coefficients, for whichever `Real` the including file defines.
# That file also has `Basis`, `Change` and `triangle_start`.


cdef inline Real node_gap(
    const Basis* source, const Basis* target, Py_ssize_t variable, Py_ssize_t e, Py_ssize_t f
) noexcept nogil:
    """The target's node f less the source's node e. Both are indices into the bases' arrays."""
    cdef double source_origin = source.origin[variable] if source else 0
    cdef double target_origin = target.origin[variable] if target else 0
    cdef double source_node = source.node[e] if source else 0
    cdef double target_node = target.node[f] if target else 0
    cdef Real gap = sub(real(target_node), real(source_node))
    if source_origin == target_origin:
        return gap
    return add(gap, sub(real(target_origin), real(source_origin)))


cdef inline void expand_terms(
    const Basis* source, const Basis* target, Py_ssize_t variable, Py_ssize_t count, Real* out
) noexcept nogil:
    """out[triangle_start(e) + f] is the share of the target's polynomial f in the source's e.

    NULL stands for the user's own powers. Each source term is (x - a) times the one before, and
    (x - a) P[f] = (node[f] - a) P[f] + (P[f + 1] + P[f - 1] if Chebyshev) / scale[f].
    """
    cdef Py_ssize_t first = variable * count, e, f
    cdef Real* old
    cdef Real* new
    cdef Real gap, higher
    out[0] = real(1)
    for e in range(count - 1):
        old = out + triangle_start(e)
        new = out + triangle_start(e + 1)
        new[0] = real(0)
        for f in range(e + 1):
            gap = node_gap(source, target, variable, first + e, first + f)
            higher = div(old[f], real(target.scale[first + f])) if target else old[f]
            new[f] = add(new[f], mul(gap, old[f]))
            new[f + 1] = higher
            if f and target != NULL and target.chebyshev:
                new[f - 1] = add(new[f - 1], higher)
        if source == NULL:
            continue
        for f in range(e + 2):
            new[f] = mul(new[f], real(source.scale[first + e]))
            if source.chebyshev and f < e:
                new[f] = sub(new[f], out[triangle_start(e - 1) + f])


cdef inline void fill_values(const Change* change, Real* out) noexcept nogil:
    """The entries of a change of basis, with all the digits of a `Real`."""
    cdef Py_ssize_t entry
    if OUTDOES_DD:  # Only polynomials are solved in such numbers.
        expand_terms(change.source, change.target, 0, change.size, out)
        return
    for entry in range(change.start[change.size]):
        out[entry] = from_dd(change.value[entry])
