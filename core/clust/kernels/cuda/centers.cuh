// Sums of rows by label, without atomics: the rows come sorted by label and are cut into runs.
// A run and a label that meet have the partial sum number run + label, which no other pair has.
// The cuts begin afresh every `period` rows, so that one period's sums do not depend on the others.
#pragma once
#include "common.cuh"

// Rows that a thread reads before it writes. One at a time would leave the memory half idle.
constexpr int ROWS_IN_FLIGHT = 8;

DEVICE Size run_at(Size row, Size run_length, Size period) {
    return row / period * ((period + run_length - 1) / run_length) + row % period / run_length;
}

// A thread for each column of each run. Sums x - centers[label] and its square, or with null
// `centers`, x itself. With `gradient`, writes the offsets over `count` there.
KERNEL center_runs(const float* x, Size width, const Size* order, const Size* labels, Size count,
                   Size run_length, Size period, const float* centers, Size n_labels,
                   float* gradient, double* partials, int* faults) {
    const Size column = thread_index() % width, run = thread_index() / width;
    const Size runs_a_period = run_at(period, run_length, period);
    const Size base = run / runs_a_period * period, start = base + run % runs_a_period * run_length;
    const Size stop = lesser(lesser(start + run_length, base + period), count);
    const float share = 1.0f / count;
    double sum = 0, squares = 0;
    for (Size first = start; first < stop; first += ROWS_IN_FLIGHT) {
        Size own[ROWS_IN_FLIGHT + 1], cells[ROWS_IN_FLIGHT];
        float offsets[ROWS_IN_FLIGHT];
#pragma unroll
        for (int n = 0; n <= ROWS_IN_FLIGHT; ++n) own[n] = labels[lesser(first + n, stop - 1)];
#pragma unroll
        for (int n = 0; n < ROWS_IN_FLIGHT; ++n) {
            cells[n] = order[lesser(first + n, stop - 1)] * width + column;
            const Size label = greater(Size(0), lesser(own[n], n_labels - 1));
            offsets[n] = x[cells[n]] - (centers ? centers[label * width + column] : 0);
        }
#pragma unroll
        for (int n = 0; n < ROWS_IN_FLIGHT; ++n) {
            if (first + n >= stop) break;
            if (gradient) gradient[cells[n]] = offsets[n] * share;
            sum += offsets[n];
            squares += double(offsets[n]) * offsets[n];
            if (first + n + 1 < stop && own[n + 1] == own[n]) continue;
            if (own[n] < 0 || own[n] >= n_labels) {
                faults[BAD_LABEL] = n_labels;
            } else {
                partials[((run + own[n]) * width + column) * 2] = sum;
                partials[((run + own[n]) * width + column) * 2 + 1] = squares;
            }
            sum = squares = 0;
        }
    }
}

// A thread for each column of each label, whose rows are starts[label] to starts[label + 1].
KERNEL center_totals(const double* partials, Size width, const Size* starts, Size run_length,
                     Size period, const float* centers, Size n_labels, double* sums,
                     double* squares, int* faults) {
    const Size column = thread_index() % width, label = thread_index() / width;
    if (label >= n_labels) return;
    const Size start = starts[label], stop = starts[label + 1];
    double sum = 0, square = 0;
    const Size last_run = start < stop ? run_at(stop - 1, run_length, period) : -1;
#pragma unroll 8
    for (Size run = run_at(start, run_length, period); run <= last_run; ++run) {
        sum += partials[((run + label) * width + column) * 2];
        square += partials[((run + label) * width + column) * 2 + 1];
    }
    sums[thread_index()] = sum;
    squares[thread_index()] = square;
    if (start < stop ? !is_finite(float(square / (stop - start)))
                     : centers && !is_finite(centers[thread_index()]))
        faults[NOT_FINITE] = 1;
}
