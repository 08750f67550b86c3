// Kernels and copies for one or more queues, recorded once and then enqueued any number of times.
#pragma once

#include "engine/backends/cuda/queue.hpp"
#include "engine/backends/cuda/spread.hpp"

#include <map>
#include <span>
#include <variant>
#include <vector>

namespace fuselab::engine::cuda {

class CommandList {
public:
    /// With `overlap`, a kernel that follows another in its queue may start before that one has finished.
    CommandList(std::span<const Queue> queues, bool overlap);

    /// `node` is the one that the launch serves, if any.
    void launch(int queue, Launch launch, std::optional<std::size_t> node = {});
    void copy(int queue, std::byte* destination, const std::byte* source, std::size_t bytes);

    /// What `waiter` is given from now on starts after all that `signaller` has been given so far.
    void order(int signaller, int waiter);

    /// The next kernel of this queue starts only after those before it have finished.
    void settle(int queue);

    /// Begins and ends in the first queue, so that one stream stands for the whole list.
    void enqueue() const;

    /// In order, with no times yet.
    [[nodiscard]] const std::vector<KernelTime>& kernels() const { return kernels_; }

private:
    struct Kernel {
        Launch launch;
        bool overlaps = false;
    };
    struct Transfer {
        std::byte* destination = nullptr;
        const std::byte* source = nullptr;
        std::size_t bytes = 0;
    };
    struct Wait {
        int signaller = 0;
    };
    struct Command {
        int queue = 0;
        std::variant<Kernel, Transfer, Wait> action;
    };

    [[nodiscard]] cudaStream_t select(int queue) const;
    void enqueue_wait(int signaller, int waiter) const;

    std::span<const Queue> queues_;
    bool overlap_;
    std::vector<Event> events_;      // by queue
    std::vector<bool> after_kernel_; // by queue: whether there is a kernel to overlap with
    std::vector<Spreader> spreaders_;
    std::map<std::pair<int, const void*>, LoadedKernel> loaded_;
    std::vector<Command> commands_;
    std::vector<KernelTime> kernels_;
};

} // namespace fuselab::engine::cuda
