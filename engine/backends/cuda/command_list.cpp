#include "engine/backends/cuda/command_list.hpp"

#include "engine/base/overloaded.hpp"

namespace fuselab::engine::cuda {

CommandList::CommandList(std::span<const Queue> queues, bool overlap)
    : queues_(queues), overlap_(overlap), after_kernel_(queues.size(), false), spreaders_(queues.size()) {
    for (const Queue& queue : queues) {
        select_card(queue.ordinal);
        events_.push_back(make_event());
    }
}

void CommandList::launch(int queue, Launch launch, std::optional<std::size_t> node) {
    const auto [entry, is_new] = loaded_.try_emplace({queue, launch.kernel});
    LoadedKernel& kernel = entry->second;
    if (is_new) {
        select_card(queues_[queue].ordinal);
        kernel = load_kernel(launch.kernel, queues_[queue].card);
    }
    kernels_.push_back({node, kernel.name});
    const bool overlaps = overlap_ && kernel.can_overlap && after_kernel_[queue] && !launch.starts_late;
    if (overlap_ && kernel.can_overlap) {
        spreaders_[queue].spread(launch, queues_[queue].card);
    }
    commands_.push_back({queue, Kernel{std::move(launch), overlaps}});
    after_kernel_[queue] = true;
}

void CommandList::copy(int queue, std::byte* destination, const std::byte* source, std::size_t bytes) {
    commands_.push_back({queue, Transfer{destination, source, bytes}});
    settle(queue);
}

void CommandList::order(int signaller, int waiter) {
    commands_.push_back({waiter, Wait{signaller}});
    settle(signaller);
    settle(waiter);
}

void CommandList::settle(int queue) {
    after_kernel_[queue] = false;
}

void CommandList::enqueue() const {
    const int queues = static_cast<int>(queues_.size());
    for (int queue = 1; queue < queues; ++queue) {
        enqueue_wait(0, queue);
    }
    for (const Command& command : commands_) {
        cudaStream_t stream = select(command.queue);
        std::visit(Overloaded{
                       [&](const Kernel& kernel) { cuda::enqueue(kernel.launch, stream, kernel.overlaps); },
                       [&](const Transfer& transfer) {
                           check(cudaMemcpyAsync(transfer.destination, transfer.source, transfer.bytes,
                                                 cudaMemcpyDefault, stream),
                                 "copy a tensor");
                       },
                       [&](const Wait& wait) { enqueue_wait(wait.signaller, command.queue); },
                   },
                   command.action);
    }
    for (int queue = 1; queue < queues; ++queue) {
        enqueue_wait(queue, 0);
    }
}

cudaStream_t CommandList::select(int queue) const {
    select_card(queues_[queue].ordinal);
    return queues_[queue].stream.get();
}

void CommandList::enqueue_wait(int signaller, int waiter) const {
    check(cudaEventRecord(events_[signaller].get(), select(signaller)), "record an event");
    check(cudaStreamWaitEvent(select(waiter), events_[signaller].get()), "wait for an event");
}

} // namespace fuselab::engine::cuda
