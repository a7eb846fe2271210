// Which of the compiled levels this processor runs.
#pragma once
#include <string>
#include <utility>
#include <vector>

#if defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

#include "api.h"

namespace clust {

using Level = std::pair<std::string, const Kernels*>;

// The best comes last.
inline std::vector<Level> find_levels() {
    std::vector<Level> levels{{"baseline", &baseline_kernels}};
#if defined(__x86_64__)
    __builtin_cpu_init();
#define HAS(feature) __builtin_cpu_supports(feature)
    if (!(HAS("avx2") && HAS("fma") && HAS("bmi"))) return levels;
    levels.emplace_back("avx2", &avx2_kernels);
    if (HAS("avx512f") && HAS("avx512bw") && HAS("avx512dq") && HAS("avx512vl") &&
        HAS("avx512vnni"))
        levels.emplace_back("avx512", &avx512_kernels);
#elif defined(__aarch64__) && defined(__linux__)
    if (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) levels.emplace_back("dotprod", &dotprod_kernels);
#elif defined(__aarch64__) && defined(__ARM_FEATURE_DOTPROD)  // Every Mac's compiler assumes it.
    levels.emplace_back("dotprod", &dotprod_kernels);
#endif
    return levels;
}

}  // namespace clust
