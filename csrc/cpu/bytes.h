// Rows of floats rounded to bytes, and their products: the core of a transformer in integers.
//
// Rows are taken LANES at a time, one in each lane, so that no step works across lanes. Such a
// block is stored as (words, LANES), with four channels to a word.

typedef std::uint32_t Words __attribute__((vector_size(4 * LANES)));
typedef std::int8_t Bytes __attribute__((vector_size(4 * LANES)));

constexpr int GROUP_WORDS = ROTATION_GROUP / 4;
constexpr float ROUNDING = 12582912.f;  // Added to a float, it leaves the nearest integer's bits.

// With SHORT_SUMS, GROUP_WORDS words are summed in 16 bits. By Cauchy and Schwarz they fit if the
// 16 bytes that meet in a sum are no longer than this, which leaves 2 each for the rounding.
constexpr float LONGEST_ROW = 196, LONGEST_COLUMN = 163;
static_assert((LONGEST_ROW + 2) * (LONGEST_COLUMN + 2) < 32768);

// The low 22 bits are those of the nearest integer.
INLINE Words nearest(Floats values) { return Words(values + ROUNDING); }

// The larger of `peak` and the size of `values`. Compared as integers, NaN is the largest.
INLINE Floats raised(Floats peak, Floats values) {
    const Ints a = Ints(peak), b = Ints(magnitude(values));
    return Floats(a > b ? a : b);
}

// 2^x within a part in 10,000, for x under 128. The floor keeps slow denormals out.
INLINE Floats quick_exp2(Floats x) {
    x = greater(x, splat(-60.f));
    const Floats r = x - rounded(x);
    const Floats series = ((0.0551716f * r + 0.2426111f) * r + 0.6932610f) * r + 0.9999281f;
    return Floats(Words(series) + (nearest(x) << 23));
}

// Multiplies the vectors by a Hadamard matrix of ones and minus ones.
template <int COUNT>
INLINE void rotate(Floats (&vectors)[COUNT]) {
    UNROLL for (int step = 0; step < __builtin_ctz(COUNT); ++step) {
        UNROLL for (int v = 0; v < COUNT; ++v) {
            if (v >> step & 1) continue;
            const Floats other = vectors[v + (1 << step)];
            vectors[v + (1 << step)] = vectors[v] - other, vectors[v] += other;
        }
    }
}

inline Size words_of(Size width) { return round_up(width, ROTATION_GROUP) / 4; }

// Rounds rows, each on a scale of its own. The rotation spreads the few large channels over their
// group; in a product of two rounded rows it cancels, but for a factor ROTATION_GROUP.
class Rounder {
public:
    // `scale` has a factor for each channel, and is padded with zeros.
    Rounder(Size width, const float* scale) : width_(width), scale_(scale) {}

    // Fills a block of `to` from up to LANES rows, less each one's `shift`. A column is the right
    // side of a product, and a row the left.
    template <bool IS_COLUMN>
    void round(const float* x, Size stride, Size count, const float* shift, const Int8Rows& to,
               Size block) const {
        const Size words = words_of(width_);
        const float* const rotated = rotated_;
        Floats peak = turn(x, stride, count, shift ? load(shift) : Floats{});
        require_finite(peak * 0.f);
        if constexpr (SHORT_SUMS) peak = greater(peak, room_for_short_sums<IS_COLUMN>(peak));
        const Floats inverse = 127.f / peak;
        store(to.steps + block * LANES, peak / (IS_COLUMN ? 127.f * ROTATION_GROUP : 127.f));
        std::int32_t* const codes = to.codes + block * words * LANES;
        for (Size word = 0; word < words; ++word) {
            // Each term is a byte with 128 added, beneath the high bits of ROUNDING.
            Words bytes = -(nearest(Floats{}) + (nearest(Floats{}) << 8));
            UNROLL for (int n = 0; n < 4; ++n)
                bytes += Words(load(rotated + (4 * word + n) * LANES) * inverse + (ROUNDING + 128))
                         << 8 * n;
            store(codes + word * LANES, IS_COLUMN || !UNSIGNED_ROWS ? bytes ^ 0x80808080 : bytes);
        }
        if constexpr (IS_COLUMN) {
            const Size run = SHORT_SUMS ? GROUP_WORDS : words;
            for (Size first = 0; first < words; first += run) {
                Ints total{};
                for (Size word = first; UNSIGNED_ROWS && word < first + run; ++word)
                    total = add_byte_products(total, Ints(Words{} + 0x80808080),
                                              Ints(-load<Bytes>(codes + word * LANES)));
                store(to.offsets + (block * words + first) / run * LANES, total);
            }
        }
    }

private:
    // Fills `rotated_` with a vector for each channel, and returns the largest sizes in it.
    INLINE Floats turn(const float* x, Size stride, Size count, Floats shift) const {
        constexpr int PARTS = ROTATION_GROUP / LANES;
        const Size width = width_, groups = divide_up(width, ROTATION_GROUP);
        const float* const scale = scale_;
        float* const rotated = rotated_;
        Floats peaks[2] = {splat(1e-20f), splat(1e-20f)};
        for (Size group = 0; group < groups; ++group) {
            Floats parts[PARTS][LANES];
            for (int part = 0; part < PARTS; ++part) {
                const Size at = group * ROTATION_GROUP + part * LANES;
                Floats square[LANES];
                if (count >= LANES && at + LANES <= width) {
                    const float* from = x + at;
                    UNROLL for (Floats& row : square) row = load(from), from += stride;
                } else {
                    UNROLL for (int r = 0; r < LANES; ++r)
                        square[r] = r < count && at < width
                                        ? load_some(x + r * stride + at, width - at) : Floats{};
                }
                transpose(square);
                UNROLL for (int c = 0; c < LANES; ++c)
                    square[c] = (square[c] - shift) * scale[at + c];
                rotate(square);
                UNROLL for (int c = 0; c < LANES; ++c) parts[part][c] = square[c];
            }
            UNROLL for (int c = 0; c < LANES; ++c) {
                Floats across[PARTS];
                UNROLL for (int part = 0; part < PARTS; ++part) across[part] = parts[part][c];
                rotate(across);
                UNROLL for (int part = 0; part < PARTS; ++part) {
                    // Dealt out, a large group's words fall into different short sums.
                    const Size n = (part * LANES + c) / 4;
                    const Size word = SHORT_SUMS ? n * groups + group : group * GROUP_WORDS + n;
                    store(rotated + (4 * word + c % 4) * LANES, across[part]);
                    peaks[part % 2] = raised(peaks[part % 2], across[part]);
                }
            }
        }
        return raised(peaks[0], peaks[1]);
    }

    // The least size that 127 can stand for, if no short sum is to overflow.
    template <bool IS_COLUMN>
    INLINE Floats room_for_short_sums(Floats peak) const {
        const Floats unit = 1.f / peak;  // Squares of the values themselves could overflow.
        const float *from = rotated_, *end = from + 4 * words_of(width_) * LANES;
        Floats longest{}, pairs{};
        for (; from < end; from += ROTATION_GROUP * LANES) {
            Floats squares[4] = {};
            UNROLL for (int c = 0; c < ROTATION_GROUP; c += 2) {
                const Floats a = load(from + c * LANES) * unit,
                             b = load(from + (c + 1) * LANES) * unit;
                squares[c % 4] += a * a, squares[c % 4 + 1] += b * b;
                if (IS_COLUMN) pairs = raised(pairs, a + b);
            }
            longest = greater(longest, greater(squares[0] + squares[1], squares[2] + squares[3]));
        }
        for (int lane = 0; lane < LANES; ++lane) longest[lane] = std::sqrt(longest[lane]);
        return peak * greater(pairs, longest * (127 / (IS_COLUMN ? LONGEST_COLUMN : LONGEST_ROW)));
    }

    const Size width_;
    const float* const scale_;
    const Buffer<float> rotated_{4 * words_of(width_) * LANES};
};

// Room for `count` rounded rows.
struct Int8Buffer {
    Int8Buffer(Size count, Size width) : count(padded(count)), width(width) {}
    Int8Rows rows() const { return {codes, steps, offsets, count, width}; }

    const Size count, width;
    const Buffer<std::int32_t> codes{count * words_of(width)};
    const Buffer<std::int32_t> offsets{count * words_of(width) / GROUP_WORDS};
    const Buffer<float> steps{count};
};

// The products of ROWS rows from `top`, all of one block, with VECTORS blocks of columns.
// Meanwhile a cache line is fetched from `ahead` for each group.
template <int ROWS, int VECTORS>
INLINE void multiply_bytes(const Int8Rows& rows, Size top, const Int8Rows& columns, Size block,
                           const std::int32_t* ahead, Ints (&totals)[ROWS][VECTORS]) {
    const Size words = words_of(rows.width), runs = SHORT_SUMS ? words / GROUP_WORDS : 1;
    const std::int32_t* left = rows.codes + top / LANES * LANES * words + top % LANES;
    const std::int32_t* right = columns.codes + block * words * LANES;
    const std::int32_t* offsets = columns.offsets + block * runs * LANES;
    const std::int32_t* const end = right + words * LANES;
    Ints sums[ROWS][VECTORS];
    UNROLL for (int r = 0; r < ROWS; ++r) {
        UNROLL for (int v = 0; v < VECTORS; ++v) {
            if (SHORT_SUMS) totals[r][v] = Ints{};
            else sums[r][v] = load<Ints>(offsets + v * LANES);
        }
    }
    do {
        if (ahead) __builtin_prefetch(ahead, 0, 2), ahead += 16;
        UNROLL for (int word = 0; word < GROUP_WORDS; ++word) {
            Ints column[VECTORS];
            UNROLL for (int v = 0; v < VECTORS; ++v)
                column[v] = load<Ints>(right + (v * words + word) * LANES);
            UNROLL for (int r = 0; r < ROWS; ++r) {
                const Ints row = Ints{} + left[word * LANES + r];
                UNROLL for (int v = 0; v < VECTORS; ++v) {
                    if (SHORT_SUMS && !word) sums[r][v] = load<Ints>(offsets + v * runs * LANES);
                    sums[r][v] = add_byte_products(sums[r][v], row, column[v]);
                }
            }
        }
        if constexpr (SHORT_SUMS) {
            UNROLL for (int r = 0; r < ROWS; ++r) {
                UNROLL for (int v = 0; v < VECTORS; ++v)
                    totals[r][v] = add_pair_products(totals[r][v], sums[r][v], 0x10001);
            }
            offsets += LANES;
        }
        left += GROUP_WORDS * LANES, right += GROUP_WORDS * LANES;
    } while (right < end);
    if constexpr (!SHORT_SUMS) {
        UNROLL for (int r = 0; r < ROWS; ++r) {
            UNROLL for (int v = 0; v < VECTORS; ++v) totals[r][v] = sums[r][v];
        }
    }
}

constexpr int PAIR_ROWS = 4, PAIR_VECTORS = LANES == 8 ? 2 : 4;

// The same in 16 bits, for what 8 would blur. A row is plain words; `columns` is blocks of them.
template <int VECTORS>
INLINE void multiply_pairs(const std::int32_t* rows, Size stride, const std::int32_t* columns,
                           Size words, Ints (&totals)[PAIR_ROWS][VECTORS]) {
    UNROLL for (int r = 0; r < PAIR_ROWS; ++r) {
        UNROLL for (int v = 0; v < VECTORS; ++v) totals[r][v] = Ints{};
    }
    Size word = 0;
    do {
        Ints column[VECTORS];
        UNROLL for (int v = 0; v < VECTORS; ++v)
            column[v] = load<Ints>(columns + (v * words + word) * LANES);
        UNROLL for (int r = 0; r < PAIR_ROWS; ++r) {
            UNROLL for (int v = 0; v < VECTORS; ++v)
                totals[r][v] = add_pair_products(totals[r][v], column[v], rows[r * stride + word]);
        }
    } while (++word < words);
}
