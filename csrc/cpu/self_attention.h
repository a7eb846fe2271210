// A transformer's self-attention in integers, on one thread. Scores take 8 bits. The softmax's
// weights take 16, as 8 would lose their long tail; a word holds two that lie LANES tokens apart.

class SelfAttention {
    static constexpr int ROWS = PAIR_ROWS, VECTORS = PAIR_VECTORS;
    static constexpr float LOG2_E = 1.44269504f;

public:
    SelfAttention(Size heads, Size width, Size longest)
        : width_(width), all_(heads * width), slots_(round_up(longest, 2 * LANES)) {}

    void run(const float* qkv, Size tokens, Size queries, float* out) {
        tokens_ = tokens;
        pairs_ = tokens / (2 * LANES) * LANES + std::min<Size>(tokens % (2 * LANES), LANES);
        limit_ = std::sqrt(2e9f / padded(tokens)) - 1;  // No sum of such products overflows.
        const Size stride = 3 * all_, end = round_up(tokens, 2 * LANES);
        std::fill_n(&past_the_end_[0], tokens, 0.f);
        std::fill(past_the_end_ + tokens, past_the_end_ + end, -INF);
        for (int r = 0; r < ROWS; ++r) store(scores_ + r * slots_ + end - LANES, splat(-INF));
        for (Size head = 0; head < all_; head += width_) {
            for (Size top = 0; top < tokens; top += LANES) {
                const float* q = qkv + top * stride + head;
                if (top < queries)
                    rounder_.round<false>(q, stride, queries - top, nullptr, queries_.rows(),
                                          top / LANES);
                rounder_.round<true>(q + all_, stride, tokens - top, nullptr, keys_.rows(),
                                     top / LANES);
            }
            round_values(qkv + 2 * all_ + head);
            for (Size top = 0; top < queries; top += ROWS)
                attend(top, queries - top, out + top * all_ + head);
        }
    }

private:
    // Rounds each channel to plus or minus `limit_`, and stores it as (channels / LANES, pairs).
    void round_values(const float* values) const {
        const Size tokens = tokens_, pairs = pairs_, stride = 3 * all_, width = width_;
        for (Size at = 0; at < width; at += LANES) {
            auto value = [=](Size token) {
                return load_some(values + token * stride + at, width - at);
            };
            Floats peak = splat(1e-20f);
            for (Size token = 0; token < tokens; ++token) peak = raised(peak, value(token));
            require_finite(peak * 0.f);
            store(value_steps_ + at, peak / limit_);
            const Floats inverse = limit_ / peak;
            std::int32_t* const to = values_ + at * pairs;
            for (Size pair = 0; pair < pairs; ++pair) {
                const Size token = pair + (pair & -LANES);
                const Floats second = token + LANES < tokens ? value(token + LANES) : Floats{};
                store(to + pair * LANES, pair_up(Ints(nearest(value(token) * inverse)),
                                                 Ints(nearest(second * inverse))));
            }
        }
    }

    // Of ROWS queries from `top`, of which the first `count` are real.
    void attend(Size top, Size count, float* out) const {
        const Size blocks = divide_up(tokens_, LANES), width = width_;
        Floats peaks[ROWS];
        UNROLL for (Floats& peak : peaks) peak = splat(-INF);
        Size block = 0;
        for (; block + VECTORS <= blocks; block += VECTORS) score<VECTORS>(top, block, peaks);
        for (; block < blocks; ++block) score<1>(top, block, peaks);
        float factors[ROWS];
        share_out(top, peaks, factors);
        Size at = 0;
        for (; at + VECTORS * LANES <= width; at += VECTORS * LANES)
            mix<VECTORS>(at, factors, count, out);
        for (; at < width; at += LANES) mix<1>(at, factors, count, out);
    }

    // The scores, but for each query's own step.
    template <int COUNT>
    INLINE void score(Size top, Size block, Floats (&peaks)[ROWS]) const {
        Ints totals[ROWS][COUNT];
        multiply_bytes(queries_.rows(), top, keys_.rows(), block, nullptr, totals);
        const Size slots = slots_, first = block * LANES;
        const float *steps = keys_.steps + first, *floor = past_the_end_ + first;
        float* const scores = scores_ + first;
        UNROLL for (int v = 0; v < COUNT; ++v) {
            const Floats step = load(steps + v * LANES), added = load(floor + v * LANES);
            UNROLL for (int r = 0; r < ROWS; ++r) {
                const Floats score = to_floats(totals[r][v]) * step + added;
                peaks[r] = greater(peaks[r], score);
                store(scores + r * slots + v * LANES, score);
            }
        }
    }

    // The softmax's weights, scaled so that the largest is `limit_`, and 1 over their sum.
    INLINE void share_out(Size top, const Floats (&peaks)[ROWS], float (&factors)[ROWS]) const {
        const Size tokens = tokens_, slots = slots_;
        const float bits = std::log2(limit_), *scores = scores_;
        std::int32_t* const shares = shares_;
        float peak[ROWS], step[ROWS];
        Words totals[ROWS] = {};
        UNROLL for (int r = 0; r < ROWS; ++r)
            peak[r] = largest(peaks[r]), step[r] = queries_.steps[top + r];
        for (Size key = 0; key < tokens; key += 2 * LANES) {
            UNROLL for (int r = 0; r < ROWS; ++r) {
                auto share = [&](Size at) __attribute__((always_inline)) {
                    const Floats gap = load(scores + r * slots + at) - peak[r];
                    return nearest(quick_exp2(gap * step[r] + bits)) - nearest(Floats{});
                };
                const Words low = share(key), high = share(key + LANES);
                store(shares + (r * slots + key) / 2, low | high << 16);
                totals[r] += low + high;
            }
        }
        UNROLL for (int r = 0; r < ROWS; ++r) factors[r] = 1 / sum(to_floats(Ints(totals[r])));
    }

    // The weighted means of COUNT vectors of channels from `first`.
    template <int COUNT>
    INLINE void mix(Size first, const float (&factors)[ROWS], Size count, float* out) const {
        const Size all = all_, width = width_;
        Ints totals[ROWS][COUNT];
        multiply_pairs(shares_, slots_ / 2, values_ + first * pairs_, pairs_, totals);
        UNROLL for (int v = 0; v < COUNT; ++v) {
            const Size at = first + v * LANES;
            const Floats steps = load(value_steps_ + at);
            UNROLL for (int r = 0; r < ROWS; ++r)
                if (r < count)
                    store_some(out + r * all + at, to_floats(totals[r][v]) * steps * factors[r],
                               width - at);
        }
    }

    const Size width_, all_, slots_;
    Size tokens_ = 0, pairs_ = 0;
    float limit_ = 0;
    const Buffer<float> scale_{round_up(width_, ROTATION_GROUP),
                               std::sqrt(LOG2_E / std::sqrt(float(width_)))};
    const Rounder rounder_{width_, scale_};
    const Int8Buffer queries_{slots_, width_}, keys_{slots_, width_};
    const Buffer<std::int32_t> values_{padded(width_) * slots_ / 2}, shares_{ROWS * slots_ / 2};
    const Buffer<float> value_steps_{padded(width_)}, scores_{ROWS * slots_}, past_the_end_{slots_};
};

void self_attention(const SelfAttentionJob job) {
    const Size all = job.heads * job.width, *end = job.lengths + job.sequences;
    SelfAttention attention(job.heads, job.width, *std::max_element(job.lengths, end));
    const float* qkv = job.qkv;
    float* out = job.out;
    for (const Size* length = job.lengths; length < end; ++length) {
        const Size queries = std::min(job.queries, *length);
        attention.run(qkv, *length, queries, out);
        qkv += *length * 3 * all, out += queries * all;
    }
}
