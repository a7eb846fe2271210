"""DINOv2 + graph attention + the bat algorithm (doi:10.1038/s41598-025-31496-y)."""

from clust import Descriptor, hookimpl

CITATION = (
    "Adaptive deep clustering integrating DINOv2 embeddings, graph attention, and bio-inspired "
    "optimization. Scientific Reports, 2025. doi:10.1038/s41598-025-31496-y"
)


def _part(name: str, summary: str, target: str) -> Descriptor:
    return Descriptor(name, summary, f"{__name__}.{target}")


@hookimpl
def clust_refiners() -> list[Descriptor]:
    return [
        _part("gat", "Graph attention, trained without labels", "gat:Gat"),
        _part("transformer", "A tiny transformer autoencoder", "transformer:Transformer"),
    ]


@hookimpl
def clust_assigners() -> list[Descriptor]:
    return [_part("prcut", "A softmax head trained to cut few edges", "prcut:Prcut")]


@hookimpl
def clust_optimizers() -> list[Descriptor]:
    return [
        _part("bat", "The bat algorithm", "bat:Bat"),
        _part("bat+de", "The bat algorithm, then differential evolution", "evolution:BatThenDe"),
        _part("de", "Differential evolution", "evolution:De"),
    ]


@hookimpl
def clust_metrics() -> list[Descriptor]:
    return [
        _part("sehi", "The paper's SEHI* index", "indices:Sehi"),
        _part("uci", "The paper's UCIext index", "indices:Uci"),
        _part("sehi+uci", "The mean of the two; the preset's fitness", "indices:Internal"),
        _part("composite", "The paper's own fitness; needs labels", "indices:Composite"),
    ]
