// Squared distances from a few rows to a leaf of 64, the inner loop of kNN and of the silhouette.
//
// Narrow rows are compared as floats, which is exact. Wide rows are rounded to 8 or 16 bits, for
// two to four times the products per instruction. Each row keeps the length of its rounding
// error, so by the triangle inequality an estimate is at most the two errors too long.

constexpr int LEAF = 64;
constexpr int TILE_ROWS = 4;
constexpr int TILE_VECTORS = LANES == 16 ? 4 : 2;

// Up to this width, floats are as quick as rounding and checking.
constexpr Size NARROW = LANES == 4 ? std::numeric_limits<Size>::max() : 32;

// Row lengths are padded with zeros to whole vectors.
inline Size padded(Size width) { return round_up(width, LANES); }

// The power of two that brings `largest` near 2^40, where squares neither overflow nor vanish.
inline double safe_scale(double largest) {
    return largest > 0 ? std::ldexp(1.0, 40 - std::ilogb(largest)) : 1.0;
}

// A point amid the rows that outliers do not move: the median of a few, column by column.
inline Buffer<float> middle_of(const float* x, Size rows, Size stride, Size width) {
    constexpr int SAMPLE = 15;
    Buffer<float> middle(padded(width), 0.f);
    for (Size at = 0; at < width; at += LANES) {
        Floats sorted[SAMPLE];
        for (int n = 0; n < SAMPLE; ++n) {
            Floats value = load_some(x + n * rows / SAMPLE * stride + at, width - at);
            for (int m = 0; m < n; ++m) {
                const Floats low = lesser(sorted[m], value);
                value = greater(sorted[m], value);
                sorted[m] = low;
            }
            sorted[n] = value;
        }
        store(middle + at, sorted[SAMPLE / 2]);
    }
    return middle;
}

// Rows in numbered slots, stored as `Number`s packed into 32-bit words.
template <class Number>
struct Coded {
    static constexpr bool EXACT = sizeof(Number) == 4;
    // AVX2 adds integers faster than it multiplies them, so Winograd's inner product (1968) pays:
    // a0 b0 + a1 b1 = (a0 + b1)(a1 + b0) - a0 a1 - b0 b1, with a0 and a1 from neighbouring words.
    static constexpr bool CROSSED = LANES == 8 && sizeof(Number) == 2;

    Size width, words;
    Buffer<std::int32_t> rows;    // (slots, words)
    Buffer<std::int32_t> panels;  // (leaves, words, LEAF), for rows that serve as a tile's columns
    Buffer<float> scale, norm, error;
    // Undoes the 128 that makes a panel's bytes unsigned, or if CROSSED the row's own a0 a1.
    Buffer<std::int32_t> offset;

    Coded(Size slots, Size width, bool with_panels)
        : width(width), words(EXACT ? width : padded(width) * sizeof(Number) / 4),
          rows(slots * words), panels(with_panels ? slots * words : 0), scale(slots), norm(slots),
          error(slots), offset(slots) {}

    // Both arguments are padded. Rounding is finest near `origin`.
    void encode(Size slot, const float* row, const float* origin) {
        Number* code = reinterpret_cast<Number*>(rows + slot * words);
        if constexpr (EXACT) {
            std::memcpy(code, row, 4 * width);
        } else {
            typedef Number Numbers __attribute__((vector_size(sizeof(Number) * LANES)));
            Floats peak{}, squares{}, missed{};
            for (Size at = 0; at < width; at += LANES) {
                const Floats value = load(row + at) - load(origin + at);
                peak = greater(peak, magnitude(value));
                squares += value * value;
            }
            // A code's length stays below 2^15.5, so that no product of two overflows.
            const float length = std::sqrt(sum(squares));
            constexpr int HIGHEST = std::numeric_limits<Number>::max() / (CROSSED ? 2 : 1);
            const float step = std::max({largest(peak) / HIGHEST,
                                         length / (46000 - std::sqrt(float(width))), 1e-18f});
            const float inverse = 1 / step;
            Ints total{}, code_squares{};
            for (Size at = 0; at < width; at += LANES) {
                const Floats value = load(row + at) - load(origin + at);
                const Floats steps = rounded(value * inverse), miss = value - steps * step;
                const Ints whole = __builtin_convertvector(steps, Ints);
                store(code + at, __builtin_convertvector(whole, Numbers));
                missed += miss * miss;
                if constexpr (CROSSED) total += whole * swap_pairs(whole);
                else total += whole;
                code_squares += whole * whole;
            }
            int code_sum = 0, code_norm = 0;
            for (int lane = 0; lane < LANES; ++lane)
                code_sum += total[lane], code_norm += code_squares[lane];
            // The margins cover float32 rounding, here and in `estimate`.
            scale[slot] = step;
            norm[slot] = step * step * code_norm * (1 - 1e-6f);
            error[slot] = std::sqrt(sum(missed)) * 1.001f + length * 3e-7f + 1e-18f;
            offset[slot] = CROSSED ? -code_sum / 2 : sizeof(Number) == 1 ? -128 * code_sum : 0;
        }
    }

    void fill_panel(Size leaf) {
        const std::int32_t flip = sizeof(Number) == 1 ? 0x80808080 : 0;
        const std::int32_t* __restrict from = rows + leaf * LEAF * words;
        std::int32_t* __restrict to = panels + leaf * LEAF * words;
        // Eight rows at a time: at a width such as 1,024, all rows compete for two cache sets.
        for (int first = 0; first < LEAF; first += 8)
            for (Size word = 0, n = words; word < n; ++word)
                for (int column = first; column < first + 8; ++column)
                    to[word * LEAF + column] = from[column * n + word] ^ flip;
    }
};

// out (TILE_ROWS, LEAF) = squared distances between the coded forms of `slots` and of `leaf`.
template <class Number>
INLINE void estimate(const Coded<Number>& a, const int* slots, const Coded<Number>& b, Size leaf,
                     float* out) {
    constexpr bool EXACT = Coded<Number>::EXACT, CROSSED = Coded<Number>::CROSSED;
    const Size words = a.words;
    const std::int32_t* rows[TILE_ROWS];
    UNROLL for (int r = 0; r < TILE_ROWS; ++r)
        rows[r] = a.rows + slots[r] * words;
    for (int first = 0; first < LEAF; first += TILE_VECTORS * LANES) {
        const std::int32_t* panel = b.panels + leaf * words * LEAF + first;
        Floats squares[TILE_ROWS][TILE_VECTORS];
        Ints products[TILE_ROWS][TILE_VECTORS];
        UNROLL for (int r = 0; r < TILE_ROWS; ++r) {
            UNROLL for (int v = 0; v < TILE_VECTORS; ++v) {
                squares[r][v] = Floats{};
                products[r][v] = Ints{} + (EXACT ? 0 : a.offset[slots[r]]);
                if (CROSSED)
                    products[r][v] += load<Ints>(b.offset + leaf * LEAF + first + v * LANES);
            }
        }
        Size word = 0;
        do {
            Ints columns[TILE_VECTORS], next_columns[TILE_VECTORS];
            UNROLL for (int v = 0; v < TILE_VECTORS; ++v) {
                columns[v] = load<Ints>(panel + word * LEAF + v * LANES);
                next_columns[v] = load<Ints>(panel + (word + CROSSED) * LEAF + v * LANES);
            }
            UNROLL for (int r = 0; r < TILE_ROWS; ++r) {
                const Ints row = repeated(rows[r] + word);
                const Ints next = repeated(rows[r] + word + CROSSED);
                UNROLL for (int v = 0; v < TILE_VECTORS; ++v) {
                    Ints& total = products[r][v];
                    if constexpr (EXACT) {
                        const Floats gap = Floats(columns[v]) - Floats(row);
                        squares[r][v] += gap * gap;
                    } else if constexpr (CROSSED) {
                        total = add_products<Number>(total, add_halves(row, next_columns[v]),
                                                     add_halves(next, columns[v]));
                    } else {
                        total = add_products<Number>(total, columns[v], row);
                    }
                }
            }
        } while ((word += 1 + CROSSED) < words);
        if constexpr (!EXACT) {
            UNROLL for (int r = 0; r < TILE_ROWS; ++r) {
                UNROLL for (int v = 0; v < TILE_VECTORS; ++v) {
                    const Size column = leaf * LEAF + first + v * LANES;
                    const Floats factor = -2 * a.scale[slots[r]] * load(b.scale + column);
                    squares[r][v] = to_floats(products[r][v]) * factor +
                                    (a.norm[slots[r]] + load(b.norm + column));
                }
            }
        }
        UNROLL for (int r = 0; r < TILE_ROWS; ++r) {
            UNROLL for (int v = 0; v < TILE_VECTORS; ++v)
                store(out + r * LEAF + first + v * LANES, squares[r][v]);
        }
    }
}
