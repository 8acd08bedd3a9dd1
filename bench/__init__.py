"""Benchmarks of ridgecore beside its peers. Run ``python -m bench --help`` in the checkout."""

import os

# Some machines hold OpenBLAS to older kernels, which would flatter us. NumPy has yet to load it.
for _name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(_name, None)
