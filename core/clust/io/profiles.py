"""Keeps a run's profile in step with its clusters."""

from __future__ import annotations

import dataclasses
import zlib
from typing import Any

from clust.api.items import Items
from clust.api.messages import Message
from clust.engine.views import main_view
from clust.errors import InputError
from clust.io.run import Run
from clust.io.source import find_input
from clust.partitions import members_of


def profiled(run: Run) -> Run:
    """With the profile of its clusters as they are now, unless that needs items that are gone."""
    if run.kind.profile is Items.profile or (run.profile and not run.profile["columns"]):
        return run
    if run.profile and run.profile["marks"] == _marks(run):
        return run
    try:
        items = find_input(run).items if run.items is None else run.items
    except (InputError, OSError):
        return run
    encoder = main_view(run.model.plan.encoder.component, run.model.encoded.values)[0]
    try:
        columns = items.profile(members_of(run.clusters.of_item), encoder)
    except Exception as error:  # A profile that fails must not cost the run.
        text = f"The clusters could not be profiled ({type(error).__name__}: {error})."
        run = dataclasses.replace(run, messages=[*run.messages, Message("warning", text)])
        columns = {}
    return dataclasses.replace(run, profile={"marks": _marks(run), "columns": columns})


def profile_columns(run: Run) -> dict[str, list[Any]]:
    """A value for each cluster; None for one that has changed since it was `profiled`."""
    if not (profile := run.profile):
        return {}
    known = {mark: at for at, mark in enumerate(profile["marks"])}
    places = [known.get(mark) for mark in _marks(run)]
    return {
        name: [None if at is None else values[at] for at in places]
        for name, values in profile["columns"].items()
    }


def _marks(run: Run) -> list[int]:
    """Equal for the same members."""
    return [zlib.crc32(own.astype("<i8").tobytes()) for own in members_of(run.clusters.of_item)]
