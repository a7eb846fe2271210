// Sinkhorn-Knopp with one exponential per entry and one sweep per iteration.
//
// The output holds exp((score + shift[column] - the row's largest such sum) / epsilon), which has
// a 1 in every row and, with the first shifts, in every column. Iterations only update a factor
// per column. When a factor strays far from 1 it moves into the shift and the entries are made
// anew, so the result is that of the log domain. Mild scores, such as cosines under the default
// epsilon, start without any shift, which saves a pass.

INLINE void exponentiate_in_place(float* values, Size count) {
    Size at = 0;
    for (; at + LANES <= count; at += LANES) store(values + at, exponential(load(values + at)));
    if (const Size rest = count - at)
        store_some(values + at, exponential(load_some(values + at, rest)), rest);
}

// Fills `codes` with exp(scores / epsilon), and tells whether that is safe.
template <class Score>
INLINE bool exponentiate_mild(const Score* scores, double sharpness, Size count, float* codes) {
    constexpr float MILD = 30;
    Ints mild = ~Ints{};
    // In one loop, so that the reads from memory overlap the arithmetic.
    auto fill = [&](Size at, Size lanes) {
        Floats scaled{};
        if constexpr (sizeof(Score) == 4) scaled = load_some(scores + at, lanes) * Score(sharpness);
        else
            for (Size lane = 0; lane < lanes; ++lane) scaled[lane] = scores[at + lane] * sharpness;
        mild &= magnitude(scaled) <= MILD;
        store_some(codes + at, exponential(scaled), lanes);
    };
    Size at = 0;
    for (; at + LANES <= count; at += LANES) {
        __builtin_prefetch(scores + at + 512);
        fill(at, LANES);
    }
    if (at < count) fill(at, count - at);
    return sum(to_floats(mild)) == -LANES;
}

// Fills `codes` with a row's entries, and returns the exponent that was taken out.
template <class Score>
INLINE double exponentiate(const Score* scores, const double* shifts, double sharpness,
                           Size columns, float* codes) {
    double top = -INF;
#pragma omp simd reduction(max : top)
    for (Size at = 0; at < columns; ++at) {
        const double shifted = scores[at] + shifts[at];
        top = shifted > top ? shifted : top;
    }
    for (Size at = 0; at < columns; ++at) codes[at] = (scores[at] + shifts[at] - top) * sharpness;
    exponentiate_in_place(codes, columns);
    return top * sharpness;
}

// Minus each column's largest score.
template <class Score>
std::vector<double> column_shifts(const SinkhornJob<Score>& job, Size block, int threads) {
    const Size columns = job.columns, blocks = divide_up(job.rows, block);
    Buffer<Score> tops(blocks * columns, -INF);
    parallel_blocks(job.rows, block, threads, [&](Size start, Size stop) {
        Score* __restrict top = tops + start / block * columns;
        int bad = 0;
        for (Size row = start; row < stop; ++row) {
            const Score* __restrict scores = job.scores + row * columns;
            for (Size at = 0; at < columns; ++at) {
                top[at] = scores[at] > top[at] ? scores[at] : top[at];
                bad |= !(std::abs(scores[at]) <= std::numeric_limits<float>::max());
            }
        }
        if (bad) throw NotFinite();
    });
    std::vector<double> shifts(columns, INF);
    for (Size n = 0; n < blocks; ++n)
        for (Size at = 0; at < columns; ++at)
            shifts[at] = std::min<double>(shifts[at], -tops[n * columns + at]);
    return shifts;
}

// What add_rows does, for VECTORS vectors of `lanes` columns from `at` on.
template <int VECTORS>
INLINE void add_strip(const float* rows, const float* factors, Size count, Size columns, Size at,
                      Size lanes, float* sums) {
    Floats totals[VECTORS];
    UNROLL for (int v = 0; v < VECTORS; ++v)
        totals[v] = load(sums + at + v * LANES);
#pragma GCC unroll 1
    for (Size n = 0; n < count; ++n) {
        UNROLL for (int v = 0; v < VECTORS; ++v) {
            // Memory would stand idle here, so fetch the next rows, in their order.
            if (v * LANES % 16 == 0)
                __builtin_prefetch(rows + count * (columns + at) + (n * VECTORS + v) * LANES);
            totals[v] += load_some(rows + n * columns + at + v * LANES, lanes) * factors[n];
        }
    }
    UNROLL for (int v = 0; v < VECTORS; ++v)
        store(sums + at + v * LANES, totals[v]);
}

// For `count` rows: sums += the rows times their factors.
INLINE void add_rows(const float* rows, const float* factors, Size count, Size columns,
                     float* sums) {
    Size at = 0;
    // Over a few rows, single vectors would spend their time entering and leaving the loop.
    for (; count <= 8 && at + 4 * LANES <= columns; at += 4 * LANES)
        add_strip<4>(rows, factors, count, columns, at, LANES, sums);
    for (; at + LANES <= columns; at += LANES)
        add_strip<1>(rows, factors, count, columns, at, LANES, sums);
    if (at < columns) add_strip<1>(rows, factors, count, columns, at, columns - at, sums);
}

// row *= weights * factor, while the row that lies `ahead` is fetched.
INLINE void scale_row(float* row, const float* weights, float factor, Size columns, Size ahead) {
    auto scale = [=](Size at, Size lanes) {
        store_some(row + at, load_some(row + at, lanes) * load(weights + at) * factor, lanes);
    };
    Size at = 0;
    for (; at + LANES <= columns; at += LANES) {
        __builtin_prefetch(row + ahead + at);
        scale(at, LANES);
    }
    if (at < columns) scale(at, columns - at);
}

// Starts from `shifts`, or with none if `mild`, and then gives up if the scores are not mild.
template <class Score>
bool iterate(const SinkhornJob<Score>& job, std::vector<double> shifts, bool mild, Size block,
             int threads) {
    const Size columns = job.columns, stride = padded(columns), blocks = divide_up(job.rows, block);
    // Rows go in groups that stay in the cache, so that one's division does not hold up the next.
    constexpr Size MOST = 16;
    const Size group = std::clamp<Size>(4096 / columns, 1, MOST);
    for (Size at = 0; at < columns; ++at)
        if (job.mass[at] == 0) shifts[at] = -INF;
    std::vector<double> factors(columns);
    Buffer<float> weights(stride, 0.f), block_sums(blocks * stride);
    std::atomic<bool> failed{false};
    bool stale = !mild;
    for (Size sweep = 0;; ++sweep) {
        const bool last = sweep == job.iterations;
        parallel_blocks(job.rows, block, threads, [&](Size start, Size stop) {
            float* sums = block_sums + start / block * stride;
            std::fill_n(sums, stride, 0.f);
            for (Size first = start; first < stop && !failed; first += group) {
                const Size count = std::min(group, stop - first);
                const Score* scores = job.scores + first * columns;
                float *codes = job.codes + first * columns, row_factors[MOST];
                if (mild && !sweep &&
                    !exponentiate_mild(scores, 1 / job.epsilon, count * columns, codes))
                    failed = true;
                for (Size n = 0; n < count; ++n) {
                    float* __restrict row = codes + n * columns;
                    const double exponent = stale
                                                ? exponentiate(scores + n * columns, shifts.data(),
                                                               1 / job.epsilon, columns, row)
                                                : 0;
                    const float factor = row_factors[n] =
                        sweep ? 1 / dot(row, weights, columns) : exponential(splat(exponent))[0];
                    if (last) scale_row(row, weights, factor, columns, count * columns);
                }
                if (!last) add_rows(codes, row_factors, count, columns, sums);
            }
        });
        if (last || failed) return !failed;
        std::fill(factors.begin(), factors.end(), 0.);
        for (Size n = 0; n < blocks; ++n)
            for (Size at = 0; at < columns; ++at) factors[at] += block_sums[n * stride + at];
        stale = false;
        for (Size at = 0; at < columns; ++at) {
            const bool used = factors[at] > 0 && job.mass[at] > 0;
            factors[at] = used ? job.mass[at] * job.rows / (columns * factors[at]) : 1;
            stale |= factors[at] < 1e-10 || factors[at] > 1e10;
        }
        for (Size at = 0; at < columns; ++at) {
            if (stale) shifts[at] += job.epsilon * std::log(factors[at]);
            weights[at] = job.mass[at] == 0 ? 0 : stale ? 1 : factors[at];
        }
        if (sweep % 64 == 63) check_interrupt();
    }
}

template <class Score>
void sinkhorn(const SinkhornJob<Score>& job, int threads) {
    const Size block = std::clamp<Size>((1 << 16) / job.columns, 32, 1024);
    threads = threads_for(job.rows * job.columns / 8, threads);
    if (!iterate(job, std::vector<double>(job.columns), true, block, threads))
        iterate(job, column_shifts(job, block, threads), false, block, threads);
}
