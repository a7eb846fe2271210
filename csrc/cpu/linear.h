// A transformer's linear maps in 8 bits, on one thread. Everything around a product (norm,
// rounding, bias, residual, GELU) happens while its data is in the cache.

constexpr int LINEAR_ROWS = LANES == 16 ? 8 : 4;
constexpr int LINEAR_VECTORS = LANES == 16 ? 3 : LANES == 8 ? 2 : 6;
static_assert(OUTPUT_MULTIPLE % (LINEAR_VECTORS * LANES) == 0);

// The tanh form, which is within 5e-4 of the exact one.
INLINE Floats gelu(Floats x) {
    const Floats power = x * (-2.3022082f - 0.1029432f * x * x);
    return x / (1.f + quick_exp2(lesser(power, splat(60.f))));
}

void round_weights(const float* weight, const float* scale, const Int8Rows& to) {
    const Rounder rounder(to.width, scale);
    for (Size top = 0; top < round_up(to.count, OUTPUT_MULTIPLE); top += LANES)
        rounder.round<true>(weight + std::min(top, to.count) * to.width, to.width, to.count - top,
                            nullptr, to, top / LANES);
}

// What a layer norm subtracts from each row, and what it then multiplies by.
struct Norms {
    explicit Norms(Size rows) : means(padded(rows), 0.f), factors(padded(rows), 1.f) {}

    INLINE void measure(const float* rows, Size row, Size width, float epsilon) const {
        const float* x = rows + row * width;
        const float mean = accumulate(width, [=](Floats& total, Size at, Size count) {
            total += load_some(x + at, count);
        }) / width;
        // Centred first: the mean square less the squared mean cancels in a row far from zero.
        const float squares = accumulate(width, [=](Floats& total, Size at, Size count) {
            const Floats gap =
                LANE_NUMBERS < int(count) ? load_some(x + at, count) - mean : Floats{};
            total += gap * gap;
        });
        means[row] = mean, factors[row] = 1 / std::sqrt(squares / width + epsilon);
    }

    const Buffer<float> means, factors;
};

// Writes the outputs of ROWS rows from `top` and LINEAR_VECTORS vectors of columns from `first`.
// The result is NaN if a residual was not finite, and else 0.
template <int ROWS>
INLINE Floats linear_tile(const LinearJob& job, const Int8Rows& rows, const Int8Rows& weights,
                          const Norms& residual_norms, Size top, Size first) {
    constexpr Size COLUMNS = LINEAR_VECTORS * LANES;
    const Size words = words_of(rows.width), outputs = weights.count;
    // The weights come from main memory, so each tile asks for a part of the next columns.
    const Size ahead = (first + COLUMNS + top / LINEAR_ROWS * 2 % COLUMNS) * words;
    Ints totals[ROWS][LINEAR_VECTORS];
    multiply_bytes(rows, top, weights, first / LANES, weights.codes + ahead, totals);
    Floats probe{};
    auto write = [&](Size columns) __attribute__((always_inline)) {
        for (Size row = top; row < std::min(job.rows, top + ROWS); ++row) {
            UNROLL for (int v = 0; v < LINEAR_VECTORS; ++v) {
                const Size column = first + v * LANES, at = row * outputs + column;
                const Size count = columns - v * LANES;
                if (count <= 0) break;
                Floats y = to_floats(totals[row - top][v]) *
                               (load(weights.steps + column) * rows.steps[row]) +
                           load(job.bias + column);
                if (job.residual) {
                    Floats added = load_some(job.residual + at, count);
                    if (job.residual_scale)
                        added = (added - residual_norms.means[row]) * residual_norms.factors[row] *
                                load_some(job.residual_scale + column, count);
                    y += added, probe += added * 0.f;
                }
                store_some(job.out + at, job.gelu ? gelu(y) : y, count);
            }
        }
    };
    if (first + COLUMNS <= outputs) write(COLUMNS);
    else write(outputs - first);
    return probe;
}

// The arguments are copies, which stay in registers as no store can change them.
void int8_linear(const LinearJob job, const Int8Rows weights) {
    const Size width = weights.width;
    const Rounder rounder(width, job.scale);
    const Int8Buffer buffer(job.rows, width);
    const Int8Rows rows = buffer.rows();
    const Norms norms(job.rows), residual_norms(job.rows);
    for (Size top = 0; top < job.rows; top += LANES) {
        for (Size row = top; row < std::min(job.rows, top + LANES); ++row) {
            if (job.epsilon > 0) norms.measure(job.x, row, width, job.epsilon);
            if (job.residual && job.residual_scale)
                residual_norms.measure(job.residual, row, weights.count, job.residual_epsilon);
        }
        rounder.round<false>(job.x + top * width, width, job.rows - top, norms.means + top, rows,
                             top / LANES);
        store(rows.steps + top, load(rows.steps + top) * load(norms.factors + top));
    }
    Floats probe{};
    for (Size first = 0; first < weights.count; first += LINEAR_VECTORS * LANES) {
        Size top = 0;
        for (; top + LINEAR_ROWS / 2 < job.rows; top += LINEAR_ROWS)
            probe += linear_tile<LINEAR_ROWS>(job, rows, weights, residual_norms, top, first);
        for (; top < job.rows; top += 2)
            probe += linear_tile<2>(job, rows, weights, residual_norms, top, first);
    }
    require_finite(probe);
}

// Pixels stay exact and their weights take 16 bits, as 8 would lose a smooth picture's detail.
void pixel_linear(const PixelJob job) {
    typedef std::int16_t Shorts __attribute__((vector_size(2 * LANES)));
    constexpr Size COLUMNS = PAIR_VECTORS * LANES;
    const Size words = divide_up(job.inputs, 2), stride = round_up(job.outputs, PIXEL_OUTPUTS);
    const Buffer<std::int32_t> rows(round_up(job.rows, PAIR_ROWS) * words, 0),
        columns(COLUMNS * words);
    for (Size row = 0; row < job.rows; ++row) {
        const std::uint8_t* __restrict from = job.x + row * job.inputs;
        std::int32_t* __restrict to = rows + row * words;
        for (Size word = 0; word < job.inputs / 2; ++word)
            to[word] = from[2 * word] | from[2 * word + 1] << 16;
        if (job.inputs % 2) to[words - 1] = from[job.inputs - 1];
    }
    for (Size first = 0; first < job.outputs; first += COLUMNS) {
        for (Size word = 0; word < words; ++word) {
            UNROLL for (int v = 0; v < PAIR_VECTORS; ++v) {
                const std::int16_t* from = job.weights + 2 * word * stride + first + v * LANES;
                store(columns + (v * words + word) * LANES,
                      pair_up(__builtin_convertvector(load<Shorts>(from), Ints),
                              __builtin_convertvector(load<Shorts>(from + stride), Ints)));
            }
        }
        for (Size top = 0; top < job.rows; top += PAIR_ROWS) {
            Ints totals[PAIR_ROWS][PAIR_VECTORS];
            multiply_pairs(rows + top * words, words, columns, words, totals);
            UNROLL for (int r = 0; r < PAIR_ROWS; ++r) {
                UNROLL for (int v = 0; v < PAIR_VECTORS; ++v) {
                    const Size column = first + v * LANES;
                    if (top + r < job.rows && column < job.outputs)
                        store_some(job.out + (top + r) * job.outputs + column,
                                   to_floats(totals[r][v]) * load(job.steps + column),
                                   job.outputs - column);
                }
            }
        }
    }
}
