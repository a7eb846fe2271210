// Silhouettes from cluster means, and the edges that stay inside a cluster.
// Clusters are numbered through the population: partition p has firsts[p] to firsts[p + 1].
#pragma once
#include "common.cuh"

constexpr int ITEMS_PER_LANE = 4, CLUSTERS_AT_ONCE = 8;

// A warp for each 128 items of each partition. `x` is (width, rows), `means` (width, n_clusters).
KERNEL population_silhouettes(const float* x, Size rows, Size width, const float* means,
                              Size n_clusters, const float* spreads, const Size* sizes,
                              const Size* firsts, const Size* owners, Size partitions,
                              float* silhouettes, Size* rivals) {
    const Size partition = warp_index() % partitions;
    const Size first_item = warp_index() / partitions * WARP * ITEMS_PER_LANE + lane_index();
    if (first_item >= rows) return;
    const Size start = firsts[partition], stop = firsts[partition + 1];
    // Past the last item or cluster, an earlier one is measured again, to no effect.
    Size items[ITEMS_PER_LANE], own[ITEMS_PER_LANE], rival[ITEMS_PER_LANE];
    float inner[ITEMS_PER_LANE], outer[ITEMS_PER_LANE];
#pragma unroll
    for (int n = 0; n < ITEMS_PER_LANE; ++n) {
        items[n] = first_item + n * WARP < rows ? first_item + n * WARP : first_item;
        own[n] = owners[partition * rows + items[n]];
        rival[n] = -1, inner[n] = 0, outer[n] = infinite();
    }
    for (Size first = start; first < stop; first += CLUSTERS_AT_ONCE) {
        float squares[CLUSTERS_AT_ONCE][ITEMS_PER_LANE] = {};
        for (Size column = 0; column < width; ++column) {
#pragma unroll
            for (int c = 0; c < CLUSTERS_AT_ONCE; ++c) {
                const float mean =
                    means[column * n_clusters + (first + c < stop ? first + c : stop - 1)];
#pragma unroll
                for (int n = 0; n < ITEMS_PER_LANE; ++n) {
                    const float gap = x[column * rows + items[n]] - mean;
                    squares[c][n] += gap * gap;
                }
            }
        }
#pragma unroll
        for (int c = 0; c < CLUSTERS_AT_ONCE; ++c) {
#pragma unroll
            for (int n = 0; n < ITEMS_PER_LANE; ++n) {
                if (first + c >= stop) continue;
                const float far = squares[c][n] + spreads[first + c];
                if (first + c == own[n]) inner[n] = far;
                else if (far < outer[n]) outer[n] = far, rival[n] = first + c;
            }
        }
    }
#pragma unroll
    for (int n = 0; n < ITEMS_PER_LANE; ++n) {
        const float size = sizes[own[n]], mine = inner[n] * (size / fmaxf(size - 1, 1));
        const float larger = fmaxf(mine, outer[n]);
        const float value = size > 1 && larger > 0 ? (outer[n] - mine) / larger : 0;
        silhouettes[partition * rows + items[n]] =
            rival[n] < 0 ? __int_as_float(0x7fc00000) : value;
        rivals[partition * rows + items[n]] = rival[n];
    }
}

// A thread for each item of each partition. The caller has checked `neighbors`.
KERNEL population_edges(const int* neighbors, Size rows, Size k, const Size* owners,
                        Size partitions, int* inside) {
    if (thread_index() >= partitions * rows) return;
    const Size item = thread_index() % rows;
    const Size* own = owners + (thread_index() - item);
    int count = 0;
    for (Size slot = 0; slot < k; ++slot) count += own[neighbors[item * k + slot]] == own[item];
    inside[thread_index()] = count;
}
