// Silhouettes from cluster means, and the edges that stay inside a cluster.
// Clusters are numbered through the population: partition p has firsts[p] to firsts[p + 1].
// `owners` is (rows, partitions), and holds those numbers.
#pragma once
#include "bounds.cuh"

// A warp for each cluster. Its spread is its members' mean squared distance to their mean.
KERNEL population_means(const double* sums, const double* squares, const Size* sizes, Size count,
                        Size width, float* means, float* spreads) {
    const Size cluster = warp_index();
    if (cluster >= count) return;
    const double size = sizes[cluster];
    double square = 0, squared_mean = 0;
    for (Size at = cluster * width + lane_index(); at < (cluster + 1) * width; at += WARP) {
        const double mean = sums[at] / size;
        means[at] = mean;
        square += squares[at];
        squared_mean += mean * mean;
    }
    const double mean_square = warp_sum(square) / size;
    const double spread = mean_square - warp_sum(squared_mean);
    // Equal rows must come out at exactly 0, not at the rounding of these sums.
    if (!lane_index()) spreads[cluster] = spread > 1e-12 * mean_square ? spread : 0;
}

// A warp for each partition of each of `count` items from `first_item` on, which `bounds` has a row
// for. It measures the item's own cluster, and the others that might be the nearest.
KERNEL population_silhouettes(const Bound* bounds, Size is_fine, Size stride, Size first_item,
                              Size count, const float* x, Size rows, Size width, const float* means,
                              const float* spreads, const Size* sizes, const Size* names,
                              const Size* firsts, const Size* owners, Size partitions,
                              float* silhouettes, Size* rivals, int* faults) {
    const Size partition = warp_index() % partitions, item = first_item + warp_index() / partitions;
    if (item >= first_item + count) return;
    const Size start = firsts[partition], stop = firsts[partition + 1];
    const Size own = owners[item * partitions + partition];
    if (names[own] < 0) faults[NEGATIVE_LABEL] = 1;
    bounds += (item - first_item) * stride;
    // The mean squared distance to a cluster's members is that to its mean, plus its spread.
    const auto far = [=](Size cluster) {
        return squared_distance(x + item * width, means + cluster * width, width) +
               spreads[cluster];
    };

    float value = __int_as_float(0x7fc00000);
    Size rival = -1;
    if (stop - start > 1) {
        Key least = key_of(LARGEST_BOUND + 1, 0);
        for (Size cluster = start + lane_index(); cluster < stop; cluster += WARP)
            if (cluster != own) least = lesser(least, key_of(int(bounds[cluster]), cluster));
        const Size guess = index_in(-warp_max(-least));
        const float size = sizes[own], inner = far(own) * (size / fmaxf(size - 1, 1));
        Key nearest = key_of(far(guess), guess);
        for (Size first = start; first < stop; first += WARP) {
            const Size cluster = first + lane_index();
            const bool is_due = cluster < stop && cluster != own && cluster != guess &&
                                bounds[cluster] <= limit_for(square_in(nearest), is_fine);
            for_voters(is_due, [&](int lane) {
                nearest = lesser(nearest, key_of(far(first + lane), first + lane));
            });
        }
        const float outer = square_in(nearest), larger = fmaxf(inner, outer);
        value = size > 1 && larger > 0 ? (outer - inner) / larger : 0;
        rival = names[index_in(nearest)];
    }
    if (lane_index()) return;
    silhouettes[partition * rows + item] = value;
    rivals[partition * rows + item] = rival;
}

// A thread for each partition of each item, so that a neighbour's clusters are read side by side.
KERNEL population_edges(const int* neighbors, Size rows, Size k, const Size* owners,
                        Size partitions, int* inside, int* faults) {
    const Size partition = thread_index() % partitions, item = thread_index() / partitions;
    if (item >= rows) return;
    const Size own = owners[thread_index()];
    int count = 0;
    bool valid = true;
#pragma unroll 4
    for (Size slot = 0; slot < k; ++slot) {
        const Size other = neighbors[item * k + slot];
        valid &= other >= 0 && other < rows;
        count += owners[(valid ? other : item) * partitions + partition] == own;
    }
    if (!valid) faults[BAD_NEIGHBOR] = rows;
    inside[thread_index()] = count;
}
