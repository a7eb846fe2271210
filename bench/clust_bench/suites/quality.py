"""The default pipeline beside its peers, on every labelled set and by family."""

from collections.abc import Iterator

from clust_bench.contest import Contender, contest, pipeline
from clust_bench.measure import Measurement, Settings
from clust_bench.peers import clusterers


def run(settings: Settings) -> Iterator[Measurement]:
    contenders = [
        Contender("clust", pipeline()),
        Contender("Leiden", clusterers.leiden, True, ["igraph"]),
        Contender("HDBSCAN", clusterers.hdbscan, True),
    ]
    # Compiling these alone takes longer than a quick run.
    compiled = [
        Contender("PLSCAN", clusterers.plscan, True, ["fast_hdbscan"]),
        Contender("EVoC", clusterers.evoc, True, ["evoc"], lambda data: data.is_embedding),
        Contender("UMAP + HDBSCAN", clusterers.umap_hdbscan, True, ["umap"]),
    ]
    told = [
        Contender("clust, told K", pipeline(told=True)),
        Contender("Genie, told K", clusterers.genie, True, ["genieclust"]),
        Contender("k-means, told K", clusterers.kmeans, True),
    ]
    return contest([*contenders, *compiled * (not settings.quick), *told], settings)
