"""Builds the two optional extensions. The metadata is in pyproject.toml."""

import os
from pathlib import Path

from pybind11.setup_helpers import ParallelCompile, Pybind11Extension, build_ext
from setuptools import setup

OPTIONAL = os.environ.get("CLUST_REQUIRE_NATIVE") != "1"


def files(pattern: str) -> list[str]:
    return sorted(path.as_posix() for path in Path().glob(pattern))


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
        ],
        extra_link_args=["-pthread"],
        optional=OPTIONAL,
    )
]

with ParallelCompile():
    setup(ext_modules=extensions, cmdclass={"build_ext": build_ext})
