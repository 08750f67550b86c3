#include "engine/backends/cpu/thread_pool.hpp"

#include "engine/backends/cpu/host.hpp"
#include "engine/base/error.hpp"

#include <algorithm>
#include <chrono>
#include <system_error>

namespace fuselab::engine::cpu {
namespace {

using Clock = std::chrono::steady_clock;

/// Covers the gap between two decoded tokens.
constexpr std::chrono::microseconds linger(300);

void relax() {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("yield");
#endif
}

/// Yields now and then, since with too few cores the thread that we wait for may need this one.
template <class Condition>
void spin_until(const Condition& condition) {
    for (unsigned spins = 1; !condition(); ++spins) {
        relax();
        if (spins % 2048 == 0) {
            std::this_thread::yield();
        }
    }
}

} // namespace

ThreadPool::ThreadPool(int threads) : scratch_(threads) {
    try {
        for (int thread = 1; thread < threads; ++thread) {
            helpers_.emplace_back(&ThreadPool::serve, this, thread);
        }
    } catch (const std::system_error& error) {
        stop();
        throw Error(ErrorKind::system,
                    "cannot start " + std::to_string(threads) + " threads: " + error.what());
    }
}

ThreadPool::~ThreadPool() {
    stop();
}

void ThreadPool::stop() {
    stopping_ = true;
    epoch_ += 2;
    epoch_.notify_all();
    for (std::thread& helper : helpers_) {
        helper.join();
    }
}

void ThreadPool::prepare(std::span<const Phase> phases) {
    if (progress_.size() < phases.size()) {
        progress_ = std::vector<Progress>(phases.size());
    }
    for (const Phase& phase : phases) {
        if (phase.scratch_bytes > scratch_bytes_) {
            for (Buffer& scratch : scratch_) {
                scratch = allocate_host(phase.scratch_bytes);
            }
            scratch_bytes_ = phase.scratch_bytes;
        }
    }
}

void ThreadPool::run(std::span<const Phase> phases) {
    phases_ = phases;
    for (Progress& progress : std::span(progress_).first(phases.size())) {
        progress.taken.store(0, std::memory_order_relaxed);
        progress.done.store(0, std::memory_order_relaxed);
    }
    ++epoch_;
    epoch_.notify_all();
    work(0);
    ++epoch_;
    spin_until([&] { return visitors_ == 0; });
}

void ThreadPool::serve(int thread) {
    std::uint32_t seen = 0;
    while (!stopping_) {
        const Clock::time_point bedtime = Clock::now() + linger;
        spin_until([&] { return epoch_ != seen || Clock::now() > bedtime; });
        epoch_.wait(seen);
        // Either this thread sees that the run is over, or `run` sees the visitor and waits for it.
        ++visitors_;
        seen = epoch_;
        if (seen % 2 == 1) {
            work(thread);
        }
        --visitors_;
    }
}

void ThreadPool::work(int thread) {
    std::byte* scratch = scratch_[thread].get();
    for (std::size_t index = 0; index < phases_.size(); ++index) {
        const Phase& phase = phases_[index];
        Progress& progress = progress_[index];
        std::int64_t finished = 0;
        const auto left = [&] { return phase.items - progress.taken.load(std::memory_order_relaxed); };
        while (left() > 0) {
            // Two thirds of an even share leave enough for the others to make up for a slow thread.
            const std::int64_t count =
                phase.in_runs ? std::max<std::int64_t>(1, 2 * left() / (3L * threads())) : 1;
            const std::int64_t first = progress.taken.fetch_add(count, std::memory_order_relaxed);
            for (std::int64_t item = first; item < std::min(first + count, phase.items); ++item) {
                phase.work(item, scratch);
                ++finished;
            }
        }
        if (finished > 0) {
            progress.done.fetch_add(finished, std::memory_order_release);
        }
        spin_until([&] { return progress.done.load(std::memory_order_acquire) == phase.items; });
    }
}

} // namespace fuselab::engine::cpu
