"""Asks every worker whether it can do the job, before the job starts."""

from collections.abc import Sequence
from importlib import metadata

import numpy as np
from distributed import Client

from clust.api.context import Context
from clust.api.hooks import Kind
from clust.api.items import Files
from clust.api.registry import DISTRIBUTION, installed, unnumbered
from clust.errors import InputError
from clust.kernels.device import resolve_device

_WAIT_SECONDS = 10
_TESTED_FILES = 3


def ready_workers(client: Client, components: Sequence[str], context: Context) -> int:
    """How many there are. Raises `InputError` if there is none, or one cannot take part."""
    try:
        client.wait_for_workers(1, timeout=_WAIT_SECONDS)
    except TimeoutError:
        raise InputError(
            f"The scheduler at {client.scheduler.address} has no workers. Start some with: "
            f"dask worker {client.scheduler.address}"
        ) from None
    names = set(map(unnumbered, components))
    needed = [
        (entry.kind, entry.descriptor.name, entry.plugin)
        for entry in installed()
        if entry.descriptor.name in names
    ]
    files = None
    if isinstance(context.all_items, Files):
        files = context.all_items.take(np.arange(len(context.all_items))[:_TESTED_FILES])
    asked = metadata.version(DISTRIBUTION), needed, context.device, files, _digests(files)
    answers = client.run(_lack, *asked, on_error="return")
    for worker, lack in answers.items():
        if isinstance(lack, Exception):
            lack = f"cannot run clust ({type(lack).__name__}: {lack}). Install {DISTRIBUTION} there"
        if lack:
            raise InputError(f"The worker {worker} {lack}.")
    return max(1, len(answers))


def _lack(
    version: str,
    needed: list[tuple[Kind, str, str]],
    device: str,
    files: Files | None,
    digests: list[bytes | None],
) -> str | None:
    """On a worker: what keeps it from the job."""
    if (own := metadata.version(DISTRIBUTION)) != version:
        return f"has {DISTRIBUTION} {own}, and this machine {version}. Install the same on both"
    for kind, name, plugin in needed:
        if not installed().find(kind, name):
            return f"lacks the {kind} {name!r}. Install the plugin {plugin} there, and restart it"
    if device == "cuda" and resolve_device("auto") != "cuda":
        return "has no GPU, and all must use the same device. Give it one, or use --device cpu"
    if files and _digests(files) != digests:
        return f"cannot see the files in {files.root}. Every worker needs them under that path"
    return None


def _digests(files: Files | None) -> list[bytes | None]:
    found = files.take(np.arange(len(files))).digests() if files else []
    return [digest if isinstance(digest, bytes) else None for digest in found]
