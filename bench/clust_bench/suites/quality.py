"""The default pipeline beside its peers, from vectors to labels, on every labelled set."""

from collections.abc import Iterator
from functools import partial

from clust_bench.contest import Contender, contest, pipeline
from clust_bench.labelled_sets import LabelledSet
from clust_bench.measure import Measurement, Settings
from clust_bench.peers import clusterers


def _is_table(data: LabelledSet) -> bool:
    return data.group == "tables"


def _is_embedding(data: LabelledSet) -> bool:
    return not _is_table(data)


def run(settings: Settings) -> Iterator[Measurement]:
    with_umap = partial(Contender, peer=True, needs=["umap"], takes=_is_embedding, seeds=1)
    # Compiling umap-learn and EVoC alone takes longer than a quick run.
    compiled = [
        with_umap("UMAP + HDBSCAN", clusterers.umap_hdbscan),
        with_umap("UMAP + k-means, told K", clusterers.umap_kmeans),
        Contender("EVoC", clusterers.evoc, True, ["evoc"], _is_embedding),
    ]
    contenders = [
        Contender("clust", pipeline()),
        Contender("clust, told K", pipeline(told=True)),
        *([] if settings.quick else compiled),
        Contender("HDBSCAN", clusterers.hdbscan, True, takes=_is_table),
        Contender("k-means by silhouette", clusterers.kmeans_by_silhouette, True, takes=_is_table),
        Contender("mixture by BIC", clusterers.mixture_by_bic, True, takes=_is_table),
    ]
    return contest(contenders, settings)
