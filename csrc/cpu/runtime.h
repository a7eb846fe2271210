// Threads and memory, the same for every instruction set.
#pragma once
#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <new>
#include <system_error>
#include <thread>
#include <vector>

#ifdef _WIN32
#include <malloc.h>
#else
#include <sys/mman.h>
#endif
#include <unistd.h>

#include "api.h"

namespace clust {

// Throws if the user has pressed Ctrl-C. The bindings define it.
void check_interrupt();

inline Size divide_up(Size value, Size by) { return (value + by - 1) / by; }
inline Size round_up(Size value, Size to) { return divide_up(value, to) * to; }

// As many of `threads` as `nanoseconds` of work can repay the waking of.
inline int threads_for(double nanoseconds, int threads) {
    return int(std::clamp(nanoseconds / 5e4, 1.0, double(threads)));
}

// Sleeping threads that lend a hand. They are never stopped, and a forked child gets new ones.
class Helpers {
public:
    // Has `job` called `times` times, whenever helpers are free.
    static void invite(const std::function<void()>& job, int times) {
        static std::atomic<Helpers*> current{nullptr};
        Helpers* pool = current;
        if (!pool || pool->process_ != getpid()) current = pool = new Helpers;
        std::lock_guard<std::mutex> lock(pool->guard_);
        try {
            for (; pool->count_ < times; ++pool->count_)
                std::thread(&Helpers::serve, pool).detach();
        } catch (const std::system_error&) {  // Out of threads: those that started do the work.
        }
        for (int n = 0; n < std::min(times, pool->count_); ++n) {
            pool->jobs_.push_back(job);
            pool->invited_.notify_one();
        }
    }

private:
    void serve() {
        for (;;) {
            std::unique_lock<std::mutex> lock(guard_);
            invited_.wait(lock, [&] { return !jobs_.empty(); });
            const auto job = std::move(jobs_.front());
            jobs_.pop_front();
            lock.unlock();
            job();
        }
    }

    const pid_t process_ = getpid();
    int count_ = 0;
    std::list<std::function<void()>> jobs_;
    std::mutex guard_;
    std::condition_variable invited_;
};

// Runs work(task, worker) for every task, with worker < threads. The caller works too, and does
// not wait for a helper that a busy machine has yet to wake.
inline void parallel_for(Size tasks, int threads, const std::function<void(Size, int)>& work) {
    using Clock = std::chrono::steady_clock;
    struct Crew {
        std::mutex guard;
        std::condition_variable left;
        int joined = 0, working = 0;
        bool closed = false;
    };
    const auto crew = std::make_shared<Crew>();  // A late helper finds it after this call is over.
    std::atomic<Size> next{0};
    std::exception_ptr failure;
    auto drain = [&](int worker) {
        try {
            auto checked = Clock::now();
            for (Size task; (task = next++) < tasks;) {
                work(task, worker);
                if (worker == 0 && Clock::now() - checked > std::chrono::milliseconds(200)) {
                    check_interrupt();
                    checked = Clock::now();
                }
            }
        } catch (...) {
            next = tasks;
            std::lock_guard<std::mutex> lock(crew->guard);
            failure = std::current_exception();
        }
    };
    auto help = [crew, &drain] {
        std::unique_lock<std::mutex> lock(crew->guard);
        if (crew->closed) return;
        const int worker = ++crew->joined;
        ++crew->working;
        lock.unlock();
        drain(worker);
        lock.lock();
        if (!--crew->working) crew->left.notify_one();
    };
    if (const int wanted = std::min<Size>(threads, tasks) - 1; wanted > 0)
        Helpers::invite(help, wanted);
    drain(0);
    std::unique_lock<std::mutex> lock(crew->guard);
    crew->closed = true;
    crew->left.wait(lock, [&] { return !crew->working; });
    if (failure) std::rethrow_exception(failure);
}

// Runs work(start, stop) over range(length), `block` at a time.
inline void parallel_blocks(Size length, Size block, int threads,
                            const std::function<void(Size, Size)>& work) {
    parallel_for(divide_up(length, block), threads,
                 [&](Size task, int) { work(task * block, std::min(length, (task + 1) * block)); });
}

// Runs work(a, b) for all a <= b < parts, the closest pairs first and never two at once that
// share a part.
inline void parallel_pairs(Size parts, int threads, const std::function<void(Size, Size)>& work) {
    std::list<std::pair<Size, Size>> pending;
    for (Size gap = 0; gap < 2 * parts; ++gap)
        for (Size a = 0; a < parts; ++a)
            if (a <= (a ^ gap) && (a ^ gap) < parts) pending.emplace_back(a, a ^ gap);
    std::vector<char> busy(parts);
    std::mutex guard;
    std::condition_variable freed;
    parallel_for(pending.size(), threads, [&](Size, int) {
        std::unique_lock<std::mutex> lock(guard);
        auto pair = pending.end();
        auto is_free = [&](auto& p) { return !busy[p.first] && !busy[p.second]; };
        freed.wait(lock, [&] {
            return (pair = std::find_if(pending.begin(), pending.end(), is_free)) != pending.end();
        });
        auto [a, b] = *pair;
        pending.erase(pair);
        busy[a] = busy[b] = true;
        lock.unlock();
        work(a, b);
        lock.lock();
        busy[a] = busy[b] = false;
        freed.notify_all();
    });
}

// An uninitialised array on a cache line, or on huge pages when it is large.
template <class T>
class Buffer {
public:
    explicit Buffer(Size count = 0) {
        const Size bytes = std::max<Size>(count, 1) * sizeof(T);
#ifdef _WIN32
        void* memory = _aligned_malloc(round_up(bytes, 64), 64);
        if (!memory) throw std::bad_alloc();
#else
        const Size huge = 1 << 21, alignment = bytes >= huge ? huge : 64;
        void* memory;
        if (posix_memalign(&memory, alignment, round_up(bytes, alignment))) throw std::bad_alloc();
#endif
#ifdef MADV_HUGEPAGE
        if (alignment == huge) madvise(memory, round_up(bytes, huge), MADV_HUGEPAGE);
#endif
        data_.reset(static_cast<T*>(memory));
    }
    Buffer(Size count, T value) : Buffer(count) { std::fill_n(data_.get(), count, value); }
    operator T*() const { return data_.get(); }

private:
    struct Free {
#ifdef _WIN32
        void operator()(T* memory) const { _aligned_free(memory); }
#else
        void operator()(T* memory) const { std::free(memory); }
#endif
    };
    std::unique_ptr<T, Free> data_;
};

}  // namespace clust
