from ridgecore._engine.arrays cimport Data
from ridgecore._engine.model cimport Model, Rule
from ridgecore._linalg.solve cimport Verdict


cdef tuple fit_into(Data data, Model model, Rule rule, double alpha, pool, Verdict* verdict)
