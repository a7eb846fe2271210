"""DINOv2 + graph attention + the bat algorithm (doi:10.1038/s41598-025-31496-y)."""

from clust import Descriptor, hookimpl


def _part(name: str, summary: str, target: str) -> Descriptor:
    return Descriptor(name, summary, f"{__name__}.{target}")


@hookimpl
def clust_encoders() -> list[Descriptor]:
    return [
        _part("dinov2", "Pretrained DINOv2 vision transformer", "encoders.dinov2:Dinov2"),
        _part("resnet50", "ResNet-50 pretrained on ImageNet", "encoders.resnet50:Resnet50"),
    ]
