// What the bindings hand to the kernels. Arrays are C-ordered; Python has checked their shapes.
#pragma once
#include <cstdint>
#include <exception>

namespace clust {

using Size = std::int64_t;

// Bad values, found by the pass that reads them.
struct NotFinite : std::exception {};
struct OutOfRange : std::exception {};

struct KnnJob {
    const float* x;
    const float* queries;  // null: the rows of x, none its own neighbour
    Size rows, n_queries, width, k;
    bool cosine;
    // Null for the exact search. Else (rows, n_probes): the cells searched for each row of x,
    // its own first.
    const std::int32_t* probes;
    Size n_probes;
    std::int32_t* indices;
    float* distances;
};

struct PopulationJob {
    const float* x;
    const std::int32_t* neighbors;
    const std::int64_t* labels;
    Size rows, width, k, partitions;
    double *silhouette, *modularity;
    float* samples;  // null, with `rivals`, when only the means are wanted
    std::int64_t* rivals;
};

struct AttentionJob {
    const float *values, *source, *target;
    const std::int32_t* neighbors;
    Size targets, sources, k, heads, width;
    float slope;
};

struct AttentionGradients {
    const float *gradient, *out, *weights;
    const std::int64_t *starts, *edges;  // the transposed graph
    float *values, *source, *target;
};

template <class Score>
struct SinkhornJob {
    const Score* scores;
    const double* mass;  // of each column, with a mean of 1
    Size rows, columns, iterations;
    double epsilon;
    float* codes;
};

// The kernels as compiled for one instruction set. The last argument is the thread limit.
struct Kernels {
    void (*knn)(const KnnJob&, int);
    void (*population)(const PopulationJob&, int);
    void (*attention_forward)(const AttentionJob&, const float* bias, float* out, float* weights,
                              int);
    void (*attention_backward)(const AttentionJob&, const AttentionGradients&, int);
    void (*sinkhorn_float)(const SinkhornJob<float>&, int);
    void (*sinkhorn_double)(const SinkhornJob<double>&, int);
};

extern const Kernels baseline_kernels, avx2_kernels, avx512_kernels;

}  // namespace clust
