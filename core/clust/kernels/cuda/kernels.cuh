// All device code, each file after those that it needs, and the list of its kernels for a launcher.
#include "common.cuh"

#include "bounds.cuh"

#include "attention.cuh"
#include "centers.cuh"
#include "knn.cuh"
#include "layout.cuh"
#include "population.cuh"
#include "sinkhorn.cuh"

#define CLUST_EACH_KERNEL(DO)  \
    DO(attention_forward)      \
    DO(attention_logits)       \
    DO(attention_sources)      \
    DO(center_runs)            \
    DO(center_totals)          \
    DO(knn_minima)             \
    DO(knn_select)             \
    DO(layout_epoch)           \
    DO(population_means)       \
    DO(population_silhouettes) \
    DO(population_edges)       \
    DO(sinkhorn_chunks)        \
    DO(sinkhorn_columns)       \
    DO(sinkhorn_rows)          \
    DO(sinkhorn_sweep_4)       \
    DO(sinkhorn_sweep_16)
