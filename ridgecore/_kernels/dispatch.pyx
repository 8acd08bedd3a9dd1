"""Pick the widest instruction set that this CPU has, before importing any of its code."""

from importlib import import_module
from importlib.util import find_spec

from ridgecore._kernels.simd cimport cpu_has_avx2, cpu_has_avx512


cdef const Kernels* table
cdef const PackKernels* pack_table
cdef str chosen


cdef const Kernels* kernels() noexcept nogil:
    return table


cdef const PackKernels* pack_kernels() noexcept nogil:
    return pack_table


def available():
    """The instruction sets that were built and that this CPU can run, widest first."""
    names = ["avx512"] * bool(cpu_has_avx512()) + ["avx2"] * bool(cpu_has_avx2()) + ["baseline"]
    return [name for name in names if find_spec(f"ridgecore._kernels.{name}")]


def current():
    return chosen


def window_address():
    """Of the `WindowKernels`, which a rolling fit looks up once."""
    return import_module(f"ridgecore._kernels.{chosen}").window_address


def residual_address():
    """Likewise of the `ResidualKernels`."""
    return import_module(f"ridgecore._kernels.{chosen}").residual_address


def select(str name):
    """Switch the whole process to another instruction set; for tests and benchmarks."""
    global table, pack_table, chosen
    if name not in available():
        raise ValueError(f"This CPU and this build offer {available()}, not {name!r}.")
    module = import_module(f"ridgecore._kernels.{name}")
    table = <const Kernels*><size_t>module.address
    pack_table = <const PackKernels*><size_t>module.pack_address
    chosen = name


select(available()[0])
