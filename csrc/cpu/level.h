// Compiles every kernel for the instruction set that the including file names.
//
// The standard headers come before the target pragma, so that no function which the linker may
// share between levels holds instructions that an older processor lacks.
#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>
#include <unordered_map>

#include "runtime.h"

#ifdef CLUST_TARGET
#ifdef __x86_64__
#include <immintrin.h>
#else
#include <arm_neon.h>
#endif
#define CLUST_STRING(text) #text
#define CLUST_PRAGMA(text) _Pragma(CLUST_STRING(text))
#ifdef __clang__
CLUST_PRAGMA(clang attribute push(__attribute__((target(CLUST_TARGET))), apply_to = function))
#else
#pragma GCC push_options
CLUST_PRAGMA(GCC target(CLUST_TARGET))
#endif
#endif

namespace clust {
namespace {
#include "simd.h"
#include "tiles.h"
#include "tree.h"
#include "knn.h"
#include "clusters.h"
#include "population.h"
#include "attention.h"
#include "sinkhorn.h"
#include "merging.h"
#include "layout.h"
#ifdef CLUST_TARGET
#include "bytes.h"
#include "linear.h"
#include "self_attention.h"
#endif
}  // namespace

const Kernels CLUST_KERNELS = {
    knn, population, attention_forward, attention_backward, sinkhorn<float>, sinkhorn<double>,
    coarsen, agglomerate, layout,
#ifdef CLUST_TARGET
    round_weights, int8_linear, pixel_linear, self_attention,
#endif
};
}  // namespace clust

#ifdef CLUST_TARGET
#ifdef __clang__
#pragma clang attribute pop
#else
#pragma GCC pop_options
#endif
#endif
