# When the lasso takes a column as dependent on the active ones.


cdef inline Real dependence_tolerance() noexcept nogil:
    """A column is dependent if the others leave no more than this share of its length."""
    if GRADED:
        # 2**-3840. Each row keeps its own digits, so a remainder of any size may be real.
        return from_dd(DoubleDouble(high=1, low=0, scale=-15))
    if OUTDOES_DD:
        return real(1e-270)
    return real(1e-14)


cdef inline Real noise_in(Real size) noexcept nogil:
    """How much of something this large may be rounding."""
    return mul(size, dependence_tolerance())
