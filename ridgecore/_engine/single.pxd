from ridgecore._engine.arrays cimport Data
from ridgecore._engine.model cimport Model, Rule
from ridgecore._linalg.verdict cimport Verdict


cdef tuple fit_into(Data data, Model model, Rule rule, double alpha, pool, Verdict* verdict)


cdef inline double row_cost(Model model) noexcept:
    """Roughly, in multiply-adds."""
    return 4 * model.size + 8 if model.variables == 1 else model.size * (model.size / 2.0 + 8)
