// Sums of rows by label, without atomics: the rows come sorted by label and are cut into runs.
// A run and a label that meet have the partial sum number run + label, which no other pair has.
#pragma once
#include "common.cuh"

// A thread for each column of each run. Sums x - centers[label] and its square, or with null
// `centers`, x itself. With `gradient`, writes the offsets over `count` there.
KERNEL center_runs(const float* x, Size width, const Size* order, const Size* labels, Size count,
                   Size run_length, const float* centers, Size n_labels, float* gradient,
                   double* partials, int* faults) {
    const Size column = thread_index() % width, run = thread_index() / width;
    const Size stop = (run + 1) * run_length < count ? (run + 1) * run_length : count;
    const float share = 1.0f / count;
    double sum = 0, squares = 0;
    for (Size at = run * run_length; at < stop; ++at) {
        const Size label = labels[at], cell = order[at] * width + column;
        if (label < 0 || label >= n_labels) {
            faults[OUT_OF_RANGE] = 1;
            if (gradient) gradient[cell] = 0;
            continue;
        }
        const float offset = x[cell] - (centers ? centers[label * width + column] : 0);
        if (gradient) gradient[cell] = offset * share;
        sum += offset;
        squares += double(offset) * offset;
        if (at + 1 == stop || labels[at + 1] != label) {
            partials[((run + label) * width + column) * 2] = sum;
            partials[((run + label) * width + column) * 2 + 1] = squares;
            sum = squares = 0;
        }
    }
}

// A thread for each column of each label, whose rows are starts[label] to starts[label + 1].
KERNEL center_totals(const double* partials, Size width, const Size* starts, Size run_length,
                     const float* centers, Size n_labels, double* sums, double* squares,
                     int* faults) {
    const Size column = thread_index() % width, label = thread_index() / width;
    if (label >= n_labels) return;
    const Size start = starts[label], stop = starts[label + 1];
    double sum = 0, square = 0;
    for (Size run = start / run_length; start < stop && run * run_length < stop; ++run) {
        sum += partials[((run + label) * width + column) * 2];
        square += partials[((run + label) * width + column) * 2 + 1];
    }
    sums[thread_index()] = sum;
    squares[thread_index()] = square;
    if (start < stop ? !is_finite(float(square / (stop - start)))
                     : centers && !is_finite(centers[thread_index()]))
        faults[NOT_FINITE] = 1;
}
