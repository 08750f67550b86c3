// One device as the back end sees it: a card, a stream on it, and the way in which kernels enter that stream.
#pragma once

#include "engine/backends/cuda/handles.hpp"
#include "engine/backends/cuda/kernels/lowering.hpp"

#include <string>

namespace fuselab::engine::cuda {

struct Queue {
    int ordinal = 0;
    Card card;
    Stream stream;
    Buffer arrivals; // see arrival_counters
    Buffer forecast_logits;
    bool shares_host_memory = false;
};

/// Also says what the card is called and how much of its memory is free.
std::pair<Queue, Device> open_queue(int ordinal);

struct LoadedKernel {
    std::string name;         // as a census shows it: `rms_norm_f32<true>`
    bool can_overlap = false; // it was compiled to await its predecessors by itself
};

/// Loads a kernel onto the current card, and lets it have all the shared memory that a block can.
LoadedKernel load_kernel(const void* kernel, const Card& card);

/// With `overlap` the kernel may start before the one ahead of it in the stream has finished.
void enqueue(const Launch& launch, cudaStream_t stream, bool overlap);

} // namespace fuselab::engine::cuda
