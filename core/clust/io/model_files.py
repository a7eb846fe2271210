"""Saves a run as JSON and safetensors, and loads it without running anything from the folder."""

from __future__ import annotations

import dataclasses
import json
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from clust.components import Stage
from clust.config import Config
from clust.distinct import DistinctRows
from clust.errors import InputError
from clust.features import Features
from clust.hooks import Kind
from clust.io.dataset import RowNumbers
from clust.io.run import FORMAT, Run
from clust.levels import Level
from clust.model import Model
from clust.plan import Step, make_plan
from clust.registry import installed
from clust.space import Projection, Space

STRUCTURE, ARRAYS = "model.json", "model.safetensors"
_ARRAY_MARK = "$array"
_PLAIN_MODEL = ("settings", "labels", "score", "cluster_of_label", "confidence", "outlier")
_PLAIN_RUN = (
    *("input_kind", "truth", "class_names", "scores", "trials", "device"),
    *("timings", "backends", "notes", "warnings", "versions"),
)


def save_model(run: Run, folder: Path) -> None:
    model, arrays = run.model, dict[str, np.ndarray]()

    def set_aside(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray):
            raise TypeError(f"Only arrays and JSON data can be saved, not {type(value).__name__}.")
        arrays[key := str(len(arrays))] = np.require(value, requirements="C")
        return {_ARRAY_MARK: key}

    structure = {
        "format": FORMAT,
        "config": model.plan.config.as_data(),
        "input": run.input_path and str(run.input_path),
        "names": None if isinstance(run.names, RowNumbers) else list(run.names),
        "skipped": run.skipped,
        "encoder": _describe(model.plan.encoder),
        "refiners": [_describe(step) for step in model.refiners],
        "assigner": model.assigner and _describe(model.assigner),
        "rows": vars(model.rows),
        "encoded": model.encoded.values,
        "projection": vars(model.reference.projection),
        "refined": model.refined and [model.refined.values, model.refined.distance],
        "levels": [vars(level) for level in model.levels],
        **{name: getattr(model, name) for name in _PLAIN_MODEL},
        **{name: getattr(run, name) for name in _PLAIN_RUN},
    }
    (folder / STRUCTURE).write_text(json.dumps(structure, default=set_aside), encoding="ascii")
    save_file(arrays, folder / ARRAYS)


def load_model(folder: Path) -> Run:
    if not folder.exists():
        raise InputError(f"The run {folder} does not exist.")
    try:
        text = (folder / STRUCTURE).read_text(encoding="utf-8")
        if (found := json.loads(text)["format"]) > FORMAT:
            raise InputError(
                f"The run {folder} has format {found}, but this clust reads up to {FORMAT}. "
                "Upgrade clust-framework."
            )
        arrays = load_file(folder / ARRAYS)
        saved = json.loads(
            text, object_hook=lambda o: arrays[o[_ARRAY_MARK]] if _ARRAY_MARK in o else o
        )
        return _run(saved)
    except InputError:
        raise
    except (OSError, ValueError, LookupError, TypeError, SafetensorError) as error:
        raise InputError(f"{folder} is not a whole run folder: {error}") from error


def _describe(step: Step[Stage]) -> dict[str, Any]:
    state = {key: value for key, value in vars(step.component).items() if _is_learned(key)}
    return {"name": step.name, "options": step.component.options(), "state": state}


def _is_learned(attribute: str) -> bool:
    return attribute.endswith("_") and not attribute.startswith("_")


def _restore(kind: Kind, saved: dict[str, Any]) -> Step[Any]:
    component = installed().build(kind, saved["name"], saved["options"])
    vars(component).update({k: value for k, value in saved["state"].items() if _is_learned(k)})
    return Step(saved["name"], component)


def _run(saved: dict[str, Any]) -> Run:
    config, has_labels = Config.parse(saved["config"]), saved["truth"] is not None
    plan = make_plan(config, saved["input_kind"], installed(), has_labels=has_labels)
    plan = dataclasses.replace(plan, encoder=_restore("encoder", saved["encoder"]))
    encoder, projection = plan.encoder.component, Projection(**saved["projection"])
    encoded = Features(saved["encoded"], projection.distance, encoder.trained_head())
    encoded.space = Space(encoded.values, projection)
    model = Model(
        plan=plan,
        refiners=tuple(_restore("refiner", refiner) for refiner in saved["refiners"]),
        assigner=saved["assigner"] and _restore("assigner", saved["assigner"]),
        rows=DistinctRows(**saved["rows"]),
        encoded=encoded,
        refined=saved["refined"] and Features(*saved["refined"]),
        levels=[Level(**level) for level in saved["levels"]],
        **{name: saved[name] for name in _PLAIN_MODEL},
    )
    return Run(
        model=model,
        input_path=saved["input"] and Path(saved["input"]),
        names=saved["names"] or RowNumbers(len(model.rows.of_item)),
        skipped=[(item, reason) for item, reason in saved["skipped"]],
        **{name: saved[name] for name in _PLAIN_RUN},
    )
