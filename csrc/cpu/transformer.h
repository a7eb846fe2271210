// A transformer's linear maps and self-attention in integers, on one thread. Needs AVX2 or more.
//
// A tile multiplies a few rows by a panel of columns, stored as (words, PANEL). Everything around
// a product (norm, rounding, bias, GELU, softmax) happens while its data is in the cache.

constexpr int PRODUCT_ROWS = LANES == 16 ? 6 : 4, PANEL = TILE_VECTORS * LANES;
constexpr int GROUP_VECTORS = ROTATION_GROUP / LANES;
constexpr float LOG2_E = 1.44269504f;

// The low 22 bits are those of the nearest integer.
INLINE Ints nearest(Floats values) { return Ints(values + 12582912.f); }

// 2^x within a part in 10,000. The limits keep slow denormals and infinity out.
INLINE Floats quick_exp2(Floats x) {
    x = lesser(greater(x, splat(-60.f)), splat(60.f));
    const Floats r = x - rounded(x);
    const Floats series = ((0.0551716f * r + 0.2426111f) * r + 0.6932610f) * r + 0.9999281f;
    return Floats(Ints(series) + (nearest(x) << 23));
}

// The tanh form, which is within 5e-4 of the exact one.
INLINE Floats gelu(Floats x) {
    return x / (1.f + quick_exp2(x * (-2.3022082f - 0.1029432f * x * x)));
}

// Multiplies a group by a Hadamard matrix of ones and minus ones.
INLINE void rotate(Floats (&group)[GROUP_VECTORS]) {
    UNROLL for (int bit = 1; bit < LANES; bit *= 2) {
        const Floats sign = (LANE_NUMBERS & bit) == 0 ? splat(1.f) : splat(-1.f);
        UNROLL for (Floats& each : group) each = each * sign + swap_lanes(each, bit);
    }
    UNROLL for (int bit = 1; bit < GROUP_VECTORS; bit *= 2) {
        UNROLL for (int v = 0; v < GROUP_VECTORS; ++v) {
            if (v & bit) continue;
            const Floats other = group[v + bit];
            group[v + bit] = group[v] - other, group[v] += other;
        }
    }
}

// Rounds rows to bytes, each on a scale of its own. The rotation spreads the few large channels
// over their group; in a product of two rounded rows it cancels, but for a factor ROTATION_GROUP.
struct Rounder {
    const Size width, words = round_up(width, ROTATION_GROUP) / 4;
    const float* const scale;  // of each channel, padded with zeros
    Buffer<float> rotated{4 * words};
    Buffer<std::int32_t> column_codes{padded(words), 0};

    Rounder(Size width, const float* scale) : width(width), scale(scale) {}

    // Writes the bytes of `row - shift`, and returns their step. A row's have 128 added.
    template <bool IS_COLUMN = false>
    INLINE float round(const float* row, float shift, std::int32_t* codes) const {
        const Size length = width, end = 4 * words;
        float* const kept = rotated;
        Floats peak = splat(1e-20f), probe{};
        for (Size start = 0; start < end; start += ROTATION_GROUP) {
            Floats group[GROUP_VECTORS];
            UNROLL for (int v = 0; v < GROUP_VECTORS; ++v) {
                const Size at = start + v * LANES, count = std::max<Size>(length - at, 0);
                group[v] = length == end ? load(row + at) : load_some(row + at, count);
                group[v] = (group[v] - shift) * load(scale + at);
            }
            rotate(group);
            probe += group[0] * 0.f;
            UNROLL for (int v = 0; v < GROUP_VECTORS; ++v) {
                store(kept + start + v * LANES, group[v]);
                peak = greater(peak, magnitude(group[v]));
                if (IS_COLUMN && BYTE_PAIRS_SATURATE)
                    peak = greater(peak, magnitude(group[v] + swap_lanes(group[v], 1)));
            }
        }
        require_finite(probe);
        const float step = largest(peak) * (1.f / 127), inverse = 1 / step;
        for (Size at = 0; at < end; at += LANES) {
            const Floats steps = load(kept + at) * inverse + (IS_COLUMN ? 0.f : 128.f);
            store_narrow<std::int8_t>(codes + at / 4, nearest(steps));
        }
        return step;
    }

    INLINE void set_column(const float* row, const Int8Weights& to, Size column) const {
        to.steps[column] = round<true>(row, 0, column_codes) / ROTATION_GROUP;
        Ints total{};
        for (Size word = 0; word < words; word += LANES)
            total = add_byte_products(total, Ints{} + 0x01010101, load<Ints>(column_codes + word));
        to.offsets[column] = -128 * int(sum(to_floats(total)));
        std::int32_t* panel = to.panels + column / PANEL * PANEL * words + column % PANEL;
        for (Size word = 0; word < words; ++word) panel[word * PANEL] = column_codes[word];
    }
};

// Calls emit(row, column, products) for PRODUCT_ROWS rows and VECTORS vectors of columns. Bytes
// are unsigned in the rows. Meanwhile two words are fetched from `ahead` for each word of a row.
template <class Number, int VECTORS, class Emit>
INLINE void tile(const std::int32_t* rows, const std::int32_t* panels, Size words, Size column,
                 const std::int32_t* ahead, Emit emit) {
    const std::int32_t* panel = panels + column / PANEL * PANEL * words + column % PANEL;
    Ints totals[PRODUCT_ROWS][VECTORS];
    UNROLL for (int r = 0; r < PRODUCT_ROWS; ++r) {
        UNROLL for (int v = 0; v < VECTORS; ++v) totals[r][v] = Ints{};
    }
    Size word = 0;
    do {
        __builtin_prefetch(ahead + 2 * word, 0, 2);
        Ints columns[VECTORS];
        UNROLL for (int v = 0; v < VECTORS; ++v)
            columns[v] = load<Ints>(panel + word * PANEL + v * LANES);
        UNROLL for (int r = 0; r < PRODUCT_ROWS; ++r) {
            const Ints row = Ints{} + rows[r * words + word];
            UNROLL for (int v = 0; v < VECTORS; ++v)
                totals[r][v] = sizeof(Number) == 1
                                   ? add_byte_products(totals[r][v], row, columns[v])
                                   : add_products<std::int16_t>(totals[r][v], row, columns[v]);
        }
    } while (++word < words);
    UNROLL for (int r = 0; r < PRODUCT_ROWS; ++r) {
        UNROLL for (int v = 0; v < VECTORS; ++v) emit(r, column + v * LANES, totals[r][v]);
    }
}

// The tiles of the first `count` columns, rounded up to whole vectors.
template <class Number, class Emit>
INLINE void multiply(const std::int32_t* rows, const std::int32_t* panels, Size words, Size count,
                     Emit emit) {
    Size column = 0;
    for (; column + PANEL <= count; column += PANEL)
        tile<Number, TILE_VECTORS>(rows, panels, words, column, rows, emit);
    for (; column < count; column += LANES)
        tile<Number, 1>(rows, panels, words, column, rows, emit);
}

void round_weights(const float* weight, const float* scale, const Int8Weights& to) {
    const Rounder rounder(to.inputs, scale);
    for (Size output = 0; output < to.outputs; ++output)
        rounder.set_column(weight + output * to.inputs, to, output);
}

// The mean of a row, and the divisor of its layer norm.
INLINE std::pair<float, float> moments(const float* x, Size width, float epsilon) {
    const float mean = accumulate(width, [=](Floats& total, Size at, Size count) {
        total += load_some(x + at, count);
    }) / width;
    // Centred first: the mean square less the squared mean cancels in a row far from zero.
    const float squares = accumulate(width, [=](Floats& total, Size at, Size count) {
        const Floats gap = LANE_NUMBERS < int(count) ? load_some(x + at, count) - mean : Floats{};
        total += gap * gap;
    });
    return {mean, std::sqrt(squares / width + epsilon)};
}

// The arguments are copies, which stay in registers as no store can change them.
void int8_linear(const LinearJob job, const Int8Weights weights) {
    const Rounder rounder(weights.inputs, job.scale);
    const Size words = rounder.words, slots = round_up(job.rows, PRODUCT_ROWS);
    Buffer<float> steps(slots), residual_means(slots), residual_factors(slots);
    Buffer<std::int32_t> codes(slots * words);
    std::fill(codes + job.rows * words, codes + slots * words, 0);
    for (Size row = 0; row < job.rows; ++row) {
        const float* x = job.x + row * weights.inputs;
        const auto [mean, spread] =
            job.epsilon > 0 ? moments(x, weights.inputs, job.epsilon) : std::pair(0.f, 1.f);
        steps[row] = rounder.round(x, mean, codes + row * words) / spread;
        if (job.residual && job.residual_scale) {
            const auto [mean, spread] = moments(job.residual + row * weights.outputs,
                                                weights.outputs, job.residual_epsilon);
            residual_means[row] = mean, residual_factors[row] = 1 / spread;
        }
    }
    Floats probe{};
    for (Size first = 0; first < weights.outputs; first += PANEL) {
        for (Size top = 0; top < job.rows; top += PRODUCT_ROWS) {
            // The weights come from main memory, so each tile asks for a part of the next panel.
            const Size ahead = (first + PANEL + top / PRODUCT_ROWS * 2 % PANEL) * words;
            Ints totals[PRODUCT_ROWS][TILE_VECTORS];
            tile<std::int8_t, TILE_VECTORS>(
                codes + top * words, weights.panels + first * words, words, 0,
                weights.panels + ahead,
                [&](int r, Size column, Ints total) { totals[r][column / LANES] = total; });
            for (Size row = top; row < std::min(job.rows, top + PRODUCT_ROWS); ++row) {
                Floats y[TILE_VECTORS];
                UNROLL for (int v = 0; v < TILE_VECTORS; ++v) {
                    const Size column = first + v * LANES;
                    y[v] = to_floats(totals[row - top][v] + load<Ints>(weights.offsets + column)) *
                               (load(weights.steps + column) * steps[row]) +
                           load(job.bias + column);
                }
                UNROLL for (int v = 0; v < TILE_VECTORS; ++v) {
                    const Size at = row * weights.outputs + first + v * LANES;
                    const Size count = std::max<Size>(weights.outputs - first - v * LANES, 0);
                    if (job.residual) {
                        Floats added = load_some(job.residual + at, count);
                        if (job.residual_scale)
                            added = (added - residual_means[row]) * residual_factors[row] *
                                    load_some(job.residual_scale + first + v * LANES, count);
                        y[v] += added;
                        probe += y[v] * 0.f;
                    }
                    store_some(job.out + at, job.gelu ? gelu(y[v]) : y[v], count);
                }
            }
        }
    }
    require_finite(probe);
}

// Rounds each channel of a head's values to plus or minus `limit`, two tokens to a word.
INLINE void round_values(const float* values, Size tokens, Size stride, Size width, float limit,
                         std::int32_t* panels, float* steps) {
    const Size words = divide_up(tokens, 2);
    for (Size at = 0; at < width; at += LANES) {
        auto value = [&](Size token) {
            return token < tokens ? load_some(values + token * stride + at, width - at) : Floats{};
        };
        Floats peak = splat(1e-20f), probe{};
        for (Size token = 0; token < tokens; ++token)
            peak = greater(peak, magnitude(value(token))), probe += value(token) * 0.f;
        require_finite(probe);
        store(steps + at, peak / limit);
        const Floats inverse = limit / peak;
        std::int32_t* panel = panels + at / PANEL * PANEL * words + at % PANEL;
        for (Size word = 0; word < words; ++word)
            store(panel + word * PANEL, (nearest(value(2 * word) * inverse) & 0xffff) |
                                           nearest(value(2 * word + 1) * inverse) << 16);
    }
}

// Scores take 8 bits. The softmax's weights take 16, as 8 would lose their long tail.
void attend(const SelfAttentionJob job, const Size tokens) {
    const Size width = job.width, all = job.heads * width, stride = 3 * all;
    const Size slots = round_up(tokens, PANEL), value_words = divide_up(tokens, 2);
    const float limit = std::sqrt(2e9f / slots) - 1;  // No sum of such products overflows.
    Buffer<float> scale(round_up(width, ROTATION_GROUP), std::sqrt(LOG2_E / std::sqrt(width)));
    const Rounder rounder(width, scale);
    Buffer<std::int32_t> key_panels(slots * rounder.words, 0), key_offsets(slots, 0);
    Buffer<std::int32_t> value_panels(round_up(width, PANEL) * value_words);
    Buffer<std::int32_t> queries(PRODUCT_ROWS * rounder.words, 0), shares(PRODUCT_ROWS * slots, 0);
    Buffer<float> key_steps(slots, 0.f), value_steps(padded(width)), scores(PRODUCT_ROWS * slots);
    Buffer<float> past_the_end(slots, -INF);
    std::fill_n(&past_the_end[0], tokens, 0.f);
    const Int8Weights keys{key_panels, key_steps, key_offsets, tokens, width};
    for (Size head = 0; head < job.heads; ++head) {
        const float *q = job.qkv + head * width, *k = q + all;
        for (Size token = 0; token < tokens; ++token)
            rounder.set_column(k + token * stride, keys, token);
        round_values(k + all, tokens, stride, width, limit, value_panels, value_steps);
        for (Size top = 0; top < job.queries; top += PRODUCT_ROWS) {
            const int count = std::min<Size>(PRODUCT_ROWS, job.queries - top);
            float steps[PRODUCT_ROWS], normalisers[PRODUCT_ROWS];
            Floats peaks[PRODUCT_ROWS];
            std::fill_n(peaks, PRODUCT_ROWS, splat(-INF));
            for (int r = 0; r < count; ++r)
                steps[r] = rounder.round(q + (top + r) * stride, 0, queries + r * rounder.words);
            auto keep_score = [&](int r, Size key, Ints total) {
                const Floats product = to_floats(total + load<Ints>(key_offsets + key));
                const Floats score = product * load(key_steps + key) + load(past_the_end + key);
                peaks[r] = greater(peaks[r], score);
                store(scores + r * slots + key, score);
            };
            multiply<std::int8_t>(queries, key_panels, rounder.words, tokens, keep_score);
            for (int r = 0; r < count; ++r) {
                const float peak = largest(peaks[r]), step = steps[r], bits = std::log2(limit);
                Floats total{};
                for (Size key = 0; key < tokens; key += LANES) {
                    const Floats gap = load(scores + r * slots + key) - peak;
                    const Floats share = quick_exp2(gap * step + bits);
                    store_narrow<std::int16_t>(shares + r * value_words + key / 2, nearest(share));
                    total += rounded(share);
                }
                normalisers[r] = 1 / sum(total);
            }
            auto write = [&](int r, Size channel, Ints total) {
                if (r >= count) return;
                store_some(job.out + (top + r) * all + head * width + channel,
                           to_floats(total) * load(value_steps + channel) * normalisers[r],
                           width - channel);
            };
            multiply<std::int16_t>(shares, value_panels, value_words, width, write);
        }
    }
}

void self_attention(const SelfAttentionJob job) {
    SelfAttentionJob one = job;
    for (Size n = 0; n < job.sequences; ++n) {
        one.queries = std::min(job.queries, job.lengths[n]);
        attend(one, job.lengths[n]);
        one.qkv += job.lengths[n] * 3 * job.heads * job.width;
        one.out += one.queries * job.heads * job.width;
    }
}
