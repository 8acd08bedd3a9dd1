from ridgecore._numerics.runner cimport Outcome
from ridgecore._passes.revisit cimport Fitted
from ridgecore._passes.rounds cimport Loss


cdef Outcome fit_with_loss(Fitted* fit, Loss loss) noexcept nogil
