"""Moves work to the CPU when the GPU fails it."""

import contextlib
import dataclasses
import sys
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

from clust.kernels.device import first_line, is_gpu_failure

Work = TypeVar("Work", bound=Callable[..., Any])


def cpu_if_gpu_fails(work: Work) -> Work:
    """After a GPU's error, call it again for the CPU. Its last positional argument is a context."""

    @wraps(work)
    def guarded(*arguments: Any, **named: Any) -> Any:
        *data, context = arguments
        try:
            return work(*arguments, **named)
        except RuntimeError as error:
            if context.device == "cpu" or not is_gpu_failure(error):
                raise
            context.warn(f"The GPU failed ({first_line(error)}), so its work went to the CPU.")
        # Only here has the traceback let go of the tensors.
        if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
            with contextlib.suppress(RuntimeError):
                torch.cuda.empty_cache()
        return work(*data, dataclasses.replace(context, device="cpu"), **named)

    return cast(Work, guarded)
