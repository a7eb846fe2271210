"""Encoders whose weights were trained elsewhere."""

from clust import Descriptor, hookimpl


@hookimpl
def clust_encoders() -> list[Descriptor]:
    return [
        Descriptor("dinov2", "Pretrained DINOv2 vision transformer", f"{__name__}.dinov2:Dinov2"),
        Descriptor("siglip", "Pretrained SigLIP picture-text model", f"{__name__}.siglip:Siglip"),
        Descriptor("resnet50", "ResNet-50 pretrained on ImageNet", f"{__name__}.resnet50:Resnet50"),
    ]
