#ifdef __aarch64__
#define CLUST_KERNELS dotprod_kernels
#define CLUST_LANES 4
#ifdef __clang__
#define CLUST_TARGET "dotprod"
#else
#define CLUST_TARGET "arch=armv8.2-a+dotprod"
#endif
#include "level.h"
#endif
