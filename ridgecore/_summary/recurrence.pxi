# The recurrence of a basis, on coefficients, for whichever `Real` the including file defines.
# That file also has `Basis`, `Terms`, `Change`, `raised`, `stem_of` and `triangle_start`.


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


cdef inline bint share_second_node(
    const Basis* source, const Basis* target, Py_ssize_t variable
) noexcept nogil:
    if source == NULL or target == NULL or source.chebyshev or target.chebyshev:
        return False
    cdef Py_ssize_t second = variable * (source.terms.degree + 1) + 1
    cdef bint has_same_origin = source.origin[variable] == target.origin[variable]
    return has_same_origin and source.node[second] == target.node[second]


cdef inline void raise_power(
    const Basis* source, const Basis* target, Py_ssize_t variable, Py_ssize_t e, const Real* older,
    const Real* old, Real* new,
) noexcept nogil:
    """From the shares of the target's polynomials in the source's e - 1 and e, those in e + 1.

    NULL stands for the user's own powers. Each source term is (x - a) times the one before, and
    (x - a) P[f] = (node[f] - a) P[f] + (P[f + 1] + P[f - 1] if Chebyshev) / scale[f].
    """
    cdef Py_ssize_t first = variable * ((source.terms if source else target.terms).degree + 1), f
    cdef Real gap, higher
    new[0] = real(0)
    for f in range(e + 1):
        gap = node_gap(source, target, variable, first + e, first + f)
        higher = div(old[f], real(target.scale[first + f])) if target else old[f]
        new[f] = add(new[f], mul(gap, old[f]))
        new[f + 1] = higher
        if f and target != NULL and target.chebyshev:
            new[f - 1] = add(new[f - 1], higher)
    if e > 1 and share_second_node(source, target, variable):
        # The polynomial vanishes there, which gives this share without cancelling a far node.
        new[1] = mul(node_gap(source, target, variable, first + e, first), old[1])
    if source == NULL:
        return
    for f in range(e + 2):
        new[f] = mul(new[f], real(source.scale[first + e]))
        if source.chebyshev and f < e:
            new[f] = sub(new[f], older[f])


cdef inline void expand_polynomials(const Basis* source, Real* out) noexcept nogil:
    """out[triangle_start(e) + f] is the share of the power f in the source's term e."""
    cdef Py_ssize_t e
    cdef Real* old
    out[0] = real(1)
    for e in range(source.terms.degree):
        old = out + triangle_start(e)
        raise_power(source, NULL, 0, e, old - e, old, old + e + 1)


cdef inline void expand_change(const Change* change, Real* out) noexcept nogil:
    """The entries of a change of basis. A term is its stem times a power of its last variable."""
    cdef const Terms* terms = change.source.terms if change.source else change.target.terms
    cdef const Py_ssize_t* start = change.start
    cdef Py_ssize_t k, parent, stem, power, entry, f
    cdef Real* new
    out[0] = real(1)
    for k in range(1, change.size):
        parent, stem, new = terms.parent[k], stem_of(terms, k), out + start[k]
        if stem == 0:
            raise_power(
                change.source, change.target, terms.variable[k], terms.power[k] - 1,
                out + start[terms.parent[parent]], out + start[parent], new,
            )
            continue
        power = 0
        for _ in range(terms.power[k]):
            power = raised(terms, power, terms.variable[k])
        for entry in range(start[stem], start[stem + 1]):
            for f in range(start[power], start[power + 1]):
                new[0] = mul(out[entry], out[f])
                new += 1


cdef inline void fill_values(const Change* change, Real* out) noexcept nogil:
    """The entries of a change of basis, with all the digits of a `Real`."""
    cdef Py_ssize_t entry
    if OUTDOES_DD:
        expand_change(change, out)
        return
    for entry in range(change.start[change.size]):
        out[entry] = from_dd(change.value[entry])
