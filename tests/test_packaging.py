"""What an installation holds, and what importing it costs."""

import subprocess
import sys
from importlib.resources import files

import pytest

SCRIPT = """
import sys
import numpy, scipy.linalg
before = set(sys.modules)
import ridgecore
ridgecore.fit_polynomial([0, 1, 2], [1, 2, 4], 1).predict([3])
print(*{name.partition(".")[0] for name in set(sys.modules) - before})
"""


def test_importing_and_fitting_load_no_extra():
    loaded = subprocess.check_output([sys.executable, "-c", SCRIPT], text=True).split()
    others = {name for name in loaded if not name.startswith("_")} - sys.stdlib_module_names
    assert others - {"cython_runtime", "numpy", "scipy"} == {"ridgecore"}


@pytest.mark.parametrize(
    "name", ["py.typed", "capi.pxd", "_solvers/status.pxd", "_bindings/records.pyi"]
)
def test_files_for_other_packages_are_installed(name):
    assert files("ridgecore").joinpath(name).is_file()


def test_kernels_that_were_not_built_are_passed_over():
    script = """
import sys
sys.modules["ridgecore._kernels.avx2"] = sys.modules["ridgecore._kernels.avx512"] = None
import ridgecore
print(ridgecore._kernels.dispatch.current(), ridgecore.fit_polynomial([0, 2], [1, 5], 1).coef)
"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed == "baseline [1. 2.]\n"
