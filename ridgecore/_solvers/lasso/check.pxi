# An a-posteriori check of the lasso in double-double.
#
# With the active columns F and their signs θ, the exact solution meets the KKT conditions
#     r + Fc = d,    Fᵀr - ridge²c = λθ,    sign(c) = θ,    |fᵀr| ≤ λ for each idle column f.
# The computed r and c miss the two equations by defects that we can bound. The system is
# symmetric, so if (p, q) solves it for the right side (a, b), then to first order
#     error of (aᵀr + bᵀc) ≤ |p|ᵀ row_defect + |q|ᵀ term_defect.
# Bounds are entry by entry. Far from 0 the rows of F differ by many orders of magnitude, and a
# bound in norm would reject answers that are right.

from ridgecore._numerics.double_double cimport add_roughly
from ridgecore._summary.record cimport node_count

# The relative errors that pass.
cdef double RESIDUAL_TOLERANCE = 1e-15  # Of |d|: about the rounding of the summary itself.
cdef double COEFFICIENT_TOLERANCE = 1e-12  # Of each. Far under 1, so that first order is enough.
cdef double CEILING_TOLERANCE = 1e-13


cdef enum:
    # A descent that takes more steps than this for each term is taken to be circling on rounding.
    STEPS_PER_TERM = 20


cdef struct Check:
    Lasso* lasso
    Change magnitude  # M⁻¹ as it would be if nothing in it cancelled.
    Real* f_error  # A bound on the rounding in each entry of F.
    Real* row_defect
    Real* term_defect  # By place in the active set.
    Real* c_error  # By place in the active set.
    # The augmented system that `propagated_error` solves.
    Real* p
    Real* q
    Real* b


cdef Change magnitude_of_inverse(const Basis* basis, Workspace* space) noexcept nogil:
    """M⁻¹ for the same basis with its nodes and scales made positive."""
    cdef Py_ssize_t variables = basis.terms.variables, count = node_count(basis.terms), k
    cdef Basis* positive = <Basis*>take(space, 1, sizeof(Basis))
    cdef double* numbers = take_doubles(space, variables + 2 * count)
    if space.failed:
        return change_of_basis(NULL, basis, space)  # Never read.
    positive[0] = basis[0]
    positive.origin = numbers
    positive.node = numbers + variables
    positive.scale = positive.node + count
    memset(positive.origin, 0, 8 * variables)
    for k in range(count):
        positive.node[k] = fabs(basis.origin[k // (basis.terms.degree + 1)] + basis.node[k])
        positive.scale[k] = fabs(basis.scale[k])
    return change_of_basis(NULL, positive, space)


cdef void bound_column_error(const Check* check, Py_ssize_t k) noexcept nogil:
    """Column k of ROUNDING·|R||M⁻¹|."""
    cdef const Lasso* lasso = check.lasso
    cdef Py_ssize_t height = lasso.active.height, i, entry, term
    cdef Real* error = check.f_error + k * height
    cdef const double* source
    cdef Real share
    set_zero(error, height)
    for entry in range(check.magnitude.start[k], check.magnitude.start[k + 1]):
        term = check.magnitude.row[entry]
        share = mul(check.magnitude.value[entry], real(ROUNDING))
        source = column(lasso.problem.summary.factor, term) + lasso.skipped
        for i in range(min(height, term + 1 - lasso.skipped)):
            error[i] = add_size(error[i], share, real(source[i]))


cdef void* begin_check(void* state, Workspace* space) noexcept nogil:
    """Also makes the lasso give up sooner, since long numbers can take over."""
    cdef Lasso* lasso = <Lasso*>state
    cdef Py_ssize_t k
    cdef Check* check = <Check*>take(space, 1, sizeof(Check))
    if space.failed:
        return NULL
    check.lasso = lasso
    check.magnitude = magnitude_of_inverse(&lasso.problem.summary.basis, space)
    check.f_error = take_reals(space, lasso.active.height * lasso.size)
    check.row_defect = take_reals(space, lasso.active.height)
    check.term_defect = take_reals(space, lasso.active.capacity)
    check.c_error = take_reals(space, lasso.active.capacity)
    check.p = take_reals(space, lasso.active.stride)
    check.q = take_reals(space, lasso.active.capacity)
    check.b = take_reals(space, lasso.active.capacity)
    if space.failed:
        return NULL
    for k in range(lasso.size):
        bound_column_error(check, k)
    lasso.most_steps = STEPS_PER_TERM * lasso.size
    return check


cdef inline Real add_size(Real total, Real a, Real b) noexcept nogil:
    """total + |ab|, to the few digits that a bound needs."""
    return add_roughly(total, size_of(a), size_of(b))


cdef Real add_sizes(Real total, const Real* a, const Real* b, Py_ssize_t count) noexcept nogil:
    """total + |a|ᵀ|b|"""
    cdef Py_ssize_t i
    for i in range(count):
        total = add_size(total, a[i], b[i])
    return total


cdef inline bint is_within(Real error, Real limit) noexcept nogil:
    """Unlike `larger`, this reads every digit: a gradient can be within 1e-16 of its bound."""
    return sub(size_of(limit), error).high >= 0


cdef inline Real gradient_rounding(const Check* check, Py_ssize_t k) noexcept nogil:
    cdef Py_ssize_t height = check.lasso.active.height
    return add_sizes(real(0), check.f_error + k * height, check.lasso.residual, height)


cdef void bound_row_defects(const Check* check) noexcept nogil:
    """|d - r - Fc|, and what rounding may hide of it."""
    cdef const Lasso* lasso = check.lasso
    cdef Py_ssize_t height = lasso.active.height, i, j, k
    cdef Real defect, rounding
    for i in range(height):
        defect = sub(lasso.d[i], lasso.residual[i])
        rounding = add_size(real(0), lasso.d[i], real(ROUNDING))
        for j in range(lasso.active.count):
            k = lasso.active.term[j]
            defect = sub(defect, mul(f_of(lasso, k)[i], lasso.c[k]))
            rounding = add_size(rounding, check.f_error[i + k * height], lasso.c[k])
        check.row_defect[i] = add(size_of(defect), rounding)


cdef void bound_term_defects(const Check* check) noexcept nogil:
    """|λθ + ridge²c - Fᵀr|, and what rounding may hide of it."""
    cdef const Lasso* lasso = check.lasso
    cdef Py_ssize_t j, k
    cdef Real slope, defect
    for j in range(lasso.active.count):
        k = lasso.active.term[j]
        slope = add(signed_bound(lasso, k), mul(mul(lasso.ridge[k], lasso.ridge[k]), lasso.c[k]))
        defect = sub(slope, inner_product(f_of(lasso, k), lasso.residual, lasso.active.height))
        check.term_defect[j] = add(size_of(defect), gradient_rounding(check, k))


cdef Real propagated_error(const Check* check) noexcept nogil:
    """The error of aᵀr + bᵀc, where `check.p` holds a on entry."""
    cdef const ActiveSet* active = &check.lasso.active
    solve_augmented(active, check.p, check.b, check.q)
    cdef Real error = add_sizes(real(0), check.p, check.row_defect, active.height)
    return add_sizes(error, check.q, check.term_defect, active.count)


cdef inline void clear_right_side(const Check* check) noexcept nogil:
    set_zero(check.p, check.lasso.active.rows)
    set_zero(check.b, check.lasso.active.count)


cdef bint coefficients_are_accurate(const Check* check) noexcept nogil:
    """Then their signs are right too. Fills `c_error`."""
    cdef const Lasso* lasso = check.lasso
    cdef Py_ssize_t j
    cdef Real limit
    for j in range(lasso.active.count):
        clear_right_side(check)
        check.b[j] = real(1)
        check.c_error[j] = propagated_error(check)
        limit = mul(lasso.c[lasso.active.term[j]], real(COEFFICIENT_TOLERANCE))
        if not is_within(check.c_error[j], limit):
            return False
    return True


cdef bint residual_is_accurate(const Check* check) noexcept nogil:
    """Its error is (I - QQᵀ) row_defect + QT⁻ᵀ term_defect, and so is that of the fitted values."""
    cdef const ActiveSet* active = &check.lasso.active
    cdef Real limit = mul(length(check.lasso.d, active.height), real(RESIDUAL_TOLERANCE))
    cdef Real negligible = div(limit, real(2 * active.rows + 1))
    cdef Real error = real(0), share
    cdef Py_ssize_t i, j
    for j in range(active.count):
        clear_right_side(check)
        check.b[j] = real(1)
        forward_substitute(active, check.b)
        error = add_size(error, length(check.b, active.count), check.term_defect[j])
    if active.count == active.rows:  # QQᵀ = I
        return is_within(error, limit)
    for i in range(active.height):
        share = real(1)  # No projection leaves more.
        if larger(check.row_defect[i], negligible):
            clear_right_side(check)
            check.p[i] = real(1)
            share = gram_schmidt(active, check.p, check.b)
        error = add_size(error, share, check.row_defect[i])
    return is_within(error, limit)


cdef bint stays_within_bound(const Check* check, Py_ssize_t k) noexcept nogil:
    """Whether the exact gradient of a term that is not active is at most its λ."""
    cdef const Lasso* lasso = check.lasso
    cdef Py_ssize_t height = lasso.active.height
    cdef Real gradient = inner_product(f_of(lasso, k), lasso.residual, height)
    gradient = real(0) if is_barred(lasso, k, gradient) else size_of(gradient)
    clear_right_side(check)
    copy_reals(f_of(lasso, k), check.p, height)
    cdef Real error = add(gradient_rounding(check, k), propagated_error(check))
    return is_within(add(gradient, error), lasso.bound[k])


cdef bint unseen_terms_are_accurate(const Check* check) noexcept nogil:
    """Working terms past the rank vanish on the data, so only M⁻¹c gives their coefficients."""
    cdef const Lasso* lasso = check.lasso
    cdef Py_ssize_t i, j, k, entry
    cdef Real z, error
    for i in range(lasso.problem.summary.head.rank, lasso.size):
        z = error = real(0)
        for j in range(lasso.active.count):
            k = lasso.active.term[j]
            if k >= i:
                entry = triangle_start(k) + i
                z = add(z, mul(lasso.inverse.value[entry], lasso.c[k]))
                error = add_size(error, check.magnitude.value[entry], check.c_error[j])
        if not is_within(error, mul(z, real(COEFFICIENT_TOLERANCE))):
            return False
    return True


cdef bint solution_is_accurate(void* state) noexcept nogil:
    cdef const Check* check = <Check*>state
    cdef const Lasso* lasso = check.lasso
    cdef const Summary* summary = lasso.problem.summary
    cdef Py_ssize_t k
    if lasso.has_ties:  # The bounds are for a solution that is unique.
        return False
    if summary.head.rank != summary.factor.rows:  # The fitted values cannot correct z.
        return False
    bound_row_defects(check)
    bound_term_defects(check)
    if not (coefficients_are_accurate(check) and residual_is_accurate(check)):
        return False
    for k in range(lasso.size):
        if lasso.role[k] == Role.EXCLUDED or is_active(&lasso.active, k):
            continue
        if not stays_within_bound(check, k):
            return False
    return unseen_terms_are_accurate(check)


cdef bint ceiling_is_accurate(void* state) noexcept nogil:
    """It is if the unpenalised terms alone are the solution at an alpha just above it."""
    cdef Lasso* lasso = (<Check*>state).lasso
    cdef Real alpha = mul(find_ceiling(lasso), real(1 + CEILING_TOLERANCE))
    cdef Py_ssize_t k
    for k in range(lasso.size):
        lasso.bound[k] = mul(lasso.unit_bound[k], alpha)
    return solution_is_accurate(state)
