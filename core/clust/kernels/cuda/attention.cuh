// Graph attention, with a warp for each head of each node. The caller has checked `neighbors`.
#pragma once
#include "common.cuh"

struct Term {
    float weight;
    const float* row;
};

// out = the sum of the weighted rows term(start) to term(stop - 1). False if it is not finite.
// A lane takes four columns, so that a node with many edges walks them once for every 128.
template <class Terms>
DEVICE bool mix_rows(Size start, Size stop, Terms term, Size width, float* out) {
    constexpr int COLUMNS = 4;
    bool finite = true;
    for (Size first = lane_index(); first < width; first += COLUMNS * WARP) {
        float mixed[COLUMNS] = {};
#pragma unroll 4
        for (Size at = start; at < stop; ++at) {
            const Term one = term(at);
#pragma unroll
            for (int n = 0; n < COLUMNS; ++n)
                mixed[n] += one.weight * one.row[lesser(first + n * WARP, width - 1)];
        }
#pragma unroll
        for (int n = 0; n < COLUMNS; ++n) {
            finite &= is_finite(mixed[n]);
            if (first + n * WARP < width) out[first + n * WARP] = mixed[n];
        }
    }
    return finite;
}

KERNEL attention_forward(const float* values, const float* source, const float* target,
                         const int* neighbors, const float* bias, Size targets, Size k, Size heads,
                         Size width, double slope, float* out, float* weights, int* faults) {
    const Size pair = warp_index(), node = pair / heads, head = pair % heads;
    if (node >= targets) return;
    neighbors += node * k;
    weights += node * k * heads + head;
    bool finite = true;
    float top = -3.4e38f, total = 0;
    for (Size slot = lane_index(); slot < k; slot += WARP) {
        const float raw = target[pair] + source[neighbors[slot] * heads + head];
        const float logit =
            (raw > 0 ? raw : raw * float(slope)) + (bias ? bias[node * k + slot] : 0);
        finite &= is_finite(raw) && logit < infinite();
        weights[slot * heads] = logit;
        top = fmaxf(top, logit);
    }
    top = warp_max(top);
    for (Size slot = lane_index(); slot < k; slot += WARP)
        total += weights[slot * heads] = expf(weights[slot * heads] - top);
    total = fmaxf(warp_sum(total), 1);
    for (Size slot = lane_index(); slot < k; slot += WARP) weights[slot * heads] /= total;
    __syncwarp();
    const auto neighbor = [=](Size slot) {
        return Term{weights[slot * heads], values + (neighbors[slot] * heads + head) * width};
    };
    finite &= mix_rows(0, k, neighbor, width, out + pair * width);
    if (!finite) faults[NOT_FINITE] = 1;
}

// The gradient of each logit before its LeakyReLU, and their sum, which is the target's.
KERNEL attention_logits(const float* values, const float* source, const float* target,
                        const float* gradient, const float* out, const float* weights,
                        const int* neighbors, Size targets, Size k, Size heads, Size width,
                        double slope, float* d_logits, float* d_target) {
    const Size pair = warp_index(), node = pair / heads, head = pair % heads;
    if (node >= targets) return;
    float total = 0;
    for (Size edge = node * k; edge < (node + 1) * k; ++edge) {
        const Size other = neighbors[edge] * heads + head;
        float product = 0;
#pragma unroll 4
        for (Size column = lane_index(); column < width; column += WARP)
            product += gradient[pair * width + column] *
                       (values[other * width + column] - out[pair * width + column]);
        const float change = warp_sum(product) * weights[edge * heads + head] *
                             (target[pair] + source[other] > 0 ? 1 : float(slope));
        if (lane_index() == 0) d_logits[edge * heads + head] = change;
        total += change;
    }
    if (lane_index() == 0) d_target[pair] = total;
}

// Gathers the gradients of the values and the sources over the transposed graph. `askers` is
// edges / k, as a division in the loop would keep its reads from overlapping.
KERNEL attention_sources(const float* gradient, const float* weights, const float* d_logits,
                         const Size* starts, const Size* edges, const Size* askers, Size sources,
                         Size heads, Size width, float* d_values, float* d_source) {
    const Size pair = warp_index(), node = pair / heads, head = pair % heads;
    if (node >= sources) return;
    const Size start = starts[node], stop = starts[node + 1];
    const auto asker = [=](Size at) {
        return Term{weights[edges[at] * heads + head],
                    gradient + (askers[at] * heads + head) * width};
    };
    mix_rows(start, stop, asker, width, d_values + pair * width);
    float total = 0;
    for (Size at = start + lane_index(); at < stop; at += WARP)
        total += d_logits[edges[at] * heads + head];
    total = warp_sum(total);
    if (lane_index() == 0) d_source[pair] = total;
}
