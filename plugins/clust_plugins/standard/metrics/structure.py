"""The `structure` fitness."""

import math

import numpy as np

from clust import Context, PopulationMetric, Truth
from clust.algorithms.blur import blurred
from clust.algorithms.repeats import repeated_rows
from clust.kernels import silhouette_samples
from clust.threads import map_blocks
from clust_plugins.standard.metrics.one_group import is_one_group


class Structure(PopulationMetric):
    """Rewards partitions that say much, and whose borders are really in the data.

    It is a product of five terms, all measured in the reference space:

    - cohesion: the mean signed root of the silhouettes, so that a few tight items count little;
    - clearance: how far items stand from their cluster's border, up to two deviations;
    - information: the entropy of the cluster sizes;
    - a discount for tiling, as cutting a low-dimensional cloud into cells also yields entropy;
    - a discount for splinters: clusters that are not cleanly separated, and are small beside the
      others or in themselves.

    A cleanly separated cluster, one that no edge of the graph leaves, counts as clear and
    cohesive whatever its shape, and earns a little extra if it is rare.

    With K fixed there is no level to choose. Cohesion is then multiplied by the evenness of the
    sizes and by how few edges run between clusters, so the scale differs.

    It is undefined for one cluster, which is the answer if the data could be a single Gaussian.
    """

    def evident_clusters(self, context: Context) -> int | None:
        """Where the distinct rows show no groups but a few of them fill the input, those are."""
        if not is_one_group(blurred(context.reference)):
            return None
        return int(repeated_rows(context).sum()) or 1

    def score_population(
        self, population: np.ndarray, context: Context, truth: Truth | None
    ) -> np.ndarray:
        # Loads Numba, which a plan that only embeds should not wait for.
        from clust_plugins.standard.metrics.partition_quality import Partition

        space, asked = blurred(context.reference), context.asked_clusters
        neighbors = space.neighbors()[0]
        silhouettes, rivals = silhouette_samples(space.vectors, population)

        def score(at: int, _stop: int) -> float:
            if not population[at].any():
                return math.nan
            partition = Partition(population[at], neighbors, silhouettes[at])
            if asked and asked[0] == asked[1]:
                return partition.among_equal_k()
            return partition.among_any_k(space, rivals[at])

        return np.array(map_blocks(score, len(population), 1))
