// Sinkhorn-Knopp in the log domain: code = exp(score / epsilon + row shift + column shift).
// Exponents are formed in double, as they can reach millions, and exponentiated in float.
#pragma once
#include "common.cuh"

constexpr double LOWEST = -1e300;

// The logarithm of a sum of exponentials, kept as exp(top) * sum.
struct LogSum {
    double top = LOWEST;
    float sum = 0;

    DEVICE void add(double exponent) {
        const float factor = __expf(-fabsf(float(exponent - top)));
        sum = exponent > top ? sum * factor + 1 : sum + factor;
        top = exponent > top ? exponent : top;
    }
    DEVICE double value() const { return top + logf(sum); }
    DEVICE LogSum over_warp() const {
        const double highest = warp_max(top);
        return {highest, warp_sum(sum * __expf(float(top - highest)))};
    }
};

DEVICE double score_at(const void* scores, Size is_double, Size at) {
    return is_double ? static_cast<const double*>(scores)[at]
                     : static_cast<const float*>(scores)[at];
}

// A thread for each column of each chunk of rows. Null `row_shifts` are zeros.
KERNEL sinkhorn_chunks(const void* scores, Size is_double, Size rows, Size columns,
                       double sharpness, const double* row_shifts, Size chunk_rows, double* chunks,
                       int* faults) {
    const Size column = thread_index() % columns, first = thread_index() / columns * chunk_rows;
    if (first >= rows) return;
    constexpr int IN_FLIGHT = 8;
    const Size stop = lesser(first + chunk_rows, rows);
    LogSum total;
    bool finite = true;
    const auto add_rows = [&](auto* typed) {
        for (Size row = first; row < stop; row += IN_FLIGHT) {
            decltype(+*typed) read[IN_FLIGHT];
#pragma unroll
            for (int n = 0; n < IN_FLIGHT; ++n)
                read[n] = typed[lesser(row + n, stop - 1) * columns + column];
#pragma unroll
            for (int n = 0; n < IN_FLIGHT; ++n) {
                if (row + n >= stop) break;
                finite &= is_finite(float(read[n]));
                total.add(read[n] * sharpness + (row_shifts ? row_shifts[row + n] : 0));
            }
        }
    };
    if (is_double) add_rows(static_cast<const double*>(scores));
    else add_rows(static_cast<const float*>(scores));
    if (!finite) faults[NOT_FINITE] = 1;
    chunks[thread_index()] = total.value();
}

// A warp for each column. Null `log_mass` is zeros.
KERNEL sinkhorn_columns(const double* chunks, Size n_chunks, Size columns, const double* log_mass,
                        double* column_shifts) {
    const Size column = warp_index();
    if (column >= columns) return;
    LogSum total;
#pragma unroll 8
    for (Size chunk = lane_index(); chunk < n_chunks; chunk += WARP)
        total.add(chunks[chunk * columns + column]);
    const double shift = (log_mass ? log_mass[column] : 0) - total.over_warp().value();
    if (lane_index() == 0) column_shifts[column] = shift;
}

// A warp for each row, for what `sweep` does not take. `codes` is null before the last iteration.
KERNEL sinkhorn_rows(const void* scores, Size is_double, Size rows, Size columns, double sharpness,
                     const double* column_shifts, double* row_shifts, float* codes) {
    const Size row = warp_index();
    if (row >= rows) return;
    LogSum total;
    for (Size column = lane_index(); column < columns; column += WARP)
        total.add(score_at(scores, is_double, row * columns + column) * sharpness +
                  column_shifts[column]);
    const double shift = -total.over_warp().value();
    if (lane_index() == 0) row_shifts[row] = shift;
    for (Size column = lane_index(); codes && column < columns; column += WARP) {
        const double exponent =
            score_at(scores, is_double, row * columns + column) * sharpness + column_shifts[column];
        codes[row * columns + column] = __expf(float(exponent + shift));
    }
}

// What sinkhorn_rows and then sinkhorn_chunks do, in one read: a block for each chunk of rows, and
// each thread holds COLUMNS entries of a row. With `codes`, it writes those in place of `chunks`.
//
// The columns' sums need no logarithms here. A code is at most 1, and as the columns were just
// scaled to their mass, each sums to at least its share of the total mass.
template <int COLUMNS>
DEVICE void sweep(const float* scores, Size rows, int columns, double sharpness,
                  const double* column_shifts, Size chunk_rows, double* chunks, float* codes) {
    constexpr int ROWS = 16 / COLUMNS;
    // Rows take turns at the two halves, so one barrier a row keeps writers behind readers.
    __shared__ double tops[2][WARP];
    __shared__ float sums[2][WARP];
    const int lane = lane_index(), warps = blockDim.x / WARP;
    const Size start = blockIdx.x * chunk_rows, stop = lesser(start + chunk_rows, rows);
    const auto column_of = [](int n) { return int(threadIdx.x + n * blockDim.x); };

    double shifts[COLUMNS];
    float totals[COLUMNS] = {}, ahead[ROWS][COLUMNS];
#pragma unroll
    for (int n = 0; n < COLUMNS; ++n)
        shifts[n] = column_of(n) < columns ? column_shifts[column_of(n)] : -infinite();
    const auto read_ahead = [&](int r, Size row) {
#pragma unroll
        for (int n = 0; n < COLUMNS; ++n)
            ahead[r][n] =
                row < stop && column_of(n) < columns ? scores[row * columns + column_of(n)] : 0;
    };
#pragma unroll
    for (int r = 0; r < ROWS; ++r) read_ahead(r, start + r);

    for (Size first = start; first < stop; first += ROWS) {
#pragma unroll
        for (int r = 0; r < ROWS; ++r) {
            const Size row = first + r;
            if (row >= stop) break;
            double exponents[COLUMNS], top = LOWEST;
#pragma unroll
            for (int n = 0; n < COLUMNS; ++n) {
                exponents[n] = ahead[r][n] * sharpness + shifts[n];
                top = greater(top, exponents[n]);
            }
            read_ahead(r, row + ROWS);
            top = warp_max(top);
            float terms[COLUMNS], sum = 0;
#pragma unroll
            for (int n = 0; n < COLUMNS; ++n) sum += terms[n] = __expf(float(exponents[n] - top));
            sum = warp_sum(sum);
            float factor = 1;
            if (warps > 1) {
                const int turn = row & 1, warp = threadIdx.x / WARP;
                if (!lane) tops[turn][warp] = top, sums[turn][warp] = sum;
                __syncthreads();
                const LogSum part =
                    lane < warps ? LogSum{tops[turn][lane], sums[turn][lane]} : LogSum{};
                const LogSum whole = part.over_warp();
                factor = __expf(float(top - whole.top));
                sum = whole.sum;
            }
            factor /= sum;
#pragma unroll
            for (int n = 0; n < COLUMNS; ++n) {
                totals[n] += terms[n] * factor;
                if (codes && column_of(n) < columns)
                    codes[row * columns + column_of(n)] = terms[n] * factor;
            }
        }
    }
#pragma unroll
    for (int n = 0; n < COLUMNS; ++n) {
        // A column without mass keeps its shift of minus infinity, whatever is written here.
        if (!codes && column_of(n) < columns)
            chunks[blockIdx.x * Size(columns) + column_of(n)] =
                shifts[n] > LOWEST ? logf(fmaxf(totals[n], 1e-37f)) - shifts[n] : 0;
    }
}

KERNEL __launch_bounds__(256)
    sinkhorn_sweep_4(const float* scores, Size rows, Size columns, double sharpness,
                     const double* column_shifts, Size chunk_rows, double* chunks, float* codes) {
    sweep<4>(scores, rows, columns, sharpness, column_shifts, chunk_rows, chunks, codes);
}

KERNEL __launch_bounds__(256)
    sinkhorn_sweep_16(const float* scores, Size rows, Size columns, double sharpness,
                      const double* column_shifts, Size chunk_rows, double* chunks, float* codes) {
    sweep<16>(scores, rows, columns, sharpness, column_shifts, chunk_rows, chunks, codes);
}
