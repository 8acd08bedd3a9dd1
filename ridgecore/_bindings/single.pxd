from ridgecore._bindings.arrays cimport Data
from ridgecore._bindings.records cimport Model, Regulariser
from ridgecore._kernels.types cimport Kind


cdef tuple fit_into(Data data, Model model, Regulariser regulariser, double alpha, pool)


cdef inline double row_cost(Model model) noexcept:
    """Roughly, in multiply-adds."""
    if model.terms.kind == Kind.POLYNOMIAL:
        return 4 * model.size + 8
    return model.size * (model.size / 2.0 + 8)
