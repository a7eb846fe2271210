#ifdef __x86_64__
#define CLUST_KERNELS avx2_kernels
#define CLUST_LANES 8
#define CLUST_TARGET "avx2,fma,bmi"
#include "level.h"
#endif
