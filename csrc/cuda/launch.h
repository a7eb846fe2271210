#pragma once
#include <cstdint>
#include <string>
#include <vector>

namespace clust {

// Queues a kernel of kernels.cuh on `stream`. Each argument is its 8 bytes. Throws on failure.
void launch(const std::string& name, int device, std::uintptr_t stream, unsigned blocks,
            unsigned threads, std::vector<std::int64_t> arguments);

}  // namespace clust
