// An epoch of the graph layout. A point's forces act one after another, so it has one thread.
#pragma once
#include "common.cuh"

// Points up to this wide stay in registers while they move.
constexpr int NARROW_POINT = 16;

// `stream` plus an item's number starts its random draws.
KERNEL layout_epoch(const float* __restrict__ old, float* __restrict__ moved, Size count,
                    Size width, const Size* starts, const int* targets, const float* weights,
                    Size n_edges, Size epoch, double rate, double repulsion, Size stream,
                    int* faults) {
    typedef unsigned long long Bits;
    const Size item = thread_index();
    if (item >= count) return;
    Size edge = starts[item], stop = starts[item + 1];
    if (lesser(edge, stop) < 0 || greater(edge, stop) > n_edges) {
        faults[BAD_START] = n_edges + 1;
        stop = edge;
    }
    const float pull = rate, push = rate * repulsion;
    Bits state = (Bits(stream) + item) * 0x9E3779B97F4A7C15ull;
    bool finite = true;

    const auto acts = [&] {
        const double weight = weights[edge];
        const bool known = targets[edge] >= 0 && targets[edge] < count;
        if (!known) faults[BAD_TARGET] = count;
        finite &= is_finite(weights[edge]);
        return known && trunc((epoch + 1) * weight + 0.5) != trunc(epoch * weight + 0.5);
    };
    const auto move = [&](float* point, auto each_column) {
        each_column([&](Size column) {
            point[column] = old[item * width + column];
            finite &= is_finite(point[column]);
        });
        for (;; ++edge) {
            // In a loop of its own, so that the lanes of a warp come to their forces together.
            while (edge < stop && !acts()) ++edge;
            if (edge >= stop) break;
            for (int force = 0; force < 3; ++force) {
                if (force) state = state * 6364136223846793005ull + 1442695040888963407ull;
                const Size other = force ? Size((state >> 32) * Bits(count) >> 32) : targets[edge];
                if (force && other == item) continue;
                const float* from = old + other * width;
                float squared = 0;
                each_column([&](Size column) {
                    squared += (point[column] - from[column]) * (point[column] - from[column]);
                });
                const float step = force ? push / ((0.02f + squared) * (1 + 2 * squared))
                                         : -pull * fminf(0.5f, 2 / (1 + 2 * squared));
                each_column(
                    [&](Size column) { point[column] += step * (point[column] - from[column]); });
            }
        }
        each_column([&](Size column) { moved[item * width + column] = point[column]; });
    };

    if (width <= NARROW_POINT) {
        float point[NARROW_POINT];
        move(point, [=](auto visit) {
#pragma unroll
            for (int column = 0; column < NARROW_POINT; ++column)
                if (column < width) visit(column);
        });
    } else {
        move(moved + item * width, [=](auto visit) {
            for (Size column = 0; column < width; ++column) visit(column);
        });
    }
    if (!finite) faults[NOT_FINITE] = 1;
}
