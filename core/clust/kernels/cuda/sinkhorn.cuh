// Sinkhorn-Knopp in the log domain: code = exp(score / epsilon + row shift + column shift).
// Exponents are formed in double, as they can reach millions, and exponentiated in float.
#pragma once
#include "common.cuh"

// The logarithm of a sum of exponentials, kept as exp(top) * sum.
struct LogSum {
    double top = -1e300;
    float sum = 0;

    DEVICE void add(double exponent) {
        const float factor = expf(-fabsf(float(exponent - top)));
        sum = exponent > top ? sum * factor + 1 : sum + factor;
        top = exponent > top ? exponent : top;
    }
    DEVICE double value() const { return top + logf(sum); }
    DEVICE double warp_value() const {
        const double highest = warp_max(top);
        return highest + logf(warp_sum(sum * expf(float(top - highest))));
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
    LogSum total;
    bool finite = true;
    for (Size row = first; row < first + chunk_rows && row < rows; ++row) {
        const double score = score_at(scores, is_double, row * columns + column);
        finite &= is_finite(float(score));
        total.add(score * sharpness + (row_shifts ? row_shifts[row] : 0));
    }
    if (!finite) faults[NOT_FINITE] = 1;
    chunks[thread_index()] = total.value();
}

// A warp for each column. Null `log_mass` is zeros.
KERNEL sinkhorn_columns(const double* chunks, Size n_chunks, Size columns, const double* log_mass,
                        double* column_shifts) {
    const Size column = warp_index();
    if (column >= columns) return;
    LogSum total;
    for (Size chunk = lane_index(); chunk < n_chunks; chunk += WARP)
        total.add(chunks[chunk * columns + column]);
    const double shift = (log_mass ? log_mass[column] : 0) - total.warp_value();
    if (lane_index() == 0) column_shifts[column] = shift;
}

// A warp for each row. `codes` is null before the last iteration.
KERNEL sinkhorn_rows(const void* scores, Size is_double, Size rows, Size columns, double sharpness,
                     const double* column_shifts, double* row_shifts, float* codes) {
    const Size row = warp_index();
    if (row >= rows) return;
    LogSum total;
    for (Size column = lane_index(); column < columns; column += WARP)
        total.add(score_at(scores, is_double, row * columns + column) * sharpness +
                  column_shifts[column]);
    const double shift = -total.warp_value();
    if (lane_index() == 0) row_shifts[row] = shift;
    for (Size column = lane_index(); codes && column < columns; column += WARP) {
        const double exponent =
            score_at(scores, is_double, row * columns + column) * sharpness + column_shifts[column];
        codes[row * columns + column] = expf(float(exponent + shift));
    }
}
