"""Compile every .pyx file in the package; all other metadata is in pyproject.toml."""

import os
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

MSVC = sysconfig.get_platform().startswith("win")
X86 = sysconfig.get_platform().endswith(("x86_64", "amd64"))
FREE_THREADED = bool(sysconfig.get_config_var("Py_GIL_DISABLED"))  # It has no limited API.

# The kernels need -O3, not the -O2 that many toolchains preset, so only a debug level is obeyed.
LEVEL = [] if {"-O0", "-Og"} & set(os.environ.get("CFLAGS", "").split()) else ["-O3"]
# Contracting a*b + c behind our back would break the double-double arithmetic.
FLAGS = [] if MSVC else [*LEVEL, "-g1", "-ffp-contract=off", "-fno-math-errno", "-fno-wrapv"]
GENERATED = Path("build", "include")
DIRECTIVES = {
    "language_level": 3,
    "cdivision": True,
    "auto_pickle": False,
    "freethreading_compatible": True,
}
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
        define_macros=[] if FREE_THREADED else [("Py_LIMITED_API", "0x030B0000")],
        extra_compile_args=FLAGS + INSTRUCTION_SETS.get(source.stem, []),
        py_limited_api=not FREE_THREADED,
    )


def write_lapack_int(folder: Path) -> None:
    """SciPy's LAPACK may be built for 64-bit integers. Only a change leads to a new compilation."""
    import scipy

    blas = scipy.show_config(mode="dicts")["Build Dependencies"]["blas"]
    integer = "int64_t" if blas.get("cython blas ilp64") else "int"
    text = f"from libc.stdint cimport int64_t\nctypedef {integer} lapack_int\n"
    path = folder / "lapack_int.pxi"
    if not path.exists() or path.read_text() != text:
        folder.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


class Build(build_ext):
    """Run Cython only when compiling, so that metadata and the sdist do not wait for it."""

    def run(self) -> None:
        write_lapack_int(GENERATED)
        translated = cythonize(
            self.extensions,
            build_dir="build",
            include_path=[".", str(GENERATED)],
            nthreads=os.cpu_count(),
            compiler_directives=DIRECTIVES,
        )
        sources = {each.name: each.sources for each in translated}
        for each in self.extensions:
            each.sources = sources[each.name]
        super().run()


if __name__ == "__main__":  # Cython's worker processes may import this file.
    setup(
        ext_modules=[
            extension(source)
            for source in sorted(Path("ridgecore").rglob("*.pyx"))
            if source.stem not in INSTRUCTION_SETS or (X86 and not MSVC)
        ],
        cmdclass={"build_ext": Build},
        options={
            "build_ext": {"parallel": os.cpu_count()},
            "bdist_wheel": {} if FREE_THREADED else {"py_limited_api": "cp311"},
        },
    )
