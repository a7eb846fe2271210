"""Feature-scheduling aggregation clustering (doi:10.3390/electronics14132700)."""

from clust import Descriptor, hookimpl

CITATION = (
    "A Novel Feature-Scheduling Aggregation Clustering Framework Based on Convolutional Neural "
    "Networks. Electronics 14(13), 2700, 2025. doi:10.3390/electronics14132700"
)


@hookimpl
def clust_encoders() -> list[Descriptor]:
    summary = "A small CNN that trains on its own k-means labels"
    return [Descriptor("fsac", summary, f"{__name__}.encoder:Fsac")]
