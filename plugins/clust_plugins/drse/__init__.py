"""A Siamese autoencoder with a center loss (doi:10.3390/app16062887), and what it builds on."""

from clust import Descriptor, hookimpl

CITATION = (
    "Discriminative Representation Learning for Fast and Accurate Clustering. Applied Sciences "
    "16(6), 2887, 2026. doi:10.3390/app16062887"
)


@hookimpl
def clust_encoders() -> list[Descriptor]:
    summary = "Trains a small autoencoder that clusters; needs -k"
    return [Descriptor("drse", summary, f"{__name__}.encoder:Drse")]


@hookimpl
def clust_refiners() -> list[Descriptor]:
    return [
        Descriptor("umap", "UMAP, from umap-learn", f"{__name__}.manifolds:Umap"),
        Descriptor("tsne", "t-SNE, from scikit-learn", f"{__name__}.manifolds:Tsne"),
    ]


@hookimpl
def clust_assigners() -> list[Descriptor]:
    return [Descriptor("dec", "Centres sharpened by DEC's KL loss", f"{__name__}.dec:Dec")]
