#include <map>
#include <stdexcept>

#include "kernels.cuh"
#include "launch.h"

namespace clust {
namespace {

struct Entry {
    const void* function;
    std::size_t arity;
};

template <class... Arguments>
Entry entry(void (*kernel)(Arguments...)) {
    static_assert(((sizeof(Arguments) == 8) && ...), "every kernel argument must be 8 bytes");
    return {reinterpret_cast<const void*>(kernel), sizeof...(Arguments)};
}

void check(cudaError_t status, const std::string& name) {
    if (status != cudaSuccess)
        throw std::runtime_error("Launching " + name + " failed: " + cudaGetErrorString(status));
}

}  // namespace

void launch(const std::string& name, int device, std::uintptr_t stream, unsigned blocks,
            unsigned threads, std::vector<std::int64_t> arguments) {
#define ENTRY(kernel) {#kernel, entry(kernel)},
    static const std::map<std::string, Entry> entries{CLUST_EACH_KERNEL(ENTRY)};
    const auto found = entries.find(name);
    if (found == entries.end() || found->second.arity != arguments.size())
        throw std::invalid_argument("There is no kernel " + name + " with these arguments.");
    std::vector<void*> addresses;
    for (std::int64_t& argument : arguments) addresses.push_back(&argument);
    check(cudaSetDevice(device), name);
    check(cudaLaunchKernel(found->second.function, dim3(blocks), dim3(threads), addresses.data(), 0,
                           reinterpret_cast<cudaStream_t>(stream)),
          name);
}

}  // namespace clust
