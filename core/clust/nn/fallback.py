"""Moves a training to the CPU when the GPU fails it."""

import contextlib
import dataclasses
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import torch

from clust.api.context import Context
from clust.kernels.device import first_line, is_gpu_failure

Method = TypeVar("Method", bound=Callable[..., Any])


def cpu_if_gpu_fails(method: Method) -> Method:
    """For a component's ``method(self, data, context)``: after a GPU's error, run it on the CPU."""

    @wraps(method)
    def guarded(self: Any, data: Any, context: Context) -> Any:
        try:
            return method(self, data, context)
        except RuntimeError as error:
            if context.device == "cpu" or not is_gpu_failure(error):
                raise
            context.warn(f"The GPU failed ({first_line(error)}), so its work went to the CPU.")
        # Only here has the traceback let go of the tensors.
        if torch.cuda.is_initialized():
            with contextlib.suppress(RuntimeError):
                torch.cuda.empty_cache()
        return method(self, data, dataclasses.replace(context, device="cpu"))

    return cast(Method, guarded)
