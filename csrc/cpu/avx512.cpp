#ifdef __x86_64__
#define CLUST_KERNELS avx512_kernels
#define CLUST_LANES 16
#define CLUST_TARGET "avx2,fma,bmi,avx512f,avx512bw,avx512dq,avx512vl,avx512vnni"
#include "level.h"
#endif
