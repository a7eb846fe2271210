// Exact neighbours from lower bounds on the distances. The bounds are read once, for the least of
// each group of 64; a query then opens only groups, and measures only rows, that might be near.
#pragma once
#include "bounds.cuh"

constexpr int PACK = 8, PACKS_PER_GROUP = 8, GROUP = PACK * PACKS_PER_GROUP;
struct alignas(16) Pack {
    Bound bounds[PACK];
};

// The packs of 32 groups are interleaved, so that a warp reads them side by side.
DEVICE Size pack_of(Size group, int n) {
    return (group / WARP * PACKS_PER_GROUP + n) * WARP + group % WARP;
}

// A thread for each group.
KERNEL knn_minima(const Pack* packs, Size groups, Bound* minima) {
    if (thread_index() >= groups) return;
    int least = LARGEST_BOUND;
#pragma unroll
    for (int n = 0; n < PACKS_PER_GROUP; ++n) {
        const Pack pack = packs[pack_of(thread_index(), n)];
#pragma unroll
        for (int at = 0; at < PACK; ++at) least = lesser(least, int(pack.bounds[at]));
    }
    minima[thread_index()] = least;
}

// Inserts into a sorted list, of which each lane touches only every 32nd key. Gives the last key.
DEVICE Key insert_key(Key* list, Size k, Key key) {
    Key carried = 0, kept = 0;
    for (Size first = 0; first < k; first += WARP) {
        const Size at = first + lane_index();
        const Key here = at < k ? list[at] : 0;
        const Key left = __shfl_sync(ALL_LANES, here, (lane_index() + WARP - 1) % WARP);
        const Key before = lane_index() ? left : carried;
        carried = left;  // For lane 0, this round's last key.
        kept = key >= here ? here : key > before ? key : before;
        if (at < k) list[at] = kept;
    }
    return __shfl_sync(ALL_LANES, kept, int((k - 1) % WARP));
}

// A bound that `count` groups reach, if so many of 256 disjoint sets of groups have any.
DEVICE int bound_reached_by(Size count, const Pack* minima, Size n_packs) {
    int least[PACK];
#pragma unroll
    for (int n = 0; n < PACK; ++n) least[n] = LARGEST_BOUND;
#pragma unroll 4
    for (Size at = lane_index(); at < n_packs; at += WARP) {
        const Pack pack = minima[at];
#pragma unroll
        for (int n = 0; n < PACK; ++n) least[n] = lesser(least[n], int(pack.bounds[n]));
    }
    int low = 0, high = LARGEST_BOUND;
    while (low < high) {
        const int middle = (low + high) / 2;
        int reached = 0;
#pragma unroll
        for (int n = 0; n < PACK; ++n) reached += least[n] <= middle;
        if (warp_sum(reached) >= count) high = middle;
        else low = middle + 1;
    }
    return high;
}

// The whole warp calls visit(group) for each group whose minimum is at most `limit`, which `visit`
// may lower.
template <class Visit>
DEVICE void for_groups_within(const int& limit, const Pack* minima, Size n_packs, Visit visit) {
    for (Size first = 0; first < n_packs; first += WARP) {
        unsigned within = 0;
        if (first + lane_index() < n_packs) {
            const Pack pack = minima[first + lane_index()];
#pragma unroll
            for (int n = 0; n < PACK; ++n) within |= unsigned(pack.bounds[n] <= limit) << n;
        }
        for_voters(within, [&](int lane) {
            for (unsigned left = __shfl_sync(ALL_LANES, within, lane); left; left &= left - 1)
                visit((first + lane) * PACK + __ffs(left) - 1);
        });
    }
}

// A warp for each query. `bounds` has `stride` columns, a multiple of 32 groups. Query n is row
// `first_self + n` of x, and skips it; a `first_self` of `rows` skips nothing.
KERNEL knn_select(const Bound* bounds, Size is_fine, const Pack* minima, Size stride,
                  const float* x, Size rows, const float* queries, Size n_queries, Size width,
                  Size first_self, Size k, Key* keys, int* faults) {
    const Size query = warp_index(), self = first_self + query, n_packs = stride / GROUP / PACK;
    if (query >= n_queries) return;
    bounds += query * stride;
    minima += query * n_packs;
    queries += query * width;
    keys += query * k;
    for (Size at = lane_index(); at < k; at += WARP) keys[at] = key_of(0x7fc00000, 0);  // NaN
    if (!is_finite(queries[0])) {  // The shared scale spreads any bad value to every row.
        faults[NOT_FINITE] = 1;
        return;
    }

    // The first round takes the k or so rows of least bound. The second takes any other whose bound
    // is within the k-th distance found, so the result does not depend on that guess.
    const int guess = bound_reached_by(k + 1, minima, n_packs);
    int reach = LARGEST_BOUND;
    Size stop = rows;
    for (int round = 0; round < 2 && (!round || reach > guess); ++round) {
        int limit = round ? reach : guess;
        for_groups_within(limit, minima, n_packs, [&](Size group) {
            for (int first = 0; first < GROUP; first += WARP) {
                const auto row_of = [=](int lane) {
                    return pack_of(group, (first + lane) / PACK) * PACK + lane % PACK;
                };
                const Size mine = row_of(lane_index());
                const int bound = bounds[mine];
                const bool is_due = bound <= limit && (!round || bound > guess);
                for_voters(is_due && mine < stop && mine != self, [&](int lane) {
                    const Size row = row_of(lane);
                    const float square = squared_distance(queries, x + row * width, width);
                    const Key last = insert_key(keys, k, key_of(square, row));
                    // No bound rules out a copy of the query, but after k of them its index does.
                    if (square_in(last) == 0) stop = index_in(last);
                    reach = limit_for(square_in(last), is_fine);
                    limit = lesser(limit, reach);
                });
            }
        });
    }
}
