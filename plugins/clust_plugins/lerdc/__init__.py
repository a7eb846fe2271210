"""Local exponential regularized discriminant clustering (doi:10.11648/j.ijtam.20261201.11)."""

from clust import Descriptor, hookimpl

CITATION = (
    "Kwang Jun Pak. Image Clustering Using Exponential Regularized Discriminant Analysis. "
    "International Journal of Theoretical and Applied Mathematics 12(1), 1-12, 2026. "
    "doi:10.11648/j.ijtam.20261201.11"
)


@hookimpl
def clust_refiners() -> list[Descriptor]:
    return [
        Descriptor(name, summary, f"{__name__}.refiners:{name.title()}")
        for name, summary in [
            ("lerdc", "Spectral embedding of local exponential discriminants"),
            ("ldmgi", "Spectral embedding of local regularised discriminants"),
            ("ncut", "Spectral embedding of the normalised cut"),
            ("sec", "Spectral embedding with a linear map for new items"),
        ]
    ]


@hookimpl
def clust_assigners() -> list[Descriptor]:
    summary = "Rotates a spectral embedding onto cluster indicators"
    return [Descriptor("rotation", summary, f"{__name__}.rotation:Rotation")]
