from ridgecore._bindings.arrays cimport Data
from ridgecore._bindings.records cimport Model, Regulariser


cdef tuple fit_into(Data data, Model model, Regulariser regulariser, double alpha, pool)
