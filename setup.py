"""Compile every .pyx file in the package; all other metadata is in pyproject.toml."""

import os
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

MSVC = sysconfig.get_platform().startswith("win")
X86 = sysconfig.get_platform().endswith(("x86_64", "amd64"))

# Contracting a*b + c behind our back would break the double-double arithmetic.
FLAGS = [] if MSVC else ["-O3", "-g1", "-ffp-contract=off", "-fno-math-errno", "-fno-wrapv"]
INSTRUCTION_SETS = {
    "avx2": ["-mavx2", "-mfma"],
    "avx512": ["-mavx2", "-mfma", "-mavx512f", "-mavx512dq"],
}


def extension(source: Path) -> Extension:
    return Extension(
        ".".join(source.with_suffix("").parts),
        [source.as_posix()],
        include_dirs=["ridgecore/_kernels"],
        depends=["ridgecore/_kernels/simd.h"],
        define_macros=[("Py_LIMITED_API", "0x030B0000")],
        extra_compile_args=FLAGS + INSTRUCTION_SETS.get(source.stem, []),
        py_limited_api=True,
    )


sources = [
    source
    for source in sorted(Path("ridgecore").rglob("*.pyx"))
    if source.stem not in INSTRUCTION_SETS or (X86 and not MSVC)
]
setup(
    ext_modules=cythonize(
        [extension(source) for source in sources],
        build_dir="build",
        compiler_directives={
            "language_level": 3,
            "cdivision": True,
            "auto_pickle": False,
        },
    ),
    options={
        "build_ext": {"parallel": os.cpu_count()},
        "bdist_wheel": {"py_limited_api": "cp311"},
    },
)
