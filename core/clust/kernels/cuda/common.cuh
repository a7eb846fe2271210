// What the device code shares. It includes no system header, so NVRTC compiles it as it stands.
//
// Every kernel argument is 8 bytes: a pointer, a Size or a double. Blocks are whole warps, and
// never wait for each other. No kernel uses atomics, so results repeat bit for bit.
#pragma once

typedef long long Size;

#define KERNEL extern "C" __global__ void
#define DEVICE __device__ __forceinline__

constexpr int WARP = 32;
constexpr unsigned ALL_LANES = 0xffffffffu;

// Places in the `faults` array, which is host memory; see gpu.py. An index that is out of range
// leaves the end of its range there, any other fault a 1.
enum { NOT_FINITE, NEGATIVE_LABEL, BAD_LABEL, BAD_NEIGHBOR, BAD_START, BAD_TARGET };

DEVICE Size thread_index() { return Size(blockIdx.x) * blockDim.x + threadIdx.x; }
DEVICE Size warp_index() { return thread_index() / WARP; }
DEVICE int lane_index() { return threadIdx.x % WARP; }

DEVICE float infinite() { return __int_as_float(0x7f800000); }
DEVICE bool is_finite(float value) { return fabsf(value) < infinite(); }

template <class Number>
DEVICE Number lesser(Number a, Number b) {
    return b < a ? b : a;
}

template <class Number>
DEVICE Number greater(Number a, Number b) {
    return b > a ? b : a;
}

template <class Number>
DEVICE Number warp_sum(Number value) {
    for (int step = WARP / 2; step; step /= 2) value += __shfl_xor_sync(ALL_LANES, value, step);
    return value;
}

template <class Number>
DEVICE Number warp_max(Number value) {
    for (int step = WARP / 2; step; step /= 2)
        value = greater(value, __shfl_xor_sync(ALL_LANES, value, step));
    return value;
}
