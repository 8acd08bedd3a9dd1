"""The kernels, compiled for AVX2 with FMA."""

include "kernels.pxi"
