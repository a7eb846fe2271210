"""Saves a run as JSON and safetensors, and loads it without running anything from the folder."""

from __future__ import annotations

import dataclasses
import json
import shutil
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from clust.algorithms.levels import Level
from clust.analysis.outliers import Crowding
from clust.analysis.verdict import Appraisal
from clust.api.components import Component, Stage
from clust.api.features import Features
from clust.api.hooks import Kind
from clust.api.messages import Message
from clust.api.options import path_options, plain_options
from clust.api.registry import Registry, installed, is_of_kind, unnumbered
from clust.corrections.batches import Batch, Origin
from clust.corrections.clusters import Guided
from clust.engine.config import Config
from clust.engine.model import Model
from clust.engine.plan import Plan, Step, make_plan
from clust.engine.sklearn_adapters import ADAPTERS, Adapter
from clust.errors import InputError
from clust.hierarchy import Hierarchy
from clust.inputs.dataset import RowNumbers
from clust.io.edit_log import read_log
from clust.io.migrations import migrated
from clust.io.new_files import finish_moving_in
from clust.io.run import ARRAYS, FILES, FORMAT, RECORD, STRUCTURE, Run
from clust.runtime.packing import pack, unpack
from clust.vectors.distinct import DistinctRows
from clust.vectors.space import Projection, Space

#: Stands where a plugin's name would, for a component that wraps an estimator.
_SKLEARN = "(scikit-learn)"
_PLAIN_MODEL = ("settings", "labels", "score", "cluster_of_label", "confidence", "outlier")
_PLAIN_RUN = (
    *("input_kind", "truth", "class_names", "scores", "trials", "device"),
    *("remembered", "name_words", "fingerprints", "duplicate_of", "near_copy_of"),
    *("timings", "backends", "versions", "profile"),
)


def save_model(run: Run, folder: Path) -> None:
    model = run.model
    structure = {
        "format": FORMAT,
        "plugins": _plugins(model.plan),
        "config": model.plan.config.as_data(),
        "input": run.input_path and str(run.input_path),
        "names": None if isinstance(run.names, RowNumbers) else list(run.names),
        "skipped": run.skipped,
        "level_names": list(run.level_names.values()),
        "messages": run.messages,
        "guided": run.guided,
        "batches": [vars(batch) | {"origin": vars(batch.origin)} for batch in run.batches],
        "encoder": _describe(model.plan.encoder),
        "refiners": [_describe(step) for step in model.refiners],
        "assigner": model.assigner and _describe(model.assigner),
        "rows": vars(model.rows),
        "encoded": model.encoded.values,
        "projection": vars(model.reference.projection),
        "refined": model.refined and [model.refined.values, model.refined.distance],
        "crowding": vars(model.crowding),
        "levels": [vars(level) for level in model.levels],
        "hierarchy": model.hierarchy and dataclasses.asdict(model.hierarchy),
        "appraisal": model.appraisal and vars(model.appraisal),
        **{name: getattr(model, name) for name in _PLAIN_MODEL},
        **{name: getattr(run, name) for name in _PLAIN_RUN},
    }
    text, arrays = pack(structure)
    (folder / STRUCTURE).write_text(text, encoding="ascii")
    try:
        save_file(arrays, folder / ARRAYS, {"checksum": _checksum(json.loads(text), arrays)})
    except SafetensorError as error:
        raise OSError(f"Cannot write {folder / ARRAYS}: {error}") from error
    # The library writes a temporary file, which only its owner may read.
    shutil.copymode(folder / STRUCTURE, folder / ARRAYS)


def load_model(
    folder: Path,
    moved: Mapping[str, Mapping[str, Any]] | None = None,
    components: Sequence[Component] = (),
) -> Run:
    """The run in `folder`.

    `moved` gives path options anew, and `components` those of the run that no plugin has.
    """
    if not folder.is_dir():
        fault = "is a file; give its folder" if folder.exists() else "does not exist"
        raise InputError(f"The run {folder} {fault}.")
    try:
        finish_moving_in(folder, FILES)
        # Any format has a record, whatever its other files are called. This one can do without.
        with suppress(OSError, json.JSONDecodeError, UnicodeError, LookupError, TypeError):
            _check_format(folder, json.loads((folder / RECORD).read_bytes())["format"])
        saved = _read(folder)
        registry = _registry(folder, saved["plugins"], components)
        _point_at(saved, Config.parse({"options": moved}).options, registry)
        run = _run(saved, registry)
        return dataclasses.replace(run, log=read_log(folder, run))
    except InputError:
        raise
    except PermissionError as error:
        raise InputError(f"The run {folder} cannot be read: {error}") from error
    except (OSError, ValueError, LookupError, TypeError, SafetensorError) as error:
        raise _damaged(folder, f"{type(error).__name__}: {error}") from error


def _read(folder: Path) -> dict[str, Any]:
    if missing := [name for name in (STRUCTURE, ARRAYS) if not (folder / name).is_file()]:
        raise InputError(f"{folder} is not a whole run folder: it has no {' or '.join(missing)}.")
    text = (folder / STRUCTURE).read_bytes()
    try:
        structure = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise _damaged(folder, f"{STRUCTURE} is cut short or not JSON") from error
    _check_format(folder, structure["format"])
    try:
        with safe_open(folder / ARRAYS, "numpy") as file:
            checksum = (file.metadata() or {}).get("checksum")
            arrays = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
    except SafetensorError as error:
        raise _damaged(folder, f"{ARRAYS} is cut short or not a safetensors file") from error
    if checksum != _checksum(structure, arrays):
        raise _damaged(folder, f"{STRUCTURE} and {ARRAYS} were changed or come from two runs")
    return migrated(unpack(text, arrays))


def _checksum(structure: dict[str, Any], arrays: dict[str, np.ndarray]) -> str:
    """Covers both files, so that neither damage nor a mix of two runs can give wrong labels."""
    total = zlib.crc32(json.dumps(structure, sort_keys=True).encode())
    for key, array in sorted(arrays.items()):
        total = zlib.crc32(f"{key} {array.dtype.name} {array.shape}".encode(), total)
        total = zlib.crc32(array.reshape(-1).view(np.uint8).data, total)
    return f"{total:08x}"


def _damaged(folder: Path, cause: str) -> InputError:
    return InputError(f"The run {folder} is damaged: {cause}. Restore it, or run it again.")


def _check_format(folder: Path, found: int) -> None:
    if found > FORMAT:
        raise InputError(
            f"The run {folder} has format {found}, but this clust reads up to {FORMAT}. "
            "Upgrade clust-framework."
        )


def _plugins(plan: Plan) -> list[tuple[Kind, str, str | None]]:
    """The kind, name and plugin of each component that the plan names."""
    steps: dict[Kind, Sequence[Step[Any]]] = {
        "encoder": plan.encoders,
        "refiner": plan.refiners,
        "assigner": [plan.assigner],
        "optimizer": [plan.optimizer],
        "metric": [plan.fitness, *plan.metrics],
    }
    return [(kind, step.name, _plugin(kind, step)) for kind in steps for step in steps[kind]]


def _plugin(kind: Kind, step: Step[Any]) -> str | None:
    if isinstance(step.component, Adapter):
        return _SKLEARN
    entry = installed().find(kind, step.name)
    return entry.plugin if entry else None


def _registry(
    folder: Path, needed: list[tuple[Kind, str, str | None]], components: Sequence[Component]
) -> Registry:
    """One that builds every component of the run."""
    objects = {}
    for kind, name, plugin in needed:
        lack = f"The run {folder} needs the {kind} {name!r}."
        if plugin == _SKLEARN:
            objects[name] = ADAPTERS[kind]()
        elif plugin is None and (given := among(components, kind, name)):
            objects[name] = given
        elif plugin is None:
            remedy = f"clust.load(..., components=[{unnumbered(name)}])"
            raise InputError(f"{lack} No plugin has it, so load the run in Python: {remedy}.")
        elif not installed().find(kind, name):
            raise InputError(
                " ".join([lack, f"Install its plugin, {plugin}.", *installed().faults])
            )
    return installed().including(objects)


def among(components: Sequence[Component], kind: Kind, name: str) -> Component | None:
    """The one that a run knows by this name, which is that of its class."""
    of_kind = (component for component in components if is_of_kind(component, kind))
    return next((c for c in of_kind if type(c).__name__ == unnumbered(name)), None)


def _point_at(saved: dict[str, Any], moved: dict[str, dict[str, Any]], registry: Registry) -> None:
    settings, stages = saved["config"]["options"], [saved["encoder"], *saved["refiners"]]
    stages += filter(None, [saved["assigner"]])
    for name, paths in moved.items():
        if name not in {*settings, *(used for _, used, _ in saved["plugins"])}:
            raise InputError(f"The run has no component {name!r}.")
        if fixed := sorted(set(paths) - set(path_options(registry.named(name)))):
            raise InputError(
                f"{name}.{fixed[0]} cannot be set: of a fitted model's options, only paths can."
            )
        settings.setdefault(name, {}).update(paths)
        for stage in stages:
            if stage["name"] == name:
                stage["options"].update(paths)


def _describe(step: Step[Stage]) -> dict[str, Any]:
    options = plain_options(step.component.options())
    state = step.component.learned()
    for attribute, value in state.items():
        try:
            pack(value)
        except TypeError as error:
            raise InputError(
                f"{step.name}.{attribute} holds {error}. Only arrays of numbers and JSON data can."
            ) from None
    return {"name": step.name, "options": options, "state": state}


def _run(saved: dict[str, Any], registry: Registry) -> Run:
    def restore(kind: Kind, stage: dict[str, Any]) -> Step[Any]:
        component = registry.build(kind, stage["name"], stage["options"])
        return Step(stage["name"], component.restore(stage["state"]))

    config, has_labels = Config.parse(saved["config"]), saved["truth"] is not None
    plan = make_plan(config, saved["input_kind"], registry, has_labels=has_labels)
    if len(plan.encoders) > 1:
        plan.encoder.component.restore(saved["encoder"]["state"])
    else:
        plan = dataclasses.replace(plan, encoder=restore("encoder", saved["encoder"]))
    encoder, projection = plan.encoder.component, Projection(**saved["projection"])
    encoded = Features(saved["encoded"], projection.distance, encoder.trained_head())
    encoded.space = Space(encoded.values, projection)
    model = Model(
        plan=plan,
        refiners=tuple(restore("refiner", refiner) for refiner in saved["refiners"]),
        assigner=saved["assigner"] and restore("assigner", saved["assigner"]),
        rows=DistinctRows(**saved["rows"]),
        encoded=encoded,
        refined=saved["refined"] and Features(*saved["refined"]),
        crowding=Crowding(**saved["crowding"]),
        levels=[Level(**level) for level in saved["levels"]],
        hierarchy=saved["hierarchy"] and Hierarchy(**saved["hierarchy"]),
        appraisal=saved["appraisal"] and Appraisal(**saved["appraisal"]),
        **{name: saved[name] for name in _PLAIN_MODEL},
    )
    return Run(
        model=model,
        input_path=saved["input"] and Path(saved["input"]),
        names=saved["names"] or RowNumbers(len(model.rows.of_item)),
        messages=list(map(Message._make, saved["messages"])),
        guided=list(map(Guided._make, saved["guided"])),
        batches=[
            Batch(**batch | {"origin": Origin(**batch["origin"])}) for batch in saved["batches"]
        ],
        skipped=[(item, reason) for item, reason in saved["skipped"]],
        level_names={len(names): names for names in saved["level_names"]},
        **{name: saved[name] for name in _PLAIN_RUN},
    )
