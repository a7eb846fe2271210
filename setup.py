"""Builds the two optional extensions. The metadata is in pyproject.toml."""

import os
import shutil
import subprocess
from pathlib import Path

from pybind11.setup_helpers import ParallelCompile, Pybind11Extension, build_ext
from setuptools import Extension, setup
from setuptools.errors import CompileError

OPTIONAL = os.environ.get("CLUST_REQUIRE_NATIVE") != "1"
NVCC = os.environ.get("CUDACXX") or shutil.which("nvcc")
CUDA_NAME = "clust.kernels._cuda"


def files(pattern: str) -> list[str]:
    return sorted(path.as_posix() for path in Path().glob(pattern))


class BuildExtensions(build_ext):
    """Hands the CUDA extension to nvcc, which links its runtime statically."""

    def build_extension(self, extension: Extension) -> None:
        if extension.name != CUDA_NAME:
            super().build_extension(extension)
            return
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
        # None of these lets the compiler reorder sums or assume that values are finite.
        extra_compile_args=[
            "-O3",
            "-ffp-contract=fast",
            "-fno-math-errno",
            "-fno-trapping-math",
            "-fno-wrapv",
            "-fopenmp-simd",
            "-pthread",
            "-Wno-uninitialized",  # GCC 12 warns about its own AVX-512 headers.
            "-Wno-maybe-uninitialized",
        ],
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

with ParallelCompile():
    setup(ext_modules=extensions, cmdclass={"build_ext": BuildExtensions})
