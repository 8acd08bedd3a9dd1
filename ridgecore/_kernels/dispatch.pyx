"""Pick the widest instruction set that this CPU has, before importing any of its code."""

from importlib import import_module

from ridgecore._kernels.simd cimport cpu_has_avx2, cpu_has_avx512


cdef const Kernels* table
cdef str chosen


cdef const Kernels* kernels() noexcept nogil:
    return table


def available():
    """The instruction sets that this CPU can run, widest first."""
    return ["avx512"] * bool(cpu_has_avx512()) + ["avx2"] * bool(cpu_has_avx2()) + ["baseline"]


def current():
    return chosen


def select(str name):
    """Switch the whole process to another instruction set; for tests and benchmarks."""
    global table, chosen
    if name not in available():
        raise ValueError(f"This CPU offers {available()}, not {name!r}.")
    table = <const Kernels*><size_t>import_module(f"ridgecore._kernels.{name}").address
    chosen = name


select(available()[0])
