// Graph attention. Every output row is gathered by one thread, so nothing is scattered.

constexpr Size NODES_PER_TASK = 128;

// out = the sum over n < count of weights[n * step] * (base + offsets[n])[:width], with at most
// VECTORS vectors of width. With `other`, also adds each such row's product with it to dots[n].
template <int VECTORS>
INLINE void mix_part(const float* base, const Size* offsets, const float* weights, Size step,
                     Size count, Size width, float* out, const float* other, float* dots) {
    const Size rest = width - (VECTORS - 1) * LANES;
    Floats totals[VECTORS] = {}, others[VECTORS] = {};
    if (other) {
        UNROLL for (int v = 0; v < VECTORS; ++v)
            others[v] = load_some(other + v * LANES, v + 1 < VECTORS ? LANES : rest);
    }
    for (Size n = 0; n < count; ++n) {
        Floats product{};
        UNROLL for (int v = 0; v < VECTORS; ++v) {
            const Floats row =
                load_some(base + offsets[n] + v * LANES, v + 1 < VECTORS ? LANES : rest);
            totals[v] += weights[n * step] * row;
            product += others[v] * row;
        }
        if (other) dots[n * step] += sum(product);
    }
    UNROLL for (int v = 0; v < VECTORS; ++v)
        store_some(out + v * LANES, totals[v], v + 1 < VECTORS ? LANES : rest);
}

// `mix_part` over every head and the whole width. `weights` and `dots` are (count, heads).
template <bool DOTS>
INLINE void mix(const AttentionJob& job, const float* base, const Size* offsets,
                const float* weights, Size count, float* out, const float* other = nullptr,
                float* dots = nullptr) {
    for (Size head = 0; head < job.heads; ++head)
        for (Size first = 0; first < job.width; first += 4 * LANES) {
            const Size at = head * job.width + first,
                       width = std::min<Size>(job.width - first, 4 * LANES);
#define MIX_PART(VECTORS)                                                                    \
    mix_part<VECTORS>(base + at, offsets, weights + head, job.heads, count, width, out + at, \
                      DOTS ? other + at : nullptr, DOTS ? dots + head : nullptr)
            if (width > 3 * LANES) MIX_PART(4);
            else if (width > 2 * LANES) MIX_PART(3);
            else if (width > LANES) MIX_PART(2);
            else MIX_PART(1);
#undef MIX_PART
        }
}

inline int attention_threads(const AttentionJob& job, int threads) {
    return threads_for(job.targets * job.k * job.heads * (1 + job.width / 32.), threads);
}

inline void attention_forward(const AttentionJob& job, const float* bias, float* out,
                              float* weights, int threads) {
    const Size k = job.k, heads = job.heads, row = heads * job.width;
    parallel_blocks(
        job.targets, NODES_PER_TASK, attention_threads(job, threads), [&](Size start, Size stop) {
            Buffer<float> logits(k * LANES);
            Buffer<Size> offsets(k);
            Floats poison{};
            for (Size node = start; node < stop; ++node) {
                const std::int32_t* neighbors = job.neighbors + node * k;
                float* own_weights = weights + node * k * heads;
                for (Size first = 0; first < heads; first += LANES) {  // A lane for each head.
                    const Size lanes = heads - first;
                    const Floats target = load_some(job.target + node * heads + first, lanes);
                    Floats top = splat(-std::numeric_limits<float>::max()), total{};
                    for (Size slot = 0; slot < k; ++slot) {
                        Floats logit =
                            target + load_some(job.source + neighbors[slot] * heads + first, lanes);
                        poison += logit * 0;
                        logit =
                            greater(logit, logit * job.slope) + (bias ? bias[node * k + slot] : 0);
                        poison += greater(Floats{}, logit) * 0;
                        store(logits + slot * LANES, logit);
                        top = greater(top, logit);
                    }
                    for (Size slot = 0; slot < k; ++slot) {
                        const Floats weight = exponential(load(logits + slot * LANES) - top);
                        store(logits + slot * LANES, weight);
                        total += weight;
                    }
                    const Floats inverse = 1 / greater(total, splat(1));
                    for (Size slot = 0; slot < k; ++slot)
                        store_some(own_weights + slot * heads + first,
                                   load(logits + slot * LANES) * inverse, lanes);
                }
                for (Size slot = 0; slot < k; ++slot) offsets[slot] = neighbors[slot] * row;
                mix<false>(job, job.values, offsets, own_weights, k, out + node * row);
                for (Size at = 0; at < row; at += LANES)
                    poison += load_some(out + node * row + at, row - at) * 0;
            }
            require_finite(poison);
        });
}

// With g the gradient of `out`, a logit's is weight * (g_i . value_j - g_i . out_i). So one gather
// of g over the transposed graph serves the values and the logits alike.
inline void attention_backward(const AttentionJob& job, const AttentionGradients& d, int threads) {
    const Size k = job.k, heads = job.heads, row = heads * job.width;
    threads = attention_threads(job, threads);
    Buffer<float> expected(job.targets * heads), d_logits(job.targets * k * heads);
    parallel_blocks(job.targets * heads, 1024, threads_for(job.targets * row / 4, threads),
                    [&](Size start, Size stop) {
                        for (Size at = start; at < stop; ++at)
                            expected[at] =
                                dot(d.gradient + at * job.width, d.out + at * job.width, job.width);
                    });
    parallel_blocks(job.sources, NODES_PER_TASK, threads, [&](Size start, Size stop) {
        Size most = 0;
        for (Size node = start; node < stop; ++node)
            most = std::max(most, d.starts[node + 1] - d.starts[node]);
        Buffer<float> weights(most * heads), dots(most * heads);
        Buffer<Size> askers(most), offsets(most);
        for (Size node = start; node < stop; ++node) {
            const std::int64_t* edges = d.edges + d.starts[node];
            const Size count = d.starts[node + 1] - d.starts[node];
            for (Size n = 0; n < count; ++n) {
                askers[n] = edges[n] / k;
                offsets[n] = askers[n] * row;
                for (Size first = 0; first < heads; first += LANES)
                    store_some(weights + n * heads + first,
                               load_some(d.weights + edges[n] * heads + first, heads - first),
                               heads - first);
            }
            std::fill_n(&dots[0], count * heads, 0.f);
            mix<true>(job, d.gradient, offsets, weights, count, d.values + node * row,
                      job.values + node * row, dots);
            for (Size first = 0; first < heads; first += LANES) {
                const Size lanes = heads - first;
                const Floats source = load_some(job.source + node * heads + first, lanes);
                Floats total{};
                for (Size n = 0; n < count; ++n) {
                    const Size asker = askers[n] * heads + first, own = n * heads + first;
                    Floats change =
                        load_some(weights + own, lanes) *
                        (load_some(dots + own, lanes) - load_some(expected + asker, lanes));
                    change = source + load_some(job.target + asker, lanes) > 0 ? change
                                                                               : change * job.slope;
                    store_some(d_logits + edges[n] * heads + first, change, lanes);
                    total += change;
                }
                store_some(d.source + node * heads + first, total, lanes);
            }
        }
    });
    parallel_blocks(
        job.targets, 1024, threads_for(job.targets * k, threads), [&](Size start, Size stop) {
            for (Size node = start; node < stop; ++node)
                for (Size first = 0; first < heads; first += LANES) {
                    Floats total{};
                    for (Size edge = node * k; edge < (node + 1) * k; ++edge)
                        total += load_some(d_logits + edge * heads + first, heads - first);
                    store_some(d.target + node * heads + first, total, heads - first);
                }
        });
}
