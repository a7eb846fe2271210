// Vectors of the level's width. Only this file knows an instruction set.

#define INLINE inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 16")

constexpr int LANES = CLUST_LANES;
constexpr float INF = std::numeric_limits<float>::infinity();

typedef float Floats __attribute__((vector_size(4 * LANES)));
typedef std::int32_t Ints __attribute__((vector_size(4 * LANES)));
typedef double Doubles __attribute__((vector_size(4 * LANES)));

template <class Vector = Floats>
INLINE Vector load(const void* from) {
    Vector vector;
    std::memcpy(&vector, from, sizeof vector);
    return vector;
}
template <class Vector>
INLINE void store(void* to, Vector vector) {
    std::memcpy(to, &vector, sizeof vector);
}

INLINE Floats splat(float value) { return value - Floats{}; }
INLINE Floats to_floats(Ints values) { return __builtin_convertvector(values, Floats); }
// Exact halves aside, the nearest integer to values below 2^22.
INLINE Floats rounded(Floats values) { return (values + 12582912.f) - 12582912.f; }

// Each level defines:
//   lesser, greater        the lane-wise minimum and maximum
//   at_most(a, b)          a bit for each lane where a <= b
//   load_some, store_some  the first `count` lanes, at most all; the others load as 0
//   sum, largest           over the lanes
//   add_products<Int>      adds to each lane the products of the integers packed in its 32 bits;
//                          the bytes of `columns` are unsigned
//   shift_in(low, high)    the last lane of `low`, then `high` without its last
// All but the baseline also define:
//   transpose              of LANES vectors
//   add_byte_products      add_products for bytes, of which a row's are unsigned if UNSIGNED_ROWS.
//                          With SHORT_SUMS a lane holds two sums of 16 bits, which wrap around,
//                          and two neighbouring bytes of a column must add up to at most 128 in
//                          size
//   pair_up                the low 16 bits of two vectors, as add_pair_products reads them
//   add_pair_products      adds the first of them times a word's low half, and the second times
//                          its high half
#if CLUST_LANES == 16

INLINE Floats lesser(Floats a, Floats b) { return _mm512_min_ps(a, b); }
INLINE Floats greater(Floats a, Floats b) { return _mm512_max_ps(a, b); }
INLINE Doubles lesser(Doubles a, Doubles b) { return _mm512_min_pd(a, b); }
INLINE Doubles greater(Doubles a, Doubles b) { return _mm512_max_pd(a, b); }
INLINE std::uint64_t at_most(Floats a, Floats b) { return _mm512_cmp_ps_mask(a, b, _CMP_LE_OQ); }
INLINE __mmask16 first_lanes(Size count) { return (1u << (count < 16 ? count : 16)) - 1; }
INLINE Floats load_some(const float* from, Size count) {
    return _mm512_maskz_loadu_ps(first_lanes(count), from);
}
INLINE void store_some(float* to, Floats values, Size count) {
    _mm512_mask_storeu_ps(to, first_lanes(count), values);
}
INLINE float sum(Floats values) { return _mm512_reduce_add_ps(values); }
INLINE float largest(Floats values) { return _mm512_reduce_max_ps(values); }
// In assembly, as GCC copies the accumulator around each use of the intrinsic.
template <class Int>
INLINE Ints add_products(Ints total, Ints columns, Ints row) {
    if (sizeof(Int) == 1) asm("vpdpbusd %2, %1, %0" : "+v"(total) : "v"(columns), "v"(row));
    else asm("vpdpwssd %2, %1, %0" : "+v"(total) : "v"(columns), "v"(row));
    return total;
}
INLINE Doubles shift_in(Doubles low, Doubles high) {
    return Doubles(_mm512_alignr_epi64(__m512i(high), __m512i(low), 7));
}
constexpr Ints LANE_NUMBERS{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
INLINE void transpose(Floats (&v)[LANES]) {
    UNROLL for (int step = 0; step < 4; ++step) {
        UNROLL for (int n = 0; n < LANES; ++n) {
            if (n >> step & 1) continue;
            const int bit = 1 << step;
            const Ints from =
                (LANE_NUMBERS & bit) == 0 ? LANE_NUMBERS : LANE_NUMBERS + (LANES - bit);
            const Floats a = v[n], b = v[n + bit];
            v[n] = _mm512_permutex2var_ps(a, __m512i(from), b);
            v[n + bit] = _mm512_permutex2var_ps(a, __m512i(from + bit), b);
        }
    }
}
constexpr bool UNSIGNED_ROWS = true, SHORT_SUMS = false;
INLINE Ints add_byte_products(Ints total, Ints row, Ints columns) {
    return add_products<std::int8_t>(total, row, columns);
}

#elif CLUST_LANES == 8

INLINE Floats lesser(Floats a, Floats b) { return _mm256_min_ps(a, b); }
INLINE Floats greater(Floats a, Floats b) { return _mm256_max_ps(a, b); }
INLINE Doubles lesser(Doubles a, Doubles b) { return _mm256_min_pd(a, b); }
INLINE Doubles greater(Doubles a, Doubles b) { return _mm256_max_pd(a, b); }
INLINE std::uint64_t at_most(Floats a, Floats b) {
    return _mm256_movemask_ps(_mm256_cmp_ps(a, b, _CMP_LE_OQ));
}
INLINE __m256i first_lanes(Size count) {
    return __m256i(Ints{0, 1, 2, 3, 4, 5, 6, 7} < int(count));
}
INLINE Floats load_some(const float* from, Size count) {
    return count >= LANES ? load(from) : Floats(_mm256_maskload_ps(from, first_lanes(count)));
}
INLINE void store_some(float* to, Floats values, Size count) {
    if (count >= LANES) store(to, values);
    else _mm256_maskstore_ps(to, first_lanes(count), values);
}
INLINE float sum(Floats values) {
    __m128 half = _mm256_castps256_ps128(values) + _mm256_extractf128_ps(values, 1);
    half += _mm_movehl_ps(half, half);
    return half[0] + half[1];
}
INLINE float largest(Floats values) {
    __m128 half = _mm_max_ps(_mm256_castps256_ps128(values), _mm256_extractf128_ps(values, 1));
    half = _mm_max_ps(half, _mm_movehl_ps(half, half));
    return std::max(half[0], half[1]);
}
template <class Int>
INLINE Ints add_products(Ints total, Ints columns, Ints row) {
    static_assert(sizeof(Int) == 2, "AVX2's byte products saturate");
    total += Ints(_mm256_madd_epi16(__m256i(columns), __m256i(row)));
    asm("" : "+x"(total));  // Keeps GCC from regrouping the sums, which spills them.
    return total;
}
INLINE Doubles shift_in(Doubles low, Doubles high) {
    return _mm256_shuffle_pd(_mm256_permute2f128_pd(low, high, 0x21), high, 0b0101);
}
constexpr Ints LANE_NUMBERS{0, 1, 2, 3, 4, 5, 6, 7};
INLINE void transpose(Floats (&v)[LANES]) {
    Floats twos[LANES], fours[LANES];
    UNROLL for (int n = 0; n < LANES; n += 2) {
        twos[n] = _mm256_unpacklo_ps(v[n], v[n + 1]);
        twos[n + 1] = _mm256_unpackhi_ps(v[n], v[n + 1]);
    }
    UNROLL for (int n = 0; n < LANES; n += 2) {
        const int from = n / 4 * 4 + n / 2 % 2;
        fours[n] = _mm256_shuffle_ps(twos[from], twos[from + 2], 0x44);
        fours[n + 1] = _mm256_shuffle_ps(twos[from], twos[from + 2], 0xee);
    }
    UNROLL for (int n = 0; n < 4; ++n) {
        v[n] = _mm256_permute2f128_ps(fours[n], fours[n + 4], 0x20);
        v[n + 4] = _mm256_permute2f128_ps(fours[n], fours[n + 4], 0x31);
    }
}
// Widening every product would take a second multiplication for each.
constexpr bool UNSIGNED_ROWS = true, SHORT_SUMS = true;
INLINE Ints add_byte_products(Ints total, Ints row, Ints columns) {
    const __m256i pairs = _mm256_maddubs_epi16(__m256i(row), __m256i(columns));
    total = Ints(_mm256_add_epi16(__m256i(total), pairs));
    asm("" : "+x"(total));
    return total;
}

#else

template <class Vector>
INLINE Vector lesser(Vector a, Vector b) {
    return a < b ? a : b;
}
template <class Vector>
INLINE Vector greater(Vector a, Vector b) {
    return a > b ? a : b;
}
INLINE std::uint64_t at_most(Floats a, Floats b) {
    const Ints bits = (a <= b) & Ints{1, 2, 4, 8};
    return bits[0] | bits[1] | bits[2] | bits[3];
}
INLINE Floats load_some(const float* from, Size count) {
    if (count >= LANES) return load(from);
    return Floats{from[0], count > 1 ? from[1] : 0, count > 2 ? from[2] : 0, 0};
}
INLINE void store_some(float* to, Floats values, Size count) {
    if (count >= LANES) return store(to, values);
    for (int lane = 0; lane < count; ++lane) to[lane] = values[lane];
}
INLINE float sum(Floats v) { return (v[0] + v[2]) + (v[1] + v[3]); }
INLINE float largest(Floats v) { return std::max(std::max(v[0], v[2]), std::max(v[1], v[3])); }
template <class Int>
Ints add_products(Ints total, Ints columns, Ints row);  // Unused: this level stays in floats.
INLINE Doubles shift_in(Doubles low, Doubles high) { return Doubles{low[1], high[0]}; }

#endif

#if CLUST_LANES > 4

INLINE Ints pair_up(Ints first, Ints second) { return (first & 0xffff) | second << 16; }
INLINE Ints add_pair_products(Ints total, Ints pairs, std::int32_t word) {
    return add_products<std::int16_t>(total, pairs, Ints{} + word);
}

#elif defined(CLUST_TARGET)

constexpr Ints LANE_NUMBERS{0, 1, 2, 3};
INLINE void transpose(Floats (&v)[LANES]) {
    const float32x4x2_t even = vzipq_f32(v[0], v[2]), odd = vzipq_f32(v[1], v[3]);
    UNROLL for (int n = 0; n < 2; ++n) {
        v[2 * n] = vzip1q_f32(even.val[n], odd.val[n]);
        v[2 * n + 1] = vzip2q_f32(even.val[n], odd.val[n]);
    }
}
constexpr bool UNSIGNED_ROWS = false, SHORT_SUMS = false;
// In assembly, as Clang before 16 hides the intrinsic unless the whole file may use it.
INLINE Ints add_byte_products(Ints total, Ints row, Ints columns) {
    asm("sdot %0.4s, %1.16b, %2.16b" : "+w"(total) : "w"(row), "w"(columns));
    return total;
}
INLINE Ints pair_up(Ints first, Ints second) {
    return Ints(vuzp1q_s16(int16x8_t(first), int16x8_t(second)));
}
INLINE Ints add_pair_products(Ints total, Ints pairs, std::int32_t word) {
    const int16x4_t halves = int16x4_t(vdup_n_s32(word));
    const int32x4_t low =
        vmlal_lane_s16(int32x4_t(total), vget_low_s16(int16x8_t(pairs)), halves, 0);
    return Ints(vmlal_high_lane_s16(low, int16x8_t(pairs), halves, 1));
}

#endif

// The word in every lane. As a float, its load takes no arithmetic unit.
INLINE Ints repeated(const std::int32_t* word) {
#if CLUST_LANES == 8
    Ints all;
    asm("vbroadcastss %1, %0" : "=x"(all) : "m"(*word));
    return all;
#else
    return Ints{} + *word;
#endif
}

// Adds the lanes' 16-bit halves, each by itself.
INLINE Ints add_halves(Ints a, Ints b) {
    typedef std::int16_t Halves __attribute__((vector_size(sizeof(Ints))));
    return Ints(Halves(a) + Halves(b));
}

// Lanes 2, 3, 0, 1, 6, 7, 4, 5 and so on.
INLINE Ints swap_pairs(Ints values) {
    Ints swapped;
    UNROLL for (int lane = 0; lane < LANES; ++lane) swapped[lane] = values[lane ^ 2];
    return swapped;
}

INLINE Floats magnitude(Floats values) { return Floats(Ints(values) & 0x7fffffff); }

// Adding `value * 0` to such a total makes it NaN if the value is not finite.
INLINE void require_finite(Floats total) {
    if (!(sum(total) == 0)) throw NotFinite();
}

// exp(x) for x < 80, within 2e-7. Below 1e-30 it gives 0, which keeps slow denormals out.
INLINE Floats exponential(Floats x) {
    const Floats kept = greater(x, splat(-70.f));
    const Floats n = rounded(kept * 1.44269504f);
    const Floats r = (kept - n * 0.693359375f) + n * 2.12194440e-4f;
    Floats series = r * (1.f / 720) + 1.f / 120;
    UNROLL for (float term : {1.f / 24, 1.f / 6, 0.5f, 1.f, 1.f})
        series = series * r + term;
    const Ints power = __builtin_convertvector(n, Ints) * (1 << 23);
    return Floats((Ints(series) + power) & (x > -69.f));
}

// Sums term(total, at, count) over the vectors of `length` floats, in four chains to hide latency.
template <class Term>
INLINE float accumulate(Size length, Term term) {
    Floats totals[4] = {};
    Size at = 0;
    for (; at + 4 * LANES <= length; at += 4 * LANES) {
        UNROLL for (int chain = 0; chain < 4; ++chain)
            term(totals[chain], at + chain * LANES, LANES);
    }
    for (; at + LANES <= length; at += LANES) term(totals[0], at, LANES);
    if (at < length) term(totals[1], at, length - at);
    return sum((totals[0] + totals[1]) + (totals[2] + totals[3]));
}

INLINE float dot(const float* a, const float* b, Size length) {
    return accumulate(length, [=](Floats& total, Size at, Size count) {
        total += load_some(a + at, count) * load_some(b + at, count);
    });
}

INLINE float squared_distance(const float* a, const float* b, Size length) {
    return accumulate(length, [=](Floats& total, Size at, Size count) {
        const Floats gap = load_some(a + at, count) - load_some(b + at, count);
        total += gap * gap;
    });
}

// to += factor * from
INLINE void add_scaled(float* to, float factor, const float* from, Size length) {
    Size at = 0;
    for (; at + LANES <= length; at += LANES)
        store(to + at, load(to + at) + factor * load(from + at));
    if (const Size rest = length - at)
        store_some(to + at, load_some(to + at, rest) + factor * load_some(from + at, rest), rest);
}
