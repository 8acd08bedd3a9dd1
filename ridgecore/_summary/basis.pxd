from libc.string cimport memcpy

from ridgecore._kernels.types cimport Basis, Matrix, Terms
from ridgecore._numerics.double_double cimport DoubleDouble
from ridgecore._numerics.workspace cimport Workspace


# An upper triangular matrix by sparse columns: column k holds entries start[k] to start[k + 1].
cdef struct Change:
    const Basis* source
    const Basis* target
    Py_ssize_t size
    Py_ssize_t* start
    int* row
    DoubleDouble* value


# Values of x that may become nodes. A strength is the root of the weight that one stands for.
cdef struct Candidates:
    double* x
    double* strength
    Py_ssize_t count


cdef Terms lay_out_terms(Py_ssize_t variables, Py_ssize_t degree, Workspace* space) noexcept nogil
cdef void use_chebyshev(Basis* basis, double low, double high) noexcept nogil
cdef void use_powers(Basis* basis, Py_ssize_t variable, double centre, double reach) noexcept nogil
cdef double weighted_median(Candidates candidates, const double* strength) noexcept nogil
cdef Py_ssize_t use_newton(Basis* basis, Candidates candidates, Workspace* space) noexcept nogil
cdef void evaluate_terms(const Basis* basis, const double* x, Matrix out) noexcept nogil
cdef void evaluate_products(
    const Basis* basis, const double* points, Matrix out, Workspace* space
) noexcept nogil
cdef Change change_of_basis(
    const Basis* source, const Basis* target, Workspace* space
) noexcept nogil
cdef void apply_change(
    const Change* change, const DoubleDouble* values, DoubleDouble* out
) noexcept nogil
cdef void apply_transposed(
    const Change* change, const DoubleDouble* values, DoubleDouble* out
) noexcept nogil


cdef inline Py_ssize_t triangle_start(Py_ssize_t k) noexcept nogil:
    """Of column k in a triangle that is packed by columns."""
    return k * (k + 1) // 2


cdef inline int raised(const Terms* terms, int term, int variable) noexcept nogil:
    """A term times a variable that comes no earlier than its last."""
    return terms.first_child[term] + variable - terms.variable[term]


cdef inline int stem_of(const Terms* terms, int term) noexcept nogil:
    """A term without its last variable."""
    for _ in range(terms.power[term]):
        term = terms.parent[term]
    return term


cdef inline int degree_of(const Terms* terms, int term) noexcept nogil:
    return 1 + degree_of(terms, terms.parent[term]) if term else 0


cdef inline int power_in(const Terms* terms, int term, int variable) noexcept nogil:
    while term and terms.variable[term] != variable:
        term = terms.parent[term]
    return terms.power[term]


cdef inline Py_ssize_t last_node(const Basis* basis, Py_ssize_t variable) noexcept nogil:
    """No term uses it. For several variables it is the centre, and its scale is of the radius."""
    return variable * (basis.terms.degree + 1) + basis.terms.degree


cdef inline double reach_of_term(const Basis* basis, Py_ssize_t term) noexcept nogil:
    """Of several variables: about its largest value. That is 1 unless columns were kept as is."""
    cdef Py_ssize_t at = basis.terms.variable[term] * (basis.terms.degree + 1)
    return basis.scale[at] / basis.scale[at + basis.terms.degree] if term else 1


cdef inline void copy_basis(const Basis* source, Basis* target) noexcept nogil:
    """Both have the same terms, and may have the same memory."""
    cdef Py_ssize_t variables = source.terms.variables, count = source.terms.degree + 1
    target.chebyshev = source.chebyshev
    if target.node != source.node:
        memcpy(target.origin, source.origin, 8 * variables)
        memcpy(target.epsilon, source.epsilon, 8 * variables)
        memcpy(target.node, source.node, 8 * variables * count)
        memcpy(target.scale, source.scale, 8 * variables * count)


cdef inline void add_candidate(Candidates* candidates, double x, double strength) noexcept nogil:
    candidates.x[candidates.count], candidates.strength[candidates.count] = x, strength
    candidates.count += 1
