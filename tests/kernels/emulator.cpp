// Runs the device code on the CPU, with a fiber for each thread of a block. Lanes run one after
// another and meet only at the warp functions, and a warp runs alone up to the next barrier, so a
// missing meeting or barrier shows as a wrong result.
#undef _FORTIFY_SOURCE  // Its longjmp refuses to change stacks.
#include <math.h>
#include <setjmp.h>
#include <ucontext.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <functional>
#include <utility>

#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(threads)
#define __shared__ static
#define __expf expf

static struct {
    unsigned x;
} blockIdx, blockDim, threadIdx;

namespace {

constexpr int LANES = 32, MOST_THREADS = 256;
enum State { RUNNING, AT_BARRIER, FINISHED } states[MOST_THREADS];
jmp_buf scheduler, fibers[MOST_THREADS];
int lane, meetings[LANES];
std::int64_t posted[2][LANES];
std::function<void()> body;

template <class To, class From>
To bits_as(From from) {
    To to{};
    std::memcpy(&to, &from, sizeof to < sizeof from ? sizeof to : sizeof from);
    return to;
}

__attribute__((noinline)) void pause_lane() {
    if (!_setjmp(fibers[threadIdx.x])) _longjmp(scheduler, 1);
}

__attribute__((noinline)) void resume_lane() {
    if (!_setjmp(scheduler)) _longjmp(fibers[threadIdx.x], 1);
}

void fiber() {
    for (;;) {
        pause_lane();
        body();
        states[threadIdx.x] = FINISHED;
    }
}

__attribute__((constructor)) void start_fibers() {
    static char stacks[MOST_THREADS][1 << 16];
    static ucontext_t context;
    for (threadIdx.x = 0; threadIdx.x < MOST_THREADS; ++threadIdx.x) {
        getcontext(&context);
        context.uc_stack.ss_sp = stacks[threadIdx.x];
        context.uc_stack.ss_size = sizeof stacks[threadIdx.x];
        makecontext(&context, fiber, 0);
        if (!_setjmp(scheduler)) setcontext(&context);
    }
}

// Every lane's value.
const std::int64_t* meet(std::int64_t value) {
    std::int64_t* values = posted[meetings[lane]++ % 2];
    values[lane] = value;
    pause_lane();
    return values;
}

// False if the lanes did not all come to the same number of meetings.
bool run_warp(unsigned first_thread) {
    std::memset(meetings, 0, sizeof meetings);
    for (bool busy = true; busy;) {
        busy = false;
        for (lane = 0; lane < LANES; ++lane) {
            threadIdx.x = first_thread + lane;
            if (states[threadIdx.x] == RUNNING) resume_lane(), busy = true;
        }
    }
    for (int count : meetings)
        if (count != meetings[0]) return false;
    return true;
}

const char* run_block() {
    for (;;) {
        std::fill_n(states, blockDim.x, RUNNING);
        for (unsigned first = 0; first < blockDim.x; first += LANES)
            if (!run_warp(first)) return "the lanes of a warp diverged at a warp function";
        const unsigned waiting = std::count(states, states + blockDim.x, AT_BARRIER);
        if (!waiting) return nullptr;
        if (waiting < blockDim.x) return "some threads of a block missed a barrier";
    }
}

template <class... Arguments, std::size_t... AT>
void call(void (*kernel)(Arguments...), const std::int64_t* values, std::index_sequence<AT...>) {
    kernel(bits_as<Arguments>(values[AT])...);
}

template <class... Arguments>
bool choose(void (*kernel)(Arguments...), const std::int64_t* values, int count) {
    body = [=] { call(kernel, values, std::index_sequence_for<Arguments...>()); };
    return count == sizeof...(Arguments);
}

}  // namespace

static float __int_as_float(int bits) { return bits_as<float>(bits); }
static int __float_as_int(float value) { return bits_as<int>(value); }
static int __ffs(unsigned bits) { return __builtin_ffs(bits); }
static void __syncwarp() { meet(0); }

static void __syncthreads() {
    states[threadIdx.x] = AT_BARRIER;
    pause_lane();
}

template <class Number>
Number __shfl_sync(unsigned, Number value, int from) {
    return bits_as<Number>(meet(bits_as<std::int64_t>(value))[from]);
}

// How often a warp has summed over its lanes, as it does once for each pair that it measures.
long long warp_sums;

template <class Number>
Number __shfl_xor_sync(unsigned mask, Number value, int step) {
    warp_sums += !lane && step == 1;
    return __shfl_sync(mask, value, lane ^ step);
}

static unsigned __ballot_sync(unsigned, int vote) {
    const std::int64_t* votes = meet(vote);
    unsigned bits = 0;
    for (int at = 0; at < LANES; ++at) bits |= unsigned(votes[at] != 0) << at;
    return bits;
}

#include "kernels.cuh"

extern "C" const char* launch(const char* name, unsigned blocks, unsigned threads,
                              const std::int64_t* values, int count) {
    bool found = false;
#define CHOOSE(kernel) \
    if (!std::strcmp(name, #kernel)) found = choose(kernel, values, count);
    CLUST_EACH_KERNEL(CHOOSE)
    if (!found) return "there is no kernel with these arguments";
    if (!blocks || !threads || threads % LANES || threads > MOST_THREADS) return "a bad grid";
    blockDim.x = threads;
    for (blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x)
        if (const char* fault = run_block()) return fault;
    return nullptr;
}
