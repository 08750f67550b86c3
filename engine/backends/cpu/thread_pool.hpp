// Runs phases of independent items on a fixed set of threads. Threads spin within a run and for a moment
// after it, then sleep, so that an idle engine takes nothing from the arm that is being timed.
#pragma once

#include "engine/backends/backend.hpp"

#include <atomic>
#include <cstdint>
#include <functional>
#include <span>
#include <thread>
#include <vector>

namespace fuselab::engine::cpu {

/// Its items may run in any order and at once, after all those of the phase before.
struct Phase {
    std::int64_t items = 1;
    /// Must not throw. `scratch` is the running thread's own.
    std::function<void(std::int64_t item, std::byte* scratch)> work;
    std::size_t scratch_bytes = 0;
    /// For items of equal cost that lie side by side in memory, which is read fastest in long streams. A
    /// thread takes many at once, and fewer as the end nears.
    bool in_runs = false;
};

class ThreadPool {
public:
    /// The caller of `run` is one of the threads.
    explicit ThreadPool(int threads);
    ~ThreadPool();

    [[nodiscard]] int threads() const { return static_cast<int>(scratch_.size()); }

    /// Makes room, so that running these phases allocates nothing.
    void prepare(std::span<const Phase> phases);

    /// The phases must have been prepared.
    void run(std::span<const Phase> phases);

private:
    /// A phase waits for items and never for threads, so one that the system holds back delays only what it
    /// took.
    struct Progress {
        alignas(64) std::atomic<std::int64_t> taken;
        alignas(64) std::atomic<std::int64_t> done;
    };

    void serve(int thread);
    void work(int thread);
    void stop();

    std::vector<Buffer> scratch_;
    std::size_t scratch_bytes_ = 0;
    std::vector<Progress> progress_;
    std::span<const Phase> phases_;
    alignas(64) std::atomic<std::uint32_t> epoch_ = 0; // odd during a run
    alignas(64) std::atomic<int> visitors_ = 0;        // helpers that may be reading `phases_`
    std::atomic<bool> stopping_ = false;
    std::vector<std::thread> helpers_;
};

} // namespace fuselab::engine::cpu
