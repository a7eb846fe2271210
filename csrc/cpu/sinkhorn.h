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

// Calls work(at, lanes) for each vector of a row.
template <class Work>
INLINE void each_vector(Size columns, Work work) {
    Size at = 0;
    for (; at + LANES <= columns; at += LANES) work(at, LANES);
    if (at < columns) work(at, columns - at);
}

// Calls work(n, ROWS) for `count` rows, ROWS at a time from row n. Rows that go together share
// their loads of the columns' weights and sums.
template <class Work>
INLINE void each_band(Size count, Work work) {
    Size n = 0;
    for (; n + 4 <= count; n += 4) work(n, std::integral_constant<int, 4>());
    for (; n < count; ++n) work(n, std::integral_constant<int, 1>());
}

// 2 ** (x * scale) within 3e-7, for exponents under 100 in magnitude. Having no range to guard, it
// takes half the instructions of `exponential`.
INLINE Floats mild_power(Floats x, float scale) {
    constexpr float WHOLE = 12582912.f;  // A sum with this has its integer part in its low bits.
    const Floats whole = x * scale + WHOLE, rest = x * scale - (whole - WHOLE);
    Floats series = rest * 1.32764718e-3f + 9.67554133e-3f;
    UNROLL for (float term : {5.55071327e-2f, 0.240221197f, 0.693146967f, 1.00000007f})
        series = series * rest + term;
    typedef std::uint32_t Bits __attribute__((vector_size(sizeof(Floats))));
    return Floats(Bits(series) + (Bits(whole) << 23));
}

// Fills ROWS rows of `codes` with exp(scores / epsilon), adds them to `sums`, and tells whether
// that was safe.
template <int ROWS, class Score>
INLINE bool exponentiate_mild(const Score* scores, double sharpness, Size columns, float* codes,
                              float* sums) {
    constexpr float MILD = 30, LOG2_E = 1.44269504f;
    const double unit = sizeof(Score) == 4 ? sharpness : 1;
    const float scale = unit * LOG2_E;
    Ints peak{};  // As integers, magnitudes keep their order and NaN is the largest.
    each_vector(columns, [&](Size at, Size lanes) {
        Floats total = load(sums + at);
        UNROLL for (int n = 0; n < ROWS; ++n) {
            const Score* from = scores + n * columns + at;
            Floats x{};
            if constexpr (sizeof(Score) == 4) x = load_some(from, lanes);
            else
                for (Size lane = 0; lane < lanes; ++lane) x[lane] = from[lane] * sharpness;
            if (n * LANES % 16 == 0) __builtin_prefetch(scores + ROWS * (columns + at) + n * LANES);
            const Ints size = Ints(magnitude(x));
            peak = size > peak ? size : peak;
            const Floats entry = mild_power(x, scale);
            store_some(codes + n * columns + at, entry, lanes);
            total += entry;
        }
        store(sums + at, total);
    });
    return sum(to_floats(Floats(peak) * float(unit) <= MILD)) == -LANES;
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

// For ROWS rows: 1 over the product with `weights`.
template <int ROWS>
INLINE void find_factors(const float* rows, const float* weights, Size columns, float* factors) {
    Floats totals[2][ROWS] = {};
    auto add = [&](int chain, Size at, Size lanes) {
        const Floats weight = load(weights + at);
        UNROLL for (int n = 0; n < ROWS; ++n)
            totals[chain][n] += load_some(rows + n * columns + at, lanes) * weight;
    };
    Size at = 0;
    for (; at + 2 * LANES <= columns; at += 2 * LANES) add(0, at, LANES), add(1, at + LANES, LANES);
    if (at + LANES <= columns) add(0, at, LANES), at += LANES;
    if (at < columns) add(1, at, columns - at);
    UNROLL for (int n = 0; n < ROWS; ++n) factors[n] = 1 / sum(totals[0][n] + totals[1][n]);
}

// With the rows in the cache, memory would stand idle. So fetch those `ahead`, in their order.
template <int ROWS>
INLINE void fetch(const float* ahead, Size at) {
    UNROLL for (int n = 0; n < ROWS * LANES; n += 16) __builtin_prefetch(ahead + ROWS * at + n);
}

// sums += the rows times their factors.
template <int ROWS>
INLINE void add_rows(const float* rows, const float* factors, Size columns, Size ahead,
                     float* sums) {
    Floats each[ROWS];
    UNROLL for (int n = 0; n < ROWS; ++n) each[n] = splat(factors[n]);
    each_vector(columns, [&](Size at, Size lanes) {
        fetch<ROWS>(rows + ahead, at);
        Floats total = load(sums + at);
        UNROLL for (int n = 0; n < ROWS; ++n)
            total += load_some(rows + n * columns + at, lanes) * each[n];
        store(sums + at, total);
    });
}

// Each row *= weights * its factor.
template <int ROWS>
INLINE void scale_rows(float* rows, const float* factors, Size columns, Size ahead,
                       const float* weights) {
    Floats each[ROWS];
    UNROLL for (int n = 0; n < ROWS; ++n) each[n] = splat(factors[n]);
    each_vector(columns, [&](Size at, Size lanes) {
        fetch<ROWS>(rows + ahead, at);
        const Floats weight = load(weights + at);
        UNROLL for (int n = 0; n < ROWS; ++n) {
            float* entries = rows + n * columns + at;
            store_some(entries, load_some(entries, lanes) * weight * each[n], lanes);
        }
    });
}

// Starts from `shifts`, or with none if `mild`, and then gives up if the scores are not mild.
template <class Score>
bool iterate(const SinkhornJob<Score>& job, std::vector<double> shifts, bool mild, Size block,
             int threads) {
    const Size columns = job.columns, stride = padded(columns), blocks = divide_up(job.rows, block);
    // Rows go in groups that stay in the cache, so that one's division does not hold up the next.
    constexpr Size MOST = 16;
    const Size group = std::clamp<Size>(1024 / columns * 4, 4, MOST);
    for (Size at = 0; at < columns; ++at)
        if (job.mass[at] == 0) shifts[at] = -INF;
    std::vector<double> factors(columns);
    Buffer<float> weights(stride, 0.f), block_sums(blocks * stride);
    std::atomic<bool> failed{false};
    bool stale = !mild;
    for (Size sweep = 0, sweeps = job.iterations;; ++sweep) {
        const bool last = sweep == sweeps;
        parallel_blocks(job.rows, block, threads, [&](Size start, Size stop) {
            float* sums = block_sums + start / block * stride;
            std::fill_n(sums, stride, 0.f);
            for (Size first = start; first < stop && !failed; first += group) {
                const Size count = std::min(group, stop - first);
                const Score* scores = job.scores + first * columns;
                float *codes = job.codes + first * columns, row_factors[MOST];
                const double sharpness = 1 / job.epsilon;
                if (mild && !sweep) {
                    each_band(count, [&](Size n, auto ROWS) {
                        if (!exponentiate_mild<ROWS>(scores + n * columns, sharpness, columns,
                                                     codes + n * columns, sums))
                            failed = true;
                    });
                    continue;
                }
                for (Size n = 0; stale && n < count; ++n)
                    row_factors[n] = exponential(splat(exponentiate(
                        scores + n * columns, shifts.data(), sharpness, columns,
                        codes + n * columns)))[0];
                if (sweep)
                    each_band(count, [&](Size n, auto ROWS) {
                        find_factors<ROWS>(codes + n * columns, weights, columns, row_factors + n);
                    });
                each_band(count, [&](Size n, auto ROWS) {
                    float *rows = codes + n * columns, *own = row_factors + n;
                    if (last) scale_rows<ROWS>(rows, own, columns, count * columns, weights);
                    else add_rows<ROWS>(rows, own, columns, count * columns, sums);
                });
            }
        });
        if (last || failed) return !failed;
        std::fill(factors.begin(), factors.end(), 0.);
        for (Size n = 0; n < blocks; ++n)
            for (Size at = 0; at < columns; ++at) factors[at] += block_sums[n * stride + at];
        stale = false;
        bool balanced = sweep > 0 && job.tolerance > 0;
        for (Size at = 0; balanced && at < columns; ++at) {
            const double wanted = job.mass[at] * job.rows / columns;
            balanced = std::abs(factors[at] * weights[at] - wanted) <= job.tolerance * wanted;
        }
        if (balanced) {  // The weights stay, and one more sweep writes the codes.
            sweeps = sweep + 1;
            continue;
        }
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
    const Size block = std::clamp<Size>((1 << 14) / job.columns * 4, 32, 1024);
    threads = threads_for(job.rows * job.columns / 8, threads);
    if (!iterate(job, std::vector<double>(job.columns), true, block, threads))
        iterate(job, column_shifts(job, block, threads), false, block, threads);
}
