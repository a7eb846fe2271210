#define CLUST_KERNELS baseline_kernels
#define CLUST_LANES 4
#include "level.h"
