"""Builds the two optional extensions. The metadata is in pyproject.toml."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from pybind11.setup_helpers import ParallelCompile, Pybind11Extension, build_ext, has_flag
from setuptools import Extension, setup
from setuptools.errors import CompileError

OPTIONAL = os.environ.get("CLUST_REQUIRE_NATIVE") != "1"
NVCC = os.environ.get("CUDACXX") or shutil.which("nvcc")
CUDA_NAME = "clust.kernels._cuda"
# The kernels use GCC's vector types, which Microsoft's compiler lacks.
MINGW = sys.platform == "win32" and shutil.which("gcc") and shutil.which("g++")

# None of these lets the compiler reorder sums or assume that values are finite.
FLAGS = [
    *("-std=c++17", "-O3", "-pthread", "-fopenmp-simd", "-ffp-contract=fast"),
    *("-fno-math-errno", "-fno-trapping-math", "-fno-wrapv"),
    # GCC 12 warns about its own AVX-512 headers.
    *("-Wno-uninitialized", "-Wno-maybe-uninitialized"),
]
# On Windows, GCC aligns the stack for 16 bytes and spills wider vectors there (its bug 54412).
UNALIGNED = "-Wa,-muse-unaligned-vector-move"
# Python's own headers define MS_WIN64 only for Microsoft's compiler, and it does not look for
# MinGW's libraries on the PATH.
MINGW_FLAGS, MINGW_LINK = ["-DMS_WIN64"], ["-static"]


def files(pattern: str) -> list[str]:
    return sorted(path.as_posix() for path in Path().glob(pattern))


class BuildExtensions(build_ext):
    """Picks MinGW on Windows, and hands the CUDA extension to nvcc, which links statically."""

    def finalize_options(self) -> None:
        super().finalize_options()
        if MINGW:
            self.compiler = "mingw32"

    def build_extension(self, extension: Extension) -> None:
        if extension.name == CUDA_NAME:
            self.build_with_nvcc(extension)
            return
        if MINGW:
            unaligned = [UNALIGNED] if has_flag(self.compiler, UNALIGNED) else []  # Not for Clang.
            extension.extra_compile_args = [*FLAGS, *MINGW_FLAGS, *unaligned]
            extension.extra_link_args += MINGW_LINK
        super().build_extension(extension)

    def build_with_nvcc(self, extension: Extension) -> None:
        output = Path(self.get_ext_fullpath(extension.name))
        output.parent.mkdir(parents=True, exist_ok=True)
        command = [
            NVCC,
            *("-shared", "-std=c++17", "-O1", "-Xcompiler=-fPIC,-fvisibility=hidden"),
            *(f"-gencode=arch=compute_{sm},code=sm_{sm}" for sm in (75, 80, 90)),
            "-gencode=arch=compute_90,code=compute_90",
            *(f"-I{folder}" for folder in (*extension.include_dirs, *self.include_dirs)),
            *extension.sources,
            *("-o", output),
        ]
        try:
            subprocess.run(command, check=True)
        except (OSError, subprocess.CalledProcessError) as error:
            raise CompileError(f"nvcc failed: {error}") from error


extensions = [
    Pybind11Extension(
        "clust.kernels._cpu",
        files("csrc/cpu/*.cpp"),
        depends=files("csrc/cpu/*.h"),
        cxx_std=17,
        extra_compile_args=[*FLAGS],
        extra_link_args=["-pthread"],
        optional=OPTIONAL,
    )
]

if NVCC:
    extensions.append(
        Pybind11Extension(
            CUDA_NAME,
            ["csrc/cuda/module.cpp", "csrc/cuda/launch.cu"],
            include_dirs=["core/clust/kernels/cuda"],
            depends=[*files("csrc/cuda/*.h"), *files("core/clust/kernels/cuda/*.cuh")],
            cxx_std=17,
            optional=OPTIONAL,
        )
    )

if __name__ == "__main__":  # .ci/platforms imports the flags.
    with ParallelCompile():
        setup(ext_modules=extensions, cmdclass={"build_ext": BuildExtensions})
