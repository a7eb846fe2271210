"""Feature-scheduling aggregation clustering (doi:10.3390/electronics14132700)."""

from clust import Descriptor, hookimpl


@hookimpl
def clust_encoders() -> list[Descriptor]:
    summary = "A small CNN that trains on its own k-means labels"
    return [Descriptor("fsac", summary, f"{__name__}.encoder:Fsac")]
