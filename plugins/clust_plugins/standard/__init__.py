"""The parts that belong to no paper."""

from clust import Descriptor, hookimpl


def _part(name: str, summary: str, target: str) -> Descriptor:
    return Descriptor(name, summary, f"{__name__}.{target}")


@hookimpl
def clust_encoders() -> list[Descriptor]:
    return [
        _part(
            "columns", "Numbers in their own units, or plainly scaled", "encoders.columns:Columns"
        ),
        _part("counts", "Counts by their row's total, on a log scale", "encoders.counts:Counts"),
        _part("none", "Takes the rows of an array as they are", "passthrough:NoEncoder"),
        _part("pixels", "The pixels of shrunken pictures", "encoders.pixels:Pixels"),
        _part(
            "table",
            "Scales numbers, dates and categories alike",
            "encoders.tables.encoder:TableEncoder",
        ),
    ]


@hookimpl
def clust_refiners() -> list[Descriptor]:
    return [
        _part("layout", "Draws linked items together, as UMAP does", "refiners.layout:Layout"),
        _part("pca", "The directions of greatest variance", "refiners.pca:Pca"),
        _part("none", "Leaves the vectors as they are", "passthrough:NoRefiner"),
    ]


@hookimpl
def clust_assigners() -> list[Descriptor]:
    return [
        _part("hdbscan", "Dense regions; finds K itself", "assigners.hdbscan:Hdbscan"),
        _part(
            "head", "Reads the clustering head that the stage before trained", "assigners.head:Head"
        ),
        _part("kmeans", "The nearest of K centres", "assigners.kmeans:KMeans"),
        _part("tree", "Cuts merge trees, each branch at its own depth", "assigners.tree:TreeCut"),
    ]


@hookimpl
def clust_optimizers() -> list[Descriptor]:
    return [
        _part("grid", "Tries every combination of a few values", "optimizers.grid:Grid"),
        _part("none", "Keeps every default; needs -k", "passthrough:NoOptimizer"),
        _part("random", "Draws settings at random", "optimizers.random_search:RandomSearch"),
    ]


@hookimpl
def clust_metrics() -> list[Descriptor]:
    return [
        _part(
            "structure",
            "How well the clusters fit the data's own groups, up to 1; the default",
            "metrics.structure:Structure",
        ),
        _part(
            "silhouette",
            "How much nearer items lie to their own cluster than to the next, from -1 to 1",
            "metrics.internal:Silhouette",
        ),
        _part(
            "sq-silhouette",
            "The silhouette under squared distance, which is quicker",
            "metrics.internal:SquaredSilhouette",
        ),
        _part(
            "modularity",
            "The share of neighbours that are in one cluster, beyond chance; up to 1",
            "metrics.internal:Modularity",
        ),
        _part(
            "sse",
            "Summed squared distance to the clusters' means; lower is tighter",
            "metrics.scatter:Sse",
        ),
        _part(
            "sum-dist",
            "Summed distance to the clusters' means; lower is tighter",
            "metrics.scatter:SumDistance",
        ),
        _part(
            "acc",
            "The share that is right when clusters are matched to classes; needs labels",
            "metrics.labelled:Accuracy",
        ),
        _part(
            "ami",
            "Adjusted mutual information with the labels: 0 by chance, 1 if they agree",
            "metrics.labelled:Ami",
        ),
        _part(
            "ari",
            "Adjusted Rand index against the labels: 0 by chance, 1 if they agree",
            "metrics.labelled:Ari",
        ),
        _part(
            "fmi",
            "Fowlkes-Mallows index against the labels: 1 if they agree",
            "metrics.labelled:Fmi",
        ),
        _part(
            "nmi",
            "Normalised mutual information with the labels: 1 if they agree",
            "metrics.labelled:Nmi",
        ),
    ]
