"""Swapped-assignment clustering with EAR blocks (doi:10.3390/math12172749), and two assigners."""

from clust import Descriptor, hookimpl

CITATION = (
    "Xuanyu Li and Houqun Yang. An End-to-End, Multi-Branch, Feature Fusion-Comparison Deep "
    "Clustering Method. Mathematics 12(17), 2749, 2024. doi:10.3390/math12172749"
)


@hookimpl
def clust_encoders() -> list[Descriptor]:
    summary = "Trains a ResNet that clusters, from random crops; needs -k"
    return [Descriptor("sweac", summary, f"{__name__}.encoder:Sweac")]


@hookimpl
def clust_assigners() -> list[Descriptor]:
    return [
        Descriptor(
            "sinkhorn", "Clusters of equal or stated sizes", f"{__name__}.sinkhorn:Sinkhorn"
        ),
        Descriptor("spectral", "Cuts the neighbour graph", f"{__name__}.spectral:Spectral"),
    ]
