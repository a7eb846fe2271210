// All device code, and the list of its kernels for a launcher.
#include "attention.cuh"
#include "centers.cuh"
#include "knn.cuh"
#include "population.cuh"
#include "sinkhorn.cuh"

#define CLUST_EACH_KERNEL(DO)  \
    DO(attention_forward)      \
    DO(attention_logits)       \
    DO(attention_sources)      \
    DO(center_runs)            \
    DO(center_totals)          \
    DO(knn_select)             \
    DO(population_silhouettes) \
    DO(population_edges)       \
    DO(sinkhorn_chunks)        \
    DO(sinkhorn_columns)       \
    DO(sinkhorn_rows)
