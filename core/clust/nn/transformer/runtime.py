"""Decides where a network runs, and in which numbers."""

from typing import Literal, NamedTuple

from clust.api.context import Context
from clust.kernels import Backend, integer_level, integer_obstacle

Precision = Literal["fast", "float32"]


class Runtime(NamedTuple):
    """Other values give other vectors, so `str` of it belongs in a cache key."""

    library: Literal["kernels", "torch"]
    device: str
    arithmetic: str

    @property
    def backend(self) -> Backend:
        return "reference" if self.arithmetic == "float32" else "cpu"

    def __str__(self) -> str:
        return " ".join(self)


def choose_runtime(context: Context, precision: Precision) -> Runtime:
    """That of a transformer. The user is told if `fast` has to do without the int8 kernels."""
    if context.device == "cuda":
        return Runtime("torch", "cuda", "float16" if precision == "fast" else "float32")
    if precision == "fast":
        if level := integer_level():
            return Runtime("kernels", "cpu", f"int8 {level}")
        context.note(
            "The encoder runs on its reference kernels, which are several times slower than "
            f"those in int8: {integer_obstacle()}."
        )
    return Runtime("kernels", "cpu", "float32")
