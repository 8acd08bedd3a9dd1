"""The kernels, compiled for any CPU."""

include "kernels.pxi"
