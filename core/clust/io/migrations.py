"""Brings the content of an earlier format's model files up to the present one."""

from collections.abc import Callable
from typing import Any

Saved = dict[str, Any]


def migrated(saved: Saved) -> Saved:
    for step in _STEPS[saved["format"] - 1 :]:
        step(saved)
    return saved


def _from_1(saved: Saved) -> None:
    saved["hierarchy"] = saved["appraisal"] = None
    columns, scale = saved.pop("columns"), saved.pop("pixel_scale", None)
    saved["remembered"] = {"columns": columns} if columns else scale
    saved["guided"], saved["batches"] = [], []
    saved["level_names"], saved["name_words"] = [], None
    if saved["input_kind"] == "images" and saved["remembered"] is None:
        # Each deep file had a scale of its own.
        saved["remembered"] = {"scales": None}
    saved["near_copy_of"] = saved["profile"] = None
    saved["messages"] = [
        (severity, text) for severity in ("note", "warning") for text in saved.pop(f"{severity}s")
    ]
    if saved["encoder"]["name"] in ("dinov2", "resnet50"):
        _keep_central_crop(saved["encoder"], saved["config"]["options"])
    if not saved["projection"]["steps"].any():
        saved["projection"]["steps"] = None


def _keep_central_crop(encoder: Saved, settings: Saved) -> None:
    """Format 1 cropped every picture as for ImageNet, whatever its shape or the weights' folder."""
    encoder["options"]["framing"] = settings.setdefault(encoder["name"], {})["framing"] = "crop"
    encoder["state"]["preparation_"] = {
        "side": 224,
        "short_side": 256,
        "resample": 3,
        "mean": [123.675, 116.28, 103.53],
        "std": [58.395, 57.12, 57.375],
    }


_STEPS: tuple[Callable[[Saved], None], ...] = (_from_1,)
