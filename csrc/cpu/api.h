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

struct CoarsenJob {
    const float* x;
    const std::int32_t* neighbors;
    Size rows, width, k, count;
    std::int32_t* labels;
};

struct AgglomerateJob {
    const float *gaps, *links, *lengths, *sizes, *volumes;
    Size count;
    float ward, graph, spanning, balance, stray, least;
    std::int32_t* merges;
};

struct LayoutJob {
    const float *positions, *weights;
    const std::int64_t* starts;
    const std::int32_t* targets;
    Size rows, width, epochs;
    float repulsion;
    std::uint64_t first_draw;
    float* settled;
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
    double epsilon, tolerance;  // of the columns' sums; 0 runs every iteration
    float* codes;
};

constexpr Size ROTATION_GROUP = 32, OUTPUT_MULTIPLE = 48;

// Rows in 8 bits, padded to whole groups. Those of a linear map, one for each output, are padded
// to OUTPUT_MULTIPLE in number. Only the level that filled them can read them.
struct Int8Rows {
    std::int32_t* codes;
    float* steps;
    std::int32_t* offsets;  // undo the 128 that makes the other side unsigned; at most one a group
    Size count, width;
};

struct LinearJob {
    const float *x, *scale, *bias;  // `scale` and `bias` are padded with zeros
    Size rows;
    float epsilon;  // of the layer norm; 0 for none
    bool gelu;
    const float* residual;        // or null
    const float* residual_scale;  // of a layer norm of the residual; null for none
    float residual_epsilon;
    float* out;
};

constexpr Size PIXEL_OUTPUTS = 64;

struct PixelJob {
    const std::uint8_t* x;
    // (inputs, outputs), padded with zeros to pairs and to PIXEL_OUTPUTS. No sum may overflow.
    const std::int16_t* weights;
    const float* steps;
    Size rows, inputs, outputs;
    float* out;
};

struct SelfAttentionJob {
    const float* qkv;
    const Size* lengths;
    Size sequences, queries, heads, width;
    float* out;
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
    void (*coarsen)(const CoarsenJob&, int);
    void (*agglomerate)(const AgglomerateJob&);
    void (*layout)(const LayoutJob&, int threads);
    // Null at the baseline. They run on the calling thread.
    void (*round_weights)(const float* weight, const float* scale, const Int8Rows&) = nullptr;
    void (*int8_linear)(LinearJob, Int8Rows) = nullptr;
    void (*pixel_linear)(PixelJob) = nullptr;
    void (*self_attention)(SelfAttentionJob) = nullptr;
};

extern const Kernels baseline_kernels, avx2_kernels, avx512_kernels, dotprod_kernels;

}  // namespace clust
