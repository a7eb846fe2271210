// Exact neighbours from float16 dot products, which the tensor cores have computed.
//
// The estimate |q|^2 + |x|^2 - 2 q.x is within relative * (|q|^2 + |x|^2) + absolute of the squared
// distance. A first scan finds a distance that k rows surely lie within; a second measures in
// float32 every row that might.
#pragma once
#include "common.cuh"

// A squared distance's bits above an index: keys sort by distance, then index.
typedef Size Key;

constexpr int PACK = 8;
struct alignas(16) Halves {
    unsigned short bits[PACK];
};

DEVICE float from_half(unsigned bits) {
    return __int_as_float((bits & 0x8000) << 16 | (bits & 0x7fff) << 13) *
           5.192296858534828e33f;  // 2^112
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

// A warp for each query. `products` has `stride` columns, a multiple of PACK. Query n is row
// `first_self + n` of x, and skips it; a `first_self` of `rows` skips nothing.
KERNEL knn_select(const Halves* products, Size stride, const float* x, const float* norms,
                  Size rows, const float* queries, const float* query_norms, Size n_queries,
                  Size width, Size first_self, Size k, double relative, double absolute, Key* keys,
                  int* faults) {
    const Size query = warp_index(), self = first_self + query;
    if (query >= n_queries) return;
    const int lane = lane_index();
    const float own_norm = query_norms[query], above = 1 + relative, below = 1 - relative;
    products += query * stride / PACK;
    queries += query * width;
    keys += query * k;
    for (Size at = lane; at < k; at += WARP) keys[at] = Key(0x7fc00000) << 32;  // NaN, index 0
    if (!is_finite(own_norm)) {  // The shared scale spreads any bad value to every norm.
        faults[NOT_FINITE] = 1;
        return;
    }

    // The least upper bounds of 256 disjoint sets of rows, and by bisection the k-th of them.
    float least[PACK];
#pragma unroll
    for (int n = 0; n < PACK; ++n) least[n] = infinite();
    for (Size pack = lane; pack < stride / PACK; pack += WARP) {
        const Halves halves = products[pack];
#pragma unroll
        for (int n = 0; n < PACK; ++n) {
            const Size row = pack * PACK + n;
            if (row < rows && row != self)
                least[n] = fminf(least[n],
                                 (own_norm + norms[row]) * above - 2 * from_half(halves.bits[n]));
        }
    }
    int low = 0, high = 0x7f800000;
    while (high - low > 1 << 10) {
        const int middle = low + (high - low) / 2;
        int count = 0;
#pragma unroll
        for (int n = 0; n < PACK; ++n) count += least[n] <= __int_as_float(middle);
        if (warp_sum(count) >= k) high = middle;
        else low = middle;
    }
    float reach = __int_as_float(high) + float(absolute);

    for (Size first = 0; first < stride / PACK; first += WARP) {
        const Size pack = first + lane;
        unsigned near = 0;
        if (pack < stride / PACK) {
            const Halves halves = products[pack];
#pragma unroll
            for (int n = 0; n < PACK; ++n) {
                const Size row = pack * PACK + n;
                if (row < rows && row != self &&
                    (own_norm + norms[row]) * below - 2 * from_half(halves.bits[n]) <=
                        reach + float(absolute))
                    near |= 1u << n;
            }
        }
        for (unsigned lanes = __ballot_sync(ALL_LANES, near); lanes; lanes &= lanes - 1) {
            const int finder = __ffs(lanes) - 1;
            for (unsigned found = __shfl_sync(ALL_LANES, near, finder); found; found &= found - 1) {
                const Size row = (first + finder) * PACK + __ffs(found) - 1;
                float square = 0;
                for (Size column = lane; column < width; column += WARP) {
                    const float gap = queries[column] - x[row * width + column];
                    square += gap * gap;
                }
                const Key last =
                    insert_key(keys, k, Key(__float_as_int(warp_sum(square))) << 32 | row);
                reach = fminf(reach, __int_as_float(int(last >> 32)));  // fminf passes over a NaN.
            }
        }
    }
}
