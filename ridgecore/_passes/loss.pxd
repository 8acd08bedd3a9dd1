from ridgecore._kernels.residuals cimport Limits, Rounding
from ridgecore._kernels.types cimport Column
from ridgecore._numerics.runner cimport Outcome
from ridgecore._passes.revisit cimport Fitted


# What a fit keeps of its last round. Python reads it as a row of `Scales`.
cdef struct Scale:
    double sigma
    double inside  # For Huber: the share of the rows that are within the limits.
    Rounding rounding


cdef struct Loss:
    Limits limits  # In units of sigma. Soft ones are Huber's.
    double* scattered  # If the rows have an index, room for a value at each position in it.
    Column* weight  # Room for that of the rows kept.
    Scale* scale


cdef Outcome fit_with_loss(Fitted* fit, Loss loss) noexcept nogil
