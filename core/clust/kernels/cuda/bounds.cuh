// Reads the lower bounds on squared distances that bounds.py makes: float16, or bfloat16 if fine.
#pragma once
#include "common.cuh"

// A bound's bits. Those from 0 up sort like integers, and a negative one sorts below them all.
typedef short Bound;
constexpr int LARGEST_BOUND = 0x7fff;

// A squared distance's bits above an index: keys sort by distance, then index.
typedef Size Key;

DEVICE Key key_of(int bits, Size index) { return bits * (Key(1) << 32) + index; }
DEVICE Key key_of(float square, Size index) { return key_of(__float_as_int(square), index); }
DEVICE float square_in(Key key) { return __int_as_float(int(key >> 32)); }
DEVICE Size index_in(Key key) { return key & 0x7fffffff; }

// No row within the squared distance `square` has a larger bound. A NaN lets every row pass.
DEVICE int limit_for(float square, bool is_fine) {
    // Bfloat16 is float32's upper half. Rounding up also covers the error of `square` itself, and
    // the added term its underflow.
    if (is_fine) return (__float_as_int(fminf(square + 0x1p-100f, infinite())) >> 16) + 1;
    // The added term covers the rounding of float16's subnormal numbers.
    const float bound = fminf(square * 0x1p-61f + 0x1p-14f, 7e4f);
    // Float32 has 13 more bits of fraction, and an exponent bias larger by 112. Round up.
    return (__float_as_int(bound) >> 13) - (112 << 10) + 1;
}

// The whole warp measures one pair.
DEVICE float squared_distance(const float* a, const float* b, Size width) {
    float square = 0;
#pragma unroll 4
    for (Size column = lane_index(); column < width; column += WARP) {
        const float gap = a[column] - b[column];
        square += gap * gap;
    }
    return warp_sum(square);
}

// The whole warp calls visit(lane) for each lane that votes, in order.
template <class Visit>
DEVICE void for_voters(bool vote, Visit visit) {
    for (unsigned lanes = __ballot_sync(ALL_LANES, vote); lanes; lanes &= lanes - 1)
        visit(__ffs(lanes) - 1);
}
