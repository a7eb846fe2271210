// Sinkhorn-Knopp with one exponential per entry and one sweep per iteration.
//
// The output holds exp((score + shift[column] - the row's largest such sum) / epsilon), which has
// a 1 in every row and, with the first shifts, in every column. Iterations only update a factor
// per column. When a factor strays far from 1 it moves into the shift and the entries are made
// anew, so the result is that of the log domain.

// Fills `codes` with a row's entries, and returns the exponent that was taken out.
template <class Score>
INLINE double exponentiate(const Score* scores, const double* shifts, double sharpness, Size columns,
                           float* codes) {
    constexpr int HALF = LANES / 2;
    Doubles tops[2] = {Doubles{} - INF, Doubles{} - INF};
    Size at = 0;
    for (; at + LANES <= columns; at += LANES) {
        alignas(64) double sums[LANES];
        for (int lane = 0; lane < LANES; ++lane) sums[lane] = scores[at + lane] + shifts[at + lane];
        UNROLL for (int v = 0; v < 2; ++v) tops[v] = greater(tops[v], load<Doubles>(sums + v * HALF));
    }
    tops[0] = greater(tops[0], tops[1]);
    double top = -INF;
    for (int lane = 0; lane < HALF; ++lane) top = std::max(top, tops[0][lane]);
    for (; at < columns; ++at) top = std::max(top, scores[at] + shifts[at]);
    for (at = 0; at < columns; ++at) codes[at] = (scores[at] + shifts[at] - top) * sharpness;
    for (at = 0; at + LANES <= columns; at += LANES) store(codes + at, exp_negative(load(codes + at)));
    if (const Size rest = columns - at) store_some(codes + at, exp_negative(load_some(codes + at, rest)), rest);
    return top * sharpness;
}

// Minus each column's largest score; minus infinity for a column without mass.
template <class Score>
std::vector<double> first_shifts(const SinkhornJob<Score>& job, Size block, int threads) {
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
        for (Size at = 0; at < columns; ++at) shifts[at] = std::min<double>(shifts[at], -tops[n * columns + at]);
    for (Size at = 0; at < columns; ++at)
        if (job.mass[at] == 0) shifts[at] = -INF;
    return shifts;
}

template <class Score>
void sinkhorn(const SinkhornJob<Score>& job, int threads) {
    const Size columns = job.columns, stride = padded(columns);
    const Size block = std::clamp<Size>((1 << 16) / columns, 32, 1024), blocks = divide_up(job.rows, block);
    threads = threads_for(job.rows * columns / 8, threads);
    std::vector<double> shifts = first_shifts(job, block, threads), factors(columns);
    Buffer<float> weights(stride, 0.f), block_sums(blocks * stride);
    bool stale = true;
    for (Size sweep = 0; sweep <= job.iterations; ++sweep) {
        const bool last = sweep == job.iterations;
        parallel_blocks(job.rows, block, threads, [&](Size start, Size stop) {
            float* sums = block_sums + start / block * stride;
            std::fill_n(sums, stride, 0.f);
            // Rows go in groups, so that one's division does not hold up the next one's sum.
            const Size group = std::clamp<Size>(4096 / columns, 1, 16);
            for (Size first = start; first < stop; first += group) {
                const Size count = std::min(group, stop - first);
                float row_factors[16];
                for (Size n = 0; n < count; ++n) {
                    const Size at = (first + n) * columns;
                    double exponent = 0;
                    if (stale)
                        exponent = exponentiate(job.scores + at, shifts.data(), 1 / job.epsilon, columns, job.codes + at);
                    row_factors[n] = sweep ? 1 / dot(job.codes + at, weights, columns) : exp_negative(splat(exponent))[0];
                }
                for (Size at = 0; at < columns; at += LANES) {
                    float* codes = job.codes + first * columns + at;
                    const Size lanes = columns - at;
                    if (last) {
                        const Floats weight = load(weights + at);
                        for (Size n = 0; n < count; ++n, codes += columns)
                            store_some(codes, load_some(codes, lanes) * weight * row_factors[n], lanes);
                    } else {
                        Floats total = load(sums + at);
                        for (Size n = 0; n < count; ++n, codes += columns) total += load_some(codes, lanes) * row_factors[n];
                        store(sums + at, total);
                    }
                }
            }
        });
        if (last) break;
        std::fill(factors.begin(), factors.end(), 0.);
        for (Size n = 0; n < blocks; ++n)
            for (Size at = 0; at < columns; ++at) factors[at] += block_sums[n * stride + at];
        stale = false;
        for (double& factor : factors) {
            factor = factor > 0 ? job.rows / (columns * factor) : 1;
            stale |= factor < 1e-8 || factor > 1e8;
        }
        for (Size at = 0; at < columns; ++at) {
            if (stale) shifts[at] += job.epsilon * std::log(factors[at]);
            weights[at] = job.mass[at] * (stale ? 1 : factors[at]);
        }
        if (sweep % 64 == 63) check_interrupt();
    }
}
